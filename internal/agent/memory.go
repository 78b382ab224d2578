package agent

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// How far the heap may grow between collections, in percent of what is live.
const (
	// An agent that has just started, with no state, has next to nothing to free.
	newHeapPercent, newHeapBytes = 200, 2 << 20
	// Collecting a small heap takes a few milliseconds, so it can be done more often.
	smallHeapPercent, largeHeapPercent, largeHeapBytes = 50, 100, 48 << 20
	// One that no processor's cache holds takes longer for each byte.
	hugeHeapPercent, hugeHeapBytes = 150, 128 << 20
	// Each collection holds up a request or two. Under a light load, which goes this long
	// without one, that matters more than a few MiB, so a server's small heap may grow further.
	calmAfter, calmPercent, calmBytes = 100 * time.Millisecond, 150, 24 << 20
	// Nearly all that is read from a snapshot stays, so to collect meanwhile would free nothing.
	loadingPercent = 400
)

// collectSeldom suits the collector to an agent that loads its state, until the function
// that it returns is called. If $GOGC is set, that stands instead.
func collectSeldom(server bool) (loaded func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	debug.SetGCPercent(loadingPercent)
	return func() {
		debug.SetGCPercent(newHeapPercent)
		pacing.Do(func() { go pace(server) })
	}
}

var pacing sync.Once

// pace sets the collector after each collection, for as long as the process lives.
func pace(server bool) {
	var peak uint64 // the largest that the heap has been allowed to get under load
	current := uint64(newHeapPercent)
	allow := func(percent uint64) {
		if percent != current { // each change stops the world
			debug.SetGCPercent(int(percent))
			current = percent
		}
	}
	for {
		collected := make(chan struct{})
		runtime.AddCleanup(new(*int), func(c chan struct{}) { close(c) }, collected)
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		peak = paceUntil(collected, max(1, sample[0].Value.Uint64()), peak, server, allow)
	}
}

// paceUntil sets the collector for one cycle, and returns the new peak.
func paceUntil(collected <-chan struct{}, live, peak uint64, server bool, allow func(percent uint64)) uint64 {
	busy, calm := growth(live, peak)
	if !server {
		calm = busy
	}
	allow(busy)
	select {
	case <-collected:
	case <-time.After(calmAfter):
		allow(calm)
		<-collected
	}
	return max(peak, live+live*busy/100)
}

// growth gives the percentages by which a heap with so many live bytes may grow, under load and without.
func growth(live, peak uint64) (busy, calm uint64) {
	if live >= hugeHeapBytes {
		return hugeHeapPercent, hugeHeapPercent
	} else if live < newHeapBytes {
		return newHeapPercent, newHeapPercent
	}
	// Growing again to the goal of a busier time costs little memory, and makes fewer requests meet a collection.
	spare := (max(peak, live) - live) * 100 / live
	busy = min(max(smallHeapPercent, live*largeHeapPercent/largeHeapBytes, spare), largeHeapPercent)
	busy -= busy % 10
	return busy, max(busy, min(calmPercent, calmBytes*100/live))
}
