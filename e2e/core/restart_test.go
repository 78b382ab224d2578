//go:build linux

package core

import (
	"fmt"
	"testing"
	"time"

	h "github.com/drover-project/drover/e2e/harness"
)

func restart(attempts int, delay string) string {
	return fmt.Sprintf("restart {\n attempts = %d\n delay = %q\n interval = \"10m\"\n mode = \"fail\"\n}\n", attempts, delay)
}

func TestFailingTaskIsRestartedUntilItsAttemptsRunOut(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "flaky", Type: "batch", Script: "echo run; exit 7", Group: restart(2, "1s") + h.NoReschedule}.HCL())

	alloc := c.WaitAllocs("flaky", "failed", 1)[0]
	state := alloc.TaskStates["t"]
	h.Equal(t, "state", state.State, "dead")
	h.Equal(t, "failed", state.Failed, true)
	h.Equal(t, "restarts", state.Restarts, 2)
	h.Equal(t, "events", eventTypes(state, "Restarting", "Not Restarting"), []string{"Restarting", "Restarting", "Not Restarting"})
	h.Equal(t, "exit code", lastEvent(t, state, "Terminated").ExitCode, 7)
	if pause := time.Duration(lastEvent(t, state, "Started").Time - lastEvent(t, state, "Restarting").Time); pause < 900*time.Millisecond {
		t.Errorf("restarted after %v, want a delay of a second", pause)
	}
	h.AwaitStdout(t, c, alloc.ID, "run\nrun\nrun\n")
	awaitJobStatus(t, c, "flaky", "dead")
}

func TestServiceTaskIsRestartedEvenAfterACleanExit(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	script := "[ -e local/ran ] && exec sleep 600; touch local/ran"
	c.Submit(h.Spec{ID: "web", Script: script, Group: restart(3, "100ms")}.HCL())

	h.Await(t, "task", "running after 1 restart", func() string {
		allocs := h.AllocsOf(t, c, "web")
		if len(allocs) != 1 || allocs[0].TaskStates["t"] == nil {
			return fmt.Sprintf("not reported by %d allocations", len(allocs))
		}
		state := allocs[0].TaskStates["t"]
		return fmt.Sprintf("%s after %d restart", state.State, state.Restarts)
	})
}

func TestOnlyRecoverableStartErrorsAreRetried(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	for id, tc := range map[string]struct {
		recoverable bool
		restarts    uint64
	}{"fatal": {false, 0}, "passing": {true, 2}} {
		mock := fmt.Sprintf("start_error = \"no such engine\"\nstart_error_recoverable = %t", tc.recoverable)
		c.Submit(h.Spec{ID: id, Type: "batch", Mock: mock, Group: restart(2, "100ms") + h.NoReschedule}.HCL())

		state := c.WaitAllocs(id, "failed", 1)[0].TaskStates["t"]
		h.Equal(t, "restarts of "+id, state.Restarts, tc.restarts)
		h.Mentions(t, lastEvent(t, state, "Driver Failure").DisplayMessage, "no such engine")
	}
}
