package scheduler

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

const gang, batch = "gang = true", `type = "batch"`

// whole takes all of a node's CPU.
var whole = task(1, "cpu = 4000")

func TestAGangIsPlacedWholeAcrossItsGroups(t *testing.T) {
	w := worldOf(t, 2)
	// In the file's order the small ones would spread out, and leave no node whole.
	w.submit("a", gang, group("small", 3, task(1, "cpu = 100")), group("big", 2, whole))
	w.expectLive("a:0")
	w.expectExplained("a", "2 of the 5 allocations", "no room is held", "3 queued", "2 queued")
	if w.deployment("a") != nil {
		t.Error("a gang that waits has a deployment")
	}
	w.addNode("n3")
	w.expectLive("a:5")
}

func TestALargeGangIsOneTransaction(t *testing.T) {
	w := worldOf(t, 1, func(n *model.Node) { n.Total = model.Amount{CPU: 1e6, MemoryMB: 1e6, DiskMB: 1e9} })
	job := w.parse("a", gang, batch, group("g", 3*writesPerPass, task(1)))
	tx, _ := w.root.Transact(state.KindPlan, w.now, func(tx *state.Tx) error { tx.PutJob(job); return nil })
	tx, _ = tx.Transact(state.KindPlan, w.now, func(tx *state.Tx) error { Schedule(tx, w.fleet, job.Key(), nil); return nil })
	if placed := state.Allocs.Len(tx.Root); placed != 3*writesPerPass {
		t.Errorf("one pass placed %d", placed)
	}
}

func TestAGangEvictsNothingUnlessItThenFits(t *testing.T) {
	w := worldOf(t, 3)
	w.configure(model.SchedulerConfig{PreemptionConfig: model.PreemptionConfig{BatchSchedulerEnabled: true}})
	w.submit("high", "priority = 90", group("g", 1, whole))
	w.submit("low", "priority = 10", group("g", 2, whole))
	w.submit("a", gang, batch, group("g", 3, whole))
	w.expectLive("a:0 low:2")
	w.submit("a", gang, batch, group("g", 2, whole))
	w.expectLive("a:2 low:0")
}

func TestAGangThatLosesAMemberReplacesItOrStops(t *testing.T) {
	w := worldOf(t, 4)
	w.configure(model.SchedulerConfig{PreemptionConfig: model.PreemptionConfig{ServiceSchedulerEnabled: true}})
	w.submit("a", gang, batch, group("g", 3, whole))
	w.run(model.Healthy)
	survivor := w.liveOf("a")[2]
	w.silence(w.liveOf("a")[0].NodeName)
	if w.expectLive("a:3"); w.liveOf("a")[2].ID != survivor.ID {
		t.Error("a member was restarted, although the lost one could be replaced")
	}
	w.submit("high", "priority = 90", group("g", 1, whole))
	w.expectLive("a:0 high:1")
	w.run(model.Healthy)
	w.stop(key("high"))
	w.run(model.Healthy)
	w.expectLive("a:3")
}

func TestAFailedMemberRestartsItsGangUntilItsAttemptsAreSpent(t *testing.T) {
	w := worldOf(t, 3)
	w.submit("a", gang, batch, group("g", 3, whole, block("reschedule", "attempts = 1", `interval = "24h"`, `delay = "1m"`)))
	w.run(model.Healthy)
	w.finish("a", model.AllocComplete)
	w.expectLive("a:2")
	w.finish("a", model.AllocFailed)
	w.run(model.Healthy)
	w.expectLive("a:0")
	w.wait(2 * time.Minute)
	w.expect("g[1]@0 g[2]@0")
	w.finish("a", model.AllocFailed)
	w.run(model.Healthy)
	w.wait(time.Hour)
	if w.expectLive("a:0"); state.Jobs.Get(w.root, key("a")).Status != model.JobDead {
		t.Error("the gang has not ended")
	}
}

func TestAGangChangesVersionAndSizeAllAtOnceOrNotAtAll(t *testing.T) {
	w := worldOf(t, 3)
	w.submit("a", gang, group("g", 2, whole))
	w.run(model.Healthy)
	w.submit("a", gang, group("g", 4, whole))
	w.expect("g[0]@0 g[1]@0")
	w.submit("a", gang, group("renamed", 4, whole))
	w.expect("g[0]@0 g[1]@0")
	w.submit("a", gang, group("g", 3, task(2, "cpu = 4000")))
	w.expect("g[0]@3 g[1]@3 g[2]@3")
	w.run(model.Healthy)
	w.expectDeployment("a", model.DeploymentSuccessful)
	w.drain("n1", time.Hour)
	w.expect("g[0]@3 g[1]@3 g[2]@3")
	w.wait(2 * time.Hour)
	w.expectLive("a:0")
}

func TestAWaitingGangHoldsWhatIsFreed(t *testing.T) {
	for name, resources := range map[string]string{"cpu": "cpu = 2000", "devices": block(`device "gpu"`)} {
		t.Run(name, func(t *testing.T) {
			w := worldOf(t, 2, withGPUs)
			w.submit("small", batch, group("g", 20, task(1, resources)))
			w.submit("a", gang, batch, group("g", 3, task(1, resources)))
			for left := 3; left > 1; left-- {
				w.finish("small", model.AllocComplete)
				w.expectLive(fmt.Sprint("a:0 small:", left))
			}
			w.expectExplained("small", "held for a gang")
			w.expectExplained("a", "Room is held")
			w.finish("small", model.AllocComplete)
			w.expectLive("a:3 small:1")
		})
	}
}

func TestAHoldBindsNoHigherPriorityAndEndsWithItsGang(t *testing.T) {
	w := worldOf(t, 3)
	w.submit("busy", batch, group("g", 1, whole))
	w.submit("a", gang, batch, group("g", 3, whole))
	w.submit("later", gang, batch, group("g", 1, whole))
	w.submit("high", "priority = 51", batch, group("g", 1, whole))
	w.expectLive("a:0 later:0 high:1")
	w.stop(key("a"))
	w.expectLive("later:1")
}

func TestAGangThatCanNeverFitHoldsNothing(t *testing.T) {
	w := worldOf(t, 3)
	w.submit("a", gang, batch, group("g", 4, whole))
	w.submit("small", batch, group("g", 1, whole))
	w.expectLive("a:0 small:1")

	// Services may never end, so a gang counts on them only for a while.
	w.submit("service", group("g", 1, whole))
	w.submit("b", gang, batch, group("g", 3, whole))
	w.submit("next", batch, group("g", 1, whole))
	w.expectLive("b:0 next:0")
	w.wait(gangPatience)
	w.expectLive("b:0 next:1")
}

func TestAGangHoldsItsQuotaAndMeanwhileNoNodes(t *testing.T) {
	w := worldOf(t, 4)
	w.limit(model.QuotaResources{CPU: 12_000})
	w.submit("small", batch, group("g", 20, whole))
	w.submit("a", gang, batch, group("g", 2, whole))
	w.submit("huge", gang, batch, group("g", 4, whole))
	w.submit("outsider", batch, `namespace = "free"`, group("g", 1, whole))
	w.finish("small", model.AllocComplete)
	w.expectLive("a:0 small:2 outsider:1")
	w.expectExplained("a", "quota q", "Room in its quota is held")
	w.finish("small", model.AllocComplete)
	w.expectLive("a:2 small:1 huge:0")
}

func TestAGangThatWouldOutgrowItsQuotaByItselfHoldsNothing(t *testing.T) {
	for _, kind := range []string{"service", "batch"} {
		for change, release := range map[string]int{"scaled": 1, "updated": 2} {
			t.Run(kind+" "+change, func(t *testing.T) {
				w, typed := worldOf(t, 2), fmt.Sprintf("type = %q", kind)
				w.limit(model.QuotaResources{CPU: 1000})
				w.submit("a", gang, typed, group("g", 4, task(1, "cpu = 100")))
				w.run(model.Healthy)
				w.submit("a", gang, typed, group("g", 11, task(release, "cpu = 100")))
				w.submit("small", batch, group("g", 1, task(1, "cpu = 100")))
				w.expectLive("a:4 small:1")
				w.expectExplained("a", "no room is held")

				w.submit("a", gang, typed, group("g", 10, task(release, "cpu = 100")))
				w.submit("next", batch, group("g", 1, task(1, "cpu = 100")))
				w.expectLive("a:4 next:0")
				w.finish("small", model.AllocComplete)
				w.expectLive("a:10 next:0")
			})
		}
	}
}

func TestAGangClaimsNoVolumeUnlessItFits(t *testing.T) {
	w := worldOf(t, 1)
	offer := func(names ...string) func(*model.Node) {
		return func(n *model.Node) {
			n.HostVolumes = map[string]model.NodeVolume{}
			for _, name := range names {
				n.HostVolumes[name] = model.NodeVolume{}
			}
		}
	}
	w.editNode("n1", offer("data"))
	volume := func(source string) string {
		return block(`volume "v"`, fmt.Sprintf("source = %q", source), "sticky = true")
	}
	w.submit("a", gang, group("g", 1, task(1), volume("data")), group("h", 1, task(1), volume("logs")))
	if w.expectLive("a:0"); state.VolumeClaims.Len(w.root) > 0 {
		t.Error("a gang that waits has a claim")
	}
	w.editNode("n1", offer("data", "logs"))
	w.expectLive("a:2")
}

func TestWhatMakesNoSenseInAGangOrADependencyIsRefused(t *testing.T) {
	w := worldOf(t, 0)
	one := group("g", 1, task(1))
	for want, body := range map[string][]string{
		"in a system job":       {gang, `type = "system"`, one},
		"in a sysbatch job":     {gang, `type = "sysbatch"`, one},
		"with canary":           {gang, block("update", "canary = 1"), one},
		"with migrate's surge":  {gang, block("migrate", "surge = true"), one},
		"disconnect's replace":  {gang, group("g", 1, task(1), block("disconnect", `lost_after = "1h"`))},
		"over the limit of 100": {gang, group("g", 10_001, task(1))},
		"a -> a":                {after("a", "healthy"), one},
		"named twice":           {after("b", "healthy"), after("b", "complete"), one},
		`mean "complete"`:       {after("b", "completed"), one},
	} {
		if problems, _ := w.parse("a", body...).Validate(model.ValidationRules{}); len(problems) != 1 || !strings.Contains(problems[0].Error(), want) {
			t.Errorf("the problems are %v, want one with %q", problems, want)
		}
	}
}

func TestABatchGangThatLosesAMemberStopsThoughItsNextVersionIsHeld(t *testing.T) {
	w := worldOf(t, 2)
	w.submit("a", gang, batch, group("g", 2, whole))
	w.run(model.Healthy)
	w.submit("a", gang, batch, after("absent", "healthy"), group("g", 2, task(2)))
	w.expectLive("a:2")
	w.silence("n1")
	w.expectLive("a:0")
}

func TestAGangKeepsItsVersionWhileAMemberIsDisconnected(t *testing.T) {
	w, patient := worldOf(t, 3), block("disconnect", `lost_after = "1h"`, "replace = false")
	w.submit("a", gang, group("g", 2, whole, patient))
	w.run(model.Healthy)
	away := w.liveOf("a")[0].NodeName
	w.silence(away)
	w.submit("a", gang, group("g", 2, task(2, "cpu = 4000"), patient))
	w.expect("g[0]@0 g[1]@0")
	w.restore(w.node(away))
	w.run(model.Healthy)
	w.expect("g[0]@1 g[1]@1")
}

func TestWhatAWaitingGangWouldFreeOfItsQuotaIsNotFreeYet(t *testing.T) {
	w := worldOf(t, 2)
	w.limit(model.QuotaResources{MemoryMB: 1000})
	w.submit("small", batch, group("g", 1, task(1, "cpu = 3000", "memory = 100")))
	w.submit("a", gang, group("g", 1, task(1, "cpu = 2000", "memory = 800")))
	w.run(model.Healthy)
	w.addNode("tiny", func(n *model.Node) { n.Total.CPU = 500 })
	w.submit("a", gang, group("g", 2, task(2, "cpu = 3000", "memory = 100")))
	w.submit("next", batch, group("g", 1, task(1, "cpu = 100", "memory = 500")))
	w.expectLive("a:1 next:0")
	w.finish("small", model.AllocComplete)
	w.run(model.Healthy)
	w.expectLive("a:2 next:1")
}

func TestAPassLeavesNoClaimOfRoomThatItHasSeenAsHeld(t *testing.T) {
	w := worldOf(t, 1)
	w.submit("a", group("g", 1, task(1), block("network", block(`port "p"`, "static = 80"))))
	held := w.liveOf("a")[0]
	w.stop(key("a"))
	w.run(model.Healthy)
	p := &pass{fleet: w.fleet}
	p.charge(held, +1)
	p.charge(held, -1)
	p.undo()
	w.checkDerived()
}

func TestAGangsNextVersionWakesForLessQuotaThanItWasRefused(t *testing.T) {
	w := worldOf(t, 2)
	w.submit("other", group("g", 1, task(1, "cpu = 100", "memory = 900")))
	w.submit("a", gang, group("g", 1, task(1, "cpu = 100", "memory = 800")))
	w.run(model.Healthy)
	w.limit(model.QuotaResources{MemoryMB: 1000})
	w.submit("a", gang, group("g", 1, task(2, "cpu = 100", "memory = 500")))
	w.expect("g[0]@0 g[0]@0")
	w.stop(key("other"))
	w.expect("g[0]@1")
}

func TestAGangWakesForQuotaThatBuysItsCoresOnlyOnASlowNode(t *testing.T) {
	w := worldOf(t, 1)
	w.submit("other", batch, group("g", 1, task(1, "cpu = 900")))
	w.addNode("slow", func(n *model.Node) { n.Total.CPU = 1600 })
	w.configure(model.SchedulerConfig{SchedulerAlgorithm: model.AlgorithmSpread})
	w.limit(model.QuotaResources{CPU: 900})
	w.submit("a", gang, group("g", 2, task(1, "cores = 1")))
	w.expectLive("a:0")
	w.finish("other", model.AllocComplete)
	w.expectLive("a:2")
}
