package scheduler

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// limit gives the namespaces default and other one quota.
func (w *world) limit(limits model.QuotaResources) {
	w.t.Helper()
	text, _ := json.Marshal(limits) // it is plain data
	w.note("limit to %s", text)
	w.write(func(tx *state.Tx) {
		state.Quotas.Put(tx, &model.Quota{Name: "q", Limits: []*model.QuotaLimit{{Region: model.DefaultRegion, RegionLimit: &limits}}})
		for _, name := range []string{model.DefaultNamespace, "other"} {
			state.Namespaces.Put(tx, &model.Namespace{Name: name, Quota: "q"})
		}
	})
	w.schedule()
}

var atOnce = block("update", "max_parallel = 0")

func TestEachLimitOfAQuotaHolds(t *testing.T) {
	t.Parallel()
	type limits = model.QuotaResources
	gpu := func(name string, count int64) limits {
		return limits{Devices: []*model.QuotaDevice{{Name: name, Count: count}}}
	}
	for _, c := range []struct {
		limits    limits
		resources string
		placed    int
		want      string
	}{
		{limits{}, "cpu = 100", 4, ""},
		{limits{CPU: 250}, "cpu = 100", 2, "cpu exhausted (300 needed > 250 limit)"},
		{limits{CPU: -1}, "cpu = 100", 0, "cpu exhausted (the quota allows none)"},
		{limits{CPU: 2500}, "cores = 1", 2, "cpu exhausted (3000 needed > 2500 limit)"},
		{limits{Cores: 3}, "cores = 1", 3, "cores exhausted (4 needed > 3 limit)"},
		{limits{Cores: -1}, "cpu = 100", 4, ""},
		{limits{MemoryMB: 300}, "memory = 100", 3, "memory exhausted (400 needed > 300 limit)"},
		{limits{MemoryMaxMB: 300}, "memory = 100", 3, "memory_max exhausted (400 needed > 300 limit)"},
		{limits{MemoryMaxMB: 500}, "memory = 100\nmemory_max = 200", 2, "memory_max exhausted (600 needed > 500 limit)"},
		{limits{MemoryMaxMB: 500}, "memory = 100\nmemory_max = -1", 0, "memory_max exhausted (no bound needed > 500 limit)"},
		{limits{MemoryMaxMB: -1}, "memory = 100", 4, ""},
		{limits{MemoryMaxMB: -1}, "memory = 100\nmemory_max = 200", 0, "memory_max exhausted (the quota allows none)"},
		{gpu("gpu", 1), block(`device "acme/gpu"`), 1, "device gpu exhausted (2 needed > 1 limit)"},
		{gpu("acme/gpu/g1", 3), block(`device "gpu"`), 3, "device acme/gpu/g1 exhausted (4 needed > 3 limit)"},
		{gpu("other/gpu", -1), block(`device "gpu"`), 4, ""},
		{limits{NodePools: []*model.QuotaPool{{NodePool: "default", QuotaResources: limits{CPU: 100}}}}, "cpu = 100", 1, "cpu in node pool default exhausted (200 needed > 100 limit)"},
		{limits{NodePools: []*model.QuotaPool{{NodePool: "gpu", QuotaResources: limits{CPU: 100}}}}, "cpu = 100", 4, ""},
	} {
		t.Run(c.resources+" "+c.want, func(t *testing.T) {
			w := newWorld(t)
			w.configure(model.SchedulerConfig{MemoryOversubscriptionEnabled: true})
			w.addNode("n1", withGPUs)
			w.addNode("n2", withGPUs)
			w.limit(c.limits)
			w.submit("a", group("g", 4, task(1, c.resources)))
			if w.expectLive(fmt.Sprint("a:", c.placed)); c.want == "" {
				return
			}
			stored, job := w.root.Job(key("a"))
			if failure := state.Evals.Get(w.root, stored.BlockedEval).Failures["g"]; failure.Quota != "q" || !slices.Equal(failure.QuotaExhausted, []string{c.want}) {
				t.Errorf("the evaluation names quota %q with %q", failure.Quota, failure.QuotaExhausted)
			}
			explanation := w.bench().Explain(job, nil).Groups[0].Explanation
			if step := explanation.Funnel[0]; step.Rule != "quota q" || step.Detail != c.want || explanation.Fix == nil && !strings.Contains(explanation.Advice, "raise the quota") {
				t.Errorf("the explanation is %+v", explanation)
			}
			w.limit(limits{})
			w.expectLive("a:4")
		})
	}
}

func TestNamespacesShareAQuotaAndWhatIsFreedWakesTheOther(t *testing.T) {
	w := worldOf(t, 1)
	w.limit(model.QuotaResources{CPU: 300})
	w.submit("a", group("g", 2, task(1, "cpu = 100")))
	w.submit("b", `namespace = "other"`, group("g", 3, task(1, "cpu = 100")))
	w.expectLive("a:2 b:1")
	w.stop(key("a"))
	w.expectLive("a:0 b:3")
}

func TestAFullQuotaAllowsReplacementsButNoCanary(t *testing.T) {
	w := worldOf(t, 1)
	w.submit("a", group("g", 2, task(1, "cpu = 100")))
	w.run(model.Healthy)
	w.limit(model.QuotaResources{CPU: 150})
	w.submit("a", group("g", 2, task(2, "cpu = 100")))
	w.run(model.Healthy)
	w.expect("g[0]@1 g[1]@1")
	w.submit("a", group("g", 2, task(2, "cpu = 101")))
	w.expect("g[0]@1 g[1]@1")
	w.submit("a", group("g", 2, task(3, "cpu = 100"), block("update", "canary = 1")))
	w.expect("g[0]@1 g[1]@1")
	w.limit(model.QuotaResources{CPU: 300})
	w.expect("g[0]@1 g[0]@3* g[1]@1")
}

func TestAnUpdateInPlaceKeepsToTheLimitOfItsNewPool(t *testing.T) {
	w := worldOf(t, 1)
	w.limit(model.QuotaResources{NodePools: []*model.QuotaPool{{NodePool: "default", QuotaResources: model.QuotaResources{CPU: 100}}}})
	w.submit("a", `node_pool = "all"`, group("g", 2, task(1, "cpu = 100"), atOnce))
	w.submit("a", group("g", 2, task(1, "cpu = 100"), atOnce))
	w.expect("g[0]@1 g[1]@0")
}

func TestASystemJobKeepsToItsQuotaAndEvictsNothingInVain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure(model.SchedulerConfig{PreemptionConfig: model.PreemptionConfig{SystemSchedulerEnabled: true}})
	for _, name := range []string{"n1", "n2", "n3"} {
		w.addNode(name)
	}
	w.limit(model.QuotaResources{CPU: 2000})
	w.submit("low", `namespace = "free"`, "priority = 10", group("g", 3, task(1, "cpu = 4000")))
	w.submit("sys", `type = "system"`, group("g", 1, task(1, "cores = 1")))
	w.expectLive("low:1 sys:2")
	w.limit(model.QuotaResources{CPU: 3000})
	w.expectLive("low:0 sys:3")
}
