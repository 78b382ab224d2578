// Package apiclient calls an agent's HTTP API.
package apiclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
)

// DefaultAddress is where an agent listens unless it is told otherwise.
const DefaultAddress = "http://127.0.0.1:4646"

const maxErrorSize = 1 << 20

// Client calls one agent. Address and TLS are read once, at the first request.
type Client struct {
	Address   string // http://, https:// or unix://
	Region    string
	Namespace string
	Token     string
	BasicAuth string // user or user:password
	TLS       TLS
	Header    http.Header // added to every request
	// Connect, if set, makes the connections in place of Address, as an agent does to its servers.
	Connect func(context.Context) (net.Conn, error)

	once     sync.Once
	endpoint *endpoint
	err      error
}

// Reply is what a response says besides its body.
type Reply struct {
	Index     uint64 // for the next blocking query
	NextToken string // of the next page, if there is one
}

// StatusError is an agent's refusal.
type StatusError struct {
	Code    int
	Message string
	Index   uint64 // to wait for a change from, if the agent gave one
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s (HTTP %d)", cmp.Or(e.Message, http.StatusText(e.Code)), e.Code)
}

// IsNotFound reports whether the agent said that there is no such thing.
func IsNotFound(err error) bool { return StatusOf(err) == http.StatusNotFound }

// StatusOf is the HTTP status of an agent's refusal, or else 0.
func StatusOf(err error) int {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Code
	}
	return 0
}

// UnreachableError says that no connection could be made, so nothing was sent.
type UnreachableError struct {
	Address string
	Cause   error
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("no agent answers at %s: %v", e.Address, e.Cause)
}

func (e *UnreachableError) Unwrap() error { return e.Cause }

// Do sends in as JSON, unless it is a reader, and decodes the answer into out. Either may be nil. The path must be escaped already.
func (c *Client) Do(ctx context.Context, method, path string, query url.Values, in, out any) (Reply, error) {
	response, err := c.send(ctx, method, path, query, in)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	reply := Reply{NextToken: response.Header.Get("X-Nomad-NextToken")}
	reply.Index, _ = strconv.ParseUint(response.Header.Get("X-Nomad-Index"), 10, 64) // not every route has one
	body, err := io.ReadAll(response.Body)
	if err == nil && out != nil {
		err = json.Unmarshal(body, out)
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("%w; it is not JSON, so see that the address is an agent's, without a path such as /ui", err)
	}
	if err != nil {
		return reply, fmt.Errorf("reading the answer of %s to %s: %w", c.endpoint.shown, path, err)
	}
	return reply, nil
}

// Close ends the connections that are not in use.
func (c *Client) Close() {
	if c.endpoint != nil {
		c.endpoint.client.CloseIdleConnections()
	}
}

// Stream returns the body of a GET as it arrives.
func (c *Client) Stream(ctx context.Context, path string, query url.Values) (io.ReadCloser, error) {
	response, err := c.Open(ctx, path, query)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// Open is Stream for a caller who also needs the headers.
func (c *Client) Open(ctx context.Context, path string, query url.Values) (*http.Response, error) {
	return c.send(ctx, http.MethodGet, path, query, nil)
}

func (c *Client) newRequest(ctx context.Context, method, path string, query url.Values, in any) (*http.Request, error) {
	c.once.Do(func() { c.endpoint, c.err = newEndpoint(cmp.Or(c.Address, DefaultAddress), c.TLS, c.Connect) })
	if c.err != nil {
		return nil, c.err
	}
	body, isStream := in.(io.Reader)
	if in != nil && !isStream {
		text, err := json.Marshal(in)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(text)
	}
	all := url.Values{"region": {c.Region}, "namespace": {c.Namespace}}
	maps.Copy(all, query)
	maps.DeleteFunc(all, func(key string, _ []string) bool { return all.Get(key) == "" })
	request, err := http.NewRequestWithContext(ctx, method, c.endpoint.base+path+"?"+all.Encode(), body)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, c.Header)
	if c.Token != "" {
		request.Header.Set("X-Nomad-Token", c.Token)
	}
	if auth := cmp.Or(c.endpoint.basicAuth, c.BasicAuth); auth != "" {
		user, password, _ := strings.Cut(auth, ":")
		request.SetBasicAuth(user, password)
	}
	return request, nil
}

func (c *Client) send(ctx context.Context, method, path string, query url.Values, in any) (*http.Response, error) {
	request, err := c.newRequest(ctx, method, path, query, in)
	if err != nil {
		return nil, err
	}
	response, err := c.Exchange(request)
	if err == nil && response.StatusCode/100 != 2 {
		return nil, refusal(response)
	}
	return response, err
}

func refusal(response *http.Response) error {
	defer response.Body.Close()
	message, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorSize)) // the status says enough without it
	index, _ := strconv.ParseUint(response.Header.Get("X-Nomad-Index"), 10, 64)
	return &StatusError{response.StatusCode, strings.TrimSpace(string(message)), index}
}

// Request builds a request with the client's token, region and namespace, for the caller to change and pass to [Client.Exchange].
func (c *Client) Request(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	return c.newRequest(ctx, method, path, nil, body)
}

// Exchange sends a request, and returns the answer whatever its status.
func (c *Client) Exchange(request *http.Request) (*http.Response, error) {
	response, err := c.endpoint.client.Do(request)
	if err != nil {
		return nil, c.endpoint.explain(err)
	}
	return response, nil
}
