//go:build unix

package nvidia

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

const (
	t4   = "GPU-d37e67a5-91dd-3774-a5cb-99096249601a"
	a100 = "GPU-513536b6-7d19-9063-b049-1e69664bb298"
)

// install puts a script in the place of nvidia-smi.
func install(t *testing.T, script string) {
	t.Helper()
	dir := t.TempDir()
	assert.NoError(t, os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\n"+script), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func look(t *testing.T, config, script string) *GPUs {
	t.Helper()
	install(t, script)
	g, err := New([]byte(config), slog.New(slog.DiscardHandler))
	assert.NoError(t, err)
	g.Look(t.Context())
	return g
}

func refused(t *testing.T, g *GPUs, id, cause string) {
	t.Helper()
	if err := g.Check([]string{id}); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("checking %s: got %v, want %q", id, err, cause)
	}
}

func TestAGPUIsDescribedAndMeasured(t *testing.T) {
	g := look(t, "", "cat testdata/t4.xml")
	assert.Equal(t, "devices", g.Devices(), []model.DeviceGroup{{
		Vendor: "nvidia", Type: "gpu", Name: "Tesla T4", Instances: []model.DeviceInstance{{ID: t4, Healthy: true}},
		Attributes: map[string]string{
			"memory": "15360 MiB", "bar1": "256 MiB", "power": "70 W", "cores_clock": "1590 MHz", "memory_clock": "5001 MHz",
			"pci_bandwidth": "15760 MB/s", "driver_version": "515.105.01", "cuda_version": "11.7",
			"display_state": "Disabled", "persistence_mode": "Disabled",
		},
	}})
	assert.Equal(t, "changed by a second look", g.Look(t.Context()), false)

	used := g.Usage(t.Context(), func(string) bool { return true })[0].InstanceStats[t4]
	assert.Equal(t, "memory", []int64{*used.Summary.Value, *used.Summary.OutOf}, []int64{1032, 15360})
	assert.Equal(t, "watts", *used.Stats.Attributes["Power usage"].Value, 27)
	assert.Equal(t, "groups that were not wanted", len(g.Usage(t.Context(), func(string) bool { return false })), 0)
}

func TestAGPUThatIsSplitIsNotHandedOut(t *testing.T) {
	g := look(t, "", "cat testdata/a100-mig.xml")
	group := g.Devices()[0]
	assert.Equal(t, "attributes", []string{group.Attributes["memory"], group.Attributes["power"]}, []string{"81920 MiB", "500 W"})
	assert.Equal(t, "healthy", group.Instances[0].Healthy, false)
	refused(t, g, a100, "MIG")
	_, measured := g.Usage(t.Context(), func(string) bool { return true })[0].InstanceStats[a100].Stats.Attributes["GPU utilization"]
	assert.Equal(t, "N/A is a reading", measured, false)
}

func TestAGPUThatIsLostIsUnhealthyUntilItIsBack(t *testing.T) {
	g := look(t, "", "cat testdata/t4.xml")
	for script, cause := range map[string]string{
		"echo Driver/library version mismatch; exit 18": "version mismatch",
		"echo '<nvidia_smi_log/>'":                      "no longer lists it",
		"echo '<nvidia_smi_log><gpu>'":                  "reading the output",
	} {
		install(t, script)
		assert.Equal(t, "changed", g.Look(t.Context()), true)
		refused(t, g, t4, cause)
		install(t, "cat testdata/t4.xml")
		g.Look(t.Context())
		assert.Equal(t, "refusal once it is back", g.Check([]string{t4}), nil)
	}
}

func TestTheConfigWithholdsGPUs(t *testing.T) {
	for _, config := range []string{`{"enabled":false}`, `{"ignored_gpu_ids":["` + t4 + `"]}`} {
		g := look(t, config, "cat testdata/t4.xml")
		assert.Equal(t, config, g.Devices(), nil)
		refused(t, g, t4, "does not offer")
	}
}
