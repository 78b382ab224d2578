//go:build linux

package security

import (
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestCommandsManagePoliciesRolesAndTokens(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.cli("acl policy apply", "-description=Reads", "jobs", h.WriteFile(t, "jobs.hcl", namespaceRule("default", "read")))
	c.cli("acl policy apply", "-namespace=default", "-job=app", "nodes", h.WriteFile(t, "nodes.hcl", `node { policy = "read" }`))
	h.Mentions(t, c.cli("acl policy list"), "jobs", "Reads", "nodes")
	h.Mentions(t, c.cli("acl policy info", "nodes"), "Associated Workload", "app", `node { policy = "read" }`)

	role := h.Decode[api.ACLRole](t, c.cli("acl role create", "-json", "-name=ops", "-policy=jobs"))
	h.Mentions(t, c.cli("acl role update", "-name=sre", "-policy=nodes", role.ID), "jobs,nodes")
	h.Mentions(t, c.cli("acl role info", "-by-name", "sre"), role.ID)
	h.Mentions(t, c.cli("acl role list"), role.ID)
	token := h.Decode[*api.ACLToken](t, c.cli("acl token create", "-json", "-name=ci", "-role-name=sre", "-ttl=1h"))
	c.expect(http.StatusOK, token.SecretID, "GET /v1/nodes", nil)
	h.Mentions(t, h.CLI(t, c.Cluster, 0, "acl", "token", "self", "-token", token.SecretID), token.AccessorID, "sre")
	c.cli("acl role update", "-no-merge", "-name=sre", "-policy=jobs", role.ID)
	c.expect(http.StatusForbidden, token.SecretID, "GET /v1/nodes", nil)

	c.cli("acl token update", "-policy=nodes", token.AccessorID)
	h.Mentions(t, c.cli("acl token info", token.AccessorID), "Name         = ci", "[nodes]", "sre")
	h.Mentions(t, h.CLI(t, c.Cluster, 0, "acl", "policy", "self", "-token", token.SecretID), "jobs", "nodes")
	c.cli("acl role delete", role.ID)
	c.cli("acl policy delete", "nodes")
	c.expect(http.StatusForbidden, token.SecretID, "GET /v1/nodes", nil)
	c.cli("acl token delete", token.AccessorID)
	h.Equal(t, "the token is listed", strings.Contains(c.cli("acl token list"), token.AccessorID), false)
}

func TestNamespaceFileLimitsItsJobs(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.cli("namespace apply", h.WriteFile(t, "shop.hcl", `
name = "shop"
capabilities { disabled_task_drivers = ["raw_exec"] }
meta { owner = "ada" }`))
	c.cli("namespace apply", "-description=Orders", "shop")
	h.Mentions(t, c.cli("namespace status", "sh"), "Orders", "raw_exec", "ada")
	h.Mentions(t, c.cli("namespace inspect", "shop"), `"owner": "ada"`)
	_, _, err := c.API.Jobs().Register(c.Parse(scriptJob("shop", "app", "true")), nil)
	if err == nil || !strings.Contains(err.Error(), `used task driver "raw_exec" is not allowed in namespace`) {
		t.Errorf("a job with a disabled driver got %v", err)
	}
	c.cli("namespace delete", "shop")
	h.Equal(t, "the namespace is listed", strings.Contains(c.cli("namespace list"), "shop"), false)
}

func TestTokenOfOneNamespaceIsEnoughForEverydayCommands(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.addNode()
	c.addNamespaces("shop")
	token := c.tokenWith(namespaceRule("shop", "write"))
	run := func(name string, args ...string) string {
		t.Helper()
		return h.CLI(t, c.Cluster, 0, append(append(strings.Fields(name), "-token", token, "-namespace=shop"), args...)...)
	}
	file := h.WriteFile(t, "app.hcl", h.Spec{ID: "app", Script: "echo hello; exec sleep 600"}.HCL())
	run("job validate", file)
	run("job run", file)
	id := c.waitRunning("shop", "app").ID
	run("job plan", file)
	h.Mentions(t, run("job status", "app"), "running")
	h.Mentions(t, run("alloc status", "-stats", id[:8]), "running")
	h.Await(t, "logs", "hello\n", func() string { return run("alloc logs", "-stdout", id[:8]) })
	run("alloc restart", id[:8])
	run("job stop", "-purge", "app")
}

func TestJobNeedsTheRightToItsVolumes(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	job := func(readOnly string) object {
		return object{"Job": c.Parse(h.Spec{ID: "app", Group: "volume \"v\" {\ntype = \"host\"\nsource = \"db\"\nread_only = " + readOnly + "\n}"}.HCL())}
	}
	write := namespaceRule("default", "write")
	checkAccess(t, c.Agent, map[string]string{
		"none": c.tokenWith(write), "read": c.tokenWith(write, `host_volume "d*" { policy = "read" }`), "write": c.tokenWith(write, `host_volume "db" { policy = "write" }`),
	}, []endpoint{{"PUT /v1/jobs", job("true"), "read write"}, {"PUT /v1/jobs", job("false"), "write"}})
	c.expect(http.StatusForbidden, c.tokenWith(write), "PUT /v1/job/app/revert", object{"JobID": "app", "JobVersion": 0})
}

func TestDroverHoldsANamespaceToItsNodePools(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	for _, pool := range []string{"shop", "shop-gpu"} {
		c.expect(http.StatusOK, c.root, "PUT /v1/node/pool/"+pool, nil)
	}
	c.cli("namespace apply", h.WriteFile(t, "shop.hcl", `name = "shop"
node_pool_config { default = "shop", allowed = ["shop-*"] }`))
	c.Submit(idleJob("shop", "app", 0))
	job, _, err := c.API.Jobs().Info("app", in("shop"))
	h.Must(t, err)
	h.Equal(t, "pool", *job.NodePool, "shop")
	for pool, want := range map[string]int{"shop-gpu": http.StatusOK, "default": http.StatusBadRequest} {
		c.expect(want, c.root, "PUT /v1/jobs", object{"Job": c.Parse(idleJob("shop", "app", 0, `node_pool = "`+pool+`"`))})
	}
}
