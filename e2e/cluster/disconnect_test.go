//go:build linux

package cluster

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	h "github.com/drover-project/drover/e2e/harness"
)

func disconnect(setting string) string {
	return fmt.Sprintf("disconnect {\n lost_after = \"1h\"\n %s\n}", setting)
}

func TestDisconnectedAllocationsAreReplacedAndReconciledOnReturn(t *testing.T) {
	t.Parallel()
	c := h.Start(t, quickHeartbeats)
	n1 := c.AddNode("n1")
	keptOn := map[string]string{"keep_original": "n1", "keep_replacement": "n2"}
	for strategy := range keptOn {
		c.Submit(service(strategy, 2, disconnect(fmt.Sprintf("reconcile = %q", strategy))))
		h.Eventually(t, deployed(c.Agent, strategy, 0))
	}
	originals := h.AllocIDs(c.WaitAllocs("keep_original", "running", 2))
	c.AddNode("n2")

	n1.Signal(syscall.SIGSTOP)
	h.Eventually(t, nodeIs(c.Agent, n1, "disconnected"))
	for strategy := range keptOn {
		h.Eventually(t, placed(c.Agent, strategy, map[string]int{"unknown on n1": 2, "running on n2": 2}))
	}

	n1.Signal(syscall.SIGCONT)
	h.Eventually(t, nodeIs(c.Agent, n1, "ready"))
	for strategy, node := range keptOn {
		reconciled := placed(c.Agent, strategy, map[string]int{"running on " + node: 2})
		h.Eventually(t, reconciled)
		h.Throughout(t, time.Second, reconciled)
	}
	h.Must(t, sameSet("kept", h.AllocIDs(c.WaitAllocs("keep_original", "running", 2)), originals))
}

func TestDisconnectedAllocationWithReplaceOffWaitsForItsNode(t *testing.T) {
	t.Parallel()
	c := h.Start(t, quickHeartbeats)
	n1 := c.AddNode("n1")
	c.Submit(service("app", 1, disconnect("replace = false")))
	h.Eventually(t, deployed(c.Agent, "app", 0))
	before := c.WaitAllocs("app", "running", 1)
	c.AddNode("n2")

	n1.Signal(syscall.SIGSTOP)
	waiting := placed(c.Agent, "app", map[string]int{"unknown on n1": 1})
	h.Eventually(t, waiting)
	h.Throughout(t, 3*time.Second, waiting)
	summary, _, err := c.API.Jobs().Summary("app", nil)
	h.Must(t, err)
	h.Equal(t, "unknown in the summary", summary.Summary["g"].Unknown, 1)

	n1.Signal(syscall.SIGCONT)
	h.Eventually(t, untouched(c.Agent, "app", before))
	h.Throughout(t, time.Second, untouched(c.Agent, "app", before))
}

func TestCutOffNodeStopsOnlyTheGroupsThatAskForIt(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.AddNode("n1")
	plain, bound := sleeper(t, c.Agent, "plain"), sleeper(t, c.Agent, "bound", `disconnect { stop_on_client_after = "2s" }`, quickReschedule)
	h.Throughout(t, 3*time.Second, func() error { return h.Differs("it lives while in touch", bound(), true) })
	first := c.WaitAllocs("bound", "running", 1)[0]
	c.Kill()
	h.Await(t, "it lives once cut off", false, bound)
	h.Equal(t, "the other lives", plain(), true)

	c.Start()
	h.Await(t, "its status", "complete", func() string { return c.Alloc(first.ID).ClientStatus })
	c.WaitAllocs("bound", "running", 1)
}
