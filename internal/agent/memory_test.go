package agent

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/assert"
)

func TestTheCollectorIsPacedByWhatIsLiveAndByThePeak(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		name                            string
		server                          bool
		peak, live, busy, calm, newPeak uint64
	}{
		{"a new heap", true, 0, mib, 200, 200, 3 * mib},
		{"a small heap", true, 0, 10 * mib, 50, 150, 15 * mib},
		{"a small heap of an agent that is no server", false, 0, 10 * mib, 50, 50, 15 * mib},
		{"a heap that may grow by 24 MiB when calm", true, 0, 20 * mib, 50, 120, 30 * mib},
		{"a middling heap", true, 15 * mib, 40 * mib, 80, 80, 72 * mib},
		{"a large heap", true, 72 * mib, 100 * mib, 100, 100, 200 * mib},
		{"a huge heap", true, 200 * mib, 400 * mib, 150, 150, 1000 * mib},
		{"a little below the peak", true, 35 * mib, 20 * mib, 70, 120, 35 * mib},
		{"far below the peak, which gives memory back", true, 1000 * mib, 20 * mib, 100, 120, 1000 * mib},
	} {
		for cycle, want := range map[time.Duration][]uint64{99 * time.Millisecond: {c.busy}, 101 * time.Millisecond: {c.busy, c.calm}} {
			synctest.Test(t, func(t *testing.T) {
				collected := make(chan struct{})
				time.AfterFunc(cycle, func() { close(collected) })
				var allowed []uint64
				peak := paceUntil(collected, c.live, c.peak, c.server, func(percent uint64) { allowed = append(allowed, percent) })
				assert.Equal(t, c.name+", for "+cycle.String(), allowed, want)
				assert.Equal(t, c.name+": the peak", peak, c.newPeak)
			})
		}
	}
}
