//go:build linux

package harness

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// Cluster is a set of servers with the client nodes added to it. Its embedded
// Agent is the first server.
type Cluster struct {
	*Agent
	Servers []*Agent
	Nodes   []*Agent
}

// Start starts one server and waits until it leads.
func Start(t *testing.T, configs ...string) *Cluster {
	t.Helper()
	return StartServers(t, 1, configs...)
}

// StartWithNode starts one server and a node "n1", to which the configs apply.
func StartWithNode(t *testing.T, configs ...string) *Cluster {
	t.Helper()
	c := Start(t)
	c.AddNode("n1", configs...)
	return c
}

// StartServers starts n servers, joins them and waits until one leads.
func StartServers(t *testing.T, n int, configs ...string) *Cluster {
	t.Helper()
	return startServersOf(t, "", n, configs...)
}

// StartNomad starts a server of the real Nomad, whose nodes are Nomad's too. Its package needs MainInOwnNetwork.
func StartNomad(t *testing.T, configs ...string) *Cluster {
	t.Helper()
	NeedOwnNetwork(t)
	return startServersOf(t, NeedNomad(t), 1, configs...)
}

func startServersOf(t *testing.T, program string, n int, configs ...string) *Cluster {
	t.Helper()
	c := &Cluster{}
	for i := range n {
		role := fmt.Sprintf("server {\n enabled = true\n bootstrap_expect = %d\n", n)
		if i > 0 {
			role += fmt.Sprintf("server_join {\n retry_join = [%q]\n retry_interval = \"1s\"\n}\n", c.Servers[0].Gossip)
		}
		name := fmt.Sprintf("server-%d", i+1)
		c.Servers = append(c.Servers, newAgentOf(t, program, name, append([]string{role + "}\n"}, configs...)...))
	}
	c.Agent = c.Servers[0]
	for _, server := range c.Servers {
		Eventually(t, func() error {
			leader, err := server.API.Status().Leader()
			if err == nil && leader == "" {
				return errors.New("no leader")
			}
			return err
		})
	}
	return c
}

// A node offers 4000 MHz and 4096 MB unless its own config says otherwise.
const nodeConfig = `
client {
  enabled                  = true
  servers                  = [%s]
  network_interface        = "lo"
  cpu_total_compute        = 4000
  memory_total_mb          = 4096
  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100
}
plugin "raw_exec" {
  config {
    enabled = true
  }
}
`

// AddNode starts a client agent and waits until it can run mock_driver and raw_exec tasks.
func (c *Cluster) AddNode(name string, configs ...string) *Agent {
	c.t.Helper()
	var servers strings.Builder
	for _, server := range c.Servers {
		fmt.Fprintf(&servers, "%q,", server.RPC)
	}
	node := newAgentOf(c.t, c.program, name, append([]string{fmt.Sprintf(nodeConfig, servers.String())}, configs...)...)
	Eventually(c.t, func() error {
		stubs, _, err := c.API.Nodes().List(nil)
		for _, stub := range stubs {
			if stub.Name == name && stub.Status == api.NodeStatusReady && healthy(stub, "mock_driver") && healthy(stub, "raw_exec") {
				node.NodeID = stub.ID
				return nil
			}
		}
		return errors.Join(fmt.Errorf("node %s is not ready", name), err)
	})
	c.Nodes = append(c.Nodes, node)
	return node
}

// EmptyAtEnd stops every job and collects the node's allocations before the node
// is killed. Their network namespaces would otherwise stay on the host.
func (c *Cluster) EmptyAtEnd(node *Agent) {
	t := c.t
	t.Cleanup(func() {
		if !node.running() {
			return
		}
		jobs, _, err := c.API.Jobs().List(nil)
		Must(t, err)
		for _, job := range jobs {
			c.StopJob(job.ID)
		}
		allocs, _, err := c.API.Nodes().Allocations(node.NodeID, nil)
		Must(t, err)
		for _, alloc := range allocs {
			node.Collect(alloc)
		}
	})
}

// Case runs a subtest, which must not be parallel. Meanwhile a failure in one of
// the cluster's methods ends only the subtest, and the later ones still run.
func (c *Cluster) Case(name string, test func(t *testing.T)) {
	parent, agents := c.t, slices.Concat(c.Servers, c.Nodes)
	reportTo := func(t *testing.T) {
		for _, agent := range agents {
			agent.t = t
		}
	}
	defer reportTo(parent)
	parent.Run(name, func(t *testing.T) {
		reportTo(t)
		test(t)
	})
}

func healthy(node *api.NodeListStub, driver string) bool {
	info := node.Drivers[driver]
	return info != nil && info.Healthy
}
