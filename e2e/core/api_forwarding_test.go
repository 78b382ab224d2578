//go:build linux

package core

import (
	"bufio"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestAnyAgentReachesAnyAllocation(t *testing.T) {
	t.Parallel()
	c := h.Start(t, `http_api_response_headers { "X-Served-By" = "server" }`)
	home, other := c.AddNode("n1", `datacenter = "east"`), c.AddNode("n2", `http_api_response_headers { "X-Served-By" = "n2" }`)
	gate := h.NewGate(t)
	other.Submit(h.Spec{ID: "talk", Job: `datacenters = ["east"]`, Script: gate.Wait() + "; echo late; exec sleep 600"}.HCL())
	alloc := c.Alloc(other.WaitAllocs("talk", "running", 1)[0].ID)

	// Each stream opens while the task has printed nothing.
	var streams []*bufio.Reader
	for agent, header := range map[*h.Agent][]string{home: nil, c.Agent: {"server"}, other: {"n2"}} {
		reply := h.Open(t, agent, "GET", "/v1/client/fs/logs/"+alloc.ID+"?task=t&type=stdout&plain=true&follow=true", "")
		h.Equal(t, "configured header from "+agent.Name, reply.Header.Values("X-Served-By"), header)
		streams = append(streams, bufio.NewReader(reply.Body))
	}
	gate.Open(t)
	for _, stream := range streams {
		line, err := stream.ReadString('\n')
		h.Must(t, err)
		h.Equal(t, "followed line", line, "late\n")
	}

	h.Must(t, other.API.Allocations().Restart(alloc, "t", nil))
	h.Await(t, "restarts", 1, func() uint64 { return c.Alloc(alloc.ID).TaskStates["t"].Restarts })
	h.Must(t, other.API.Nodes().GC(home.NodeID, nil))
}

func TestQuietLogSendsHeartbeats(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "quiet", Script: "exec sleep 600"}.HCL())
	id := c.WaitAllocs("quiet", "running", 1)[0].ID
	reply := h.Open(t, c.Agent, "GET", "/v1/client/fs/logs/"+id+"?task=t&type=stdout&follow=true", "")
	frame, err := bufio.NewReader(reply.Body).ReadString('}')
	h.Must(t, err)
	h.Equal(t, "frame", strings.TrimSpace(frame), "{}")
}

func TestDroverNodeWithoutServersAnswersForItself(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	node := c.Nodes[0]
	c.Submit(h.Spec{ID: "talk", Script: "echo here; exec sleep 600"}.HCL())
	id := c.WaitAllocs("talk", "running", 1)[0].ID
	h.AwaitStdout(t, c, id, "here\n")
	c.Kill()

	h.Await(t, "status of the node's health", 500, func() int {
		status, _ := h.Ask(t, node, "GET", "/v1/agent/health", "")
		return status
	})
	_, text := h.Ask(t, node, "GET", "/v1/client/fs/logs/"+id+"?task=t&type=stdout&plain=true", "")
	h.Equal(t, "log", text, "here\n")
	_, _, err := node.API.Jobs().List(&api.QueryOptions{})
	h.Equal(t, "status of a request for a server", h.StatusOf(err), 503)
}
