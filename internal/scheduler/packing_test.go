package scheduler

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

func TestWorkOfOneShapeFillsANodeBeforeItOpensTheNext(t *testing.T) {
	w := worldOf(t, 4)
	used := map[string]int{}
	for i := range 10 {
		w.submit(fmt.Sprint("job", i), group("g", 1, task(0, "cpu = 30", "memory = 500")))
	}
	for _, alloc := range w.live() {
		used[alloc.NodeName]++
	}
	if len(used) != 2 || used[w.live()[0].NodeName] != 8 {
		t.Errorf("allocations by node: %v, want 8 and 2", used)
	}
}

func TestWorkGoesWhereItEvensOutCPUAndMemory(t *testing.T) {
	w := worldOf(t, 0)
	on := func(node string) string {
		w.addNode(node)
		return block("constraint", `attribute = "${node.unique.name}"`, fmt.Sprintf("value = %q", node))
	}
	w.submit("x", group("cpu", 1, task(0, "cpu = 2500", "memory = 500"), on("n1")))
	w.submit("y", group("memory", 1, task(0, "cpu = 200", "memory = 1500"), on("n2")))
	w.submit("z", group("more-cpu", 1, task(0, "cpu = 1000", "memory = 100")))
	w.expect("cpu[0]@0/n1 memory[0]@0/n2 more-cpu[0]@0/n2")
}

func TestDevicesAreChosenByConstraintAndAffinity(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	gpus := func(name, memory string, ids ...string) model.DeviceGroup {
		g := model.DeviceGroup{Vendor: "acme", Type: "gpu", Name: name, Attributes: map[string]string{"memory": memory}}
		for _, id := range ids {
			g.Instances = append(g.Instances, model.DeviceInstance{ID: id, Healthy: id != "broken"})
		}
		return g
	}
	w.addNode("n1", func(n *model.Node) { n.Devices = []model.DeviceGroup{gpus("small", "2048 MiB", "s1", "s2")} })
	w.addNode("n2", func(n *model.Node) {
		n.Devices = []model.DeviceGroup{gpus("middle", "8 GiB", "m1", "broken"), gpus("large", "16 GiB", "l1")}
	})
	request := block(`device "acme/gpu"`,
		block("constraint", `attribute = "${device.attr.memory}"`, `operator = ">="`, `value = "4 GiB"`),
		block("affinity", `attribute = "${device.model}"`, `value = "large"`))
	w.submit("app", group("g", 3, task(0, request)))

	var got []string
	for _, alloc := range w.live() {
		got = append(got, alloc.Grant.Devices[0].IDs...)
	}
	if strings.Join(got, " ") != "l1 m1" || state.Jobs.Get(w.root, key("app")).Groups[0].Queued != 1 {
		t.Errorf("granted %v, want l1 and m1 with one allocation waiting", got)
	}
}
