//go:build linux

package scheduling

import (
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func allowServicePreemption(config *api.SchedulerConfiguration) {
	config.PreemptionConfig.ServiceSchedulerEnabled = true
}

func TestPreemptedAllocationIsEvictedAndLaterReplaced(t *testing.T) {
	t.Parallel()
	c := startWithNodes(t, "a")
	configureScheduler(t, c, allowServicePreemption)
	c.Submit(h.Spec{ID: "low", Memory: 3000, Job: priority(20)}.HCL())
	victimID := c.WaitAllocs("low", "running", 1)[0].ID

	c.Submit(h.Spec{ID: "high", Memory: 2000, Job: priority(80)}.HCL())
	winner := c.Alloc(c.WaitAllocs("high", "running", 1)[0].ID)
	h.Equal(t, "preempted by the winner", winner.PreemptedAllocations, []string{victimID})

	c.WaitAllocs("low", "complete", 1)
	victim := c.Alloc(victimID)
	h.Equal(t, "desired status", victim.DesiredStatus, "evict")
	h.Equal(t, "preempted by", victim.PreemptedByAllocation, winner.ID)
	h.Equal(t, "job ID", victim.JobID, "low")
	h.Equal(t, "embedded job", *victim.Job.ID, "low")
	h.Equal(t, "priority of the embedded job", *victim.Job.Priority, 20)
	h.Equal(t, "memory in the embedded job", *victim.Job.TaskGroups[0].Tasks[0].Resources.MemoryMB, 3000)

	c.StopJob("high")
	replacement := c.Alloc(c.WaitAllocs("low", "running", 1)[0].ID)
	h.Equal(t, "is a new allocation", replacement.ID != victimID, true)
	h.Equal(t, "job of the replacement", *replacement.Job.ID, "low")
}

func TestPreemptionNeedsAPriorityGapOfTen(t *testing.T) {
	t.Parallel()
	c := startWithNodes(t, "a")
	configureScheduler(t, c, allowServicePreemption)
	c.Submit(h.Spec{ID: "sitting", Memory: 3000, Job: priority(50)}.HCL())
	id := c.WaitAllocs("sitting", "running", 1)[0].ID

	h.Equal(t, "nodes at a gap of 9", nodesFor(t, c, h.Spec{ID: "close", Memory: 3000, Job: priority(59)}), nil)
	h.Equal(t, "desired status", c.Alloc(id).DesiredStatus, "run")
	c.StopJob("close")
	h.Equal(t, "nodes at a gap of 10", nodesFor(t, c, h.Spec{ID: "far", Memory: 3000, Job: priority(60)}), []string{"a"})
	h.Equal(t, "desired status", c.Alloc(id).DesiredStatus, "evict")
}

func TestByDefaultOnlySystemJobsPreemptAndTheLowestPriorityGoesFirst(t *testing.T) {
	t.Parallel()
	c := startWithNodes(t, "a")
	c.Submit(h.Spec{ID: "middle", Memory: 1800, Job: priority(30)}.HCL())
	c.Submit(h.Spec{ID: "lowest", Memory: 1800, Job: priority(10)}.HCL())
	middle, lowest := c.WaitAllocs("middle", "running", 1)[0], c.WaitAllocs("lowest", "running", 1)[0]

	for _, kind := range []string{"service", "batch"} {
		h.Equal(t, "nodes for a "+kind+" job", nodesFor(t, c, h.Spec{ID: kind, Type: kind, Memory: 1500, Job: priority(90)}), nil)
		c.StopJob(kind)
	}

	c.Submit(h.Spec{ID: "agent", Type: "system", Memory: 1500, Job: priority(90)}.HCL())
	h.Equal(t, "preempted", c.Alloc(c.WaitAllocs("agent", "running", 1)[0].ID).PreemptedAllocations, []string{lowest.ID})
	h.Equal(t, "desired status of the other", c.Alloc(middle.ID).DesiredStatus, "run")
}
