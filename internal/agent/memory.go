package agent

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// How far the heap may grow between collections, in percent of what is live.
const (
	// Collecting a small heap takes a few milliseconds, so it can be done more often.
	smallHeapPercent, largeHeapPercent, largeHeapBytes = 50, 100, 48 << 20
	// One that no processor's cache holds takes longer for each byte.
	hugeHeapPercent, hugeHeapBytes = 150, 128 << 20
	// Nearly all that is read from a snapshot stays, so to collect meanwhile would free nothing.
	loadingPercent = 400
)

// collectSeldom suits the collector to an agent that loads its state, until the function
// that it returns is called. If $GOGC is set, that stands instead.
func collectSeldom() (loaded func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	debug.SetGCPercent(loadingPercent)
	return func() {
		debug.SetGCPercent(largeHeapPercent)
		pacing.Do(func() { pacer{percent: largeHeapPercent}.adjust() })
	}
}

var pacing sync.Once

// pacer suits the collector to the size of the heap.
type pacer struct {
	percent int    // by which the heap may grow
	peak    uint64 // the largest that it has been allowed to get
}

// adjust sets the collector now, and again after each collection.
func (p pacer) adjust() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	next := p.after(max(1, live[0].Value.Uint64()))
	if next.percent != p.percent { // each change stops the world
		debug.SetGCPercent(next.percent)
	}
	runtime.AddCleanup(new(*int), pacer.adjust, next)
}

// after gives the pace for a heap of which so many bytes are live.
func (p pacer) after(live uint64) pacer {
	percent := uint64(hugeHeapPercent)
	if live < hugeHeapBytes {
		// Growing again to the goal of a busier time costs little memory, and makes fewer requests meet a collection.
		spare := (max(p.peak, live) - live) * 100 / live
		percent = min(max(smallHeapPercent, live*largeHeapPercent/largeHeapBytes, spare), largeHeapPercent)
		percent -= percent % 10
	}
	return pacer{int(percent), max(p.peak, live+live*percent/100)}
}
