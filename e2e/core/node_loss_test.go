//go:build linux

package core

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestTaskRunsOnThroughANodeAgentCrash(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	whileDown, afterwards, progress := h.NewGate(t), h.NewGate(t), h.WriteFile(t, "progress", "")
	script := fmt.Sprintf("echo $$; %s; echo meanwhile; echo printed > %s; %s; echo $$; exec sleep 600", whileDown.Wait(), progress, afterwards.Wait())
	c.Submit(h.Spec{ID: "web", Script: script}.HCL())
	id := c.WaitAllocs("web", "running", 1)[0].ID
	pid := printedPID(t, c, id)

	c.Nodes[0].Kill()
	whileDown.Open(t)
	h.Await(t, "progress without an agent", "printed\n", func() string { return h.Peek(progress) })
	c.Nodes[0].Start()
	afterwards.Open(t)

	h.AwaitStdout(t, c, id, fmt.Sprintf("%d\nmeanwhile\n%[1]d\n", pid))
	h.Stays(t, "status", "running", func() string { return c.Alloc(id).ClientStatus })
	h.Equal(t, "restarts", c.Alloc(id).TaskStates["t"].Restarts, 0)
	h.Equal(t, "allocations", h.AllocIDs(h.AllocsOf(t, c, "web")), []string{id})

	// The new agent controls the task that the old one started.
	c.StopJob("web")
	awaitExit(t, pid)
	c.WaitAllocs("web", "complete", 1)
}

func TestTaskThatEndsWhileItsAgentIsDownReportsItsExitCode(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	finish, runs := h.NewGate(t), h.WriteFile(t, "runs", "")
	outcomes := []struct {
		job, status string
		code        int
	}{{"good", "complete", 0}, {"bad", "failed", 7}}
	var pids []int
	for _, o := range outcomes {
		c.Submit(h.Spec{
			ID: o.job, Type: "batch",
			Script: fmt.Sprintf("echo %s >> %s; echo $$; %s; exit %d", o.job, runs, finish.Wait(), o.code),
			Group:  h.NoRestart + h.NoReschedule,
		}.HCL())
		pids = append(pids, printedPID(t, c, c.WaitAllocs(o.job, "running", 1)[0].ID))
	}

	c.Nodes[0].Kill()
	finish.Open(t)
	for _, pid := range pids {
		awaitExit(t, pid)
	}
	c.Nodes[0].Start()

	for _, o := range outcomes {
		state := c.WaitAllocs(o.job, o.status, 1)[0].TaskStates["t"]
		h.Equal(t, "exit code of "+o.job, lastEvent(t, state, "Terminated").Details["exit_code"], strconv.Itoa(o.code))
	}
	h.Stays(t, "runs", []string{"good", "bad"}, func() []string { return strings.Fields(h.Peek(runs)) })
}

func TestSilentNodeLosesItsAllocationsAndStopsThemWhenItReturns(t *testing.T) {
	t.Parallel()
	c := h.Start(t, "server {\n min_heartbeat_ttl = \"2s\"\n heartbeat_grace = \"4s\"\n}")
	silent := c.AddNode("n1")
	status := func() string {
		return h.ReadNode(t, c, silent.NodeID).Status
	}
	c.Submit(h.Spec{ID: "web", Script: "echo $$; exec sleep 600"}.HCL())
	first := c.WaitAllocs("web", "running", 1)[0].ID
	pid := printedPID(t, c, first)
	c.AddNode("n2")

	silent.Signal(syscall.SIGSTOP)
	h.Await(t, "status of the silent node", "down", status)
	h.Equal(t, "lost", h.AllocIDs(c.WaitAllocs("web", "lost", 1)), []string{first})
	h.Equal(t, "desired status of the lost", c.Alloc(first).DesiredStatus, "stop")
	replacement := c.WaitAllocs("web", "running", 1)[0]
	h.Equal(t, "node of the replacement", replacement.NodeName, "n2")
	h.Equal(t, "name of the replacement", replacement.Name, c.Alloc(first).Name)
	h.Must(t, syscall.Kill(pid, 0))

	silent.Signal(syscall.SIGCONT)
	h.Await(t, "status of the node that returned", "ready", status)
	awaitExit(t, pid)
	h.Equal(t, "running", h.AllocIDs(c.WaitAllocs("web", "running", 1)), []string{replacement.ID})
	h.Equal(t, "allocations in all", len(h.AllocsOf(t, c, "web")), 2)
}
