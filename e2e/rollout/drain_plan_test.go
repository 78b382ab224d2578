//go:build linux

package rollout

import (
	"syscall"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverDrainPlanAgreesWithTheDrain(t *testing.T) {
	t.Parallel()
	c, n1 := startWithNode(t)
	daemon := startSystem(c)
	work, finish := startBatch(t, c)
	deploy(t, c, job("app", group("web", 4, update(briefly), migrate(1, briefly), task("a"))))
	c.Submit(h.Spec{ID: "large", Memory: 2000}.HCL())
	large := c.WaitAllocs("large", "running", 1)[0].ID
	c.AddNode("n2", "client { memory_total_mb = 1000 }")
	c.AddNode("n3", "client { memory_total_mb = 1500 }")
	c.WaitAllocs("daemon", "running", 3)

	h.Mentions(t, h.CLI(t, c, 2, "node", "drain", "-plan", n1.NodeID[:8]), "moves to n2", "moves to n3", "1 allocation would not fit", "large.g:", "memory")
	_, text := h.Request(t, c, "GET", "/v1/node/"+n1.NodeID+"/drain/plan", "")
	plan := h.Decode[[]struct{ AllocID, Name, Fate, NodeName string }](t, text)
	h.Equal(t, "allocations in the plan", len(plan), 7)
	h.Equal(t, "eligibility after planning", h.ReadNode(t, c, n1.NodeID).SchedulingEligibility, "eligible")

	h.CLI(t, c, 0, "node", "drain", "-enable", "-detach", n1.NodeID)
	h.Await(t, "allocations of app that have left", 4, func() (n int) {
		for _, alloc := range h.AllocsOf(t, c, "app") {
			if alloc.NextAllocation != "" {
				n++
			}
		}
		return n
	})
	finish()
	waitDrained(t, c, n1)
	fates := map[string]string{daemon: "stops", work: "finishes", large: "no-room"}
	for _, move := range plan {
		went := ""
		if next := c.Alloc(move.AllocID).NextAllocation; next != "" {
			went, fates[move.AllocID] = c.Alloc(next).NodeName, "moves"
		}
		h.Equal(t, "fate of "+move.Name, move.Fate, fates[move.AllocID])
		h.Equal(t, "new node of "+move.Name, went, move.NodeName)
	}
}

func TestNodeDrainsItselfOnShutdown(t *testing.T) {
	t.Parallel()
	c, n1 := startWithNode(t)
	n2 := c.AddNode("n2", "leave_on_terminate = true", h.Block("client", h.Block("drain_on_shutdown", `deadline = "1h"`)))
	setEligible(t, c, n1, false)
	deploy(t, c, job("app", group("web", 2, update(briefly), migrate(1, briefly), task("a"))))
	setEligible(t, c, n1, true)

	n2.Signal(syscall.SIGTERM)
	h.Await(t, "the agent answers", false, func() bool {
		_, err := n2.API.Agent().Self()
		return err == nil
	})
	// Only the node reports these, so it did so before it went.
	c.WaitAllocs("app", "complete", 2)
	h.Eventually(t, runningOn(c, "app", map[string]int{"n1": 2}))
	h.Equal(t, "last drain", string(h.ReadNode(t, c, n2.NodeID).LastDrain.Status), "complete")
}

func TestPurgedNodesWorkIsReplaced(t *testing.T) {
	t.Parallel()
	c, n1 := startWithNode(t)
	deploy(t, c, job("app", group("web", 1, update(briefly), task("a"))))
	c.AddNode("n2")
	n1.Kill()
	_, _, err := c.API.Nodes().Purge(n1.NodeID, nil)
	h.Must(t, err)
	h.Eventually(t, runningOn(c, "app", map[string]int{"n2": 1}))
	_, _, err = c.API.Nodes().Info(n1.NodeID, nil)
	h.Equal(t, "status of reading the node", h.StatusOf(err), 404)
}
