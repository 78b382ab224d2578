//go:build linux

package harness

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Open sends a request, whose headers are given as names and values in turn. The reply's
// body is left for the caller to read as it comes.
func Open(t *testing.T, agent *Agent, method, path, body string, headers ...string) *http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, agent.URL+path, strings.NewReader(body))
	Must(t, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	reply, err := (&http.Client{Timeout: Patience}).Do(request)
	Must(t, err)
	t.Cleanup(func() { _ = reply.Body.Close() })
	return reply
}

// Ask is Open for a reply that ends, and returns its status and body.
func Ask(t *testing.T, agent *Agent, method, path, body string, headers ...string) (int, string) {
	t.Helper()
	reply := Open(t, agent, method, path, body, headers...)
	text, err := ReadAll(reply.Body, nil)
	Must(t, err)
	return reply.StatusCode, text
}

// Request is Ask for the first server.
func Request(t *testing.T, c *Cluster, method, path, body string) (int, string) {
	t.Helper()
	return Ask(t, c.Agent, method, path, body)
}

// Serves returns a check that a task's own web server has this page. It soon gives up
// on a connection, since a network that is not ready may drop the packets.
func Serves(address, want string) func() error {
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	return Is("the page at "+address, func() (string, error) {
		reply, err := client.Get("http://" + address)
		if err != nil {
			return "", err
		}
		return ReadAll(reply.Body, nil)
	}, want)
}

// StatusOf is the HTTP status behind an error of the API client, or 0.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[api.UnexpectedResponseError](err); ok {
		return refusal.StatusCode()
	}
	return 0
}

// ReadAll reads and closes what a call of the API client has returned.
func ReadAll(body io.ReadCloser, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	return string(text), err
}
