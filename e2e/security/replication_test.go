//go:build linux

package security

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestRegionCopiesACLsAndNamespacesFromTheAuthoritativeOne(t *testing.T) {
	t.Parallel()
	const authority = `server { authoritative_region = "east" }`
	east := startSecured(t, `region = "east"`, authority)
	west := &secured{t: t, root: east.root, Cluster: h.Start(t, `region = "west"`, authority, h.ACLsOn,
		fmt.Sprintf("acl { replication_token = %q }\nserver { server_join { retry_join = [%q] } }", east.root, east.Gossip))}
	west.API = west.Client(east.root)
	await := func(c *secured, want int, token, request string) {
		t.Helper()
		h.Await(t, request, want, func() int {
			code, _ := call(t, c.Agent, token, request, nil)
			return code
		})
	}
	await(west, http.StatusOK, east.root, "GET /v1/acl/tokens")

	// These go to the east, and come back as copies.
	west.addNamespaces("red")
	west.putPolicy("team", namespaceRule("red", "read"))
	role, _, err := west.API.ACLRoles().Create(&api.ACLRole{Name: "ops", Policies: []*api.ACLRolePolicyLink{{Name: "team"}}}, nil)
	h.Must(t, err)
	global := west.createToken(api.ACLToken{Global: true, Roles: []*api.ACLTokenRoleLink{{ID: role.ID}}})
	eastern, western := east.createToken(api.ACLToken{Policies: []string{"team"}}), west.createToken(api.ACLToken{Policies: []string{"team"}})
	const read = "GET /v1/jobs?namespace=red"
	await(west, http.StatusOK, global.SecretID, read)
	await(west, http.StatusOK, east.root, "GET /v1/namespace/red")
	tokens := map[string]string{"global": global.SecretID, "eastern": eastern.SecretID, "western": western.SecretID}
	checkAccess(t, east.Agent, tokens, []endpoint{{read, nil, "global eastern"}, {read + "&region=west", nil, "global western"}})

	for _, pool := range []string{"used", "spare"} {
		_, err = west.API.NodePools().Register(&api.NodePool{Name: pool}, nil)
		h.Must(t, err)
		east.expect(http.StatusOK, east.root, "GET /v1/node/pool/"+pool, nil)
		await(west, http.StatusOK, east.root, "GET /v1/node/pool/"+pool)
	}
	west.Submit(h.Spec{ID: "pooled", Job: `node_pool = "used"`}.HCL())
	east.expect(http.StatusOK, east.root, "DELETE /v1/node/pool/used", nil)
	east.expect(http.StatusOK, east.root, "DELETE /v1/node/pool/spare", nil)
	await(west, http.StatusNotFound, east.root, "GET /v1/node/pool/spare")
	west.expect(http.StatusOK, east.root, "GET /v1/node/pool/used", nil)

	west.Submit(idleJob("red", "app", 1))
	if _, err := east.API.Namespaces().Delete("red", nil); err == nil {
		t.Error("a namespace was deleted while another region used it")
	}

	_, err = west.API.ACLTokens().Delete(global.AccessorID, nil)
	h.Must(t, err)
	east.expect(http.StatusForbidden, global.SecretID, read, nil)
	await(west, http.StatusForbidden, global.SecretID, read)

	east.Kill()
	west.expect(http.StatusOK, western.SecretID, read, nil)
	east.Start()
	await(east, http.StatusOK, east.root, "DELETE /v1/acl/policy/team")
	await(west, http.StatusForbidden, western.SecretID, read)
}

func TestEveryServerKnowsANewTokenAtOnce(t *testing.T) {
	t.Parallel()
	c := h.StartServers(t, 3, h.ACLsOn)
	root, _, err := c.API.ACLTokens().Bootstrap(nil)
	h.Must(t, err)
	for range 5 {
		for _, server := range c.Servers {
			token, _, err := server.Client(root.SecretID).ACLTokens().Create(&api.ACLToken{Type: "management"}, nil)
			h.Must(t, err)
			checkAccess(t, server, map[string]string{"new": token.SecretID, "unknown": unknownToken}, []endpoint{{"GET /v1/agent/self", nil, "new"}})
		}
	}
}
