//go:build linux

package vault

import (
	"fmt"
	"net/http"
	"os/exec"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestSetupLetsAJobReadItsOwnSecretsAndNoOthers(t *testing.T) {
	t.Parallel()
	v := startVault(t)
	config := fmt.Sprintf(agentConfig, v.url)
	c := h.Start(t, config)
	c.AddNode("n1", config)
	setup := func(args ...string) string {
		command := h.Counted(t, exec.Command(h.Binary(t), append([]string{"setup", "vault", "-y", "-jwks-url", c.URL + "/.well-known/jwks.json"}, args...)...))
		command.Env = h.Environ("VAULT_ADDR="+v.url, "VAULT_TOKEN="+rootToken)
		return h.Output(t, command)
	}
	h.Mentions(t, setup(), "Made the role", "default_identity")
	h.Mentions(t, setup(), "Kept the auth method jwt-nomad", "Kept the role", "Kept the policy")

	const path = "secret/data/default/shop/db"
	v.write(path, `{"data": {"password": "gold"}}`)
	c.Submit(job("shop", "echo $PASSWORD", "vault {}", passwordFrom(path)))
	c.Submit(job("thief", "echo $PASSWORD", "vault {}", passwordFrom(path)))
	h.Equal(t, "password", output(t, c, "shop", "complete"), "gold")
	h.Equal(t, "the other job started", c.WaitAllocs("thief", "failed", 1)[0].TaskStates["t"].StartedAt.IsZero(), true)

	setup("-destroy")
	h.Mentions(t, fmt.Sprint(v.call(rootToken, http.MethodGet, "sys/policies/acl/nomad-workloads", "", nil)), "404")
}

func TestAJobThatCouldNeverLogInIsRefused(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{"": "not enabled", "vault { enabled = true }": "default_identity"} {
		c := h.Start(t, config)
		_, _, err := c.API.Jobs().Register(c.Parse(job("app", "true", "vault {}")), nil)
		h.Equal(t, "status", h.StatusOf(err), http.StatusBadRequest)
		h.Mentions(t, fmt.Sprint(err), `task "t"`, want)
	}
}
