//go:build linux

package rollout

import (
	"errors"
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func startWithNode(t *testing.T) (*h.Cluster, *h.Agent) {
	t.Helper()
	c := h.Start(t)
	return c, c.AddNode("n1")
}

func job(id string, body ...string) string {
	return h.Block(fmt.Sprintf("job %q", id), body...)
}

func group(name string, count int, body ...string) string {
	return h.Block(fmt.Sprintf("group %q", name), append(body, fmt.Sprintf("count = %d", count))...)
}

func update(minHealthyTime string, settings ...string) string {
	return h.Block("update", append(settings, `health_check = "task_states"`, fmt.Sprintf("min_healthy_time = %q", minHealthyTime))...)
}

const (
	briefly = "200ms"
	// An allocation that must stay up this long never turns healthy within a test.
	forever = "4m"
	// With no progress deadline, the first unhealthy allocation fails a deployment.
	failFast = `progress_deadline = "0s"`
)

var (
	small       = h.Block("resources", "cpu = 20", "memory = 16") + h.Block("logs", "disabled = true")
	unplaceable = h.Block("constraint", `attribute = "${node.unique.name}"`, `value = "n2"`)
)

// task runs until it is stopped. A change of release replaces its allocations.
func task(release string) string {
	return h.Block(`task "t"`, `driver = "mock_driver"`, small,
		h.Block("config", `run_for = "1h"`),
		h.Block("env", fmt.Sprintf("RELEASE = %q", release)))
}

func crashingTask() string {
	return h.NoRestart +
		h.Block(`task "t"`, `driver = "mock_driver"`, small, h.Block("config", `start_error = "broken"`))
}

func releaseOf(job *api.Job) string {
	return job.TaskGroups[0].Tasks[0].Env["RELEASE"]
}

func deploymentOf(c *h.Cluster, jobID string, version uint64) (*api.Deployment, error) {
	all, _, err := c.API.Jobs().Deployments(jobID, false, nil)
	for _, d := range all {
		if d.JobVersion == version {
			return d, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("version %d of %s has no deployment", version, jobID), err)
}

func checkDeployment(c *h.Cluster, jobID string, version uint64, status string) (*api.Deployment, error) {
	d, err := deploymentOf(c, jobID, version)
	if err == nil && d.Status != status {
		err = fmt.Errorf("deployment of version %d is %s (%s), want %s", version, d.Status, d.StatusDescription, status)
	}
	return d, err
}

func waitDeployment(t *testing.T, c *h.Cluster, jobID string, version uint64, status string) *api.Deployment {
	t.Helper()
	var d *api.Deployment
	h.Eventually(t, func() (err error) {
		d, err = checkDeployment(c, jobID, version, status)
		return err
	})
	return d
}

// deploy submits a job file and waits until that version has rolled out.
func deploy(t *testing.T, c *h.Cluster, hcl string) *api.Deployment {
	t.Helper()
	c.Submit(hcl)
	id := *c.Parse(hcl).ID
	return waitDeployment(t, c, id, *h.ReadJob(t, c, id).Version, "successful")
}

func waitHealthy(t *testing.T, c *h.Cluster, jobID string, version uint64, group string, n int) *api.Deployment {
	t.Helper()
	var d *api.Deployment
	h.Eventually(t, func() (err error) {
		if d, err = deploymentOf(c, jobID, version); err != nil {
			return err
		}
		if state := d.TaskGroups[group]; state == nil || state.HealthyAllocs != n {
			return fmt.Errorf("group %s is at %+v, want %d healthy", group, state, n)
		}
		return nil
	})
	return d
}

// census counts allocations by group and job version, as in "web@1".
type census map[string]int

// running passes when the job's live allocations are exactly these, all running and meant to be.
func running(c *h.Cluster, jobID string, want census) func() error {
	return func() error {
		allocs, err := c.Allocs(jobID, "")
		got := census{}
		for _, alloc := range allocs {
			key := fmt.Sprintf("%s@%d", alloc.TaskGroup, alloc.JobVersion)
			if alloc.ClientStatus == "running" && alloc.DesiredStatus == "run" {
				got[key]++
			} else if alloc.ClientStatus == "running" || alloc.ClientStatus == "pending" {
				got[key+" in transit"]++
			}
		}
		if err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
			err = fmt.Errorf("job %s runs %v, want %v", jobID, got, want)
		}
		return err
	}
}

func isHealthy(alloc *api.AllocationListStub) bool {
	status := alloc.DeploymentStatus
	return status != nil && status.Healthy != nil && *status.Healthy
}
