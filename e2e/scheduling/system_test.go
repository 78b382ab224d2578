//go:build linux

package scheduling

import (
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestSystemJobRunsOnceOnEveryMatchingNodeIncludingNewOnes(t *testing.T) {
	t.Parallel()
	c := startWithNodes(t, "a", "skipped")
	c.Submit(h.Spec{ID: "agent", Type: "system", Job: constraint("${node.unique.name}", "!=", "skipped")}.HCL())
	h.Equal(t, "nodes", nodeNames(c.WaitAllocs("agent", "running", 1)), []string{"a"})

	c.AddNode("b")
	c.WaitAllocs("agent", "running", 2)
	reevaluate(t, c, "agent")
	h.Equal(t, "nodes after one joined", nodeNames(h.AllocsOf(t, c, "agent")), []string{"a", "b"})

	c.StopJob("agent")
	c.WaitAllocs("agent", "complete", 2)
}

func TestSysbatchJobCompletesOnceOnEveryNode(t *testing.T) {
	t.Parallel()
	c := startWithNodes(t, "a", "b")
	c.Submit(h.Spec{ID: "sweep", Type: "sysbatch", Mock: quickExit}.HCL())
	c.WaitAllocs("sweep", "complete", 2)
	h.Await(t, "job status", "dead", func() string { return *h.ReadJob(t, c, "sweep").Status })

	reevaluate(t, c, "sweep")
	h.Equal(t, "nodes", nodeNames(h.AllocsOf(t, c, "sweep")), []string{"a", "b"})
}

func TestFinishedBatchJobRunsAgainOnlyWhenItChanges(t *testing.T) {
	t.Parallel()
	c := startWithNodes(t, "a")
	job := h.Spec{ID: "report", Type: "batch", Count: 2, Mock: quickExit}
	c.Submit(job.HCL())
	c.WaitAllocs("report", "complete", 2)

	reevaluate(t, c, "report")
	c.Submit(job.HCL())
	c.AddNode("b")
	h.Throughout(t, h.Settle, func() error { return h.Differs("allocations", len(h.AllocsOf(t, c, "report")), 2) })

	job.Task = `env { RUN = "2" }`
	c.Submit(job.HCL())
	c.WaitAllocs("report", "complete", 4)
}
