//go:build linux

package core

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

const unknownID = "0f0f0f0f-0f0f-0f0f-0f0f-0f0f0f0f0f0f"

func awaitJobStatus(t *testing.T, c *h.Cluster, id, want string) {
	t.Helper()
	h.Await(t, "status of "+id, want, func() string { return *h.ReadJob(t, c, id).Status })
}

func jobIDs(jobs []*api.JobListStub) []string {
	var ids []string
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	return ids
}

func allocNames(allocs []*api.AllocationListStub) []string {
	var names []string
	for _, alloc := range allocs {
		names = append(names, alloc.Name)
	}
	return slices.Sorted(slices.Values(names))
}

// eventTypes lists, in order, those of a task's events that have one of the given types.
func eventTypes(state *api.TaskState, types ...string) []string {
	var found []string
	for _, event := range state.Events {
		if slices.Contains(types, event.Type) {
			found = append(found, event.Type)
		}
	}
	return found
}

func lastEvent(t *testing.T, state *api.TaskState, eventType string) *api.TaskEvent {
	t.Helper()
	for _, event := range slices.Backward(state.Events) {
		if event.Type == eventType {
			return event
		}
	}
	t.Fatalf("the task has no %q event", eventType)
	return nil
}

// printedPID waits for a task to print its process ID.
func printedPID(t *testing.T, c *h.Cluster, allocID string) (pid int) {
	t.Helper()
	h.Eventually(t, func() (err error) {
		pid, err = strconv.Atoi(strings.TrimSpace(h.LogOf(t, c, allocID, "stdout")))
		return err
	})
	return pid
}

func awaitExit(t *testing.T, pid int) {
	t.Helper()
	h.Await(t, "process gone", true, func() bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) })
}
