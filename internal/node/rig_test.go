package node

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/consul"
	"github.com/drover-project/drover/internal/model"
)

// rig is a node and the uplink that records what it reports.
type rig struct {
	*Node
	t        testing.TB
	settings *config.Config
	client   *consul.Client // for the next open
	servers  string         // the address of one that answers HTTP, if there is any
	flushing sync.Mutex

	mu      sync.Mutex
	reports map[model.AllocID]model.AllocObserved
}

func agentSettings(dir string) (*config.Config, error) {
	settings := config.Dev()
	settings.DataDir = dir
	// Never the machine's own engine, which the driver would sweep of orphans.
	settings.Plugins = map[string]config.Plugin{"docker": {Config: []byte(`{"endpoint":"unix:///nonexistent"}`)}}
	return settings, settings.Resolve()
}

func newRig(t testing.TB, adjust ...func(*config.Client)) *rig {
	settings, err := agentSettings(t.TempDir())
	assert.NoError(t, err)
	for _, change := range adjust {
		change(&settings.Client)
	}
	r := &rig{t: t, settings: settings}
	r.open()
	t.Cleanup(func() { assert.NoError(t, r.Destroy()) })
	return r
}

func (r *rig) open() {
	r.reports = map[model.AllocID]model.AllocObserved{}
	var err error
	r.Node, err = New(Config{Agent: r.settings, Logger: slog.New(slog.DiscardHandler), Uplink: r, Consul: r.client})
	assert.NoError(r.t, err)
}

func (r *rig) reopen() {
	assert.NoError(r.t, r.Close())
	r.open()
}

func (r *rig) UpdateNode(model.Fingerprint) {}

// Flush waits while a test holds r.flushing.
func (r *rig) Flush(ctx context.Context) error {
	for !r.flushing.TryLock() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Millisecond):
		}
	}
	r.flushing.Unlock()
	return nil
}

func (r *rig) DialServer(context.Context) (net.Conn, error) {
	if r.servers == "" {
		return nil, errors.New("there is no server")
	}
	return net.Dial("tcp", r.servers)
}

func (r *rig) Report(report model.AllocReport) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reports[report.ID].Status.Ended() && !report.Observed.Status.Ended() {
		r.t.Errorf("allocation %s was revived", report.ID)
	}
	r.reports[report.ID] = report.Observed
}

func (r *rig) observed(a model.AssignedAlloc) model.AllocObserved {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reports[a.Alloc.ID]
}

func (r *rig) state(a model.AssignedAlloc, task string) model.TaskState {
	for _, state := range r.observed(a).Tasks {
		if state.Name == task {
			return state
		}
	}
	return model.TaskState{}
}

func (r *rig) assign(allocs ...model.AssignedAlloc) {
	r.t.Helper()
	assert.NoError(r.t, r.Assign(model.Assignment{Allocs: allocs}))
}

func (r *rig) await(a model.AssignedAlloc, status model.AllocStatus) {
	r.t.Helper()
	assert.Eventually(r.t, "status "+string(status), func() bool { return r.observed(a).Status == status })
}

func (r *rig) awaitEvent(a model.AssignedAlloc, task, kind string) {
	r.t.Helper()
	assert.Eventually(r.t, "event "+kind, func() bool { return slices.Contains(r.events(a, task), kind) })
}

func (r *rig) run(a model.AssignedAlloc, status model.AllocStatus) model.AssignedAlloc {
	r.t.Helper()
	r.assign(a)
	r.await(a, status)
	return a
}

func (r *rig) events(a model.AssignedAlloc, task string) []string {
	var kinds []string
	for _, event := range r.state(a, task).Events.List() {
		kinds = append(kinds, event.Type)
	}
	return kinds
}

func (r *rig) stdout(a model.AssignedAlloc, task string, follow bool) string {
	r.t.Helper()
	var text []byte
	assert.NoError(r.t, r.Logs(r.t.Context(), LogQuery{Alloc: a.Alloc.ID, Task: task, Stream: "stdout", Follow: follow}, func(chunk LogChunk) error {
		text = append(text, chunk.Data...)
		return nil
	}))
	return string(text)
}

const forever = `{"run_for":"1h"}`

func mock(name, config string, adjust ...func(*model.Task)) *model.Task {
	task := &model.Task{Name: name, Driver: "mock_driver", Config: model.DriverConfig(config)}
	restarts(0)(task)
	for _, change := range adjust {
		change(task)
	}
	return task
}

func script(name, text string, adjust ...func(*model.Task)) *model.Task {
	config, _ := json.Marshal(map[string]any{"command": "/bin/sh", "args": []string{"-c", text}})
	task := mock(name, string(config), adjust...)
	task.Driver = "raw_exec"
	return task
}

func restarts(attempts int) func(*model.Task) {
	return func(task *model.Task) {
		task.RestartPolicy = &model.RestartPolicy{Attempts: &attempts, Delay: new(time.Millisecond), Interval: new(time.Hour), Mode: model.RestartModeFail}
	}
}

func hook(name string, sidecar bool) func(*model.Task) {
	return func(task *model.Task) { task.Lifecycle = &model.Lifecycle{Hook: name, Sidecar: sidecar} }
}

func alloc(kind string, tasks ...*model.Task) model.AssignedAlloc {
	job := &model.Job{ID: "j", Type: kind, TaskGroups: []*model.TaskGroup{{Name: "g", Tasks: tasks}}}
	job.Canonicalize()
	return model.AssignedAlloc{Job: job, Alloc: &model.Allocation{
		ID: model.NewID[model.AllocID](), Job: job.Ref(), Group: "g", Desired: model.DesiredRun,
		Observed: model.AllocObserved{Status: model.AllocPending},
	}}
}

// changed returns a later state of the allocation, as the servers would send it.
func changed(a model.AssignedAlloc, edit func(*model.Allocation)) model.AssignedAlloc {
	a.Alloc = new(*a.Alloc)
	a.Alloc.AllocModifyIndex++
	edit(a.Alloc)
	return a
}

func stopped(a model.AssignedAlloc) model.AssignedAlloc {
	return changed(a, func(alloc *model.Allocation) { alloc.Desired = model.DesiredStop })
}
