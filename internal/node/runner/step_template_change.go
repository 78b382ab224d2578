package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/loop"
	"github.com/drover-project/drover/internal/model"
)

func (r *renderer) note() string { return "templates/" + r.task.Name }

// owe notes changed templates, and has the task told after their splay if it is running.
func (r *renderer) owe(changed []int) {
	t := r.task
	t.awaitStart(r.life)
	r.mu.Lock()
	defer r.mu.Unlock()
	templates, running, before := t.Config().Templates, t.Running() != nil, len(r.owed)
	for _, i := range changed {
		// A task that is about to start will read the new file, but may have the old environment.
		if templates[i].ChangeMode != model.ChangeModeNoop && (running || templates[i].Envvars) && !slices.Contains(r.owed, i) {
			r.owed = append(r.owed, i)
		}
	}
	if len(r.owed) > before {
		note, _ := json.Marshal(r.owed) // numbers cannot fail
		t.alloc.Remember(r.note(), note)
	}
	if len(r.owed) == 0 || !running || r.reacting {
		return
	}
	var splay time.Duration
	for _, i := range r.owed {
		splay = max(splay, *templates[i].Splay)
	}
	r.reacting = true
	r.workers.Go(func() {
		if loop.Sleep(r.life, rand.N(max(splay, 1))) && t.Running() != nil {
			r.react(r.takeOwed())
		}
		r.mu.Lock()
		r.reacting = false
		r.mu.Unlock()
		if r.life.Err() == nil {
			r.owe(nil)
		}
	})
}

func (r *renderer) takeOwed() (changed []*model.Template) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, i := range r.owed {
		changed = append(changed, r.task.Config().Templates[i])
	}
	if len(r.owed) > 0 {
		r.owed = nil
		r.task.alloc.Remember(r.note(), nil)
	}
	return changed
}

// react tells the task of changed templates: by one restart if any asks for that, else by each signal once and each script.
func (r *renderer) react(changed []*model.Template) {
	t := r.task
	if slices.ContainsFunc(changed, func(c *model.Template) bool { return c.ChangeMode == model.ChangeModeRestart }) {
		_ = t.Restart("Template with change_mode restart re-rendered", false) // one that is not running starts afresh anyway
		return
	}
	var sent []string
	for _, c := range changed {
		if c.ChangeMode == model.ChangeModeScript {
			r.runScript(c.ChangeScript)
		} else if !slices.Contains(sent, c.ChangeSignal) {
			sent = append(sent, c.ChangeSignal)
			if err := t.Signal(r.life, c.ChangeSignal, "Template re-rendered"); err != nil && !errors.Is(err, ErrTaskNotRunning) && r.life.Err() == nil {
				t.Emit(hookFailedEvent(fmt.Sprintf("Template failed to send signal %s: %v", c.ChangeSignal, err)))
			}
		}
	}
}

func (r *renderer) runScript(script *model.ChangeScript) {
	t, process := r.task, r.task.Running()
	if process == nil {
		return
	}
	command := t.Env().ReplaceAll(append([]string{script.Command}, script.Args...))
	err := execScript(r.life, process, command, *script.Timeout)
	switch {
	case r.life.Err() != nil || err != nil && t.Running() != process:
		// The run has ended under it, and the next one starts with the new file.
	case err == nil:
		message := fmt.Sprintf("Template successfully ran script %s with arguments: %v. Exit code: 0", script.Command, script.Args)
		t.Emit(messageEvent(eventHookMessage, message))
	default:
		message := fmt.Sprintf("Template failed to run script %s with arguments %v on change: %v", script.Command, script.Args, err)
		t.Emit(hookFailedEvent(message))
		if script.FailOnError {
			t.Fail(killedForEvent(message))
		}
	}
}

func execScript(ctx context.Context, process driver.Task, command []string, timeout time.Duration) error {
	execer, ok := process.(driver.Execer)
	if !ok {
		return errors.New("the task's driver cannot run commands in it")
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	// Its output is not shown, as it may hold the secrets that the template does.
	exit, err := execer.Exec(ctx, driver.ExecOptions{Command: command, Stdout: io.Discard, Stderr: io.Discard})
	switch {
	case err == nil && exit.Successful():
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("it did not end within its timeout of %v", timeout)
	case err != nil:
		return err
	default:
		return fmt.Errorf("exit code %d", exit.Code)
	}
}
