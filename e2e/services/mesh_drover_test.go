//go:build linux

package services

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/sim"
)

// agentConfig is the consul block of an agent whose token has only these rules.
func (c *consul) agentConfig(t *testing.T, name, rules string) string {
	t.Helper()
	var token struct{ SecretID string }
	h.Must(t, c.put("acl/policy", fmt.Sprintf(`{"Name": %q, "Rules": %q}`, name, rules)))
	h.Must(t, c.call(http.MethodPut, "acl/token", fmt.Sprintf(`{"Policies": [{"Name": %q}]}`, name), &token))
	return fmt.Sprintf("consul {\naddress = %q\ntoken = %q\n}", c.addr, token.SecretID)
}

// meshTokens lists the tasks that have Service Identity tokens.
func (c *consul) meshTokens() (tasks []string, err error) {
	var tokens []struct{ Description string }
	err = c.call(http.MethodGet, "acl/tokens", "", &tokens)
	for _, token := range tokens {
		if words := strings.Fields(token.Description); len(words) == 4 && words[0] == "_nomad_si" {
			tasks = append(tasks, strings.Trim(words[3], "[]"))
		}
	}
	slices.Sort(tasks)
	return tasks, err
}

// otherNode joins a node that can run nothing, and returns who it is.
func otherNode(t *testing.T, c *h.Cluster) model.NodeIdentity {
	client := link.NewClient("", []string{c.RPC}, slog.New(slog.DiscardHandler))
	node := sim.NewNode(sim.Spec{Name: "other", Datacenter: "dc1", CPU: 1, MemoryMB: 1}, client.Report)
	identity := node.Identity()
	go client.Run(t.Context(), node)
	h.Eventually(t, func() error { _, _, err := c.API.Nodes().Info(identity.ID.String(), nil); return err })
	return identity
}

func TestDroverDerivesAndRevokesTokensWhereConsulDeniesByDefault(t *testing.T) {
	t.Parallel()
	h.NeedBusybox(t)
	// The other test's node maps its ports in the same firewall.
	network := []string{h.BridgeConfig(t), outerInterface(t, "mesh0", "198.51.100.2/32"), "client {\nmin_dynamic_port = 32100\nmax_dynamic_port = 32700\n}"}
	consul := startConsul(t, "root", `acl { enabled = true, default_policy = "deny", tokens { master = "root", agent = "root" } }`)
	const services = `agent_prefix "" { policy = "read" } node_prefix "" { policy = "read" } service_prefix "" { policy = "write" } `
	c := h.StartServers(t, 3, consul.agentConfig(t, "servers", services+`acl = "write"`))
	node := c.AddNode("n1", append(network, consul.agentConfig(t, "nodes", services))...)
	c.EmptyAtEnd(node)

	run := func(name, script string, service ...string) *api.Allocation {
		return launch(t, c, job(name, anyConsul, quickUpdate, `network { mode = "bridge" }`, h.Block(`task "t"`, busybox(script)),
			h.Block("service", append(service, fmt.Sprintf("name = %q", name), `port = "9001"`)...)))
	}
	sidecar := func(flags string, settings ...string) string {
		command := fmt.Sprintf("exec consul connect proxy -token-file secrets/si_token -http-addr unix://%s %s", consul.socket, flags)
		return h.Block("connect", h.Block("sidecar_service", settings...), h.Block("sidecar_task", busybox(command)))
	}
	intend := func(action string) {
		out, code := c.Run("consul", "intention", "create", "-http-addr", consul.addr, "-token", "root", "-replace", action, "web", "api")
		h.Equal(t, out, code, 0)
	}
	callee := run("api", "echo from api > local/index.html; exec httpd -f -p 127.0.0.1:9001 -h local", sidecar(calleeProxy))
	web := run("web", "while :; do wget -qO local/new http://$NOMAD_UPSTREAM_ADDR_api/ || echo blocked > local/new; mv local/new local/out; sleep 0.2; done",
		sidecar(callerProxy, h.Block("proxy", h.Block("upstreams", `destination_name = "api"`, "local_bind_port = 8080"))))
	inTask := func(alloc *api.Allocation, path string) string {
		return filepath.Join(node.DataDir, "alloc", alloc.ID, path)
	}

	c.Case("traffic passes through the sidecars", func(t *testing.T) {
		intend("-allow")
		h.Eventually(t, h.Is("page", rendered(c, web), "from api\n"))
		h.Eventually(t, h.Is("deployment, which waits for the sidecar's check", deploymentStatus(c, "api"), "successful"))
	})

	c.Case("and goes on after restarts of the agent and of every task", func(t *testing.T) {
		before, err := os.ReadFile(inTask(callee, "connect-proxy-api/secrets/si_token"))
		h.Must(t, err)
		node.Kill()
		node.Start()
		h.Eventually(t, func() error { return node.API.Allocations().RestartAllTasks(callee, nil) })
		h.Await(t, "restarts", true, func() bool {
			state := c.Alloc(callee.ID).TaskStates["t"]
			return state.Restarts > 0 && state.State == "running"
		})
		consul.waitCheck(t, "api", "Task is restarting", "")
		h.Must(t, os.Remove(inTask(web, "t/local/out")))
		h.Eventually(t, h.Is("page", rendered(c, web), "from api\n"))
		after, err := os.ReadFile(inTask(callee, "connect-proxy-api/secrets/si_token"))
		h.Must(t, err)
		h.Equal(t, "same token", string(after) == string(before), true)
	})

	c.Case("an intention blocks it", func(t *testing.T) {
		intend("-deny")
		h.Eventually(t, h.Is("page", rendered(c, web), "blocked\n"))
		h.Eventually(t, h.Is("tokens", consul.meshTokens, []string{"connect-proxy-api", "connect-proxy-web"}))
	})

	c.Case("Envoy would find its token, and Consul's gRPC port behind a socket", func(t *testing.T) {
		token, err := os.ReadFile(inTask(web, "connect-proxy-web/secrets/si_token"))
		h.Must(t, err)
		file, err := os.ReadFile(inTask(web, "connect-proxy-web/secrets/envoy_bootstrap.json"))
		h.Must(t, err)
		h.Equal(t, "is JSON", json.Valid(file), true)
		h.Mentions(t, string(file), string(token), "alloc/tmp/consul_grpc.sock", "127.0.0.2", "19001", web.ID)
		h.Equal(t, "a secret is in a log", strings.Contains(node.Log()+c.Servers[0].Log()+c.Servers[1].Log()+c.Servers[2].Log(), string(token)), false)
		// A gRPC server begins with an HTTP/2 SETTINGS frame, whose type is 4.
		frame := make([]byte, 4)
		conn := dialSocket(t, inTask(web, "alloc/tmp"), "consul_grpc.sock")
		_, err = io.ReadFull(conn, frame)
		h.Must(t, err)
		h.Equal(t, "frame type", frame[3], 4)
	})

	c.Case("a native task reaches Consul's HTTP API with its own token", func(t *testing.T) {
		native := run("native", "consul acl token read -self > local/new; mv local/new local/out; exec sleep 3600", h.Block("connect", "native = true"))
		h.Eventually(t, func() error {
			text, err := rendered(c, native)()
			return errors.Join(err, h.Differs(text, strings.Contains(text, "["+native.ID+"] [t]"), true))
		})
		c.StopJob("native")
	})

	c.Case("a mesh gateway is registered and bootstrapped", func(t *testing.T) {
		gateway := launch(t, c, job("gateway", anyConsul, h.Block("network", `mode = "bridge"`, `port "wan" {}`), h.Block("service", `name = "gateway"`, `port = "wan"`,
			h.Block("connect", h.Block("gateway", "mesh {}"), h.Block("sidecar_task", busybox("exec sleep 3600"))))))
		file, err := os.ReadFile(inTask(gateway, "connect-mesh-gateway/secrets/envoy_bootstrap.json"))
		h.Must(t, err)
		h.Mentions(t, string(file), "_nomad-task-"+gateway.ID)
		consul.waitInstances(t, "gateway", 1)
		c.StopJob("gateway")
	})

	c.Case("no other node gets a token", func(t *testing.T) {
		other := otherNode(t, c)
		impostor := other
		h.Must(t, impostor.ID.UnmarshalText([]byte(node.NodeID)))
		for who, token := range map[string]string{"another node": other.Token(), "the node's ID without its secret": impostor.Token(), "nobody": ""} {
			_, err := c.Client(token).Raw().Write("/v1/allocation/"+callee.ID+"/si-token", map[string]string{"Task": "connect-proxy-api"}, nil, nil)
			h.Equal(t, fmt.Sprint(who, " is refused: ", err), strings.Contains(fmt.Sprint(err), "403"), true)
		}
	})

	c.Case("stopping a job revokes its token", func(t *testing.T) {
		c.StopJob("api")
		h.Eventually(t, h.Is("tokens", consul.meshTokens, []string{"connect-proxy-web"}))
	})

	c.Case("also when the leader is killed in between", func(t *testing.T) {
		leader, followers := h.AwaitLeader(t, c.Servers)
		// A frozen node cannot end the allocation, so this leader cannot have revoked anything.
		node.Signal(syscall.SIGSTOP)
		c.StopJob("web")
		leader.Kill()
		node.Signal(syscall.SIGCONT)
		c.Agent = followers[0]
		h.Eventually(t, h.Is("tokens", consul.meshTokens, nil))
	})
}

// dialSocket goes by a handle of the folder, whose path may be too long for a socket's address.
func dialSocket(t *testing.T, folder, name string) net.Conn {
	t.Helper()
	handle, err := os.Open(folder)
	h.Must(t, err)
	defer handle.Close()
	conn, err := net.Dial("unix", fmt.Sprintf("/proc/self/fd/%d/%s", handle.Fd(), name))
	h.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	h.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}
