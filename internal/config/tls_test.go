package config

import (
	"crypto/tls"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

const pemFiles = `tls { ca_file = "/ca", cert_file = "/cert", key_file = "/key", verify_server_hostname = true }`

func TestTLSVersionsAndSuites(t *testing.T) {
	c := mustResolve(t, pemFiles, `tls {
  rpc = true, tls_min_version = "tls13"
  tls_cipher_suites = "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305, TLS_RSA_WITH_RC4_128_SHA"
}`)
	assert.Equal(t, "version", c.TLS.MinVersion, tls.VersionTLS13)
	assert.Equal(t, "suites", c.TLS.CipherSuites, []uint16{tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256})
	assert.Equal(t, "warned of RC4", strings.Contains(strings.Join(c.Warnings, ""), "TLS_RSA_WITH_RC4_128_SHA"), true)

	_, err := resolve(t, pemFiles, `tls { rpc = true, tls_min_version = "ssl3", tls_cipher_suites = "ROT13" }`)
	assert.ErrorContains(t, err, "tls.tls_min_version must be one of")
	assert.ErrorContains(t, err, `"ROT13", which is no cipher suite`)
}

func TestExposureNamesWhatIsOpenAndWhatItLacks(t *testing.T) {
	const everywhere = `
bind_addr = "0.0.0.0"
advertise { http = "127.0.0.1", rpc = "127.0.0.1", serf = "127.0.0.1" }
server { encrypt = "MDEyMzQ1Njc4OWFiY2RlZg==" }`
	assert.Equal(t, "on loopback", mustResolve(t).Exposure(), "")
	for _, tc := range []struct {
		tls  string
		acl  bool
		want string
	}{
		{"", false, "on 0.0.0.0:4646 and 0.0.0.0:4647, without ACLs (acl.enabled) or TLS for users (tls.http) or TLS between agents (tls.rpc),"},
		{"tls { http = true }", true, "on 0.0.0.0:4647, without TLS between agents (tls.rpc),"},
		{"tls { http = true, rpc = true }", false, "without ACLs (acl.enabled),"},
		{`tls { http = true, rpc = true }, server { encrypt = "" }`, true, "on 0.0.0.0:4648, without a key for gossip (server.encrypt),"},
		{"tls { http = true, rpc = true }", true, ""},
	} {
		c := mustResolve(t, everywhere, pemFiles, tc.tls)
		c.ACL.Enabled = tc.acl
		if got := c.Exposure(); !strings.Contains(got, tc.want) || tc.want == "" && got != "" {
			t.Errorf("%q, ACLs %t: got %q, want %q", tc.tls, tc.acl, got, tc.want)
		}
	}
}
