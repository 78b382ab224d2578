//go:build linux

package core

import (
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestRegistrationIsRecordedAsAnEvaluation(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	reply := c.Submit(h.Spec{ID: "web", Count: 2, Job: "priority = 65"}.HCL())

	eval := c.WaitEval(reply.EvalID)
	h.Equal(t, "status", eval.Status, "complete")
	h.Equal(t, "job", eval.JobID, "web")
	h.Equal(t, "type", eval.Type, "service")
	h.Equal(t, "priority", eval.Priority, 65)
	h.Equal(t, "trigger", eval.TriggeredBy, "job-register")
	h.Equal(t, "groups that failed", len(eval.FailedTGAllocs), 0)
	h.Equal(t, "blocked evaluation", eval.BlockedEval, "")

	placed, _, err := c.API.Evaluations().Allocations(eval.ID, nil)
	h.Must(t, err)
	h.Equal(t, "its allocations", h.AllocIDs(placed), h.AllocIDs(c.WaitAllocs("web", "running", 2)))

	ofJob, _, err := c.API.Jobs().Evaluations("web", nil)
	h.Must(t, err)
	h.Equal(t, "listed under the job", slices.ContainsFunc(ofJob, func(e *api.Evaluation) bool { return e.ID == eval.ID }), true)
	byPrefix, _, err := c.API.Evaluations().PrefixList(eval.ID[:8])
	h.Must(t, err)
	h.Equal(t, "evaluations with its prefix", len(byPrefix), 1)
}

func TestJobThatDoesNotFitWaitsUntilCapacityIsFreed(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "first", Memory: 3000}.HCL())
	c.WaitAllocs("first", "running", 1)

	eval := c.WaitEval(c.Submit(h.Spec{ID: "second", Memory: 2000}.HCL()).EvalID)
	failure := eval.FailedTGAllocs["g"]
	if failure == nil {
		t.Fatal("the evaluation reports no failed placement")
	}
	h.Equal(t, "nodes evaluated", failure.NodesEvaluated, 1)
	h.Equal(t, "nodes exhausted", failure.NodesExhausted, 1)
	h.Equal(t, "dimension", failure.DimensionExhausted, map[string]int{"memory": 1})
	h.Equal(t, "queued", eval.QueuedAllocations["g"], 1)
	h.Equal(t, "status of the follow-up", c.WaitEval(eval.BlockedEval).Status, "blocked")
	h.Equal(t, "job status", *h.ReadJob(t, c, "second").Status, "pending")
	h.Equal(t, "allocations", len(h.AllocsOf(t, c, "second")), 0)

	c.StopJob("first")
	c.WaitAllocs("second", "running", 1)
	h.Await(t, "status of the follow-up", "complete", func() string { return c.WaitEval(eval.BlockedEval).Status })
}
