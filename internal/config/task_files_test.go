package config

import (
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
)

func TestTemplateAndArtifactSettings(t *testing.T) {
	resolved := func(text string) (*Config, error) {
		c := mustLoad(t, "data_dir = \"/d\"\nbind_addr = \"127.0.0.1\"\nclient {\n enabled = true\n servers = [\"127.0.0.1\"]\n"+text+"\n}")
		return c, c.Resolve()
	}
	c, err := resolved(`template { function_blacklist = [], wait { min = "1s" } }
artifact { http_max_size = "3GB" }`)
	assert.NoError(t, err)
	assert.Equal(t, "denied functions", len(c.Client.Template.FunctionDenylist), 0)
	assert.Equal(t, "wait", c.Client.Template.Wait, Wait{Min: time.Second, Max: 4 * time.Minute})
	assert.Equal(t, "size", c.Client.Artifact.HTTPMaxSize, 3e9)

	_, err = resolved(`template { wait { min = "2s", max = "1s" } }`)
	assert.ErrorContains(t, err, "client.template.wait.min must not be more than max")
}
