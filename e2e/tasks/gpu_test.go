//go:build linux

package tasks

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

// The machine has no GPU: nvidia-smi is a script that prints recorded output.
func TestAGPUIsHandedToOneTaskAtATime(t *testing.T) {
	const id = "GPU-d37e67a5-91dd-3774-a5cb-99096249601a"
	output, err := os.ReadFile("../../internal/drivers/nvidia/testdata/t4.xml")
	h.Must(t, err)
	bin, recorded := t.TempDir(), h.WriteFile(t, "output.xml", string(output))
	h.Must(t, os.WriteFile(filepath.Join(bin, "nvidia-smi"), fmt.Appendf(nil, "#!/bin/sh\ncat '%s'\n", recorded), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	c, node := oneNode(t, `plugin "nomad-device-nvidia" { config { fingerprint_period = "100ms" } }`)
	wanting := func(name, memory string) string {
		return job("service", name, taskOn("raw_exec", "t", "echo $NVIDIA_VISIBLE_DEVICES $CUDA_VISIBLE_DEVICES"+idle, fmt.Sprintf(`
resources {
  device "nvidia/gpu" {
    constraint {
      attribute = "${device.attr.memory}"
      operator  = ">="
      value     = %q
    }
  }
}`, memory)))
	}

	placementFailure(t, c, wanting("large", "24 GiB"))
	a := launch(t, c, wanting("first", "8 GiB")).wait("running")
	a.waitOutput("t", id+" "+id+"\n")
	placementFailure(t, c, wanting("second", "8 GiB"))
	used, err := c.API.Allocations().Stats(a.Allocation, nil)
	h.Must(t, err)
	h.Equal(t, "memory in use", used.Tasks["t"].ResourceUsage.DeviceStats[0].InstanceStats[id].Summary.String(), "1032 / 15360 MiB")
	h.Mentions(t, h.CLI(t, c, 0, "node", "status", "-stats", node.NodeID), "nvidia/gpu/Tesla T4", "27 / 70 W")

	h.Must(t, os.WriteFile(recorded, []byte("Failed to initialize NVML"), 0o644))
	h.Await(t, "healthy", false, func() bool {
		return h.ReadNode(t, c, node.NodeID).NodeResources.Devices[0].Instances[0].Healthy
	})
}
