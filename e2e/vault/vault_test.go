//go:build linux

package vault

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

// passwordFrom is a template that sets $PASSWORD from a KV v2 secret.
func passwordFrom(path string) string {
	return fmt.Sprintf(`
template {
  data        = "PASSWORD={{ with secret \"%s\" }}{{ .Data.data.password }}{{ end }}"
  destination = "secrets/app.env"
  env         = true
}`, path)
}

func TestATaskIsGivenAVaultTokenForItsOwnIdentity(t *testing.T) {
	t.Parallel()
	c, v := withVault(t)
	const script = `echo "$VAULT_TOKEN,$(cat secrets/vault_token)"; exec sleep 3600`
	tokens := func(id, block string) (inEnv, inFile string) {
		c.Submit(job(id, script, block))
		inEnv, inFile, _ = strings.Cut(output(t, c, id, "running"), ",")
		return inEnv, inFile
	}

	inEnv, inFile := tokens("both", "vault {}")
	h.Equal(t, "VAULT_TOKEN", inEnv, inFile)
	var token struct {
		Data struct {
			Policies []string
			Meta     map[string]string
		}
	}
	h.Must(t, v.call(inFile, http.MethodGet, "auth/token/lookup-self", "", &token))
	h.Equal(t, "policies", token.Data.Policies, []string{"default", "shop"})
	h.Equal(t, "claims", token.Data.Meta, map[string]string{"role": "shop", "namespace": "default", "job": "both", "task": "t"})

	inEnv, inFile = tokens("file-only", "vault { env = false }")
	h.Equal(t, "VAULT_TOKEN with env = false", inEnv, "")
	h.Must(t, v.call(inFile, http.MethodGet, "auth/token/lookup-self", "", nil))

	inEnv, inFile = tokens("neither", "")
	h.Equal(t, "tokens without a vault block", inEnv+inFile, "")
}

func TestATemplateReadsAVersionedSecret(t *testing.T) {
	t.Parallel()
	c, v := withVault(t)
	v.write("secret/data/shop/db", `{"data": {"password": "old"}}`)
	v.write("secret/data/shop/db", `{"data": {"password": "new"}}`)

	for _, tc := range []struct{ id, path, want string }{
		{"latest", "secret/data/shop/db", "new"},
		{"short-path", "secret/shop/db", "new"},
		{"pinned", "secret/data/shop/db?version=1", "old"},
	} {
		c.Submit(job(tc.id, "echo $PASSWORD", "vault {}", passwordFrom(tc.path)))
		h.Equal(t, tc.path, output(t, c, tc.id, "complete"), tc.want)
	}
}

func TestADeniedSecretKeepsATaskFromStarting(t *testing.T) {
	t.Parallel()
	c, v := withVault(t)
	const path = "secret/data/bank/db"
	v.write(path, `{"data": {"password": "gold"}}`)

	c.Submit(job("entitled", "echo $PASSWORD", `vault { role = "bank" }`, passwordFrom(path)))
	c.Submit(job("denied", "echo $PASSWORD", "vault {}", passwordFrom(path)))

	h.Equal(t, "password under the right role", output(t, c, "entitled", "complete"), "gold")
	denied := c.WaitAllocs("denied", "failed", 1)[0]
	h.Equal(t, "never started", denied.TaskStates["t"].StartedAt.IsZero(), true)
	h.Must(t, h.Lacks("its history", h.History(denied.TaskStates), path))
}
