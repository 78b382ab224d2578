// Package sim runs hollow nodes. They use the real link, a connection each, and
// report their allocations as a real node would, but run nothing.
package sim

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/version"
)

// Spec describes a hollow node.
type Spec struct {
	Name       string
	Datacenter string
	NodeClass  string
	Attributes map[string]string
	Meta       map[string]string
	CPU        int64 // MHz, all cores together
	Cores      int
	MemoryMB   int64
	DiskMB     int64
}

// Run attaches the nodes in a file, a JSON array of Spec, until ctx ends.
func Run(ctx context.Context, servers []string, dial link.Dialer, specFile string, logger *slog.Logger) error {
	specs, err := readSpecs(specFile)
	if err != nil {
		return fmt.Errorf("reading the nodes in %s: %w", specFile, err)
	}
	// It stands in for many machines, and shares one with the servers that it is to load.
	debug.SetGCPercent(400)
	var nodes sync.WaitGroup
	quiet := slog.New(slog.DiscardHandler)
	for i, spec := range specs {
		// One node speaks for all: they meet the same servers.
		if i > 0 {
			logger = quiet
		}
		client := link.NewClient("", servers, logger)
		client.Dial = dial
		_ = client.DialBacks.Close() // it has no files or logs to serve
		node := NewNode(spec, client.Report)
		nodes.Go(func() { client.Run(ctx, node) })
	}
	nodes.Wait()
	return nil
}

func readSpecs(file string) (specs []Spec, _ error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&specs); err != nil {
		return nil, err
	} else if len(specs) == 0 {
		return nil, errors.New("there are none")
	}
	for i, spec := range specs {
		if spec.Name == "" || spec.Datacenter == "" || spec.CPU <= 0 || spec.MemoryMB <= 0 || spec.Cores < 0 || spec.Cores > 1<<16 {
			return nil, fmt.Errorf("node %d needs a Name, a Datacenter, CPU and MemoryMB above zero, and at most 65536 Cores", i+1)
		}
	}
	return specs, nil
}

// Node is a hollow node. Its tasks start and are healthy at once, and end at once when told to stop.
type Node struct {
	fingerprint model.Fingerprint
	report      func(model.AllocReport)
	startedAt   map[model.AllocID]int64 // of the allocations that run

	mu       sync.Mutex
	identity model.NodeIdentity
}

// NewNode returns a node that passes its reports to report.
func NewNode(spec Spec, report func(model.AllocReport)) *Node {
	attributes := map[string]string{"driver.mock_driver": "1", "nomad.version": version.Nomad, "drover.version": version.Drover}
	maps.Copy(attributes, spec.Attributes)
	cores := make([]uint16, spec.Cores)
	for i := range cores {
		cores[i] = uint16(i)
	}
	return &Node{
		identity: model.NodeIdentity{ID: model.NewID[model.NodeID](), Secret: rand.Text()},
		fingerprint: model.Fingerprint{
			Name: spec.Name, Datacenter: spec.Datacenter, Class: spec.NodeClass, Pool: model.DefaultNodePool,
			Attributes: attributes, Meta: spec.Meta,
			Drivers: map[string]model.DriverInfo{"mock_driver": {Detected: true, Healthy: true}},
			Total:   model.Amount{CPU: spec.CPU, MemoryMB: spec.MemoryMB, DiskMB: spec.DiskMB}, TotalCores: spec.Cores, Cores: cores,
			Addresses:      []model.HostAddress{{Network: model.DefaultHostNetwork, IP: "127.0.0.1", Device: "lo", MBits: 1000}},
			MinDynamicPort: 20000, MaxDynamicPort: 32000,
		},
		report: report, startedAt: map[model.AllocID]int64{},
	}
}

// Identity implements link.Node.
func (n *Node) Identity() model.NodeIdentity {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.identity
}

// Fingerprint implements link.Node.
func (n *Node) Fingerprint() model.Fingerprint { return n.fingerprint }

// Assign implements link.Node.
func (n *Node) Assign(a model.Assignment) error {
	n.mu.Lock()
	n.identity.Cluster, n.identity.Position = a.Cluster, a.Position
	n.mu.Unlock()
	if a.Complete { // what was removed while the node was away is only missing from the list
		before := n.startedAt
		n.startedAt = map[model.AllocID]int64{}
		for _, listed := range a.Allocs {
			if started, running := before[listed.Alloc.ID]; running {
				n.startedAt[listed.Alloc.ID] = started
			}
		}
	}
	now := time.Now().UnixNano()
	justStarted := sync.OnceValue(func() model.TaskState { return taskState(now, 0) })
	for _, assigned := range a.Allocs {
		alloc := assigned.Alloc
		started, running := n.startedAt[alloc.ID]
		switch {
		case alloc.Live() && !running:
			n.startedAt[alloc.ID] = now
			n.report(observed(assigned, justStarted()))
		case alloc.Live() && (alloc.AwaitsHealth() || alloc.Observed.Status != model.AllocRunning):
			n.report(observed(assigned, taskState(started, 0)))
		case !alloc.Live() && (running || !alloc.Ended()):
			delete(n.startedAt, alloc.ID)
			n.report(observed(assigned, taskState(started, now)))
		}
	}
	for _, id := range a.Removed {
		delete(n.startedAt, id)
	}
	return nil
}

func taskState(started, stopped int64) model.TaskState {
	state := model.TaskState{Phase: model.TaskRunning, StartedAt: started}
	events := []model.TaskEvent{
		{Type: "Received", Time: started, Message: "Task received by client"},
		{Type: "Task Setup", Time: started, Message: "Building Task Directory"},
		{Type: "Started", Time: started, Message: "Task started by client"},
	}
	if stopped != 0 {
		state.Phase, state.FinishedAt = model.TaskDead, stopped
		events = append(events,
			model.TaskEvent{Type: "Killing", Time: stopped, Message: "Sent interrupt"},
			model.TaskEvent{Type: "Killed", Time: stopped, Message: "Task successfully killed"})
	}
	state.Events = model.NewTaskEvents(events...)
	return state
}

// observed reports all of an allocation's tasks in one state.
func observed(assigned model.AssignedAlloc, state model.TaskState) model.AllocReport {
	report := model.AllocReport{ID: assigned.Alloc.ID, Observed: model.AllocObserved{Status: model.AllocRunning, Description: "Tasks are running"}}
	if state.Phase == model.TaskDead {
		report.Observed.Status, report.Observed.Description = model.AllocComplete, "All tasks have completed"
	}
	group := assigned.Job.Group(assigned.Alloc.Group)
	if _, wanted := assigned.Alloc.HealthRule(group); wanted {
		report.Observed.Verdict = &model.HealthVerdict{Version: assigned.Alloc.Job.Index, Health: model.Healthy}
	}
	for _, task := range group.Tasks {
		state.Name = task.Name
		report.Observed.Tasks = append(report.Observed.Tasks, state)
	}
	return report
}
