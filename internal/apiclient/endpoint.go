package apiclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/certs"
)

const connectTimeout = 10 * time.Second

// TLS says how to trust an agent at an https address, and how to prove who calls.
type TLS struct {
	CACert, CAPath        string // a PEM file, or else a folder of them
	ClientCert, ClientKey string
	ServerName            string
	SkipVerify            bool
}

// An endpoint is an address, ready to be called.
type endpoint struct {
	client    *http.Client
	base      string
	shown     string // without a password
	basicAuth string
}

func newEndpoint(address string, settings TLS, dial func(context.Context) (net.Conn, error)) (*endpoint, error) {
	target, err := url.Parse(address)
	valid := err == nil && (target.Scheme == "unix" || (target.Scheme == "http" || target.Scheme == "https") && target.Host != "")
	if !valid {
		// The address is not repeated, since it may hold a password.
		return nil, errors.New("the agent's address (-address or NOMAD_ADDR) must be a URL, such as http://127.0.0.1:4646, https://host:4646 or unix:///path/to/socket")
	}
	dialer := &net.Dialer{Timeout: connectTimeout}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, TLSHandshakeTimeout: connectTimeout}
	e := &endpoint{client: &http.Client{Transport: transport, CheckRedirect: stayOnHost}}
	if user := target.User; user != nil {
		password, _ := user.Password()
		e.basicAuth, target.User = user.Username()+":"+password, nil
	}
	e.shown = target.String()
	e.base = strings.TrimRight(e.shown, "/")

	switch {
	case dial != nil:
		e.base, e.shown, transport.Proxy = "http://server", "a server", nil
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
	case target.Scheme == "unix":
		e.base, transport.Proxy = "http://localhost", nil
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "unix", target.Host+target.Path)
		}
	case target.Scheme == "https":
		transport.TLSClientConfig, err = settings.config()
	}
	return e, err
}

// stayOnHost keeps the token from going to a host that the user did not name.
func stayOnHost(next *http.Request, before []*http.Request) error {
	if first := before[0]; next.URL.Host != first.URL.Host || next.URL.Scheme != first.URL.Scheme || next.Method != first.Method || len(before) > 5 {
		return fmt.Errorf("redirected to %s://%s%s; if the agent is there, give that address", next.URL.Scheme, next.URL.Host, next.URL.Path)
	}
	return nil
}

func (e *endpoint) explain(err error) error {
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return &UnreachableError{e.shown, dial.Err}
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return fmt.Errorf("calling %s: %w%s", e.shown, err, cmp.Or(tlsAdvice(err), e.portAdvice(err)))
}

func (e *endpoint) portAdvice(err error) string {
	if !errors.Is(err, context.Canceled) && (strings.HasSuffix(e.base, ":4647") || strings.HasSuffix(e.base, ":4648")) {
		return "; that port is usually for other agents, and the API's is 4646"
	}
	return ""
}

func tlsAdvice(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "; name its CA with -ca-cert or NOMAD_CACERT"
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "; give one of the certificate's names with -tls-server-name or NOMAD_TLS_SERVER_NAME"
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return "; the agent may want a certificate of its CA: give one with -client-cert and -client-key (NOMAD_CLIENT_CERT, NOMAD_CLIENT_KEY)"
	}
	return ""
}

func (t TLS) config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName, InsecureSkipVerify: t.SkipVerify}
	if (t.ClientCert == "") != (t.ClientKey == "") {
		return nil, errors.New("-client-cert (NOMAD_CLIENT_CERT) and -client-key (NOMAD_CLIENT_KEY) must be given together")
	}
	if t.ClientCert != "" {
		pair, err := certs.ReadPair(t.ClientCert, t.ClientKey)
		if err != nil {
			return nil, fmt.Errorf("reading the client certificate: %w", err)
		}
		// It is shown even if the agent asks for another CA's, so that the refusal says what is wrong.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	var err error
	config.RootCAs, err = t.authorities()
	return config, err
}

// authorities returns nil for the system's own.
func (t TLS) authorities() (*x509.CertPool, error) {
	source, files := t.CACert, []string{t.CACert}
	if source == "" {
		if t.CAPath == "" {
			return nil, nil
		}
		entries, err := os.ReadDir(t.CAPath)
		if err != nil {
			return nil, fmt.Errorf("reading CA certificates: %w", err)
		}
		source, files = t.CAPath, nil
		for _, entry := range entries {
			path := filepath.Join(t.CAPath, entry.Name())
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				files = append(files, path)
			}
		}
	}
	pool, found := x509.NewCertPool(), false
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("reading CA certificates: %w", err)
		}
		found = pool.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(text), "\ufeff"))) || found
	}
	if !found {
		return nil, fmt.Errorf("%s holds no PEM certificate", source)
	}
	return pool, nil
}
