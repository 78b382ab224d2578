//go:build linux

package security

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// The node would listen on every address, at the port that the servers have on theirs.
const nodeOnLoopback = `
bind_addr = "127.0.0.1"
advertise { http = "127.0.0.1" }
client { network_interface = "lo" }
plugin "raw_exec" { config { enabled = true } }
`

func TestDroverSetupClusterWritesAClusterThatRunsAJob(t *testing.T) {
	t.Parallel()
	dir, hosts, port := filepath.Join(t.TempDir(), "my cluster"), []string{"127.0.0.2", "127.0.0.3", "127.0.0.4"}, h.FreePort(t)
	// drover runs a command in a shell, after the given lines.
	drover := func(lines string, args ...string) (string, error) {
		cmd := h.Counted(t, exec.Command("sh", slices.Concat([]string{"-ec", lines + "\nexec \"$@\"", "sh", h.Binary(t)}, args)...))
		cmd.Env = h.Environ()
		out, err := cmd.CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%v: %w:\n%s", args, err, out)
		}
		return string(out), err
	}
	eventually := func(lines string, args ...string) (out string) {
		t.Helper()
		h.Eventually(t, func() (err error) { out, err = drover(lines, args...); return err })
		return out
	}
	refused := func(why, lines string, args ...string) {
		t.Helper()
		out, err := drover(lines, args...)
		h.Equal(t, fmt.Sprint(args, " failed"), err != nil, true)
		h.Mentions(t, out, why)
	}
	setup := []string{"setup", "cluster", "-dir", dir, "-servers", strings.Join(hosts, ","), "-region", "east",
		"-ports", fmt.Sprintf("%d,%d,%d", port, h.FreePort(t), h.FreePort(t))}
	_, err := drover("", setup...)
	h.Must(t, err)
	refused("a new folder", "", setup...)

	var agents []*h.Agent
	for i, host := range hosts {
		agents = append(agents, h.StartFrom(t, filepath.Join(dir, fmt.Sprint("server-", i+1)), fmt.Sprint(host, ":", port), ""))
	}
	agents = append(agents, h.StartFrom(t, filepath.Join(dir, "node"), fmt.Sprint("127.0.0.1:", port), nodeOnLoopback))

	env := fmt.Sprintf(". '%s/cli/env.sh'", dir)
	root := env + "; export NOMAD_TOKEN=" + h.Decode[api.ACLToken](t, eventually(env, "acl", "bootstrap", "-json")).SecretID
	refused("Permission denied", env, "job", "status")
	refused("no token was sent: set NOMAD_TOKEN", env, "job", "status")
	refused("is of this region or global", env+"; export NOMAD_TOKEN=0f0f0f0f-0f0f-0f0f-0f0f-0f0f0f0f0f0f", "job", "status")
	refused("certificate", root+"; unset NOMAD_CLIENT_CERT NOMAD_CLIENT_KEY", "job", "status")

	eventually(root, "job", "run", "-detach", h.WriteFile(t, "app.hcl", h.Spec{ID: "app", Script: "echo it runs; exec sleep 3600"}.HCL()))
	h.Await(t, "the task's output", "it runs\n", func() string { return eventually(root, "alloc", "logs", "-job", "app") })
	h.Mentions(t, eventually(root, "operator", "raft", "list-peers"), "server-1.east", "server-2.east", "server-3.east")
	h.Mentions(t, eventually(root, "operator", "gossip", "keyring", "list"), "=")
	for _, agent := range agents {
		h.Equal(t, agent.Name+" warns of its config", strings.Contains(agent.Log(), "Warning:"), false)
	}
}
