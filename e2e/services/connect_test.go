//go:build linux

package services

import (
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestASidecarServiceGetsAProxyInjected(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	const bridge = `network { mode = "bridge" }`
	meshed := func(settings ...string) string {
		return h.Block("service", `name = "api"`, `port = "9001"`, h.Block("connect", append(settings, "sidecar_service {}")...))
	}
	group := func(t *testing.T, hcl string) *api.TaskGroup {
		stored, _, err := c.API.Jobs().Info(submit(t, c, hcl), nil)
		h.Must(t, err)
		return stored.TaskGroups[0]
	}
	proxyOf := func(t *testing.T, g *api.TaskGroup) *api.Task {
		i := slices.IndexFunc(g.Tasks, func(task *api.Task) bool { return task.Name == "connect-proxy-api" })
		if i < 0 || len(g.Tasks) != 2 {
			t.Fatalf("the group has %d tasks, want its own and connect-proxy-api", len(g.Tasks))
		}
		return g.Tasks[i]
	}

	c.Case("as a sidecar task with a port and a need for Consul", func(t *testing.T) {
		g := group(t, job("mesh", bridge, meshed(), mockTask()))
		proxy := proxyOf(t, g)
		h.Equal(t, "kind", proxy.Kind, "connect-proxy:api")
		h.Equal(t, "driver", proxy.Driver, "docker")
		h.Equal(t, "lifecycle", proxy.Lifecycle, &api.TaskLifecycle{Hook: "prestart", Sidecar: true})
		h.Equal(t, "has the proxy's port", slices.ContainsFunc(g.Networks[0].DynamicPorts, func(port api.Port) bool {
			return port.Label == "connect-proxy-api"
		}), true)
		h.Equal(t, "needs Consul", slices.ContainsFunc(slices.Concat(g.Constraints, proxy.Constraints), func(c *api.Constraint) bool {
			return c.LTarget == "${attr.consul.version}"
		}), true)
	})

	c.Case("sidecar_task overrides its settings", func(t *testing.T) {
		override := h.Block("sidecar_task", h.Block("resources", "cpu = 321", "memory = 77"))
		proxy := proxyOf(t, group(t, job("tuned", bridge, meshed(override), mockTask())))
		h.Equal(t, "cpu and memory", []int{*proxy.Resources.CPU, *proxy.Resources.MemoryMB}, []int{321, 77})
	})

	c.Case("the stored job can be registered again without a second proxy", func(t *testing.T) {
		stored, _, err := c.API.Jobs().Info(submit(t, c, job("again", bridge, meshed(), mockTask())), nil)
		h.Must(t, err)
		_, _, err = c.API.Jobs().Register(stored, nil)
		h.Must(t, err)
		stored, _, err = c.API.Jobs().Info("again", nil)
		h.Must(t, err)
		proxyOf(t, stored.TaskGroups[0])
		h.Equal(t, "ports", len(stored.TaskGroups[0].Networks[0].DynamicPorts), 1)
	})

	c.Case("a group without a network is refused", func(t *testing.T) {
		_, _, err := c.API.Jobs().Register(c.Parse(job("bare", meshed(), mockTask())), nil)
		h.Refused(t, err, "network")
	})
}
