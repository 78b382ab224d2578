//go:build linux

package tasks

import (
	"bytes"
	"context"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"

	"github.com/hashicorp/nomad/api"
)

func TestOperatorsCanActOnARunningAllocation(t *testing.T) {
	t.Parallel()
	c, _ := oneNode(t)
	pair := func(t *testing.T, id string) *alloc {
		script := "trap 'echo usr1' USR1; echo up" + idle
		a := launch(t, c, job("service", id, task("a", script), task("b", script))).wait("running")
		for _, name := range []string{"a", "b"} {
			a.waitEvent(name, api.TaskStarted) // the allocation runs as soon as one task does
			a.waitOutput(name, "up\n")
		}
		return a
	}

	t.Run("a restart runs the named task again in place, whatever its restart policy", func(t *testing.T) {
		a := pair(t, "restart")
		h.Must(t, c.API.Allocations().Restart(a.Allocation, "a", nil))
		a.waitOutput("a", "up\nup\n")
		a.waitEvent("a", api.TaskRestarting)
		a.wait("running").waitOutput("b", "up\n")
		h.Equal(t, "restarts of a", a.TaskStates["a"].Restarts, 1)
		h.Equal(t, "restarts of b", a.TaskStates["b"].Restarts, 0)
	})

	t.Run("a signal reaches the named task, or all when none is named", func(t *testing.T) {
		a := pair(t, "signal")
		h.Must(t, c.API.Allocations().Signal(a.Allocation, nil, "a", "SIGUSR1"))
		a.waitOutput("a", "up\nusr1\n")
		h.Must(t, c.API.Allocations().Signal(a.Allocation, nil, "", "SIGUSR1"))
		a.waitOutput("a", "up\nusr1\nusr1\n")
		a.waitOutput("b", "up\nusr1\n")
	})

	t.Run("exec carries stdin, both outputs, the task's environment and the exit code", func(t *testing.T) {
		a := pair(t, "exec")
		ctx, cancel := context.WithTimeout(t.Context(), h.Patience)
		defer cancel()
		var out, errOut bytes.Buffer
		command := []string{"/bin/sh", "-c", "tr a-z A-Z; echo $NOMAD_TASK_NAME >&2; exit 5"}
		code, err := c.API.Allocations().Exec(ctx, a.Allocation, "b", false, command, strings.NewReader("hello\n"), &out, &errOut, nil, nil)
		h.Must(t, err)
		h.Equal(t, "exit code", code, 5)
		h.Equal(t, "stdout", out.String(), "HELLO\n")
		h.Equal(t, "stderr", errOut.String(), "b\n")
	})

	t.Run("an unknown task is an error", func(t *testing.T) {
		a := pair(t, "unknown")
		h.Refused(t, c.API.Allocations().Restart(a.Allocation, "c", nil), "task")
		h.Refused(t, c.API.Allocations().Signal(a.Allocation, nil, "c", "SIGUSR1"), "task")
	})
}
