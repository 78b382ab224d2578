package runner

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/loop"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/node/store"
)

// A start that takes longer than this is still preparing, as by pulling an image, and has no process yet.
const startPatience = 2 * time.Second

// Task is one task of an allocation.
type Task struct {
	Name string
	Dirs driver.Dirs // on the host

	alloc   *Alloc
	driver  driver.Driver // nil if this program has none of that name
	logger  *slog.Logger
	steps   []step
	vault   vaultKeeper
	wake    chan struct{} // it may have been cleared to start, or asked to restart
	updated chan struct{}

	// The allocation's mutex guards the rest.
	record  *store.Task
	active  bool            // its goroutine is running
	life    context.Context // ends when it is killed or dead, or the node closes
	kill    context.CancelFunc
	ended   chan struct{} // closed while it is dead
	process driver.Task   // while it is running
	started chan struct{} // while the driver starts it; closed when the outcome is recorded
	env     map[string]map[string]string
	tokens  map[string]token  // by the identity's name
	secrets map[string]string // what secret blocks have read, by reference; replaced whole

	starts, oomKills uint32 // since the agent started
}

func newTask(a *Alloc, record *store.Task) *Task {
	name := record.State.Name
	t := &Task{
		Name: name, Dirs: a.Dir.Task(name), alloc: a, logger: a.logger.With("task", name), record: record,
		life: context.Background(), kill: func() {},
		wake: make(chan struct{}, 1), updated: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	t.driver = a.host.Drivers[t.task().Driver]
	t.steps = taskSteps(t)
	if t.dead() {
		close(t.ended)
	}
	return t
}

// Config returns the task as the allocation's current job version has it.
func (t *Task) Config() *model.Task { return t.alloc.Group().Task(t.Name) }

// State returns what has been observed of the task.
func (t *Task) State() model.TaskState {
	t.alloc.mu.Lock()
	defer t.alloc.mu.Unlock()
	return t.record.State
}

// Runs counts how often this agent has started the task, and seen it killed for its memory.
func (t *Task) Runs() (starts, oomKills uint32) {
	t.alloc.mu.Lock()
	defer t.alloc.mu.Unlock()
	return t.starts, t.oomKills
}

// Running returns the task's current run, or nil. It may also be a driver.Execer or a driver.StatsReader.
func (t *Task) Running() driver.Task {
	t.alloc.mu.Lock()
	defer t.alloc.mu.Unlock()
	return t.process
}

// awaitStart gives a start that is under way a moment to finish. A process prints, serves and
// reads its files before its driver has told of it, and must not be taken for one that is not running.
func (t *Task) awaitStart(ctx context.Context) {
	t.alloc.mu.Lock()
	started := t.started
	t.alloc.mu.Unlock()
	if started != nil {
		select {
		case <-started:
		case <-ctx.Done():
		case <-time.After(startPatience):
		}
	}
}

// Life is for a step's background work. It lasts across restarts, and ends when
// the task is killed or dead, or the node closes.
func (t *Task) Life() context.Context {
	t.alloc.mu.Lock()
	defer t.alloc.mu.Unlock()
	return t.life
}

// Ended is closed once the task is dead, with all its output in its logs.
func (t *Task) Ended() <-chan struct{} {
	t.alloc.mu.Lock()
	defer t.alloc.mu.Unlock()
	return t.ended
}

// SetEnv replaces the variables that one step adds to the task's environment from its next start.
func (t *Task) SetEnv(step string, vars map[string]string) {
	t.alloc.mu.Lock()
	defer t.alloc.mu.Unlock()
	if t.env == nil {
		t.env = map[string]map[string]string{}
	}
	t.env[step] = maps.Clone(vars)
}

// The rest of this file needs the allocation's mutex.

func (t *Task) task() *model.Task { return t.alloc.group().Task(t.Name) }
func (t *Task) running() bool     { return t.record.State.Phase == model.TaskRunning }
func (t *Task) dead() bool        { return t.record.State.Phase == model.TaskDead }
func (t *Task) failed() bool      { return t.record.State.Failed }

// stopping reports whether the task will not be started again.
func (t *Task) stopping() bool {
	a := t.alloc
	return t.failed() || a.abandoned || a.record.Ending && t.hook() != model.HookPoststop
}

func (t *Task) spawn(workers *sync.WaitGroup) {
	life, kill := context.WithCancel(t.alloc.life)
	t.active, t.life, t.kill = true, life, kill
	workers.Go(func() {
		t.run(life)
		kill()
		if t.alloc.life.Err() != nil {
			return
		}
		t.alloc.logFailure(backward(t.alloc.life, t.steps, tearDownHook))
		t.alloc.mu.Lock()
		defer t.alloc.mu.Unlock()
		t.active = false
		loop.Wake(t.alloc.wake)
	})
}

func (t *Task) killOptions() driver.StopOptions {
	task := t.task()
	return driver.StopOptions{Signal: task.KillSignal, Timeout: min(*task.KillTimeout, t.alloc.host.Config.Client.MaxKillTimeout)}
}
