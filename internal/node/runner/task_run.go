package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/loop"
	"github.com/drover-project/drover/internal/node/fingerprint"
	"github.com/drover-project/drover/internal/node/store"
)

// driverRetryPause separates attempts at what must not be given up, such as stopping a task whose engine is down.
const driverRetryPause = 2 * time.Second

// stopRecordPatience keeps a disk that cannot be written from making tasks impossible to stop.
const stopRecordPatience = 10 * time.Second

// run starts the task as often as it should be. It returns when the task is dead,
// or when the node closes. Ending life is how the task is killed.
func (t *Task) run(life context.Context) {
	a := t.alloc
	dead := t.recover(life)
	for !dead && a.life.Err() == nil {
		process, err := t.start(life)
		if err == nil {
			dead = t.supervise(life, process, false)
			continue
		}
		if a.life.Err() != nil {
			return
		}
		a.change(func() {
			if life.Err() == nil {
				t.recordStartFailure(err)
			} else {
				t.record.Run = store.RunNone
				if !t.failed() {
					addEvent(t.record, killingEvent(t.killOptions().Timeout))
				}
				t.die(time.Time{})
			}
			dead = t.dead()
		})
	}
}

// recover finishes with whatever run an earlier agent left, and reports whether the task is then dead.
func (t *Task) recover(life context.Context) (dead bool) {
	a := t.alloc
	a.mu.Lock()
	run, handle, remote, dead := t.record.Run, t.record.Handle, t.record.State.Handle, t.dead()
	a.mu.Unlock()
	// The servers know of a remote task that was about to be started, and the next start asks them.
	if run == store.RunNone || run == store.RunIntended && t.remote() {
		return dead
	}
	var process driver.Task
	if t.driver != nil {
		spec, _ := t.spec() // a config that no longer resolves must not lose the task
		if remote != nil {
			spec.RunID = remote.Run.String()
		}
		t.insist("finding the task again", func() (err error) {
			if process, err = t.driver.Reattach(a.life, spec, handle); errors.Is(err, driver.ErrTaskNotFound) {
				process, err = nil, nil
			}
			return err
		})
	}
	switch {
	case a.life.Err() != nil:
	case run == store.RunEnded || dead || process == nil && run == store.RunIntended:
		t.destroy(process)
	case t.driver == nil:
		cause := fmt.Sprintf("the agent came back without the driver %q, so the task may still run; end it by hand, and see plugin_dir", t.Config().Driver)
		return t.finish(nil, driver.Exit{Code: -1, Error: cause}, false)
	case process == nil:
		return t.finish(nil, driver.Exit{Code: -1, Error: "the task was gone when the agent came back, so its exit code is unknown"}, false)
	default:
		a.change(func() { t.recordStart(process, time.Now()) })
		return t.supervise(life, process, true)
	}
	return dead
}

// start waits for the task's turn, sets up its steps and has the driver start it.
func (t *Task) start(life context.Context) (driver.Task, error) {
	a := t.alloc
	if err := t.awaitTurn(life); err != nil {
		return nil, err
	}
	if name := t.Config().Driver; t.driver == nil || !fingerprint.Allowed(a.host.Config.Client.Options, "driver", name) {
		return nil, driverFailure(fmt.Errorf("this node does not offer the driver %q", name))
	}
	if err := forward(life, t.steps, setUpHook); err != nil {
		return nil, err
	}
	spec, err := t.spec()
	// The servers have held the job only to the schemas of the built-in drivers.
	if outside, ok := t.driver.(interface{ CheckConfig([]byte) error }); ok && err == nil {
		err = outside.CheckConfig(spec.Config)
	}
	if err != nil {
		return nil, invalid(err)
	}
	if err := a.change(func() { t.record.Run = store.RunIntended }).Wait(life); err != nil {
		return nil, err
	}
	if err := life.Err(); err != nil {
		return nil, err
	}
	defer t.markStarting()()
	if t.remote() {
		return t.startRemote(life, spec)
	}
	process, err := t.driver.Start(life, spec)
	if err != nil {
		return nil, driverFailure(err)
	}
	a.change(func() { t.recordStart(process, time.Now()) })
	t.logger.Debug("task started")
	return process, nil
}

// markStarting has callers of awaitStart wait until done is called.
func (t *Task) markStarting() (done func()) {
	t.alloc.mu.Lock()
	defer t.alloc.mu.Unlock()
	t.started = make(chan struct{})
	return func() {
		t.alloc.mu.Lock()
		defer t.alloc.mu.Unlock()
		close(t.started)
		t.started = nil
	}
}

// awaitTurn waits for the allocation's set-up, the group's lifecycle and any restart delay.
func (t *Task) awaitTurn(life context.Context) error {
	select {
	case <-t.alloc.ready:
	case <-life.Done():
	}
	for life.Err() == nil {
		t.alloc.mu.Lock()
		cleared, delay := t.record.Cleared && !t.stopping(), time.Until(time.Unix(0, t.record.NotBefore))
		t.alloc.mu.Unlock()
		var due <-chan time.Time
		if delay > 0 {
			due = time.After(delay)
		} else if cleared {
			return nil
		}
		select {
		case <-due:
		case <-t.wake:
		case <-life.Done():
		}
	}
	return life.Err()
}

// supervise sees one run to its end, and reports whether the task is then dead.
func (t *Task) supervise(life context.Context, process driver.Task, found bool) (dead bool) {
	a := t.alloc
	// The steps' hooks run apart, so that a slow one hides neither an exit nor a stop.
	hooksCtx, cancelHooks := context.WithCancel(life)
	hooksDone := make(chan struct{})
	go func() {
		defer close(hooksDone)
		t.runHooks(hooksCtx, found)
	}()
	endHooks := func() {
		cancelHooks()
		<-hooksDone
	}
	var exit driver.Exit
	exited := make(chan struct{})
	watch, endWatch := context.WithCancel(a.life)
	defer endWatch()
	go func() {
		defer close(exited)
		exit, _ = process.Wait(watch)
	}()

	for !closed(exited) && life.Err() == nil && !t.restartRequested() {
		select {
		case <-exited:
		case <-life.Done():
		case <-t.wake:
		}
	}
	endHooks()
	killed, released := false, false
	if !closed(exited) && a.life.Err() == nil {
		t.withdraw(exited)
		if released = t.remote() && !t.orderedToStop(exited); released {
			endWatch()
		} else {
			killed = t.stop(life, process, exited)
		}
	}
	<-exited
	if a.life.Err() != nil {
		return false
	} else if released {
		return t.letGo(life)
	}
	return t.finish(process, exit, killed)
}

func (t *Task) restartRequested() bool {
	t.alloc.mu.Lock()
	defer t.alloc.mu.Unlock()
	return t.record.Restart != store.RestartNone
}

// runHooks tells the steps of a running task about its start and about updates, until ctx ends.
// Their failures are shown, but do not end a task that runs.
func (t *Task) runHooks(ctx context.Context, found bool) {
	tell := func(which func(step) hook) {
		if err := forward(ctx, t.steps, which); err != nil && ctx.Err() == nil {
			t.Emit(failureEvent(err))
		}
	}
	if found {
		select {
		case <-t.alloc.ready:
		case <-ctx.Done():
		}
		tell(setUpHook)
	}
	tell(startedHook)
	for {
		select {
		case <-t.updated:
			tell(updateHook)
		case <-ctx.Done():
			return
		}
	}
}

// withdraw tells the steps that a run is about to end, and waits out the shutdown delay.
func (t *Task) withdraw(exited <-chan struct{}) {
	a := t.alloc
	a.logFailure(backward(a.life, t.steps, stoppingHook))
	if delay := t.delayToStop(); delay > 0 && !closed(a.hurry) {
		t.Emit(shutdownDelayEvent(delay))
		a.shutdownDelay(a.life, delay, exited)
	}
}

// stop ends a run, and reports whether that was to kill the task rather than to restart it.
func (t *Task) stop(life context.Context, process driver.Task, exited <-chan struct{}) (killed bool) {
	a := t.alloc
	if a.life.Err() != nil {
		return false
	}
	var options driver.StopOptions
	recorded := a.change(func() {
		options, killed = t.killOptions(), life.Err() != nil
		if killed {
			addEvent(t.record, killingEvent(options.Timeout))
		}
	})
	// Unless the reason is on disk first, a new agent would take the exit for a crash.
	patience, cancel := context.WithTimeout(a.life, stopRecordPatience)
	defer cancel()
	if recorded.Wait(patience) != nil && a.life.Err() != nil {
		return false
	}
	t.insist("stopping the task", func() error {
		if closed(exited) {
			return nil
		}
		return process.Stop(a.life, options)
	})
	return killed
}

// finish records a run's end, and only then lets the driver forget it.
func (t *Task) finish(process driver.Task, exit driver.Exit, killed bool) (dead bool) {
	a := t.alloc
	recorded := a.change(func() {
		t.recordExit(exit, killed)
		dead = t.dead()
	})
	t.logger.Debug("task ended", "exit_code", exit.Code)
	a.logFailure(backward(a.life, t.steps, exitedHook))
	if recorded.Wait(a.life) == nil {
		t.destroy(process)
	}
	return dead
}

func (t *Task) destroy(process driver.Task) {
	a := t.alloc
	if process != nil {
		t.insist("cleaning up after the task", func() error { return process.Destroy(a.life) })
	}
	if a.life.Err() == nil {
		// This reaches the disk with the next change. Until then a new agent would only look again.
		a.mu.Lock()
		defer a.mu.Unlock()
		t.record.Run, t.record.Handle = store.RunNone, nil
	}
}

// insist repeats a call to the driver until it succeeds or the node closes. To
// give up would be to lose track of a process, and then perhaps to run two.
func (t *Task) insist(doing string, attempt func() error) {
	ctx := t.alloc.life
	for shown := false; ctx.Err() == nil; shown = true {
		err := attempt()
		if err == nil || ctx.Err() != nil {
			return
		}
		if !shown {
			t.logger.Warn(doing+" failed, and is tried again until it works", "error", err)
			t.Emit(failureEvent(driverFailure(fmt.Errorf("%s: %w; trying again", doing, err))))
		}
		loop.Sleep(ctx, driverRetryPause)
	}
}
