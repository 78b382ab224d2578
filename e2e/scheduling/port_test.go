//go:build linux

package scheduling

import (
	"fmt"
	"slices"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func staticPort(port int) string {
	return fmt.Sprintf("network {\n port \"http\" { static = %d }\n}\n", port)
}

func portsOf(c *h.Cluster, allocID string) map[string]int {
	ports := map[string]int{}
	for _, port := range c.Alloc(allocID).AllocatedResources.Shared.Ports {
		ports[port.Label] = port.Value
	}
	return ports
}

func TestDynamicPortsAreUniqueAndKnownToTheTask(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.AddNode("a", client("min_dynamic_port = 25000", "max_dynamic_port = 25019"))
	c.Submit(h.Spec{
		ID: "web", Count: 4,
		Script: "echo $NOMAD_PORT_http $NOMAD_ADDR_admin; exec sleep 600",
		Group:  "network {\n port \"http\" {}\n port \"admin\" {}\n}",
	}.HCL())

	taken := map[int]bool{}
	for _, alloc := range c.WaitAllocs("web", "running", 4) {
		ports := portsOf(c, alloc.ID)
		for _, port := range ports {
			taken[port] = true
			if port < 25000 || port > 25019 {
				t.Errorf("port %d lies outside the node's range", port)
			}
		}
		h.AwaitStdout(t, c, alloc.ID, fmt.Sprintf("%d 127.0.0.1:%d\n", ports["http"], ports["admin"]))
	}
	h.Equal(t, "different ports", len(taken), 8)
}

func TestStaticPortIsGivenOncePerAddressUntilItIsFreed(t *testing.T) {
	t.Parallel()
	c := startWithNodes(t, "a", "b")
	// A node may offer the port on several addresses, such as 127.0.0.1 and ::1. The count exceeds them all.
	nodes, _ := place(t, c, h.Spec{ID: "first", Count: 10, Group: staticPort(8080)})
	taken := map[string]bool{}
	for _, alloc := range c.WaitAllocs("first", "running", len(nodes)) {
		port := c.Alloc(alloc.ID).AllocatedResources.Shared.Ports[0]
		h.Equal(t, "port", port.Value, 8080)
		taken[alloc.NodeName+" "+port.HostIP] = true
	}
	h.Equal(t, "different addresses", len(taken), len(nodes))
	h.Equal(t, "nodes", slices.Compact(nodes), []string{"a", "b"})

	nodes, eval := place(t, c, h.Spec{ID: "second", Group: staticPort(8080)})
	h.Equal(t, "nodes for the same port", nodes, nil)
	h.Mentions(t, fmt.Sprint(failureOf(t, eval).DimensionExhausted), "port")
	h.Equal(t, "allocations for another port", len(nodesFor(t, c, h.Spec{ID: "third", Group: staticPort(8081)})), 1)

	c.StopJob("first")
	c.WaitAllocs("second", "running", 1)
}

func TestPortsThatANodeReservesAreNotGivenOut(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.AddNode("a", client(`reserved { reserved_ports = "8022,8500-8600" }`))
	for port, want := range map[int]int{8022: 0, 8500: 0, 8550: 0, 8600: 0, 8601: 1} {
		id := fmt.Sprint("port-", port)
		h.Equal(t, "allocations of "+id, len(nodesFor(t, c, h.Spec{ID: id, Group: staticPort(port)})), want)
	}
}
