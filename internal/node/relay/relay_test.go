package relay

import (
	"context"
	"io"
	"log/slog"
	"net"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

func TestBytesPassBothWaysUntilItIsClosed(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NoError(t, err)
	defer server.Close()
	go func() {
		for {
			conn, err := server.Accept()
			if err != nil {
				return
			}
			go func() {
				question, _ := io.ReadAll(conn)
				_, _ = conn.Write(append(question, " answered"...))
				_ = conn.Close()
			}()
		}
	}()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NoError(t, err)
	r := Start(t.Context(), listener, slog.New(slog.DiscardHandler), func(context.Context) (net.Conn, error) {
		return net.Dial("tcp", server.Addr().String())
	})
	dial := func() *net.TCPConn {
		conn, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
		assert.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	idle := dial()
	for range maxConnections + 1 { // each gives its place back
		conn := dial()
		_, _ = io.WriteString(conn, "asked")
		assert.NoError(t, conn.CloseWrite())
		if answer, err := io.ReadAll(conn); string(answer) != "asked answered" {
			t.Fatalf("got %q, %v", answer, err)
		}
		_ = conn.Close()
	}
	r.Close()
	if n, err := idle.Read(make([]byte, 1)); err == nil {
		t.Errorf("a connection outlives the relay, and gave %d bytes", n)
	}
}
