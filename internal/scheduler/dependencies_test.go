package scheduler

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

func after(id, condition string) string {
	return block(fmt.Sprintf("depends_on %q", id), fmt.Sprintf("condition = %q", condition))
}

var noRetry = block("reschedule", "attempts = 0", "unlimited = false")

// expectWait requires a job's blocked evaluation to say where its first unmet dependency stands.
func (w *world) expectWait(id string, want model.DependencyState) {
	w.t.Helper()
	job := state.Jobs.Get(w.root, key(id))
	if !job.Held() {
		w.t.Fatalf("%s is not held", id)
	} else if got := state.Evals.Get(w.root, job.BlockedEval).Failures["g"].WaitsFor[0]; got.State != want {
		w.t.Fatalf("%s waits for %v, which is %s; want %s", id, got, got.State, want)
	}
}

func TestEachTypeOfJobMeetsEachCondition(t *testing.T) {
	for _, c := range []struct{ kind, condition string }{
		{"service", "healthy"}, {"system", "healthy"}, {"batch", "healthy"}, {"sysbatch", "healthy"}, {"batch", "complete"}, {"sysbatch", "complete"},
	} {
		t.Run(c.kind+" "+c.condition, func(t *testing.T) {
			w := worldOf(t, 2)
			w.submit("b", after("a", c.condition), group("g", 1, task(1)))
			w.expectWait("b", model.DependencyMissing)
			count := map[bool]int{true: 1, false: 2}[c.kind[:3] == "sys"]
			w.submit("a", fmt.Sprintf("type = %q", c.kind), group("g", count, task(1)))
			status := map[string]model.AllocStatus{"healthy": model.AllocRunning, "complete": model.AllocComplete}[c.condition]
			if c.kind == "service" || c.condition == "complete" {
				w.run(model.HealthUnknown) // running is not enough
			}
			for _, alloc := range w.liveOf("a") {
				w.expectWait("b", model.DependencyWaiting)
				w.report(alloc, status, model.Healthy)
				w.schedule()
			}
			w.expectLive("b:1")
		})
	}
}

func TestABrokenDependencyIsReportedDownTheChainAndCanBeMended(t *testing.T) {
	w := worldOf(t, 1)
	w.submit("a", batch, group("g", 1, task(1), noRetry))
	w.submit("b", batch, after("a", "complete"), group("g", 1, task(1)))
	w.submit("c", after("b", "complete"), group("g", 1, task(1)))
	w.submit("a", `namespace = "other"`, batch, group("g", 0, task(1)))
	w.expectWait("b", model.DependencyWaiting)
	w.finish("a", model.AllocFailed)
	w.expectWait("b", model.DependencyFailed)
	w.expectWait("c", model.DependencyFailed)
	w.expectExplained("b", `job "a" to be complete (1 of its 1 allocations failed`, "run a version of that job which works")
	w.stop(key("a"))
	w.expectWait("b", model.DependencyStopped)
	w.submit("a", batch, group("g", 1, task(2)))
	w.expectWait("c", model.DependencyWaiting)
	w.finish("a", model.AllocComplete)
	w.expectLive("b:1 c:0")
	w.finish("b", model.AllocComplete)
	w.expectLive("c:1")
}

func TestWaitingForAServiceToCompleteIsExplained(t *testing.T) {
	w := worldOf(t, 1)
	w.submit("db", group("g", 1, task(1)))
	w.submit("web", after("db", "complete"), group("g", 1, task(1)))
	w.expectWait("web", model.DependencyFailed)
	w.expectExplained("web", `it is a service job, which never completes, so the condition must be "healthy"`)
}

func TestADependentThatRunsIsKeptUpAndOnlyItsNewTasksWait(t *testing.T) {
	w := worldOf(t, 2)
	web := func(count, release int) { w.submit("web", after("db", "healthy"), group("g", count, task(release))) }
	w.submit("db", group("db", 1, task(1)))
	web(1, 1)
	w.run(model.Healthy)
	w.stop(key("db"))
	web(2, 1)
	w.run(model.Healthy)
	w.expect("g[0]@1 g[1]@1")

	web(2, 2)
	w.expectWait("web", model.DependencyStopped)
	w.silence(w.liveOf("web")[0].NodeName)
	w.run(model.Healthy)
	w.expect("g[0]@1 g[1]@1")
	w.submit("db", group("db", 1, task(1)))
	w.run(model.Healthy)
	w.expect("db[0]@2 g[0]@2 g[1]@2")
}

func TestAParentStandsAsItsNewestChildDoes(t *testing.T) {
	w := worldOf(t, 1)
	parent := w.parse("a", batch, block("parameterized"), group("g", 1, task(1), noRetry))
	w.register(parent)
	dispatch := func(id string) {
		child := new(*parent)
		child.ID, child.ParentID, child.Dispatched = id, "a", true
		w.register(child)
	}
	dispatch("a/1")
	w.finish("a/1", model.AllocComplete)
	dispatch("a/2")
	w.submit("b", after("a", "complete"), group("g", 1, task(1)))
	w.expectWait("b", model.DependencyWaiting)
	w.finish("a/2", model.AllocFailed)
	w.expectWait("b", model.DependencyFailed)
	dispatch("a/0") // the newest is not the last by ID
	w.expectWait("b", model.DependencyWaiting)
	w.write(func(tx *state.Tx) { tx.PurgeJob(key("a/0")) })
	w.schedule()
	w.expectWait("b", model.DependencyFailed)
	dispatch("a/3")
	w.finish("a/3", model.AllocComplete)
	w.expectLive("b:1")
}

func TestGoingBackToTheVersionThatRunsEndsTheWait(t *testing.T) {
	w := worldOf(t, 2)
	web := func(count, release int) { w.submit("web", after("db", "healthy"), group("g", count, task(release))) }
	w.submit("db", group("db", 1, task(1)))
	web(1, 1)
	w.run(model.Healthy)
	w.stop(key("db"))
	web(1, 2)
	web(2, 2)
	w.expectWait("web", model.DependencyStopped)
	web(2, 1)
	w.run(model.Healthy)
	w.expect("g[0]@3 g[1]@3")
}

func TestTheVersionThatIsKeptUpIsNotPruned(t *testing.T) {
	w := worldOf(t, 1)
	system := `type = "system"`
	w.drain("n1", time.Minute)
	w.submit("agent", system, group("g", 1, task(1), atOnce))
	w.submit("agent", system, after("db", "healthy"), group("g", 1, task(2), atOnce))
	w.write(func(tx *state.Tx) { tx.PruneVersions(key("agent"), 1) })
	w.addNode("new")
	w.schedule()
	w.expectLive("agent:1")
}

// What a report costs must not grow with the job, so its heap allocations are counted.
func TestWorkThatCompletesIsNotCountedAgainForAHealthyDependency(t *testing.T) {
	cost := func(count int) float64 {
		w := newWorld(t)
		w.addNode("n1")
		w.submit("a", batch, group("g", count, task(1, "cpu = 1", "memory = 10")))
		w.submit("b", after("a", "healthy"), after("missing", "healthy"), group("g", 1, task(1)))
		w.run(model.HealthUnknown)
		w.expectWait("b", model.DependencyMissing)
		tx, _ := w.root.Transact(state.KindPlan, w.now, func(tx *state.Tx) error {
			state.Allocs.Update(tx, w.liveOf("a")[0], func(alloc *model.Allocation) { alloc.Observed.Status = model.AllocComplete })
			return nil
		})
		// The least is taken, since the race detector empties pools at random.
		least := math.Inf(1)
		for range 100 {
			least = min(least, testing.AllocsPerRun(1, func() { Dependents(w.root, tx, func(model.JobKey) { t.Error("the dependent is woken") }) }))
		}
		return least
	}
	if small, large := cost(2), cost(100); large > small+2 {
		t.Errorf("it allocates %v times for a job of 2, and %v for one of 100", small, large)
	}
}

func TestAGroupThatAppliesNowhereAndThatAHeldVersionDropsHasNoSummary(t *testing.T) {
	w, system := worldOf(t, 1), `type = "system"`
	w.submit("a", system, group("g", 1, task(1)), group("h", 1, task(1), block("constraint", `attribute = "${meta.absent}"`, `value = "x"`)))
	w.run(model.Healthy)
	w.submit("a", system, after("absent", "healthy"), group("g", 1, task(2))) // the world checks that a second pass changes nothing
	if groups := state.Jobs.Get(w.root, key("a")).Groups; len(groups) != 1 {
		t.Errorf("the summary is %+v", groups)
	}
}
