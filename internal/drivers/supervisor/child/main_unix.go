//go:build unix

package child

import (
	"errors"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

const (
	controlFD = 3
	aliveFD   = 4
)

func init() {
	if len(os.Args) == 0 {
		return
	}
	// Not os.Exit, whose hooks belong to a program that never began.
	switch os.Args[0] {
	case ProcessName:
		syscall.Exit(supervise())
	case EntryName:
		syscall.Exit(entry())
	}
}

func supervise() int {
	syscall.CloseOnExec(controlFD)
	syscall.CloseOnExec(aliveFD)
	// Signals meant for the agent must not end the supervisor, and the task must not inherit ignoring them.
	// Catching them does both, but takes three threads.
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT} {
		if signal.Ignored(sig) || !ignoreUntilFork(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}

	var spec Spec
	if spec.Decode(os.Stdin) != nil {
		return 1
	}
	status, err := os.OpenFile(StatusFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 1
	}
	pid, outputs, err := start(&spec)
	if err != nil {
		_, _ = status.WriteString(Failed + " " + strconv.Quote(err.Error()) + "\n")
		return 1
	}
	wake := watchChildren()
	if record(status, Started, int64(pid), int64(os.Getpid())) != nil {
		// No later agent could find this task, so it must not run.
		killTree(pid, wake)
		return 1
	}
	_, _ = syscall.Write(aliveFD, []byte{1})

	result := await(pid, wake)
	ended := time.Now()
	killTree(pid, wake)
	drain(outputs)

	code, sig := result.ExitStatus(), 0
	if result.Signaled() {
		sig = int(result.Signal())
		code = 128 + sig
	}
	if record(status, Exited, int64(code), int64(sig), ended.UnixNano()) != nil || status.Sync() != nil {
		return 1
	}
	if dir, err := os.Open("."); err == nil {
		_ = dir.Sync()
	}
	return 0
}

func record(status *os.File, word string, numbers ...int64) error {
	for _, n := range numbers {
		word += " " + strconv.FormatInt(n, 10)
	}
	_, err := status.WriteString(word + "\n")
	return err
}

// start runs the task in a process group of its own.
func start(spec *Spec) (int, []*output, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = null.Close() }()
	files := []uintptr{null.Fd(), null.Fd(), null.Fd()}
	var outputs []*output
	if spec.AllocRoot != "" {
		for i, stream := range []string{"stdout", "stderr"} {
			out, taskEnd, err := capture(spec, stream)
			if err != nil {
				return 0, nil, errors.New("opening the task's log: " + err.Error())
			}
			defer func() { _ = taskEnd.Close() }()
			outputs, files[i+1] = append(outputs, out), taskEnd.Fd()
		}
	}

	pid, err := spawn(spec, files)
	return pid, outputs, err
}

// forkExec runs the task directly.
func forkExec(spec *Spec, files []uintptr, sys *syscall.SysProcAttr) (int, error) {
	sys.Setpgid = true
	if spec.SetUser {
		sys.Credential = &syscall.Credential{Uid: uint32(spec.UID), Gid: uint32(spec.GID)}
		for _, group := range spec.Groups {
			sys.Credential.Groups = append(sys.Credential.Groups, uint32(group))
		}
	}
	pid, err := syscall.ForkExec(spec.Path, spec.Args, &syscall.ProcAttr{Dir: spec.Dir, Env: spec.Env, Files: files, Sys: sys})
	if err = failed("running "+spec.Path+" in "+spec.Dir, err); spec.SetUser && errors.Is(err, syscall.EACCES) {
		err = errors.New(err.Error() + "; the task's user must be allowed to run that, and to enter every folder above both, data_dir too")
	}
	return pid, err
}

// failed says what was being done, if err is not nil.
func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return os.NewSyscallError(doing, err)
}

// await passes signals on to the task until it ends. One goroutine both signals
// and reaps, so the process ID cannot have gone to another process in between.
func await(pid int, wake <-chan os.Signal) syscall.WaitStatus {
	orders := make(chan syscall.Signal)
	go func() {
		_ = syscall.SetNonblock(controlFD, PollableFIFOs)
		control, order := os.NewFile(controlFD, ControlFIFO), make([]byte, 1)
		for {
			if _, err := control.Read(order); err != nil {
				return
			}
			orders <- syscall.Signal(order[0])
		}
	}()
	for {
		select {
		case sig := <-orders:
			_ = syscall.Kill(pid, sig)
		case <-wake:
			for {
				var status syscall.WaitStatus
				reaped, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
				if reaped == pid {
					return status
				}
				if reaped <= 0 {
					break
				}
			}
		}
	}
}

// killPatience bounds the wait for processes that cannot be killed, such as another user's.
const killPatience = 2 * time.Second

// killTree ends all that the task left behind. A process that has left the
// group becomes the supervisor's child when its parent dies, a generation at a time.
func killTree(pid int, wake <-chan os.Signal) {
	_ = syscall.Kill(-pid, syscall.SIGKILL)
	giveUp := time.After(killPatience)
	for {
		reaped, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if err != nil {
			return
		}
		if reaped > 0 {
			continue
		}
		self := os.Getpid()
		KillMatching(func(p Process) bool { return p.Parent == self })
		select {
		case <-wake:
		case <-giveUp:
			return
		}
	}
}

// Process is a process's place among the others.
type Process struct {
	Parent, Group, Session int
}
