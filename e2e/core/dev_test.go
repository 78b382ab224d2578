//go:build linux

package core

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// dev is a run of `drover dev`, with a temporary folder of its own.
type dev struct {
	t            *testing.T
	cmd          *exec.Cmd
	exited       chan struct{}
	address      string
	tmp, logPath string
}

func startDev(t *testing.T, jobs ...h.Spec) *dev {
	t.Helper()
	port := strconv.Itoa(h.FreePort(t))
	d := &dev{t: t, exited: make(chan struct{}), address: "127.0.0.1:" + port, tmp: h.TempDir(t), logPath: filepath.Join(t.TempDir(), "log")}
	args := []string{"dev", "-http-port", port}
	for _, job := range jobs {
		args = append(args, h.WriteFile(t, "job.hcl", job.HCL()))
	}
	log, err := os.Create(d.logPath)
	h.Must(t, err)
	defer log.Close()

	d.cmd = h.Counted(t, exec.Command(h.Binary(t), args...))
	d.cmd.Env, d.cmd.Stdout, d.cmd.Stderr = h.Environ("TMPDIR="+d.tmp), log, log
	d.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	h.Must(t, d.cmd.Start())
	go func() {
		_ = d.cmd.Wait()
		close(d.exited)
	}()
	t.Cleanup(func() {
		_ = d.cmd.Process.Kill()
		<-d.exited
		if t.Failed() {
			t.Logf("drover dev printed:\n%s", d.output())
		}
	})
	return d
}

func (d *dev) output() string { return h.Peek(d.logPath) }

func (d *dev) hasExited() bool {
	select {
	case <-d.exited:
		return true
	default:
		return false
	}
}

// exitCode waits for the end, and checks that nothing is left on disk.
func (d *dev) exitCode() int {
	d.t.Helper()
	h.Await(d.t, "exited", true, d.hasExited)
	left, err := filepath.Glob(filepath.Join(d.tmp, "*"))
	h.Must(d.t, err)
	h.Equal(d.t, "files left behind", left, nil)
	return d.cmd.ProcessState.ExitCode()
}

// batchJob's output is computed, so that an echo of the job file would not pass for it.
func batchJob(id string, code int) h.Spec {
	script := fmt.Sprintf("echo %s-out-$((6*7)); echo %[1]s-err-$((6*7)) >&2; exit %d", id, code)
	return h.Spec{ID: id, Type: "batch", Script: script, Group: h.NoRestart + h.NoReschedule}
}

func TestDroverDevExitsWithTheResultOfItsBatchJobs(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name string
		jobs []h.Spec
		code int
	}{
		{"success", []h.Spec{batchJob("a", 0)}, 0},
		{"two namespaces", []h.Spec{{ID: "a", Type: "batch", Job: `namespace = "shop"`, Script: "echo a-out-42; echo a-err-42 >&2"}, batchJob("b", 0)}, 0},
		{"failure", []h.Spec{batchJob("a", 3)}, 1},
		{"one failure of two", []h.Spec{batchJob("a", 3), batchJob("b", 0)}, 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			d := startDev(t, tc.jobs...)
			h.Equal(t, "exit code", d.exitCode(), tc.code)
			h.Mentions(t, d.output(), d.address)
			for _, job := range tc.jobs {
				h.Mentions(t, d.output(), job.ID+"-out-42", job.ID+"-err-42")
			}
		})
	}
}

func TestDroverDevRunsAServiceUntilInterrupted(t *testing.T) {
	t.Parallel()
	d := startDev(t, h.Spec{ID: "web", Script: "echo pid=$$.; exec sleep 600"})
	var match []string
	h.Await(t, "the task's output shown", true, func() bool {
		match = regexp.MustCompile(`pid=(\d+)\.`).FindStringSubmatch(d.output())
		return match != nil
	})
	pid, err := strconv.Atoi(match[1])
	h.Must(t, err)

	h.Mentions(t, d.output(), d.address)
	client, err := api.NewClient(&api.Config{Address: "http://" + d.address})
	h.Must(t, err)
	jobs, _, err := client.Jobs().List(nil)
	h.Must(t, err)
	h.Equal(t, "jobs", jobIDs(jobs), []string{"web"})
	h.Stays(t, "exited", false, d.hasExited)
	running, err := filepath.Glob(filepath.Join(d.tmp, "*"))
	h.Must(t, err)
	h.Equal(t, "has a temporary folder", len(running) > 0, true)

	h.Must(t, d.cmd.Process.Signal(os.Interrupt))
	h.Equal(t, "exit code", d.exitCode(), 0)
	h.Equal(t, "signalling the task afterwards", syscall.Kill(pid, 0), error(syscall.ESRCH))
}

func TestDroverDevGivesUpOnAJobThatCanNeverBePlaced(t *testing.T) {
	t.Parallel()
	nowhere := "constraint {\n attribute = \"${meta.shelf}\"\n value = \"high\"\n}"
	for cause, job := range map[string]h.Spec{
		"memory": {ID: "huge", Type: "batch", Memory: 1 << 30},
		"shelf":  {ID: "picky", Type: "sysbatch", Job: nowhere},
	} {
		d := startDev(t, job, batchJob("a", 0))
		h.Equal(t, "exit code", d.exitCode(), 1)
		h.Mentions(t, d.output(), cause, "never be placed", "a-out-42")
	}
}

func TestDroverDevWaitsForWorkThatFitsInTurn(t *testing.T) {
	t.Parallel()
	port := "network {\n port \"only\" { static = " + strconv.Itoa(h.FreePort(t)) + " }\n}"
	d := startDev(t, h.Spec{ID: "queue", Type: "batch", Count: 8, Script: "seq 3000; printf last-$((6*7))", Group: port})
	h.Equal(t, "exit code", d.exitCode(), 0)
	h.Equal(t, "last lines shown", strings.Count(d.output(), "last-42"), 8)
}

func TestDroverDevRunsTheFirstExample(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	example := h.Example(t, "hello.nomad.hcl")
	h.Mentions(t, h.CLI(t, c, 0, "dev", "-http-port", strconv.Itoa(h.FreePort(t)), "-var", "name=Ada", example), "Hello, Ada")
}
