package runner

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/drivers"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/node/store"
)

// newAlloc returns an allocation of one mock task that runs until it is stopped. It is not yet running.
func newAlloc(t *testing.T) *Alloc {
	t.Helper()
	logger, settings := slog.New(slog.DiscardHandler), config.Default()
	settings.Client.AllocDir, settings.Client.StateDir = t.TempDir(), t.TempDir()
	db, _, err := store.Open(filepath.Join(t.TempDir(), "db"), logger)
	assert.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	built, err := drivers.New(nil, driver.Setup{Logger: logger})
	assert.NoError(t, err)
	for _, d := range built {
		if closer, ok := d.(io.Closer); ok {
			t.Cleanup(func() { _ = closer.Close() })
		}
	}
	host := &Host{Config: settings, Logger: logger, Store: db, Drivers: built, Node: func() *model.Node { return &model.Node{} }, Report: func(model.AllocReport) {}}
	task := &model.Task{Name: "t", Driver: "mock_driver", Config: `{"run_for":"1h"}`}
	job := &model.Job{ID: "j", TaskGroups: []*model.TaskGroup{{Name: "g", Tasks: []*model.Task{task}}}}
	job.Canonicalize()
	return New(host, model.AssignedAlloc{Job: job, Alloc: &model.Allocation{ID: model.NewID[model.AllocID](), Group: "g", Desired: model.DesiredRun}}, false)
}

func TestHooksRunInOrder(t *testing.T) {
	a, calls := newAlloc(t), make(chan string, 100)
	recording := func(owner string) step {
		note := func(name string) hook {
			return func(context.Context) error { calls <- owner + " " + name; return nil }
		}
		return step{
			setUp: note("setUp"), started: note("started"), stopping: note("stopping"),
			exited: note("exited"), tearDown: note("tearDown"),
		}
	}
	expect := func(want ...string) {
		t.Helper()
		for _, next := range want {
			if got := assert.Receive(t, calls); got != next {
				t.Fatalf("got %q, want %q", got, next)
			}
		}
	}
	task := a.tasks[0]
	a.steps, task.steps = []step{recording("alloc")}, []step{recording("task")}
	go a.Run(t.Context(), Predecessors{})
	expect("alloc setUp", "task setUp", "task started")

	assert.NoError(t, task.Restart("changed", false))
	expect("task stopping", "task exited", "task setUp", "task started")

	a.Remove()
	expect("alloc stopping", "task stopping", "task exited", "task tearDown", "alloc tearDown")
	<-a.Done()
	assert.NoError(t, a.Collect(t.Context()))
	if len(calls) > 0 {
		t.Errorf("%q was called after the last tearDown", <-calls)
	}
}

func TestAStepCanFailItsTask(t *testing.T) {
	broken := func(context.Context) error { return errors.New("broken") }
	for name, install := range map[string]func(*Alloc, *Task){
		"in the allocation's set-up": func(a *Alloc, _ *Task) { a.steps = []step{{setUp: broken}} },
		"in its own set-up":          func(_ *Alloc, task *Task) { task.steps = []step{{setUp: broken}} },
		"while it runs": func(_ *Alloc, task *Task) {
			task.steps = []step{{started: func(context.Context) error { task.Fail(SetupEvent("broken")); return nil }}}
		},
	} {
		a := newAlloc(t)
		install(a, a.tasks[0])
		a.Run(t.Context(), Predecessors{})
		if state := a.tasks[0].State(); a.record.Status != model.AllocFailed || !state.Failed || state.Phase != model.TaskDead {
			t.Errorf("%s: %s, %+v", name, a.record.Status, state)
		}
	}
}

func TestAStepThatWaitsDoesNotHoldUpAStop(t *testing.T) {
	for _, ofTask := range []bool{false, true} {
		a := newAlloc(t)
		waiting := []step{{setUp: func(ctx context.Context) error { a.Remove(); <-ctx.Done(); return ctx.Err() }}}
		if ofTask {
			a.tasks[0].steps = waiting
		} else {
			a.steps = waiting
		}
		a.Run(t.Context(), Predecessors{})
		if a.record.Status != model.AllocComplete || a.tasks[0].State().StartedAt != 0 {
			t.Errorf("%s, %+v", a.record.Status, a.tasks[0].State())
		}
	}
}
