//go:build linux

package services

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestConsulHoldsTheServicesOfRunningAllocations(t *testing.T) {
	t.Parallel()
	c, consul := withConsul(t)

	c.Case("the node reports its Consul agent", func(t *testing.T) {
		node := h.ReadNode(t, c, c.Nodes[0].NodeID)
		h.Equal(t, "name", node.Attributes["unique.consul.name"], "consul-1")
		h.Equal(t, "datacenter", node.Attributes["consul.datacenter"], "dc1")
	})

	c.Case("a service and its check appear and vanish with the job", func(t *testing.T) {
		b := newBackend(t, http.StatusOK)
		web := consulService("web", `tags = ["on-${node.unique.name}"]`, `meta { tier = "gold" }`, check("alive", "http", `path = "/"`))
		alloc := launch(t, c, job("shop", anyConsul, b.network(), web, mockTask()))
		instance := consul.waitInstances(t, "web", 1)[0]
		h.Equal(t, "address", instance.Address, "127.0.0.1")
		h.Equal(t, "port", instance.Port, alloc.AllocatedResources.Shared.Ports[0].Value)
		h.Equal(t, "tags", instance.Tags, []string{"on-n1"})
		h.Equal(t, "meta", instance.Meta["tier"], "gold")
		consul.waitCheck(t, "web", "alive", "passing")
		waitInstances(t, c, "web", 0)

		c.StopJob("shop")
		consul.waitInstances(t, "web", 0)
		consul.waitCheck(t, "web", "alive", "")
	})

	c.Case("a deployment succeeds only once Consul's checks pass", func(t *testing.T) {
		b := newBackend(t, http.StatusInternalServerError)
		launch(t, c, job("gated", anyConsul, b.network(), quickUpdate, consulService("gated", check("alive", "http", `path = "/"`)), mockTask()))
		consul.waitCheck(t, "gated", "alive", "critical")
		h.Throughout(t, 3*time.Second, h.Is("deployment", deploymentStatus(c, "gated"), "running"))
		b.status.Store(http.StatusOK)
		h.Eventually(t, h.Is("deployment", deploymentStatus(c, "gated"), "successful"))
	})

	c.Case("a template follows a key", func(t *testing.T) {
		h.Must(t, consul.put("kv/app/color", "red"))
		alloc := launch(t, c, job("reader", realTask(template(`{{ key "app/color" }} {{ keyOrDefault "app/size" "large" }}`))))
		h.Eventually(t, h.Is("file", rendered(c, alloc), "red large"))
		h.Must(t, consul.put("kv/app/color", "blue"))
		h.Eventually(t, h.Is("file", rendered(c, alloc), "blue large"))
	})
}

func TestScriptChecksRunInTheTaskAndReportToConsul(t *testing.T) {
	t.Parallel()
	c, consul := withConsul(t)

	c.Case("the exit code sets the status", func(t *testing.T) {
		code := filepath.Join(t.TempDir(), "code")
		launch(t, c, job("codes", dynamicPort, realTask(anyConsul, consulService("codes", scriptCheck("run", "exit $(cat "+code+")")))))
		for _, step := range []struct{ code, status string }{{"0", "passing"}, {"1", "warning"}, {"2", "critical"}} {
			h.Must(t, os.WriteFile(code, []byte(step.code), 0o644))
			consul.waitCheck(t, "codes", "run", step.status)
		}
	})

	c.Case("a group's check runs in the task it names", func(t *testing.T) {
		probe := scriptCheck("run", "echo in $NOMAD_TASK_NAME", `task = "t"`)
		launch(t, c, job("group", anyConsul, dynamicPort, consulService("group", probe), realTask()))
		h.Equal(t, "output", consul.waitCheck(t, "group", "run", "passing").Output, "in t\n")
	})

	c.Case("a first check added in place starts running", func(t *testing.T) {
		version := func(checks ...string) string {
			return job("late", dynamicPort, quickUpdate, realTask(anyConsul, consulService("late", checks...)))
		}
		alloc := launch(t, c, version())
		consul.waitInstances(t, "late", 1)
		submit(t, c, version(scriptCheck("run", "echo $NOMAD_ALLOC_ID")))
		h.Equal(t, "allocation that ran it", consul.waitCheck(t, "late", "run", "passing").Output, alloc.ID+"\n")
	})
}
