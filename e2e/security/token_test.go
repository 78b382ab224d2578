//go:build linux

package security

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

const unknownToken = "3f0c8a52-7d41-4b6e-9a13-c5e27d90b184"

func TestBootstrapWorksOnlyOnceEvenAcrossARestart(t *testing.T) {
	t.Parallel()
	c := h.Start(t, h.ACLsOn)
	root, _, err := c.API.ACLTokens().Bootstrap(nil)
	h.Must(t, err)
	h.Equal(t, "type", root.Type, "management")
	h.Equal(t, "global", root.Global, true)
	_, _, err = c.API.ACLTokens().Bootstrap(nil)
	h.Equal(t, "reply to a second bootstrap", h.StatusOf(err), http.StatusBadRequest)

	c.Kill()
	c.Start()
	h.Eventually(t, func() error {
		_, _, err := c.Client(root.SecretID).ACLTokens().List(nil)
		return err
	})
	_, _, err = c.API.ACLTokens().Bootstrap(nil)
	h.Equal(t, "reply to a bootstrap after the restart", h.StatusOf(err), http.StatusBadRequest)
}

func TestRequestsWithoutAValidSecretAreForbidden(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	self, _, err := c.API.ACLTokens().Self(nil)
	h.Must(t, err)

	tokens := map[string]string{"root": c.root, "none": "", "unknown": unknownToken, "accessor": self.AccessorID}
	checkAccess(t, c.Agent, tokens, []endpoint{
		{"GET /v1/jobs", nil, "root"},
		{"PUT /v1/jobs", object{"Job": c.Parse(idleJob("default", "app", 0))}, "root"},
		{"GET /v1/allocations", nil, "root"},
		{"GET /v1/evaluations", nil, "root"},
		{"GET /v1/deployments", nil, "root"},
		{"GET /v1/nodes", nil, "root"},
		{"GET /v1/agent/self", nil, "root"},
		{"GET /v1/acl/tokens", nil, "root"},
		{"PUT /v1/var/secret", variable("secret", "x"), "root"},
	})
	c.expect(http.StatusOK, "", "GET /v1/status/leader", nil)
	c.expect(http.StatusOK, "", "GET /v1/agent/health", nil)
}

func TestTokenIsAcceptedAsABearerHeaderAndACommandLineFlag(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	status, _ := h.Ask(t, c.Agent, "GET", "/v1/jobs", "", "Authorization", "Bearer "+c.root)
	h.Equal(t, "reply to a bearer token", status, http.StatusOK)

	_, code := c.CLI("job", "status", "-token", c.root)
	h.Equal(t, "exit code with the token", code, 0)
	_, code = c.CLI("job", "status")
	h.Equal(t, "exit code without", code, 1)
}

func TestAnonymousPolicyAppliesOnlyToRequestsWithNoToken(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.putPolicy("anonymous", namespaceRule("default", "read"))

	tokens := map[string]string{"none": "", "unknown": unknownToken, "node": c.tokenWith(`node { policy = "read" }`)}
	checkAccess(t, c.Agent, tokens, []endpoint{
		{"GET /v1/jobs", nil, "none"},
		{"PUT /v1/jobs", object{"Job": c.Parse(idleJob("default", "app", 0))}, ""},
		{"GET /v1/nodes", nil, "node"},
	})

	_, err := c.API.ACLPolicies().Delete("anonymous", nil)
	h.Must(t, err)
	c.expect(http.StatusForbidden, "", "GET /v1/jobs", nil)
}

func TestClientTokenSeesItselfAndItsPoliciesAndNoOthers(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.putPolicy("mine", namespaceRule("default", "write"))
	c.putPolicy("theirs", namespaceRule("default", "read"))
	mine := c.createToken(api.ACLToken{Name: "mine", Policies: []string{"mine"}})
	theirs := c.createToken(api.ACLToken{Policies: []string{"theirs"}})

	self, _, err := c.Client(mine.SecretID).ACLTokens().Self(nil)
	h.Must(t, err)
	h.Equal(t, "accessor", self.AccessorID, mine.AccessorID)
	h.Equal(t, "name", self.Name, "mine")
	h.Equal(t, "policies", self.Policies, []string{"mine"})

	checkAccess(t, c.Agent, map[string]string{"root": c.root, "mine": mine.SecretID}, []endpoint{
		{"GET /v1/acl/token/" + mine.AccessorID, nil, "root mine"},
		{"GET /v1/acl/token/" + theirs.AccessorID, nil, "root"},
		{"GET /v1/acl/policy/mine", nil, "root mine"},
		{"GET /v1/acl/policy/theirs", nil, "root"},
		{"PUT /v1/acl/policy/mine", object{"Name": "mine", "Rules": namespaceRule("*", "write")}, "root"},
		{"PUT /v1/acl/token", object{"Type": "management"}, "root"},
	})
	_, list := call(t, c.Agent, c.root, "GET /v1/acl/tokens", nil)
	h.Equal(t, "the list names the accessor", strings.Contains(list, mine.AccessorID), true)
	h.Equal(t, "the list shows the secret", strings.Contains(list, mine.SecretID), false)
}

func TestChangingAPolicyOrDeletingATokenTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.putPolicy("team", namespaceRule("default", "read"))
	token := c.createToken(api.ACLToken{Policies: []string{"team"}})
	c.expect(http.StatusOK, token.SecretID, "GET /v1/jobs", nil)
	c.expect(http.StatusForbidden, token.SecretID, "GET /v1/nodes", nil)

	c.putPolicy("team", `node { policy = "read" }`)
	c.expect(http.StatusForbidden, token.SecretID, "GET /v1/jobs", nil)
	c.expect(http.StatusOK, token.SecretID, "GET /v1/nodes", nil)

	_, err := c.API.ACLTokens().Delete(token.AccessorID, nil)
	h.Must(t, err)
	c.expect(http.StatusForbidden, token.SecretID, "GET /v1/nodes", nil)
	c.expect(http.StatusNotFound, c.root, "GET /v1/acl/token/"+token.AccessorID, nil)
}

func TestTokenStopsWorkingWhenItExpires(t *testing.T) {
	t.Parallel()
	c := startSecured(t, `acl { token_min_expiration_ttl = "2s" }`)
	c.putPolicy("team", namespaceRule("default", "read"))
	for _, ttl := range []time.Duration{time.Second, 25 * time.Hour} {
		if _, _, err := c.API.ACLTokens().Create(&api.ACLToken{Type: "management", ExpirationTTL: ttl}, nil); err == nil {
			t.Errorf("a lifetime of %v, outside the configured bounds, was accepted", ttl)
		}
	}

	token := c.createToken(api.ACLToken{Policies: []string{"team"}, ExpirationTTL: 4 * time.Second})
	h.Equal(t, "lifetime", token.ExpirationTime.Sub(token.CreateTime).Round(time.Second), 4*time.Second)
	h.Eventually(t, func() error {
		if code, _ := call(t, c.Agent, token.SecretID, "GET /v1/jobs", nil); code != http.StatusForbidden {
			return fmt.Errorf("the token still gets %d", code)
		}
		return nil
	})
	if early := time.Until(*token.ExpirationTime); early > 0 {
		t.Errorf("the token was refused %v before it expired", early)
	}
}

func TestRoleGrantsItsCurrentPoliciesToItsTokens(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.putPolicy("jobs", namespaceRule("default", "read"))
	c.putPolicy("nodes", `node { policy = "read" }`)
	role, _, err := c.API.ACLRoles().Create(&api.ACLRole{Name: "ops", Policies: []*api.ACLRolePolicyLink{{Name: "jobs"}}}, nil)
	h.Must(t, err)
	token := c.createToken(api.ACLToken{Roles: []*api.ACLTokenRoleLink{{Name: "ops"}}})
	h.Equal(t, "roles", token.Roles, []*api.ACLTokenRoleLink{{ID: role.ID, Name: "ops"}})
	c.expect(http.StatusOK, token.SecretID, "GET /v1/jobs", nil)
	c.expect(http.StatusForbidden, token.SecretID, "GET /v1/nodes", nil)

	role.Policies = []*api.ACLRolePolicyLink{{Name: "nodes"}}
	_, _, err = c.API.ACLRoles().Update(role, nil)
	h.Must(t, err)
	c.expect(http.StatusForbidden, token.SecretID, "GET /v1/jobs", nil)
	c.expect(http.StatusOK, token.SecretID, "GET /v1/nodes", nil)

	_, err = c.API.ACLRoles().Delete(role.ID, nil)
	h.Must(t, err)
	c.expect(http.StatusForbidden, token.SecretID, "GET /v1/nodes", nil)
}

func TestDroverWarnsOfATokensMissingPolicy(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	out, code := c.CLI("acl", "token", "create", "-token", c.root, "-policy", "shop-dve")
	h.Equal(t, "exit code", code, 0)
	h.Mentions(t, out, `no ACL policy "shop-dve"`)
}
