//go:build linux

package cluster

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// With these settings a silent node is noticed within six seconds.
const quickHeartbeats = `
server {
  min_heartbeat_ttl      = "1s"
  heartbeat_grace        = "4s"
  failover_heartbeat_ttl = "10s"
}`

func stale() *api.QueryOptions { return &api.QueryOptions{AllowStale: true} }

// service is a job of count idle tasks, with extra blocks added to its group.
func service(id string, count int, extra ...string) string {
	return release(id, "a", count, extra...)
}

// release is service for jobs that get updated: a new name replaces the allocations.
func release(id, name string, count int, extra ...string) string {
	return fmt.Sprintf(`
job %q {
  update {
    health_check     = "task_states"
    min_healthy_time = "200ms"
  }
  group "g" {
    count = %d
    %s
    task "t" {
      driver = "mock_driver"
      config { run_for = "1h" }
      env { RELEASE = %q }
      logs { disabled = true }
      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}`, id, count, strings.Join(extra, "\n"), name)
}

// script is a service of one shell script, with extra blocks added to its group.
func script(id, text string, extra ...string) string {
	return fmt.Sprintf(`
job %q {
  group "g" {
    %s
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", %q]
      }
      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}`, id, strings.Join(extra, "\n"), text)
}

func addresses(servers []*h.Agent) []string {
	var all []string
	for _, server := range servers {
		all = append(all, server.RPC)
	}
	return all
}

func sameSet(what string, got, want []string) error {
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

func jobIDs(server *h.Agent, q *api.QueryOptions) ([]string, error) {
	stubs, _, err := server.API.Jobs().List(q)
	var all []string
	for _, stub := range stubs {
		all = append(all, stub.ID)
	}
	return all, err
}

func hasJobs(server *h.Agent, q *api.QueryOptions, want ...string) func() error {
	return func() error {
		got, err := jobIDs(server, q)
		return errors.Join(err, sameSet("jobs on "+server.Name, got, want))
	}
}

// untouched passes while these are all the allocations the job ever had, and none has restarted.
func untouched(server *h.Agent, jobID string, before []*api.AllocationListStub) func() error {
	return func() error {
		allocs, err := server.Allocs(jobID, "")
		for _, alloc := range allocs {
			if alloc.ClientStatus != "running" || alloc.DesiredStatus != "run" || alloc.TaskStates["t"].Restarts != 0 {
				return fmt.Errorf("%s is %s, desired %s, task %+v", alloc.Name, alloc.ClientStatus, alloc.DesiredStatus, alloc.TaskStates["t"])
			}
		}
		return errors.Join(err, sameSet("allocations", h.AllocIDs(allocs), h.AllocIDs(before)))
	}
}

// placed passes when the job's allocations that have not completed are exactly
// these, counted by client status and node, as in "running on n1".
func placed(server *h.Agent, jobID string, want map[string]int) func() error {
	return func() error {
		allocs, err := server.Allocs(jobID, "")
		got := map[string]int{}
		for _, alloc := range allocs {
			if alloc.ClientStatus != "complete" {
				got[alloc.ClientStatus+" on "+alloc.NodeName]++
			}
		}
		if err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
			err = fmt.Errorf("job %s has %v, want %v", jobID, got, want)
		}
		return err
	}
}

func nodeIs(server, node *h.Agent, status string) func() error {
	return func() error {
		info, _, err := server.API.Nodes().Info(node.NodeID, nil)
		if err == nil && info.Status != status {
			err = fmt.Errorf("node %s is %s, want %s", node.Name, info.Status, status)
		}
		return err
	}
}

func deployed(server *h.Agent, jobID string, version uint64) func() error {
	return func() error {
		d, _, err := server.API.Jobs().LatestDeployment(jobID, nil)
		if err == nil && (d == nil || d.JobVersion != version || d.Status != "successful") {
			err = fmt.Errorf("version %d is not deployed: %+v", version, d)
		}
		return err
	}
}

// serves passes when a plain GET of the agent returns this body. The API client
// would not do: it reads an allocation's files from the node directly.
func serves(agent *h.Agent, path, want string) func() error {
	return func() error {
		reply, err := (&http.Client{Timeout: h.Patience}).Get(agent.URL + path)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		if err == nil && (reply.StatusCode != http.StatusOK || string(body) != want) {
			err = fmt.Errorf("%s answers %s with %d %q, want %q", agent.Name, path, reply.StatusCode, body, want)
		}
		return err
	}
}

func mustCLI(t *testing.T, agent *h.Agent, args ...string) string {
	t.Helper()
	return h.Run(t, agent, 0, h.Binary(t), args...)
}

// A service that has ended unbidden is replaced after this delay.
const quickReschedule = `reschedule { delay = "5s" }`

func clusterID(t *testing.T, server *h.Agent) string {
	t.Helper()
	self, err := server.API.Agent().Self()
	h.Must(t, err)
	return self.Stats["nomad"]["cluster_id"]
}

func awaitClusterID(t *testing.T, want string, servers ...*h.Agent) {
	t.Helper()
	for _, server := range servers {
		h.Await(t, "ClusterID on "+server.Name, want, func() string { return clusterID(t, server) })
	}
}

func saveSnapshot(t *testing.T, via *h.Agent) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "backup.snap")
	mustCLI(t, via, "operator", "snapshot", "save", file)
	return file
}

// wipe starts a server again with an empty disk.
func wipe(t *testing.T, server *h.Agent) {
	t.Helper()
	server.Kill()
	h.Must(t, os.RemoveAll(server.DataDir))
	server.Start()
}

func logs(agent *h.Agent, text string) func() error {
	return func() error {
		return h.Differs(fmt.Sprintf("the log of %s has %q", agent.Name, text), strings.Contains(agent.Log(), text), true)
	}
}

// sleeper runs a job of one process, and returns a check that the process lives.
func sleeper(t *testing.T, via *h.Agent, id string, extra ...string) (alive func() bool) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "pid")
	via.Submit(script(id, "echo $$ > "+file+"; exec sleep 3600", extra...))
	var pid int
	h.Eventually(t, func() error {
		text, _ := os.ReadFile(file)
		_, err := fmt.Sscanln(string(text), &pid)
		return err
	})
	via.WaitAllocs(id, "running", 1)
	return func() bool { return syscall.Kill(pid, 0) == nil }
}
