//go:build linux

package docker

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"

	"github.com/hashicorp/nomad/api"
)

// idle ends a script that is to keep running and to run its traps promptly. Any script
// whose output is checked needs it: Nomad can lose the logs of a container that exits at once.
const idle = "\ntrap exit TERM; while :; do sleep 1 & wait $!; done"

const serverConfig = `
server {
  heartbeat_grace = "2m"
  default_scheduler_config {
    memory_oversubscription_enabled = true
  }
}`

// The nodes of all tests share one engine, so none may collect what it does not use itself.
const nodeConfig = `
plugin "docker" {
  config {
    endpoint    = %q
    infra_image = %q
    gc {
      image = false
      dangling_containers {
        enabled = false
      }
    }
    %s
  }
}`

// oneNode starts a server and a client whose docker plugin has the given extra settings.
func oneNode(t *testing.T, settings ...string) (*h.Cluster, *h.Agent) {
	t.Helper()
	needEngine(t)
	c := h.Start(t, serverConfig)
	node := c.AddNode("n1", h.BridgeConfig(t), fmt.Sprintf(nodeConfig, endpoint, busybox, strings.Join(settings, "\n")))
	c.EmptyAtEnd(node)
	return c, node
}

// job is a job file with one group, which is neither restarted nor rescheduled.
var job = h.RunOnce

func task(name string, body ...string) string {
	return h.Block(fmt.Sprintf("task %q", name), append(body, `driver = "docker"`)...)
}

func config(image string, settings ...string) string {
	return h.Block("config", append(settings, fmt.Sprintf("image = %q", image))...)
}

// shell is the config of a container that runs a shell script.
func shell(script string, settings ...string) string {
	return config(busybox, append(settings, `command = "sh"`, fmt.Sprintf(`args = ["-c", %q]`, script))...)
}

// website is the config of a container that serves its job's name on the given port.
func website(port string, settings ...string) string {
	return shell("echo $NOMAD_JOB_NAME > /tmp/index.html; httpd -h /tmp -p "+port+idle, settings...)
}

func template(destination, data string, settings ...string) string {
	return h.Block("template", append(settings, fmt.Sprintf("destination = %q", destination), fmt.Sprintf("data = %q", data))...)
}

// alloc is an allocation as last read from the server.
type alloc struct {
	*api.Allocation
	t      *testing.T
	client *api.Client
}

// launch submits a new job and returns its one allocation.
func launch(t *testing.T, c *h.Cluster, hcl string) *alloc {
	t.Helper()
	id, _ := h.Register(t, c, hcl)
	a := &alloc{t: t, client: c.API}
	h.Eventually(t, func() error {
		stubs, err := c.Allocs(id, "")
		if len(stubs) == 0 {
			return errors.Join(fmt.Errorf("job %s has no allocation", id), err)
		}
		a.Allocation, _, err = c.API.Allocations().Info(stubs[0].ID, nil)
		return err
	})
	return a
}

func (a *alloc) wait(clientStatus string) *alloc {
	a.t.Helper()
	h.Eventually(a.t, func() (err error) {
		a.Allocation, _, err = a.client.Allocations().Info(a.ID, nil)
		h.Must(a.t, err)
		if a.ClientStatus != clientStatus {
			err = fmt.Errorf("allocation is %s, want %s:%s", a.ClientStatus, clientStatus, a.history())
		}
		if a.ClientTerminalStatus() {
			h.Must(a.t, err)
		}
		return err
	})
	return a
}

// exit returns the details of how a task ended.
func (a *alloc) exit(task string) map[string]string {
	a.t.Helper()
	for _, event := range a.TaskStates[task].Events {
		if event.Type == api.TaskTerminated {
			return event.Details
		}
	}
	a.t.Fatalf("task %s has not exited:%s", task, a.history())
	return nil
}

// waitRefusal waits until the allocation fails before any task starts, with an event that holds the phrase.
func (a *alloc) waitRefusal(phrase string) {
	a.t.Helper()
	history := a.wait("failed").history()
	if !strings.Contains(history, phrase) || strings.Contains(history, ": "+api.TaskStarted+": ") {
		a.t.Errorf("want no start, and a mention of %q:%s", phrase, history)
	}
}

func (a *alloc) waitFile(path, want string) {
	a.t.Helper()
	h.Eventually(a.t, h.Is(path, func() (string, error) {
		return h.ReadAll(a.client.AllocFS().Cat(a.Allocation, path, nil))
	}, want))
}

func (a *alloc) waitOutput(task, want string) {
	a.t.Helper()
	a.waitFile("alloc/logs/"+task+".stdout.0", want)
}

// hostAddr is the node's side of the group's first port.
func (a *alloc) hostAddr() string {
	port := a.AllocatedResources.Shared.Ports[0]
	return fmt.Sprintf("%s:%d", port.HostIP, port.Value)
}

// waitWebsite waits until the allocation's own website answers on its host port.
func (a *alloc) waitWebsite() {
	a.t.Helper()
	h.Eventually(a.t, h.Serves(a.hostAddr(), a.JobID+"\n"))
}

// filter selects the allocation's containers, by the label that log shippers also rely on.
func (a *alloc) filter() string { return "--filter=label=com.hashicorp.nomad.alloc_id=" + a.ID }

// containers lists the IDs of the allocation's containers, running or not.
func (a *alloc) containers() []string {
	a.t.Helper()
	return strings.Fields(docker(a.t, "ps", "--all", "--quiet", a.filter()))
}

func (a *alloc) waitRemoved() {
	a.t.Helper()
	h.Eventually(a.t, h.Is("containers", func() (int, error) { return len(a.containers()), nil }, 0))
}

func (a *alloc) history() string { return h.History(a.TaskStates) }
