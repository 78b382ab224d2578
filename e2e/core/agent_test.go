//go:build linux

package core

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestParsingOverHTTPCannotReadTheServersFiles(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	const content = "only-for-the-server"
	path := h.WriteFile(t, "private.txt", content)
	withMeta := func(expression string) string {
		return h.Spec{ID: "web", Job: "meta {\n value = " + expression + "\n}"}.HCL()
	}
	h.Equal(t, "a harmless function", c.Parse(withMeta(`upper("x")`)).Meta["value"], "X")

	for _, expression := range []string{
		fmt.Sprintf("file(%q)", path),
		fmt.Sprintf("filebase64(%q)", path),
		fmt.Sprintf("fileexists(%q)", path),
		fmt.Sprintf(`join(",", fileset(%q, "*"))`, filepath.Dir(path)),
	} {
		job, err := c.API.Jobs().ParseHCL(withMeta(expression), false)
		if err == nil {
			t.Errorf("%s gave %q, want a refusal", expression, job.Meta["value"])
		} else if h.StatusOf(err) != http.StatusBadRequest || strings.Contains(err.Error(), content) {
			t.Errorf("%s: got %v, want a 400 without the file's content", expression, err)
		}
	}

	// The command line runs on the user's own machine, so it may.
	out := h.CLI(t, c, 0, "job", "run", "-output", h.WriteFile(t, "web.hcl", withMeta(fmt.Sprintf("file(%q)", path))))
	h.Mentions(t, out, content)
}

func TestAgentDescribesItselfWithoutSecrets(t *testing.T) {
	t.Parallel()
	const secret = "5ec2e7aa-0000-4000-8000-000000000000"
	c := h.Start(t, fmt.Sprintf("datacenter = \"east\"\nconsul { token = %q }", secret))
	node := c.AddNode("n1", `datacenter = "west"`)

	type role struct{ Enabled bool }
	type config struct {
		NodeName, Region, Datacenter string
		Server, Client               role
		Version                      struct{ Version string }
	}
	matched := struct{ Version string }{"1.11.3"}
	for agent, want := range map[*h.Agent]config{
		c.Agent: {"server-1", "global", "east", role{true}, role{false}, matched},
		node:    {"n1", "global", "west", role{false}, role{true}, matched},
	} {
		var self struct{ Config config }
		_, err := agent.API.Raw().Query("/v1/agent/self", &self, nil)
		h.Must(t, err)
		h.Equal(t, "config of "+agent.Name, self.Config, want)

		health, err := agent.API.Agent().Health()
		h.Must(t, err)
		h.Equal(t, "healthy server in "+agent.Name, health.Server != nil && health.Server.Ok, want.Server.Enabled)
		h.Equal(t, "healthy client in "+agent.Name, health.Client != nil && health.Client.Ok, want.Client.Enabled)
	}

	status, body := h.Request(t, c, "GET", "/v1/agent/self", "")
	h.Equal(t, "status", status, http.StatusOK)
	h.Equal(t, "token in the reply", strings.Contains(body, secret), false)
	h.Equal(t, "token in the log", strings.Contains(c.Log(), secret), false)
}

func TestProfilesAreServedOnlyUnderEnableDebug(t *testing.T) {
	t.Parallel()
	for enabled, want := range map[bool]int{true: http.StatusOK, false: http.StatusForbidden} {
		c := h.Start(t, fmt.Sprint("enable_debug = ", enabled))
		for _, profile := range []string{"goroutine", "heap", "cmdline", "profile?seconds=1"} {
			status, body := h.Request(t, c, "GET", "/v1/agent/pprof/"+profile, "")
			if status != want || body == "" {
				t.Errorf("%s with enable_debug = %t: got status %d and %d bytes, want %d and a body", profile, enabled, status, len(body), want)
			}
		}
	}
}

func TestBinaryWorksUnderTheNameNomad(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	nomad := filepath.Join(t.TempDir(), "nomad")
	h.Must(t, os.Symlink(h.Binary(t), nomad))
	run := func(args ...string) string { return h.Run(t, c.Agent, 0, nomad, args...) }

	h.Mentions(t, run("version"), "1.11.3")
	run("run", h.WriteFile(t, "web.hcl", h.Spec{ID: "web"}.HCL()))
	id := c.WaitAllocs("web", "running", 1)[0].ID
	h.Mentions(t, run("job", "status", "web"), id[:8], "running")
}

func TestAgentOutlivesSIGHUPEvenWithAFaultyConfig(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.Signal(syscall.SIGHUP)
	h.Await(t, "reloaded", true, func() bool { return strings.Contains(c.Log(), "read the config again") })

	h.Must(t, os.WriteFile(filepath.Join(filepath.Dir(c.DataDir), "01.hcl"), []byte("server {"), 0o600))
	c.Signal(syscall.SIGHUP)
	h.Await(t, "refused", true, func() bool { return strings.Contains(c.Log(), "the config is faulty") })
	h.CLI(t, c, 0, "job", "status")
}
