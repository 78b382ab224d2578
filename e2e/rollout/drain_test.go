//go:build linux

package rollout

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDrainMigratesNoMoreThanMaxParallelAtATime(t *testing.T) {
	t.Parallel()
	const minHealthyTime = 2 * time.Second
	c, n1 := startWithNode(t)
	deploy(t, c, job("app", group("web", 5, update(briefly), migrate(2, minHealthyTime.String()), task("a"))))
	original := c.WaitAllocs("app", "running", 5)
	n2 := c.AddNode("n2")

	drain(t, c, n1, api.DrainSpec{Deadline: time.Hour})
	mostOut := 0
	h.Eventually(t, func() error {
		allocs, err := c.Allocs("app", "running")
		h.Must(t, err)
		serving := 0
		for _, alloc := range allocs {
			settled := alloc.NodeID == n1.NodeID || time.Since(alloc.TaskStates["t"].StartedAt) >= minHealthyTime
			if alloc.DesiredStatus == "run" && settled {
				serving++
			}
		}
		mostOut = max(mostOut, 5-serving)
		return runningOn(c, "app", map[string]int{"n2": 5})()
	})
	h.Equal(t, "most allocations out of service at once", mostOut, 2)
	waitDrained(t, c, n1)
	for _, old := range original {
		replacement := c.Alloc(c.Alloc(old.ID).NextAllocation)
		h.Equal(t, "name of the replacement", replacement.Name, old.Name)
		h.Equal(t, "node of the replacement", replacement.NodeID, n2.NodeID)
	}
}

func TestDrainLetsBatchWorkFinishAndStopsSystemJobsLast(t *testing.T) {
	t.Parallel()
	c, n1 := startWithNode(t)
	daemon := startSystem(c)
	work, finish := startBatch(t, c)

	drain(t, c, n1, api.DrainSpec{Deadline: time.Hour})
	h.Throughout(t, 3*time.Second, undisturbed(c, work))
	h.Must(t, undisturbed(c, daemon)())
	h.Equal(t, "draining", h.ReadNode(t, c, n1.NodeID).Drain, true)

	finish()
	waitDrained(t, c, n1)
	h.Eventually(t, stopped(c, daemon))
	h.Equal(t, "completed work", h.AllocIDs(c.WaitAllocs("work", "complete", 1)), []string{work})
	h.Equal(t, "work failed", c.Alloc(work).TaskStates["t"].Failed, false)
}

func TestDrainStopsBatchWorkAtTheDeadline(t *testing.T) {
	t.Parallel()
	c, n1 := startWithNode(t)
	work, _ := startBatch(t, c)

	began := time.Now()
	drain(t, c, n1, api.DrainSpec{Deadline: 4 * time.Second})
	h.Eventually(t, stopped(c, work))
	if took := time.Since(began); took < 4*time.Second {
		t.Errorf("the work was stopped after %v, before the deadline", took)
	}
	waitDrained(t, c, n1)
}

func TestDrainWithIgnoreSystemLeavesSystemJobsRunning(t *testing.T) {
	t.Parallel()
	c, n1 := startWithNode(t)
	daemon := startSystem(c)
	deploy(t, c, job("app", group("web", 1, update(briefly), task("a"))))
	web := c.WaitAllocs("app", "running", 1)[0].ID

	h.CLI(t, c, 0, "node", "drain", "-enable", "-ignore-system", "-yes", n1.NodeID)
	waitDrained(t, c, n1)
	h.Eventually(t, stopped(c, web))
	h.Throughout(t, 2*time.Second, undisturbed(c, daemon))
}

func TestForcedDrainStopsEverythingWithoutWaiting(t *testing.T) {
	t.Parallel()
	c, n1 := startWithNode(t)
	daemon := startSystem(c)
	work, _ := startBatch(t, c)
	deploy(t, c, job("app", group("web", 3, update(briefly), migrate(1, forever), task("a"))))
	c.AddNode("n2")

	h.CLI(t, c, 0, "node", "drain", "-enable", "-force", "-detach", "-yes", n1.NodeID)
	h.Eventually(t, runningOn(c, "app", map[string]int{"n2": 3}))
	h.Eventually(t, stopped(c, work))
	h.Eventually(t, stopped(c, daemon))
	waitDrained(t, c, n1)
}
