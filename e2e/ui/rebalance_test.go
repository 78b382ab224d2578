//go:build linux

package ui_test

import (
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverRebalancesAndPacksInABrowser(t *testing.T) {
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "web", Count: 2, Group: `migrate { min_healthy_time = "100ms" }`}.HCL())
	c.WaitAllocs("web", "running", 2)
	c.AddNode("n2")
	nodesInUse := func() int {
		nodes := map[string]bool{}
		for _, alloc := range c.WaitAllocs("web", "running", 2) {
			nodes[alloc.NodeName] = true
		}
		return len(nodes)
	}

	b := newBrowser(t, c.URL)
	b.open("/ui/rebalance")
	b.see("There has been no rebalance")
	b.click("Restore spread")
	b.seeIn("dialog", "web.g[1]", "n2")
	h.Equal(t, "allocations while the plan is shown", len(h.AllocsOf(t, c, "web")), 2)
	b.confirm("Make the moves")
	b.seeIn("main", "The latest rebalance", "web.g[1]", "done", "complete")
	h.Equal(t, "nodes in use", nodesInUse(), 2)

	b.click("Pack")
	b.seeIn("dialog", "It would empty 1 node")
	b.confirm("Make the moves")
	b.seeIn("main", "The latest pack", "It has emptied 1 node")
	h.Equal(t, "nodes in use after the pack", nodesInUse(), 1)
}
