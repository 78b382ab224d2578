//go:build linux

package operator

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestAgentsReportTheirConfigurationMembersAndHealth(t *testing.T) {
	t.Parallel()
	c := h.Start(t, "region = \"europe\"\ndatacenter = \"east\"")
	node := c.AddNode("n1", "region = \"europe\"\ndatacenter = \"west\"")
	type enabled struct{ Enabled bool }
	type config struct {
		Region, Datacenter, NodeName string
		Server, Client               enabled
	}

	server, err := c.API.Agent().Self()
	h.Must(t, err)
	h.Equal(t, "server", h.Decode[config](t, encode(t, server.Config)), config{"europe", "east", "server-1", enabled{true}, enabled{false}})
	h.Equal(t, "leader", server.Stats["nomad"]["leader"], "true")
	client, err := node.API.Agent().Self()
	h.Must(t, err)
	h.Equal(t, "client", h.Decode[config](t, encode(t, client.Config)), config{"europe", "west", "n1", enabled{false}, enabled{true}})
	h.Equal(t, "node ID", client.Stats["client"]["node_id"], node.NodeID)

	for agent, role := range map[*h.Agent]string{c.Agent: "server", node: "client"} {
		reply, err := agent.API.Agent().Members()
		h.Must(t, err)
		var members []string
		for _, m := range reply.Members {
			members = append(members, fmt.Sprintf("%s %s:%d %s %s/%s", m.Name, m.Addr, m.Port, m.Status, m.Tags["region"], m.Tags["dc"]))
		}
		h.Equal(t, "members known to the "+role, members, []string{"server-1.europe " + c.Gossip + " alive europe/east"})

		status, body := get(t, agent, "/v1/agent/health")
		h.Equal(t, "status of the health of the "+role, status, 200)
		h.Equal(t, "health", h.Decode[map[string]struct{ Ok bool }](t, body), map[string]struct{ Ok bool }{role: {true}})
	}

	leaderless := h.NewAgent(t, "lonely", "server {\n enabled = true\n bootstrap_expect = 3\n}")
	status, body := get(t, leaderless, "/v1/agent/health")
	h.Equal(t, "status without a leader", status, 500)
	h.Equal(t, "healthy without a leader", h.Decode[api.AgentHealthResponse](t, body).Server.Ok, false)
}

func TestDynamicNodeMetaOverridesTheConfigAndSteersPlacement(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	node := c.AddNode("n1", `client { meta = { rack = "r1", tier = "gold", owner = "ops" } }`)
	eval := c.WaitEval(c.Submit(h.Spec{ID: "train", Job: constraint("${meta.gpu}", "yes")}.HCL()).EvalID)
	h.Equal(t, "groups that failed", len(eval.FailedTGAllocs), 1)
	// A node adds keys of its own, which these values leave out.
	values := func(meta map[string]string) []string {
		return []string{meta["rack"], meta["tier"], meta["owner"], meta["gpu"]}
	}

	h.CLI(t, c, 0, "node", "meta", "apply", "-node-id", node.NodeID, "-unset", "tier", "rack=r9", "gpu=yes")
	meta, err := node.API.Nodes().Meta().Read("", nil)
	h.Must(t, err)
	h.Equal(t, "static", values(meta.Static), []string{"r1", "gold", "ops", ""})
	h.Equal(t, "dynamic", meta.Dynamic, map[string]*string{"rack": new("r9"), "tier": nil, "gpu": new("yes")})
	h.Equal(t, "effective", values(meta.Meta), []string{"r9", "", "ops", "yes"})

	c.WaitAllocs("train", "running", 1)
	registered := h.ReadNode(t, c, node.NodeID)
	h.Equal(t, "known to the server", registered.Meta, meta.Meta)

	_, err = c.API.Nodes().Meta().Apply(&api.NodeMetaApplyRequest{NodeID: node.NodeID, Meta: map[string]*string{"no/slash": new("x")}}, nil)
	h.Equal(t, "status for an invalid key", h.StatusOf(err), 400)
}
