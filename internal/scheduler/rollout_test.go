package scheduler

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// deployed starts a world in which a job runs, healthy, on n1.
func deployed(t *testing.T, body ...string) *world {
	w := worldOf(t, 1)
	w.submit("app", body...)
	w.run(model.Healthy)
	return w
}

func TestARollingUpdateWaitsForEachVerdict(t *testing.T) {
	w := deployed(t, group("g", 3, task(0)))
	w.submit("app", group("g", 3, task(1), block("update", "max_parallel = 2")))
	w.run(model.HealthUnknown)
	w.expect("g[0]@1 g[1]@1 g[2]@0")
	w.step(model.Healthy)
	w.expect("g[0]@1 g[1]@1 g[2]@1")
	w.expectDeployment("app", model.DeploymentRunning)
	w.run(model.Healthy)
	w.expectDeployment("app", model.DeploymentSuccessful)
}

func TestAReplacementThatFitsNowhereLeavesTheOldAllocationRunning(t *testing.T) {
	w := deployed(t, group("g", 1, task(0)))
	w.submit("app", group("g", 1, task(1, "memory = 9000")))
	w.expect("g[0]@0")
	w.addNode("n2", func(n *model.Node) { n.Total.MemoryMB = 9000 })
	w.expect("g[0]@1/n2")
}

func TestAPlanShowsTheFirstStepAndTheFailuresOfAll(t *testing.T) {
	w := deployed(t, group("g", 3, task(0, "memory = 1000")))
	plan := w.bench().Plan(w.parse("app", group("g", 3, task(1, "memory = 1800"))))
	if got, want := *plan.Updates["g"], (model.GroupUpdates{DestructiveUpdate: 1, Ignore: 2}); got != want {
		t.Errorf("updates: %+v, want %+v", got, want)
	}
	if failure := plan.Failures["g"]; failure == nil || failure.Queued() != 2 {
		t.Errorf("failure: %+v, want two that never fit", failure)
	}
}

func TestCountAndTaskChangeTogetherUnderCanaries(t *testing.T) {
	canaries := block("update", "canary = 2")
	w := deployed(t, group("g", 2, task(0), canaries))
	for release, count := range []int{5, 3, 7} {
		before := len(w.live())
		w.submit("app", group("g", count, task(release+1), canaries))
		w.run(model.Healthy)
		if got, want := len(w.live()), min(before, count)+2; got != want {
			t.Fatalf("%d run before the promotion, want %d", got, want)
		}
		w.promote("app")
		w.run(model.Healthy)
		var want []string
		for i := range count {
			want = append(want, fmt.Sprintf("g[%d]@%d", i, release+1))
		}
		w.expect(strings.Join(want, " "))
	}
}

func TestHealthyCanariesMayWaitBeyondTheProgressDeadline(t *testing.T) {
	w := deployed(t, group("g", 1, task(0)))
	w.submit("app", group("g", 1, task(1), block("update", "canary = 1")))
	w.run(model.Healthy)
	w.wait(time.Hour)
	w.expect("g[0]@0 g[0]@1*")
	w.promote("app")
	w.expectDeployment("app", model.DeploymentSuccessful)
	w.expect("g[0]@1")
}

func TestAfterAFailedCanaryADrainMovesTheOldVersion(t *testing.T) {
	w := deployed(t, group("g", 1, task(0)))
	w.submit("app", group("g", 1, task(1), block("update", "canary = 1")))
	w.run(model.Unhealthy)
	w.wait(11 * time.Minute)
	w.expectDeployment("app", model.DeploymentFailed)
	w.expect("g[0]@0")
	w.addNode("n2")
	w.drain("n1", time.Hour)
	w.expect("g[0]@0/n2")
}

func TestUnprovenCanariesLeaveADrainingNodeTogether(t *testing.T) {
	w := deployed(t, group("g", 3, task(0)))
	w.submit("app", group("g", 3, task(1), block("update", "canary = 3", "auto_promote = true")))
	w.addNode("n2")
	w.drain("n1", time.Hour)
	w.expect("g[0]@0/n2 g[0]@1/n2* g[1]@0/n1 g[1]@1/n2* g[2]@0/n1 g[2]@1/n2*")
	w.run(model.Healthy)
	w.expectDeployment("app", model.DeploymentSuccessful)
	w.expect("g[0]@1/n2 g[1]@1/n2 g[2]@1/n2")
}

func TestAnAutoRevertDoesNotLoopOnTheSameSpecification(t *testing.T) {
	reverting := block("update", "auto_revert = true", `progress_deadline = "0s"`)
	w := deployed(t, group("g", 1, task(0), reverting))
	w.submit("app", group("g", 1, task(1), reverting))
	w.run(model.Unhealthy)
	w.expect("g[0]@2")
	w.expectDeployment("app", model.DeploymentFailed)
}

func TestAGroupThatARevertBringsBackIsShownAsQueued(t *testing.T) {
	reverts := block("update", "auto_revert = true")
	w := deployed(t, reverts, group("g", 1, task(0)), group("h", 1, task(0), block("update", "max_parallel = 0"), block("constraint", `attribute = "${meta.absent}"`, `value = "x"`)))
	w.submit("app", reverts, group("g", 1, task(0)))
	w.wait(11 * time.Minute)
	if groups := state.Jobs.Get(w.root, key("app")).Groups; len(groups) != 2 || groups[1].Queued != 1 {
		t.Errorf("the summary is %+v", groups)
	}
}

func TestTheSuccessorOfADisconnectedAllocationTakesNoSecondSlotOfTheRollout(t *testing.T) {
	release := func(n int) string {
		return group("g", 3, task(n), block("update", "max_parallel = 2"), block("disconnect", `lost_after = "1h"`))
	}
	w := deployed(t, release(0))
	w.editNode("n1", func(n *model.Node) { n.Ineligible = true })
	w.addNode("n2", func(n *model.Node) { n.Total.CPU = 100 })
	w.submit("app", release(1))
	w.silence("n2")
	w.addNode("n3")
	w.expect("g[0]@1/n2 g[0]@1/n3 g[1]@1/n3 g[2]@0/n1")
}

func TestADrainThatFindsNoNodeLeavesTheRightCountQueued(t *testing.T) {
	w := deployed(t, group("g", 2, task(0)))
	w.report(w.live()[0], model.AllocFailed, model.HealthUnknown)
	w.write(func(tx *state.Tx) { StartDrain(tx, w.node("n1"), model.Drain{}, nil) })
	w.submit("app", group("g", 1, task(1), block("update", "canary = 1")))
	if queued := state.Jobs.Get(w.root, key("app")).Groups[0].Queued; queued != 1 {
		t.Errorf("%d are queued, want only the canary", queued)
	}
}

func TestASystemJobRollsOneNodeAtATimeHoweverOftenItIsEvaluated(t *testing.T) {
	w := deployed(t, `type = "system"`, group("g", 1, task(0)))
	w.addNode("n2")
	for range 3 {
		w.submit("app", `type = "system"`, group("g", 1, task(1)))
		w.run(model.HealthUnknown)
		w.expect("g[0]@0 g[0]@1")
	}
	w.run(model.Healthy)
	w.expectDeployment("app", model.DeploymentSuccessful)

	w.drain("n1", time.Hour)
	w.run(model.Healthy)
	w.expect("g[0]@1/n2")
	w.editNode("n1", func(n *model.Node) { n.Ineligible = false })
	w.expect("g[0]@1/n1 g[0]@1/n2")
}

func TestASurgeKeepsTheOriginalUntilItsSuccessorIsHealthy(t *testing.T) {
	w := deployed(t, group("g", 2, task(0), block("migrate", "surge = true")))
	w.drain("n1", 0)
	w.expect("g[0]@0/n1 g[1]@0/n1")
	w.addNode("n2")
	w.expect("g[0]@0/n1 g[0]@0/n2 g[1]@0/n1")

	w.report(w.live()[1], model.AllocFailed, model.HealthUnknown)
	w.wait(time.Second)
	w.expect("g[0]@0/n1 g[1]@0/n1")
	w.wait(time.Minute)
	w.run(model.HealthUnknown)
	w.expect("g[0]@0/n1 g[0]@0/n2 g[1]@0/n1")

	w.step(model.Healthy)
	w.expect("g[0]@0/n2 g[1]@0/n1 g[1]@0/n2")
	w.run(model.Healthy)
	if w.expect("g[0]@0/n2 g[1]@0/n2"); w.node("n1").Drain != nil {
		t.Error("the drain has not ended")
	}
}

func TestASurgeOutlastsSuccessorsThatEndAsSoonAsTheyAreHealthy(t *testing.T) {
	w := deployed(t, group("g", 1, task(0), block("migrate", "surge = true")))
	w.addNode("n2")
	w.drain("n1", 0)
	for _, end := range []model.AllocStatus{model.AllocComplete, model.AllocFailed, model.AllocComplete} {
		w.report(w.live()[1], end, model.Healthy)
		w.schedule()
		w.wait(5 * time.Minute)
		w.run(model.HealthUnknown)
		w.expect("g[0]@0/n1 g[0]@0/n2")
	}
	w.run(model.Healthy)
	w.expect("g[0]@0/n2")
}

func TestBatchWorkCutOffByADrainDoesNotRunAgain(t *testing.T) {
	w := deployed(t, `type = "batch"`, group("g", 1, task(0)))
	w.addNode("n2")
	w.drain("n1", time.Minute)
	w.expect("g[0]@0/n1")
	w.wait(time.Minute)
	w.run(model.Healthy)
	w.submit("app", `type = "batch"`, group("g", 1, task(0)))
	w.expect("")
}

func TestTheHostThatADrainFreesOfBatchWorkTakesASiblingThatWaits(t *testing.T) {
	w := deployed(t, `type = "batch"`, group("g", 2, task(0), block("constraint", "distinct_hosts = true")))
	w.drain("n1", -1)
	w.run(model.Healthy)
	w.restore(w.node("n1"))
	w.schedule()
	w.expect("g[1]@0/n1")
}

func TestBatchWorkThatIsDrainedWhileDisconnectedIsStoppedOnce(t *testing.T) {
	w := deployed(t, `type = "batch"`, group("g", 1, task(0), block("disconnect", `lost_after = "1h"`)))
	w.addNode("n2")
	w.silence("n1")
	w.drain("n2", -1)
	w.restore(w.node("n1"))
	w.run(model.Healthy) // the world checks that a second pass changes nothing
	w.expect("g[0]@0/n1")
}

func TestASystemCanaryThatComesBackWithItsNodeCountsAsOne(t *testing.T) {
	system := func(release int) []string {
		return []string{`type = "system"`, group("g", 1, task(release), block("update", "max_parallel = 1", "canary = 50"))}
	}
	w := deployed(t, system(0)...)
	w.addNode("n2")
	w.run(model.Healthy)
	w.submit("app", system(1)...)
	w.expect("g[0]@0 g[0]@1*")
	old := w.allocs(func(a *model.Allocation) bool { return a.Live() && !a.Rolling().Canary })[0]
	w.editNode(old.NodeName, func(n *model.Node) { n.Ineligible = true })
	w.silence(map[string]string{"n1": "n2", "n2": "n1"}[old.NodeName])
	for _, node := range w.nodes() {
		w.restore(node)
	}
	w.schedule()
	w.expect("g[0]@0 g[0]@1*")
}

func TestTheCountOfAttemptsSurvivesAWaitForRoom(t *testing.T) {
	w := deployed(t, `type = "batch"`, group("g", 1, task(0), block("reschedule", "attempts = 1", `interval = "24h"`)))
	w.editNode("n1", func(n *model.Node) { n.Ineligible = true })
	w.report(w.live()[0], model.AllocFailed, model.HealthUnknown)
	w.wait(time.Minute)
	w.expect("")
	w.addNode("n2")
	w.report(w.live()[0], model.AllocFailed, model.HealthUnknown)
	w.wait(time.Hour)
	if n := state.Allocs.Len(w.root); n != 2 {
		t.Errorf("it ran %d times, want 2", n)
	}
}

func TestADisconnectedAllocationIsLostAtLostAfter(t *testing.T) {
	w := deployed(t, group("g", 1, task(0), block("disconnect", `lost_after = "1h"`, "replace = false")))
	w.addNode("n2")
	w.silence("n1")
	w.wait(59 * time.Minute)
	w.expect("g[0]@0/n1")
	w.wait(time.Minute)
	if w.expect("g[0]@0/n2"); w.node("n1").Status != model.NodeDown {
		t.Errorf("the node is %s", w.node("n1").Status)
	}
}
