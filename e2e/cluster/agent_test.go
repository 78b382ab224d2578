//go:build linux

package cluster

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestAgentNotifiesSystemdAndRotatesItsLog(t *testing.T) {
	dir := h.TempDir(t)
	manager, err := net.ListenPacket("unixgram", filepath.Join(dir, "notify"))
	h.Must(t, err)
	defer manager.Close()
	t.Setenv("NOTIFY_SOCKET", manager.LocalAddr().String())
	told := func(want string) {
		t.Helper()
		message := make([]byte, 100)
		h.Must(t, manager.SetReadDeadline(time.Now().Add(h.Patience)))
		n, _, err := manager.ReadFrom(message)
		h.Must(t, errors.Join(err, h.Lacks("the message", string(message[:n]), want)))
	}
	bystander := filepath.Join(dir, "nomad-2.log")
	h.Must(t, os.WriteFile(bystander, nil, 0o600))
	c := h.Start(t, fmt.Sprintf("log_file = %q\nlog_rotate_bytes = 100\nlog_rotate_max_files = 2", dir+"/"))
	told("READY=1")
	for range 3 {
		c.Signal(syscall.SIGHUP)
		told("RELOADING=1")
		told("READY=1")
	}
	c.Signal(syscall.SIGINT)
	told("STOPPING=1")
	h.Await(t, "log files, with the bystander", 4, func() int {
		files, _ := filepath.Glob(filepath.Join(dir, "nomad*.log"))
		return len(files)
	})
	_, err = os.Stat(bystander)
	h.Must(t, err)
}
