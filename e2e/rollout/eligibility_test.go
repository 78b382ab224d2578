//go:build linux

package rollout

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestIneligibleNodeKeepsItsWorkAndTakesNoMore(t *testing.T) {
	t.Parallel()
	c, n1 := startWithNode(t)
	c.Submit(job("old", group("g", 1, task("a"))))
	old := c.WaitAllocs("old", "running", 1)[0].ID

	h.CLI(t, c, 0, "node", "eligibility", "-disable", n1.NodeID)
	node := h.ReadNode(t, c, n1.NodeID)
	h.Equal(t, "eligibility", node.SchedulingEligibility, "ineligible")
	h.Equal(t, "status", node.Status, "ready")
	eval := c.WaitEval(c.Submit(job("new", group("g", 1, task("a")))).EvalID)
	h.Equal(t, "groups that could not be placed", len(eval.FailedTGAllocs), 1)
	h.Throughout(t, time.Second, undisturbed(c, old))

	h.CLI(t, c, 0, "node", "eligibility", "-enable", n1.NodeID)
	c.WaitAllocs("new", "running", 1)
}

func TestNodeStaysIneligibleAfterItsDrainCompletes(t *testing.T) {
	t.Parallel()
	c, n1 := startWithNode(t)
	deploy(t, c, job("app", group("web", 1, update(briefly), task("a"))))

	drain(t, c, n1, api.DrainSpec{Deadline: time.Hour})
	node := waitDrained(t, c, n1)
	h.Equal(t, "draining", node.Drain, false)
	h.Equal(t, "last drain", node.LastDrain.Status, api.DrainStatusComplete)
	c.WaitAllocs("app", "running", 0)
	h.Throughout(t, 2*time.Second, running(c, "app", census{}))
	h.Equal(t, "eligibility", h.ReadNode(t, c, n1.NodeID).SchedulingEligibility, "ineligible")

	setEligible(t, c, n1, true)
	c.WaitAllocs("app", "running", 1)
}

func TestDisablingADrainRestoresEligibilityUnlessToldNotTo(t *testing.T) {
	t.Parallel()
	c, n1 := startWithNode(t)
	work, _ := startBatch(t, c)

	for _, tc := range []struct{ flag, eligibility string }{
		{"-keep-ineligible=false", "eligible"},
		{"-keep-ineligible", "ineligible"},
	} {
		h.CLI(t, c, 0, "node", "drain", "-enable", "-detach", "-yes", n1.NodeID)
		h.Equal(t, "eligibility while draining", h.ReadNode(t, c, n1.NodeID).SchedulingEligibility, "ineligible")
		if _, err := c.API.Nodes().ToggleEligibility(n1.NodeID, true, nil); err == nil {
			t.Error("a draining node was made eligible")
		}

		h.CLI(t, c, 0, "node", "drain", "-disable", tc.flag, "-yes", n1.NodeID)
		node := h.ReadNode(t, c, n1.NodeID)
		h.Equal(t, "draining after "+tc.flag, node.Drain, false)
		h.Equal(t, "eligibility after "+tc.flag, node.SchedulingEligibility, tc.eligibility)
		h.Equal(t, "last drain after "+tc.flag, node.LastDrain.Status, api.DrainStatusCanceled)
	}
	h.Must(t, undisturbed(c, work)())
}

func TestStatusUpdatedAtMovesOnEligibilityAndDrainChanges(t *testing.T) {
	t.Parallel()
	c, n1 := startWithNode(t)
	startBatch(t, c)

	for _, step := range []struct {
		name   string
		change func()
	}{
		{"marking ineligible", func() { setEligible(t, c, n1, false) }},
		{"marking eligible", func() { setEligible(t, c, n1, true) }},
		{"starting a drain", func() { drain(t, c, n1, api.DrainSpec{Deadline: time.Hour}) }},
		{"cancelling the drain", func() { h.CLI(t, c, 0, "node", "drain", "-disable", "-yes", n1.NodeID) }},
	} {
		time.Sleep(time.Second) // the field counts whole seconds
		before := time.Now().Unix()
		step.change()
		if got := h.ReadNode(t, c, n1.NodeID).StatusUpdatedAt; got < before || got > time.Now().Unix() {
			t.Errorf("after %s at %d, StatusUpdatedAt is %d", step.name, before, got)
		}
	}
}
