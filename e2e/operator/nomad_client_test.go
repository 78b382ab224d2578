//go:build linux

package operator

import (
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

const greeterJob = `
job "greeter" {
  update {
    min_healthy_time = "1s"
  }
  group "g" {
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo oops >&2; echo hello; exec sleep 600"]
      }
    }
  }
}`

func TestOfficialNomadCommandWorksAsAClient(t *testing.T) {
	t.Parallel()
	binary := h.NeedNomad(t)
	c := h.StartWithNode(t)
	nomad := func(args ...string) string { return h.Run(t, c.Agent, 0, binary, args...) }

	h.Mentions(t, nomad("job", "run", h.WriteFile(t, "greeter.hcl", greeterJob)), "successful")
	alloc := c.WaitAllocs("greeter", "running", 1)[0]
	allocID, nodeID := alloc.ID[:8], alloc.NodeID[:8]

	h.Mentions(t, nomad("job", "status"), "greeter", "running")
	h.Mentions(t, nomad("job", "status", "greet"), "Latest Deployment", allocID, nodeID)
	h.Mentions(t, nomad("status", allocID), "greeter.g[0]", "Started")
	h.Await(t, "stdout", "hello\n", func() string { return nomad("alloc", "logs", allocID) })
	h.Await(t, "stderr", "oops\n", func() string { return nomad("alloc", "logs", "-stderr", "-job", "greeter") })

	h.Mentions(t, nomad("node", "status"), nodeID, "n1", "ready")
	details := nomad("node", "status", nodeID)
	h.Mentions(t, details, allocID, "100/4000 MHz", "Host Resource Utilization")
	h.Equal(t, "node status reports an error", strings.Contains(strings.ToLower(details), "error"), false)

	nomad("job", "stop", "greeter")
	c.WaitAllocs("greeter", "complete", 1)
	h.Mentions(t, nomad("job", "status", "greeter"), "dead (stopped)")
}
