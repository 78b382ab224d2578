//go:build linux

package operator

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverCompletesCommandsFlagsAndLiveIDs(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	submitAll(c, "web", "worker", "w$(id)")
	alloc := c.WaitAllocs("web", "running", 1)[0]
	_, err := c.API.Namespaces().Register(&api.Namespace{Name: "shop"}, nil)
	h.Must(t, err)
	for i := range 21 {
		c.Submit(h.Spec{ID: fmt.Sprint("till-", i), Type: "batch", Job: "namespace = \"shop\"\nparameterized {}"}.HCL())
	}
	complete := func(line string) []string {
		return strings.Fields(h.Run(t, c.Agent, 0, "env", "COMP_LINE=drover "+line, h.Binary(t)))
	}
	for line, want := range map[string]string{
		"jo":                                   "job",
		"job st":                               "start status stop",
		"help operator raft l":                 "list-peers",
		"job run -det":                         "-detach",
		"run --det":                            "--detach",
		"job status w":                         "web worker",
		"job stop -purge web wo":               "worker",
		"job status web w":                     "",
		"job status -namespace sh":             "shop",
		"job status -namespace=sh":             "-namespace=shop",
		"job status -namespace shop till-20":   "till-20",
		"alloc logs -job we":                   "web",
		"alloc logs -task t " + alloc.ID[:7]:   alloc.ID,
		"eval status " + alloc.EvalID[:8]:      alloc.EvalID,
		"node meta read -node-id ":             alloc.NodeID,
		"node pool info d":                     "default",
		"job status -address=unix:///absent w": "",
	} {
		h.Equal(t, line, strings.Join(complete(line), " "), want)
	}
	h.Equal(t, "the last of too many", complete("job status -namespace shop ")[0], "...")

	home := filepath.Join(t.TempDir(), "my home")
	program := filepath.Join(home, "drover")
	h.Must(t, os.MkdirAll(filepath.Join(home, ".config", "fish"), 0o700))
	h.Must(t, os.Symlink(h.Binary(t), program))
	h.Must(t, os.WriteFile(filepath.Join(home, "shop.hcl"), nil, 0o600))
	const own = "PS1='ready> '\n"
	for _, name := range []string{".bashrc", ".zshrc"} {
		h.Must(t, os.WriteFile(filepath.Join(home, name), []byte(own), 0o600))
	}
	atHome := func(name string, args ...string) *exec.Cmd {
		cmd := h.Counted(t, exec.CommandContext(t.Context(), name, args...))
		cmd.Dir, cmd.Env = home, h.Environ("NOMAD_ADDR="+c.URL, "HOME="+home, "ZDOTDIR="+home, "XDG_CONFIG_HOME="+home+"/.config",
			"XDG_DATA_HOME="+home+"/data", "XDG_CACHE_HOME="+home+"/cache", "PATH="+home+":"+os.Getenv("PATH"), "TERM=xterm")
		return cmd
	}

	h.Mentions(t, h.Output(t, atHome(h.Binary(t), "completion", "bash")), "complete ", h.Binary(t))
	h.Output(t, atHome(program, "-autocomplete-install"))
	h.Output(t, atHome(program, "-autocomplete-install"))

	for _, name := range []string{"bash", "zsh"} {
		shell := atHome(h.NeedProgram(t, name, "install "+name), "-i")
		term := h.StartOnTerminal(t, shell, 24, 200)
		term.Await("ready> ")
		// What Tab has made of the line is run by echo, whose output differs from what was typed by its spaces.
		for typed, want := range map[string]string{
			"job  stat\t  wor\t":           "job status worker",
			"job  status  -namespace=sh\t": "job status -namespace=shop",
			"run  sho\t":                   "run shop.hcl",
		} {
			term.Press(`drover() { echo "ran-$((1+1)) $*"; }` + "\rdrover " + typed + "\r")
			term.Await("ran-2 " + want + "\r\n")
		}
		term.Press("exit\r")
		h.Must(t, shell.Wait())
	}
	fish := h.NeedProgram(t, "fish", "install fish")
	h.Equal(t, "fish", strings.Fields(h.Output(t, atHome(fish, "-c", "complete -C 'drover job status wor'; complete -C 'drover run sho'"))), []string{"worker", "shop.hcl"})

	h.Output(t, atHome(program, "-autocomplete-uninstall"))
	for _, name := range []string{".bashrc", ".zshrc"} {
		text, err := os.ReadFile(filepath.Join(home, name))
		h.Must(t, err)
		h.Equal(t, name, string(text), own)
	}
}

func TestDroverCompletesServicesAndWhatGuardsAccess(t *testing.T) {
	t.Parallel()
	complete := func(c *h.Cluster, token, line string) string {
		return strings.TrimSpace(h.Run(t, c.Agent, 0, "env", "NOMAD_TOKEN="+token, "COMP_LINE=drover "+line, h.Binary(t)))
	}
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "web", Group: "service {\n name = \"shop\"\n provider = \"nomad\"\n}"}.HCL())
	h.Await(t, "services", "shop", func() string { return complete(c, "", "service info ") })

	c = h.Start(t, h.ACLsOn)
	root, _, err := c.API.ACLTokens().Bootstrap(nil)
	h.Must(t, err)
	_, err = c.Client(root.SecretID).ACLPolicies().Upsert(&api.ACLPolicy{Name: "readers", Rules: `node { policy = "read" }`}, nil)
	h.Must(t, err)
	for line, want := range map[string]string{
		"acl policy info r": "readers", "acl policy apply readers ": "", "acl policy list ": "", "acl token info ": root.AccessorID,
	} {
		h.Equal(t, line, complete(c, root.SecretID, line), want)
	}
	h.Equal(t, "without a token", complete(c, "", "acl policy info r"), "")
}
