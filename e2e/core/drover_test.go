//go:build linux

package core

// These tests are of what Drover adds, so they fail on Nomad.

import (
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverNodeGivesBothVersions(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	node := h.ReadNode(t, c, c.Nodes[0].NodeID)
	h.Equal(t, "nomad.version", node.Attributes["nomad.version"], "1.11.3")
	own := node.Attributes["drover.version"]
	if own == "" {
		t.Fatal("drover.version is not set")
	}
	h.Mentions(t, h.CLI(t, c, 0, "version"), own)
}

func TestDroverWarnsOfABlockThatHasNoEffect(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	h.Equal(t, "warnings for a plain job", c.Submit(h.Spec{ID: "plain", Type: "batch"}.HCL()).Warnings, "")

	job := h.Spec{ID: "web", Type: "batch", Group: "service {\n name = \"web\"\n provider = \"nomad\"\n enable_tag_override = true\n}"}.HCL()
	h.Mentions(t, c.Submit(job).Warnings, "enable_tag_override")
	h.Equal(t, "stored service", h.ReadJob(t, c, "web").TaskGroups[0].Services[0].Name, "web")
	h.Mentions(t, h.CLI(t, c, 0, "job", "run", "-detach", h.WriteFile(t, "web.hcl", job)), "warning", "enable_tag_override")
}
