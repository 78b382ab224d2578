//go:build unix

package agentlog

import (
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
)

func TestASlowMonitorHoldsNothingUpAndLearnsWhatItMissed(t *testing.T) {
	root := Tap(slog.New(slog.DiscardHandler))
	logger := root.With("alloc", "a").WithGroup("task")
	m := Follow(root, Format{Level: slog.LevelDebug})
	for i := range monitorBacklog + 3 {
		logger.Debug("line", "n", i)
	}
	for i := range monitorBacklog {
		if line := string(m.Next(t.Context())); !strings.HasSuffix(line, fmt.Sprintf("alloc=a task.n=%d\n", i)) {
			t.Fatalf("line %d is %q", i, line)
		}
	}
	if line := string(m.Next(t.Context())); !strings.Contains(line, "dropped=3") {
		t.Errorf("after the backlog came %q", line)
	}
	if m.Close(); logger.Enabled(t.Context(), slog.LevelDebug) {
		t.Error("debug records are still made with no monitor")
	}
}

func TestSyslogGetsTheFacilityAndTheSeverity(t *testing.T) {
	daemon, err := net.ListenPacket("udp", "127.0.0.1:0")
	assert.NoError(t, err)
	defer daemon.Close()
	assert.NoError(t, daemon.SetReadDeadline(time.Now().Add(assert.Patience)))
	w, err := dialSyslog("udp", daemon.LocalAddr().String(), "LOCAL2")
	assert.NoError(t, err)
	defer w.Close()
	for _, asJSON := range []bool{false, true} {
		for level, severity := range map[slog.Level]int{slog.LevelDebug: 7, slog.LevelInfo: 5, slog.LevelWarn: 4, slog.LevelError: 3} {
			slog.New(Format{Level: levelTrace, JSON: asJSON}.Handler(w)).Log(t.Context(), level, "level=ERROR")
			packet := make([]byte, 512)
			n, _, err := daemon.ReadFrom(packet)
			if want := fmt.Sprintf("<%d>", 18*8+severity); err != nil || !strings.HasPrefix(string(packet), want) {
				t.Errorf("%v: got %q, %v; want it to begin with %s", level, packet[:n], err, want)
			}
		}
	}
}
