//go:build linux

package tasks

import (
	"fmt"
	"net/netip"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestConfiguredNetworksSurviveNodeUpdates(t *testing.T) {
	t.Parallel()
	c, node := oneNode(t, `
client {
  network_speed = 123
  host_network "private" {
    cidr = "127.0.0.0/8"
  }
}`)
	onNetwork := func(name string) string {
		network := fmt.Sprintf("network {\n port \"p\" { host_network = %q }\n}", name)
		return job("batch", name, network, task("t", "echo $NOMAD_IP_p"))
	}

	node.Signal(syscall.SIGHUP)
	_, err := node.API.Nodes().Meta().Apply(&api.NodeMetaApplyRequest{Meta: map[string]*string{"updated": new("yes")}}, nil)
	h.Must(t, err)
	var info *api.Node
	h.Eventually(t, func() error {
		if info, _, err = c.API.Nodes().Info(node.NodeID, nil); err == nil && info.Meta["updated"] != "yes" {
			return fmt.Errorf("node meta is %v", info.Meta)
		}
		return err
	})

	speeds := map[string]int{}
	for _, network := range info.NodeResources.Networks {
		if network.Mode == "host" && network.MBits != nil {
			speeds[network.Device] = *network.MBits
		}
	}
	h.Equal(t, "speeds", speeds, map[string]int{"lo": 123})
	h.Equal(t, "host network", info.HostNetworks["private"], &api.HostNetworkInfo{Name: "private", CIDR: "127.0.0.0/8"})
	launch(t, c, onNetwork("private")).wait("complete").waitOutput("t", "127.0.0.1\n")
	h.Equal(t, "nodes filtered for an unknown network", placementFailure(t, c, onNetwork("public")).NodesFiltered, 1)
}

func TestBridgeModeGivesEachAllocationItsOwnNetwork(t *testing.T) {
	t.Parallel()
	h.NeedOwnNetwork(t)
	c, node := oneNode(t, h.ExecConfig(t), h.BridgeConfig(t))
	c.EmptyAtEnd(node)
	site := func(id string) *alloc {
		return launch(t, c, job("service", id,
			"network {\n mode = \"bridge\"\n port \"http\" { to = 8080 }\n}",
			taskOn("exec", "web", "echo $NOMAD_JOB_NAME > local/index.html; echo $NOMAD_PORT_http $NOMAD_HOST_PORT_http; exec httpd -f -p 8080 -h local", small),
			task("peer", "until wget -qO- http://127.0.0.1:8080/; do sleep 0.5; done"+idle),
		)).wait("running")
	}
	sites := []*alloc{site("one"), site("two")}
	hostAddr := func(a *alloc) string {
		port := a.AllocatedResources.Shared.Ports[0]
		return fmt.Sprintf("%s:%d", port.HostIP, port.Value)
	}

	t.Run("each host port leads to its own allocation", func(t *testing.T) {
		for _, a := range sites {
			h.Eventually(t, h.Serves(hostAddr(a), a.JobID+"\n"))
		}
	})

	t.Run("tasks are told the inner port and the host port", func(t *testing.T) {
		h.Equal(t, "ports", sites[0].firstLine("web"), fmt.Sprint("8080 ", sites[0].AllocatedResources.Shared.Ports[0].Value))
	})

	t.Run("the tasks of a group share localhost", func(t *testing.T) {
		for _, a := range sites {
			h.Equal(t, "page on localhost", a.firstLine("peer"), a.JobID)
		}
	})

	t.Run("NetworkStatus holds the address on the bridge", func(t *testing.T) {
		for _, a := range sites {
			if a.NetworkStatus == nil {
				t.Fatal("no NetworkStatus")
			}
			addr, err := netip.ParseAddr(a.NetworkStatus.Address)
			h.Must(t, err)
			if !netip.MustParsePrefix("172.26.64.0/20").Contains(addr) {
				t.Fatalf("%s is outside the default subnet", addr)
			}
			h.Eventually(t, h.Serves(addr.String()+":8080", a.JobID+"\n"))
		}
	})
}
