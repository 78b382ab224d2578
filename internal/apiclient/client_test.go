package apiclient

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

// echo answers with what it was asked.
var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	user, password, _ := r.BasicAuth()
	w.Header().Set("X-Nomad-Index", "7")
	_ = json.NewEncoder(w).Encode(strings.TrimSpace(fmt.Sprintln(r.RequestURI, r.Header.Get("X-Nomad-Token"), user, password)))
})

func ask(t *testing.T, c *Client) (answer string, err error) {
	_, err = c.Do(t.Context(), http.MethodGet, "/v1/jobs", nil, nil, &answer)
	return answer, err
}

func TestRequestCarriesTheSettings(t *testing.T) {
	server := httptest.NewServer(echo)
	defer server.Close()
	c := &Client{Address: server.URL + "/proxy/", Region: "eu", Namespace: "shop", Token: "token", BasicAuth: "ada:a:b"}
	var got string
	reply, err := c.Do(t.Context(), http.MethodGet, "/v1/job/a%2Fb", url.Values{"namespace": {"*"}, "prefix": {""}}, nil, &got)
	if want := "/proxy/v1/job/a%2Fb?namespace=%2A&region=eu token ada a:b"; err != nil || got != want || reply.Index != 7 {
		t.Errorf("got %q, %+v, %v; want %q at index 7", got, reply, err, want)
	}
}

func TestUnixSocket(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	listener, err := net.Listen("unix", "api.sock")
	assert.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: echo}}
	server.Start()
	defer server.Close()
	if got, err := ask(t, &Client{Address: "unix://api.sock"}); err != nil || !strings.HasPrefix(got, "/v1/jobs") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTLSTrustsOnlyWhatItIsToldTo(t *testing.T) {
	server := httptest.NewTLSServer(echo)
	defer server.Close()
	dir := t.TempDir()
	ca := filepath.Join(dir, "ca.pem")
	assert.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	for settings, trusted := range map[TLS]bool{
		{}: false, {CACert: ca}: true, {CAPath: dir}: true, {SkipVerify: true}: true,
		{CACert: ca, ServerName: "other.test"}: false, {CACert: ca, ClientCert: ca}: false,
	} {
		if _, err := ask(t, &Client{Address: server.URL, TLS: settings}); (err == nil) != trusted {
			t.Errorf("%+v: got %v, want trusted: %v", settings, err, trusted)
		}
	}
}

func TestErrorsTellARefusalFromAnAbsentAgent(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	c := &Client{Address: strings.Replace(server.URL, "//", "//ada:secret@", 1)}
	if _, err := ask(t, c); !IsNotFound(err) {
		t.Errorf("got %v, want a 404", err)
	}
	server.Close()
	_, err := ask(t, &Client{Address: c.Address})
	if _, ok := errors.AsType[*UnreachableError](err); !ok || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, want an unreachable agent, without its password", err)
	}
}

func TestTokenDoesNotFollowARedirectElsewhere(t *testing.T) {
	other := httptest.NewServer(echo)
	defer other.Close()
	server := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	if got, err := ask(t, &Client{Address: server.URL, Token: "token"}); err == nil {
		t.Errorf("the other host was asked: %s", got)
	}
}

func TestAPortForAgentsIsNamed(t *testing.T) {
	for address, want := range map[string]bool{"http://a:4647": true, "https://a:4648/": true, "http://a:4646": false, "http://a:14647": false} {
		e, err := newEndpoint(address, TLS{}, nil)
		assert.NoError(t, err)
		assert.Equal(t, address, strings.Contains(e.explain(io.EOF).Error(), "the API's is 4646"), want)
		assert.ErrorContains(t, e.explain(x509.UnknownAuthorityError{}), "-ca-cert")
		assert.Equal(t, address+", cancelled", strings.HasSuffix(e.explain(context.Canceled).Error(), "context canceled"), true)
	}
}
