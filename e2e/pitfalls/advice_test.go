//go:build linux

package pitfalls

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestCommandsGiveTheCauseAndAFixThatCanBeMade(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	file := func(t *testing.T, id, inJob, inTask string) string {
		return h.WriteFile(t, id+".hcl", fmt.Sprintf("job %q {\n%s\n group \"g\" {\n task \"t\" {\n driver = \"mock_driver\"\n%s\n}\n}\n}", id, inJob, inTask))
	}
	c.Case("a system job with no node yet is no failure", func(t *testing.T) {
		job := file(t, "early", "type = \"system\"\n datacenters = [\"elsewhere\"]", "")
		h.Mentions(t, h.CLI(t, c, 0, "job", "plan", job), "runs nowhere")
		h.Mentions(t, h.CLI(t, c, 0, "job", "run", job), "runs nowhere")
	})
	c.Case("validate refuses a pool that run would", func(t *testing.T) {
		h.Mentions(t, h.CLI(t, c, 1, "job", "validate", file(t, "lost", `node_pool = "nope"`, "")), `nonexistent node pool "nope"`)
	})
	c.Case("advice does not name a constraint that the file lacks", func(t *testing.T) {
		h.Mentions(t, h.CLI(t, c, 1, "job", "plan", file(t, "listed", "", `service { name = "x" }`)), "It fits if you give a node Consul")
	})
	c.Case("explain says why a placed task waits", func(t *testing.T) {
		h.CLI(t, c, 0, "job", "run", "-detach", file(t, "needy", "", "template {\n destination = \"x\"\n data = \"{{ nomadVar `nomad/jobs/needy` }}\"\n}"))
		h.Eventually(t, func() error {
			return h.Differs("the variable is named", strings.Contains(h.CLI(t, c, 0, "job", "explain", "needy"), "nomad/jobs/needy"), true)
		})
	})
	c.Case("scaling a stopped job says how to start it", func(t *testing.T) {
		h.CLI(t, c, 0, "job", "run", "-detach", file(t, "idle", "", ""))
		h.CLI(t, c, 0, "job", "stop", "-detach", "idle")
		h.Mentions(t, h.CLI(t, c, 0, "job", "scale", "-detach", "idle", "2"), "job start idle")
	})
	c.Case("the plan of a forced drain does not promise batch work its end", func(t *testing.T) {
		h.CLI(t, c, 0, "job", "run", "-detach", file(t, "long", `type = "batch"`, `config { run_for = "1h" }`))
		node := c.WaitAllocs("long", "running", 1)[0].NodeID
		out, _ := c.CLI("node", "drain", "-plan", "-force", node)
		h.Mentions(t, out, "stops at once")
	})
	c.Case("deleting a volume names the other type", func(t *testing.T) {
		h.Mentions(t, h.CLI(t, c, 1, "volume", "delete", "notes"), "-type host")
	})
	c.Case("a folder that no snapshot could be put in stops a server's start", func(t *testing.T) {
		dir := filepath.Join(h.WriteFile(t, "file", ""), "below")
		config := h.WriteFile(t, "agent.hcl", fmt.Sprintf("server { snapshots { dir = %q } }\nports {\n http = %d\n rpc = %d\n serf = %d\n}", dir, h.FreePort(t), h.FreePort(t), h.FreePort(t)))
		h.Mentions(t, h.CLI(t, c, 1, "agent", "-dev", "-config", config), "server.snapshots.dir", "not a directory")
	})
}
