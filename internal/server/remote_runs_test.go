package server_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/audit"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/consensus"
	"github.com/drover-project/drover/internal/jobspec"
	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/link/linktest"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/server"
	"github.com/drover-project/drover/internal/sim"
	"github.com/drover-project/drover/internal/state"
)

// remoteRig is one server on a false clock. Its hollow nodes make only the calls about remote tasks that a test makes for them.
type remoteRig struct {
	*server.Server
	t       *testing.T
	network *linktest.Network
	disk    *consensus.Memory
	nodes   map[model.NodeID]*remoteNode
	stop    func()
}

type remoteNode struct {
	*sim.Node
	site   string      // where its driver starts tasks
	mute   atomic.Bool // it reports nothing by itself, like one whose tasks are slow to stop
	client *link.Client
	stop   func()
}

func (n *remoteNode) Fingerprint() model.Fingerprint {
	f := n.Node.Fingerprint()
	f.Drivers = map[string]model.DriverInfo{"far": {Detected: true, Healthy: true, Attributes: map[string]string{"driver.far.site": n.site}}}
	return f
}

var remoteJob = model.JobKey{Namespace: model.DefaultNamespace, ID: "far"}

func withRemoteRig(t *testing.T, name string, test func(*remoteRig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &remoteRig{t: t, network: linktest.NewNetwork(), disk: consensus.NewMemory(), nodes: map[model.NodeID]*remoteNode{}}
			r.startServer()
			test(r)
		})
	})
}

// must is for a request whose reply does not matter.
func (r *remoteRig) must(_ any, err error) {
	r.t.Helper()
	assert.NoError(r.t, err)
}

func (r *remoteRig) startServer() {
	cfg := config.Default()
	cfg.Server.MinHeartbeatTTL, cfg.Server.HeartbeatGrace, cfg.Server.FailoverHeartbeatTTL = time.Second, time.Second, 4*time.Second
	r.Server, r.stop = startAlone(r.t, r.network, server.Options{Config: cfg, Memory: r.disk})
	r.settle()
}

// settle lets enough false time pass for a silent node to be noticed.
func (r *remoteRig) settle() {
	r.t.Helper()
	time.Sleep(6 * time.Second)
	synctest.Wait()
	assert.NoError(r.t, audit.Check(r.Store.Root()))
}

func (r *remoteRig) addNode() model.NodeID { return r.addNodeAt("here") }

func (r *remoteRig) addNodeAt(site string) model.NodeID {
	name := fmt.Sprint("n", len(r.nodes))
	n := &remoteNode{site: site, client: clientOf(r.network, name)}
	spec := sim.Spec{Name: name, Datacenter: "dc1", CPU: 9000, MemoryMB: 9000, DiskMB: 9000, Attributes: map[string]string{"driver.far": "1"}}
	n.Node = sim.NewNode(spec, func(report model.AllocReport) {
		if !n.mute.Load() {
			n.client.Report(report)
		}
	})
	id := n.Identity().ID
	r.nodes[id] = n
	r.connect(id)
	return id
}

func (r *remoteRig) connect(id model.NodeID) {
	n := r.nodes[id]
	n.stop = background(r.t, func(ctx context.Context) { n.client.Run(ctx, n) })
	r.settle()
}

func (r *remoteRig) silence(id model.NodeID) {
	r.nodes[id].stop()
	r.settle()
}

func (r *remoteRig) drain(id model.NodeID) {
	r.must(r.DrainNode(r.t.Context(), server.DrainRequest{Node: id, Drain: &model.Drain{Deadline: time.Hour}}))
	r.settle()
}

func (r *remoteRig) register(count int, release, group string) {
	job, err := jobspec.Parse(jobspec.Source{Name: "far", Text: fmt.Appendf(nil, `job "far" {
	  group "g" {
	    count = %d
	    %s
	    task "t" {
	      driver = "far"
	      config { release = %q }
	    }
	  }
	}`, count, group, release)})
	assert.NoError(r.t, err)
	r.must(r.RegisterJob(r.t.Context(), server.RegisterRequest{Job: job}))
	r.settle()
}

func (r *remoteRig) deregister(purge bool) {
	r.must(r.DeregisterJob(r.t.Context(), server.DeregisterRequest{Job: remoteJob, Purge: purge}))
	r.settle()
}

func (r *remoteRig) running() (allocs []*model.Allocation) {
	for alloc := range state.AllocsByJob.Rows(r.Store.Root(), remoteJob) {
		if alloc.Live() && alloc.Observed.Status == model.AllocRunning {
			allocs = append(allocs, alloc)
		}
	}
	slices.SortFunc(allocs, func(a, b *model.Allocation) int { return a.Index - b.Index })
	return allocs
}

func (r *remoteRig) claim(alloc *model.Allocation) api.RemoteClaim {
	r.t.Helper()
	claim, err := r.ClaimRemoteRun(r.t.Context(), alloc.NodeID, alloc.ID, api.RemoteClaimRequest{Task: "t"})
	assert.NoError(r.t, err)
	return claim
}

func (r *remoteRig) report(alloc *model.Allocation, handle model.TaskHandle) {
	r.nodes[alloc.NodeID].client.Report(model.AllocReport{ID: alloc.ID, Observed: model.AllocObserved{
		Status: model.AllocRunning, Tasks: []model.TaskState{{Name: "t", Phase: model.TaskRunning, Handle: &handle}},
	}})
	r.settle()
}

// begin runs one remote task on the one node.
func (r *remoteRig) begin(group string) (*model.Allocation, model.RunID) {
	r.addNode()
	r.register(1, "a", group)
	alloc := r.running()[0]
	run := r.claim(alloc).Run
	r.report(alloc, model.TaskHandle{Run: run, Driver: "far", State: []byte("handle")})
	return alloc, run
}

func (r *remoteRig) adopts(run model.RunID, handle string) *model.Allocation {
	r.t.Helper()
	heir := r.running()[0]
	if claim := r.claim(heir); claim.Run != run || claim.New || string(claim.DriverState) != handle {
		r.t.Fatalf("the heir is given %+v, want run %s with handle %q", claim, run, handle)
	}
	return heir
}

func (r *remoteRig) ordered(alloc *model.Allocation, run model.RunID, want bool) {
	r.t.Helper()
	if stop, err := r.OrderRemoteStop(r.t.Context(), alloc.NodeID, alloc.ID, run); err != nil || stop != want {
		r.t.Fatalf("ordered to stop: %v, %v; want %v", stop, err, want)
	}
}

func (r *remoteRig) orphans(node model.NodeID, want ...model.RunID) {
	r.t.Helper()
	taken, err := r.TakeOrphans(r.t.Context(), node)
	if err != nil || !slices.EqualFunc(taken, want, func(run *model.RemoteRun, id model.RunID) bool { return run.ID == id }) {
		r.t.Fatalf("the orphans are %v, %v; want %v", taken, err, want)
	}
}

func (r *remoteRig) stored(run model.RunID) bool {
	return state.RemoteRuns.Get(r.Store.Root(), run) != nil
}

func TestARemoteTaskPassesToItsReplacement(t *testing.T) {
	withRemoteRig(t, "through an heir that is lost before it adopts, and a wait for a node", func(r *remoteRig) {
		first, run := r.begin("")
		second := r.addNode()
		r.silence(first.NodeID)
		r.silence(second)
		assert.NoError(r.t, r.CollectGarbage(r.t.Context()))
		r.stop()
		r.startServer()
		third := r.addNode()
		r.adopts(run, "handle")
		r.ordered(first, run, false)
		r.orphans(third)
	})
	withRemoteRig(t, "when its node died before it reported the handle", func(r *remoteRig) {
		node := r.addNode()
		r.register(1, "a", "")
		run := r.claim(r.running()[0]).Run
		r.addNode()
		r.silence(node)
		r.adopts(run, "")
	})
	for name, migrate := range map[string]string{"in a drain": "", "in a drain that surges": "migrate { surge = true }"} {
		withRemoteRig(t, name, func(r *remoteRig) {
			first, run := r.begin(migrate)
			r.addNode()
			r.drain(first.NodeID)
			r.ordered(first, run, false)
			r.adopts(run, "handle")
		})
	}
	withRemoteRig(t, "in a forced drain, to a node that starts its own tasks elsewhere", func(r *remoteRig) {
		first, run := r.begin("")
		r.addNodeAt("there")
		r.must(r.DrainNode(r.t.Context(), server.DrainRequest{Node: first.NodeID, Drain: &model.Drain{Deadline: -1}}))
		r.settle()
		r.ordered(first, run, false)
		r.adopts(run, "handle")
	})
	withRemoteRig(t, "after a drain with nowhere to go", func(r *remoteRig) {
		first, run := r.begin("")
		r.drain(first.NodeID)
		r.ordered(first, run, false)
		r.orphans(first.NodeID)
		r.addNode()
		r.adopts(run, "handle")
	})
	withRemoteRig(t, "while a canary holds the new version back", func(r *remoteRig) {
		first, run := r.begin("")
		r.register(1, "b", "update { canary = 1 }")
		r.silence(first.NodeID)
		r.addNode()
		if holder := state.Allocs.Get(r.Store.Root(), state.RemoteRuns.Get(r.Store.Root(), run).Holder); holder == nil || !holder.Live() || holder.Job != first.Job {
			r.t.Fatalf("its holder is %+v", holder)
		}
	})
	for keep, goesBack := range map[string]bool{"keep_original": true, "keep_replacement": false} {
		withRemoteRig(t, "from a disconnected node, with "+keep, func(r *remoteRig) {
			first, run := r.begin(fmt.Sprintf("disconnect {\n lost_after = \"1h\"\n reconcile = %q\n}", keep))
			r.addNode()
			r.silence(first.NodeID)
			dropped := r.adopts(run, "handle")
			r.connect(first.NodeID)
			if kept := r.adopts(run, "handle"); (kept.ID == first.ID) != goesBack {
				r.t.Fatalf("the allocation on %s is kept", kept.NodeName)
			} else if !goesBack {
				dropped = first
			}
			r.ordered(dropped, run, false)
		})
	}
}

func TestARebalanceLeavesARemoteTaskWithTheAllocationThatStays(t *testing.T) {
	for name, health := range map[string]model.Health{"the successor": model.Healthy, "the original": model.Unhealthy} {
		withRemoteRig(t, name, func(r *remoteRig) {
			r.addNode()
			r.register(1, "a", "affinity {\n attribute = \"${node.unique.name}\"\n value = \"n1\"\n}")
			original := r.running()[0]
			run := r.claim(original).Run
			better := r.nodes[r.addNode()]
			better.mute.Store(true)
			r.must(r.StartRebalance(r.t.Context(), false))
			r.settle()
			successor := state.Allocs.Get(r.Store.Root(), state.Allocs.Get(r.Store.Root(), original.ID).Ties().Next)
			if successor == nil || r.claim(successor).Run != run {
				r.t.Fatalf("the run has not passed to the successor, %+v", successor)
			}
			better.client.Report(model.AllocReport{ID: successor.ID, Observed: model.AllocObserved{
				Status: model.AllocRunning, Verdict: &model.HealthVerdict{Version: successor.Job.Index, Health: health},
			}})
			r.settle()
			stays, goes := successor, original
			if health == model.Unhealthy {
				stays, goes = original, successor
			}
			r.ordered(goes, run, false)
			if kept := r.adopts(run, ""); kept.ID != stays.ID {
				r.t.Errorf("the allocation on %s is kept", kept.NodeName)
			}
		})
	}
}

func TestARemoteTaskThatNoNodeHoldsIsStoppedByAnother(t *testing.T) {
	for name, act := range map[string]func(*remoteRig){
		"stop":        func(r *remoteRig) { r.deregister(false) },
		"purge":       func(r *remoteRig) { r.deregister(true) },
		"scale-down":  func(r *remoteRig) { r.register(0, "a", "") },
		"new version": func(r *remoteRig) { r.register(1, "b", "") },
		"namesake":    func(r *remoteRig) { r.deregister(true); r.register(1, "a", "") },
	} {
		for standing, group := range map[string]string{"down": "", "disconnected": `disconnect { lost_after = "1h" }`} {
			if name == "new version" && group != "" {
				continue // a disconnected allocation is not updated
			}
			withRemoteRig(t, name+" while "+standing, func(r *remoteRig) {
				first, run := r.begin(group)
				r.silence(first.NodeID)
				act(r)
				assert.NoError(r.t, r.CollectGarbage(r.t.Context()))
				r.stop()
				r.startServer()
				one, other := r.addNode(), r.addNode()
				r.orphans(one, run)
				r.orphans(other) // until the first has had its time
				r.orphans(other, run)
				assert.NoError(r.t, r.SettleOrphan(r.t.Context(), api.OrphanOutcome{Run: run, Found: true}))
				if r.stored(run) {
					r.t.Error("it is still stored")
				}
			})
		}
	}
}

func TestARemoteTaskThatIsBeingStoppedIsNotAdopted(t *testing.T) {
	withRemoteRig(t, "by a restart", func(r *remoteRig) {
		first, run := r.begin("")
		other := r.addNode()
		r.ordered(first, run, true)
		r.silence(first.NodeID)
		if claim := r.claim(r.running()[0]); !claim.New {
			r.t.Fatalf("the replacement is given %+v", claim)
		}
		r.orphans(other, run)
	})
}

func TestARemoteTaskWithNoHandleIsLookedForWhereItBegan(t *testing.T) {
	withRemoteRig(t, "and its heir elsewhere starts another", func(r *remoteRig) {
		node := r.addNode()
		r.register(1, "a", "")
		run := r.claim(r.running()[0]).Run
		elsewhere := r.addNodeAt("there")
		r.silence(node)
		if claim := r.claim(r.running()[0]); !claim.New {
			r.t.Fatalf("the replacement is given %+v", claim)
		}
		r.orphans(elsewhere)
		r.orphans(r.addNode(), run)
	})
}

func TestARemoteTaskThatItsNodeHoldsIsStoppedThere(t *testing.T) {
	for name, act := range map[string]func(*remoteRig){
		"stop":        func(r *remoteRig) { r.deregister(false) },
		"purge":       func(r *remoteRig) { r.deregister(true) },
		"scale-down":  func(r *remoteRig) { r.register(0, "a", "") },
		"new version": func(r *remoteRig) { r.register(1, "b", "") },
	} {
		withRemoteRig(t, name, func(r *remoteRig) {
			first, run := r.begin("")
			r.nodes[first.NodeID].mute.Store(true)
			act(r)
			r.ordered(first, run, true)
			r.orphans(first.NodeID)
			// The node dies before it has done so.
			r.silence(first.NodeID)
			r.orphans(r.addNode(), run)
		})
	}
}

func TestARemoteTaskThatStartsLateIsStillStopped(t *testing.T) {
	withRemoteRig(t, "after it was given up", func(r *remoteRig) {
		node := r.addNode()
		r.register(1, "a", "")
		alloc := r.running()[0]
		run := r.claim(alloc).Run
		r.deregister(true)
		assert.NoError(r.t, r.SettleOrphan(r.t.Context(), api.OrphanOutcome{Run: run}))
		r.orphans(node, run)
		time.Sleep(5 * time.Minute)
		assert.NoError(r.t, r.SettleOrphan(r.t.Context(), api.OrphanOutcome{Run: run}))
		if r.stored(run) {
			r.t.Fatal("a run that never started is kept for ever")
		}
		r.report(alloc, model.TaskHandle{Run: run, Driver: "far", State: []byte("handle")})
		r.orphans(node, run)
	})
}

func TestOnlyItsOwnNodeSpeaksForARemoteTask(t *testing.T) {
	withRemoteRig(t, "another", func(r *remoteRig) {
		alloc, run := r.begin("")
		stranger := *alloc
		stranger.NodeID = r.addNode()
		if _, err := r.ClaimRemoteRun(r.t.Context(), stranger.NodeID, alloc.ID, api.RemoteClaimRequest{Task: "t"}); !refusedAs(err, server.NotFound) {
			r.t.Errorf("its claim: %v", err)
		}
		if err := r.SettleOrphan(r.t.Context(), api.OrphanOutcome{Run: run, Found: true}); !refusedAs(err, server.Conflict) {
			r.t.Errorf("its outcome: %v", err)
		}
		r.ordered(&stranger, run, false)
		r.report(&stranger, model.TaskHandle{Run: run, Ended: true})
		r.adopts(run, "handle")
		if r.report(alloc, model.TaskHandle{Run: run, Ended: true}); r.stored(run) {
			r.t.Error("a run that has ended is still stored")
		}
	})
}

func TestRemoteTasksOutliveAnyHistoryOfNodes(t *testing.T) {
	groups := []string{"", "migrate { surge = true }", `disconnect { lost_after = "20s" }`, "disconnect {\n lost_after = \"1h\"\n reconcile = \"keep_replacement\"\n}"}
	for seed := *firstSeed; seed < *firstSeed+*seeds/2; seed++ {
		withRemoteRig(t, fmt.Sprint("seed ", seed), func(r *remoteRig) {
			random, nodes := rand.New(rand.NewPCG(uint64(seed), 0)), []model.NodeID{r.addNode(), r.addNode(), r.addNode()}
			r.register(3, "a", groups[seed%len(groups)])
			runs, silent := map[model.RunID]bool{}, map[model.NodeID]bool{}
			for step := range 25 {
				for _, alloc := range r.running() {
					if step == 0 || random.IntN(2) == 0 {
						runs[r.claim(alloc).Run] = true
					}
				}
				switch node := nodes[random.IntN(len(nodes))]; {
				case silent[node]:
					silent[node] = false
					r.connect(node)
				case state.Nodes.Get(r.Store.Root(), node).Ineligible:
					assert.NoError(r.t, undrain(r.t.Context(), r.Server, node))
					r.settle()
				case random.IntN(2) == 0:
					r.drain(node)
				default:
					silent[node] = true
					r.silence(node)
				}
				if random.IntN(4) == 0 {
					assert.NoError(r.t, r.CollectGarbage(r.t.Context()))
				}
				for run := range maps.Keys(runs) {
					if row := state.RemoteRuns.Get(r.Store.Root(), run); len(runs) != 3 || row.DoomedAt != 0 {
						r.t.Fatalf("after step %d there have been %d runs, and one is %+v", step, len(runs), row)
					}
				}
			}
			r.deregister(seed%3 == 0)
			for run := range runs {
				if row := state.RemoteRuns.Get(r.Store.Root(), run); row.DoomedAt == 0 || !row.Holder.IsZero() {
					r.t.Errorf("after the stop, no node is asked to end %+v", row)
				}
			}
		})
	}
}
