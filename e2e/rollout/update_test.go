//go:build linux

package rollout

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestFirstDeploymentSucceedsAfterMinHealthyTimeAndMarksTheVersionStable(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	submitted := time.Now()
	d := deploy(t, c, job("app", group("web", 3, update("3s"), task("a"))))
	if took := time.Since(submitted); took < 3*time.Second {
		t.Errorf("the deployment succeeded after %v, before min_healthy_time", took)
	}

	state := d.TaskGroups["web"]
	h.Equal(t, "desired", state.DesiredTotal, 3)
	h.Equal(t, "placed", state.PlacedAllocs, 3)
	h.Equal(t, "healthy", state.HealthyAllocs, 3)
	h.Equal(t, "unhealthy", state.UnhealthyAllocs, 0)
	h.Equal(t, "stable", *h.ReadJob(t, c, "app").Stable, true)

	allocs, _, err := c.API.Deployments().Allocations(d.ID, nil)
	h.Must(t, err)
	h.Equal(t, "allocations of the deployment", h.AllocIDs(allocs), h.AllocIDs(c.WaitAllocs("app", "running", 3)))
	for _, alloc := range allocs {
		h.Equal(t, "health of "+alloc.Name, isHealthy(alloc), true)
		h.Equal(t, "deployment of "+alloc.Name, c.Alloc(alloc.ID).DeploymentID, d.ID)
	}
}

func TestRollingUpdateNeverExceedsMaxParallel(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	deploy(t, c, job("app", group("web", 5, update(briefly), task("a"))))
	c.Submit(job("app", group("web", 5, update("2s", "max_parallel = 2"), task("b"))))

	mostOut := 0
	h.Eventually(t, func() error {
		allocs, err := c.Allocs("app", "")
		h.Must(t, err)
		serving := 0
		for _, alloc := range allocs {
			if alloc.DesiredStatus == "run" && isHealthy(alloc) {
				serving++
			}
		}
		mostOut = max(mostOut, 5-serving)
		_, err = checkDeployment(c, "app", 1, "successful")
		return err
	})
	h.Equal(t, "most allocations out of service at once", mostOut, 2)
	h.Eventually(t, running(c, "app", census{"web@1": 5}))

	var names []string
	for _, alloc := range c.WaitAllocs("app", "running", 5) {
		names = append(names, alloc.Name)
	}
	slices.Sort(names)
	h.Equal(t, "names", names, []string{"app.web[0]", "app.web[1]", "app.web[2]", "app.web[3]", "app.web[4]"})
}

func TestNewerVersionCancelsTheRunningDeployment(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	deploy(t, c, job("app", group("web", 2, update(briefly), task("a"))))
	c.Submit(job("app", group("web", 2, update(forever), task("b"))))
	h.Eventually(t, running(c, "app", census{"web@0": 1, "web@1": 1}))

	last := deploy(t, c, job("app", group("web", 2, update(briefly), task("c"))))
	waitDeployment(t, c, "app", 1, "cancelled")
	h.Eventually(t, running(c, "app", census{"web@2": 2}))
	latest, _, err := c.API.Jobs().LatestDeployment("app", nil)
	h.Must(t, err)
	h.Equal(t, "latest deployment", latest.ID, last.ID)
}

func TestPausedDeploymentReplacesNothingUntilResumed(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	deploy(t, c, job("app", group("web", 3, update(briefly), task("a"))))
	c.Submit(job("app", group("web", 3, update("3s"), task("b"))))
	d := waitDeployment(t, c, "app", 1, "running")

	_, _, err := c.API.Deployments().Pause(d.ID, true, nil)
	h.Must(t, err)
	waitDeployment(t, c, "app", 1, "paused")
	oneReplaced := running(c, "app", census{"web@0": 2, "web@1": 1})
	h.Eventually(t, oneReplaced)
	h.Throughout(t, 5*time.Second, oneReplaced)

	h.CLI(t, c, 0, "deployment", "resume", "-detach", d.ID)
	waitDeployment(t, c, "app", 1, "successful")
	h.Eventually(t, running(c, "app", census{"web@1": 3}))
}

func TestUnplaceableGroupDoesNotHoldBackTheUpdateOfAnother(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	release := func(name string) string {
		return job("app",
			group("stuck", 1, unplaceable, update(briefly), task(name)),
			group("web", 3, update(briefly, "max_parallel = 1"), task(name)))
	}
	c.Submit(release("a"))
	waitHealthy(t, c, "app", 0, "web", 3)
	h.Eventually(t, func() error {
		evals, _, err := c.API.Jobs().Evaluations("app", nil)
		if !slices.ContainsFunc(evals, func(e *api.Evaluation) bool { return e.Status == "blocked" }) {
			return fmt.Errorf("no blocked evaluation (error: %w)", err)
		}
		return nil
	})

	c.Submit(release("b"))
	d := waitHealthy(t, c, "app", 1, "web", 3)
	h.Eventually(t, running(c, "app", census{"web@1": 3}))
	h.Equal(t, "status while a group is unplaced", d.Status, "running")

	c.AddNode("n2")
	waitDeployment(t, c, "app", 1, "successful")
	h.Eventually(t, running(c, "app", census{"stuck@1": 1, "web@1": 3}))
}
