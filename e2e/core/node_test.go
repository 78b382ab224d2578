//go:build linux

package core

import (
	"runtime"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestNodeReportsItsConfigurationAndResources(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	agent := c.AddNode("n1", `
datacenter = "east"
client {
  node_class = "large"
  meta {
    rack = "r7"
  }
}`)

	node := h.ReadNode(t, c, agent.NodeID)
	h.Equal(t, "name", node.Name, "n1")
	h.Equal(t, "datacenter", node.Datacenter, "east")
	h.Equal(t, "class", node.NodeClass, "large")
	h.Equal(t, "pool", node.NodePool, "default")
	h.Equal(t, "status", node.Status, "ready")
	h.Equal(t, "eligibility", node.SchedulingEligibility, "eligible")
	h.Equal(t, "HTTP address", node.HTTPAddr, strings.TrimPrefix(agent.URL, "http://"))
	h.Equal(t, "meta", node.Meta["rack"], "r7")
	h.Equal(t, "kernel", node.Attributes["kernel.name"], runtime.GOOS)
	h.Equal(t, "architecture", node.Attributes["cpu.arch"], runtime.GOARCH)
	h.Equal(t, "cpu", node.NodeResources.Cpu.CpuShares, 4000)
	h.Equal(t, "memory", node.NodeResources.Memory.MemoryMB, 4096)
	h.Equal(t, "raw_exec detected", node.Drivers["raw_exec"].Detected, true)

	_, body := h.Request(t, c, "GET", "/v1/node/"+agent.NodeID, "")
	h.Equal(t, "secret shown", h.Decode[struct{ SecretID string }](t, body).SecretID, "")
}

func TestNodesAreListedWithTheirOwnAllocations(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	east, west := c.AddNode("n1", `datacenter = "east"`), c.AddNode("n2", `datacenter = "west"`)
	c.Submit(h.Spec{ID: "web", Count: 2, Job: `datacenters = ["west"]`}.HCL())
	c.WaitAllocs("web", "running", 2)

	stubs, _, err := c.API.Nodes().List(nil)
	h.Must(t, err)
	listed := map[string]string{}
	for _, stub := range stubs {
		listed[stub.ID] = strings.Join([]string{stub.Name, stub.Datacenter, stub.Address, stub.Status}, " ")
	}
	h.Equal(t, "nodes", listed, map[string]string{
		east.NodeID: "n1 east 127.0.0.1 ready",
		west.NodeID: "n2 west 127.0.0.1 ready",
	})

	for node, want := range map[*h.Agent]int{east: 0, west: 2} {
		allocs, _, err := c.API.Nodes().Allocations(node.NodeID, nil)
		h.Must(t, err)
		h.Equal(t, "allocations on "+node.Name, len(allocs), want)
	}

	// A client agent passes API requests on to the servers.
	jobs, _, err := east.API.Jobs().List(nil)
	h.Must(t, err)
	h.Equal(t, "jobs seen through a node", jobIDs(jobs), []string{"web"})
}
