package agent

import (
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

func TestTheCollectorIsPacedByWhatIsLiveAndByThePeak(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		name                   string
		peak, live, busy, calm uint64
	}{
		{"a small heap", 0, 10 * mib, 50, 150},
		{"a heap that may grow by 24 MiB when calm", 0, 20 * mib, 50, 120},
		{"a middling heap", 15 * mib, 40 * mib, 80, 80},
		{"a large heap", 72 * mib, 100 * mib, 100, 100},
		{"a huge heap", 200 * mib, 400 * mib, 150, 150},
		{"a little below the peak", 35 * mib, 20 * mib, 70, 120},
		{"far below the peak, which gives memory back", 1000 * mib, 30 * mib, 100, 100},
	} {
		busy, calm := growth(c.live, c.peak)
		assert.Equal(t, c.name, []uint64{busy, calm}, []uint64{c.busy, c.calm})
	}
}
