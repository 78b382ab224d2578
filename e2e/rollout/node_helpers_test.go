//go:build linux

package rollout

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func drain(t *testing.T, c *h.Cluster, node *h.Agent, spec api.DrainSpec) {
	t.Helper()
	_, err := c.API.Nodes().UpdateDrain(node.NodeID, &spec, false, nil)
	h.Must(t, err)
}

func waitDrained(t *testing.T, c *h.Cluster, node *h.Agent) *api.Node {
	t.Helper()
	var info *api.Node
	h.Eventually(t, func() error {
		if info = h.ReadNode(t, c, node.NodeID); info.DrainStrategy != nil {
			return fmt.Errorf("node %s is still draining", node.Name)
		}
		return nil
	})
	return info
}

func setEligible(t *testing.T, c *h.Cluster, node *h.Agent, eligible bool) {
	t.Helper()
	_, err := c.API.Nodes().ToggleEligibility(node.NodeID, eligible, nil)
	h.Must(t, err)
}

func migrate(maxParallel int, minHealthyTime string) string {
	return h.Block("migrate", `health_check = "task_states"`,
		fmt.Sprintf("max_parallel = %d", maxParallel), fmt.Sprintf("min_healthy_time = %q", minHealthyTime))
}

// startBatch runs a batch job "work" that ends, successfully, when finish is called.
func startBatch(t *testing.T, c *h.Cluster) (allocID string, finish func()) {
	t.Helper()
	gate := h.NewGate(t)
	c.Submit(job("work", `type = "batch"`, group("g", 1, h.Block(`task "t"`, `driver = "raw_exec"`, small,
		h.Block("config", `command = "/bin/sh"`, fmt.Sprintf(`args = ["-c", %q]`, gate.Wait()))))))
	return c.WaitAllocs("work", "running", 1)[0].ID, func() { gate.Open(t) }
}

// startSystem runs a system job "daemon" on a cluster of one node.
func startSystem(c *h.Cluster) (allocID string) {
	c.Submit(job("daemon", `type = "system"`, group("g", 1, task("a"))))
	return c.WaitAllocs("daemon", "running", 1)[0].ID
}

func undisturbed(c *h.Cluster, allocID string) func() error {
	return func() error {
		if alloc := c.Alloc(allocID); alloc.ClientStatus != "running" || alloc.DesiredStatus != "run" {
			return fmt.Errorf("%s is %s with desired status %s", alloc.Name, alloc.ClientStatus, alloc.DesiredStatus)
		}
		return nil
	}
}

func stopped(c *h.Cluster, allocID string) func() error {
	return func() error {
		if alloc := c.Alloc(allocID); alloc.ClientStatus == "running" || alloc.DesiredStatus != "stop" {
			return fmt.Errorf("%s is %s with desired status %s", alloc.Name, alloc.ClientStatus, alloc.DesiredStatus)
		}
		return nil
	}
}

func runningOn(c *h.Cluster, jobID string, want map[string]int) func() error {
	return func() error {
		allocs, err := c.Allocs(jobID, "running")
		got := map[string]int{}
		for _, alloc := range allocs {
			got[alloc.NodeName]++
		}
		if err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
			err = fmt.Errorf("job %s runs on %v, want %v", jobID, got, want)
		}
		return err
	}
}
