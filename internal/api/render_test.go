package api

import (
	"encoding/json"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

// asClientSees passes a reply through JSON into the type of Nomad's API client.
func asClientSees[T any](t *testing.T, reply any) (seen T) {
	t.Helper()
	data, err := json.Marshal(reply)
	if err == nil {
		err = json.Unmarshal(data, &seen)
	}
	assert.NoError(t, err)
	return seen
}

func TestClientFindsAnAllocationsResourcesAndEvents(t *testing.T) {
	job := &model.Job{ID: "web", TaskGroups: []*model.TaskGroup{{
		Name:     "g",
		Networks: []*model.Network{{DynamicPorts: []model.Port{{Label: "http", To: 80}}}},
		Tasks: []*model.Task{
			{Name: "a", Resources: &model.Resources{CPU: new(100), MemoryMB: new(64)}},
			{Name: "b", Resources: &model.Resources{Cores: new(1), MemoryMB: new(32)}},
		},
	}}}
	job.Canonicalize()
	alloc := asClientSees[nomad.Allocation](t, NewAllocation(&model.Allocation{
		Job: job.Ref(), Group: "g", Index: 2, Size: model.Amount{DiskMB: 300},
		Grant: &model.Grant{
			Ports: []model.GrantedPort{{Label: "http", Value: 20001, To: 80, HostIP: "10.0.0.1"}},
			Cores: []model.GrantedCores{{Task: "b", IDs: []uint16{3}, MHz: 2000}},
		},
		Observed: model.AllocObserved{Tasks: []model.TaskState{{Name: "a", StartedAt: 5, Events: model.NewTaskEvents(
			model.TaskEvent{Type: "Terminated", Details: map[string]string{"exit_code": "3"}},
		)}}},
	}, job))

	assert.Equal(t, "name", alloc.Name, "web.g[2]")
	assert.Equal(t, "total CPU", *alloc.Resources.CPU, 2100)
	assert.Equal(t, "total memory", *alloc.Resources.MemoryMB, 96)
	assert.Equal(t, "disk", *alloc.Resources.DiskMB, 300)
	assert.Equal(t, "a task's CPU", alloc.AllocatedResources.Tasks["b"].Cpu.CpuShares, 2000)
	assert.Equal(t, "port", alloc.AllocatedResources.Shared.Ports[0], nomad.PortMapping{Label: "http", Value: 20001, To: 80, HostIP: "10.0.0.1"})
	assert.Equal(t, "port of the network", alloc.Resources.Networks[0].DynamicPorts[0].Value, 20001)
	assert.Equal(t, "port in the stored job", job.TaskGroups[0].Networks[0].DynamicPorts[0].Value, 0)
	assert.Equal(t, "exit code", alloc.TaskStates["a"].Events[0].ExitCode, 3)
	assert.Equal(t, "start", alloc.TaskStates["a"].StartedAt.UnixNano(), 5)
	assert.Equal(t, "never finished", alloc.TaskStates["a"].FinishedAt.IsZero(), true)
	assert.Equal(t, "pool in the metrics", alloc.Metrics.NodePool, "default")
}

func TestClientFindsANodesResourcesAndDevices(t *testing.T) {
	attributes := map[string]string{"memory": "16 GiB", "clock": "1.5 GHz", "ecc": "true", "driver": "5.1.2", "odd": "NaN"}
	node := asClientSees[nomad.Node](t, NewNode(&model.Node{Fingerprint: model.Fingerprint{
		Total: model.Amount{CPU: 4000}, Reserved: model.Amount{MemoryMB: 256}, ReservedPorts: []uint16{22, 80, 81, 82, 65535},
		Devices: []model.DeviceGroup{{Attributes: attributes}},
	}}))

	assert.Equal(t, "CPU", node.NodeResources.Cpu.CpuShares, 4000)
	assert.Equal(t, "older form of the CPU", *node.Resources.CPU, 4000)
	assert.Equal(t, "reserved memory", node.ReservedResources.Memory.MemoryMB, 256)
	assert.Equal(t, "reserved ports", node.ReservedResources.Networks.ReservedHostPorts, "22,80-82,65535")
	seen := node.NodeResources.Devices[0].Attributes
	for name, want := range attributes {
		assert.Equal(t, name, seen[name].String(), want)
	}
	assert.Equal(t, "memory as a number", *seen["memory"].IntVal, 16)
}
