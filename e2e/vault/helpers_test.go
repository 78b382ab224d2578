//go:build linux

package vault

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

const rootToken = "root"

// No agent holds a Vault token of its own. A failed read is retried only once.
const agentConfig = `
vault {
  enabled = true
  address = %q
  default_identity {
    aud = ["vault.io"]
    ttl = "1h"
  }
}
client {
  template {
    vault_retry {
      attempts = 1
      backoff  = "100ms"
    }
  }
}`

// A role gives the policy of its own name to any task.
const roleConfig = `{
  "role_type": "jwt",
  "bound_audiences": ["vault.io"],
  "user_claim": "nomad_job_id",
  "claim_mappings": {"nomad_namespace": "namespace", "nomad_job_id": "job", "nomad_task": "task"},
  "token_policies": [%q],
  "token_period": "30m"
}`

// vault is a Vault server in development mode, which has a KV v2 engine at secret/.
type vault struct {
	t   *testing.T
	url string
}

// withVault starts Vault and a one-node cluster whose signing keys it trusts.
// The roles "shop" (the default) and "bank" each read the secrets under their name.
func withVault(t *testing.T) (*h.Cluster, *vault) {
	t.Helper()
	v := startVault(t)
	config := fmt.Sprintf(agentConfig, v.url)
	c := h.Start(t, config)
	c.AddNode("n1", config)

	v.write("sys/auth/jwt-nomad", `{"type": "jwt"}`)
	v.write("auth/jwt-nomad/config", `{"jwks_url": %q, "default_role": "shop"}`, c.URL+"/.well-known/jwks.json")
	for _, name := range []string{"shop", "bank"} {
		v.write("sys/policies/acl/"+name, `{"policy": %q}`, `path "secret/data/`+name+`/*" { capabilities = ["read"] }`)
		v.write("auth/jwt-nomad/role/"+name, roleConfig, name)
	}
	return c, v
}

func startVault(t *testing.T) *vault {
	t.Helper()
	binary := h.NeedProgram(t, "vault", "install vault from conda-forge")
	addr := fmt.Sprintf("127.0.0.1:%d", h.FreePort(t))
	// Vault would otherwise take the next port as well.
	config := h.WriteFile(t, "vault.hcl", "disable_clustering = true")
	cmd := exec.Command(binary, "server", "-config", config,
		"-dev", "-dev-no-store-token", "-dev-root-token-id", rootToken, "-dev-listen-address", addr)
	h.Background(t, cmd)
	v := &vault{t: t, url: "http://" + addr}
	h.Eventually(t, func() error { return v.call(rootToken, http.MethodGet, "secret/config", "", nil) })
	return v
}

func (v *vault) call(token, method, path, body string, reply any) error {
	request, err := http.NewRequest(method, v.url+"/v1/"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("X-Vault-Token", token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	if reply == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

func (v *vault) write(path, format string, args ...any) {
	v.t.Helper()
	h.Must(v.t, v.call(rootToken, http.MethodPost, path, fmt.Sprintf(format, args...), nil))
}

// job is a batch job whose task "t" runs a shell script once.
func job(id, script string, blocks ...string) string {
	config := h.Block("config", `command = "/bin/sh"`, fmt.Sprintf(`args = ["-c", %q]`, script))
	return h.RunOnce("batch", id, h.Block(`task "t"`, append(blocks, `driver = "raw_exec"`, config)...))
}

// output waits until a job's allocation has the given status and has printed a line.
func output(t *testing.T, c *h.Cluster, jobID, clientStatus string) (line string) {
	t.Helper()
	alloc := c.Alloc(c.WaitAllocs(jobID, clientStatus, 1)[0].ID)
	h.Eventually(t, func() error {
		text, err := h.ReadAll(c.API.AllocFS().Cat(alloc, "alloc/logs/t.stdout.0", nil))
		var whole bool
		if line, _, whole = strings.Cut(text, "\n"); !whole {
			return errors.Join(fmt.Errorf("job %s has printed no line", jobID), err)
		}
		return nil
	})
	return line
}
