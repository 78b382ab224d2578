//go:build linux

package tasks

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

const (
	small = "resources {\n cpu = 20\n memory = 64\n}"

	// idle ends a script that is to keep running and to run its traps promptly.
	idle = "\nwhile :; do sleep 1 & wait $!; done"
)

// oneNode starts a server and a client with the given extra config.
func oneNode(t *testing.T, configs ...string) (*h.Cluster, *h.Agent) {
	t.Helper()
	h.NeedBusybox(t)
	c := h.Start(t, `server { heartbeat_grace = "2m" }`)
	return c, c.AddNode("n1", configs...)
}

// job is a job file with one group, which is neither restarted nor rescheduled.
var job = h.RunOnce

// task is a small raw_exec task that runs a shell script.
func task(name, script string, blocks ...string) string {
	return taskOn("raw_exec", name, script, append(blocks, small)...)
}

func taskOn(driver, name, script string, blocks ...string) string {
	return fmt.Sprintf(`
task %q {
  driver = %q
  config {
    command = "/bin/busybox"
    args    = ["sh", "-c", %q]
  }
  %s
}`, name, driver, script, strings.Join(blocks, "\n"))
}

// alloc is an allocation as last read from the server.
type alloc struct {
	*api.Allocation
	t      *testing.T
	client *api.Client
}

// launch submits a job and returns the allocation that this adds.
func launch(t *testing.T, c *h.Cluster, hcl string) *alloc {
	t.Helper()
	earlier, _, err := c.API.Allocations().List(nil)
	h.Must(t, err)
	jobID, _ := h.Register(t, c, hcl)
	return newAlloc(t, c, jobID, earlier...)
}

func newAlloc(t *testing.T, c *h.Cluster, jobID string, earlier ...*api.AllocationListStub) *alloc {
	t.Helper()
	a := &alloc{t: t, client: c.API}
	h.Eventually(t, func() error {
		stubs, err := c.Allocs(jobID, "")
		for _, stub := range stubs {
			if !slices.ContainsFunc(earlier, func(e *api.AllocationListStub) bool { return e.ID == stub.ID }) {
				a.Allocation, _, err = c.API.Allocations().Info(stub.ID, nil)
				return err
			}
		}
		return errors.Join(fmt.Errorf("job %s has no new allocation", jobID), err)
	})
	return a
}

func (a *alloc) refresh() *alloc {
	a.t.Helper()
	fresh, _, err := a.client.Allocations().Info(a.ID, nil)
	h.Must(a.t, err)
	a.Allocation = fresh
	return a
}

func (a *alloc) wait(clientStatus string) *alloc {
	a.t.Helper()
	h.Eventually(a.t, func() error {
		if a.refresh().ClientStatus == clientStatus {
			return nil
		}
		err := fmt.Errorf("allocation is %s, want %s:%s", a.ClientStatus, clientStatus, a.history())
		if a.ClientTerminalStatus() {
			a.t.Fatal(err)
		}
		return err
	})
	return a
}

// waitEvent returns a task's latest event of the given type, once it has one.
func (a *alloc) waitEvent(task, kind string) *api.TaskEvent {
	a.t.Helper()
	var found *api.TaskEvent
	h.Eventually(a.t, func() error {
		if state := a.refresh().TaskStates[task]; state != nil {
			for _, found = range slices.Backward(state.Events) {
				if found.Type == kind {
					return nil
				}
			}
		}
		return fmt.Errorf("task %s has no %q event:%s", task, kind, a.history())
	})
	return found
}

func (a *alloc) cat(path string) (string, error) {
	return h.ReadAll(a.client.AllocFS().Cat(a.Allocation, path, nil))
}

func (a *alloc) holds(path, want string) func() error {
	return func() error {
		got, err := a.cat(path)
		if err == nil && got != want {
			err = fmt.Errorf("%s holds %q, want %q", path, got, want)
		}
		return err
	}
}

func (a *alloc) waitFile(path, want string) {
	a.t.Helper()
	h.Eventually(a.t, a.holds(path, want))
}

func stdout(task string) string { return "alloc/logs/" + task + ".stdout.0" }

func (a *alloc) waitOutput(task, want string) {
	a.t.Helper()
	a.waitFile(stdout(task), want)
}

// firstLine waits for the first line that a task prints.
func (a *alloc) firstLine(task string) string {
	a.t.Helper()
	var line string
	h.Eventually(a.t, func() error {
		text, err := a.cat(stdout(task))
		var whole bool
		if line, _, whole = strings.Cut(text, "\n"); !whole {
			return errors.Join(fmt.Errorf("task %s has printed no line", task), err)
		}
		return nil
	})
	return line
}

// flag is a file on the host by which a test and a raw_exec task signal each other.
type flag string

func newFlag(t *testing.T) flag { return flag(filepath.Join(t.TempDir(), "flag")) }

func (f flag) raise(t *testing.T) { h.Must(t, os.WriteFile(string(f), nil, 0o644)) }

func (f flag) raised() error {
	_, err := os.Stat(string(f))
	return err
}

func (f flag) raiseScript() string { return fmt.Sprintf("\n: > '%s'\n", f) }

func (f flag) waitScript() string {
	return fmt.Sprintf("\nuntil [ -e '%s' ]; do sleep 0.2; done\n", f)
}

func alive(pid string) bool {
	// A zombie has an empty command line.
	cmdline, _ := os.ReadFile("/proc/" + pid + "/cmdline")
	return len(cmdline) > 0
}

func waitGone(t *testing.T, pid string) {
	t.Helper()
	h.Eventually(t, func() error {
		if alive(pid) {
			return fmt.Errorf("process %s is alive", pid)
		}
		return nil
	})
}

// placementFailure submits a job that must not be placed, and returns why it was not.
func placementFailure(t *testing.T, c *h.Cluster, hcl string) *api.AllocationMetric {
	t.Helper()
	_, evalID := h.Register(t, c, hcl)
	failure := c.WaitEval(evalID).FailedTGAllocs["g"]
	if failure == nil {
		t.Fatal("the job was placed")
	}
	return failure
}

func (a *alloc) history() string { return h.History(a.TaskStates) }
