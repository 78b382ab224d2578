package config

import (
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

func TestFaultyAuditAndTelemetrySettingsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`audit { enabled = true, sink "a" { delivery_guarantee = "enforce" } }`: "audit.sink.a.delivery_guarantee must be one of enforced, best-effort",
		`audit { enabled = true, sink "a" { mode = "rw" } }`:                    "audit.sink.a.mode must be permissions",
		`audit { enabled = true, sink "a" { path = "audit.log" } }`:             "must be an absolute path",
		`audit { enabled = true, sink "a" {}, sink "b" {} }`:                    "audit.sink may be given once",
		`audit { enabled = true, filter "f" { stages = ["Received"] } }`:        "audit.filter.f.stages must be one of",
		`telemetry { prefix_filter = ["nomad.raft"] }`:                          "must begin with + to allow",
		`telemetry { statsd_address = "localhost" }`:                            "telemetry.statsd_address must be host:port",
		`syslog_facility = "LOCAL9"`:                                            "syslog_facility must be one of",
	} {
		assert.ErrorContains(t, mustLoad(t, text).Resolve(), want)
	}
}
