//go:build linux

package scheduling

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	h "github.com/drover-project/drover/e2e/harness"
)

const (
	everyTwoSeconds = "*/2 * * * * * *"
	farFuture       = "0 0 0 1 1 * 2099"
)

func periodic(cron string, prohibitOverlap bool) string {
	return fmt.Sprintf("periodic {\n crons = [%q]\n prohibit_overlap = %t\n}\n", cron, prohibitOverlap)
}

func TestPeriodicJobLaunchesChildrenOnScheduleUntilStopped(t *testing.T) {
	t.Parallel()
	c := startWithNodes(t, "a")
	reply := c.Submit(h.Spec{ID: "tick", Type: "batch", Job: periodic(everyTwoSeconds, false)}.HCL())
	h.Equal(t, "evaluation of the parent", reply.EvalID, "")
	h.Await(t, "two children", true, func() bool { return len(childrenOf(t, c, "tick")) >= 2 })
	h.Equal(t, "status of the parent", *h.ReadJob(t, c, "tick").Status, "running")

	for _, child := range childrenOf(t, c, "tick")[:2] {
		h.Equal(t, "parent", child.ParentID, "tick")
		launch, err := strconv.Atoi(strings.TrimPrefix(child.ID, "tick/periodic-"))
		h.Must(t, err)
		h.Equal(t, "launched on an even second", launch%2, 0)
		c.WaitAllocs(child.ID, "running", 1)
	}
	h.Equal(t, "allocations of the parent", len(h.AllocsOf(t, c, "tick")), 0)

	c.StopJob("tick")
	launched := len(childrenOf(t, c, "tick"))
	h.Throughout(t, 5*time.Second, func() error {
		// One launch may have been under way.
		return h.Differs("stopped launching", len(childrenOf(t, c, "tick")) <= launched+1, true)
	})
}

func TestPeriodicJobCanBeForcedToLaunch(t *testing.T) {
	t.Parallel()
	c := startWithNodes(t, "a")
	job := h.Spec{ID: "rare", Type: "batch", Mock: quickExit, Job: periodic(farFuture, false)}
	h.Equal(t, "planned launch", plan(t, c, job).NextPeriodicLaunch.UTC(), time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC))
	c.Submit(job.HCL())
	h.Equal(t, "children at first", len(childrenOf(t, c, "rare")), 0)

	evalID, _, err := c.API.Jobs().PeriodicForce("rare", nil)
	h.Must(t, err)
	child := c.WaitEval(evalID).JobID
	h.Equal(t, "parent", *h.ReadJob(t, c, child).ParentID, "rare")
	c.WaitAllocs(child, "complete", 1)
	h.Await(t, "dead children in the summary", 1, func() int64 {
		summary, _, err := c.API.Jobs().Summary("rare", nil)
		h.Must(t, err)
		return summary.Children.Dead
	})

	_, _, err = c.API.Jobs().Register(c.Parse(h.Spec{ID: "web", Job: periodic(farFuture, false)}.HCL()), nil)
	h.Refused(t, err, "periodic")
}

func TestProhibitOverlapHoldsLaunchesBackWhileAChildRuns(t *testing.T) {
	t.Parallel()
	c := startWithNodes(t, "a")
	c.Submit(h.Spec{ID: "slow", Type: "batch", Job: periodic(everyTwoSeconds, true)}.HCL())
	children := func() int { return len(childrenOf(t, c, "slow")) }
	h.Await(t, "children", 1, children)
	first := childrenOf(t, c, "slow")[0].ID
	c.WaitAllocs(first, "running", 1)
	h.Throughout(t, 5*time.Second, func() error { return h.Differs("children", children(), 1) })

	c.StopJob(first)
	h.Await(t, "children after the first ended", 2, children)
}
