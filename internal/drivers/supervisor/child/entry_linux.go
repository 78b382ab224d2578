package child

import (
	"errors"
	"os"
	"strconv"
	"syscall"
)

const (
	specFD           = 3
	failureFD        = 4
	firstNamespaceFD = 5
)

// entry returns only if it fails. It changes the main thread alone, which is all that exec keeps.
func entry() int {
	_, _ = syscall.Write(failureFD, []byte(enter().Error()))
	return 1
}

func enter() error {
	// The agent may itself have inherited descriptors, and any of them could lead out of the sandbox.
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, descriptor := range open {
		if fd, _ := strconv.Atoi(descriptor.Name()); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	input := os.NewFile(specFD, "spec")
	var spec Spec
	if err := errors.Join(spec.Decode(input), input.Close()); err != nil {
		return err
	}
	if err := errors.Join(setOOMScore(&spec), joinCgroups(&spec), joinNetwork(&spec)); err != nil {
		return err
	}
	switch {
	case spec.Sandbox.Root == "":
		err = setUser(&spec)
	case spec.Join:
		err = confine(&spec, joinSandbox)
	default:
		err = confine(&spec, spec.Sandbox.build)
	}
	if err != nil {
		return err
	}
	if err := syscall.Chdir(spec.Dir); err != nil {
		return failed("entering the working folder "+spec.Dir, err)
	}
	// Only now, as a change of user clears it.
	if err := prctl(syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0); err != nil {
		return err
	}
	err = syscall.Exec(lookPath(&spec), spec.Args, spec.Env)
	if errors.Is(err, syscall.ENOENT) && spec.Sandbox.Root != "" {
		return errors.New("command \"" + spec.Path + "\", or the interpreter or loader that it needs, is neither in the task's folder nor in this node's chroot_env; any arguments belong in args")
	}
	return failed("running "+spec.Path, err)
}

func joinSandbox() error {
	// A thread that shares its root with others cannot change mount namespace.
	if err := syscall.Unshare(syscall.CLONE_FS); err != nil {
		return err
	}
	for i, kind := range JoinedNamespaces {
		if err := setns(firstNamespaceFD + i); err != nil {
			return failed("joining the task's "+kind+" namespace", err)
		}
	}
	return nil
}

// confine gets into the sandbox by the given way, and then gives up the means to leave it.
func confine(spec *Spec, getIn func() error) error {
	// The task's processes may see this one, and must not reach the host through its descriptors.
	if err := prctl(syscall.PR_SET_DUMPABLE, 0, 0); err != nil {
		return err
	}
	if err := getIn(); err != nil {
		return err
	}
	var kept uint64
	for _, capability := range spec.Sandbox.Capabilities {
		kept |= 1 << capability
	}
	for capability := range uintptr(64) {
		has, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_CAPBSET_READ, capability, 0)
		if errno != 0 || has == 0 {
			// The agent cannot give what it lacks.
			kept &^= 1 << capability
		} else if kept&(1<<capability) == 0 {
			if err := prctl(syscall.PR_CAPBSET_DROP, capability, 0); err != nil {
				return failed("dropping capabilities", err)
			}
		}
	}
	if err := errors.Join(prctl(prSetNoNewPrivs, 1, 0), prctl(syscall.PR_SET_KEEPCAPS, 1, 0), setUser(spec)); err != nil {
		return err
	}
	err := setCapabilities(kept)
	// Only ambient ones outlast the exec of a user who is not root.
	for capability := uintptr(0); capability < 64 && err == nil; capability++ {
		if kept&(1<<capability) != 0 {
			err = prctl(prCapAmbient, prCapAmbientRaise, capability)
		}
	}
	return failed("setting capabilities", err)
}

func setUser(spec *Spec) error {
	if !spec.SetUser {
		return nil
	}
	return failed("changing user", errors.Join(syscall.Setgroups(spec.Groups), syscall.Setgid(spec.GID), syscall.Setuid(spec.UID)))
}

// lookPath finds a bare name on the task's PATH or in the usual places, else leaves it to the working folder.
func lookPath(spec *Spec) string {
	for _, b := range []byte(spec.Path) { //nolint:modernize // this package must run before most others are initialised
		if b == '/' {
			return spec.Path
		}
	}
	const prefix = "PATH="
	dirs := "/usr/local/bin:/usr/bin:/bin:"
	for _, variable := range spec.Env {
		if len(variable) > len(prefix) && variable[:len(prefix)] == prefix {
			dirs = variable[len(prefix):] + ":" + dirs
		}
	}
	start := 0
	for i, b := range []byte(dirs) {
		if b != ':' {
			continue
		}
		candidate := dirs[start:i] + "/" + spec.Path
		if info, err := os.Stat(candidate); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return candidate
		}
		start = i + 1
	}
	return spec.Path
}
