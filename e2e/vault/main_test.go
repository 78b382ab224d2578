//go:build linux

// Package vault covers tasks that log in to a real Vault with their workload identity.
package vault

import (
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestMain(m *testing.M) { h.Main(m) }
