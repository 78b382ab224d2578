//go:build linux

package tasks

import (
	"errors"
	flags "flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

var (
	kills    = flags.Int("kills", 8, "how often the node's agent is killed")
	killSeed = flags.Uint64("seed", 1, "seed of the work, and of the moments at which the agent is killed")
)

// maxBacklog is for how many rounds a batch job may stay unfinished.
const maxBacklog = 4

// processesOf lists the processes that have one of the allocations in their environment, or work in the folder.
func processesOf(allocIDs []string, dir string) (found []string) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		environ, _ := os.ReadFile(process + "/environ")
		cwd, _ := os.Readlink(process + "/cwd")
		if strings.HasPrefix(cwd, dir+"/") || slices.ContainsFunc(allocIDs, func(id string) bool { return strings.Contains(string(environ), id) }) {
			command, _ := os.ReadFile(process + "/cmdline")
			found = append(found, fmt.Sprintf("%s %q", process, command))
		}
	}
	return found
}

func mountsIn(t *testing.T, dir string) (found []string) {
	table, err := os.ReadFile("/proc/self/mounts")
	h.Must(t, err)
	for line := range strings.Lines(string(table)) {
		if strings.Contains(line, " "+dir+"/") {
			found = append(found, line)
		}
	}
	return found
}

func TestKillingTheAgentAtRandomLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	h.NeedOwnNetwork(t)
	c, node := oneNode(t, h.ExecConfig(t), h.BridgeConfig(t), "client {\n gc_max_allocs = 10000\n cpu_total_compute = 100000\n memory_total_mb = 100000\n}")
	random := rand.New(rand.NewPCG(*killSeed, 0))
	t.Log("seed", *killSeed)

	// Each run adds a line to a file that outlasts it.
	const note = "echo run >> $NOMAD_ALLOC_DIR/data/runs; "
	runs := func(a *alloc) string {
		return h.Peek(node.DataDir, "alloc", a.ID, "alloc/data/runs")
	}
	submitOne := func(kind, id, script string) *alloc {
		group := []string{"ephemeral_disk { size = 10 }", taskOn([]string{"raw_exec", "exec"}[random.IntN(2)], "t", note+script, small,
			"logs {\n max_files = 1\n max_file_size = 1\n}", `kill_signal = "SIGKILL"`)}
		if random.IntN(3) == 0 {
			group = append(group, "network {\n mode = \"bridge\"\n port \"p\" {}\n}")
		}
		jobID, _ := h.Register(t, c, job(kind, id, group...))
		return newAlloc(t, c, jobID)
	}

	var good, bad, services, stopped []*alloc
	for round := range *kills {
		pause := func() string { return fmt.Sprintf("sleep 0.%02d; ", random.IntN(40)) }
		good = append(good, submitOne("batch", fmt.Sprint("good-", round), pause()))
		bad = append(bad, submitOne("batch", fmt.Sprint("bad-", round), pause()+"exit 7"))
		services = append(services, submitOne("service", fmt.Sprint("service-", round), "sleep 3600 & exec sleep 3600"))
		// Some are stopped, so that the agent also dies while it clears up.
		if i := random.IntN(len(services)); len(services) > 2 && runs(services[i]) != "" {
			c.StopJob(services[i].JobID)
			stopped = append(stopped, services[i])
			services = slices.Delete(services, i, i+1)
		}
		time.Sleep(time.Duration(random.Float64() * random.Float64() * float64(time.Second)))
		node.Kill()
		node.Start()
		// On a slow machine, networks that every kill interrupts would otherwise pile up without end.
		if round >= maxBacklog {
			good[round-maxBacklog].wait("complete")
			bad[round-maxBacklog].wait("failed")
		}
	}

	for _, a := range slices.Concat(good, stopped) {
		a.wait("complete")
	}
	for _, a := range bad {
		h.Equal(t, "exit code of "+a.JobID, a.wait("failed").waitEvent("t", api.TaskTerminated).Details["exit_code"], "7")
	}
	for _, a := range services {
		a.wait("running")
		h.Await(t, "processes of "+a.JobID+" that sleep", 2, func() int {
			return strings.Count(fmt.Sprint(processesOf([]string{a.ID}, "/none")), `sleep\x003600\x00"`)
		})
		c.StopJob(a.JobID)
	}
	var ids []string
	for _, a := range services {
		a.wait("complete")
	}
	for _, a := range slices.Concat(good, bad, services, stopped) {
		h.Equal(t, "runs of "+a.JobID, runs(a), "run\n")
		h.Equal(t, "allocations of "+a.JobID, len(h.AllocsOf(t, c, a.JobID)), 1)
		h.Must(t, networkLeftovers(a.ID, "/var/run/cni"))
		ids = append(ids, a.ID)
	}
	h.Eventually(t, func() error {
		return errors.Join(h.Differs("processes", processesOf(ids, node.DataDir), nil), h.Differs("mounts", mountsIn(t, node.DataDir), nil))
	})

	h.Must(t, c.API.Nodes().GC(node.NodeID, nil))
	for _, folder := range []string{"alloc", "client/tasks"} {
		left, err := os.ReadDir(filepath.Join(node.DataDir, folder))
		h.Must(t, err)
		h.Equal(t, "entries left in "+folder, len(left), 0)
	}
}
