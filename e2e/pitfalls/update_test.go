//go:build linux

package pitfalls

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

var quickUpdate = h.Block("update", "max_parallel = 9", `min_healthy_time = "200ms"`)

func TestChangedRestartPolicyGovernsTheNextCrash(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	crash := h.NewGate(t)
	allowing := func(attempts int) string {
		restart := h.Block("restart", fmt.Sprint("attempts = ", attempts), `delay = "1s"`, `interval = "1h"`, `mode = "fail"`)
		return job("web", group("g", 1, quickUpdate, restart, h.NoReschedule, shellTask(crash.Wait()+"; exit 1")))
	}
	deploy(t, c, allowing(2), "successful")
	deploy(t, c, allowing(0), "successful")

	crash.Open(t)
	h.Equal(t, "restarts", c.WaitAllocs("web", "failed", 1)[0].TaskStates["t"].Restarts, 0)
}

func TestScalingDownGivesUpAFailedAllocationBeforeAHealthyOne(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	crash := h.NewGate(t)
	later := h.Block("reschedule", `delay = "1h"`, `delay_function = "constant"`, "unlimited = true")
	script := `if [ $NOMAD_ALLOC_INDEX = 2 ]; then ` + crash.Wait() + `; exit 1; fi; ` + idle
	deploy(t, c, job("web", group("g", 3, quickUpdate, h.NoRestart, later, shellTask(script))), "successful")
	crash.Open(t)
	c.WaitAllocs("web", "failed", 1)
	healthy, err := running(c, "web")()
	h.Must(t, err)

	reply, _, err := c.API.Jobs().Scale("web", "g", new(2), "", false, nil, nil)
	h.Must(t, err)
	c.WaitEval(reply.EvalID)
	h.Throughout(t, settle, h.Is("running allocations", running(c, "web"), healthy))
}

func TestPausedDeploymentOutlastsItsProgressDeadline(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	const deadline = 10 * time.Second
	update := h.Block("update", "max_parallel = 1", `min_healthy_time = "1s"`, `healthy_deadline = "9s"`, fmt.Sprintf("progress_deadline = %q", deadline))
	deploy(t, c, job("web", group("g", 5, quickUpdate, mockTask(release(1)))), "successful")
	id := deploy(t, c, job("web", group("g", 5, update, mockTask(release(2)))), "running").ID
	status := func() (string, error) {
		d, _, err := c.API.Deployments().Info(id, nil)
		if err != nil {
			return "", err
		}
		return d.Status, nil
	}

	_, _, err := c.API.Deployments().Pause(id, true, nil)
	h.Must(t, err)
	h.Throughout(t, deadline+settle, h.Is("deployment", status, "paused"))
	_, _, err = c.API.Deployments().Pause(id, false, nil)
	h.Must(t, err)
	h.Eventually(t, h.Is("deployment", status, "successful"))
}

func TestSystemJobRollsOutToEveryNodeAfterAFailedVersion(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.AddNode("n2")
	c.AddNode("n3")
	agent := func(task string) string {
		update := h.Block("update", "max_parallel = 1", `min_healthy_time = "200ms"`, `healthy_deadline = "19s"`, `progress_deadline = "20s"`)
		return job("agent", `type = "system"`, group("g", 1, update, h.NoRestart, task))
	}
	deploy(t, c, agent(mockTask(release(1))), "successful")
	deploy(t, c, agent(rawTask(`command = "/no/such/program"`)), "failed")

	c.Submit(agent(mockTask(release(3))))
	h.Eventually(t, h.Is("job versions running", func() (versions []uint64, err error) {
		allocs, err := c.Allocs("agent", "running")
		for _, alloc := range allocs {
			versions = append(versions, alloc.JobVersion)
		}
		return versions, err
	}, []uint64{2, 2, 2}))
}

// deploy submits a job file and waits until its deployment has the given status.
func deploy(t *testing.T, c *h.Cluster, hcl, status string) *api.Deployment {
	t.Helper()
	c.Submit(hcl)
	job := h.ReadJob(t, c, *c.Parse(hcl).ID)
	var d *api.Deployment
	h.Eventually(t, func() (err error) {
		d, _, err = c.API.Jobs().LatestDeployment(*job.ID, nil)
		if d == nil || d.JobVersion != *job.Version || d.Status != status {
			return errors.Join(fmt.Errorf("want a %s deployment of version %d, got %+v", status, *job.Version, d), err)
		}
		return err
	})
	return d
}

// running reads the sorted IDs of a job's allocations that run and are meant to.
func running(c *h.Cluster, jobID string) func() ([]string, error) {
	return func() (ids []string, err error) {
		allocs, err := c.Allocs(jobID, "running")
		for _, alloc := range allocs {
			if alloc.DesiredStatus == "run" {
				ids = append(ids, alloc.ID)
			}
		}
		slices.Sort(ids)
		return ids, err
	}
}

func TestJobStatusShowsThatATaskKeepsRestarting(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	restart := h.Block("restart", "attempts = 1000", `delay = "1s"`, `interval = "24h"`)
	crash := h.NewGate(t)
	deploy(t, c, job("web", group("g", 1, quickUpdate, restart, shellTask(crash.Wait()+"; sleep 2; exit 1"))), "successful")
	id := c.WaitAllocs("web", "running", 1)[0].ID

	crash.Open(t)
	h.Eventually(t, h.Is("restarted twice", func() (bool, error) { return c.Alloc(id).TaskStates["t"].Restarts >= 2, nil }, true))
	h.Must(t, matches(h.CLI(t, c, 0, "job", "status", "web"), "restart|crash"))
}
