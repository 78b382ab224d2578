package agent

import (
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

func TestTheCollectorIsPacedByWhatIsLiveAndByThePeak(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		name       string
		peak, live uint64
		want       pacer
	}{
		{"a small heap", 0, 10 * mib, pacer{50, 15 * mib}},
		{"a middling heap", 15 * mib, 40 * mib, pacer{80, 72 * mib}},
		{"a large heap", 72 * mib, 100 * mib, pacer{100, 200 * mib}},
		{"a huge heap", 200 * mib, 400 * mib, pacer{150, 1000 * mib}},
		{"a little below the peak", 35 * mib, 20 * mib, pacer{70, 35 * mib}},
		{"far below the peak, which gives memory back", 1000 * mib, 20 * mib, pacer{100, 1000 * mib}},
	} {
		assert.Equal(t, c.name, pacer{peak: c.peak}.after(c.live), c.want)
	}
}
