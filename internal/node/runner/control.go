package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/loop"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/node/store"
)

// The mistakes that a caller can make.
var (
	ErrUnknownTask     = errors.New("unknown task name")
	ErrTaskNotRunning  = errors.New("task not running")
	ErrExecUnsupported = errors.New("that driver cannot run a command inside a task")
)

// Task returns the task of that name.
func (a *Alloc) Task(name string) (*Task, error) {
	var names []string
	for _, t := range a.tasks {
		if t.Name == name {
			return t, nil
		}
		names = append(names, t.Name)
	}
	return nil, fmt.Errorf("%w %q; the allocation has %s", ErrUnknownTask, name, strings.Join(names, ", "))
}

// Tasks returns all the allocation's tasks. The caller does not change the slice.
func (a *Alloc) Tasks() []*Task { return a.tasks }

// Holds returns the allocation's share of the node, which it holds from the end of its set-up to its own.
func (a *Alloc) Holds() (size model.Amount, held bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.record.Alloc.Size, a.record.Prepared && !a.record.Status.Ended()
}

// Restart restarts the named task, or with no name those that are running. It does not wait.
func (a *Alloc) Restart(name string, noDelay bool) error {
	reason := "User requested task to restart"
	if name == "" {
		reason = "User requested running tasks to restart"
	}
	return a.forRunning(name, func(t *Task) error { return t.restart(reason, false, noDelay) })
}

// Signal signals the named task, or with no name those that are running.
func (a *Alloc) Signal(ctx context.Context, name, signal string) error {
	return a.forRunning(name, func(t *Task) error { return t.Signal(ctx, signal, "") })
}

func (a *Alloc) forRunning(name string, act func(*Task) error) error {
	if name != "" {
		t, err := a.Task(name)
		if err != nil {
			return err
		}
		return act(t)
	}
	// Side by side, so that a task that is starting holds up no other.
	var acts sync.WaitGroup
	results := make([]error, len(a.tasks))
	for i, t := range a.tasks {
		acts.Go(func() { results[i] = act(t) })
	}
	acts.Wait()
	if results = slices.DeleteFunc(results, func(err error) bool { return errors.Is(err, ErrTaskNotRunning) }); len(results) == 0 {
		return fmt.Errorf("%w: the allocation has none that is", ErrTaskNotRunning)
	}
	return errors.Join(results...)
}

// RestartAll takes the allocation through its lifecycle from the start, so that
// tasks that have finished run again too. It does not wait.
func (a *Alloc) RestartAll(noDelay bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.record.Ending || a.anyTask((*Task).failed) {
		return fmt.Errorf("%w: the allocation is stopping or has ended", ErrTaskNotRunning)
	}
	for _, t := range a.tasks {
		if t.hook() == model.HookPoststop || t.record.State.Phase == model.TaskPending {
			continue
		}
		t.record.Cleared, t.record.Begun = false, false
		addEvent(t.record, restartSignalEvent("User requested all tasks to restart"))
		if t.dead() {
			t.ended = make(chan struct{})
			t.scheduleRestart(0, "")
		} else {
			t.record.Restart, t.record.NoDelay = store.RestartFree, noDelay
			loop.Wake(t.wake)
		}
	}
	a.save()
	return nil
}

// Restart stops the task and starts it again, and does not wait. A failure counts
// against the restart policy. A step can ignore ErrTaskNotRunning: the task will start afresh anyway.
func (t *Task) Restart(reason string, failure bool) error { return t.restart(reason, failure, false) }

func (t *Task) restart(reason string, failure, noDelay bool) error {
	t.awaitStart(t.Life())
	t.alloc.mu.Lock()
	defer t.alloc.mu.Unlock()
	if !t.running() || t.stopping() {
		return t.notRunning()
	}
	if t.record.Restart != store.RestartFailure {
		t.record.Restart = store.RestartFree
	}
	if failure {
		t.record.Restart = store.RestartFailure
	}
	t.record.NoDelay = noDelay
	addEvent(t.record, restartSignalEvent(reason))
	loop.Wake(t.wake)
	t.alloc.save()
	return nil
}

// delayToStop is the task's shutdown_delay, unless the restart under way was asked to do without.
func (t *Task) delayToStop() time.Duration {
	t.alloc.mu.Lock()
	defer t.alloc.mu.Unlock()
	if t.record.Restart != store.RestartNone && t.record.NoDelay {
		return 0
	}
	return t.groupDelay() + t.task().ShutdownDelay
}

// Execer returns the means to run commands inside the task's current run.
func (t *Task) Execer() (driver.Execer, error) {
	t.awaitStart(t.Life())
	process := t.Running()
	if process == nil {
		return nil, t.notRunning()
	}
	execer, ok := process.(driver.Execer)
	if !ok {
		return nil, fmt.Errorf("task %q uses %s, and %w", t.Name, t.Config().Driver, ErrExecUnsupported)
	}
	return execer, nil
}

// Signal sends the task a signal. The reason may be empty.
func (t *Task) Signal(ctx context.Context, signal, reason string) error {
	t.awaitStart(ctx)
	process := t.Running()
	if process == nil {
		return t.notRunning()
	}
	event := Event(eventSignaling, "Task being sent signal "+signal, "signal", signal)
	if reason != "" {
		event.Message += ": " + reason
		event.Details["task_signal_reason"] = reason
	}
	if err := process.Signal(ctx, signal); errors.Is(err, os.ErrProcessDone) {
		return t.notRunning()
	} else if err != nil {
		return fmt.Errorf("signalling task %q: %w", t.Name, err)
	}
	t.Emit(event)
	return nil
}

func (t *Task) notRunning() error { return fmt.Errorf("%w: %q", ErrTaskNotRunning, t.Name) }

// Fail stops the task for good and fails its allocation, with the event as the cause.
func (t *Task) Fail(event model.TaskEvent) {
	t.alloc.change(func() {
		if !t.dead() {
			t.fail(event)
		}
	})
}

// Emit adds an event to the task's history.
func (t *Task) Emit(event model.TaskEvent) {
	t.alloc.change(func() { addEvent(t.record, event) })
}

// Emit adds an event to the history of each task that is not dead.
func (a *Alloc) Emit(event model.TaskEvent) { a.change(func() { a.tellTasks(event) }) }

// tellTasks is Emit for a caller that holds the mutex.
func (a *Alloc) tellTasks(event model.TaskEvent) {
	for _, t := range a.tasks {
		if !t.dead() {
			addEvent(t.record, event)
		}
	}
}

// SetNetwork records the allocation's own network, for its tasks' environment and for the servers.
func (a *Alloc) SetNetwork(network *model.AllocNetwork) {
	a.change(func() { a.record.Network = network })
}

// Remember keeps a step's note with the allocation, across restarts of the agent.
// A task's step puts the task's name in the key.
func (a *Alloc) Remember(key string, note []byte) store.Commit {
	return a.change(func() {
		if a.record.Notes == nil {
			a.record.Notes = map[string][]byte{}
		}
		a.record.Notes[key] = note
	})
}

// Recall returns a step's note, or nil.
func (a *Alloc) Recall(key string) []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.record.Notes[key]
}
