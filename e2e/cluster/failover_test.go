//go:build linux

package cluster

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestEveryAcknowledgedJobSurvivesKillingTheLeaderAmidWrites(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	leader, followers := h.AwaitLeader(t, c.Servers)
	job := c.Parse(service("template", 0))

	acks := make(chan string, 1000)
	go func() {
		defer close(acks)
		for i := range cap(acks) {
			job.ID = new(fmt.Sprintf("job-%d", i))
			if _, _, err := leader.API.Jobs().Register(job, nil); err != nil {
				return
			}
			acks <- *job.ID
		}
	}()
	var acknowledged []string
	for id := range acks {
		if acknowledged = append(acknowledged, id); len(acknowledged) == 30 {
			leader.Kill()
		}
	}
	if len(acknowledged) < 30 {
		t.Fatalf("a healthy leader refused write %d", len(acknowledged)+1)
	}

	successor, _ := h.AwaitLeader(t, followers)
	successor.Submit(service("after", 0))
	stored, err := jobIDs(successor, nil)
	h.Must(t, err)
	for _, id := range acknowledged {
		if !slices.Contains(stored, id) {
			t.Errorf("%s was acknowledged and is gone", id)
		}
	}
}

func TestAllocationsAreUntouchedByALeaderChange(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	node := c.AddNode("n1")
	c.Submit(service("app", 3))
	before := c.WaitAllocs("app", "running", 3)

	h.KillLeader(t, c)
	c.Submit(service("later", 1))
	c.WaitAllocs("later", "running", 1)
	h.Throughout(t, 3*time.Second, untouched(c.Agent, "app", before))
	h.Must(t, nodeIs(c.Agent, node, "ready")())
}

func TestDeploymentInProgressFinishesUnderANewLeader(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	c.AddNode("n1")
	c.Submit(release("app", "a", 3))
	h.Eventually(t, deployed(c.Agent, "app", 0))
	c.Submit(release("app", "b", 3, `update { min_healthy_time = "2s" }`))
	c.WaitAllocs("app", "complete", 1)

	h.KillLeader(t, c)
	h.Eventually(t, deployed(c.Agent, "app", 1))
	for _, alloc := range c.WaitAllocs("app", "running", 3) {
		h.Equal(t, "version of "+alloc.Name, alloc.JobVersion, 1)
	}
	all, err := c.Allocs("app", "")
	h.Must(t, err)
	h.Equal(t, "allocations ever placed", len(all), 6)
}

func TestDrainInProgressFinishesUnderANewLeader(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	n1 := c.AddNode("n1")
	c.Submit(service("app", 3, `
migrate {
  health_check     = "task_states"
  min_healthy_time = "2s"
}`))
	h.Eventually(t, deployed(c.Agent, "app", 0))
	c.AddNode("n2")
	_, err := c.API.Nodes().UpdateDrain(n1.NodeID, &api.DrainSpec{Deadline: time.Hour}, false, nil)
	h.Must(t, err)
	c.WaitAllocs("app", "complete", 1)

	h.KillLeader(t, c)
	h.Eventually(t, placed(c.Agent, "app", map[string]int{"running on n2": 3}))
	h.Eventually(t, func() error {
		info, _, err := c.API.Nodes().Info(n1.NodeID, nil)
		if err == nil && (info.Drain || info.SchedulingEligibility != "ineligible") {
			err = fmt.Errorf("n1 is %s, draining: %v", info.SchedulingEligibility, info.Drain)
		}
		return err
	})
}

func TestClusterResumesAfterAllServersAreKilled(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	c.AddNode("n1")
	c.Submit(service("app", 2))
	before := c.WaitAllocs("app", "running", 2)
	last := c.Submit(service("last", 0))

	for _, server := range c.Servers {
		server.Kill()
	}
	for _, server := range c.Servers {
		server.Start()
	}
	h.AwaitLeader(t, c.Servers)
	h.Eventually(t, hasJobs(c.Agent, nil, "app", "last"))

	if next := c.Submit(service("next", 1)); next.JobModifyIndex <= last.JobModifyIndex {
		t.Errorf("the index went from %d back to %d", last.JobModifyIndex, next.JobModifyIndex)
	}
	c.WaitAllocs("next", "running", 1)
	h.Must(t, untouched(c.Agent, "app", before)())
}
