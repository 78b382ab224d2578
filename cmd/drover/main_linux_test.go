package main

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/drivers/supervisor/child"
)

// Every task pays for whatever is initialised before package child takes over.
func TestTheSupervisorTakesOverBeforeTheProgramIsInitialised(t *testing.T) {
	const mostBytes = 64 << 10
	// With nothing on its standard input, a supervisor exits at once.
	trace, _ := (&exec.Cmd{Path: "/proc/self/exe", Args: []string{child.ProcessName}, Env: []string{"GODEBUG=inittrace=1"}}).CombinedOutput()
	total := 0
	for line := range strings.Lines(string(trace)) {
		// init os @0.2 ms, 0.1 ms clock, 4096 bytes, 20 allocs
		fields := strings.Fields(line)
		if len(fields) != 11 || fields[0] != "init" {
			t.Fatalf("the supervisor did not take over: %s", trace)
		}
		bytes, err := strconv.Atoi(fields[7])
		assert.NoError(t, err)
		total += bytes
	}
	if total == 0 || total > mostBytes {
		t.Errorf("%d bytes were allocated before the supervisor took over, want at most %d:\n%s", total, mostBytes, trace)
	}
}
