//go:build linux

package security

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func enforcing(level string) string {
	return fmt.Sprintf("server {\n client_introduction {\n enforcement = %q\n}\n}", level)
}

func introduce(t *testing.T, c *h.Cluster, request api.ACLIdentityClientIntroductionTokenRequest) (token string) {
	t.Helper()
	// A new cluster may lead a moment before it has a key to sign with.
	h.Eventually(t, func() error {
		reply, _, err := c.API.ACLIdentity().CreateClientIntroductionToken(&request, nil)
		if err == nil {
			token = reply.JWT
		}
		return err
	})
	return token
}

// holding is the config of a node that has a token in its state folder, and the token's file.
func holding(t *testing.T, token string) (config, file string) {
	t.Helper()
	file = h.WriteFile(t, "intro_token.jwt", token)
	return fmt.Sprintf("client { state_dir = %q }", filepath.Dir(file)), file
}

// Nomad takes a token that has only just expired.
func TestDroverUnderStrictTakesOnlyNodesWithAFittingIntroduction(t *testing.T) {
	t.Parallel()
	c := h.Start(t, enforcing("strict"))
	type request = api.ACLIdentityClientIntroductionTokenRequest
	startStranger(t, c, "no-token")
	for name, token := range map[string]string{
		"no-jwt":     "nonsense",
		"other-name": introduce(t, c, request{NodeName: "n1"}),
		"other-pool": introduce(t, c, request{NodePool: "gpu"}),
		"expired":    introduce(t, c, request{TTL: time.Nanosecond}),
	} {
		config, _ := holding(t, token)
		startStranger(t, c, name, config)
	}
	config, file := holding(t, introduce(t, c, request{NodeName: "n1"}))
	node := c.AddNode("n1", config)
	h.Throughout(t, h.Settle, onlyNodeIs(c, "n1"))

	// Once it is known, it needs none.
	node.Kill()
	h.Must(t, os.RemoveAll(file))
	node.Start()
	c.Submit(h.Spec{ID: "app"}.HCL())
	c.WaitAllocs("app", "running", 1)
}

// Nomad gives the same claims, but drops a request that shows such a token as an ACL token.
func TestDroverIntroductionNamesItsNodeAndLastsNoLongerThanAllowed(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	type claims struct {
		Sub      string
		Iat, Exp int64
		Name     string `json:"nomad_node_name"`
		Pool     string `json:"nomad_node_pool"`
	}
	for request, want := range map[api.ACLIdentityClientIntroductionTokenRequest]claims{
		{}: {Sub: "node-introduction:global:default::default", Exp: 300, Pool: "default"},
		{NodeName: "n", NodePool: "gpu", TTL: time.Hour}: {Sub: "node-introduction:global:gpu:n:default", Exp: 1800, Name: "n", Pool: "gpu"},
	} {
		token := introduce(t, c.Cluster, request)
		payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
		h.Must(t, err)
		got := h.Decode[claims](t, string(payload))
		got.Iat, got.Exp = 0, got.Exp-got.Iat
		h.Equal(t, "claims", got, want)
		c.expect(403, token, "GET /v1/nodes", nil)
	}
	checkAccess(t, c.Agent,
		map[string]string{"writer": c.tokenWith(`node { policy = "write" }`), "reader": c.tokenWith(`node { policy = "read" }`), "none": ""},
		[]endpoint{{"PUT /v1/acl/identity/client-introduction-token", object{}, "writer"}})
}

func TestDroverSaysWhyANodeIsRefusedAndTakesItOnceItHasAToken(t *testing.T) {
	t.Parallel()
	c := h.Start(t, enforcing("strict"))
	create := func(args ...string) string {
		return h.Decode[struct{ JWT string }](t, h.CLI(t, c, 0, append([]string{"node", "intro", "create", "-json"}, args...)...)).JWT
	}
	first := create()
	config, file := holding(t, "\ufeff"+first+"\r\n")
	node := c.AddNode("n1", config, "")

	node.Kill()
	node.Reconfigure(`client { node_pool = "gpu" }`)
	node.Start()
	h.Await(t, "the node has said why", true, func() bool { return strings.Contains(node.Log(), "its token is for pool") })
	pool := func() string {
		return h.ReadNode(t, c, node.NodeID).NodePool
	}
	h.Equal(t, "pool", pool(), "default")
	h.Must(t, os.WriteFile(file, []byte(create("-node-pool", "gpu")), 0o600))
	h.Await(t, "pool", "gpu", pool)
	h.Equal(t, "a log shows the token", strings.Contains(node.Log()+c.Log(), first), false)
}

func TestDroverWarnsOfANodeWithNoIntroductionUnlessToldNotTo(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]bool{"": true, enforcing("none"): false} {
		c := h.Start(t, config)
		c.AddNode("n1")
		h.Equal(t, "warned with "+config, strings.Contains(c.Log(), "without a valid introduction token"), want)
	}
}
