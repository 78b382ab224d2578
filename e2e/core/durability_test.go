//go:build linux

package core

import (
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func crashServer(t *testing.T, c *h.Cluster) {
	t.Helper()
	c.Kill()
	restartServer(t, c)
}

func restartServer(t *testing.T, c *h.Cluster) {
	t.Helper()
	c.Start()
	h.Eventually(t, func() error {
		_, _, err := c.API.Jobs().List(nil)
		return err
	})
}

func TestAcknowledgedWritesSurviveAServerCrash(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.Submit(h.Spec{ID: "purged"}.HCL())
	c.PurgeJob("purged")
	c.Submit(h.Spec{ID: "web"}.HCL())
	last := c.Submit(h.Spec{ID: "web", Count: 2}.HCL())

	crashServer(t, c)
	jobs, _, err := c.API.Jobs().List(nil)
	h.Must(t, err)
	h.Equal(t, "jobs", jobIDs(jobs), []string{"web"})
	versions, _, _, err := c.API.Jobs().Versions("web", false, nil)
	h.Must(t, err)
	h.Equal(t, "versions", len(versions), 2)
	h.Equal(t, "job modify index", *h.ReadJob(t, c, "web").JobModifyIndex, last.JobModifyIndex)
	h.Equal(t, "indexes keep growing", c.Submit(h.Spec{ID: "next"}.HCL()).JobModifyIndex > last.JobModifyIndex, true)

	// The job was still waiting for a node when the server went down.
	c.AddNode("n1")
	c.WaitAllocs("web", "running", 2)
}

func TestTasksRunOnThroughAServerCrash(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	job := h.Spec{ID: "web", Script: "echo started; exec sleep 600"}
	c.Submit(job.HCL())
	id := c.WaitAllocs("web", "running", 1)[0].ID

	crashServer(t, c)
	job.Count = 2
	c.Submit(job.HCL())
	c.WaitAllocs("web", "running", 2)
	h.Equal(t, "allocations in all", len(h.AllocsOf(t, c, "web")), 2)
	h.Equal(t, "status of the first", c.Alloc(id).ClientStatus, "running")
	h.AwaitStdout(t, c, id, "started\n")
}
