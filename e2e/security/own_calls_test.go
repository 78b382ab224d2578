//go:build linux

package security

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverAgentsReadServicesForDNSAndTemplatesUnderACLs(t *testing.T) {
	t.Parallel()
	ports := []int{h.FreePort(t), h.FreePort(t)}
	c := startSecured(t, fmt.Sprintf("ports { dns = %d }", ports[0]))
	c.Kill() // what the server reads with must be in its log
	c.Start()
	node := c.AddNode("n1", h.ACLsOn, fmt.Sprintf("ports { dns = %d }", ports[1]))
	c.Submit(h.Spec{ID: "db", Group: "service {\nname = \"db\"\nprovider = \"nomad\"\naddress = \"127.0.0.9\"\n}"}.HCL())
	for _, port := range ports {
		resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, fmt.Sprint("127.0.0.1:", port))
		}}
		h.Eventually(t, func() error {
			found, _ := resolver.LookupHost(t.Context(), "db.service.drover.")
			return h.Differs("addresses", found, []string{"127.0.0.9"})
		})
	}
	c.Submit(h.Spec{ID: "app", Task: "template {\ndestination = \"local/db\"\ndata = \"{{range nomadService `db`}}{{.Address}}{{end}}\"\n}"}.HCL())
	rendered, err := os.ReadFile(filepath.Join(node.DataDir, "alloc", c.waitRunning("default", "app").ID, "t/local/db"))
	h.Must(t, err)
	h.Equal(t, "rendered", string(rendered), "127.0.0.9")
}

func TestNodeDrainsItselfAndHandsOverADiskUnderACLs(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	first := c.addNode()
	c.Submit(h.Spec{
		ID: "app", Script: "echo ${node.unique.name} >> $NOMAD_ALLOC_DIR/data/homes; exec sleep 600",
		Group: "ephemeral_disk { migrate = true }\nmigrate { min_healthy_time = \"10ms\" }",
	}.HCL())
	old := c.waitRunning("default", "app")
	awaitHomes := func(id, want string) {
		h.Await(t, "homes", want, func() string {
			_, homes := call(t, c.Agent, c.root, "GET /v1/client/fs/cat/"+id+"?path=alloc/data/homes", nil)
			return homes
		})
	}
	awaitHomes(old.ID, "n1\n")
	second := c.AddNode("n2", h.ACLsOn, "leave_on_terminate = true\nclient { drain_on_shutdown { deadline = \"1h\" } }")
	_, err := c.API.Nodes().UpdateDrain(first.NodeID, &api.DrainSpec{Deadline: time.Hour}, false, nil)
	h.Must(t, err)
	h.Await(t, "status", "complete", func() string { return c.Alloc(old.ID).ClientStatus })
	moved := c.WaitAllocs("app", "running", 1)[0]
	awaitHomes(moved.ID, "n1\nn2\n")

	second.Signal(syscall.SIGTERM)
	second.AwaitExit()
	h.Equal(t, "status once its node has left", c.Alloc(moved.ID).ClientStatus, "complete")
}
