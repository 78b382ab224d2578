//go:build linux

package soak

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/e2e/harness"
)

const (
	serverCount, nodeCount = 3, 4
	diskMiB                = 256
	// A request to a frozen or cut-off agent is given up after this long.
	requestTimeout = 6 * time.Second
)

// Short times make a fault of seconds take a node down, and let collection keep up.
const serverConfig = `
server {
  enabled                 = true
  bootstrap_expect        = 3
  min_heartbeat_ttl       = "2s"
  heartbeat_grace         = "2s"
  failover_heartbeat_ttl  = "10s"
  job_gc_interval         = "5s"
  job_gc_threshold        = "30s"
  eval_gc_threshold       = "30s"
  batch_eval_gc_threshold = "30s"
  deployment_gc_threshold = "30s"
  server_join {
    retry_join     = ["10.77.0.1", "10.77.0.2", "10.77.0.3"]
    retry_interval = "1s"
  }
}
autopilot { min_quorum = 3 }
`

const nodeConfig = `
client {
  enabled           = true
  servers           = ["10.77.0.1", "10.77.0.2", "10.77.0.3"]
  network_interface = "eth0"
  cpu_total_compute = 4000
  memory_total_mb   = 4096
  disk_total_mb     = 10000
  disk_free_mb      = 10000
  gc_interval       = "5s"
}
plugin "raw_exec" {
  config { enabled = true }
}
`

const hostConfig = `
name         = %q
bind_addr    = %q
enable_debug = true
limits { http_max_conns_per_client = 0 }
consul {
  address          = "unix:///nonexistent/consul.sock"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
`

// A host is an agent with a network namespace and a disk of its own.
type host struct {
	*harness.Agent
	name, address string
}

// fleet is the hosts, on a bridge in the test's own namespace. The first server and the
// first node are never killed, since a restart would hide what a process leaks.
type fleet struct {
	servers, nodes []*host
}

func (f *fleet) all() []*host { return slices.Concat(f.servers, f.nodes) }

func startFleet(t *testing.T) *fleet {
	harness.NeedOwnNetwork(t)
	harness.NeedProgram(t, "ip", "install iproute2")
	harness.NeedProgram(t, "nft", "install nftables")
	harness.NeedProgram(t, "nsenter", "install util-linux")
	feed(t, "link add soak type bridge\naddress add 10.77.0.254/24 dev soak\nlink set soak up\n", "ip", "-batch", "-")
	t.Cleanup(func() { feed(t, "", "ip", "link", "delete", "soak") })

	f := &fleet{}
	for i := 1; i <= serverCount; i++ {
		f.servers = append(f.servers, startHost(t, fmt.Sprint("server-", i), i, serverConfig))
	}
	for i := 1; i <= nodeCount; i++ {
		f.nodes = append(f.nodes, startHost(t, fmt.Sprint("node-", i), 10+i, nodeConfig))
	}
	harness.Eventually(t, f.whole)
	return f
}

func startHost(t *testing.T, name string, number int, role string) *host {
	h := &host{name: name, address: fmt.Sprint("10.77.0.", number)}
	feed(t, fmt.Sprintf("netns add %[1]s\nlink add %[1]s type veth peer name eth0 netns %[1]s\nlink set %[1]s master soak up\n", name), "ip", "-batch", "-")
	t.Cleanup(func() { feed(t, fmt.Sprintf("link delete %[1]s\nnetns delete %[1]s\n", name), "ip", "-batch", "-") })
	feed(t, "address add "+h.address+"/24 dev eth0\nlink set eth0 up\nlink set lo up\n", h.inside("ip", "-batch", "-")...)

	config := harness.WriteFile(t, name+".hcl", fmt.Sprintf(hostConfig, name, h.address)+role)
	h.Agent = harness.StartThrough(t, h.inside(), config, h.address+":4646", "", func(dataDir string) {
		harness.Must(t, os.Mkdir(dataDir, 0o755))
		harness.Must(t, unix.Mount("tmpfs", dataDir, "tmpfs", 0, fmt.Sprintf("size=%dm,mode=755", diskMiB)))
	})
	var err error
	// Kept connections would count among the files and goroutines that must stay flat.
	client := &http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	h.API, err = api.NewClient(&api.Config{Address: h.URL, HttpClient: client})
	harness.Must(t, err)
	return h
}

// inside makes a command run in the host's network.
func (h *host) inside(command ...string) []string {
	return append([]string{"nsenter", "--net=/var/run/netns/" + h.name}, command...)
}

func feed(t *testing.T, input string, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(input)
	harness.Output(t, cmd)
}

// leader returns the server that leads, if one does.
func (f *fleet) leader() (*host, error) {
	address, err := f.servers[0].API.Status().Leader()
	for _, server := range f.servers {
		if strings.HasPrefix(address, server.address+":") {
			return server, nil
		}
	}
	return nil, fmt.Errorf("no server leads: %q, %w", address, err)
}

// whole returns an error unless all servers vote and keep up, and all nodes are ready.
func (f *fleet) whole() error {
	client := f.servers[0].API
	health, _, err := client.Operator().AutopilotServerHealth(nil)
	if err != nil {
		return err
	}
	if !health.Healthy || health.FailureTolerance != 1 {
		return fmt.Errorf("the servers are not healthy: %+v", health.Servers)
	}
	nodes, _, err := client.Nodes().List(nil)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if node.Status != api.NodeStatusReady {
			return fmt.Errorf("%s is %s", node.Name, node.Status)
		}
	}
	return harness.Differs("nodes", len(nodes), nodeCount)
}
