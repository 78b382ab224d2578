package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/drivers/supervisor/child"
)

// Exec runs a command as the task's user, with its environment, folder, limits and namespaces.
func (p *Process) Exec(ctx context.Context, options driver.ExecOptions) (exit driver.Exit, err error) {
	if len(options.Command) == 0 {
		return exit, errors.New("there is no command to run")
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The thread may enter the task's PID namespace, so it is never unlocked, and ends with this goroutine.
		runtime.LockOSThread()
		exit, err = p.exec(ctx, options)
	}()
	<-done
	return exit, err
}

func (p *Process) exec(ctx context.Context, options driver.ExecOptions) (driver.Exit, error) {
	var handed files
	defer handed.close()
	spec, err := p.spec()
	if err != nil {
		return driver.Exit{}, err
	}
	spec.Path, spec.Args, spec.Join = options.Command[0], options.Command, true
	input, err := handed.add(specFile(spec))
	if err != nil {
		return driver.Exit{}, err
	}
	failure, failureEnd, err := os.Pipe()
	if err != nil {
		return driver.Exit{}, err
	}
	defer func() { _ = failure.Close() }()
	handed = append(handed, failureEnd)

	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args, cmd.Env, cmd.ExtraFiles = []string{child.EntryName}, []string{"GOMAXPROCS=1"}, []*os.File{input, failureEnd}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	root := "/"
	if spec.Sandbox.Root != "" {
		root = fmt.Sprintf("/proc/%d/root", p.pid)
		if err := p.handNamespaces(cmd, &handed); err != nil {
			return driver.Exit{}, fmt.Errorf("entering the task's namespaces: %w", err)
		}
	}
	// If the supervisor is there still, the process IDs were its own and the task's all along.
	if err := p.send(0); err != nil {
		return driver.Exit{}, err
	}

	var s streams
	defer s.close()
	if options.TTY {
		err = s.terminal(cmd, &handed, options, root, spec)
	} else {
		err = s.pipes(cmd, &handed, options, spec)
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return driver.Exit{}, err
	}
	handed.close()
	why, _ := io.ReadAll(failure)
	err = cmd.Wait()
	s.drain()
	switch {
	case ctx.Err() != nil:
		return driver.Exit{}, ctx.Err()
	case len(why) > 0:
		return driver.Exit{}, errors.New(string(why))
	case cmd.ProcessState == nil:
		return driver.Exit{}, err
	}
	exit := driver.Exit{Code: cmd.ProcessState.ExitCode(), At: time.Now()}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		exit.Signal, exit.Code = int(status.Signal()), 128+int(status.Signal())
	}
	return exit, nil
}

// spec reads back what the task was started with. That is still the supervisor's
// standard input, so it outlasts the agent without ever being on a disk.
func (p *Process) spec() (*Spec, error) {
	if err := p.send(0); err != nil {
		return nil, err
	}
	input, err := os.Open(fmt.Sprintf("/proc/%d/fd/0", p.supervisorPID))
	if err != nil {
		return nil, fmt.Errorf("reading the task's settings: %w", err)
	}
	defer func() { _ = input.Close() }()
	spec := &Spec{}
	// An older supervisor's spec lacks the newest fields, and its task did without them.
	if err := spec.Decode(input); spec.Path == "" {
		return nil, errors.Join(errors.New("the task's supervisor no longer has its settings"), err)
	}
	return spec, nil
}

// handNamespaces gives the entry the namespaces that it can join itself. Only a
// new process can join a PID namespace, so this thread arranges that for its children.
func (p *Process) handNamespaces(cmd *exec.Cmd, handed *files) error {
	open := func(kind string) (*os.File, error) {
		return handed.add(os.Open(fmt.Sprintf("/proc/%d/ns/%s", p.pid, kind)))
	}
	for _, kind := range child.JoinedNamespaces {
		namespace, err := open(kind)
		if err != nil {
			return err
		}
		cmd.ExtraFiles = append(cmd.ExtraFiles, namespace)
	}
	pids, err := open("pid")
	if err != nil {
		return err
	}
	return unix.Setns(int(pids.Fd()), unix.CLONE_NEWPID)
}

// files are closed together.
type files []*os.File

func (f *files) add(file *os.File, err error) (*os.File, error) {
	if err == nil {
		*f = append(*f, file)
	}
	return file, err
}

func (f *files) close() {
	for _, file := range *f {
		_ = file.Close()
	}
	*f = nil
}
