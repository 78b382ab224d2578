package config

import (
	"encoding/json"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/fuzztest"
)

// FuzzConfig stops short of Resolve, which looks at the machine.
func FuzzConfig(f *testing.F) {
	f.Add(sampleHCL)
	f.Add(sampleJSON)
	for text := range faultyFiles {
		f.Add(text)
	}
	f.Add(`{"client": [{"enabled": true, "meta": {"a": "b"}, "reserved": {"reserved_ports": "1-3,80"}}], "plugin": {"p": {"config": {"a": [1]}}}}`)
	f.Add("server {\n job_max_source_size = \"1MB\"\n job_gc_interval = \"5m\"\n}\nplugin \"p\" { config { a \"b\" { c = [1.5, <<X\ntext\nX\n] } } }")
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Bounded(func() {
			c, err := load(text, text)
			if err != nil {
				assert.ErrorContains(t, err, ".hcl:")
				return
			}
			if _, err := json.Marshal(c); err != nil {
				t.Errorf("an agent could not show this config: %v", err)
			}
		})
	})
}
