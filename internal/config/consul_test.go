package config

import (
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

func TestConsulSettingsWinOverItsEnvironment(t *testing.T) {
	t.Setenv("CONSUL_HTTP_ADDR", "https://consul.example:8501")
	t.Setenv("CONSUL_HTTP_TOKEN_FILE", "")
	t.Setenv("CONSUL_HTTP_TOKEN", "outer")
	t.Setenv("CONSUL_HTTP_SSL_VERIFY", "false")
	c := mustResolve(t, "").Consul
	assert.Equal(t, "from the environment", []any{c.Address, c.SSL, c.VerifySSL, c.Token}, []any{"consul.example:8501", true, false, "outer"})
	c = mustResolve(t, `consul { name = "default", address = "unix:///run/c", token = "own", verify_ssl = true }`).Consul
	assert.Equal(t, "from the file", []any{c.Address, c.VerifySSL, c.Token}, []any{"unix:///run/c", true, "own"})
}

func TestFaultyConsulSettingsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`consul { address = "ftp://c" }`:          "consul.address must be HOST:PORT",
		`consul { fallback = "nomad" }`:           `consul.fallback must be "builtin"`,
		`consul { cert_file = "c.pem" }`:          "must be set together",
		`consul { task_identity { ttl = "1h" } }`: "consul.task_identity needs the audience",
	} {
		_, err := resolve(t, text)
		assert.ErrorContains(t, err, want)
	}
	assert.ErrorContains(t, Default().merge("1.hcl", []byte("consul { name = \"other\" }\nconsul { name = \"default\" }")), `1.hcl:1: consul.name must be "default"`)
}
