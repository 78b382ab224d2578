//go:build linux

package vault

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	h "github.com/drover-project/drover/e2e/harness"
)

const (
	briefPeriod = 6 * time.Second
	briefVault  = `vault { role = "brief" }`
	idle        = "exec sleep 3600"
)

// rig is a cluster that reaches Vault through a proxy, which can be made to fail.
type rig struct {
	*h.Cluster
	*vault
	node *h.Agent
	down atomic.Bool
}

// newRig has the role "brief", whose tokens soon expire and may do anything.
func newRig(t *testing.T, settings ...string) *rig {
	t.Helper()
	r := &rig{vault: startVault(t)}
	target, err := url.Parse(r.url)
	h.Must(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.down.Load() {
			http.Error(w, `{"errors": ["Vault is sealed"]}`, http.StatusServiceUnavailable)
		} else {
			forward.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(proxy.Close)
	settings = append([]string{fmt.Sprintf(agentConfig, proxy.URL)}, settings...)
	r.Cluster = h.Start(t, settings...)
	r.node = r.AddNode("n1", settings...)
	r.write("sys/auth/jwt-nomad", `{"type": "jwt"}`)
	r.write("auth/jwt-nomad/config", `{"jwks_url": %q}`, r.URL+"/.well-known/jwks.json")
	r.write("sys/policies/acl/brief", `{"policy": %q}`, `path "*" { capabilities = ["read", "create", "update"] }`)
	r.write("auth/jwt-nomad/role/brief", strings.Replace(roleConfig, "30m", briefPeriod.String(), 1), "brief")
	return r
}

// start runs a job, and returns its allocation's ID.
func (r *rig) start(script string, blocks ...string) string {
	r.Submit(job("app", script, blocks...))
	return r.WaitAllocs("app", "running", 1)[0].ID
}

func (r *rig) file(alloc, path string) string {
	return h.Peek(r.node.DataDir, "alloc", alloc, "t", path)
}

func (r *rig) valid(token string) func() error {
	return func() error { return r.call(token, http.MethodGet, "auth/token/lookup-self", "", nil) }
}

func (r *rig) restarts(alloc string) uint64 { return r.Alloc(alloc).TaskStates["t"].Restarts }

func template(destination, text string) string {
	return fmt.Sprintf("template {\n destination = %q\n data = %q\n splay = \"1ms\"\n}", destination, text)
}

func TestTokensAndLeasesAreRenewed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	alloc := r.start(idle, briefVault, template("secrets/leased", `{{ with secret "auth/token/create" "ttl=6s" }}{{ .Auth.ClientToken }}{{ end }}`))
	token, leased := r.file(alloc, "secrets/vault_token"), r.file(alloc, "secrets/leased")
	h.Throughout(t, briefPeriod+2*time.Second, r.valid(leased))
	h.Must(t, r.valid(token)())
	h.Equal(t, "restarts", r.restarts(alloc), 0)
	if log := r.Log() + r.node.Log(); strings.Contains(log, token) || strings.Contains(log, leased) {
		t.Error("a token is in a log")
	}
}

func TestANewAgentKeepsTheTokenAndTheCertificates(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("sys/mounts/pki", `{"type": "pki"}`)
	r.write("pki/root/generate/internal", `{"common_name": "test CA", "key_type": "ec", "ttl": "24h"}`)
	r.write("pki/roles/any", `{"allow_any_name": true, "key_type": "ec"}`)
	certificate := func(name string) string {
		return template("secrets/"+name, `{{ with pkiCert "pki/issue/any" "ttl=1h" "common_name=`+name+`" }}{{ .Cert }}{{ .CA }}{{ .Key }}{{ end }}`)
	}
	alloc := r.start(idle, briefVault, certificate("one"), certificate("two"))
	token, one := r.file(alloc, "secrets/vault_token"), r.file(alloc, "secrets/one")
	h.Mentions(t, one, "BEGIN CERTIFICATE", "PRIVATE KEY")
	h.Equal(t, "two templates share a certificate", one == r.file(alloc, "secrets/two"), false)

	r.node.Kill()
	r.node.Start()
	h.Throughout(t, briefPeriod+2*time.Second, r.valid(token))
	h.Equal(t, "certificate", r.file(alloc, "secrets/one"), one)
	h.Equal(t, "restarts", r.restarts(alloc), 0)
}

func TestARevokedTokenIsReplacedAndTheTaskIsTold(t *testing.T) {
	t.Parallel()
	const script = `trap 'echo signalled >> local/told' USR1; echo "$VAULT_TOKEN" >> local/told; while :; do sleep 0.1; done`
	for mode, want := range map[string]string{"restart": "OLD\nNEW\n", "signal": "OLD\nsignalled\n", "noop": "OLD\n"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.write("secret/data/db", `{"data": {"password": "first"}}`)
			alloc := r.start(script, fmt.Sprintf("vault {\n role = \"brief\"\n change_mode = %q\n change_signal = \"SIGUSR1\"\n}", mode),
				strings.Replace(template("local/db", `{{ with secret "secret/db" }}{{ .Data.data.password }}{{ end }}`), "splay", "change_mode = \"noop\"\nsplay", 1))
			old := r.file(alloc, "secrets/vault_token")
			h.Await(t, "what the task has", old+"\n", func() string { return r.file(alloc, "local/told") })

			r.write("secret/data/db", `{"data": {"password": "second"}}`)
			r.write("auth/token/revoke", `{"token": %q}`, old)
			h.Await(t, "the template, read with the new token", "second", func() string { return r.file(alloc, "local/db") })
			fresh := r.file(alloc, "secrets/vault_token")
			h.Must(t, r.valid(fresh)())
			h.Await(t, "what the task was told", strings.NewReplacer("OLD", old, "NEW", fresh).Replace(want), func() string { return r.file(alloc, "local/told") })
		})
	}
}

func TestAnOutageStopsNoTaskShowsAndHeals(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("sys/mounts/kv", `{"type": "kv"}`)
	r.write("kv/db", `{"password": "first", "ttl": "1s"}`)
	const quiet = "vault {\n role = \"brief\"\n change_mode = \"noop\"\n}"
	password := strings.Replace(template("local/db", `{{ with secret "kv/db" }}{{ .Data.password }}{{ end }}`), "splay", "change_mode = \"noop\"\nsplay", 1)
	alloc := r.start(idle, quiet, password)

	r.down.Store(true)
	h.AwaitEvent(t, r.Cluster, alloc, "Waiting for Vault to renew the task's token: Vault answered 503: Vault is sealed")
	h.AwaitEvent(t, r.Cluster, alloc, "Templates keep their last data from Vault")
	r.Submit(job("late", idle, quiet))
	late := r.WaitAllocs("late", "pending", 1)[0].ID
	h.AwaitEvent(t, r.Cluster, late, "Waiting for a Vault token")
	h.Equal(t, "the file meanwhile", r.file(alloc, "local/db"), "first")

	r.write("kv/db", `{"password": "second", "ttl": "1s"}`)
	r.down.Store(false)
	h.Await(t, "the file afterwards", "second", func() string { return r.file(alloc, "local/db") })
	h.AwaitEvent(t, r.Cluster, alloc, "Vault answers again")
	r.WaitAllocs("late", "running", 1)
	h.Equal(t, "status", r.Alloc(alloc).ClientStatus, "running")
	h.Equal(t, "restarts", r.restarts(alloc), 0)
}

func TestExtraClaimsAndSecretBlocks(t *testing.T) {
	t.Parallel()
	r := newRig(t, `vault { default_identity { extra_claims { where = "${job.namespace}/${job.id}/${task.name}@${node.datacenter}" } } }`)
	r.write("auth/jwt-nomad/role/brief", `{"role_type": "jwt", "bound_claims": {"/extra_claims/where": "default/app/t@dc1", "vault_role": "brief"}}`)
	r.write("secret/data/db", `{"data": {"password": "gold", "port": 5432}}`)
	blocks := briefVault + `
secret "db" {
  provider = "vault"
  path     = "secret/data/db"
  config { engine = "kv_v2" }
}
env { DB = "${secret.db.password}:${secret.db.port}" }`
	r.Submit(job("app", "echo $DB", blocks))
	h.Equal(t, "the secret", output(t, r.Cluster, "app", "complete"), "gold:5432")

	r.Submit(job("other", "echo $DB", blocks))
	h.Must(t, h.Lacks("its history", h.History(r.WaitAllocs("other", "failed", 1)[0].TaskStates), "/extra_claims/where"))

	// Vault answers for a deleted version with a 404 that has data in it.
	r.write("secret/delete/db", `{"versions": [1]}`)
	r.write("auth/jwt-nomad/role/brief", `{"role_type": "jwt", "bound_claims": {"vault_role": "brief"}}`)
	r.Submit(job("late", "echo $DB", blocks))
	h.Must(t, h.Lacks("its history", h.History(r.WaitAllocs("late", "failed", 1)[0].TaskStates), "no secret is at secret/data/db"))
}
