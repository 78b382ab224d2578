//go:build linux

package services

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

// anyConsul replaces the implicit constraint to Consul 1.8 or later, so that
// an older Consul will do.
const anyConsul = `
constraint {
  attribute = "${attr.consul.version}"
  operator  = "is_set"
}`

const consulConfig = `
disable_update_check = true
node_name            = "consul-1"
bind_addr            = "127.0.0.1"
client_addr          = "127.0.0.1"
addresses {
  http = "127.0.0.1 unix://%s"
}
ports {
  http     = %d
  server   = %d
  serf_lan = %d
  grpc     = %d
  serf_wan = -1
  dns      = -1
}
`

// consul is a Consul agent in development mode.
type consul struct {
	addr   string
	socket string // serves the same API to tasks in other network namespaces
	token  string // of the test's own calls

	command []string
	kill    func()
}

// startConsul starts Consul, with more of its config if there is any.
func startConsul(t *testing.T, token string, configs ...string) *consul {
	t.Helper()
	binary := h.NeedProgram(t, "consul", "install Consul 1.7 or later, as bin/install-peers does")
	port, socket := h.FreePort(t), filepath.Join(t.TempDir(), "http")
	config := fmt.Sprintf(consulConfig, socket, port, h.FreePort(t), h.FreePort(t), h.FreePort(t))
	agent := &consul{addr: fmt.Sprintf("127.0.0.1:%d", port), socket: socket, token: token, command: []string{binary, "agent", "-dev", "-hcl", config}}
	for _, more := range configs {
		agent.command = append(agent.command, "-hcl", more)
	}
	agent.start(t)
	return agent
}

// start runs the agent, which remembers nothing of an earlier run.
func (c *consul) start(t *testing.T) {
	t.Helper()
	cmd := exec.Command(c.command[0], c.command[1:]...)
	cmd.Env = h.Environ()
	c.kill = h.Background(t, cmd)
	h.Eventually(t, func() error { return c.put("kv/ready", "") })
}

// withConsul starts Consul and a one-node cluster that uses it.
func withConsul(t *testing.T, nodeConfigs ...string) (*h.Cluster, *consul) {
	t.Helper()
	agent := startConsul(t, "")
	config := fmt.Sprintf("consul { address = %q }", agent.addr)
	c := h.Start(t, config)
	c.AddNode("n1", append(nodeConfigs, config, promptTemplates)...)
	return c, agent
}

func (c *consul) call(method, path, body string, reply any) error {
	request, err := http.NewRequest(method, "http://"+c.addr+"/v1/"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("X-Consul-Token", c.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	if reply == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

func (c *consul) put(path, body string) error { return c.call(http.MethodPut, path, body, nil) }

type consulInstance struct {
	Service, Address string
	Port             int
	Tags             []string
	Meta             map[string]string
}

// instances reads the instances of a service that the agent holds.
func (c *consul) instances(name string) (found []consulInstance, err error) {
	var all map[string]consulInstance
	err = c.call(http.MethodGet, "agent/services", "", &all)
	for _, instance := range all {
		if instance.Service == name {
			found = append(found, instance)
		}
	}
	return found, err
}

func (c *consul) waitInstances(t *testing.T, name string, n int) (found []consulInstance) {
	t.Helper()
	h.Eventually(t, h.Is("instances of "+name, func() (count int, err error) {
		found, err = c.instances(name)
		return len(found), err
	}, n))
	return found
}

type consulCheck struct{ Name, ServiceName, Status, Output string }

// checks reads the checks of a service, by name.
func (c *consul) checks(service string) (map[string]consulCheck, error) {
	var all map[string]consulCheck
	err := c.call(http.MethodGet, "agent/checks", "", &all)
	found := map[string]consulCheck{}
	for _, check := range all {
		if check.ServiceName == service {
			found[check.Name] = check
		}
	}
	return found, err
}

// waitCheck waits until a check has the given status, where "" means it is gone.
func (c *consul) waitCheck(t *testing.T, service, name, status string) (found consulCheck) {
	t.Helper()
	h.Eventually(t, h.Is("status of check "+name, func() (string, error) {
		checks, err := c.checks(service)
		found = checks[name]
		return found.Status, err
	}, status))
	return found
}

// consulService is a service of the default provider on the port labelled http.
func consulService(name string, settings ...string) string {
	return h.Block("service", append(settings, fmt.Sprintf("name = %q", name), `port = "http"`)...)
}

func scriptCheck(name, script string, settings ...string) string {
	return check(name, "script", append(settings, `command = "/bin/sh"`, fmt.Sprintf(`args = ["-c", %q]`, script))...)
}
