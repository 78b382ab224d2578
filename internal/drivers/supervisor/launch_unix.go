//go:build unix

package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/drivers/supervisor/child"
)

// Supported says whether processes can be supervised on this system.
const Supported = true

// start runs a process, keeping the supervisor's files in a folder under stateDir, which
// it first hands to prepare. It refuses while an earlier process there has not been destroyed.
func start(stateDir string, spec *Spec, prepare func(dir string) error) (*Process, error) {
	dir := folder(stateDir)
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, fmt.Errorf("claiming the supervisor's folder: %w", err)
	}
	if err := prepare(dir); err != nil {
		return nil, errors.Join(err, discard(dir))
	}
	cmd, alive, err := launch(dir, spec)
	if err != nil {
		_ = discard(dir)
		return nil, driver.Recoverable(fmt.Errorf("starting the task's supervisor: %w", err))
	}
	p, err := attach(dir, alive, func() { _ = cmd.Wait() })
	if errors.Is(err, driver.ErrTaskNotFound) {
		return nil, driver.Recoverable(fmt.Errorf("the task's supervisor ended before it started the task: %s", cmd.ProcessState))
	}
	return p, err
}

// launch starts the supervisor. It holds both FIFOs from the instant of the
// fork, so whenever the agent dies, the next can tell whether there is one.
func launch(dir string, spec *Spec) (*exec.Cmd, *os.File, error) {
	// Unlike the binary's path, this still names the same program after an upgrade.
	self := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		var err error
		if self, err = os.Executable(); err != nil {
			return nil, nil, err
		}
	}
	cmd := &exec.Cmd{
		Path: self, Args: []string{child.ProcessName, spec.Task}, Dir: dir,
		Env:         []string{"GOMAXPROCS=1", "TZ="}, // to load a time zone would only cost memory
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	for _, name := range []string{child.ControlFIFO, child.AliveFIFO} {
		path := filepath.Join(dir, name)
		if err := unix.Mkfifo(path, 0o600); err != nil {
			return nil, nil, &os.PathError{Op: "mkfifo", Path: path, Err: err}
		}
		fifo, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return nil, nil, err
		}
		defer func() { _ = fifo.Close() }()
		cmd.ExtraFiles = append(cmd.ExtraFiles, fifo)
	}
	input, err := specFile(spec)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = input.Close() }()
	alive, err := openAlive(dir)
	if err != nil {
		return nil, nil, err
	}
	cmd.Stdin = input
	if err := cmd.Start(); err != nil {
		_ = alive.Close()
		return nil, nil, err
	}
	return cmd, alive, nil
}

// specFile returns a file without a name that holds the spec.
func specFile(spec *Spec) (*os.File, error) {
	file, err := namelessFile()
	if err != nil {
		return nil, err
	}
	if _, err := file.WriteAt(spec.Encode(), 0); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func openAlive(dir string) (*os.File, error) {
	alive, err := os.OpenFile(filepath.Join(dir, child.AliveFIFO), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil && !child.PollableFIFOs {
		err = syscall.SetNonblock(int(alive.Fd()), false)
	}
	return alive, err
}

// reattach finds the process that was started under stateDir, running or
// ended, or returns driver.ErrTaskNotFound.
func reattach(stateDir string) (*Process, error) {
	dir := folder(stateDir)
	alive, err := openAlive(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, cmp.Or(discard(dir), driver.ErrTaskNotFound)
	}
	if err != nil {
		return nil, err
	}
	p, err := attach(dir, alive, func() {})
	if errors.As(err, new(startError)) {
		return nil, driver.ErrTaskNotFound
	}
	return p, err
}

// startError is the supervisor's account of why the task did not start.
type startError string

func (e startError) Error() string { return string(e) }

// attach waits until the supervisor has started the task or given up, and then
// watches for its end. It calls reap once the supervisor is gone.
func attach(dir string, alive *os.File, reap func()) (*Process, error) {
	awaitEnd := func() {
		for buffer := make([]byte, 1); ; {
			if _, err := io.ReadFull(alive, buffer); err != nil {
				break
			}
		}
		_ = alive.Close()
		reap()
	}
	s, err := readStatus(dir)
	if err == nil && s.pid == 0 {
		_, _ = alive.Read(make([]byte, 1))
		s, err = readStatus(dir)
	}
	if err != nil {
		go awaitEnd()
		return nil, err
	}
	if s.pid == 0 {
		awaitEnd()
		if err := discard(dir); err != nil {
			return nil, err
		}
		if s.failure != "" {
			return nil, startError(s.failure)
		}
		return nil, driver.ErrTaskNotFound
	}

	p := &Process{dir: dir, group: readGroup(dir), pid: s.pid, supervisorPID: s.supervisorPID, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		awaitEnd()
		if last, _ := readStatus(dir); last.exit != nil {
			p.exit = *last.exit
			// A shell passes on this code when it is its child that was killed.
			p.exit.OOMKilled = p.exit.Code == 128+int(syscall.SIGKILL) && p.group.OOMKilled()
			return
		}
		// Only the task's processes have both its group and the supervisor's session.
		child.KillMatching(func(other child.Process) bool { return other.Group == s.pid && other.Session == s.supervisorPID })
		p.exit = driver.Exit{Code: -1, Error: "the task's supervisor was killed or the machine restarted, so its exit code is unknown"}
	}()
	return p, nil
}

// send has the supervisor signal the process.
func (p *Process) send(signal syscall.Signal) error {
	select {
	case <-p.done:
		// The folder may belong to the task's next run by now.
		return os.ErrProcessDone
	default:
	}
	control, err := os.OpenFile(filepath.Join(p.dir, child.ControlFIFO), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		_, err = control.Write([]byte{byte(signal)})
		_ = control.Close()
	}
	if errors.Is(err, syscall.ENXIO) || errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrNotExist) {
		return os.ErrProcessDone
	}
	return err
}

// ParseSignal returns the signal with a name such as "SIGHUP" or "hup".
func ParseSignal(name string) (syscall.Signal, error) {
	bare := strings.TrimPrefix(strings.ToUpper(name), "SIG")
	switch bare {
	case "NULL":
		return 0, nil
	case "IOT":
		return syscall.SIGABRT, nil
	}
	signal := unix.SignalNum("SIG" + bare)
	if signal == 0 {
		return 0, fmt.Errorf("%w %q; use a name such as SIGHUP", driver.ErrUnknownSignal, name)
	}
	return signal, nil
}
