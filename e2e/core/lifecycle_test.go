//go:build linux

package core

import (
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestServiceJobRunsOneAllocationPerCount(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "web", Count: 3, CPU: 120, Memory: 48}.HCL())

	allocs := c.WaitAllocs("web", "running", 3)
	h.Equal(t, "names", allocNames(allocs), []string{"web.g[0]", "web.g[1]", "web.g[2]"})
	h.Equal(t, "job status", *h.ReadJob(t, c, "web").Status, "running")

	alloc := c.Alloc(allocs[0].ID)
	h.Equal(t, "namespace", alloc.Namespace, "default")
	h.Equal(t, "node ID", alloc.NodeID, c.Nodes[0].NodeID)
	h.Equal(t, "node name", alloc.NodeName, "n1")
	h.Equal(t, "job", *alloc.Job.ID, "web")
	h.Equal(t, "group", alloc.TaskGroup, "g")
	h.Equal(t, "desired status", alloc.DesiredStatus, "run")
	h.Equal(t, "task state", alloc.TaskStates["t"].State, "running")
	h.Equal(t, "cpu", alloc.AllocatedResources.Tasks["t"].Cpu.CpuShares, 120)
	h.Equal(t, "memory", alloc.AllocatedResources.Tasks["t"].Memory.MemoryMB, 48)

	listed, _, err := c.API.Allocations().PrefixList(alloc.ID[:8])
	h.Must(t, err)
	h.Equal(t, "allocations with its prefix", h.AllocIDs(listed), []string{alloc.ID})
}

func TestRegisteringAnUnchangedJobChangesNothing(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	file := h.Spec{ID: "web", Count: 2, Task: `env { A = "1" }`}.HCL()
	c.Submit(file)
	before := h.AllocIDs(c.WaitAllocs("web", "running", 2))

	c.Submit(file)
	h.Stays(t, "allocations", before, func() []string { return h.AllocIDs(h.AllocsOf(t, c, "web")) })
	h.Equal(t, "running", h.AllocIDs(c.WaitAllocs("web", "running", 2)), before)
	h.Equal(t, "version", *h.ReadJob(t, c, "web").Version, 0)
}

func TestChangingTheCountLeavesTheOtherAllocationsAlone(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "web"}.HCL())
	first := c.WaitAllocs("web", "running", 1)[0].ID

	c.Submit(h.Spec{ID: "web", Count: 3}.HCL())
	if !slices.Contains(h.AllocIDs(c.WaitAllocs("web", "running", 3)), first) {
		t.Error("raising the count replaced the first allocation")
	}

	c.Submit(h.Spec{ID: "web"}.HCL())
	stopped := c.WaitAllocs("web", "complete", 2)
	h.Equal(t, "stopped", allocNames(stopped), []string{"web.g[1]", "web.g[2]"})
	h.Equal(t, "desired status", stopped[0].DesiredStatus, "stop")
	h.Equal(t, "survivor", c.WaitAllocs("web", "running", 1)[0].ID, first)
}

func TestChangingATaskReplacesItsAllocation(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	job := h.Spec{ID: "web", Script: "echo $COLOUR; exec sleep 600", Task: `env { COLOUR = "red" }`}
	c.Submit(job.HCL())
	old := c.WaitAllocs("web", "running", 1)[0]

	job.Task = `env { COLOUR = "blue" }`
	c.Submit(job.HCL())
	h.Equal(t, "stopped", c.WaitAllocs("web", "complete", 1)[0].ID, old.ID)
	current := c.WaitAllocs("web", "running", 1)[0]
	h.Equal(t, "name", current.Name, old.Name)
	h.Equal(t, "job version", current.JobVersion, 1)
	h.Equal(t, "job version of the old allocation", *c.Alloc(old.ID).Job.Version, 0)
	h.AwaitStdout(t, c, current.ID, "blue\n")
}

func TestStoppedJobStaysReadableAndCanRunAgain(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	file := h.Spec{ID: "web", Count: 2}.HCL()
	c.Submit(file)
	c.WaitAllocs("web", "running", 2)

	evalID, _, err := c.API.Jobs().Deregister("web", false, nil)
	h.Must(t, err)
	h.Equal(t, "trigger", c.WaitEval(evalID).TriggeredBy, "job-deregister")
	for _, alloc := range c.WaitAllocs("web", "complete", 2) {
		h.Equal(t, "desired status", alloc.DesiredStatus, "stop")
		h.Equal(t, "task failed", alloc.TaskStates["t"].Failed, false)
	}
	awaitJobStatus(t, c, "web", "dead")
	h.Equal(t, "stop", *h.ReadJob(t, c, "web").Stop, true)

	c.Submit(file)
	c.WaitAllocs("web", "running", 2)
	h.Equal(t, "stop after running again", *h.ReadJob(t, c, "web").Stop, false)
	h.Equal(t, "allocations in all", len(h.AllocsOf(t, c, "web")), 4)
}

func TestPurgedJobIsForgottenAndItsTasksStop(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "web"}.HCL())
	c.WaitAllocs("web", "running", 1)
	c.Submit(h.Spec{ID: "web", Script: "echo $$; exec sleep 600"}.HCL())
	c.WaitAllocs("web", "complete", 1)
	pid := printedPID(t, c, c.WaitAllocs("web", "running", 1)[0].ID)

	c.PurgeJob("web")
	_, _, err := c.API.Jobs().Info("web", nil)
	h.Equal(t, "status of reading it", h.StatusOf(err), 404)
	awaitExit(t, pid)

	c.Submit(h.Spec{ID: "web"}.HCL())
	versions, _, _, err := c.API.Jobs().Versions("web", false, nil)
	h.Must(t, err)
	h.Equal(t, "versions of its namesake", len(versions), 1)
	h.Equal(t, "version of its namesake", *versions[0].Version, 0)
}

func TestJobSummaryCountsAllocationsByGroupAndState(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	job := c.Parse(h.Spec{ID: "mixed", Type: "batch"}.HCL())
	job.TaskGroups = nil
	for name, s := range map[string]h.Spec{
		"busy":    {Count: 2},
		"done":    {Count: 3, Mock: `run_for = "10ms"`},
		"broken":  {Mock: "exit_code = 1", Group: "restart { attempts = 0 }\n" + h.NoReschedule},
		"too-big": {Count: 4, Memory: 9000},
	} {
		s.ID = "part"
		group := c.Parse(s.HCL()).TaskGroups[0]
		group.Name, group.Update = &name, nil
		job.AddTaskGroup(group)
	}
	_, _, err := c.API.Jobs().Register(job, nil)
	h.Must(t, err)

	want := map[string]api.TaskGroupSummary{
		"busy":    {Running: 2},
		"done":    {Complete: 3},
		"broken":  {Failed: 1},
		"too-big": {Queued: 4},
	}
	h.Await(t, "summary", want, func() map[string]api.TaskGroupSummary {
		summary, _, err := c.API.Jobs().Summary("mixed", nil)
		h.Must(t, err)
		return summary.Summary
	})
}

func TestBatchJobGoesFromPendingThroughRunningToDead(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	gate := h.NewGate(t)
	c.WaitEval(c.Submit(h.Spec{ID: "report", Type: "batch", Script: gate.Wait()}.HCL()).EvalID)
	h.Equal(t, "status without a node", *h.ReadJob(t, c, "report").Status, "pending")

	c.AddNode("n1")
	c.WaitAllocs("report", "running", 1)
	awaitJobStatus(t, c, "report", "running")

	gate.Open(t)
	state := c.WaitAllocs("report", "complete", 1)[0].TaskStates["t"]
	awaitJobStatus(t, c, "report", "dead")
	h.Equal(t, "stop", *h.ReadJob(t, c, "report").Stop, false)
	h.Equal(t, "task state", state.State, "dead")
	h.Equal(t, "task failed", state.Failed, false)
	h.Equal(t, "finished after it started", state.FinishedAt.After(state.StartedAt), true)
	life := []string{"Received", "Task Setup", "Started", "Terminated"}
	h.Equal(t, "events", eventTypes(state, life...), life)
}

func TestBatchTaskRunsToCompletion(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.AddNode("n1")
	c.Submit(`
job "hello" {
  type = "batch"
  group "g" {
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo ${NOMAD_JOB_NAME} on ${node.unique.name}"]
      }
    }
  }
}`)
	h.AwaitStdout(t, c, c.WaitAllocs("hello", "complete", 1)[0].ID, "hello on n1\n")
}
