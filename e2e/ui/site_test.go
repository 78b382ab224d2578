//go:build linux

package ui_test

import (
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

// site is a cluster with ACLs, whose API client holds the management token.
type site struct {
	*h.Cluster
	root string
}

func startSite(t *testing.T, config string, nodes ...string) site {
	c := h.Start(t, h.ACLsOn, config)
	root := c.Bootstrap()
	for _, name := range nodes {
		c.AddNode(name, h.ACLsOn)
	}
	return site{c, root}
}
