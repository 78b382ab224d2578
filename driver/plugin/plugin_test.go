//go:build unix

package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
)

// The suite of drivertest runs through the protocol in internal/drivers and e2e/drivers. This has what that cannot reach.

// TestMain lets this binary be the program of a scripted driver, whose tasks are files in a folder.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "serve" {
		Serve(driver.Plugin{Name: "scripted", New: func(setup driver.Setup) (driver.Driver, error) {
			d := scripted(os.Args[2])
			if d.has("broken") {
				panic("the array is offline")
			}
			fmt.Println("a stray line")
			setup.Logger.Warn("a record", "key", "value")
			return d, nil
		}})
	}
	m.Run()
}

type scripted string

func (d scripted) path(name string) string { return filepath.Join(string(d), name) }
func (d scripted) put(name, text string)   { _ = os.WriteFile(d.path(name), []byte(text), 0o600) }
func (d scripted) has(name string) bool    { _, err := os.Stat(d.path(name)); return err == nil }

func (scripted) Capabilities() driver.Capabilities { return driver.Capabilities{RemoteTasks: true} }
func (scripted) Fingerprint(context.Context) driver.Fingerprint {
	return driver.Fingerprint{Detected: true, Healthy: true}
}

func (d scripted) ShareCores(_ context.Context, cores []uint16) error {
	d.put("cores", fmt.Sprint(cores))
	return nil
}

func (scripted) CreateNetwork(_ context.Context, r driver.NetworkRequest) (*driver.Network, bool, error) {
	return &driver.Network{Hostname: r.Hostname}, true, nil
}
func (scripted) DestroyNetwork(context.Context, driver.NetworkRequest) error { return nil }

func (d scripted) Start(ctx context.Context, spec *driver.TaskSpec) (driver.Task, error) {
	spec.Progress("pulling", nil)
	switch spec.RunID {
	case "crash before":
		os.Exit(9)
	case "flaky":
		return nil, driver.Recoverable(errors.New("try later"))
	case "slow":
		<-ctx.Done()
	}
	if d.put(spec.RunID, ""); spec.RunID == "crash after" {
		os.Exit(9)
	}
	return scriptedTask{d, spec.RunID}, nil
}

func (d scripted) Reattach(_ context.Context, spec *driver.TaskSpec, _ []byte) (driver.Task, error) {
	if !d.has(spec.RunID) {
		return nil, driver.ErrTaskNotFound
	}
	return scriptedTask{d, spec.RunID}, nil
}

type scriptedTask struct {
	scripted
	name string
}

func (t scriptedTask) Handle() []byte                                 { return []byte(t.name) }
func (t scriptedTask) Address() driver.Address                        { return driver.Address{IP: "10.0.0.7"} }
func (t scriptedTask) Stop(context.Context, driver.StopOptions) error { return nil }
func (t scriptedTask) Destroy(context.Context) error                  { return os.Remove(t.path(t.name)) }
func (t scriptedTask) Signal(context.Context, string) error           { return os.ErrProcessDone }

func (t scriptedTask) Wait(ctx context.Context) (driver.Exit, error) {
	for ; !t.has("exit") && ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
	}
	return driver.Exit{Code: 3}, ctx.Err()
}

func (t scriptedTask) Exec(_ context.Context, options driver.ExecOptions) (driver.Exit, error) {
	_, err := fmt.Fprint(options.Stdout, <-options.Resize, <-options.Resize)
	return driver.Exit{}, err
}

type rig struct {
	*testing.T
	scripted
	driver networkClient

	mu  sync.Mutex
	log bytes.Buffer
}

func (r *rig) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(data)
}

func (r *rig) logged(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(r.log.String(), text)
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, scripted: scripted(t.TempDir())}
	self, err := os.Executable()
	assert.NoError(t, err)
	loaded, err := Load(t.Context(), self, "serve", string(r.scripted))
	assert.NoError(t, err)
	d, err := loaded.New(driver.Setup{Logger: slog.New(slog.NewTextHandler(r, nil))})
	assert.NoError(t, err)
	r.driver = d.(networkClient)
	t.Cleanup(func() { assert.NoError(t, d.(io.Closer).Close()) })
	return r
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Errorf("got %+v, want %+v", got, want)
	}
}

func (r *rig) start(run string) (driver.Task, error) {
	return r.driver.Start(r.Context(), &driver.TaskSpec{RunID: run})
}

func (r *rig) signal(signal syscall.Signal) {
	p, err := r.driver.running(r.Context())
	assert.NoError(r, err)
	if assert.NoError(r, p.command.Process.Signal(signal)); signal == syscall.SIGKILL {
		<-p.life.Done()
	}
}

func (r *rig) fingerprint(patience time.Duration) driver.Fingerprint {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	return r.driver.Fingerprint(ctx)
}

func TestAbilitiesErrorsAndLogsCrossOver(t *testing.T) {
	r := newRig(t)
	r.equal(r.driver.Capabilities(), driver.Capabilities{RemoteTasks: true})
	network, created, err := r.driver.CreateNetwork(t.Context(), driver.NetworkRequest{Hostname: "h"})
	r.equal([]any{network, created, err}, []any{&driver.Network{Hostname: "h"}, true, nil})

	_, err = r.start("flaky")
	r.equal([]any{err.Error(), driver.IsRecoverable(err)}, []any{"try later", true})
	task, err := r.start("one")
	assert.NoError(t, err)
	r.equal(errors.Is(task.Signal(t.Context(), "SIGHUP"), os.ErrProcessDone), true)
	r.equal(task.(driver.Addresser).Address().IP, "10.0.0.7")
	_, measures := task.(driver.StatsReader)
	r.equal(measures, false)

	var out strings.Builder
	sizes := make(chan driver.TerminalSize, 2)
	sizes <- driver.TerminalSize{Width: 80, Height: 24}
	sizes <- driver.TerminalSize{Width: 100, Height: 50}
	_, err = task.(driver.Execer).Exec(t.Context(), driver.ExecOptions{TTY: true, Resize: sizes, Stdout: &out})
	r.equal([]any{out.String(), err}, []any{"{80 24} {100 50}", nil})
	assert.Eventually(t, "its output is logged", func() bool { return r.logged(`text="a stray line"`) && r.logged(`level=WARN msg="a record" key=value`) })
}

func TestACrashDuringAStartLosesNoTask(t *testing.T) {
	r := newRig(t)
	_, err := r.start("crash before")
	r.equal(driver.IsRecoverable(err), true)
	task, err := r.start("crash after")
	assert.NoError(t, err)
	r.equal(string(task.Handle()), "crash after")
}

func TestAStartThatIsCalledOffTooLateGivesItsTask(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	task, err := r.driver.Start(ctx, &driver.TaskSpec{RunID: "slow", Progress: func(string, map[string]string) { cancel() }})
	assert.NoError(t, err)
	r.equal(string(task.Handle()), "slow")
}

func TestTasksOutlastAProgramThatKeepsCrashing(t *testing.T) {
	r := newRig(t)
	kept, err := r.start("kept")
	assert.NoError(t, err)
	lost, err := r.start("lost")
	assert.NoError(t, err)
	assert.NoError(t, r.driver.ShareCores(t.Context(), []uint16{1, 2}))
	exits := make(chan driver.Exit)
	go func() {
		exit, _ := kept.Wait(t.Context())
		exits <- exit
	}()

	r.put("broken", "")
	r.signal(syscall.SIGKILL)
	assert.Eventually(t, "it is unhealthy, and says why", func() bool {
		f := r.fingerprint(10 * time.Millisecond)
		return f.Detected && !f.Healthy && strings.Contains(f.Description, "panic: the array is offline")
	})
	r.put("exit", "")
	for _, name := range []string{"lost", "cores", "broken"} {
		assert.NoError(t, os.Remove(r.path(name)))
	}
	r.equal((<-exits).Code, 3)
	exit, err := lost.Wait(t.Context())
	r.equal([]any{exit.Code, exit.Error != "", err, lost.Destroy(t.Context())}, []any{-1, true, nil, nil})
	assert.Eventually(t, "the new run is told of the cores", func() bool { return r.has("cores") })
	r.equal(r.fingerprint(time.Minute).Healthy, true)
}

func TestAFrozenProgramHoldsUpNeitherAFingerprintNorAClose(t *testing.T) {
	r := newRig(t)
	r.signal(syscall.SIGSTOP)
	assert.Eventually(t, "it is unhealthy", func() bool { return !r.fingerprint(50 * time.Millisecond).Healthy })
}

func TestOtherProgramsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		`echo "This binary is a plugin. These are not meant to be executed directly." >&2; exit 1`: "a plugin for Nomad",
		`echo '{"DroverDriver": 2, "Name": {"new": "shape"}}'; cat`:                                "version 2 of the driver protocol, and this agent version 1",
		`echo '{"DroverDriver": 1, "Name": "a.b"}'; cat`:                                           `name is "a.b"`,
		`echo usage: frob FILE`:            `it printed "usage: frob FILE"`,
		`echo no libfrob.so >&2; exit 127`: "exit status 127: no libfrob.so",
	} {
		if _, err := Load(t.Context(), "/bin/sh", "-c", script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", script, err, want)
		}
	}
}
