//go:build linux

// Package rules covers quotas, fair shares, job dependencies and gangs.
package rules

import (
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestMain(m *testing.M) { h.Main(m) }
