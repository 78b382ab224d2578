package exec

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/drivers/rawexec"
)

// rig is a driver, and the folders of one task.
type rig struct {
	*testing.T
	driver driver.Driver
	spec   *driver.TaskSpec
}

func newRig(t *testing.T, plugin driver.Plugin, setup driver.Setup) *rig {
	t.Helper()
	isolator, err := NewIsolator(driver.Setup{})
	assert.NoError(t, err)
	assert.Need(t, "root and cgroups", isolator.fault())
	d, err := plugin.New(setup)
	assert.NoError(t, err)
	root := filepath.Join(t.TempDir(), "allocs", "id")
	dirs := driver.Dirs{Root: root, Alloc: root + "/alloc", Task: root + "/t", Local: root + "/t/local"}
	for _, dir := range []string{dirs.Alloc + "/logs", dirs.Local} {
		assert.NoError(t, os.MkdirAll(dir, 0o755))
	}
	return &rig{t, d, &driver.TaskSpec{
		ID: rand.Text() + "/t", Name: "t", Dirs: dirs, StateDir: t.TempDir(), Env: map[string]string{"WORD": "hello", "PATH": "/usr/bin:/bin"},
		Logs: driver.Logs{MaxFiles: 1, MaxFileBytes: 1 << 20}, Resources: driver.Resources{CPUMHz: 500, MemoryMB: 64, MemoryLimitMB: 64},
	}}
}

// bothDrivers runs a test of what exec and raw_exec have in common.
func bothDrivers(t *testing.T, test func(*rig)) {
	t.Run("exec", func(t *testing.T) { test(newRig(t, Plugin(), driver.Setup{})) })
	t.Run("raw_exec", func(t *testing.T) { test(newRig(t, rawexec.Plugin(), driver.Setup{Dev: true})) })
}

// start runs a shell script. More is further keys of the config, each after a comma.
func (r *rig) start(script, more string) driver.Task {
	r.Helper()
	r.spec.Config = fmt.Appendf(nil, `{"command":"sh","args":["-c",%q]%s}`, script, more)
	task, err := r.driver.Start(r.Context(), r.spec)
	assert.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, task.Destroy(context.Background())) })
	return task
}

// expect runs a script to its end and checks all that it prints.
func (r *rig) expect(script, more, want string) driver.Exit {
	r.Helper()
	task := r.start("exec 2>&1; "+script, more)
	exit, err := task.Wait(r.Context())
	assert.NoError(r, errors.Join(err, task.Destroy(r.Context())))
	log := r.spec.Dirs.Alloc + "/logs/t.stdout.0"
	text, err := os.ReadFile(log)
	assert.NoError(r, errors.Join(err, os.Remove(log)))
	if got := strings.Join(strings.Fields(string(text)), " "); got != want {
		r.Errorf("%s\n got %q\nwant %q", script, got, want)
	}
	return exit
}

func (r *rig) write(path, text string) {
	r.Helper()
	assert.NoError(r, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
}

func TestTheSandboxIsApartFromTheHost(t *testing.T) {
	for _, plugin := range []string{``, `{"no_pivot_root":true}`} {
		r := newRig(t, Plugin(), driver.Setup{Config: []byte(plugin)})
		r.expect(`echo $$ $(id -un) $PWD; test -e `+r.spec.Dirs.Root+` || echo hidden`, "", "1 nobody / hidden")
		r.expect(`for f in /bin/new /etc/new /proc/sys/kernel/hostname /local/new /alloc/new /dev/shm/new; do true 2>/dev/null >>$f && echo $f; done`,
			"", "/local/new /alloc/new /dev/shm/new")
		r.expect(`mknod /local/zero c 1 5; head -c1 /local/zero >/dev/null 2>&1 || echo refused >/dev/stdout`, "", "refused")
		r.expect(`ls /proc/self/fd`, "", "0 1 2 3")
	}
}

func TestModesAndCapabilitiesTakeEffect(t *testing.T) {
	r := newRig(t, Plugin(), driver.Setup{Config: []byte(`{"default_ipc_mode":"host","allow_caps":["chown","kill","CAP_NET_RAW"]}`)})
	pids, _ := os.Readlink("/proc/self/ns/pid")
	ipc, _ := os.Readlink("/proc/self/ns/ipc")
	r.expect(`readlink /proc/self/ns/pid; readlink /proc/self/ns/ipc; pwd`, `,"pid_mode":"host","work_dir":"/local"`, pids+" "+ipc+" /local")
	const held = `grep -E 'CapEff|CapBnd' /proc/self/status | cut -f2`
	r.expect(held, "", "0000000000000021 0000000000000021")
	r.expect(held, `,"cap_drop":["all"],"cap_add":["net_raw"]`, "0000000000002000 0000000000002000")
	r.spec.User = "root"
	r.expect(held, `,"cap_drop":["kill"]`, "0000000000000001 0000000000000001")
}

func TestRefusalsNameTheirCause(t *testing.T) {
	r := newRig(t, Plugin(), driver.Setup{})
	for config, want := range map[string]string{
		`{"command":"no-such-program"}`:               "chroot_env",
		`{"command":"echo hello"}`:                    "any arguments belong in args",
		`{"command":"true","cap_add":["sys_admin"]}`:  "allow_caps",
		`{"command":"true","cap_drop":["flying"]}`:    "flying",
		`{"command":"true","pid_mode":"shared"}`:      "pid_mode",
		`{"command":"true","work_dir":"/not/there"}`:  "/not/there",
		`{"command":"true","work_dir":"not/at/root"}`: "absolute",
	} {
		r.spec.Config = []byte(config)
		if _, err := r.driver.Start(t.Context(), r.spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a mention of %q", config, err, want)
		}
	}
	for _, plugin := range []string{`{"default_pid_mode":"x"}`, `{"allow_caps":["x"]}`, `{"denied_host_uids":"x"}`} {
		if _, err := Plugin().New(driver.Setup{Config: []byte(plugin)}); err == nil {
			t.Errorf("%s was accepted", plugin)
		}
	}
}

func TestOwnFilesAndMountsAreSeenAmongTheHosts(t *testing.T) {
	r := newRig(t, Plugin(), driver.Setup{})
	volume := t.TempDir()
	r.write(volume+"/file", "volume\n")
	r.write(r.spec.Dirs.Task+"/etc/app/own.conf", "own\n")
	r.spec.Mounts = []driver.Mount{{HostPath: volume, TaskPath: "/usr/site", ReadOnly: true}, {HostPath: volume, TaskPath: "data"}}
	r.spec.Devices = []driver.Device{{HostPath: "/dev/zero", TaskPath: "/dev/gpu/0"}}
	r.spec.DNS = &driver.DNS{Servers: []string{"127.0.0.9"}}
	// The second run meets the mount points of the first.
	for range 2 {
		r.expect(`cat /etc/app/own.conf /usr/site/file; grep nameserver /etc/resolv.conf; id -un; head -c3 /dev/gpu/0 | wc -c
			for f in /usr/site/new /etc/passwd /data/new; do true 2>/dev/null >>$f && echo $f; done`, "", "own volume nameserver 127.0.0.9 nobody 3 /data/new")
	}
}

func TestALinkLeftInTheRootDoesNotLeadToTheHost(t *testing.T) {
	r := newRig(t, Plugin(), driver.Setup{})
	outside := t.TempDir()
	assert.NoError(t, os.Symlink(outside, r.spec.Dirs.Task+"/data"))
	r.spec.Mounts, r.spec.Config = []driver.Mount{{HostPath: t.TempDir(), TaskPath: "/data/volume"}}, []byte(`{"command":"true"}`)
	if task, err := r.driver.Start(t.Context(), r.spec); err == nil {
		assert.NoError(t, task.Destroy(t.Context()))
	}
	if made, _ := os.ReadDir(outside); len(made) > 0 {
		t.Errorf("%v was made on the host", made)
	}
}

func TestOtherAllocationsStayHiddenInsideChrootEnv(t *testing.T) {
	r := newRig(t, Plugin(), driver.Setup{})
	above := filepath.Dir(filepath.Dir(r.spec.Dirs.Root))
	r.write(above+"/beside", "")
	r.driver.(execDriver).chrootEnv[above] = "/host"
	r.expect("ls /host", "", "beside")
}

func TestAProgramInTheTasksFoldersIsMadeExecutable(t *testing.T) {
	r := newRig(t, Plugin(), driver.Setup{})
	r.write(r.spec.Dirs.Local+"/own.sh", "#!/bin/sh\nexit 3\n")
	r.write(r.spec.Dirs.Alloc+"/shared.sh", "#!/bin/sh\nexit 3\n")
	for _, command := range []string{"own.sh", "local/own.sh", "/local/own.sh", "/alloc/shared.sh"} {
		r.spec.Config = fmt.Appendf(nil, `{"command":%q}`, command)
		task, err := r.driver.Start(t.Context(), r.spec)
		assert.NoError(t, err)
		exit, err := task.Wait(t.Context())
		assert.NoError(t, errors.Join(err, task.Destroy(t.Context())))
		if exit.Code != 3 {
			t.Errorf("%s: %+v", command, exit)
		}
	}
}

func TestATaskJoinsItsNetwork(t *testing.T) {
	bothDrivers(t, func(r *rig) {
		holder, err := os.StartProcess("/bin/sleep", []string{"sleep", "600"}, &os.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}})
		assert.NoError(r, err)
		defer func() { _ = holder.Kill(); _, _ = holder.Wait() }()
		r.spec.Network = &driver.Network{Path: fmt.Sprintf("/proc/%d/ns/net", holder.Pid)}
		want, err := os.Readlink(r.spec.Network.Path)
		assert.NoError(r, err)
		r.expect("readlink /proc/self/ns/net", "", want)
	})
}

func TestAnOOMKillIsNamed(t *testing.T) {
	bothDrivers(t, func(r *rig) {
		if exit := r.expect("exec dd if=/dev/zero of=/dev/null bs=128M count=1", "", ""); !exit.OOMKilled || exit.Code != 137 {
			r.Errorf("beyond the limit: %+v", exit)
		}
		if exit := r.expect("exit 137", "", ""); exit.OOMKilled {
			r.Errorf("the next run: %+v", exit)
		}
		r.spec.Resources.MemoryLimitMB = 0
		r.expect("dd if=/dev/zero of=/dev/null bs=128M count=1 2>/dev/null && echo fits", "", "fits")
	})
}

// cgroups returns the task's own.
func (r *rig) cgroups() []string {
	name := strings.ReplaceAll(r.spec.ID, "/", ".")
	found, _ := filepath.Glob("/sys/fs/cgroup/*/*/" + name)
	return found
}

func TestCgroupsWeighAndMeasureATaskAndGoWithIt(t *testing.T) {
	bothDrivers(t, func(r *rig) {
		task := r.start("dd if=/dev/zero bs=16M count=1 | while :; do :; done", "")
		for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
			stats, err := task.(driver.StatsReader).Stats(r.Context())
			assert.NoError(r, err)
			if stats.MemoryRSSBytes >= 16<<20 && stats.MemoryUsageBytes >= 16<<20 && stats.CPUUser > 0 {
				break
			}
			if time.Now().After(deadline) {
				r.Fatalf("stats: %+v", stats)
			}
		}
		weighed := false
		for _, dir := range r.cgroups() {
			shares, _ := os.ReadFile(dir + "/cpu.shares")
			weight, _ := os.ReadFile(dir + "/cpu.weight")
			weighed = weighed || string(shares) == "500\n" || string(weight) == "19\n"
		}
		if !weighed {
			r.Errorf("none of %v has the weight of 500 MHz", r.cgroups())
		}
		found, err := r.driver.Reattach(r.Context(), &driver.TaskSpec{StateDir: r.spec.StateDir}, nil)
		assert.NoError(r, err)
		assert.NoError(r, found.Destroy(r.Context()))
		if left := r.cgroups(); len(left) > 0 {
			r.Errorf("%v are left", left)
		}
	})
}

func TestACommandRunsWhereItsTaskDoes(t *testing.T) {
	bothDrivers(t, func(r *rig) {
		const where = `id; pwd; echo $WORD; for n in mnt pid ipc net; do readlink /proc/self/ns/$n; done; grep Cap /proc/self/status; cat /proc/self/cgroup`
		r.start("{ "+where+"; } > local/new; mv local/new local/where; exec sleep 600", "")
		// As a new agent would find it.
		task, err := r.driver.Reattach(r.Context(), &driver.TaskSpec{StateDir: r.spec.StateDir}, nil)
		assert.NoError(r, err)
		run := func(ctx context.Context, script string, options driver.ExecOptions) (string, driver.Exit, error) {
			var out bytes.Buffer
			options.Command, options.Stdout = []string{"sh", "-c", script}, &out
			exit, err := task.(driver.Execer).Exec(ctx, options)
			return out.String(), exit, err
		}
		silent, never := io.Pipe()
		defer func() { _ = never.Close() }()
		got, _, err := run(r.Context(), "until [ -e local/where ]; do sleep 0.01; done; "+where, driver.ExecOptions{Stdin: silent})
		assert.NoError(r, err)
		if want, _ := os.ReadFile(r.spec.Dirs.Local + "/where"); got != string(want) || !strings.Contains(got, "hello") {
			r.Errorf("the command is in\n%s\nand the task in\n%s", got, want)
		}

		var errs bytes.Buffer
		got, exit, err := run(r.Context(), "tr a-z A-Z; echo oops >&2; sleep 600 & exit 5", driver.ExecOptions{Stdin: strings.NewReader("abc"), Stderr: &errs})
		if err != nil || got != "ABC" || errs.String() != "oops\n" || exit.Code != 5 {
			r.Errorf("streams: %q, %q, %+v, %v", got, &errs, exit, err)
		}

		sizes := make(chan driver.TerminalSize, 1)
		sizes <- driver.TerminalSize{Width: 91, Height: 17}
		got, _, err = run(r.Context(), "read line; echo $line! $(stty size) $(dirname $(tty))", driver.ExecOptions{TTY: true, Resize: sizes, Stdin: strings.NewReader("hi\n")})
		if err != nil || !strings.HasSuffix(got, "hi! 17 91 /dev/pts\r\n") {
			r.Errorf("terminal: %q, %v", got, err)
		}

		ctx, cancel := context.WithTimeout(r.Context(), 50*time.Millisecond)
		defer cancel()
		if _, _, err := run(ctx, "sleep 600", driver.ExecOptions{}); !errors.Is(err, context.DeadlineExceeded) {
			r.Errorf("cancelled: %v", err)
		}
		if _, err := task.(driver.Execer).Exec(r.Context(), driver.ExecOptions{Command: []string{"no-such-program"}}); err == nil || !strings.Contains(err.Error(), "no-such-program") {
			r.Errorf("a missing program: %v", err)
		}
	})
}

func TestRawExecJoinsTheCgroupsThatItIsGiven(t *testing.T) {
	r := newRig(t, rawexec.Plugin(), driver.Setup{Dev: true})
	name := "test-" + rand.Text()
	dir := "/sys/fs/cgroup/memory/" + name
	if exists("/sys/fs/cgroup/cgroup.controllers") {
		dir = "/sys/fs/cgroup/" + name
	}
	override := fmt.Sprintf(`,"cgroup_v1_override":{"memory":%q},"cgroup_v2_override":%q`, dir, name)
	r.spec.Config = []byte(`{"command":"true"` + override + `}`)
	if _, err := r.driver.Start(t.Context(), r.spec); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("before the cgroup exists: %v", err)
	}
	assert.NoError(t, os.Mkdir(dir, 0o755))
	r.expect("grep -c "+name+" /proc/self/cgroup", override, "1")
	// It is not the driver's to remove.
	assert.NoError(t, os.Remove(dir))
}

func TestTasksAndTheirCoresComeUnderTheConfiguredParent(t *testing.T) {
	parent := "test-" + rand.Text()
	r := newRig(t, Plugin(), driver.Setup{CgroupParent: parent})
	t.Cleanup(func() {
		for _, pattern := range []string{"/*/" + parent + "/*", "/*/" + parent, "/" + parent + "/*", "/" + parent} {
			dirs, _ := filepath.Glob("/sys/fs/cgroup" + pattern)
			for _, dir := range dirs {
				_ = syscall.Rmdir(dir)
			}
		}
	})
	tree := r.driver.(execDriver).Cgroups
	last := slices.Max(tree.Cores())
	assert.NoError(t, tree.ShareCores([]uint16{last}))
	r.expect("grep -q "+parent+" /proc/self/cgroup && grep Cpus_allowed_list /proc/self/status | cut -f2", "", strconv.Itoa(int(last)))

	dir := "/sys/fs/cgroup/cpuset/" + parent
	if tree.Version() == "2" {
		dir = "/sys/fs/cgroup/" + parent
	}
	assert.NoError(t, os.WriteFile(dir+"/cpuset.cpus", []byte(strconv.Itoa(int(last))), 0o644))
	if cores := tree.Cores(); !slices.Equal(cores, []uint16{last}) {
		t.Errorf("the parent has core %d, but offers %v", last, cores)
	}
}
