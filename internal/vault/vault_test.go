package vault

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/config"
)

// The answers are those that Vault's documentation gives for version 2 of the KV engine.
func TestAReadTellsWhatIsAbsentFromWhatMayPass(t *testing.T) {
	for name, c := range map[string]struct {
		status     int
		body, want string
		passing    bool
	}{
		"a secret":          {200, `{"data": {"data": {"a": "b"}}}`, "", false},
		"none":              {404, `{"errors": []}`, "404: no secret is at kv/db", false},
		"a deleted version": {404, `{"data": {"data": null, "metadata": {"deletion_time": "2026-01-01T00:00:00Z"}}}`, "404: no secret is at kv/db", false},
		"no data/ in path":  {404, `{"warnings": ["Invalid path for a versioned K/V secrets engine."]}`, "kv/db; Invalid path for a versioned", false},
		"a proxy's page":    {404, `<html>`, "404: no secret is at kv/db", false},
		"no policy":         {403, `{"errors": ["1 error occurred:\n\t* permission denied\n\n"]}`, "403: permission denied", false},
		"a standby lags":    {412, `{"errors": ["required index state not present"]}`, "412", true},
		"a quota":           {429, `{"errors": ["rate limit quota exceeded"]}`, "429", true},
		"sealed":            {503, `{"errors": ["Vault is sealed"]}`, "503: Vault is sealed", true},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			defer server.Close()
			client, err := NewClient(&config.Vault{Enabled: true, Address: server.URL})
			assert.NoError(t, err)
			data, err := client.Read(t.Context(), Token{Secret: "s"}, "kv/db")
			if (data != nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) || Passing(err) != c.passing {
				t.Errorf("got %v, %v, passing: %v; want %q, passing: %v", data, err, Passing(err), c.want, c.passing)
			}
		})
	}
}
