package consul

import (
	"maps"
	"slices"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/consul/consultest"
)

func clientOf(t *testing.T, fake *consultest.Server) *Client {
	t.Helper()
	client, err := NewClient(fake.Settings())
	assert.NoError(t, err)
	return client
}

func TestProxiesAreSentToTheGRPCPortThatTheNodeReports(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		plain, secure      int
		ssl                bool
		ca, configured     string
		attribute, address string
	}{
		"plain text":              {8502, 8503, false, "", "", "8502", "127.0.0.1:8502"},
		"TLS":                     {8502, 8503, true, "", "", "8503", "https://127.0.0.1:8503"},
		"TLS for gRPC alone":      {-1, 8503, false, "ca.pem", "", "8503", "https://127.0.0.1:8503"},
		"TLS for HTTP alone":      {9502, -1, true, "", "", "9502", "127.0.0.1:9502"},
		"before 1.14":             {9502, 0, true, "", "", "9502", "127.0.0.1:9502"},
		"off":                     {-1, -1, false, "", "", "-1", "127.0.0.1:8502"},
		"an address":              {8502, 8503, true, "", "localhost:1", "8503", "localhost:1"},
		"an address with a CA":    {8502, 8503, true, "ca.pem", "localhost:1", "8503", "https://localhost:1"},
		"a socket, and also a CA": {8502, 8503, true, "ca.pem", "unix:///grpc", "8503", "unix:///grpc"},
	} {
		fake := consultest.New(t)
		fake.SetSelf("DebugConfig", "GRPCPort", c.plain)
		fake.SetSelf("DebugConfig", "GRPCTLSPort", c.secure)
		client := clientOf(t, fake) // before ssl is set, since the fake has no certificate
		client.Settings.SSL, client.Settings.GRPCCAFile, client.Settings.GRPCAddress = c.ssl, c.ca, c.configured
		attributes, err := client.Attributes(t.Context())
		assert.Equal(t, name, err, nil)
		address, err := client.GRPCAddress(t.Context())
		assert.Equal(t, name, err, nil)
		assert.Equal(t, name, []string{attributes["consul.grpc"], address}, []string{c.attribute, c.address})
	}
}

func TestALoginEndsTheTokenThatItReplaces(t *testing.T) {
	t.Parallel()
	fake := consultest.New(t)
	client, token := clientOf(t, fake), "one that is gone"
	for range 2 {
		var err error
		token, err = client.Login(t.Context(), "method", "a.b.c", token)
		assert.NoError(t, err)
		assert.Equal(t, "tokens", slices.Collect(maps.Keys(fake.Logins())), []string{token})
	}
}
