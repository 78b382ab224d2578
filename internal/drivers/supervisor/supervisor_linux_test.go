package supervisor

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/drivers/logfile"
	"github.com/drover-project/drover/internal/drivers/supervisor/child"
)

func noCgroups(string) error { return nil }

func shell(t *testing.T, script string) *Spec {
	t.Helper()
	root := t.TempDir()
	assert.NoError(t, os.MkdirAll(filepath.Join(root, logfile.Dir), 0o755))
	return &Spec{
		Path: "/bin/sh", Args: []string{"sh", "-c", script}, Env: []string{"PATH=" + os.Getenv("PATH")}, Dir: root,
		AllocRoot: root, Task: "t", LogFiles: 2, LogFileSize: 1 << 20,
	}
}

func run(t *testing.T, spec *Spec) *Process {
	t.Helper()
	p, err := start(spec.Dir, spec, noCgroups)
	assert.NoError(t, err)
	t.Cleanup(func() { _ = p.send(syscall.SIGKILL); <-p.done })
	return p
}

func wait(t *testing.T, p *Process) driver.Exit {
	t.Helper()
	exit, err := p.Wait(t.Context())
	assert.NoError(t, err)
	return exit
}

func logged(spec *Spec, stream string) string {
	text, _ := os.ReadFile(filepath.Join(spec.AllocRoot, logfile.Dir, "t."+stream+".0"))
	return string(text)
}

func firstLine(t *testing.T, spec *Spec) string {
	t.Helper()
	assert.Eventually(t, "output", func() bool { return strings.Contains(logged(spec, "stdout"), "\n") })
	return strings.SplitN(logged(spec, "stdout"), "\n", 2)[0]
}

func running(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestOutputIsCompleteWhenTheExitIsKnown(t *testing.T) {
	spec := shell(t, "head -c 300000 /dev/zero; echo oops >&2; exit 7")
	if exit := wait(t, run(t, spec)); exit.Code != 7 || exit.At.IsZero() {
		t.Errorf("exit %+v", exit)
	}
	if out, errs := logged(spec, "stdout"), logged(spec, "stderr"); len(out) != 300000 || errs != "oops\n" {
		t.Errorf("%d bytes of stdout, stderr %q", len(out), errs)
	}
}

func TestAProcessThatLeftTheSessionEndsWithTheTask(t *testing.T) {
	spec := shell(t, `setsid sh -c 'sleep 600 & echo $!; touch ready; wait' & until [ -e ready ]; do sleep 0.01; done`)
	wait(t, run(t, spec))
	if pid := firstLine(t, spec); running(pid) {
		t.Errorf("process %s outlived the task", pid)
	}
}

func TestAnOutsiderHoldingThePipeDoesNotHoldUpTheExit(t *testing.T) {
	spec := shell(t, "echo up; exec sleep 600")
	p := run(t, spec)
	firstLine(t, spec)
	held, err := os.OpenFile("/proc/"+strconv.Itoa(p.pid)+"/fd/1", os.O_WRONLY, 0)
	assert.NoError(t, err)
	defer func() { _ = held.Close() }()
	assert.NoError(t, p.Stop(t.Context(), driver.StopOptions{Timeout: time.Minute}))
	if exit := wait(t, p); exit.Signal != int(syscall.SIGINT) || exit.Code != 130 {
		t.Errorf("exit %+v, want the default signal", exit)
	}
}

func TestStopKillsATaskThatIgnoresItsSignal(t *testing.T) {
	spec := shell(t, "trap '' TERM; echo up; exec sleep 600")
	p := run(t, spec)
	firstLine(t, spec)
	assert.NoError(t, p.Stop(t.Context(), driver.StopOptions{Signal: "SIGTERM", Timeout: 20 * time.Millisecond}))
	if exit := wait(t, p); exit.Signal != int(syscall.SIGKILL) {
		t.Errorf("exit %+v", exit)
	}
}

func TestReattachFindsATaskUntilItIsDestroyed(t *testing.T) {
	spec := shell(t, "trap 'exit 3' USR1; echo up; while :; do sleep 0.01; done")
	run(t, spec)
	firstLine(t, spec)
	if _, err := start(spec.Dir, spec, noCgroups); err == nil {
		t.Fatal("the task was started twice")
	}
	live, err := reattach(spec.Dir)
	assert.NoError(t, err)
	assert.NoError(t, live.Signal(t.Context(), "SIGUSR1"))
	wait(t, live)

	ended, err := reattach(spec.Dir)
	assert.NoError(t, err)
	if exit := wait(t, ended); exit.Code != 3 {
		t.Errorf("exit %+v", exit)
	}
	assert.NoError(t, ended.Destroy(t.Context()))
	if _, err := reattach(spec.Dir); !errors.Is(err, driver.ErrTaskNotFound) {
		t.Errorf("after Destroy: %v", err)
	}
}

func TestKillingTheSupervisorEndsTheTask(t *testing.T) {
	spec := shell(t, "sleep 600 & echo $!; wait")
	p := run(t, spec)
	grandchild := firstLine(t, spec)
	s, err := readStatus(p.dir)
	assert.NoError(t, err)
	assert.NoError(t, syscall.Kill(s.supervisorPID, syscall.SIGKILL))
	if exit := wait(t, p); exit.Error == "" {
		t.Errorf("exit %+v", exit)
	}
	assert.Eventually(t, "the task's end", func() bool { return !running(grandchild) && !running(strconv.Itoa(p.pid)) })
}

func TestSignalsMeantForTheAgentSpareTheSupervisorButNotTheTask(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT} {
		spec := shell(t, "ulimit -c 0; echo up; exec sleep 600")
		p := run(t, spec)
		firstLine(t, spec)
		assert.NoError(t, syscall.Kill(p.supervisorPID, sig))
		assert.NoError(t, p.send(sig))
		if exit := wait(t, p); exit.Signal != int(sig) || exit.Error != "" {
			t.Errorf("%s: exit %+v", sig, exit)
		}
	}
}

func TestOrphansAreReapedWhileTheTaskRuns(t *testing.T) {
	spec := shell(t, "(sleep 600 & echo $!); exec sleep 600")
	run(t, spec)
	orphan, err := strconv.Atoi(firstLine(t, spec))
	assert.NoError(t, err)
	assert.NoError(t, syscall.Kill(orphan, syscall.SIGKILL))
	assert.Eventually(t, "the end of its zombie", func() bool { return syscall.Kill(orphan, 0) != nil })
}

func TestAFailedStartLeavesNothing(t *testing.T) {
	spec := shell(t, "")
	spec.Path = "/no/such/program"
	if _, err := start(spec.Dir, spec, noCgroups); err == nil || !strings.Contains(err.Error(), spec.Path) {
		t.Errorf("error: %v", err)
	}
	spec.Path = "/bin/sh"
	wait(t, run(t, spec))
}

func TestASpecThatWasCutShortRunsNothing(t *testing.T) {
	spec := shell(t, "touch ran")
	encoded := string(spec.Encode())
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{child.ProcessName}, Dir: spec.Dir, Stdin: strings.NewReader(encoded[:len(encoded)-1])}
	if cmd.Run() == nil {
		t.Error("the supervisor succeeded")
	}
	if _, err := os.Stat(filepath.Join(spec.Dir, child.StatusFile)); err == nil {
		t.Error("the supervisor went on to start the task")
	}
}

func TestWithoutACgroupStatsAddUpTheTasksProcesses(t *testing.T) {
	p := run(t, shell(t, "dd if=/dev/zero bs=16M count=1 | sleep 600"))
	assert.Eventually(t, "the child's memory", func() bool {
		stats, err := p.Stats(t.Context())
		assert.NoError(t, err)
		return stats.MemoryRSSBytes >= 16<<20
	})
}
