//go:build linux

package security

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func (c *secured) addAuthMethod(kind string, config object) {
	c.t.Helper()
	maps.Copy(config, object{
		"BoundAudiences": []string{"drover"}, "SigningAlgs": []string{"ES256"},
		"ClaimMappings": object{"name": "name"}, "ListClaimMappings": object{"groups": "groups"},
	})
	text, err := json.Marshal(config)
	h.Must(c.t, err)
	c.cli("acl auth-method create", "-name=sso", "-type="+kind, "-default", "-token-locality=local", "-max-token-ttl=1h",
		"-token-name-format=${value.name}", "-config=@"+h.WriteFile(c.t, "sso.json", string(text)))
	c.putPolicy("ada-jobs", namespaceRule("default", "read"))
	c.cli("acl binding-rule create", "-auth-method=sso", `-selector="readers" in list.groups`, "-bind-type=policy", "-bind-name=${value.name}-jobs")
	c.cli("acl binding-rule create", "-auth-method=sso", `-selector="admins" in list.groups`, "-bind-type=management")
}

func TestDroverLogsInByOIDC(t *testing.T) {
	t.Parallel()
	c, p := startSecured(t), h.StartOIDCProvider(t)
	callback := fmt.Sprint("127.0.0.1:", h.FreePort(t))
	redirect := "http://" + callback + "/oidc/callback"
	c.addAuthMethod("OIDC", object{
		"OIDCDiscoveryURL": p.URL, "DiscoveryCaPem": []string{p.CA()}, "OIDCClientID": "drover", "OIDCClientSecret": h.OIDCSecret,
		"OIDCEnablePKCE": true, "AllowedRedirectURIs": []string{redirect},
	})
	// An update sends back what it was shown in the secret's place.
	shown := c.cli("acl auth-method update", "-max-token-ttl=2h", "sso") + c.cli("acl auth-method info", "-json", "sso")
	h.Equal(t, "the client's secret is shown", strings.Contains(shown, h.OIDCSecret), false)

	login := h.Counted(t, exec.CommandContext(t.Context(), h.Binary(t), "login", "-json", "-oidc-callback-addr", callback))
	var out bytes.Buffer
	login.Stdout, login.Env = &out, h.Environ("NOMAD_ADDR="+c.URL, "PATH=") // so that it finds no browser
	messages, err := login.StderrPipe()
	h.Must(t, err)
	h.Must(t, login.Start())
	page := ""
	for lines := bufio.NewScanner(messages); !strings.HasPrefix(page, p.URL) && lines.Scan(); page = strings.TrimSpace(lines.Text()) {
		t.Log(lines.Text())
	}
	visit := func(page string) *http.Response {
		reply, err := p.Client().Get(page)
		h.Must(t, err)
		h.Must(t, reply.Body.Close())
		return reply
	}
	h.Equal(t, "a callback of another login", visit(redirect+"?code=x&state=y").StatusCode, http.StatusBadRequest)
	back := visit(page).Request.URL.Query()
	h.Must(t, login.Wait())

	token := h.Decode[*api.ACLToken](t, out.String())
	h.Equal(t, "token", []any{token.Name, token.Policies, token.ExpirationTTL}, []any{"ada", []string{"ada-jobs"}, 2 * time.Hour})
	c.expect(http.StatusOK, token.SecretID, "GET /v1/jobs", nil)
	c.expect(http.StatusForbidden, token.SecretID, "GET /v1/nodes", nil)

	asked, err := url.Parse(page)
	h.Must(t, err)
	c.expect(http.StatusBadRequest, "", "PUT /v1/acl/oidc/complete-auth", object{
		"AuthMethodName": "sso", "RedirectURI": redirect, "ClientNonce": asked.Query().Get("nonce"), "State": back.Get("state"), "Code": back.Get("code"),
	})
	c.expect(http.StatusBadRequest, "", "PUT /v1/acl/oidc/auth-url", object{"AuthMethodName": "sso", "ClientNonce": "n", "RedirectURI": "http://127.0.0.1:1/"})
}

func TestLoginByJWTGivesWhatTheBindingRulesSay(t *testing.T) {
	t.Parallel()
	c, p := startSecured(t), h.StartOIDCProvider(t)
	c.addAuthMethod("JWT", object{"JWKSURL": p.URL + "/keys", "JWKSCACert": p.CA()})
	logIn := func(code int, claims object) string {
		return h.CLI(t, c.Cluster, code, "login", "-json", "-method=sso", "-login-token", p.Sign(claims))
	}
	h.Equal(t, "policies", h.Decode[*api.ACLToken](t, logIn(0, object{"groups": []string{"readers"}})).Policies, []string{"ada-jobs"})
	h.Equal(t, "type", h.Decode[*api.ACLToken](t, logIn(0, object{"groups": []string{"readers", "admins"}})).Type, "management")
	h.Mentions(t, logIn(1, object{"groups": []string{"guests"}}), "no role or policy bindings matched")
	h.Mentions(t, logIn(1, object{"groups": []string{"admins"}, "aud": "another"}), "unable to validate")

	c.cli("acl auth-method delete", "sso")
	h.Equal(t, "binding rules", strings.TrimSpace(c.cli("acl binding-rule list", "-json")), "[]")
}
