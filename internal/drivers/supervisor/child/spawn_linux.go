package child

import (
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"
)

// spawn starts the task in its cgroups and namespaces.
//
// Namespaces and v1 cgroups belong to threads, and a child inherits those of the thread
// that forks. During init that is always the main one, whose death also kills the task.
func spawn(spec *Spec, files []uintptr) (int, error) {
	if err := prctl(prSetChildSubreaper, 1, 0); err != nil {
		return 0, failed("becoming the reaper of the task's processes", err)
	}
	_ = writeFile("/proc/self/comm", "supervisor")
	if err := setOOMScore(spec); err != nil {
		return 0, err
	}
	if spec.Sandbox.Root != "" {
		return spawnEntry(spec, files)
	}

	// Without a sandbox there is no need to pay for running this binary once more.
	if err := joinNetwork(spec); err != nil {
		return 0, err
	}
	sys := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if !spec.UnifiedCgroups {
		defer leaveCgroups(spec)
		if err := joinCgroups(spec); err != nil {
			return 0, err
		}
		return forkExec(spec, files, sys)
	}
	group, err := syscall.Open(spec.Cgroups[0], syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, failed("opening the cgroup "+spec.Cgroups[0], err)
	}
	defer func() { _ = syscall.Close(group) }()
	sys.UseCgroupFD, sys.CgroupFD = true, group
	pid, err := forkExec(spec, files, sys)
	if errors.Is(err, syscall.ENOSYS) || errors.Is(err, syscall.E2BIG) {
		// Before Linux 5.7 a process cannot be born into a cgroup.
		return spawnEntry(spec, files)
	}
	return pid, err
}

// spawnEntry starts the entry, and returns once that has become the task.
func spawnEntry(spec *Spec, files []uintptr) (int, error) {
	failure, failureEnd, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer func() { _ = failure.Close() }()
	pid, err := syscall.ForkExec("/proc/self/exe", []string{EntryName}, &syscall.ProcAttr{
		Env: []string{"GOMAXPROCS=1"}, Files: append(files, os.Stdin.Fd(), failureEnd.Fd()),
		Sys: &syscall.SysProcAttr{Setpgid: true, Cloneflags: spec.Sandbox.namespaces()},
	})
	_ = failureEnd.Close()
	if err != nil {
		return 0, failed("making the task's namespaces", err)
	}
	if why, _ := io.ReadAll(failure); len(why) > 0 {
		_, _ = syscall.Wait4(pid, nil, 0, nil)
		return 0, errors.New(string(why))
	}
	return pid, nil
}

func (s *Sandbox) namespaces() (flags uintptr) {
	if s.Root != "" {
		flags |= syscall.CLONE_NEWNS
	}
	if s.OwnPIDs {
		flags |= syscall.CLONE_NEWPID
	}
	if s.OwnIPC {
		flags |= syscall.CLONE_NEWIPC
	}
	if s.Hostname != "" {
		flags |= syscall.CLONE_NEWUTS
	}
	return flags
}

// setOOMScore writes even 0, lest the task inherit the agent's protection.
func setOOMScore(spec *Spec) error {
	err := writeFile("/proc/self/oom_score_adj", strconv.Itoa(spec.OOMScoreAdj))
	if spec.OOMScoreAdj == 0 {
		return nil
	}
	return err
}

func joinNetwork(spec *Spec) error {
	if spec.Network == "" {
		return nil
	}
	fd, err := syscall.Open(spec.Network, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err == nil {
		err = setns(fd)
	}
	return failed("joining the network namespace "+spec.Network, err)
}

// joinCgroups moves this thread on v1, and the whole process on v2.
func joinCgroups(spec *Spec) error {
	members := "/tasks"
	if spec.UnifiedCgroups {
		members = "/cgroup.procs"
	}
	for _, dir := range spec.Cgroups {
		if err := writeFile(dir+members, "0"); err != nil {
			return failed("joining the task's cgroup", err)
		}
	}
	return nil
}

// leaveCgroups steps up out of each v1 cgroup, so that the supervisor is neither counted nor killed with the task.
func leaveCgroups(spec *Spec) {
	for _, dir := range spec.Cgroups {
		_ = writeFile(dir+"/../tasks", "0")
	}
}
