//go:build linux

package services

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

const (
	dynamicPort = "network {\n port \"http\" {}\n}"
	quickUpdate = "update {\n max_parallel = 9\n min_healthy_time = \"100ms\"\n}"
	small       = "resources {\n cpu = 20\n memory = 64\n}"

	// By default a client lets changes settle for five seconds before it renders them.
	promptTemplates = "client {\n template {\n wait {\n min = \"100ms\"\n max = \"1s\"\n}\n}\n}"
)

// job is a service job with one group.
func job(id string, group ...string) string {
	return h.Block(fmt.Sprintf("job %q", id), h.Block(`group "g"`, group...))
}

// mockTask is a task named t that runs until it is stopped.
func mockTask(blocks ...string) string {
	return h.Block(`task "t"`, append(blocks, `driver = "mock_driver"`, `config { run_for = "1h" }`, small)...)
}

// realTask is mockTask with a process, beside which scripts can be run.
func realTask(blocks ...string) string {
	config := h.Block("config", `command = "/bin/sleep"`, `args = ["3600"]`)
	return h.Block(`task "t"`, append(blocks, `driver = "raw_exec"`, config, small)...)
}

// service is a service of the built-in provider on the port labelled http.
func service(name string, settings ...string) string {
	return h.Block("service", append(settings, fmt.Sprintf("name = %q", name), `provider = "nomad"`, `port = "http"`)...)
}

func check(name, kind string, settings ...string) string {
	return h.Block("check", append(settings, fmt.Sprintf("name = %q\ntype = %q", name, kind), `interval = "1s"`, `timeout = "3s"`)...)
}

// template keeps local/out up to date without disturbing the task.
func template(data string) string {
	return h.Block("template", `destination = "local/out"`, `change_mode = "noop"`, fmt.Sprintf("data = %q", data))
}

func submit(t *testing.T, c *h.Cluster, hcl string) string {
	t.Helper()
	id, _ := h.Register(t, c, hcl)
	return id
}

// launch submits a job and returns its only allocation once that is running.
func launch(t *testing.T, c *h.Cluster, hcl string) *api.Allocation {
	t.Helper()
	return c.Alloc(c.WaitAllocs(submit(t, c, hcl), "running", 1)[0].ID)
}

func waitInstances(t *testing.T, c *h.Cluster, name string, n int) []*api.ServiceRegistration {
	t.Helper()
	var instances []*api.ServiceRegistration
	h.Eventually(t, h.Is("instances of "+name, func() (count int, err error) {
		instances, _, err = c.API.Services().Get(name, nil)
		return len(instances), err
	}, n))
	return instances
}

// rendered reads what template has written.
func rendered(c *h.Cluster, alloc *api.Allocation) func() (string, error) {
	return func() (string, error) {
		return h.ReadAll(c.API.AllocFS().Cat(alloc, "t/local/out", nil))
	}
}

func deploymentStatus(c *h.Cluster, jobID string) func() (string, error) {
	return func() (string, error) {
		deployment, _, err := c.API.Jobs().LatestDeployment(jobID, nil)
		if deployment == nil {
			return "", err
		}
		return deployment.Status, err
	}
}

// backend stands in for a task's own HTTP server, so that a test decides what
// its checks find.
type backend struct {
	*httptest.Server
	status      atomic.Int64
	lastRequest atomic.Pointer[http.Request]
}

func newBackend(t *testing.T, status int64) *backend {
	b := &backend{}
	b.status.Store(status)
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.lastRequest.Store(r.Clone(t.Context()))
		w.WriteHeader(int(b.status.Load()))
	}))
	t.Cleanup(b.Close)
	return b
}

// network labels the backend's port http.
func (b *backend) network() string {
	return h.Block("network", fmt.Sprintf(`port "http" { static = %d }`, b.Listener.Addr().(*net.TCPAddr).Port))
}
