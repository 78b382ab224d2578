package link_test

import (
	"context"
	"crypto/x509/pkix"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/certs"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/link"
)

func authority(t *testing.T) certs.Pair {
	ca, err := certs.NewAuthority(pkix.Name{CommonName: "CA"}, 1, nil)
	assert.NoError(t, err)
	return ca
}

// settings trusts one CA, and shows a certificate that it or another has signed.
func settings(t *testing.T, trusted, signer certs.Pair, name string) config.TLS {
	pair, err := signer.Issue(name, 1)
	assert.NoError(t, err)
	save := func(text []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		assert.NoError(t, os.WriteFile(path, append([]byte("\ufeff"), text...), 0o600))
		return path
	}
	return config.TLS{EnableRPC: true, VerifyServerHostname: true, CAFile: save(trusted.Cert), CertFile: save(pair.Cert), KeyFile: save(pair.Key)}
}

func tcpPort(t *testing.T, own config.TLS) *link.Port {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NoError(t, err)
	port := link.NewPort(listener, "", time.Minute, quiet)
	port.Trust, err = certs.NewTrust(own, "global")
	assert.NoError(t, err)
	var workers sync.WaitGroup
	t.Cleanup(workers.Wait)
	workers.Go(func() { port.Run(t.Context()) })
	return port
}

// echoPort answers each byte with "y".
func echoPort(t *testing.T, own config.TLS) *link.Port {
	port := tcpPort(t, own)
	var workers sync.WaitGroup
	t.Cleanup(workers.Wait)
	for _, kind := range []*link.Listener{port.Sessions, port.HTTP, port.Raft} {
		context.AfterFunc(t.Context(), func() { _ = kind.Close() })
		workers.Go(func() {
			for conn, err := kind.Accept(); err == nil; conn, err = kind.Accept() {
				workers.Go(func() {
					defer conn.Close()
					for _, err := conn.Read(make([]byte, 1)); err == nil; _, err = conn.Read(make([]byte, 1)) {
						_, _ = io.WriteString(conn, "y")
					}
				})
			}
		})
	}
	return port
}

// open dials a server of a region, and returns a function that gives the port's answer, or "-" if it has refused.
func open(t *testing.T, port *link.Port, own config.TLS, region string, purpose link.Purpose) (ask func() string) {
	trust, err := certs.NewTrust(own, "global")
	assert.NoError(t, err)
	conn, err := link.SecureDialer(trust).Open(link.ToRegion(t.Context(), region), port.Addr().String(), purpose)
	if err != nil {
		return func() string { return "-" }
	}
	t.Cleanup(func() { _ = conn.Close() })
	return func() string {
		answer := []byte("-")
		if _, err := conn.Write(answer); err == nil {
			_, _ = conn.Read(answer)
		}
		return string(answer)
	}
}

func TestACertificateOpensOnlyWhatItsRoleAndRegionAllow(t *testing.T) {
	ca, foreign := authority(t), authority(t)
	port := echoPort(t, settings(t, ca, ca, "server.global.nomad"))
	check := func(who string, own config.TLS, want string) {
		var answers []string
		for _, purpose := range []link.Purpose{link.ForRaft, link.ForSession, link.ForHTTP} {
			answers = append(answers, open(t, port, own, "global", purpose)())
		}
		if got := strings.Join(answers, ""); got != want {
			t.Errorf("%s on Raft, a session and HTTP: got %s, want %s", who, got, want)
		}
	}
	for name, want := range map[string]string{
		"server.global.nomad": "yyy", "client.global.nomad": "-yy", "server.east.nomad": "--y", "client.east.nomad": "---", "cli.global.nomad": "---",
	} {
		check(name, settings(t, ca, ca, name), want)
	}
	check("another CA's server", settings(t, ca, foreign, "server.global.nomad"), "---")
	check("no TLS", config.TLS{}, "---")
}

func TestOnlyAServerOfTheRegionIsTakenForOne(t *testing.T) {
	ca := authority(t)
	own := settings(t, ca, ca, "server.global.nomad")
	for name, signer := range map[string]certs.Pair{"client.global.nomad": ca, "server.east.nomad": ca, "server.global.nomad": authority(t)} {
		impostor := settings(t, ca, signer, name)
		impostor.VerifyServerHostname = false
		if got := open(t, echoPort(t, impostor), own, "", link.ForSession)(); got != "-" {
			t.Errorf("a session was opened to an impostor with a certificate for %s", name)
		}
	}
	east := settings(t, ca, ca, "server.east.nomad")
	east.VerifyServerHostname = false
	for region, want := range map[string]bool{"east": true, "west": false, "global": false} {
		if reached := open(t, echoPort(t, east), own, region, link.ForHTTP)() != "-"; reached != want {
			t.Errorf("a request for %s went to a server of east: %t", region, reached)
		}
	}
}

func TestAClusterMovesToTLSAndToANewCAWhileItRuns(t *testing.T) {
	ca, next := authority(t), authority(t)
	server, node := settings(t, ca, ca, "server.global.nomad"), settings(t, ca, ca, "client.global.nomad")
	upgrading := func(own config.TLS) config.TLS { own.RPCUpgradeMode = true; return own }
	expect := func(step string, ask func() string, want string) {
		t.Helper()
		if got := ask(); got != want {
			t.Fatalf("%s: got %s, want %s", step, got, want)
		}
	}
	port := echoPort(t, config.TLS{})
	expect("TLS to a plain server", open(t, port, node, "global", link.ForSession), "-")
	plain := open(t, port, upgrading(node), "global", link.ForSession)
	expect("upgrade mode to a plain server", plain, "y")

	assert.NoError(t, port.Trust.Reload(upgrading(server)))
	secure := open(t, port, node, "global", link.ForSession)
	expect("TLS in upgrade mode", secure, "y")
	expect("plain in upgrade mode", plain, "y")

	assert.NoError(t, port.Trust.Reload(settings(t, ca, ca, "server.global.nomad")))
	expect("plain after the upgrade", plain, "-")
	expect("TLS after a renewal", secure, "y")

	if server.KeyFile = node.KeyFile; port.Trust.Reload(server) == nil {
		t.Error("a key of another certificate was accepted")
	}
	expect("after a faulty reload", open(t, port, node, "global", link.ForSession), "y")

	assert.NoError(t, port.Trust.Reload(settings(t, next, next, "server.global.nomad")))
	expect("a certificate of the old CA", secure, "-")
}
