//go:build linux

package rollout

import (
	"slices"
	"testing"
	"time"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestCanariesRunBesideTheOldVersionUntilPromoted(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	release := func(name string) string {
		return job("app", group("web", 3, update(briefly, "canary = 1"), task(name)))
	}
	first := deploy(t, c, release("a"))
	h.Equal(t, "canaries of a new job", first.TaskGroups["web"].DesiredCanaries, 0)

	c.Submit(release("b"))
	waitHealthy(t, c, "app", 1, "web", 1)
	h.Throughout(t, 2*time.Second, running(c, "app", census{"web@0": 3, "web@1": 1}))
	state := waitDeployment(t, c, "app", 1, "running").TaskGroups["web"]
	h.Equal(t, "desired canaries", state.DesiredCanaries, 1)
	h.Equal(t, "promoted", state.Promoted, false)
	if len(state.PlacedCanaries) != 1 {
		t.Fatalf("placed canaries: %v", state.PlacedCanaries)
	}
	canary := state.PlacedCanaries[0]
	h.Equal(t, "marked as a canary", c.Alloc(canary).DeploymentStatus.Canary, true)

	h.CLI(t, c, 0, "job", "promote", "-detach", "app")
	d := waitDeployment(t, c, "app", 1, "successful")
	h.Equal(t, "promoted", d.TaskGroups["web"].Promoted, true)
	h.Eventually(t, running(c, "app", census{"web@1": 3}))
	h.Must(t, undisturbed(c, canary)())
	h.Equal(t, "marked as a canary after promotion", c.Alloc(canary).DeploymentStatus.Canary, false)
}

func TestAutoPromoteFinishesTheRolloutOnceCanariesAreHealthy(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	old := deploy(t, c, job("app", group("web", 3, update(briefly), task("a"))))
	submitted := time.Now()
	c.Submit(job("app", group("web", 3, update("2s", "canary = 2", "auto_promote = true"), task("b"))))

	h.Eventually(t, func() error {
		allocs, _, err := c.API.Deployments().Allocations(old.ID, nil)
		h.Must(t, err)
		for _, alloc := range allocs {
			if alloc.DesiredStatus != "run" && time.Since(submitted) < 2*time.Second {
				t.Fatalf("%s was stopped before a canary could be healthy", alloc.Name)
			}
		}
		_, err = checkDeployment(c, "app", 1, "successful")
		return err
	})
	state := waitDeployment(t, c, "app", 1, "successful").TaskGroups["web"]
	h.Equal(t, "promoted", state.Promoted, true)
	h.Equal(t, "canaries", len(state.PlacedCanaries), 2)
	h.Eventually(t, running(c, "app", census{"web@1": 3}))
}

func TestPromotingOneGroupLeavesTheOtherWaiting(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	release := func(name string) string {
		return job("app", update(briefly, "canary = 1"), group("api", 2, task(name)), group("web", 2, task(name)))
	}
	deploy(t, c, release("a"))
	c.Submit(release("b"))
	waitHealthy(t, c, "app", 1, "api", 1)
	d := waitHealthy(t, c, "app", 1, "web", 1)

	_, _, err := c.API.Deployments().PromoteGroups(d.ID, []string{"api"}, nil)
	h.Must(t, err)
	d = waitHealthy(t, c, "app", 1, "api", 2)
	halfway := running(c, "app", census{"api@1": 2, "web@0": 2, "web@1": 1})
	h.Eventually(t, halfway)
	h.Throughout(t, time.Second, halfway)
	h.Equal(t, "api promoted", d.TaskGroups["api"].Promoted, true)
	h.Equal(t, "web promoted", d.TaskGroups["web"].Promoted, false)
	waitDeployment(t, c, "app", 1, "running")

	h.CLI(t, c, 0, "deployment", "promote", "-detach", "-group", "web", d.ID)
	waitDeployment(t, c, "app", 1, "successful")
	h.Eventually(t, running(c, "app", census{"api@1": 2, "web@1": 2}))
}

func TestBlueGreenPromotionKeepsTheCanariesAndStopsTheOldSet(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	release := func(name string) string {
		return job("app", group("web", 3, update(briefly, "canary = 3", "max_parallel = 1"), task(name)))
	}
	deploy(t, c, release("blue"))
	c.Submit(release("green"))
	d := waitHealthy(t, c, "app", 1, "web", 3)
	h.Must(t, running(c, "app", census{"web@0": 3, "web@1": 3})())

	_, _, err := c.API.Deployments().PromoteAll(d.ID, nil)
	h.Must(t, err)
	waitDeployment(t, c, "app", 1, "successful")
	h.Eventually(t, running(c, "app", census{"web@1": 3}))
	green := slices.Sorted(slices.Values(d.TaskGroups["web"].PlacedCanaries))
	h.Equal(t, "running allocations", h.AllocIDs(c.WaitAllocs("app", "running", 3)), green)
}
