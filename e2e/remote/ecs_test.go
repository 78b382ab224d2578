//go:build linux

package remote

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverOneTaskOutlivesADeadNodeAndADrain(t *testing.T) {
	r := newRig(t, 1)
	n1 := r.addNode("n1")
	r.submit("a", "")
	first, arn := r.runningOn(n1)
	n2 := r.addNode("n2")

	n1.Kill()
	second, adopted := r.runningOn(n2)
	h.Equal(t, "the second's task", adopted, arn)
	h.Equal(t, "it says so", r.hasEvent(second.ID, "Adopted"), true)

	n3 := r.addNode("n3")
	h.CLI(t, r.Cluster, 0, "node", "drain", "-enable", "-yes", "-detach", n2.NodeID)
	_, adopted = r.runningOn(n3)
	h.Equal(t, "the third's task", adopted, arn)
	h.Equal(t, "the second let go", r.hasEvent(second.ID, "Released"), true)
	r.untouched(arn)

	h.CLI(t, r.Cluster, 0, "system", "gc")
	_, _, err := r.API.Allocations().Info(first.ID, nil)
	h.Equal(t, "status of the first allocation", h.StatusOf(err), 404)
	n1.Start()
	h.Await(t, "the first node has its folder", false, func() bool {
		_, err := os.Stat(filepath.Join(n1.DataDir, "alloc", first.ID))
		return err == nil
	})
	h.Stays(t, "calls of StopTask", 0, func() int { return r.count("StopTask") })
	r.untouched(arn)

	h.CLI(t, r.Cluster, 0, "job", "stop", "-detach", "app")
	r.awaitNothingLeft()
	h.Equal(t, "calls of RunTask", r.count("RunTask"), 1)
}

func TestDroverAJobPurgedWhileItsNodeIsDownIsStoppedByAnother(t *testing.T) {
	r := newRig(t, 3)
	n1 := r.addNode("n1")
	r.submit("a", "")
	_, arn := r.runningOn(n1)
	n1.Kill()
	r.WaitAllocs("app", "lost", 1)
	h.CLI(t, r.Cluster, 0, "job", "stop", "-purge", "-detach", "app")
	h.CLI(t, r.Cluster, 0, "system", "gc")

	h.KillLeader(t, r.Cluster)
	r.untouched(arn)
	r.addNode("n2")
	r.awaitNothingLeft()
}

func TestDroverATaskWhoseStartWasNeverAnsweredIsFound(t *testing.T) {
	r := newRig(t, 1)
	r.spoil("RunTask", unanswered)
	n1 := r.addNode("n1")
	r.submit("a", "")
	h.Await(t, "tasks in ECS", 1, func() int { return len(r.tasks()) })
	n1.Kill()
	n2 := r.addNode("n2")
	_, arn := r.runningOn(n2)
	r.untouched(arn)

	// The agent's own crash loses nothing either, and a stop finds a task that has no handle.
	n2.Kill()
	n2.Start()
	r.spoil("RunTask", unanswered)
	r.submit("b", "")
	h.Eventually(t, func() error {
		now := r.tasks()
		return h.Differs("only the new version runs", len(now) == 1 && now[0] != arn, true)
	})
	h.CLI(t, r.Cluster, 0, "job", "stop", "-detach", "app")
	r.awaitNothingLeft()
}

func TestDroverADisconnectedNodeGetsItsTaskBack(t *testing.T) {
	r := newRig(t, 1)
	n1 := r.addNode("n1")
	r.submit("a", "disconnect {\n lost_after = \"1h\"\n reconcile = \"keep_original\"\n}")
	_, arn := r.runningOn(n1)
	n2 := r.addNode("n2")
	n1.Signal(syscall.SIGSTOP)
	r.runningOn(n2)
	n1.Signal(syscall.SIGCONT)
	r.runningOn(n1)
	r.untouched(arn)
	h.CLI(t, r.Cluster, 0, "job", "stop", "-detach", "app")
	r.awaitNothingLeft()
}

func TestDroverThrottlingAndANewTaskNotShowingAreOutlasted(t *testing.T) {
	r := newRig(t, 1)
	r.spoil("RunTask", throttled, throttled)
	r.spoil("DescribeTasks", invisible, invisible, throttled, invisible)
	r.spoil("StopTask", throttled)
	n1 := r.addNode("n1")
	r.submit("a", "")
	alloc, arn := r.runningOn(n1)
	h.Await(t, "it has looked past the faults", true, func() bool { return r.count("DescribeTasks") > 5 })
	h.Equal(t, "restarts", r.Alloc(alloc.ID).TaskStates["t"].Restarts, 0)
	h.Equal(t, "tasks", r.tasks(), []string{arn})
	r.mu.Lock()
	h.Equal(t, "client tokens", r.tokens, slices.Repeat(r.tokens[:1], 3))
	r.mu.Unlock()
	h.Mentions(t, h.CLI(t, r.Cluster, 0, "alloc", "status", alloc.ID), "Rate exceeded")

	restarted := func(times uint64) {
		t.Helper()
		h.Await(t, "the task", fmt.Sprint("running ", times), func() string {
			state := r.Alloc(alloc.ID).TaskStates["t"]
			return fmt.Sprint(state.State, " ", state.Restarts)
		})
		_, next := r.runningOn(n1)
		h.Equal(t, "tasks", r.tasks(), []string{next})
		h.Equal(t, "it is another", next != arn, true)
		arn = next
	}
	h.CLI(t, r.Cluster, 0, "alloc", "restart", alloc.ID)
	restarted(1)
	callECS(t, "StopTask", fmt.Sprintf(`{"cluster":%q,"task":%q,"reason":"by hand"}`, r.cluster, arn))
	restarted(2)
	h.Mentions(t, h.CLI(t, r.Cluster, 0, "alloc", "status", alloc.ID), "by hand")
}

func TestDroverTheExampleRunsOnlyWhereTheDriverIsConfigured(t *testing.T) {
	r := newRig(t, 1)
	r.AddNode("plain")
	h.CLI(t, r.Cluster, 0, "job", "run", "-detach", "-var", "task_definition=app", "-var", "subnet="+moto.subnet, "-var", "security_group="+moto.group,
		h.Example(t, "ecs.nomad.hcl"))
	h.Stays(t, "allocations", 0, func() int { return len(h.AllocsOf(t, r.Cluster, "ecs")) })
	r.addNode("n1")
	h.Equal(t, "node", r.WaitAllocs("ecs", "running", 1)[0].NodeName, "n1")
	h.Equal(t, "tasks in ECS", len(r.tasks()), 1)
}
