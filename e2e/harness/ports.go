//go:build linux

package harness

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"
)

// Ports come from below both the dynamic range (20000-32000) and the kernel's
// ephemeral range, so neither a task nor an outgoing connection takes one.
const firstPort, portCount = 10000, 9000

var portsTried atomic.Int64

// FreePort returns a loopback port that no other test, in any process, gets until this one ends.
func FreePort(t *testing.T) int {
	t.Helper()
	for range portCount {
		port := firstPort + (os.Getpid()*500+int(portsTried.Add(1)))%portCount
		// An abstract socket is a lock that the kernel frees even if the test is killed.
		claim, err := net.Listen("unix", fmt.Sprintf("@test-port-%d", port))
		if err != nil {
			continue
		}
		if listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			listener.Close()
			t.Cleanup(func() { claim.Close() })
			return port
		}
		claim.Close()
	}
	t.Fatal("no free port")
	return 0
}

func dial(addr string) error {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err != nil {
		return err
	}
	return conn.Close()
}
