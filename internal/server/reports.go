package server

import (
	"context"
	"sync"

	"github.com/drover-project/drover/internal/consensus"
	"github.com/drover-project/drover/internal/loop"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// A transaction takes whole messages until it has this many reports.
const reportsPerTx = 1000

// reports gathers what nodes have observed into few transactions. Each node has
// one message in flight, which bounds the queue.
type reports struct {
	term *consensus.Term
	wake chan struct{}

	mu    sync.Mutex
	queue []nodeReports
}

type nodeReports struct {
	node    model.NodeID
	reports []model.AllocReport
	stored  func()
}

func newReports(term *consensus.Term) *reports {
	return &reports{term: term, wake: make(chan struct{}, 1)}
}

func (r *reports) add(message nodeReports) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue = append(r.queue, message)
	loop.Wake(r.wake)
}

func (r *reports) run(ctx context.Context) {
	for {
		select {
		case <-r.wake:
		case <-ctx.Done():
			return
		}
		r.mu.Lock()
		messages := r.queue
		r.queue = nil
		r.mu.Unlock()

		var receipts []consensus.Receipt
		for rest := messages; len(rest) > 0; {
			n := 0
			for size := 0; n < len(rest) && size < reportsPerTx; n++ {
				size += len(rest[n].reports)
			}
			receipts = append(receipts, r.term.Submit(state.KindAllocReport, func(tx *state.Tx) error {
				for _, message := range rest[:n] {
					for _, report := range message.reports {
						storeReport(tx, message.node, report)
					}
				}
				return nil
			}))
			rest = rest[n:]
		}
		// A node that gets no acknowledgement connects again and repeats its reports.
		committed := true
		for _, receipt := range receipts {
			committed = receipt.Wait(ctx) == nil && committed
		}
		for _, message := range messages {
			if committed {
				message.stored()
			}
		}
	}
}

// storeReport takes a node's word on its own allocations, but a late or repeated
// report never revives one that has ended.
func storeReport(tx *state.Tx, node model.NodeID, report model.AllocReport) {
	storeHandles(tx, node, report)
	alloc := state.Allocs.Get(tx.Root, report.ID)
	if alloc == nil || alloc.NodeID != node {
		return
	}
	switch was, is := alloc.Observed.Status, report.Observed.Status; {
	case was == model.AllocLost && is.Ended():
		report.Observed.Status = was // but its tasks are now known to be dead
	case was.Ended(), is != model.AllocPending && is != model.AllocRunning && is != model.AllocComplete && is != model.AllocFailed:
		return
	}
	state.Allocs.Update(tx, alloc, func(alloc *model.Allocation) { alloc.Observe(report.Observed, tx.Now) })
}
