//go:build linux

// Package volumes covers host volumes, configured or created on demand, and CSI volumes.
package volumes

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// job is a job file with one group, which is neither restarted nor rescheduled.
var job = h.RunOnce

// volume asks for a host volume under the name v.
func volume(source string, settings ...string) string {
	return h.Block(`volume "v"`, append(settings, `type = "host"`, fmt.Sprintf("source = %q", source))...)
}

const small = "resources {\n cpu = 20\n memory = 64\n}"

var mockTask = h.Block(`task "t"`, `driver = "mock_driver"`, `config { run_for = "1h" }`, small)

// task runs a script with the volume v mounted at /data.
func task(script string, mountSettings ...string) string {
	return h.Block(`task "t"`, `driver = "exec"`, small,
		h.Block("config", `command = "/bin/busybox"`, fmt.Sprintf(`args = ["sh", "-c", %q]`, script)),
		h.Block("volume_mount", append(mountSettings, `volume = "v"`, `destination = "/data"`)...))
}

// folder makes a folder that any user may write to, with a file called seed.
func folder(t *testing.T, seed string) string {
	t.Helper()
	dir := t.TempDir()
	h.Must(t, os.Chmod(dir, 0o777))
	h.Must(t, os.WriteFile(filepath.Join(dir, "seed"), []byte(seed), 0o644))
	return dir
}

func hostVolume(name, path string, settings ...string) string {
	return h.Block("client", h.Block(fmt.Sprintf("host_volume %q", name), append(settings, fmt.Sprintf("path = %q", path))...))
}

// launch submits a job and waits until n of its allocations have the given status.
func launch(t *testing.T, c *h.Cluster, hcl, clientStatus string, n int) []*api.AllocationListStub {
	t.Helper()
	jobID, _ := h.Register(t, c, hcl)
	return c.WaitAllocs(jobID, clientStatus, n)
}

// unplaced submits a job and requires that it gets no allocation.
func unplaced(t *testing.T, c *h.Cluster, hcl string) {
	t.Helper()
	jobID, evalID := h.Register(t, c, hcl)
	if c.WaitEval(evalID).FailedTGAllocs["g"] == nil {
		t.Fatalf("job %s reports no failed placement", jobID)
	}
	allocs, err := c.Allocs(jobID, "")
	h.Must(t, err)
	h.Equal(t, "allocations of "+jobID, len(allocs), 0)
}

func stop(t *testing.T, c *h.Cluster, jobID string) {
	t.Helper()
	c.StopJob(jobID)
	c.WaitAllocs(jobID, "running", 0)
}

func output(c *h.Cluster, alloc *api.AllocationListStub) (string, error) {
	return h.ReadAll(c.API.AllocFS().Cat(&api.Allocation{ID: alloc.ID, NodeID: alloc.NodeID}, "alloc/logs/t.stdout.0", nil))
}

func waitOutput(t *testing.T, c *h.Cluster, alloc *api.AllocationListStub, want string) {
	t.Helper()
	h.Eventually(t, h.Is("the output of "+alloc.Name, func() (string, error) { return output(c, alloc) }, want))
}
