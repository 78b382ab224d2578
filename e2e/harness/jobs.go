//go:build linux

package harness

import (
	"errors"
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// Parse has the agent parse a job file.
func (a *Agent) Parse(hcl string) *api.Job {
	a.t.Helper()
	job, err := a.API.Jobs().ParseHCL(hcl, false)
	Must(a.t, err)
	return job
}

// Submit parses and registers a job file.
func (a *Agent) Submit(hcl string) *api.JobRegisterResponse {
	a.t.Helper()
	reply, _, err := a.API.Jobs().Register(a.Parse(hcl), nil)
	Must(a.t, err)
	return reply
}

// Register is Submit for a subtest, to which it reports. It also gives the job's ID.
func Register(t *testing.T, c *Cluster, hcl string) (jobID, evalID string) {
	t.Helper()
	job, err := c.API.Jobs().ParseHCL(hcl, false)
	Must(t, err)
	reply, _, err := c.API.Jobs().Register(job, nil)
	Must(t, err)
	return *job.ID, reply.EvalID
}

// PurgeJob is StopJob that also removes the job's record.
func (a *Agent) PurgeJob(id string) {
	a.t.Helper()
	_, _, err := a.API.Jobs().Deregister(id, true, nil)
	Must(a.t, err)
}

// StopJob deregisters a job, and does not wait for its allocations.
func (a *Agent) StopJob(id string) {
	a.t.Helper()
	_, _, err := a.API.Jobs().Deregister(id, false, nil)
	Must(a.t, err)
}

// Allocs lists a job's allocations that have the given client status, or all for "".
func (a *Agent) Allocs(jobID, clientStatus string) ([]*api.AllocationListStub, error) {
	all, _, err := a.API.Jobs().Allocations(jobID, true, nil)
	var matching []*api.AllocationListStub
	for _, alloc := range all {
		if clientStatus == "" || alloc.ClientStatus == clientStatus {
			matching = append(matching, alloc)
		}
	}
	return matching, err
}

// WaitAllocs waits until exactly n of a job's allocations have the given client status.
func (a *Agent) WaitAllocs(jobID, clientStatus string, n int) []*api.AllocationListStub {
	a.t.Helper()
	var allocs []*api.AllocationListStub
	Eventually(a.t, func() (err error) {
		if allocs, err = a.Allocs(jobID, clientStatus); err == nil && len(allocs) != n {
			err = fmt.Errorf("job %s has %d %s allocations, want %d", jobID, len(allocs), clientStatus, n)
		}
		return err
	})
	return allocs
}

// WaitEval waits until an evaluation is no longer pending.
func (a *Agent) WaitEval(id string) *api.Evaluation {
	a.t.Helper()
	var eval *api.Evaluation
	Eventually(a.t, func() (err error) {
		if eval, _, err = a.API.Evaluations().Info(id, nil); err == nil && eval.Status == api.EvalStatusPending {
			err = fmt.Errorf("evaluation %s is pending", id)
		}
		return err
	})
	return eval
}

// Alloc reads one allocation whole.
func (a *Agent) Alloc(id string) *api.Allocation {
	a.t.Helper()
	alloc, _, err := a.API.Allocations().Info(id, nil)
	Must(a.t, err)
	return alloc
}

// Collect waits until a node has stopped an allocation and removed its folder.
func (a *Agent) Collect(alloc *api.Allocation) {
	a.t.Helper()
	Eventually(a.t, func() error {
		// The API client reports an error even when this succeeds.
		reply := a.API.Allocations().GC(alloc, nil)
		if _, _, err := a.API.AllocFS().Stat(alloc, "alloc", nil); err == nil {
			return errors.Join(fmt.Errorf("%s has not been collected", alloc.Name), reply)
		}
		return nil
	})
}
