//go:build linux

package tasks

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// networkLeftovers reports what the host still has of an allocation's network.
func networkLeftovers(allocID, leases string) error {
	var left []error
	if _, err := os.Stat("/var/run/netns/" + allocID); err == nil {
		left = append(left, fmt.Errorf("%s has left its namespace", allocID))
	}
	files, _ := filepath.Glob(leases + "/*/*")
	for _, file := range files {
		if holder, _ := os.ReadFile(file); strings.Contains(string(holder), allocID) {
			left = append(left, fmt.Errorf("%s has left its lease %s", allocID, file))
		}
	}
	rules, err := exec.Command("iptables", "-w", "-t", "nat", "-S").Output()
	if strings.Contains(string(rules), allocID) {
		left = append(left, fmt.Errorf("%s has left firewall rules", allocID))
	}
	return errors.Join(append(left, err)...)
}

func TestCNINetworksComeFromTheNodesConfigFolder(t *testing.T) {
	t.Parallel()
	h.NeedOwnNetwork(t)
	configs, leases := t.TempDir(), t.TempDir()
	define := func(file, text string) { h.Must(t, os.WriteFile(filepath.Join(configs, file), []byte(text), 0o600)) }
	define("0-broken.conflist", `{"name": `)
	define("shop.conflist", fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "shop", "plugins": [
		{"type": "bridge", "bridge": "shop0", "isGateway": true, "dns": {"nameservers": ["10.77.0.1"], "search": ["shop.test"]},
		 "ipam": {"type": "host-local", "subnet": "10.77.0.0/24", "routes": [{"dst": "0.0.0.0/0"}], "dataDir": %q}},
		{"type": "portmap", "capabilities": {"portMappings": true}}]}`, leases))
	define("bare.conf", "\ufeff"+`{"cniVersion": "0.4.0", "name": "bare", "type": "bridge", "bridge": "bare0"}`)
	c, node := oneNode(t, h.BridgeConfig(t), h.ExecConfig(t), fmt.Sprintf("client { cni_config_dir = %q }", configs))
	network := func(mode string, settings ...string) string {
		return fmt.Sprintf("network {\n mode = %q\n %s\n}", mode, strings.Join(settings, "\n"))
	}
	const site = "echo shop > local/index.html; echo $NOMAD_ALLOC_INTERFACE_http $NOMAD_ALLOC_ADDR_http; exec httpd -f -p 8080 -h local"

	c.Case("an allocation joins one, keeps it across a crash, and leaves nothing in it", func(t *testing.T) {
		a := launch(t, c, job("service", "shop",
			network("cni/shop", `port "http" { to = 8080 }`, `cni { args = { IP = "10.77.0.5${NOMAD_ALLOC_INDEX}" } }`), task("t", site),
		)).wait("running")
		h.Equal(t, "status", a.NetworkStatus, &api.AllocNetworkStatus{
			InterfaceName: "eth0", Address: "10.77.0.50", DNS: &api.DNSConfig{Servers: []string{"10.77.0.1"}, Searches: []string{"shop.test"}},
		})
		h.Equal(t, "variables", a.firstLine("t"), "eth0 10.77.0.50:8080")
		mapped := fmt.Sprint("127.0.0.1:", a.AllocatedResources.Shared.Ports[0].Value)
		h.Eventually(t, h.Serves(mapped, "shop\n"))

		node.Kill()
		node.Start()
		h.Eventually(t, func() error { return c.API.Allocations().Restart(a.Allocation, "t", nil) })
		a.waitOutput("t", strings.Repeat("eth0 10.77.0.50:8080\n", 2))
		h.Eventually(t, h.Serves(mapped, "shop\n"))

		h.Mentions(t, fmt.Sprint(networkLeftovers(a.ID, leases)), "namespace", "lease", "firewall")
		c.StopJob("shop")
		h.Must(t, networkLeftovers(a.wait("complete").ID, leases))
	})

	c.Case("it is made again after the machine has restarted", func(t *testing.T) {
		a := launch(t, c, strings.Replace(job("service", "reboot", network("cni/shop", `port "http" { to = 8080 }`), task("t", "echo $$; "+site)),
			"attempts = 0", "attempts = 1\n delay = \"1ms\"", 1)).wait("running")
		pid, err := strconv.Atoi(a.firstLine("t"))
		h.Must(t, err)
		node.Kill()
		h.Must(t, errors.Join(syscall.Kill(pid, syscall.SIGKILL), syscall.Unmount("/var/run/netns/"+a.ID, syscall.MNT_DETACH)))
		node.Start()
		a.waitEvent("t", api.TaskRestarting)
		h.Eventually(t, h.Serves(fmt.Sprint("127.0.0.1:", a.AllocatedResources.Shared.Ports[0].Value), "shop\n"))
		c.StopJob("reboot")
		h.Must(t, networkLeftovers(a.wait("complete").ID, leases))
	})

	c.Case("the job's DNS wins over the network's", func(t *testing.T) {
		a := launch(t, c, job("batch", "dns",
			network("cni/shop", "dns {\n servers = [\"10.77.0.2\"]\n searches = [\"${node.datacenter}.test\"]\n}"),
			taskOn("exec", "t", "cat /etc/resolv.conf", small),
		)).wait("complete")
		text, err := a.cat(stdout("t"))
		h.Must(t, err)
		h.Mentions(t, text, "nameserver 10.77.0.2", "search dc1.test")
		h.Equal(t, "in the network", netip.MustParsePrefix("10.77.0.0/24").Contains(netip.MustParseAddr(a.NetworkStatus.Address)), true)
	})

	c.Case("one that gives no address fails the allocation", func(t *testing.T) {
		a := launch(t, c, job("batch", "bare", network("cni/bare"), task("t", "true"))).wait("failed")
		h.Mentions(t, a.history(), "cni/bare", "no address")
		h.Must(t, networkLeftovers(a.ID, leases))
	})

	c.Case("mode none has only loopback", func(t *testing.T) {
		a := launch(t, c, job("batch", "none", network("none"), task("t", "/bin/busybox ip -o -4 address | cut -d' ' -f2"))).wait("complete")
		a.waitOutput("t", "lo\n")
	})

	c.Case("a network is offered once its file has been read", func(t *testing.T) {
		h.Mentions(t, node.Log(), "0-broken.conflist")
		late := job("batch", "late", network("cni/late"), task("t", "true"))
		h.Equal(t, "nodes filtered", placementFailure(t, c, late).NodesFiltered, 1)
		define("late.json", fmt.Sprintf(`{"cniVersion": "0.3.1", "name": "late", "type": "ptp",
			"ipam": {"type": "host-local", "subnet": "10.78.0.0/24", "dataDir": %q}}`, leases))
		node.Signal(syscall.SIGHUP)
		h.Equal(t, "address", newAlloc(t, c, "late").wait("complete").NetworkStatus.Address, "10.78.0.2")
	})
}
