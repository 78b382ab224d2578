package node

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/model"
)

func TestHowATaskEnds(t *testing.T) {
	r := newRig(t)
	for name, tc := range map[string]struct {
		alloc  model.AssignedAlloc
		status model.AllocStatus
		events string
	}{
		"batch":           {alloc("batch", mock("t", "", restarts(1))), model.AllocComplete, "Started,Terminated"},
		"service":         {alloc("service", mock("t", "", restarts(1))), model.AllocFailed, "Started,Terminated,Restarting,Started,Terminated,Not Restarting"},
		"exit code":       {alloc("batch", mock("t", `{"exit_code":3}`)), model.AllocFailed, "Started,Terminated,Not Restarting"},
		"fatal start":     {alloc("batch", mock("t", `{"start_error":"no"}`, restarts(1))), model.AllocFailed, "Driver Failure,Not Restarting"},
		"passing start":   {alloc("batch", mock("t", `{"start_error":"no","start_error_recoverable":true}`, restarts(1))), model.AllocFailed, "Driver Failure,Restarting,Driver Failure,Not Restarting"},
		"absent property": {alloc("batch", mock("t", `{"run_for":"${meta.absent}"}`)), model.AllocFailed, "Failed Validation,Not Restarting"},
	} {
		r.run(tc.alloc, tc.status)
		assert.Equal(t, name, strings.Join(r.events(tc.alloc, "t"), ","), "Received,Task Setup,"+tc.events)
	}
	busy := r.run(alloc("service", mock("t", "", restarts(6))), model.AllocFailed)
	assert.Equal(t, "restarts", r.state(busy, "t").Restarts, 6)
	assert.Equal(t, "events kept", len(r.events(busy, "t")), 10)
}

func TestStopEndsATaskWhereverItStands(t *testing.T) {
	r := newRig(t, func(c *config.Client) { c.MaxKillTimeout = time.Millisecond })
	slowRestart := func(task *model.Task) { task.RestartPolicy.Delay = new(time.Hour) }
	for event, a := range map[string]model.AssignedAlloc{
		"Started":    alloc("service", mock("t", `{"run_for":"1h","kill_after":"1h"}`, func(task *model.Task) { task.KillTimeout = new(time.Hour) })),
		"Task Setup": alloc("service", mock("t", `{"start_block_for":"1h"}`)),
		"Restarting": alloc("service", mock("t", "", restarts(1), slowRestart)),
	} {
		r.assign(a)
		r.awaitEvent(a, "t", event)
		r.run(stopped(a), model.AllocComplete)
	}
	unborn := r.run(stopped(alloc("batch", mock("t", ""), mock("after", "", hook(model.HookPoststop, false)))), model.AllocComplete)
	assert.Equal(t, "starts", r.state(unborn, "t").StartedAt+r.state(unborn, "after").StartedAt, 0)
}

func TestTheCurrentJobVersionGovernsRestarts(t *testing.T) {
	r := newRig(t)
	a := r.run(alloc("service", mock("t", forever, restarts(5))), model.AllocRunning)
	a = changed(a, func(alloc *model.Allocation) { alloc.Job.Index++ })
	a.Job = alloc("service", mock("t", forever, restarts(0))).Job
	r.assign(a)
	r.reopen()
	running, err := r.Alloc(a.Alloc.ID)
	assert.NoError(t, err)
	assert.NoError(t, running.Tasks()[0].Restart("unhealthy", true))
	r.await(a, model.AllocFailed)
	assert.Equal(t, "restarts", r.state(a, "t").Restarts, 0)
}

func TestLifecycleOrdersTasks(t *testing.T) {
	r := newRig(t)
	const brief = `{"run_for":"30ms"}`
	a := r.run(alloc("batch",
		mock("poststop", "", hook(model.HookPoststop, false)), mock("poststart", "", hook(model.HookPoststart, false)),
		mock("main", brief), mock("sidecar", forever, hook(model.HookPrestart, true)), mock("prestart", brief, hook(model.HookPrestart, false)),
	), model.AllocComplete)
	main := r.state(a, "main")
	for _, times := range [][]int64{
		{1, r.state(a, "prestart").FinishedAt, main.StartedAt, r.state(a, "poststart").StartedAt},
		{1, r.state(a, "sidecar").StartedAt, main.StartedAt, main.FinishedAt, r.state(a, "sidecar").FinishedAt, r.state(a, "poststop").StartedAt},
	} {
		if !slices.IsSorted(times) {
			t.Errorf("out of order: %v", times)
		}
	}
}

func TestOneTaskCanEndTheOthers(t *testing.T) {
	r := newRig(t)
	a := r.run(alloc("service",
		mock("init", `{"exit_code":1}`, hook(model.HookPrestart, false)), mock("main", forever), mock("after", "", hook(model.HookPoststop, false)),
	), model.AllocFailed)
	assert.Equal(t, "main", r.events(a, "main"), []string{"Received", "Sibling Task Failed", "Killing"})
	r.awaitEvent(a, "after", "Terminated")

	leads := func(task *model.Task) { task.Leader = true }
	a = r.run(alloc("batch", mock("leader", "", leads), mock("follower", forever)), model.AllocComplete)
	r.awaitEvent(a, "follower", "Leader Task Dead")

	a = alloc("service", mock("follower", forever), mock("leader", `{"run_for":"1h","kill_after":"30ms"}`, leads))
	r.assign(a)
	r.awaitEvent(a, "leader", "Started")
	r.awaitEvent(a, "follower", "Started")
	r.run(stopped(a), model.AllocComplete)
	if r.state(a, "follower").FinishedAt < r.state(a, "leader").FinishedAt {
		t.Error("the follower was stopped before its leader")
	}
}

func TestShutdownDelayHoldsUntilItIsWaived(t *testing.T) {
	r := newRig(t)
	ofTask := alloc("service", mock("t", forever, func(task *model.Task) { task.ShutdownDelay = time.Hour }))
	ofGroup := alloc("service", mock("t", forever))
	ofGroup.Job.TaskGroups[0].ShutdownDelay = new(time.Hour)
	for _, a := range []model.AssignedAlloc{ofTask, ofGroup} {
		a = stopped(r.run(a, model.AllocRunning))
		r.assign(a)
		r.awaitEvent(a, "t", "Waiting for shutdown delay")
		assert.Equal(t, "phase", r.state(a, "t").Phase, model.TaskRunning)
		r.run(changed(a, func(alloc *model.Allocation) { alloc.NoShutdownDelay = true }), model.AllocComplete)
	}
}

func TestOperatorsRestartTasks(t *testing.T) {
	r := newRig(t)
	a := alloc("service", mock("init", "", hook(model.HookPrestart, false)), mock("main", forever))
	id := a.Alloc.ID
	runningAfter := func(restarts uint32) {
		assert.Eventually(t, "a run", func() bool {
			state := r.state(a, "main")
			return state.Phase == model.TaskRunning && state.Restarts == restarts
		})
	}
	r.assign(a)
	runningAfter(0)
	assert.NoError(t, r.Restart(id, api.AllocRestartRequest{}))
	runningAfter(1)
	assert.Equal(t, "restarts of init", r.state(a, "init").Restarts, 0)

	assert.NoError(t, r.Restart(id, api.AllocRestartRequest{AllTasks: true}))
	runningAfter(2)
	if init := r.state(a, "init"); init.Restarts != 1 || init.Phase != model.TaskDead || init.FinishedAt > r.state(a, "main").StartedAt {
		t.Errorf("init did not run again before main: %+v", init)
	}
	for want, err := range map[error]error{
		ErrTaskNotRunning: r.Restart(id, api.AllocRestartRequest{TaskName: "init"}),
		ErrUnknownTask:    r.Signal(id, "other", "SIGHUP"),
		ErrUnknownAlloc:   r.Restart(model.NewID[model.AllocID](), api.AllocRestartRequest{}),
		ErrAllocRunning:   r.Collect(id),
	} {
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// A process can be seen at work before its driver's Start has returned.
func TestOperatorsReachATaskWhoseStartIsUnderWay(t *testing.T) {
	r := newRig(t)
	for name, act := range map[string]func(model.AllocID) error{
		"signal":  func(id model.AllocID) error { return r.Signal(id, "t", "SIGHUP") },
		"restart": func(id model.AllocID) error { return r.Restart(id, api.AllocRestartRequest{}) },
		"exec": func(id model.AllocID) error {
			_, err := r.Execer(id, "t")
			return err
		},
	} {
		// A test that is held up may miss one start, and then tries another.
		assert.Eventually(t, name+" amid a start", func() bool {
			a := alloc("service", mock("t", `{"start_block_for":"200ms","run_for":"1h"}`))
			r.assign(a)
			var asked time.Time
			assert.Eventually(t, name, func() bool {
				asked = time.Now()
				return !errors.Is(act(a.Alloc.ID), ErrTaskNotRunning)
			})
			return time.Since(asked) > 100*time.Millisecond
		})
	}
}

func TestAnAllocationWaitsForThoseWhoseResourcesItTakes(t *testing.T) {
	r := newRig(t)
	const slowToStop = `{"run_for":"1h","kill_after":"50ms"}`
	awaiting := func(other model.AssignedAlloc) model.AssignedAlloc {
		return changed(alloc("batch", mock("t", "")), func(a *model.Allocation) { a.EditTies().Await = []model.AllocID{other.Alloc.ID} })
	}
	after := func(first, second model.AssignedAlloc, at func(model.TaskState) int64) {
		t.Helper()
		r.await(second, model.AllocComplete)
		if end := r.state(first, "t").FinishedAt; end == 0 || at(r.state(second, "t")) < end {
			t.Error("the allocations overlapped")
		}
	}
	started := func(s model.TaskState) int64 { return s.StartedAt }

	old := r.run(alloc("service", mock("t", slowToStop)), model.AllocRunning)
	next := awaiting(old)
	r.assign(next, stopped(old))
	after(old, next, started)

	old = r.run(alloc("service", mock("t", slowToStop)), model.AllocRunning)
	next = stopped(awaiting(old))
	r.assign(next, stopped(old))
	after(old, next, func(model.TaskState) int64 { return time.Now().UnixNano() })

	old = r.run(alloc("service", mock("t", slowToStop)), model.AllocRunning)
	next = alloc("batch", mock("t", ""))
	assert.NoError(t, r.Assign(model.Assignment{Allocs: []model.AssignedAlloc{next}, Removed: []model.AllocID{old.Alloc.ID}}))
	after(old, next, started)
}

func TestANewAgentCarriesOn(t *testing.T) {
	r := newRig(t)
	live, done := alloc("service", mock("t", forever)), alloc("batch", mock("t", ""))
	all := model.Assignment{Cluster: model.NewID[model.ClusterID](), Position: model.Position{Epoch: 1, Revision: 7}, Complete: true, Allocs: []model.AssignedAlloc{live, done}}
	assert.NoError(t, r.Assign(all))
	r.await(live, model.AllocRunning)
	r.await(done, model.AllocComplete)
	assert.Eventually(t, "collection", func() bool { return r.CollectAll() == nil && !r.Has(done.Alloc.ID) })
	identity, liveBefore, doneBefore := r.Identity(), r.observed(live), r.observed(done)

	r.reopen()
	assert.Equal(t, "identity", r.Identity(), identity)
	assert.Equal(t, "position", identity.Position, all.Position)
	assert.NoError(t, r.Assign(all))
	r.run(alloc("batch", mock("t", "")), model.AllocComplete)
	assert.Equal(t, "the running allocation", r.observed(live), liveBefore)
	assert.Equal(t, "the collected allocation", r.observed(done), doneBefore)
}

func TestFoldersAreCollected(t *testing.T) {
	r := newRig(t, func(c *config.Client) { c.GCMaxAllocs = 2 })
	gone := func(a model.AssignedAlloc) {
		t.Helper()
		assert.Eventually(t, "collection", func() bool { return !r.Has(a.Alloc.ID) })
		if _, err := os.Stat(filepath.Join(r.settings.Client.AllocDir, a.Alloc.ID.String())); err == nil {
			t.Error("the folder is still there")
		}
	}
	first := r.run(alloc("batch", mock("t", "")), model.AllocComplete)
	second := r.run(alloc("batch", mock("t", "")), model.AllocComplete)
	live := r.run(alloc("service", mock("t", forever)), model.AllocRunning)
	gone(first)
	assert.Equal(t, "the newer is kept", r.Has(second.Alloc.ID), true)

	assert.NoError(t, r.Assign(model.Assignment{Complete: true}))
	gone(second)
	gone(live)
	r.reopen()
	assert.Equal(t, "records left", len(r.allocs), 0)

	r = newRig(t, func(c *config.Client) { c.GCInterval, c.GCDiskUsageThreshold = time.Millisecond, 1e-9 })
	gone(r.run(alloc("batch", mock("t", "")), model.AllocComplete))
}

func TestFoldersThatTheNodeDidNotMakeAreLeftAlone(t *testing.T) {
	r := newRig(t)
	foreign := filepath.Join(r.settings.Client.AllocDir, model.NewID[model.AllocID]().String())
	assert.NoError(t, os.Mkdir(foreign, 0o755))
	r.reopen()
	assert.NoError(t, r.Assign(model.Assignment{Complete: true}))
	_, err := os.Stat(foreign)
	assert.NoError(t, err)
}

func TestFollowingWaitsForTheStartAndEndsWithTheTask(t *testing.T) {
	r := newRig(t)
	a := alloc("batch", mock("t", `{"start_block_for":"20ms","stdout_string":"${NOMAD_TASK_NAME}\n","exit_code":1}`, restarts(2)))
	r.assign(a)
	assert.Equal(t, "output", r.stdout(a, "t", true), "t\nt\nt\n")
}

func TestFingerprintFollowsTheConfig(t *testing.T) {
	f := newRig(t, func(c *config.Client) {
		c.CPUCompute, c.MemoryMB, c.ReservableCores = 4000, 512, config.Numbers{0, 1}
		c.Reserved = config.Reserved{CPU: 100, Cores: config.Numbers{0}}
		c.HostNetworks = map[string]config.HostNetwork{"inner": {CIDR: "127.0.0.0/8"}}
		c.Options["driver.denylist"] = "raw_exec"
	}).Fingerprint()
	assert.Equal(t, "memory", f.Total.MemoryMB, 512)
	assert.Equal(t, "capacity", f.Capacity().CPU, 3900-f.CoreMHz())
	assert.Equal(t, "cores", f.Cores, []uint16{1})
	assert.Equal(t, "address", f.Attributes["unique.network.ip-address"], "127.0.0.1")
	assert.Equal(t, "last network", f.Addresses[len(f.Addresses)-1].Network, "inner")
	assert.Equal(t, "drivers", f.Attributes["driver.mock_driver"]+f.Attributes["driver.raw_exec"], "1")
}

func BenchmarkStartToFirstTask(b *testing.B) {
	for b.Loop() {
		newRig(b).run(alloc("service", mock("t", forever)), model.AllocRunning)
	}
}
