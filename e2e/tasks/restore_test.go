//go:build linux

package tasks

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestSignalsToTheAgentLeaveTasksRunning(t *testing.T) {
	t.Parallel()
	c, node := oneNode(t)
	a := launch(t, c, job("service", "steady", task("t", "echo $$"+idle))).wait("running")
	pid := a.firstLine("t")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		node.Signal(signal)
		node.AwaitExit()
		h.Equal(t, "alive after "+signal.String(), alive(pid), true)
		node.Start()
		a.waitOutput("t", pid+"\n")
	}
	c.StopJob("steady")
	waitGone(t, pid)
}

func TestWorkUpdatedInPlaceDoesNotRunAgainOnceFinished(t *testing.T) {
	t.Parallel()
	c, node := oneNode(t)
	runs, finish := filepath.Join(t.TempDir(), "runs"), newFlag(t)
	hcl := job("batch", "updated", task("t", "echo run >> "+runs+finish.waitScript()))
	a := launch(t, c, hcl).wait("running")
	h.Register(t, c, strings.Replace(hcl, "attempts = 0", "attempts = 1", 1))
	h.Await(t, "job version", 1, func() uint64 { return *a.refresh().Job.Version })
	finish.raise(t)
	a.wait("complete")

	node.Kill()
	node.Start()
	launch(t, c, job("batch", "later", task("t", "echo later >> "+runs))).wait("complete")
	h.Stays(t, "runs", "run\nlater\n", func() string {
		return h.Peek(runs)
	})
}

func TestAReplacementDoesNotWaitForTheDiskOfANodeThatIsDown(t *testing.T) {
	t.Parallel()
	h.NeedBusybox(t)
	c := h.Start(t, "server {\n min_heartbeat_ttl = \"1s\"\n heartbeat_grace = \"3s\"\n}")
	doomed := c.AddNode("n1")
	first := launch(t, c, job("service", "lost", "ephemeral_disk { migrate = true }", task("t", "echo up"+idle))).wait("running")
	earlier := h.AllocsOf(t, c, "lost")
	c.AddNode("n2")
	doomed.Kill()
	second := newAlloc(t, c, "lost", earlier...).wait("running")
	h.Mentions(t, second.history(), "Starting without the data of allocation "+first.ID[:8], "its node is down")
}
