//go:build linux

package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// ReadJob reads a job that must exist.
func ReadJob(t *testing.T, c *Cluster, id string) *api.Job {
	t.Helper()
	job, _, err := c.API.Jobs().Info(id, nil)
	Must(t, err)
	return job
}

// AllocsOf lists all of a job's allocations.
func AllocsOf(t *testing.T, c *Cluster, jobID string) []*api.AllocationListStub {
	t.Helper()
	allocs, err := c.Allocs(jobID, "")
	Must(t, err)
	return allocs
}

// LogOf reads all that task "t" has written to a stream, asking the server.
func LogOf(t *testing.T, c *Cluster, allocID, stream string) string {
	t.Helper()
	_, text := Request(t, c, "GET", "/v1/client/fs/logs/"+allocID+"?task=t&plain=true&origin=start&type="+stream, "")
	return text
}

// AwaitStdout waits until task "t" has printed just this.
func AwaitStdout(t *testing.T, c *Cluster, allocID, want string) {
	t.Helper()
	Await(t, "stdout", want, func() string { return LogOf(t, c, allocID, "stdout") })
}

// ReadNode reads a node that must exist.
func ReadNode(t *testing.T, c *Cluster, id string) *api.Node {
	t.Helper()
	node, _, err := c.API.Nodes().Info(id, nil)
	Must(t, err)
	return node
}

// AllocIDs lists the IDs of allocations, sorted.
func AllocIDs(allocs []*api.AllocationListStub) (ids []string) {
	for _, alloc := range allocs {
		ids = append(ids, alloc.ID)
	}
	slices.Sort(ids)
	return ids
}

// History has a line "task: type: message" for each event of an allocation's tasks.
func History(tasks map[string]*api.TaskState) string {
	var text strings.Builder
	for name, state := range tasks {
		for _, event := range state.Events {
			fmt.Fprintf(&text, "\n%s: %s: %s", name, event.Type, event.DisplayMessage)
		}
	}
	return text.String()
}

// AwaitEvent waits until the History of an allocation holds a text.
func AwaitEvent(t *testing.T, c *Cluster, allocID, text string) {
	t.Helper()
	Eventually(t, func() error {
		alloc, _, err := c.API.Allocations().Info(allocID, nil)
		if err != nil {
			return err
		}
		return Lacks("the allocation's history", History(alloc.TaskStates), text)
	})
}
