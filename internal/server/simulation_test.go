package server_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/audit"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/consensus"
	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/link/linktest"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/server"
	"github.com/drover-project/drover/internal/sim"
	"github.com/drover-project/drover/internal/state"
)

var (
	seeds     = flag.Int("seeds", 50, "how many histories the cluster simulation runs")
	firstSeed = flag.Int("first-seed", 0, "the seed of the first")
)

// A seed fixes the requests and the faults. Raft's timers are random, so a failure prints its history too.
func TestAClusterKeepsItsInvariantsUnderCrashesAndPartitions(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				c := newCluster(t, seed)
				defer c.close()
				c.runHistory()
			})
		})
	}
}

// cluster is three real servers and some hollow nodes, on a network and disks in memory.
type cluster struct {
	t *testing.T
	*rand.Rand
	network  *linktest.Network
	servers  []*member
	nodes    []*machine
	life     context.Context
	end      context.CancelFunc
	requests sync.WaitGroup
	parts    sync.WaitGroup
	seen     map[uint64]*state.Root // by revision
	release  int
	amend    func(*model.Job) // if set, changes each job before it is sent

	mu      sync.Mutex
	began   time.Time
	history []string
	acked   map[string]acknowledgement // the latest of each job
}

type acknowledgement struct {
	index   uint64
	release string
}

type member struct {
	address string
	disk    *consensus.Memory
	running *server.Server // nil while it is down
	stop    func()
	checked *state.Root
}

// machine is a hollow node that knows what it really runs.
type machine struct {
	*sim.Node
	cluster *cluster
	runs    map[model.AllocID]*model.Allocation
}

var (
	machineSize = model.Amount{CPU: 2000, MemoryMB: 2000, DiskMB: 100_000}
	jobIDs      = []string{"a", "b", "c", "daemon"}
)

func pick[T any](c *cluster, choices ...T) T { return choices[c.IntN(len(choices))] }

func newCluster(t *testing.T, seed int) *cluster {
	c := &cluster{
		t: t, Rand: rand.New(rand.NewPCG(uint64(seed), 0)), network: linktest.NewNetwork(),
		began: time.Now(), acked: map[string]acknowledgement{}, seen: map[uint64]*state.Root{},
	}
	c.life, c.end = context.WithCancel(context.Background())
	addresses := []string{"s1:4647", "s2:4647", "s3:4647"}
	for _, address := range addresses {
		m := &member{address: address, disk: consensus.NewMemory()}
		m.disk.SnapshotBytes = pick[int64](c, 4<<10, 1<<20)
		c.servers = append(c.servers, m)
	}
	for _, m := range c.servers {
		c.start(m)
	}
	for i := range 4 {
		spec := sim.Spec{Name: fmt.Sprint("n", i), Datacenter: "dc1", CPU: machineSize.CPU, MemoryMB: machineSize.MemoryMB, DiskMB: machineSize.DiskMB}
		client := link.NewClient("", addresses, quiet)
		client.Dial = c.network.Dialer(spec.Name)
		m := &machine{sim.NewNode(spec, client.Report), c, map[model.AllocID]*model.Allocation{}}
		c.nodes = append(c.nodes, m)
		c.parts.Go(func() { client.Run(c.life, m) })
	}
	return c
}

func (m *machine) Assign(a model.Assignment) error {
	m.cluster.mu.Lock()
	defer m.cluster.mu.Unlock()
	if a.Complete {
		clear(m.runs)
	}
	for _, assigned := range a.Allocs {
		if delete(m.runs, assigned.Alloc.ID); assigned.Alloc.Live() {
			m.runs[assigned.Alloc.ID] = assigned.Alloc
		}
	}
	for _, id := range a.Removed {
		delete(m.runs, id)
	}
	var used model.Amount
	for _, alloc := range m.runs {
		used = used.Plus(alloc.Size)
	}
	if !machineSize.Covers(used) {
		m.cluster.t.Errorf("%s is told to run %+v", m.Fingerprint().Name, used)
	}
	return m.Node.Assign(a)
}

func (c *cluster) note(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history = append(c.history, fmt.Sprintf("%8v ", time.Since(c.began))+fmt.Sprintf(format, args...))
}

func (c *cluster) start(m *member) {
	cfg := config.Default()
	cfg.AdvertiseAddrs.RPC = m.address
	cfg.Server.MinHeartbeatTTL, cfg.Server.HeartbeatGrace, cfg.Server.FailoverHeartbeatTTL = time.Second, time.Second, 3*time.Second
	var voters []consensus.Peer
	for _, peer := range c.servers {
		voters = append(voters, consensus.Peer{ID: peer.disk.ID, Address: peer.address})
	}
	port := link.NewPort(c.network.Listen(m.address), m.address, 0, quiet)
	s, err := server.Open(server.Options{Config: cfg, Port: port, Dial: c.network.Dialer(m.address), Memory: m.disk, Voters: voters, Logger: quiet})
	assert.NoError(c.t, err)
	ctx, cancel := context.WithCancel(c.life)
	var parts sync.WaitGroup
	parts.Go(func() { port.Run(ctx) })
	parts.Go(func() {
		if err := s.Run(ctx); err != nil {
			c.t.Errorf("%s failed: %v", m.address, err)
		}
	})
	m.running, m.stop = s, func() {
		cancel()
		parts.Wait()
		m.running = nil
	}
}

func (c *cluster) close() {
	c.network.Heal()
	c.end()
	for _, m := range c.servers {
		if m.running != nil {
			m.stop()
		}
	}
	c.requests.Wait()
	c.parts.Wait()
	time.Sleep(time.Minute) // for Raft's last timers
	if c.t.Failed() {
		c.t.Logf("history:\n%s", strings.Join(c.history, "\n"))
	}
}

// someLeader is a server that believes that it leads, perhaps wrongly, or else any.
func (c *cluster) someLeader() *member {
	first := c.IntN(len(c.servers))
	for i := range c.servers {
		if m := c.servers[(first+i)%len(c.servers)]; m.running != nil && m.running.Leader() == m.address {
			return m
		}
	}
	return c.servers[first]
}

// request sends a request, and does not wait for its reply.
func (c *cluster) request(what string, send func(*server.Server) error) {
	if m := c.someLeader(); m.running != nil {
		s := m.running
		c.note("ask %s to %s", m.address, what)
		c.requests.Go(func() { c.note("reply to %s: %v", what, send(s)) })
	}
}

// runHistory takes random steps, checks after each, and then requires the cluster to converge.
func (c *cluster) runHistory() {
	for range 30 {
		c.randomStep()
		// Some faults fall amid a write, and some after it has had its effects.
		time.Sleep(pick(c, 0, 0, time.Millisecond, 200*time.Millisecond, time.Second, 3*time.Second))
		c.check()
	}
	c.converge()
}

func (c *cluster) randomStep() {
	victim, node := pick(c, c.someLeader(), pick(c, c.servers...)), pick(c, c.nodes...)
	id, name := node.Identity().ID, node.Fingerprint().Name
	switch n := c.IntN(100); {
	case n < 35:
		c.register(pick(c, jobIDs...), 1+c.IntN(4), pick(c, 200, 500, 900))
	case n < 42:
		deadline := pick(c, -1, 2*time.Second, time.Hour)
		c.request("drain "+name, func(s *server.Server) error {
			_, err := s.DrainNode(c.life, server.DrainRequest{Node: id, Drain: &model.Drain{Deadline: deadline}})
			return err
		})
	case n < 48:
		c.request("undrain "+name, func(s *server.Server) error { return undrain(c.life, s, id) })
	case n < 51:
		c.request("collect garbage", func(s *server.Server) error { return s.CollectGarbage(c.life) })
	case n < 54:
		pack := c.IntN(2) == 0
		c.request(fmt.Sprint("rebalance, pack=", pack), func(s *server.Server) error {
			_, err := s.StartRebalance(c.life, pack)
			return err
		})
	case n < 61 && victim.running != nil:
		c.note("crash %s", victim.address)
		victim.stop()
	case n < 75:
		c.restartAll()
	case n < 82:
		c.note("isolate %s with %s", victim.address, name)
		c.network.Isolate(victim.address, name)
	case n < 87:
		c.note("isolate %s", name)
		c.network.Isolate(name)
	default:
		c.note("heal")
		c.network.Heal()
	}
}

func (c *cluster) restartAll() {
	for _, m := range c.servers {
		if m.running == nil {
			c.note("start %s", m.address)
			c.start(m)
		}
	}
}

// register submits a new release of a job, which replaces its allocations.
func (c *cluster) register(id string, count, cpu int) {
	c.release++
	release, canaries := fmt.Sprint(c.release), c.IntN(2)
	group := &model.TaskGroup{
		Name: "g", Count: &count, Networks: []*model.Network{{DynamicPorts: []model.Port{{Label: "p"}}}},
		Update:  &model.UpdateStrategy{Canary: &canaries, AutoPromote: new(canaries > 0)},
		Migrate: &model.MigrateStrategy{Surge: new(c.IntN(2) == 0)},
		Tasks:   []*model.Task{{Name: "t", Driver: "mock_driver", Env: map[string]string{"RELEASE": release}, Resources: &model.Resources{CPU: &cpu, MemoryMB: new(100)}}},
	}
	job := &model.Job{ID: id, TaskGroups: []*model.TaskGroup{group}}
	if id == "daemon" {
		job.Type, job.Priority, count, group.Migrate = model.JobTypeSystem, new(80), 1, nil
	} else if c.IntN(3) == 0 {
		group.Disconnect = &model.Disconnect{LostAfter: 5 * time.Second}
	}
	if c.amend != nil {
		c.amend(job)
	}
	c.request(fmt.Sprintf("run release %s of %s, %d of %d MHz", release, id, count, cpu), func(s *server.Server) error {
		reply, err := s.RegisterJob(c.life, server.RegisterRequest{Job: job})
		c.mu.Lock()
		defer c.mu.Unlock()
		if _, refused := err.(*server.Refusal); refused { //nolint:errorlint // it is never wrapped
			c.t.Error(err)
		} else if err == nil && reply.JobModifyIndex > c.acked[id].index {
			c.acked[id] = acknowledgement{reply.JobModifyIndex, release}
		}
		return err
	})
}

// check audits every replica, and compares those that have reached the same revision.
func (c *cluster) check() {
	synctest.Wait()
	for _, m := range c.servers {
		if m.running == nil || m.running.Store.Root() == m.checked {
			continue
		}
		root := m.running.Store.Root()
		m.checked = root
		if err := audit.Check(root); err != nil {
			c.t.Fatalf("%s at revision %d: %v", m.address, root.Revision(), err)
		}
		if other := c.seen[root.Revision()]; other == nil {
			c.seen[root.Revision()] = root
		} else if !reflect.DeepEqual(c.stored(root), c.stored(other)) {
			c.t.Fatalf("%s differs from another replica at revision %d", m.address, root.Revision())
		}
		c.checkAcknowledged(m, root)
	}
}

// stored is a state as a snapshot keeps it.
func (c *cluster) stored(root *state.Root) *state.Root {
	var snapshot bytes.Buffer
	err := root.WriteSnapshot(&snapshot)
	if err == nil {
		root, err = state.ReadSnapshot(&snapshot)
	}
	assert.NoError(c.t, err)
	return root
}

// checkAcknowledged requires every acknowledged write of a replica that has come so far.
func (c *cluster) checkAcknowledged(m *member, root *state.Root) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, ack := range c.acked {
		_, job := root.Job(model.JobKey{Namespace: model.DefaultNamespace, ID: id})
		if root.Revision() >= ack.index && (job == nil || job.JobModifyIndex < ack.index ||
			job.JobModifyIndex == ack.index && job.TaskGroups[0].Tasks[0].Env["RELEASE"] != ack.release) {
			c.t.Errorf("%s at revision %d lacks release %s of %s, which was acknowledged at %d", m.address, root.Revision(), ack.release, id, ack.index)
		}
	}
}

// converge ends all faults, and then requires a release that fits to roll out.
func (c *cluster) converge() {
	c.note("converge")
	c.network.Heal()
	c.restartAll()
	c.requests.Wait()
	c.eventually(func(s *server.Server) error {
		for _, node := range c.nodes {
			if err := undrain(c.life, s, node.Identity().ID); err != nil {
				return err
			}
		}
		return nil
	})
	c.eventually(func(s *server.Server) error {
		for _, id := range jobIDs {
			c.register(id, 2, 10)
		}
		c.requests.Wait()
		if _, job := s.Store.Root().Job(model.JobKey{Namespace: model.DefaultNamespace, ID: "daemon"}); job == nil || *job.TaskGroups[0].Tasks[0].Resources.CPU != 10 {
			return fmt.Errorf("the last releases were not stored")
		}
		return nil
	})
	c.eventually(func(s *server.Server) error { return c.settled(s.Store.Root()) })
}

func (c *cluster) eventually(holds func(*server.Server) error) {
	c.t.Helper()
	var err error
	for range 300 {
		if s := c.someLeader().running; s.Leader() == "" {
			err = server.ErrNoLeader
		} else if err = holds(s); err == nil {
			return
		}
		time.Sleep(300 * time.Millisecond)
		c.check()
	}
	c.t.Fatalf("the cluster does not converge: %v", err)
}

func (c *cluster) settled(root *state.Root) error {
	if slices.ContainsFunc(c.servers, func(m *member) bool { return m.running.Store.Root().Revision() != root.Revision() }) {
		return fmt.Errorf("some server is not at revision %d", root.Revision())
	} else if r := state.Rebalance.Get(root); r.Running() {
		return fmt.Errorf("the rebalance has not ended: %+v", r)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	running := map[model.JobRef]int{}
	for _, node := range c.nodes {
		for _, alloc := range node.runs {
			running[alloc.Job]++
		}
	}
	for _, id := range jobIDs {
		summary, job := root.Job(model.JobKey{Namespace: model.DefaultNamespace, ID: id})
		want, d := *job.TaskGroups[0].Count, root.Deployment(job)
		if job.OnEveryNode() {
			want = len(c.nodes)
		}
		if d == nil || d.Status != model.DeploymentSuccessful || running[job.Ref()] != want || summary.Groups[0].Running != want || job.JobModifyIndex < c.acked[id].index {
			return fmt.Errorf("job %s: the nodes run %d and the servers count %+v, want %d; deployment %+v", id, running[job.Ref()], summary.Groups, want, d)
		}
	}
	if len(running) != len(jobIDs) {
		return fmt.Errorf("the nodes run %d versions of %d jobs", len(running), len(jobIDs))
	}
	return nil
}
