//go:build linux

package rules

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// startThree starts a node of 4000 MHz and three servers, any one of which may fail.
func startThree(t *testing.T) *h.Cluster {
	t.Helper()
	c := h.StartThree(t)
	c.AddNode("n1")
	return c
}

func in(namespace string) string { return fmt.Sprintf("namespace = %q\n", namespace) }

// running returns a reader of how many allocations of a job run and are meant to.
func running(t *testing.T, c *h.Cluster, id string) func() int {
	return func() int {
		allocs, _, err := c.API.Allocations().List(&api.QueryOptions{Namespace: "*"})
		h.Must(t, err)
		return len(slices.DeleteFunc(allocs, func(a *api.AllocationListStub) bool {
			return a.JobID != id || a.ClientStatus != api.AllocClientStatusRunning || a.DesiredStatus != api.AllocDesiredStatusRun
		}))
	}
}

func jobFile(t *testing.T, job h.Spec) string { return h.WriteFile(t, job.ID+".nomad.hcl", job.HCL()) }
