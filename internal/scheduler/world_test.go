package scheduler

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/audit"
	"github.com/drover-project/drover/internal/jobspec"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// world is a cluster in memory. Like the leader, it gives a job a pass only when
// something has asked for one, so a missed wake-up shows. It audits every state.
type world struct {
	t       *testing.T
	root    *state.Root
	replica *state.Root // follows the encoded transactions
	fleet   *Fleet
	now     time.Time
	history []string

	queue    map[model.JobKey][]model.NodeID // with the nodes that have changed, or nil for a whole pass
	outcomes map[model.JobKey]Outcome
}

func newWorld(t *testing.T) *world {
	w := &world{
		t: t, root: state.Empty(), replica: state.Empty(), fleet: NewFleet(state.Empty(), 1), now: time.Unix(1_800_000_000, 0),
		queue: map[model.JobKey][]model.NodeID{}, outcomes: map[model.JobKey]Outcome{},
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("history:\n%s\nallocations:\n%s", strings.Join(w.history, "\n"), w.dump())
		}
	})
	return w
}

// worldOf makes the test parallel, and gives it a world with the nodes n1, n2 and so on.
func worldOf(t *testing.T, nodes int, edits ...func(*model.Node)) *world {
	t.Parallel()
	w := newWorld(t)
	for i := range nodes {
		w.addNode(fmt.Sprint("n", i+1), edits...)
	}
	return w
}

func (w *world) note(format string, args ...any) {
	w.history = append(w.history, fmt.Sprintf(format, args...))
}

func (w *world) dump() string {
	var lines []string
	for a := range state.Allocs.All(w.root) {
		lines = append(lines, fmt.Sprintf("%s %s v%d on %s: %s %s replace=%v %+v next=%s drained=%v", a.Name(), a.ID.Short(), w.version(a), a.NodeName,
			a.Desired, a.Observed.Status, a.Replace, a.Rolling(), a.Ties().Next.Short(), a.Ties().Drained))
	}
	for d := range state.Deployments.All(w.root) {
		lines = append(lines, fmt.Sprintf("deployment of %s v%d: %s %+v", d.Job.ID, d.JobVersion, d.StatusDescription, d.Groups))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (w *world) write(change func(*state.Tx)) (changed bool) {
	w.t.Helper()
	w.now = w.now.Add(time.Millisecond)
	tx, _ := w.root.Transact(state.KindPlan, w.now, func(tx *state.Tx) error { change(tx); return nil })
	if tx == nil {
		return false
	}
	before := w.root
	w.root = tx.Root
	Dependents(before, tx, func(key model.JobKey) { w.queue[key] = nil })
	w.follow(tx)
	if err := errors.Join(audit.Check(w.root), audit.CheckQuotas(before, w.root), audit.CheckDependencies(before, w.root)); err != nil {
		after := w.dump()
		w.root = before
		was := w.dump()
		w.root = tx.Root
		changed := slices.DeleteFunc(strings.Split(after, "\n"), func(line string) bool { return strings.Contains(was, line) })
		w.t.Fatalf("%v; the last write made:\n%s", err, strings.Join(changed, "\n"))
	}
	var encoded bytes.Buffer
	assert.NoError(w.t, tx.Encode(&encoded))
	stored, err := state.Decode(encoded.Bytes())
	assert.NoError(w.t, err)
	w.replica = w.replica.Apply(stored[0]).Root
	return true
}

func (w *world) follow(tx *state.Tx) {
	var gained []model.NodeID
	w.fleet.Apply(tx, func(id model.NodeID) { gained = append(gained, id) })
	w.offer(gained...)
	for job := range state.Jobs.All(w.root) {
		if job.Trigger != "" {
			w.queue[job.Key()] = nil
		}
		for _, change := range state.Nodes.Changes(tx) {
			scope, queued := w.queue[job.Key()]
			if state.Versions.Get(w.root, job.Current).OnEveryNode() && job.Status != model.JobDead && change.New != nil && change.New.TakesWork() && (!queued || scope != nil && !slices.Contains(scope, change.New.ID)) {
				w.queue[job.Key()] = append(scope, change.New.ID)
			}
		}
	}
}

func (w *world) offer(gained ...model.NodeID) {
	for key, outcome := range w.outcomes {
		if outcome.Waiting != nil && slices.ContainsFunc(gained, func(id model.NodeID) bool { return outcome.Waiting.On(w.fleet, id) != NoChance }) {
			w.queue[key] = nil
		}
	}
}

// schedule does all that is due on the leader.
func (w *world) schedule() {
	w.t.Helper()
	for range 10_000 {
		for _, node := range w.nodes() {
			w.write(func(tx *state.Tx) { Evacuate(tx, node.ID) })
		}
		for key, outcome := range w.outcomes {
			if outcome.WakeAt != 0 && outcome.WakeAt <= w.now.UnixNano() {
				w.queue[key] = nil
			}
		}
		if len(w.queue) == 0 {
			return
		}
		key := slices.MinFunc(slices.Collect(maps.Keys(w.queue)), model.JobKey.Compare)
		nodes := w.queue[key]
		delete(w.queue, key)
		w.write(func(tx *state.Tx) { w.outcomes[key] = Schedule(tx, w.fleet, key, nodes) })
		if w.outcomes[key].More {
			w.queue[key] = nil
		} else {
			var given []model.NodeID
			w.fleet.Hold(key, w.outcomes[key].Waiting, func(id model.NodeID) { given = append(given, id) })
			w.offer(given...)
			w.checkSecondPass(key, nodes)
		}
	}
	w.t.Fatal("the scheduler does not come to rest")
}

func (w *world) checkSecondPass(key model.JobKey, nodes []model.NodeID) {
	w.t.Helper()
	if tx, _ := w.root.Transact(state.KindPlan, w.now, func(tx *state.Tx) error { Schedule(tx, w.fleet, key, nodes); return nil }); tx != nil {
		before, was := w.dump(), state.Jobs.Get(w.root, key)
		w.root = tx.Root
		w.t.Fatalf("a second pass over %s changes %d allocations, %d deployments and %d evaluations, and the job from %+v to %+v; before it:\n%s", key.ID,
			len(state.Allocs.Changes(tx)), len(state.Deployments.Changes(tx)), len(state.Evals.Changes(tx)), was, state.Jobs.Get(tx.Root, key), before)
	}
}

func (w *world) wait(d time.Duration) {
	w.note("wait %v", d)
	w.now = w.now.Add(d)
	w.schedule()
}

func (w *world) nodes() []*model.Node {
	return slices.SortedFunc(state.Nodes.All(w.root), func(a, b *model.Node) int { return strings.Compare(a.Name, b.Name) })
}

func (w *world) node(name string) *model.Node {
	nodes := w.nodes()
	return nodes[slices.IndexFunc(nodes, func(n *model.Node) bool { return n.Name == name })]
}

func (w *world) addNode(name string, edits ...func(*model.Node)) {
	node := &model.Node{ID: model.NewID[model.NodeID](), Status: model.NodeReady, Fingerprint: model.Fingerprint{
		Name: name, Datacenter: "dc1", Pool: model.DefaultNodePool, Meta: map[string]string{},
		Drivers: map[string]model.DriverInfo{"mock_driver": {Detected: true, Healthy: true}},
		Total:   model.Amount{CPU: 4000, MemoryMB: 4000, DiskMB: 100_000}, TotalCores: 4, Cores: []uint16{0, 1, 2, 3},
		Addresses: []model.HostAddress{{Network: model.DefaultHostNetwork, IP: "127.0.0.1"}}, MinDynamicPort: 20000, MaxDynamicPort: 20005,
	}}
	for _, edit := range edits {
		edit(node)
	}
	w.note("add node %s: %s %v %+v, %d devices", name, node.Datacenter, node.Meta, node.Total, len(node.Devices))
	w.write(func(tx *state.Tx) { state.Nodes.Put(tx, node) })
	w.schedule()
}

func withGPUs(n *model.Node) {
	n.Devices = []model.DeviceGroup{{Vendor: "acme", Type: "gpu", Name: "g1", Instances: []model.DeviceInstance{{ID: "a", Healthy: true}, {ID: "b", Healthy: true}}}}
}

func (w *world) editNode(name string, edit func(*model.Node)) {
	w.write(func(tx *state.Tx) { state.Nodes.Update(tx, w.node(name), edit) })
	w.schedule()
}

func (w *world) drain(name string, deadline time.Duration) {
	w.note("drain %s within %v", name, deadline)
	w.write(func(tx *state.Tx) {
		for _, key := range StartDrain(tx, w.node(name), model.Drain{Deadline: deadline}, nil) {
			tx.Evaluate(key, model.TriggerDrain, 0)
		}
	})
	w.schedule()
}

// restore brings a node back, eligible.
func (w *world) restore(node *model.Node) {
	w.note("restore %s", node.Name)
	w.write(func(tx *state.Tx) {
		if node.Drain != nil {
			node = EndDrain(tx, node, model.DrainCanceled, nil)
			for _, alloc := range allocsOn(tx, node) {
				if tx.Visible(alloc) {
					tx.Evaluate(alloc.Job.Key(), model.TriggerDrain, 0)
				}
			}
		}
		state.Nodes.Update(tx, node, func(n *model.Node) { n.Status, n.Ineligible = model.NodeReady, false })
	})
}

func (w *world) silence(name string) {
	w.note("silence %s", name)
	w.write(func(tx *state.Tx) { Silence(tx, w.node(name)) })
	w.schedule()
}

// block writes HCL.
func block(header string, body ...string) string {
	return header + " {\n" + strings.Join(body, "\n") + "\n}\n"
}

// task is replaced when its release changes.
func task(release int, resources ...string) string {
	return block(`task "t"`, `driver = "mock_driver"`, block("config"), block("env", fmt.Sprintf(`RELEASE = "%d"`, release)), block("resources", resources...))
}

func group(name string, count int, body ...string) string {
	return block(fmt.Sprintf("group %q", name), append(body, fmt.Sprint("count = ", count))...)
}

func (w *world) parse(id string, body ...string) *model.Job {
	w.t.Helper()
	text := block(fmt.Sprintf("job %q", id), body...)
	w.note("%s", strings.Join(strings.Fields(text), " "))
	job, err := jobspec.Parse(jobspec.Source{Name: id, Text: []byte(text)})
	assert.NoError(w.t, err)
	job.Canonicalize()
	return job
}

func (w *world) register(job *model.Job) {
	w.t.Helper()
	w.write(func(tx *state.Tx) {
		tx.PutJob(new(*job))
		tx.Evaluate(job.Key(), model.TriggerRegister, 0)
	})
	w.schedule()
}

func (w *world) submit(id string, body ...string) { w.register(w.parse(id, body...)) }

func (w *world) stop(key model.JobKey) {
	_, job := w.root.Job(key)
	stopped := new(*job)
	stopped.Stop = true
	w.note("stop %s", key.ID)
	w.register(stopped)
}

func (w *world) configure(config model.SchedulerConfig) {
	w.write(func(tx *state.Tx) { state.SchedulerConfig.Put(tx, &config) })
}

func (w *world) bench() Bench { return Bench{Root: w.root, Fleet: w.fleet.Clone(), Now: w.now} }

func key(id string) model.JobKey { return model.JobKey{Namespace: model.DefaultNamespace, ID: id} }

func (w *world) deployment(id string) *model.Deployment {
	return state.Deployments.Get(w.root, state.Jobs.Get(w.root, key(id)).Deployment)
}

func (w *world) steer(id, what string, change func(*state.Tx, *model.Deployment)) {
	w.note("%s %s", what, id)
	w.write(func(tx *state.Tx) {
		change(tx, w.deployment(id))
		tx.Evaluate(key(id), model.TriggerDeployment, 0)
	})
	w.schedule()
}

func (w *world) promote(id string) {
	w.t.Helper()
	w.steer(id, "promote", func(tx *state.Tx, d *model.Deployment) {
		assert.NoError(w.t, Promote(tx, d, nil))
	})
}

func (w *world) version(alloc *model.Allocation) uint64 {
	return state.Versions.Get(w.root, alloc.Job).Version
}

// allocs lists allocations in an order that does not depend on their IDs.
func (w *world) allocs(keep func(*model.Allocation) bool) []*model.Allocation {
	order := func(a *model.Allocation) string {
		return fmt.Sprintf("%s %s %09d", a.Name(), a.NodeName, a.CreateIndex)
	}
	return slices.DeleteFunc(slices.SortedFunc(state.Allocs.All(w.root), func(a, b *model.Allocation) int {
		return strings.Compare(order(a), order(b))
	}), func(a *model.Allocation) bool { return !keep(a) })
}

func (w *world) live() []*model.Allocation { return w.allocs((*model.Allocation).Live) }

func (w *world) liveOf(id string) []*model.Allocation {
	return w.allocs(func(a *model.Allocation) bool { return a.Live() && a.Job.ID == id })
}

// reachable reports whether an allocation's node may send news of it.
func (w *world) reachable(alloc *model.Allocation) bool {
	return audit.MayRun(w.root, alloc) && state.Nodes.Get(w.root, alloc.NodeID).Status == model.NodeReady
}

func (w *world) report(alloc *model.Allocation, status model.AllocStatus, health model.Health) {
	w.note("%s %s is %s, health %d", alloc.Name(), alloc.ID.Short(), status, health)
	w.write(func(tx *state.Tx) {
		state.Allocs.Update(tx, state.Allocs.Get(tx.Root, alloc.ID), func(a *model.Allocation) {
			a.Observe(model.AllocObserved{Status: status, Verdict: &model.HealthVerdict{Version: alloc.Job.Index, Health: health}}, tx.Now)
		})
	})
}

// finish ends the first of a job's live allocations.
func (w *world) finish(id string, status model.AllocStatus) {
	w.report(w.liveOf(id)[0], status, model.HealthUnknown)
	w.schedule()
}

// step has the nodes report once, with a verdict on whatever awaits one. It reports whether any had news.
func (w *world) step(health model.Health) (news bool) {
	for _, alloc := range w.allocs(w.reachable) {
		switch {
		case !alloc.Live():
			w.report(alloc, model.AllocComplete, model.HealthUnknown)
		case alloc.Observed.Status != model.AllocRunning || alloc.AwaitsHealth() && health != model.HealthUnknown:
			w.report(alloc, model.AllocRunning, health)
		default:
			continue
		}
		news = true
	}
	w.schedule()
	return news
}

// run lets everything that is placed start, with the given verdict, until nothing changes.
func (w *world) run(health model.Health) {
	w.t.Helper()
	for i := 0; w.step(health); i++ {
		if i > 500 {
			w.t.Fatal("the cluster does not come to rest")
		}
	}
}

// expect compares the live allocations with a list such as "g[0]@1 g[1]@0", in which
// a canary ends in *. If the list names nodes, as in "g[0]@1/n1", they are compared too.
func (w *world) expect(want string) {
	w.t.Helper()
	var got []string
	for _, alloc := range w.live() {
		text := fmt.Sprintf("%s[%d]@%d", alloc.Group, alloc.Index, w.version(alloc))
		if strings.Contains(want, "/") {
			text += "/" + alloc.NodeName
		}
		if alloc.Rolling().Canary {
			text += "*"
		}
		got = append(got, text)
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		w.t.Fatalf("live: %s\nwant: %s", strings.Join(got, " "), want)
	}
}

func (w *world) expectDeployment(id string, want model.DeploymentStatus) {
	w.t.Helper()
	if d := w.deployment(id); d.Status != want {
		w.t.Fatalf("the deployment is %s (%s), want %s", d.Status, d.StatusDescription, want)
	}
}

// expectLive compares the number of each job's live allocations with a list such as "a:2 b:0".
func (w *world) expectLive(want string) {
	w.t.Helper()
	var got []string
	for entry := range strings.FieldsSeq(want) {
		id, _, _ := strings.Cut(entry, ":")
		got = append(got, fmt.Sprint(id, ":", len(w.liveOf(id))))
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("live: %s\nwant: %s", strings.Join(got, " "), want)
	}
}

func (w *world) expectExplained(id string, phrases ...string) {
	w.t.Helper()
	_, job := w.root.Job(key(id))
	var all strings.Builder
	for _, group := range w.bench().Explain(job, nil).Groups {
		fmt.Fprintf(&all, "%d queued %s %+v\n", group.Queued, group.Note, group.Explanation)
	}
	text := all.String()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			w.t.Errorf("no %q in the explanation of %s:\n%s", phrase, id, text)
		}
	}
}
