//go:build linux

package core

import (
	"fmt"
	"testing"
	"time"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestStoppedTaskReceivesItsKillSignal(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{
		ID:     "polite",
		Script: "trap 'echo farewell; exit 0' USR1; echo ready; while :; do sleep 0.1; done",
		Task:   "kill_signal = \"SIGUSR1\"\nkill_timeout = \"30s\"",
	}.HCL())
	id := c.WaitAllocs("polite", "running", 1)[0].ID
	h.AwaitStdout(t, c, id, "ready\n")

	c.StopJob("polite")
	state := c.WaitAllocs("polite", "complete", 1)[0].TaskStates["t"]
	h.AwaitStdout(t, c, id, "ready\nfarewell\n")
	h.Equal(t, "events", eventTypes(state, "Killing", "Killed"), []string{"Killing", "Killed"})
}

func TestTaskThatIgnoresTheSignalIsKilledAfterItsTimeout(t *testing.T) {
	t.Parallel()
	const timeout = 7 * time.Second // longer than the default
	c := h.StartWithNode(t)
	c.Submit(h.Spec{
		ID:     "stubborn",
		Script: "trap '' INT TERM; echo $$; while :; do sleep 0.1; done",
		Task:   fmt.Sprintf("kill_timeout = %q", timeout),
	}.HCL())
	pid := printedPID(t, c, c.WaitAllocs("stubborn", "running", 1)[0].ID)

	start := time.Now()
	c.StopJob("stubborn")
	awaitExit(t, pid)
	if took := time.Since(start); took < timeout {
		t.Errorf("killed after %v, want %v of grace", took, timeout)
	}
	c.WaitAllocs("stubborn", "complete", 1)
}
