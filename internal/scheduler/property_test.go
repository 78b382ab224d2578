package scheduler

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/audit"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

var seeds = flag.Int("seeds", 30, "how many random histories each property is tried on")

// chance makes random clusters, jobs and events.
type chance struct {
	*world
	*rand.Rand
	added int
}

func forSeeds(t *testing.T, property func(*chance)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, uint64(seed)) // for the IDs, which break ties
			c := &chance{world: newWorld(t), Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
			on := c.IntN(2) == 0
			c.configure(model.SchedulerConfig{
				SchedulerAlgorithm: pick(c, model.AlgorithmBinpack, model.AlgorithmSpread),
				PreemptionConfig:   model.PreemptionConfig{SystemSchedulerEnabled: true, ServiceSchedulerEnabled: on, BatchSchedulerEnabled: on},
			})
			for range 2 + c.IntN(5) {
				c.addRandomNode()
			}
			property(c)
		})
	}
}

func pick[T any](c *chance, choices ...T) T { return choices[c.IntN(len(choices))] }

// oneIn returns the text that often, and otherwise nothing.
func (c *chance) oneIn(n int, text string) string {
	if c.IntN(n) == 0 {
		return text
	}
	return ""
}

func (c *chance) addRandomNode() {
	c.added++
	c.addNode(fmt.Sprint("n", c.added), func(n *model.Node) {
		n.Datacenter, n.Meta["rack"] = pick(c, "dc1", "dc1", "dc2"), pick(c, "r1", "r2", "r3")
		n.Total.CPU, n.Total.MemoryMB = pick[int64](c, 2000, 4000, 8000), pick[int64](c, 1000, 2000, 4000)
		if c.IntN(3) == 0 {
			withGPUs(n)
		}
	})
}

// The ID of a job fixes its type, which may not change.
var jobIDs = []string{"service1", "service2", "service3", "batch1", "system1", "sysbatch1"}

func (c *chance) randomJob(id string) *model.Job {
	kind := id[:len(id)-1]
	body := []string{fmt.Sprintf("type = %q", kind), fmt.Sprint("priority = ", pick(c, 20, 50, 50, 80)), c.oneIn(5, `datacenters = ["dc2"]`)}
	for _, name := range []string{"a", "b"}[:1+c.IntN(2)] {
		body = append(body, c.randomGroup(name, kind))
	}
	return c.parse(id, body...)
}

func (c *chance) randomGroup(name, kind string) string {
	count := 1
	body := []string{
		task(c.IntN(2), pick(c, "cpu = 200", "cpu = 200", "cpu = 900", "cpu = 2500", "cores = 1"), fmt.Sprint("memory = ", pick(c, 100, 100, 400, 1500)), c.oneIn(10, block(`device "gpu"`))),
		c.oneIn(4, block("network", pick(c, block(`port "p"`, "static = 80"), block(`port "p"`)+block(`port "q"`)))),
		c.oneIn(4, block("constraint", `attribute = "${meta.rack}"`, pick(c, `operator = "!="`, ""), fmt.Sprintf("value = %q", pick(c, "r1", "r2")))),
		c.oneIn(4, block("disconnect", `lost_after = "1h"`, fmt.Sprint("replace = ", c.IntN(3) > 0), pick(c, "", `reconcile = "keep_replacement"`))),
	}
	if !strings.HasPrefix(kind, "sys") {
		count = c.IntN(6)
		body = append(body, c.oneIn(5, block("constraint", `distinct_hosts = true`)), c.oneIn(5, block("spread", `attribute = "${meta.rack}"`)),
			c.oneIn(5, block("affinity", `attribute = "${meta.rack}"`, `value = "r3"`)))
	}
	switch kind {
	case model.JobTypeService:
		body = append(body, block("migrate", fmt.Sprint("surge = ", c.IntN(2) == 0), fmt.Sprint("max_parallel = ", 1+c.IntN(2))),
			block("update", fmt.Sprint("max_parallel = ", c.IntN(3)), c.oneIn(3, "auto_revert = true"), pick(c, "", "", "canary = 1", "canary = 2\nauto_promote = true")))
	case model.JobTypeSystem:
		body = append(body, block("update", fmt.Sprint("max_parallel = ", c.IntN(3)), c.oneIn(4, "canary = 50")))
	}
	return group(name, count, body...)
}

func (c *chance) randomEvent() {
	id, node := pick(c, jobIDs...), pick(c, c.nodes()...)
	_, job := c.root.Job(key(id))
	switch n := c.IntN(100); {
	case n < 22:
		c.register(c.randomJob(id))
	case n < 24 && job != nil:
		c.stop(key(id))
	case n < 27 && job != nil:
		c.note("purge %s", id)
		c.write(func(tx *state.Tx) { tx.PurgeJob(key(id)) })
	case n < 37 && job != nil && c.deployment(id).Active():
		c.steer(id, "steer", func(tx *state.Tx, d *model.Deployment) {
			pick(c, func() { _ = Promote(tx, d, nil) }, func() { _ = Promote(tx, d, nil) }, func() { FailByHand(tx, d) },
				func() { Pause(tx, d, d.Status == model.DeploymentRunning) })()
		})
	case n < 40:
		c.addRandomNode()
	case n < 44 && node.Status == model.NodeReady:
		c.silence(node.Name)
	case n < 48:
		c.drain(node.Name, pick(c, -1, 0, time.Hour))
	case n < 56:
		c.restore(node)
	case n < 62:
		c.wait(pick(c, time.Minute, 11*time.Minute, 2*time.Hour))
	case n < 75:
		c.step(pick(c, model.Healthy, model.Healthy, model.HealthUnknown))
	default:
		if allocs := c.allocs(c.reachable); len(allocs) > 0 {
			c.report(pick(c, allocs...), pick(c, model.AllocRunning, model.AllocRunning, model.AllocFailed, model.AllocComplete), pick(c, model.Healthy, model.Unhealthy, model.HealthUnknown))
		}
	}
	c.schedule()
}

// checkAtRest holds after every event: no job has missed a wake-up, and what waits fits nowhere.
func (c *chance) checkAtRest() {
	for _, job := range slices.Collect(state.Jobs.All(c.root)) {
		if job.Status == model.JobDead {
			continue
		}
		// A new chance to preempt may wait for the sweep, and a system job's counts for its next pass.
		if p := newPass(&state.Tx{Root: c.root}, c.fleet, job.Key()); !p.job.OnEveryNode() && (job.BlockedEval.IsZero() || !p.preempts()) {
			c.checkSecondPass(job.Key(), nil)
		}
		c.checkWaiting(job)
	}
}

func (c *chance) checkWaiting(job *model.JobState) {
	version := state.Versions.Get(c.root, job.Current)
	w := wish{deployment: c.root.Deployment(version)}
	for _, summary := range job.Groups {
		// While a deployment holds back, what waits may be of an older version.
		if w.group = version.Group(summary.Name); summary.Queued == 0 || w.holdsBack() {
			continue
		}
		for _, node := range c.nodes() {
			if c.plainlyFits(version, w.group, node) {
				c.t.Fatalf("%s.%s waits, though it fits on %s", version.ID, w.group.Name, node.Name)
			}
		}
	}
}

// plainlyFits is the slow placer: it adds up a node's allocations to see if one more of a group fits.
func (c *chance) plainlyFits(job *model.Job, group *model.TaskGroup, node *model.Node) bool {
	free, taken := node.Capacity(), map[string]int{}
	for alloc := range state.AllocsByNode.Rows(c.root, node.ID) {
		own := alloc.Job.Key() == job.Key() && alloc.Group == group.Name
		if own && (job.OnEveryNode() && HoldsPlace(job, alloc) || audit.WantsDistinctHosts(group) && alloc.Live()) {
			return false
		} else if alloc.Ended() {
			continue
		}
		free = free.Minus(alloc.Size)
		for _, thing := range audit.Exclusive(alloc) {
			kind, _, _ := strings.Cut(thing, " ")
			if strings.HasSuffix(thing, ":80") {
				kind = "static"
			}
			taken[kind]++
		}
	}
	asked := group.Tasks[0].Resources
	need := model.Amount{CPU: int64(number(asked.CPU)), MemoryMB: int64(*asked.MemoryMB)}
	if number(asked.Cores) > 0 {
		need.CPU = node.CoreMHz()
	}
	for _, network := range group.Networks {
		if len(network.ReservedPorts)+taken["static"] > 1 && len(network.ReservedPorts) > 0 || len(network.DynamicPorts)+taken["port"] > 6 {
			return false
		}
	}
	return node.TakesWork() && audit.Suits(job, group, node) && free.Covers(need) && number(asked.Cores)+taken["core"] <= len(node.Cores) &&
		(len(asked.Devices) == 0 || taken["device"] < 2*len(node.Devices))
}

func TestInvariantsHoldThroughRandomHistories(t *testing.T) {
	forSeeds(t, func(c *chance) {
		for range 80 {
			c.randomEvent()
			c.checkAtRest()
		}
		c.checkDerived()
	})
}

func TestAGoodVersionRollsOutAfterAnyHistory(t *testing.T) {
	forSeeds(t, func(c *chance) {
		for range 50 {
			c.randomEvent()
		}
		for _, node := range c.nodes() {
			c.restore(node)
			c.editNode(node.Name, func(n *model.Node) { n.Total = model.Amount{CPU: 1e6, MemoryMB: 1e6, DiskMB: 1e6} })
		}
		for _, id := range jobIDs[1:] {
			if _, job := c.root.Job(key(id)); job != nil {
				c.write(func(tx *state.Tx) { tx.PurgeJob(key(id)) })
			}
		}
		c.submit("service1", group("a", 3, task(7), block("update", pick(c, "", "canary = 2\nauto_promote = true"))))
		c.run(model.Healthy)
		_, job := c.root.Job(key("service1"))
		c.expectDeployment("service1", model.DeploymentSuccessful)
		if live := c.live(); len(live) != 3 || slices.ContainsFunc(live, func(a *model.Allocation) bool { return a.Job != job.Ref() }) {
			c.t.Fatalf("%d allocations are live, want 3 of the last version", len(live))
		}
	})
}

func TestTheSuggestedChangeMakesAJobFit(t *testing.T) {
	forSeeds(t, func(c *chance) {
		for range 10 {
			c.randomEvent()
		}
		c.run(model.Healthy)
		id := pick(c, "service9", "batch9", "system9")
		for range 1000 {
			job := c.randomJob(id)
			if c.IntN(4) == 0 {
				job.Constraints = append(job.Constraints, &model.Constraint{LTarget: "${meta.rcak}", Operand: "=", RTarget: "r1"})
			}
			if plan := c.bench().Plan(job); plan.Failures != nil && c.tryAdvice(job, plan) {
				return
			}
		}
		if slices.ContainsFunc(c.nodes(), func(n *model.Node) bool {
			return n.TakesWork() && c.fleet.rooms[c.fleet.slots[n.ID]].free.Covers(model.Amount{CPU: 10, MemoryMB: 50})
		}) {
			c.t.Fatal("no job was given advice, though a node has room")
		}
	})
}

// tryAdvice registers a job as its plan suggests, if it has a suggestion for every group.
func (c *chance) tryAdvice(job *model.Job, plan Plan) bool {
	fixed := job.Copy()
	for _, name := range slices.Sorted(maps.Keys(plan.Failures)) { // which is their order in the job
		failure := plan.Failures[name]
		if advice := failure.Explanation.Advice; advice == "" {
			c.t.Fatalf("group %s has no advice", name)
		} else if strings.HasPrefix(advice, "No ") {
			return false
		}
		c.note("advice for %s: %s", name, failure.Explanation.Advice)
		for _, edit := range failure.Explanation.Fix {
			ApplyEdit(fixed, cmp.Or(edit.Group, name), edit)
		}
	}
	if problems, _ := fixed.Validate(model.ValidationRules{MaxPriority: 100, MaxCount: 100}); problems != nil {
		c.t.Fatalf("the advice makes the job invalid: %v", problems)
	}
	c.register(fixed)
	if stored := state.Jobs.Get(c.root, job.Key()); !stored.BlockedEval.IsZero() {
		c.t.Fatalf("the job still waits: %+v", stored.Groups)
	}
	return true
}

func (w *world) checkDerived() {
	rebuilt := NewFleet(w.root, 0)
	for id, n := range rebuilt.slots {
		if kept := w.fleet.slots[id]; w.fleet.rooms[kept] != rebuilt.rooms[n] || !slices.Equal(w.fleet.claims[kept], rebuilt.claims[n]) {
			w.t.Fatalf("the fleet has %+v %v for %s, and the records give %+v %v", w.fleet.rooms[kept], w.fleet.claims[kept], rebuilt.nodes[n].Name, rebuilt.rooms[n], rebuilt.claims[n])
		}
	}
	var snapshot bytes.Buffer
	assert.NoError(w.t, w.root.WriteSnapshot(&snapshot))
	restored, err := state.ReadSnapshot(&snapshot)
	assert.NoError(w.t, err)
	// Both have been through the codec, which the leader's own rows have not.
	if !reflect.DeepEqual(slices.Collect(state.Allocs.All(restored)), slices.Collect(state.Allocs.All(w.replica))) {
		w.t.Fatal("the replica's allocations differ from those in the leader's snapshot")
	}
	for name, other := range map[string]*state.Root{"replica": w.replica, "snapshot": restored} {
		if err := audit.Check(other); err != nil || other.Revision() != w.root.Revision() || state.Allocs.Len(other) != state.Allocs.Len(w.root) {
			w.t.Fatalf("the %s differs from the leader's state; its audit gives %v", name, err)
		}
	}
}
