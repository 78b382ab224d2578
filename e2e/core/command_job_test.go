//go:build linux

package core

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestCommandsShowAJobsVersionsAndSource(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	first, second := h.Spec{ID: "shop/web"}.HCL(), h.Spec{ID: "shop/web", Count: 3}.HCL()
	h.CLI(t, c, 0, "run", "-detach", h.WriteFile(t, "web.hcl", first))
	h.CLI(t, c, 0, "run", "-detach", h.WriteFile(t, "web.hcl", second))

	h.Equal(t, "source", h.CLI(t, c, 0, "inspect", "-hcl", "shop/w"), second)
	h.Equal(t, "older source", h.CLI(t, c, 0, "inspect", "-hcl", "-version", "0", "shop/web"), first)
	h.Mentions(t, h.CLI(t, c, 1, "inspect", "-version", "9", "shop/web"), "no version 9")
	h.Mentions(t, h.CLI(t, c, 0, "job", "history", "-p", "shop/web"), `Count: "1" => "3"`)
	h.Equal(t, "versions", h.CLI(t, c, 0, "job", "history", "-t", "{{range .}}{{.Version}} {{end}}", "shop/web"), "1 0 \n")

	// What inspect prints can be submitted again, and is the same job.
	h.CLI(t, c, 0, "run", "-detach", "-json", h.WriteFile(t, "web.json", h.CLI(t, c, 0, "inspect", "shop/web")))
	h.Equal(t, "version", *h.ReadJob(t, c, "shop/web").Version, 1)

	h.CLI(t, c, 0, "run", "-detach", "-preserve-counts", h.WriteFile(t, "web.hcl", first))
	h.Equal(t, "count", *h.ReadJob(t, c, "shop/web").TaskGroups[0].Count, 3)
}

func TestStopTakesAnExactIDOverAPrefixAndAsksOtherwise(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.Submit(h.Spec{ID: "web"}.HCL())
	c.Submit(h.Spec{ID: "web-two"}.HCL())

	h.Mentions(t, h.CLI(t, c, 1, "stop", "web-t"), "-yes")
	h.CLI(t, c, 1, "stop", "web", "ghost")
	h.Equal(t, "stopped beside a job that does not exist", *h.ReadJob(t, c, "web").Stop, false)
	h.CLI(t, c, 0, "stop", "web")
	h.Equal(t, "stopped", []bool{*h.ReadJob(t, c, "web").Stop, *h.ReadJob(t, c, "web-two").Stop}, []bool{true, false})
}

func TestTheJobThatInitWritesRuns(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	path := filepath.Join(t.TempDir(), "example.hcl")
	h.CLI(t, c, 0, "job", "init", path)
	h.CLI(t, c, 0, "job", "run", path)
	id := c.WaitAllocs("example", "running", 1)[0].ID
	h.Await(t, "greeted", true, func() bool { return strings.Contains(h.CLI(t, c, 0, "logs", id[:8]), "Hello from n1") })
}

func TestJobStatusNamesWhyATaskFailedAndWhenItIsTriedAgain(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	later := "reschedule {\n attempts = 1\n interval = \"24h\"\n delay = \"1h\"\n delay_function = \"constant\"\n}"
	c.Submit(h.Spec{ID: "flaky", Type: "batch", Script: "exit 7", Group: h.NoRestart + later}.HCL())
	id := c.WaitAllocs("flaky", "failed", 1)[0].ID
	h.Await(t, "a reschedule is due", true, func() bool { return c.Alloc(id).FollowupEvalID != "" })

	h.Mentions(t, h.CLI(t, c, 0, "status", "flaky"), "Exit Code: 7", "Future Rescheduling Attempts", "from now")
	h.Mentions(t, h.CLI(t, c, 0, "alloc", "status", id[:8]), "Reschedule Eligibility")
	h.CLI(t, c, 0, "job", "eval", "-force-reschedule", "flaky")
	c.WaitAllocs("flaky", "failed", 2)
	h.Equal(t, "listed", len(h.Decode[[]api.AllocationListStub](t, h.CLI(t, c, 0, "job", "allocs", "-json", "flaky"))), 2)
}

func TestLogsTailAndFollow(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "count", Type: "batch", Script: "seq 20000; echo oops >&2"}.HCL())
	id := c.WaitAllocs("count", "complete", 1)[0].ID

	h.Equal(t, "lines", h.CLI(t, c, 0, "logs", "-tail", "-n", "2", id), "19999\n20000\n")
	h.Equal(t, "many lines", strings.Count(h.CLI(t, c, 0, "logs", "-tail", "-n", "15000", id), "\n"), 15000)
	h.Equal(t, "bytes", h.CLI(t, c, 0, "logs", "-tail", "-c", "3", id), "00\n")
	h.Mentions(t, h.CLI(t, c, 0, "logs", "-f", "-tail", id), "20000", "oops")
	h.Mentions(t, h.CLI(t, c, 1, "logs", id, "other"), "its tasks are: t")
}

func TestAllocSignalAndRestart(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "web", Script: "trap 'echo hup' HUP; echo up; while :; do sleep 1 & wait $!; done"}.HCL())
	id := c.WaitAllocs("web", "running", 1)[0].ID
	h.AwaitStdout(t, c, id, "up\n")

	h.CLI(t, c, 0, "alloc", "signal", "-s", "SIGHUP", id[:7], "t")
	h.AwaitStdout(t, c, id, "up\nhup\n")
	h.CLI(t, c, 0, "alloc", "restart", id[:9])
	h.AwaitStdout(t, c, id, "up\nhup\nup\n")
	h.Mentions(t, h.CLI(t, c, 0, "node", "status", "-verbose", c.Nodes[0].NodeID[:8]), id, "50/4000 MHz", "kernel.name")
	self, _ := c.Nodes[0].CLI("node", "status", "-self", "-t", "{{.ID}}")
	h.Equal(t, "the node's own ID", self, c.Nodes[0].NodeID+"\n")
}
