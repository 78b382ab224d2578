package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/loop"
)

// task is one container.
type task struct {
	driver    *docker
	id, name  string
	image     string // the ID of the image that it holds
	dir       string
	forgotten sync.Once

	config  []byte // from the spec
	address atomic.Pointer[driver.Address]

	sharesCores bool
	cpuset      string // belongs to moveSharers

	done chan struct{} // closed once exit is set and the logs are complete
	exit driver.Exit
}

// watch takes charge of a container that has been started.
func (d *docker) watch(spec *driver.TaskSpec, id, image string, config *container.Config, host *container.HostConfig) *task {
	t := &task{driver: d, id: id, name: containerName(spec), image: image, dir: folder(spec), config: spec.Config, done: make(chan struct{})}
	var logs *collector
	// A spec without log settings is that of a stray, which is about to be destroyed.
	if !spec.Logs.Disabled && !d.config.DisableLogCollection && spec.Logs.MaxFiles > 0 {
		logs = &collector{driver: d, container: id, tty: config.Tty, spec: spec}
	}
	t.sharesCores, t.cpuset = config.Labels[coresLabel] != "", host.CpusetCpus
	d.watched.Store(id, t)
	d.cores.wake()
	d.workers.Go(func() {
		ended, end := context.WithCancel(d.life)
		var collecting sync.WaitGroup
		if logs != nil {
			collecting.Go(func() { logs.run(ended) })
		}
		t.exit = t.awaitExit(d.life)
		end()
		collecting.Wait()
		if d.life.Err() == nil {
			close(t.done)
		}
	})
	return t
}

// awaitExit outlasts a restart of the engine, which the container may survive.
func (t *task) awaitExit(ctx context.Context) driver.Exit {
	for {
		waiting := t.driver.engine().ContainerWait(ctx, t.id, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
		removed := driver.Exit{Code: -1, Error: "the container was removed from the engine, so its exit code is unknown"}
		select {
		case result := <-waiting.Result:
			removed = driver.Exit{Code: int(result.StatusCode)}
		case <-waiting.Error:
		}
		found, err := t.driver.inspect(ctx, t.id)
		switch {
		case errdefs.IsNotFound(err):
			return removed
		case err == nil && !found.State.Running && !found.State.Paused:
			state := found.State
			// The engine also sets OOMKilled if a child was killed and the task carried on to succeed.
			exit := driver.Exit{Code: state.ExitCode, OOMKilled: state.OOMKilled && state.ExitCode != 0, Error: state.Error}
			exit.At, _ = time.Parse(time.RFC3339Nano, state.FinishedAt)
			return exit
		case !loop.Sleep(ctx, retryPause):
			return driver.Exit{}
		}
	}
}

func (t *task) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

func (t *task) Handle() []byte { return []byte(t.id) }

func (t *task) Wait(ctx context.Context) (driver.Exit, error) {
	select {
	case <-t.done:
		return t.exit, nil
	case <-ctx.Done():
		return driver.Exit{}, ctx.Err()
	}
}

func (t *task) Signal(ctx context.Context, signal string) error {
	_, err := t.driver.engine().ContainerKill(ctx, t.id, client.ContainerKillOptions{Signal: signal})
	switch {
	case err == nil:
		return nil
	case errdefs.IsConflict(err) || errdefs.IsNotFound(err):
		return os.ErrProcessDone
	case strings.Contains(strings.ToLower(err.Error()), "invalid signal"):
		return fmt.Errorf("%w %q; use a name such as SIGHUP", driver.ErrUnknownSignal, signal)
	}
	return err
}

// Stop sends the signal, by default the image's STOPSIGNAL or else SIGTERM, and SIGKILL after the timeout.
func (t *task) Stop(ctx context.Context, options driver.StopOptions) error {
	if options.Signal == "" {
		if found, err := t.driver.inspect(ctx, t.id); err == nil {
			options.Signal = found.Config.StopSignal
		}
	}
	err := t.Signal(ctx, cmp.Or(options.Signal, "SIGTERM"))
	if errors.Is(err, driver.ErrUnknownSignal) {
		// A signal that the engine lacks must not make the task unstoppable.
		err = t.Signal(ctx, "SIGTERM")
	}
	if err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-t.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(options.Timeout):
		return t.kill(ctx)
	}
}

func (t *task) kill(ctx context.Context) error {
	if t.ended() {
		return nil
	}
	if err := t.Signal(ctx, "SIGKILL"); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	_, err := t.Wait(ctx)
	return err
}

func (t *task) Destroy(ctx context.Context) error {
	d := t.driver
	err := t.kill(ctx)
	if err == nil && d.config.GC.Container {
		err = d.remove(ctx, t.id)
	} else if err == nil {
		err = t.setAside(ctx)
	}
	if err != nil {
		return err
	}
	t.forgotten.Do(func() {
		d.watched.Delete(t.id)
		d.images.release(t.image)
		err = os.RemoveAll(t.dir)
	})
	return err
}

// keptSuffix ends the name of a container that has been set aside.
func keptSuffix(id string) string { return fmt.Sprintf("-%.12s", id) }

// setAside keeps the container for a person to look at, and frees its name for the task's next run.
func (t *task) setAside(ctx context.Context) error {
	found, err := t.driver.inspect(ctx, t.id)
	if err == nil && strings.TrimPrefix(found.Name, "/") == t.name {
		_, err = t.driver.engine().ContainerRename(ctx, t.id, client.ContainerRenameOptions{NewName: t.name + keptSuffix(t.id)})
	}
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
