//go:build linux

package services

import (
	"fmt"
	"os/exec"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

// outerInterface is the config of a node with an address that a bridged
// allocation can dial, as it cannot dial the host's loopback.
func outerInterface(t *testing.T, name, documentationAddress string) string {
	t.Helper()
	h.NeedOwnNetwork(t)
	ip := h.NeedProgram(t, "ip", "install iproute2")
	run := func(args ...string) { h.Output(t, exec.Command(ip, args...)) }
	run("link", "add", name, "up", "type", "bridge")
	t.Cleanup(func() { run("link", "delete", name) })
	run("address", "add", documentationAddress, "dev", name)
	return fmt.Sprintf("client { network_interface = %q }", name)
}

func busybox(script string) string {
	return `driver = "raw_exec"` + "\n" + small + "\n" + h.Block("config", `command = "/bin/busybox"`, fmt.Sprintf(`args = ["sh", "-c", %q]`, script))
}

// Consul's own proxy stands in for Envoy. The caller's takes its ID from the
// bootstrap file that Envoy would read, and its upstreams from its registration.
// The callee's has flags instead, or it would try to listen on the node's address.
const (
	callerProxy = `-proxy-id $(sed -n 's/^ *"id": "\(.*\)".*/\1/p' secrets/envoy_bootstrap.json)`
	calleeProxy = `-service api -service-addr 127.0.0.1:9001 -listen :$NOMAD_PORT_connect_proxy_api`
)

func TestSidecarsCarryTrafficToAnUpstream(t *testing.T) {
	t.Parallel()
	h.NeedBusybox(t)
	c, consul := withConsul(t, h.BridgeConfig(t), outerInterface(t, "outer0", "198.51.100.1/32"))
	c.EmptyAtEnd(c.Nodes[0])
	meshed := func(name, proxyFlags, script string, sidecar ...string) string {
		proxy := h.Block("sidecar_task", busybox(fmt.Sprintf("exec consul connect proxy -http-addr unix://%s %s", consul.socket, proxyFlags)))
		id := submit(t, c, job(name, anyConsul, `network { mode = "bridge" }`, h.Block(`task "t"`, busybox(script)),
			h.Block("service", fmt.Sprintf("name = %q", name), `port = "9001"`, h.Block("connect", h.Block("sidecar_service", sidecar...), proxy))))

		// The injected task asks for Consul 1.8 too, and no job file can say otherwise.
		stored, _, err := c.API.Jobs().Info(id, nil)
		h.Must(t, err)
		for _, task := range stored.TaskGroups[0].Tasks {
			task.Constraints = nil
		}
		_, _, err = c.API.Jobs().Register(stored, nil)
		h.Must(t, err)
		return c.WaitAllocs(id, "running", 1)[0].ID
	}

	meshed("api", calleeProxy, "echo from api > local/index.html; exec httpd -f -p 127.0.0.1:9001 -h local")
	web := meshed("web", callerProxy, "until wget -qO local/out http://$NOMAD_UPSTREAM_ADDR_api/; do sleep 0.5; done; exec sleep 3600",
		h.Block("proxy", h.Block("upstreams", `destination_name = "api"`, "local_bind_port = 8080")))
	h.Eventually(t, h.Is("page", rendered(c, c.Alloc(web)), "from api\n"))

	c.StopJob("api")
	consul.waitInstances(t, "api-sidecar-proxy", 0)
}
