//go:build linux

package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestKilledNodeGoesDownAndItsAllocationsAreLostAndReplaced(t *testing.T) {
	t.Parallel()
	c := h.Start(t, quickHeartbeats)
	n1 := c.AddNode("n1")
	c.Submit(service("app", 2))
	h.Eventually(t, deployed(c.Agent, "app", 0))
	n2 := c.AddNode("n2")

	n1.Kill()
	h.Eventually(t, nodeIs(c.Agent, n1, "down"))
	h.Eventually(t, placed(c.Agent, "app", map[string]int{"lost on n1": 2, "running on n2": 2}))
	h.Must(t, nodeIs(c.Agent, n2, "ready")())
	for _, lost := range c.WaitAllocs("app", "lost", 2) {
		h.Equal(t, "desired status", lost.DesiredStatus, "stop")
	}
	summary, _, err := c.API.Jobs().Summary("app", nil)
	h.Must(t, err)
	h.Equal(t, "lost in the summary", summary.Summary["g"].Lost, 2)
	h.Equal(t, "running in the summary", summary.Summary["g"].Running, 2)
}

func TestReturningNodeStopsTheTasksOfItsLostAllocations(t *testing.T) {
	t.Parallel()
	c := h.Start(t, quickHeartbeats)
	n1 := c.AddNode("n1")
	dir := t.TempDir()
	c.Submit(script("app", fmt.Sprintf("echo $$ > %s/${node.unique.name}; exec sleep 3600", dir)))
	c.WaitAllocs("app", "running", 1)
	c.AddNode("n2")
	alive := func() bool {
		pid := strings.TrimSpace(h.Peek(dir, "n1"))
		return pid != "" && strings.HasPrefix(h.Peek("/proc", pid, "cmdline"), "sleep")
	}
	h.Await(t, "the task lives", true, alive)

	n1.Signal(syscall.SIGSTOP)
	h.Eventually(t, placed(c.Agent, "app", map[string]int{"lost on n1": 1, "running on n2": 1}))
	h.Equal(t, "the lost task lives while its node is away", alive(), true)

	n1.Signal(syscall.SIGCONT)
	h.Eventually(t, nodeIs(c.Agent, n1, "ready"))
	h.Await(t, "the lost task lives", false, alive)
	h.Equal(t, "node of the one left", c.WaitAllocs("app", "running", 1)[0].NodeName, "n2")
}

func TestPurgedNodeIsForgottenAndItsWorkReplaced(t *testing.T) {
	t.Parallel()
	c := h.Start(t, `server { heartbeat_grace = "1h" }`)
	n1 := c.AddNode("n1")
	c.Submit(service("app", 1))
	h.Eventually(t, deployed(c.Agent, "app", 0))
	c.AddNode("n2")
	n1.Kill()

	_, _, err := c.API.Nodes().Purge(n1.NodeID, nil)
	h.Must(t, err)
	_, _, err = c.API.Nodes().Info(n1.NodeID, nil)
	h.Equal(t, "reply for the purged node", h.StatusOf(err), http.StatusNotFound)
	h.Eventually(t, placed(c.Agent, "app", map[string]int{"lost on n1": 1, "running on n2": 1}))
}

func TestNewLeaderNoticesANodeThatDiedWithTheOldOne(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t, quickHeartbeats)
	n1 := c.AddNode("n1")
	c.Submit(service("app", 1))
	h.Eventually(t, deployed(c.Agent, "app", 0))

	n1.Kill()
	h.KillLeader(t, c)
	h.Eventually(t, nodeIs(c.Agent, n1, "down"))
	c.WaitAllocs("app", "lost", 1)
}

func TestNodeSilentForLessThanTheGracePeriodKeepsItsAllocations(t *testing.T) {
	t.Parallel()
	c := h.Start(t, quickHeartbeats, `server { heartbeat_grace = "30s" }`)
	n1 := c.AddNode("n1")
	c.Submit(service("app", 1))
	before := c.WaitAllocs("app", "running", 1)

	n1.Signal(syscall.SIGSTOP)
	h.Throughout(t, 4*time.Second, nodeIs(c.Agent, n1, "ready"))
	n1.Signal(syscall.SIGCONT)
	h.Throughout(t, time.Second, untouched(c.Agent, "app", before))
}
