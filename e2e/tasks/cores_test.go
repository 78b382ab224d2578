//go:build linux

package tasks

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

// ownCpusets gives the agents that the test starts a cpuset hierarchy to
// themselves. Under cgroup v1, a client that reserves a core can otherwise keep
// the clients of other tests from starting anything.
func ownCpusets(t *testing.T) {
	t.Helper()
	const root = "/sys/fs/cgroup/cpuset"
	if _, err := os.Stat(root); err != nil {
		return
	}
	own, err := os.MkdirTemp(root, "drover-e2e")
	h.Must(t, err)
	t.Cleanup(func() {
		var groups []string
		_ = filepath.WalkDir(own, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				groups = append(groups, path)
			}
			return nil
		})
		for _, group := range slices.Backward(groups) {
			_ = os.Remove(group)
		}
	})
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(root, name))
		h.Must(t, err)
		h.Must(t, os.WriteFile(filepath.Join(own, name), value, 0o644))
	}
	wrapper := filepath.Join(t.TempDir(), "orchestrator")
	script := fmt.Sprintf("#!/bin/sh\nexec unshare -m sh -c 'mount --bind %s %s && exec \"$@\"' sh %q \"$@\"\n", own, root, h.Binary(t))
	h.Must(t, os.WriteFile(wrapper, []byte(script), 0o755))
	t.Setenv("ORCHESTRATOR", wrapper)
}

// Not parallel: it changes $ORCHESTRATOR.
func TestReservedCoresAreExclusive(t *testing.T) {
	h.Need(t, runtime.NumCPU() >= 2, "two processors")
	execConfig := h.ExecConfig(t)
	ownCpusets(t)
	c, node := oneNode(t, execConfig, `client { reservable_cores = "0-1" }`)
	// The task keeps local/cpus up to date with the cores it may run on.
	watcher := func(id, cpu string) string {
		script := "while :; do awk '/Cpus_allowed_list/ { print $2 }' /proc/self/status > local/new; mv local/new local/cpus; echo up; sleep 0.5; done"
		return job("service", id, taskOn("exec", "t", script, "resources {\n memory = 64\n"+cpu+"\n}"))
	}
	cpus := func(a *alloc) string {
		a.wait("running").firstLine("t")
		text, err := a.cat("t/local/cpus")
		h.Must(t, err)
		return strings.TrimSpace(text)
	}
	other := map[string]string{"0": "1", "1": "0"}

	info := h.ReadNode(t, c, node.NodeID)
	h.Equal(t, "reservable cores", info.NodeResources.Cpu.ReservableCpuCores, []uint16{0, 1})

	sharing := launch(t, c, watcher("sharing", "cpu = 20"))
	h.Equal(t, "cores of a task that reserves none", cpus(sharing), "0-1")

	first := cpus(launch(t, c, watcher("first", "cores = 1")))
	if other[first] == "" {
		t.Fatalf("a task with one core runs on %q", first)
	}
	sharing.waitFile("t/local/cpus", other[first]+"\n")

	failure := placementFailure(t, c, watcher("greedy", "cores = 2"))
	h.Equal(t, "nodes exhausted", failure.NodesExhausted, 1)
	c.StopJob("greedy")

	c.StopJob("first")
	sharing.waitFile("t/local/cpus", "0-1\n")
}
