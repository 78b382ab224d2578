//go:build linux

package tasks

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestNodeMetaSteersPlacementAndSurvivesACrash(t *testing.T) {
	t.Parallel()
	c, node := oneNode(t, `client { meta = { rack = "r1", tier = "gold", owner = "ops" } }`)
	other := c.AddNode("n2")
	placementFailure(t, c, job("service", "picky", "constraint {\n attribute = \"${meta.disk.kind}\"\n value = \"ssd\"\n}",
		task("t", "echo $RACK"+idle, `env { RACK = "${meta.rack}" }`)))

	h.CLI(t, c, 0, "node", "meta", "apply", "-node-id", node.NodeID[:8], "-unset", "tier,absent", "rack=r=9", "disk.kind=ssd", "brief=1")
	newAlloc(t, c, "picky").wait("running").waitOutput("t", "r=9\n")
	_, err := other.API.Nodes().Meta().Apply(&api.NodeMetaApplyRequest{NodeID: node.NodeID, Meta: map[string]*string{"brief": nil}}, nil)
	h.Must(t, err)
	for _, bad := range []map[string]*string{{}, {"fine": new("1"), "no/slash": new("x")}, {"huge": new(strings.Repeat("x", 300<<10))}} {
		_, err := c.API.Nodes().Meta().Apply(&api.NodeMetaApplyRequest{NodeID: node.NodeID, Meta: bad}, nil)
		h.Equal(t, "status of a refusal", h.StatusOf(err), 400)
	}

	node.Kill()
	node.Start()
	meta, err := node.API.Nodes().Meta().Read("", nil)
	h.Must(t, err)
	h.Equal(t, "dynamic", meta.Dynamic, map[string]*string{"rack": new("r=9"), "tier": nil, "disk.kind": new("ssd")})
	h.Equal(t, "static", meta.Static["tier"], "gold")
	h.Equal(t, "effective", []string{meta.Meta["rack"], meta.Meta["tier"], meta.Meta["owner"]}, []string{"r=9", "", "ops"})
	h.Await(t, "known to the server", meta.Meta, func() map[string]string {
		return h.ReadNode(t, c, node.NodeID).Meta
	})
	out, _ := node.CLI("node", "meta", "read")
	h.Mentions(t, out, "Dynamic Meta", "<unset>", "gold")
	h.Mentions(t, h.CLI(t, c, 1, "node", "meta", "read"), "node_id")
}
