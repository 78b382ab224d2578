package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/audit"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/consensus"
	"github.com/drover-project/drover/internal/csi"
	"github.com/drover-project/drover/internal/jobspec"
	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/link/linktest"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/server"
	"github.com/drover-project/drover/internal/sim"
	"github.com/drover-project/drover/internal/state"
)

// csiRig is one server and scripted nodes, on a false clock. A node's call stays open until the test answers it.
type csiRig struct {
	*server.Server
	t          *testing.T
	network    *linktest.Network
	disk       *consensus.Memory
	stopServer func()
	stops      []func()
	nodes      map[string]*scriptedNode
	calls      chan *openCall
}

type scriptedNode struct {
	*sim.Node
	client *link.Client
	roles  []model.CSIRole
	stop   func()
}

type openCall struct {
	csi.Call
	node   string
	answer chan csi.Result // closed to drop the connection
}

var (
	dbVolume  = model.CSIVolumeKey{Namespace: model.DefaultNamespace, ID: "db"}
	oneWriter = model.CSIMode{AccessMode: model.AccessWriter, AttachmentMode: model.AttachFileSystem}
	shared    = model.CSIMode{AccessMode: model.CSIMultiNodeMultiWriter, AttachmentMode: model.AttachFileSystem}
	oneOfMany = model.CSIMode{AccessMode: model.CSIMultiNodeSingleWriter, AttachmentMode: model.AttachFileSystem}
)

// withCSI gives a test the volume db, a controller on node c, and node plugins on a and b.
func withCSI(t *testing.T, test func(*csiRig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &csiRig{t: t, network: linktest.NewNetwork(), disk: consensus.NewMemory(), nodes: map[string]*scriptedNode{}, calls: make(chan *openCall, 16)}
		defer func() {
			r.network.Heal()
			for _, stop := range r.stops {
				stop()
			}
			time.Sleep(time.Minute) // for Raft's last timers
		}()
		r.startServer()
		for name, role := range map[string]model.CSIRole{"a": model.CSINode, "b": model.CSINode, "c": model.CSIController} {
			n := &scriptedNode{roles: []model.CSIRole{role}}
			spec := sim.Spec{Name: name, Datacenter: "dc1", CPU: 9000, MemoryMB: 9000, DiskMB: 9000}
			n.Node, r.nodes[name] = sim.NewNode(spec, func(report model.AllocReport) { n.client.Report(report) }), n
			r.startNode(name)
		}
		r.settle()
		registered := r.begin(func() error {
			volume := &model.CSIVolume{Namespace: dbVolume.Namespace, ID: dbVolume.ID, PluginID: "p", RequestedCapabilities: []model.CSIMode{oneWriter, shared, oneOfMany}}
			_, err := r.PutCSIVolume(r.t.Context(), volume, false)
			return err
		})
		r.expect("c", csi.ValidateVolume).succeed()
		assert.NoError(r.t, <-registered)
		test(r)
		r.expectNothing()
	})
}

func (r *csiRig) startServer() {
	cfg := config.Default()
	cfg.Server.CSIVolumeClaimGCInterval = 4 * time.Second
	cfg.Server.MinHeartbeatTTL, cfg.Server.HeartbeatGrace = time.Second, time.Minute
	r.Server, r.stopServer = startAlone(r.t, r.network, server.Options{Config: cfg, Memory: r.disk})
	r.stops = append(r.stops, r.stopServer)
}

func (n *scriptedNode) Fingerprint() model.Fingerprint {
	f := n.Node.Fingerprint()
	for _, role := range n.roles {
		f.CSI = append(f.CSI, &model.CSIInstance{
			PluginID: "p", Role: role, Healthy: true, RequiresControllerPlugin: true, NodeInfo: &model.CSINodeInfo{ID: "machine-" + f.Name},
			ControllerInfo: &model.CSIControllerInfo{SupportsAttachDetach: true, SupportsCreateDelete: true, SupportsExpand: true},
		})
	}
	return f
}

func (r *csiRig) startNode(name string) {
	n := r.nodes[name]
	n.client = clientOf(r.network, name)
	n.stop = background(r.t, func(ctx context.Context) { n.client.Run(ctx, n) }, func(ctx context.Context) {
		answering := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			call := &openCall{node: name, answer: make(chan csi.Result, 1)}
			if err := json.NewDecoder(request.Body).Decode(&call.Call); err != nil {
				r.t.Error(err)
			}
			r.calls <- call
			select {
			case result, answered := <-call.answer:
				if answered && json.NewEncoder(w).Encode(result) == nil {
					return
				}
			case <-ctx.Done():
			}
			panic(http.ErrAbortHandler)
		})}
		defer context.AfterFunc(ctx, func() { _ = answering.Close() })()
		_ = answering.Serve(n.client.DialBacks)
	})
	r.stops = append(r.stops, n.stop)
}

func (c *openCall) succeed() {
	c.answer <- csi.Result{PublishContext: map[string]string{"device": "/dev/x"}}
}

func (c *openCall) fail(kind csi.Kind) { c.answer <- csi.Result{Failure: csi.Errorf(kind, "scripted")} }

func (r *csiRig) begin(request func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- request() }()
	return done
}

func (r *csiRig) settle() {
	r.t.Helper()
	time.Sleep(5 * time.Second)
	assert.NoError(r.t, audit.Check(r.Store.Root()))
}

func (r *csiRig) expect(node string, op csi.Op) *openCall {
	r.t.Helper()
	select {
	case call := <-r.calls:
		if call.node != node || call.Op != op {
			r.t.Fatalf("node %s got %s, want %s on %s", call.node, call.Op, op, node)
		}
		assert.NoError(r.t, audit.Check(r.Store.Root()))
		return call
	case <-time.After(2 * time.Minute):
		r.t.Fatalf("node %s never got %s", node, op)
		return nil
	}
}

func (r *csiRig) expectNothing() {
	r.t.Helper()
	if r.settle(); len(r.calls) > 0 {
		call := <-r.calls
		r.t.Fatalf("node %s got %s", call.node, call.Op)
	}
}

// run registers a job that prefers a node, and returns its new allocation, or nil.
func (r *csiRig) run(id, node string, mode model.CSIMode, group ...string) *model.Allocation {
	r.t.Helper()
	job, err := jobspec.Parse(jobspec.Source{Name: id, Text: fmt.Appendf(nil, `job %q {
	  group "g" {
	    affinity {
	      attribute = "${node.unique.name}"
	      value     = %q
	    }
	    volume "v" {
	      type            = "csi"
	      source          = "db"
	      access_mode     = %q
	      attachment_mode = "file-system"
	      read_only       = %t
	    }
	    task "t" { driver = "mock_driver" }
	    %s
	  }
	}`, id, node, mode.AccessMode, id == "reader", strings.Join(group, "\n"))})
	assert.NoError(r.t, err)
	_, err = r.RegisterJob(r.t.Context(), server.RegisterRequest{Job: job})
	assert.NoError(r.t, err)
	return r.live(id)
}

func (r *csiRig) live(job string) (newest *model.Allocation) {
	r.t.Helper()
	r.settle()
	for alloc := range state.AllocsByJob.Rows(r.Store.Root(), model.JobKey{Namespace: model.DefaultNamespace, ID: job}) {
		if alloc.Live() && (newest == nil || alloc.CreateIndex > newest.CreateIndex) {
			newest = alloc
		}
	}
	return newest
}

// ask does what an allocation's node does before it mounts the volume.
func (r *csiRig) ask(alloc *model.Allocation, wait time.Duration) <-chan error {
	s := r.Server
	return r.begin(func() error {
		mount, err := s.AttachCSIVolume(r.t.Context(), alloc.NodeID, alloc.ID, "v", wait)
		if err == nil && mount.Claim.PublishContext["device"] != "/dev/x" {
			err = fmt.Errorf("the node is told %+v", mount.Claim)
		}
		return err
	})
}

func (r *csiRig) attach(alloc *model.Allocation) *model.Allocation {
	r.t.Helper()
	asked := r.ask(alloc, 0)
	r.expect("c", csi.Attach).succeed()
	assert.NoError(r.t, <-asked)
	return alloc
}

func (r *csiRig) stop(alloc *model.Allocation, purge bool) {
	_, err := r.DeregisterJob(r.t.Context(), server.DeregisterRequest{Job: alloc.Job.Key(), Purge: purge})
	assert.NoError(r.t, err)
}

func (r *csiRig) wantHolders(want ...*model.Allocation) {
	r.t.Helper()
	r.settle()
	claims := slices.DeleteFunc(slices.Collect(r.Store.Root().CSIClaimsOn(dbVolume)), func(c *model.CSIClaim) bool { return !c.Holds() })
	holds := func(a *model.Allocation) bool {
		return slices.ContainsFunc(claims, func(c *model.CSIClaim) bool { return c.AllocID == a.ID })
	}
	if len(claims) != len(want) || slices.ContainsFunc(want, func(a *model.Allocation) bool { return !holds(a) }) {
		r.t.Fatalf("%d claims hold the volume, want those of %d allocations", len(claims), len(want))
	}
}

func (r *csiRig) wantWaiting(alloc *model.Allocation) {
	r.t.Helper()
	if failure, _ := errors.AsType[*csi.Error](<-r.ask(alloc, 0)); failure == nil || failure.Kind != csi.Unavailable {
		r.t.Fatalf("the replacement is told %v, and not to wait", failure)
	}
}

func TestAReleaseGoesOnAfterAFaultAtAnyStep(t *testing.T) {
	faults := map[string]func(*csiRig, *openCall){
		"the plugin fails":    func(_ *csiRig, call *openCall) { call.fail(csi.Failed) },
		"the plugin has gone": func(_ *csiRig, call *openCall) { call.fail(csi.NoPlugin) },
		"the answer is lost":  func(_ *csiRig, call *openCall) { close(call.answer) },
		"the node restarts": func(r *csiRig, call *openCall) {
			r.nodes[call.node].stop()
			r.startNode(call.node)
		},
		"the leader crashes": func(r *csiRig, _ *openCall) {
			r.stopServer()
			r.startServer()
		},
	}
	steps := []struct {
		node string
		op   csi.Op
	}{{"a", csi.Unmount}, {"c", csi.Detach}}
	for name, fault := range faults {
		for _, broken := range steps {
			t.Run(fmt.Sprint(name, " at ", broken.op), func(t *testing.T) {
				withCSI(t, func(r *csiRig) {
					old := r.attach(r.run("db", "a", oneWriter))
					_, err := r.StopAlloc(r.t.Context(), old.ID, false)
					assert.NoError(r.t, err)
					next := r.live("db")
					for _, step := range steps {
						call := r.expect(step.node, step.op)
						if step == broken {
							fault(r, call)
							call = r.expect(step.node, step.op)
						}
						r.wantHolders(old)
						if call.succeed(); call.Claim.AllocID != old.ID || call.Claim.ProviderNodeID != "machine-a" || call.Claim.NodePassedOver {
							r.t.Errorf("%s is for %+v", step.op, call.Claim)
						}
					}
					r.wantHolders()
					r.wantHolders(r.attach(next))
				})
			})
		}
	}
}

func TestAReplacementWaitsForTheRelease(t *testing.T) {
	for name, replace := range map[string]func(*csiRig, *model.Allocation){
		"update": func(r *csiRig, _ *model.Allocation) { r.run("db", "b", oneWriter, `meta { release = "2" }`) },
		"drain": func(r *csiRig, old *model.Allocation) {
			_, err := r.DrainNode(r.t.Context(), server.DrainRequest{Node: old.NodeID, Drain: &model.Drain{}})
			assert.NoError(r.t, err)
		},
		"reschedule": func(r *csiRig, old *model.Allocation) {
			r.nodes["a"].client.Report(model.AllocReport{ID: old.ID, Observed: model.AllocObserved{Status: model.AllocFailed}})
			time.Sleep(40 * time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCSI(t, func(r *csiRig) {
				old := r.attach(r.run("db", "a", oneWriter))
				replace(r, old)
				next := r.live("db")
				if next == nil || next.ID == old.ID {
					r.t.Fatal("there is no replacement")
				} else if r.run("rival", "b", oneWriter) != nil {
					r.t.Fatal("another job has overtaken the replacement")
				}
				unmount := r.expect("a", csi.Unmount)
				r.wantWaiting(next)
				asked := r.ask(next, time.Hour)
				unmount.fail(csi.Failed)
				r.expect("a", csi.Unmount).succeed()
				detach := r.expect("c", csi.Detach)
				r.expectNothing()
				detach.succeed()
				r.expect("c", csi.Attach).succeed()
				assert.NoError(r.t, <-asked)
				r.wantHolders(next)
			})
		})
	}
}

func TestALostNodesClaimsAreFreed(t *testing.T) {
	for _, when := range []string{"while it runs", "while it unmounts"} {
		t.Run(when, func(t *testing.T) {
			withCSI(t, func(r *csiRig) {
				old := r.attach(r.run("db", "a", oneWriter))
				if when == "while it unmounts" {
					_, err := r.StopAlloc(r.t.Context(), old.ID, false)
					assert.NoError(r.t, err)
					r.expect("a", csi.Unmount)
				}
				r.network.Isolate("a")
				detach := r.expect("c", csi.Detach)
				if detach.succeed(); detach.Claim.ProviderNodeID != "machine-a" {
					r.t.Errorf("it is detached from %q", detach.Claim.ProviderNodeID)
				}
				r.wantHolders(r.attach(r.live("db")))
			})
		})
	}
}

func TestALostNodeThatItsControllerCannotFindMayStillBeAttached(t *testing.T) {
	withCSI(t, func(r *csiRig) {
		old := r.attach(r.run("db", "a", oneWriter))
		r.network.Isolate("a")
		for range 3 {
			call := r.expect("c", csi.Detach)
			if r.wantHolders(old); !call.Claim.NodePassedOver {
				r.t.Error("the controller is told that the node has unmounted")
			}
			call.fail(csi.NotFound)
		}
		retry := r.expect("c", csi.Detach)
		detached := r.begin(func() error { _, err := r.DetachCSIVolume(r.t.Context(), dbVolume, old.NodeID); return err })
		r.settle()
		retry.fail(csi.NotFound)
		r.expect("c", csi.Detach).fail(csi.NotFound)
		assert.NoError(r.t, <-detached)
		r.wantHolders(r.attach(r.live("db")))
	})
}

func TestAFileSystemThatFailedToGrowIsNotForgotten(t *testing.T) {
	withCSI(t, func(r *csiRig) {
		r.attach(r.run("db", "a", oneWriter))
		grow := func() <-chan error {
			volume := new(*state.CSIVolumes.Get(r.Store.Root(), dbVolume))
			volume.RequestedCapacityMin = 2 << 30
			done := r.begin(func() error { _, err := r.PutCSIVolume(r.t.Context(), volume, false); return err })
			r.expect("c", csi.ValidateVolume).succeed()
			return done
		}
		grown := grow()
		r.expect("c", csi.ExpandVolume).answer <- csi.Result{Capacity: 3 << 30, ExpandOnNode: true}
		r.expect("a", csi.ExpandMount).fail(csi.Failed)
		err := <-grown
		if v := state.CSIVolumes.Get(r.Store.Root(), dbVolume); err == nil || v.Capacity != 3<<30 || !v.ExpandOnNode {
			r.t.Fatalf("the error is %v, and the next mount is told %+v", err, v)
		}
		grown = grow()
		r.expect("a", csi.ExpandMount).succeed()
		assert.NoError(r.t, <-grown)
	})
}

func TestADisconnectedNodeKeepsItsClaimUntilItIsDetached(t *testing.T) {
	withCSI(t, func(r *csiRig) {
		old := r.attach(r.run("db", "a", oneWriter, `disconnect { lost_after = "12h" }`))
		r.network.Isolate("a")
		time.Sleep(3 * time.Minute)
		if r.live("db").ID != old.ID {
			r.t.Fatal("a second writer was placed")
		}
		detached := r.begin(func() error { _, err := r.DetachCSIVolume(r.t.Context(), dbVolume, old.NodeID); return err })
		r.expect("c", csi.Detach).succeed()
		assert.NoError(r.t, <-detached)
		r.wantHolders(r.attach(r.live("db")))
	})
}

func TestANodeWithoutItsPluginIsPassedOverAtTheThreshold(t *testing.T) {
	withCSI(t, func(r *csiRig) {
		r.stop(r.attach(r.run("db", "a", oneWriter)), true)
		began := time.Now()
		call := <-r.calls
		for ; call.Op == csi.Unmount; call = <-r.calls {
			call.fail(csi.NoPlugin)
		}
		if call.succeed(); call.Op != csi.Detach || time.Since(began).Round(time.Minute) != time.Hour {
			r.t.Errorf("%s came after %v", call.Op, time.Since(began))
		}
		r.wantHolders()
	})
}

func TestAnAttachmentThatMayHaveHappenedIsUndone(t *testing.T) {
	withCSI(t, func(r *csiRig) {
		r.stop(r.run("never", "a", oneWriter), false)
		r.wantHolders()
		alloc := r.run("db", "a", oneWriter)
		asked := r.ask(alloc, 0)
		r.expect("c", csi.Attach)
		r.stopServer()
		if r.startServer(); <-asked == nil {
			r.t.Error("the node was told to mount")
		}
		r.settle()
		r.stop(alloc, true)
		r.expect("c", csi.Detach).succeed()
		r.wantHolders()
	})
}

func TestClaimsOnANodeShareItsAttachmentAndTakeTurns(t *testing.T) {
	withCSI(t, func(r *csiRig) {
		one, two := r.run("one", "a", shared), r.run("two", "a", shared)
		first, second := r.ask(one, 0), r.ask(two, 0)
		call := r.expect("c", csi.Attach)
		r.expectNothing()
		call.succeed()
		r.expect("c", csi.Attach).succeed()
		assert.NoError(r.t, errors.Join(<-first, <-second))

		r.stop(one, false)
		r.expect("a", csi.Unmount).succeed()
		r.expectNothing()
		r.stop(two, false)
		r.expect("a", csi.Unmount).succeed()
		r.expect("c", csi.Detach).succeed()
		r.wantHolders()
	})
}

func TestOneWriterAmongReaders(t *testing.T) {
	withCSI(t, func(r *csiRig) {
		writer, reader := r.run("writer", "a", oneOfMany), r.run("reader", "b", oneOfMany)
		for job, mode := range map[string]model.CSIMode{"second": oneOfMany, "third": shared, "fourth": oneWriter} {
			if r.run(job, "b", mode) != nil {
				r.t.Errorf("a writer was placed as %s", mode)
			}
		}
		r.wantHolders(writer, reader)
		r.stop(writer, false)
		next := r.live("second")
		if next == nil {
			next = r.live("third")
		}
		r.wantHolders(reader, r.attach(next)) // a claim that was queued holds once its node asks
	})
}

func TestAVolumeThatMayBeDeletedTakesNoClaims(t *testing.T) {
	withCSI(t, func(r *csiRig) {
		remove := func() <-chan error {
			return r.begin(func() error { _, err := r.DeleteCSIVolume(r.t.Context(), dbVolume, nil); return err })
		}
		removed := remove()
		r.expect("c", csi.DeleteVolume).fail(csi.Unavailable)
		if <-removed == nil || r.run("db", "a", oneWriter) != nil {
			r.t.Fatal("a deletion that timed out is taken for done, or for not done")
		}
		removed = remove()
		r.expect("c", csi.DeleteVolume).succeed()
		assert.NoError(r.t, <-removed)
		if state.CSIVolumes.Len(r.Store.Root()) != 0 {
			r.t.Error("it is still registered")
		}
	})
}

func TestADrainLeavesAPluginUntilItsClaimsAreReleased(t *testing.T) {
	for _, kind := range []string{model.JobTypeService, model.JobTypeSystem} {
		t.Run(kind, func(t *testing.T) {
			withCSI(t, func(r *csiRig) {
				job, err := jobspec.Parse(jobspec.Source{Name: "plugin", Text: fmt.Appendf(nil, `job "plugin" {
				  type = %q
				  constraint {
				    attribute = "${node.unique.name}"
				    value     = "a"
				  }
				  task "t" {
				    driver = "mock_driver"
				    csi_plugin {
				      id   = "p"
				      type = "node"
				    }
				  }
				}`, kind)})
				assert.NoError(r.t, err)
				_, err = r.RegisterJob(r.t.Context(), server.RegisterRequest{Job: job})
				assert.NoError(r.t, err)
				user := r.attach(r.run("db", "a", oneWriter))
				_, err = r.DrainNode(r.t.Context(), server.DrainRequest{Node: user.NodeID, Drain: &model.Drain{}})
				assert.NoError(r.t, err)
				r.expect("a", csi.Unmount).succeed()
				detach := r.expect("c", csi.Detach)
				if r.live("plugin") == nil {
					r.t.Error("the plugin was stopped while it had a claim")
				}
				if detach.succeed(); r.live("plugin") != nil || state.Nodes.Get(r.Store.Root(), user.NodeID).Drain != nil {
					r.t.Error("the drain does not end")
				}
			})
		})
	}
}
