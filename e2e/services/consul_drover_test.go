//go:build linux

package services

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestAnOutageOfConsulStopsNothingAndHeals(t *testing.T) {
	t.Parallel()
	c, consul := withConsul(t, "client {\n template {\n consul_retry {\n attempts = 1\n backoff = \"1ms\"\n}\n}\n}")
	h.Must(t, consul.put("kv/color", "red"))
	strict := h.Block("check_restart", "limit = 1", `grace = "0s"`)
	web := consulService("web", check("alive", "http", `path = "/"`, strict), scriptCheck("run", "true", `task = "t"`, strict))
	alloc := launch(t, c, job("shop", anyConsul, newBackend(t, http.StatusOK).network(), web, realTask(template(`{{ key "color" }}`))))
	launch(t, c, job("old", anyConsul, dynamicPort, consulService("old"), mockTask()))
	consul.waitCheck(t, "web", "alive", "passing")

	consul.kill()
	h.AwaitEvent(t, c, alloc.ID, "Services are out of date in Consul")
	h.AwaitEvent(t, c, alloc.ID, "Templates keep their last data from Consul, and the node keeps trying: no Consul answers at "+consul.addr)
	c.StopJob("old")
	c.WaitAllocs("old", "complete", 1)
	c.Nodes[0].Kill()
	c.Nodes[0].Start()
	h.Stays(t, "status", "running", func() string { return c.Alloc(alloc.ID).ClientStatus })
	node := h.ReadNode(t, c, alloc.NodeID)
	h.Equal(t, "the node's Consul, after a restart without it", node.Attributes["unique.consul.name"], "consul-1")
	h.Equal(t, "its links", node.Links, map[string]string{"consul": "dc1.consul-1"})

	consul.start(t)
	h.Must(t, consul.put("kv/color", "blue"))
	consul.waitCheck(t, "web", "alive", "passing")
	consul.waitCheck(t, "web", "run", "passing")
	h.Eventually(t, h.Is("file", rendered(c, alloc), "blue"))
	h.AwaitEvent(t, c, alloc.ID, "Consul has the services again")
	h.AwaitEvent(t, c, alloc.ID, "Consul answers the templates again")
	consul.waitInstances(t, "old", 0)

	// This Consul comes back at once, and with a lower index.
	for range 20 {
		h.Must(t, consul.put("kv/color", "red"))
		h.Must(t, consul.put("kv/color", "green"))
	}
	h.Eventually(t, h.Is("file", rendered(c, alloc), "green"))
	consul.kill()
	consul.start(t)
	h.Must(t, consul.put("kv/color", "black"))
	consul.waitCheck(t, "web", "alive", "passing")
	h.Eventually(t, h.Is("file", rendered(c, alloc), "black"))
	h.Equal(t, "restarts", c.Alloc(alloc.ID).TaskStates["t"].Restarts, 0)
}

func TestServicesInConsulFollowTheirJob(t *testing.T) {
	t.Parallel()
	c, consul := withConsul(t)
	tagsAndStage := func(name string) func() ([]string, error) {
		return func() (all []string, _ error) {
			instances, err := consul.instances(name)
			for _, instance := range instances {
				all = append(all, strings.Join(instance.Tags, ",")+" "+instance.Meta["stage"])
			}
			slices.Sort(all)
			return all, err
		}
	}

	c.Case("a canary has its own tags and meta until it is promoted", func(t *testing.T) {
		version := func(n int) string {
			web := consulService("web", `tags = ["live"]`, `canary_tags = ["canary"]`, `meta { stage = "all" }`, `canary_meta { stage = "few" }`)
			return job("shop", anyConsul, dynamicPort, h.Block("update", "canary = 1", `min_healthy_time = "100ms"`), web, mockTask(fmt.Sprintf("env { V = %d }", n)))
		}
		launch(t, c, version(1))
		h.Eventually(t, h.Is("deployment", deploymentStatus(c, "shop"), "successful"))
		submit(t, c, version(2))
		h.Eventually(t, h.Is("instances", tagsAndStage("web"), []string{"canary few", "live all"}))
		h.Eventually(t, func() error {
			deployment, _, err := c.API.Jobs().LatestDeployment("shop", nil)
			h.Must(t, err)
			_, _, err = c.API.Deployments().PromoteAll(deployment.ID, nil)
			return err
		})
		h.Eventually(t, h.Is("instances", tagsAndStage("web"), []string{"live all"}))
	})

	c.Case("an update in place keeps the results of the checks that stay", func(t *testing.T) {
		b := newBackend(t, http.StatusOK)
		version := func(settings ...string) string {
			return job("edited", anyConsul, b.network(), quickUpdate, consulService("edited", append(settings, check("open", "tcp"))...), mockTask())
		}
		launch(t, c, version(check("gone", "http", `path = "/"`)))
		consul.waitCheck(t, "edited", "open", "passing")
		submit(t, c, version(`tags = ["new"]`))
		consul.waitCheck(t, "edited", "gone", "")
		checks, err := consul.checks("edited")
		h.Must(t, err)
		h.Equal(t, "the check that stays", checks["open"].Status, "passing")
		h.Eventually(t, h.Is("instances", tagsAndStage("edited"), []string{"new "}))
	})

	c.Case("a failing check restarts its task", func(t *testing.T) {
		failing := check("alive", "http", `path = "/"`, h.Block("check_restart", "limit = 2", `grace = "0s"`))
		alloc := launch(t, c, job("sick", anyConsul, newBackend(t, http.StatusInternalServerError).network(), mockTask(consulService("sick", failing))))
		h.AwaitEvent(t, c, alloc.ID, `healthcheck: check "alive" unhealthy`)
	})

	c.Case("a group's script check has the variables of its task", func(t *testing.T) {
		probe := check("run", "script", `task = "t"`, `command = "/bin/echo"`, `args = ["${NOMAD_TASK_NAME}"]`)
		launch(t, c, job("inner", anyConsul, dynamicPort, consulService("inner", probe), realTask()))
		h.Equal(t, "output", consul.waitCheck(t, "inner", "run", "passing").Output, "t\n")
	})

	c.Case("templates read keys, services and nodes", func(t *testing.T) {
		h.Must(t, errors.Join(consul.put("kv/app/a", "1"), consul.put("kv/app/deep/b", "2")))
		data := `{{ range ls "app" }}{{ .Key }}{{ end }} {{ range tree "app" }}{{ .Value }}{{ end }} {{ keyExists "none" }} ` +
			`{{ range service "live.web" }}{{ .ServiceMeta.stage }}{{ end }} {{ range services }}{{ if eq .Name "web" }}{{ .Tags }}{{ end }}{{ end }} ` +
			`{{ range nodes }}{{ .Node }}{{ end }} {{ with node }}{{ .Node.Node }}{{ end }} {{ datacenters }} {{ len (connect "web") }}`
		alloc := launch(t, c, job("reader", realTask(template(data))))
		h.Eventually(t, h.Is("file", rendered(c, alloc), "a 12 false all [live] consul-1 consul-1 [dc1] 0"))
	})

	c.Case("a job that stopped while the node was away is removed", func(t *testing.T) {
		c.Nodes[0].Kill()
		c.StopJob("shop")
		c.Nodes[0].Start()
		consul.waitInstances(t, "web", 0)
		consul.waitInstances(t, "edited", 1)
	})
}

func TestAgentsFindEachOtherThroughConsul(t *testing.T) {
	t.Parallel()
	consul := startConsul(t, "")
	config := h.Block("consul", fmt.Sprintf("address = %q", consul.addr), "auto_advertise = true", "server_auto_join = true", "client_auto_join = true", `tags = ["blue"]`)
	node := h.NewAgent(t, "n1", config, "client { enabled = true }")
	const role = "server {\n enabled = true\n bootstrap_expect = 2\n}"
	first, _ := h.NewAgent(t, "s1", config, role), h.NewAgent(t, "s2", config, role)
	h.Eventually(t, h.Is("nodes", func() (int, error) {
		nodes, _, err := first.API.Nodes().List(nil)
		return len(nodes), err
	}, 1))

	consul.waitInstances(t, "nomad", 6)
	client := consul.waitInstances(t, "nomad-client", 1)[0]
	h.Equal(t, "the node's tags", client.Tags, []string{"http", "blue"})
	h.Equal(t, "the node's address", fmt.Sprintf("http://%s:%d", client.Address, client.Port), node.URL)
	consul.waitCheck(t, "nomad-client", "Nomad Client HTTP Check", "passing")
	for _, name := range []string{"HTTP", "RPC", "Serf"} {
		consul.waitCheck(t, "nomad", "Nomad Server "+name+" Check", "passing")
	}
	node.Signal(syscall.SIGTERM)
	consul.waitInstances(t, "nomad-client", 0)
}

// readerOn is a job for one node, with a service of the node's name and a template that reads the key color.
func readerOn(node string) string {
	on := h.Block("constraint", `attribute = "${node.unique.name}"`, fmt.Sprintf("value = %q", node))
	return job(node, anyConsul, on, dynamicPort, consulService(node), realTask(template(`{{ key "color" }}`)))
}

func TestTemplatesReadWithTheAgentsTokenOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	consul := startConsul(t, "root", `acl { enabled = true, default_policy = "deny", tokens { master = "root" } }`)
	h.Must(t, consul.put("kv/color", "red"))
	config := fmt.Sprintf("consul {\n address = %q\n token = \"root\"\n}", consul.addr)
	c := h.Start(t)
	c.AddNode("closed", config)
	c.AddNode("open", config, "client {\n template {\n use_client_consul_token = true\n}\n}")
	h.Eventually(t, h.Is("file", rendered(c, launch(t, c, readerOn("open"))), "red"))
	consul.waitInstances(t, "open", 1)
	h.AwaitEvent(t, c, c.WaitAllocs(submit(t, c, readerOn("closed")), "pending", 1)[0].ID, "403")
}

func TestWithNoConsul(t *testing.T) {
	t.Parallel()
	const fallback = "consul {\n fallback = \"builtin\"\n auto_advertise = true\n client_auto_join = true\n}"
	written := func(b *backend) string {
		return job("shop", b.network(), consulService("web", `tags = ["public"]`, check("alive", "http", `path = "/"`, "success_before_passing = 2")), mockTask())
	}

	t.Run("the fallback runs a job file that was written for it", func(t *testing.T) {
		t.Parallel()
		c := h.Start(t, fallback)
		node := c.AddNode("n1", fallback, promptTemplates)
		data := `{{ range service "public.web" }}{{ .Address }}:{{ .Port }}{{ end }} {{ range services }}{{ .Name }}{{ end }} {{ len (service "private.web") }}`
		reader := launch(t, c, job("reader", realTask(template(data))))
		b := newBackend(t, http.StatusOK)
		h.Mentions(t, h.CLI(t, c, 0, "job", "run", "-detach", h.WriteFile(t, "shop.hcl", written(b))), "success_before_passing has no effect")
		h.Eventually(t, h.Is("file", rendered(c, reader), b.Listener.Addr().String()+" web 0"))
		for line := range strings.Lines(node.Log() + c.Log()) {
			if strings.Contains(line, "Consul") && !strings.Contains(line, "DEBUG") {
				t.Error("an agent complains:", line)
			}
		}
	})

	t.Run("without it such a job waits, and says what to do", func(t *testing.T) {
		t.Parallel()
		c := h.StartWithNode(t)
		h.Mentions(t, h.CLI(t, c, 2, "job", "run", h.WriteFile(t, "shop.hcl", written(newBackend(t, http.StatusOK)))), "${attr.consul.version}", `fallback = "builtin"`)
		h.Equal(t, "constraints", h.ReadJob(t, c, "shop").TaskGroups[0].Constraints, []*api.Constraint{api.NewConstraint("${attr.consul.version}", "semver", ">= 1.8.0")})
	})
}

func TestConsulOverTLSAndOverASocket(t *testing.T) {
	t.Parallel()
	dir, port := t.TempDir(), h.FreePort(t)
	for _, args := range []string{"tls ca create", "tls cert create -server"} {
		cmd := exec.Command(h.NeedProgram(t, "consul", "install Consul 1.7 or later, as bin/install-peers does"), strings.Fields(args)...)
		cmd.Dir = dir
		h.Must(t, cmd.Run())
	}
	files := fmt.Sprintf("ca_file = \"%[1]s/consul-agent-ca.pem\"\ncert_file = \"%[1]s/dc1-server-consul-0.pem\"\nkey_file = \"%[1]s/dc1-server-consul-0-key.pem\"", dir)
	consul := startConsul(t, "", files, "verify_incoming_https = true", fmt.Sprintf("ports { https = %d }", port))
	h.Must(t, consul.put("kv/color", "red"))
	c := h.Start(t)
	for name, settings := range map[string]string{
		"tls": fmt.Sprintf("address = \"https://127.0.0.1:%d\"\n%s", port, files), "socket": fmt.Sprintf("address = \"unix://%s\"", consul.socket),
	} {
		c.AddNode(name, h.Block("consul", settings))
		alloc := launch(t, c, readerOn(name))
		h.Eventually(t, h.Is("file", rendered(c, alloc), "red"))
		consul.waitInstances(t, name, 1)
	}
}
