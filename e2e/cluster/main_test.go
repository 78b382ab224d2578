//go:build linux

// Package cluster covers replication, failover, lost nodes, snapshots and regions.
package cluster

import (
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestMain(m *testing.M) { h.Main(m) }
