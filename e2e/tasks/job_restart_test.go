//go:build linux

package tasks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestJobRestart(t *testing.T) {
	t.Parallel()
	c, _ := oneNode(t)
	const noDeployment = "update {\n max_parallel = 0\n}"
	mock := func(name, runFor string, blocks ...string) string {
		return fmt.Sprintf("task %q {\n driver = \"mock_driver\"\n config {\n run_for = %q\n}\n%s\n%s\n}\n", name, runFor, small, strings.Join(blocks, "\n"))
	}
	start := func(t *testing.T, id string, count int, hcl string) {
		h.Register(t, c, hcl)
		h.Await(t, "allocations whose main task runs", count, func() int {
			return len(slices.DeleteFunc(h.AllocsOf(t, c, id), func(a *api.AllocationListStub) bool {
				return a.TaskStates["main"] == nil || a.TaskStates["main"].State != "running"
			}))
		})
	}
	// restarts reads at once, since the command promises to have waited.
	restarts := func(t *testing.T, id string) map[string]uint64 {
		sums := map[string]uint64{}
		for _, a := range h.AllocsOf(t, c, id) {
			for name, state := range a.TaskStates {
				if state.Restarts > 0 {
					sums[a.TaskGroup+"."+name] += state.Restarts
				}
				h.Equal(t, name+" waits to start", state.State == "pending", false)
			}
		}
		return sums
	}

	c.Case("groups and tasks choose what restarts", func(t *testing.T) {
		start(t, "shop", 3, fmt.Sprintf("job \"shop\" {\n%s\ngroup \"web\" {\n count = 2\n%s%s%s}\ngroup \"db\" {\n%s}\n}", noDeployment,
			mock("init", "1ms", `lifecycle { hook = "prestart" }`), mock("proxy", "1h", "lifecycle {\n hook = \"prestart\"\n sidecar = true\n}"),
			mock("main", "1h"), mock("main", "1h")))
		h.Mentions(t, h.CLI(t, c, 0, "job", "restart", "-yes", "-batch-size", "50%", "-batch-wait", "10ms", "shop"), "batch 2 of 2", "Waiting 10ms", "successfully")
		h.Equal(t, "running tasks", restarts(t, "shop"), map[string]uint64{"web.main": 2, "web.proxy": 2, "db.main": 1})
		h.CLI(t, c, 0, "job", "restart", "-task", "proxy", "shop")
		h.CLI(t, c, 0, "job", "restart", "-group", "db", "shop")
		h.Equal(t, "a task, and a group", restarts(t, "shop"), map[string]uint64{"web.main": 2, "web.proxy": 4, "db.main": 2})
		h.CLI(t, c, 0, "job", "restart", "-all-tasks", "-group", "web", "shop")
		h.Equal(t, "all tasks", restarts(t, "shop"), map[string]uint64{"web.init": 2, "web.main": 4, "web.proxy": 6, "db.main": 2})

		for flags, cause := range map[string]string{
			"-group cache": "web, db", "-group db -task proxy": `no task "proxy"`, "-all-tasks -task main": "together", "-reschedule -task main": "together",
			"-batch-size 0": "above 0", "-batch-wait soon": "10s", "-on-error retry": "ask or fail",
		} {
			h.Mentions(t, h.CLI(t, c, 1, slices.Concat([]string{"job", "restart"}, strings.Fields(flags), []string{"shop"})...), cause)
		}
	})

	c.Case("the user is asked between batches", func(t *testing.T) {
		start(t, "asked", 3, job("service", "asked", "count = 3", noDeployment, mock("main", "1h")))
		total := uint64(0)
		for answers, done := range map[string]uint64{"": 1, "what\ny\nno\n": 2, "1ms\n": 3} {
			cmd := c.Command("job", "restart", "-batch-wait", "ask", "asked")
			cmd.Stdin = strings.NewReader(answers)
			h.Equal(t, "succeeded with "+answers, cmd.Run() == nil, done == 3)
			total += done
			h.Equal(t, "restarts with "+answers, restarts(t, "asked")["g.main"], total)
		}
	})

	c.Case("the shutdown delay can be skipped", func(t *testing.T) {
		start(t, "slow", 1, job("service", "slow", noDeployment, mock("main", "1h", `shutdown_delay = "1h"`)))
		h.CLI(t, c, 0, "job", "restart", "-no-shutdown-delay", "slow")
		h.Equal(t, "restarts", restarts(t, "slow")["g.main"], 1)
		h.CLI(t, c, 0, "job", "restart", "-no-shutdown-delay", "-reschedule", "slow")
	})

	c.Case("-reschedule replaces the allocations", func(t *testing.T) {
		for kind, count := range map[string]int{"service": 2, "batch": 2, "system": 1} {
			update := noDeployment
			if kind == "batch" {
				update = ""
			}
			start(t, kind, count, fmt.Sprintf("job %q {\n type = %[1]q\n group \"g\" {\n count = %d\n%s\n%s}\n}", kind, count, update, mock("main", "1h")))
			before := h.AllocsOf(t, c, kind)
			h.CLI(t, c, 0, "job", "restart", "-reschedule", kind)
			for _, old := range before {
				h.Equal(t, kind+": status of the replacement", c.Alloc(c.Alloc(old.ID).NextAllocation).ClientStatus, "running")
			}
		}
	})

	c.Case("a failure stops the restart, unless -yes says to go on", func(t *testing.T) {
		once := task("init", "[ ! -e ran ] && touch ran", `lifecycle { hook = "prestart" }`)
		start(t, "brittle", 3, job("service", "brittle", "count = 3", noDeployment, once, mock("main", "1h")))
		h.Mentions(t, h.CLI(t, c, 1, "job", "restart", "-all-tasks", "-yes", "-on-error", "fail", "brittle"), `task "init" failed`, "2 allocations not restarted")
		c.WaitAllocs("brittle", "failed", 1)
		h.CLI(t, c, 1, "job", "restart", "-all-tasks", "-yes", "brittle")
		c.WaitAllocs("brittle", "failed", 3)
	})
}
