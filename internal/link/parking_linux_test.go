package link_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/certs"
	"github.com/drover-project/drover/internal/codec"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/model"
)

// parkedSession is a session over TCP, with a node that sends only the bytes that the test gives it.
type parkedSession struct {
	*link.Session
	port     *link.Port
	node     net.Conn
	received chan string // the names in the fingerprints
	ended    chan error
}

func frame(t *testing.T, message any) []byte {
	data, err := codec.Marshal(message)
	assert.NoError(t, err)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}

func fingerprintFrame(t *testing.T, name string) []byte {
	return frame(t, &link.FromNode{Fingerprint: &model.Fingerprint{Name: name}})
}

// park returns once Serve has, which it does only for a session that is parked or has ended.
func park(t *testing.T, server, node config.TLS) parkedSession {
	port := tcpPort(t, server)
	return parkVia(t, port.Addr().String(), port, node)
}

func parkVia(t *testing.T, address string, port *link.Port, node config.TLS) parkedSession {
	s := parkedSession{port: port, received: make(chan string, 1000), ended: make(chan error, 2)}
	trust, err := certs.NewTrust(node, "global")
	assert.NoError(t, err)
	s.node, err = link.SecureDialer(trust).Open(t.Context(), address, link.ForSession, frame(t, &link.Hello{})...)
	assert.NoError(t, err)
	t.Cleanup(func() { _ = s.node.Close() })
	conn, err := s.port.Sessions.Accept()
	assert.NoError(t, err)
	s.Session, err = link.Accept(conn, new(link.Lanes))
	assert.NoError(t, err)
	t.Cleanup(s.Close)
	s.Serve(time.Second, func(_ []model.AllocReport, fingerprint *model.Fingerprint) error {
		s.received <- fingerprint.Name
		return nil
	}, func(cause error) { s.ended <- cause })
	return s
}

func withAndWithoutTLS(t *testing.T, test func(*testing.T, parkedSession)) {
	ca := authority(t)
	t.Run("plain", func(t *testing.T) { test(t, park(t, config.TLS{}, config.TLS{})) })
	t.Run("TLS", func(t *testing.T) {
		test(t, park(t, settings(t, ca, ca, "server.global.nomad"), settings(t, ca, ca, "client.global.nomad")))
	})
}

func TestAParkedSessionGetsEveryMessageHoweverItIsCutUp(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, s parkedSession) {
		// Some of these end just where a buffer does, with the next message left in the one below.
		for size := range 700 {
			names := []string{strings.Repeat("a", size), "b", strings.Repeat("c", size*size%40_000)}
			var stream []byte
			for _, name := range names {
				stream = append(stream, fingerprintFrame(t, name)...)
			}
			cut := size % 2 * (size % len(stream))
			for _, part := range [][]byte{stream[:cut], stream[cut:]} {
				_, err := s.node.Write(part)
				assert.NoError(t, err)
			}
			for _, want := range names {
				if got := assert.Receive(t, s.received); got != want {
					t.Fatalf("got a name of %d bytes, want %d", len(got), len(want))
				}
			}
		}
	})
}

// trickle passes one connection on to an address, a byte at a time on the way there.
func trickle(t *testing.T, address string) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	assert.NoError(t, err)
	to, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	assert.NoError(t, err)
	t.Cleanup(func() { _, _ = listener.Close(), to.Close() })
	go func() {
		if from, err := listener.Accept(); err == nil {
			defer from.Close()
			go func() { _, _ = io.Copy(from, to) }()
			_, _ = io.Copy(to, iotest.OneByteReader(from)) // both end when the test closes the connections
		}
	}()
	return listener.Addr().String()
}

func TestASessionCanBeParkedAmidARecordOfTLS(t *testing.T) {
	ca := authority(t)
	port := tcpPort(t, settings(t, ca, ca, "server.global.nomad"))
	s := parkVia(t, trickle(t, port.Addr().String()), port, settings(t, ca, ca, "client.global.nomad"))
	const messages = 200
	for i := range messages {
		_, err := s.node.Write(fingerprintFrame(t, fmt.Sprint(i)))
		assert.NoError(t, err)
	}
	for i := range messages {
		if got := assert.Receive(t, s.received); got != fmt.Sprint(i) {
			t.Fatalf("message %d is %q", i, got)
		}
	}
}

func TestAParkedSessionEndsOnceHoweverItIsClosed(t *testing.T) {
	for name, end := range map[string]func(*testing.T, parkedSession){
		"by the server": func(_ *testing.T, s parkedSession) { s.Close() },
		"by the node":   func(_ *testing.T, s parkedSession) { _ = s.node.Close() },
		"by both":       func(_ *testing.T, s parkedSession) { go s.Close(); _ = s.node.Close() },
		"by a new CA": func(t *testing.T, s parkedSession) {
			other := authority(t)
			assert.NoError(t, s.port.Trust.Reload(settings(t, other, other, "server.global.nomad")))
		},
		"by nonsense": func(_ *testing.T, s parkedSession) { _, _ = io.WriteString(s.node, "nonsense") },
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutTLS(t, func(t *testing.T, s parkedSession) {
				if len(s.ended) > 0 {
					t.Fatal("it has ended by itself:", <-s.ended)
				}
				end(t, s)
				if assert.Receive(t, s.ended) == nil {
					t.Error("it ended with no cause")
				}
				s.Close()
				if runtime.Gosched(); len(s.ended) > 0 {
					t.Error("it ended twice")
				}
			})
		})
	}
}

func TestManyParkedSessionsAreWokenAtOnce(t *testing.T) {
	sessions := make([]parkedSession, 150) // more than one look at the sockets returns
	for i := range sessions {
		sessions[i] = park(t, config.TLS{}, config.TLS{})
	}
	for i, s := range sessions {
		_, err := s.node.Write(fingerprintFrame(t, fmt.Sprint(i)))
		assert.NoError(t, err)
	}
	for i, s := range sessions {
		if got := assert.Receive(t, s.received); got != fmt.Sprint(i) {
			t.Errorf("session %d got the message of %s", i, got)
		}
	}
}
