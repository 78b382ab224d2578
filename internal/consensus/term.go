package consensus

// The commit path keeps these rules.
//
//   - Writes run one at a time against head: the committed root plus all that is
//     in flight. So they never conflict, and none waits for the disk to start.
//   - One entry is in flight at a time. What is written meanwhile gathers into the
//     next, so an idle leader sends at once and a busy one sends large entries.
//   - Nobody learns of a write, or of a refusal that rested on one, before it has
//     been synced on a quorum.
//   - An answer that changed nothing is given only once a quorum has confirmed that
//     this server still leads, or it could rest on a state that others have left behind.
//   - Any failure ends the term, and head is discarded with it.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/internal/state"
)

const (
	// An entry takes no further transaction beyond this size. Until it is committed,
	// each keeps some ten times its bytes of replaced tree nodes alive.
	entryBytes = 256 << 10
	// No transaction may come near the 64 MiB that the log's files can read back.
	maxTxBytes = 48 << 20
	maxQueued  = 1 // entries, besides the one that gathers; further writes wait
)

// The errors of a write that did not commit.
var (
	//nolint:staticcheck // clients match Nomad's words
	ErrNotLeader      = errors.New("No cluster leader: nothing was done; try again, and if this lasts, see with `drover server members` whether enough servers are up")
	ErrUnknownOutcome = errors.New("the leader stepped down or its disk failed during the write, which may or may not have been stored: read it back before you repeat it")
)

// Term is one spell of leadership. All writes go through it.
type Term struct {
	log        *Log
	number     uint64        // Raft's
	over       chan struct{} // closed with ended
	askedAfter atomic.Uint64 // see Confirm

	mu        sync.Mutex
	changed   sync.Cond // the queue has grown or shrunk, or the term has ended
	head      *state.Root
	queue     []*entry // not yet sent
	newest    *entry   // holds head's last transaction
	sealed    bool     // writes wait for the end
	expecting bool     // see ExpectMore
	ended     bool
	onWrite   func(*state.Tx)
	onCommit  func([]*state.Tx)
	onPause   func()
	txEncoded bytes.Buffer
	gathered  bytes.Buffer // newest's data, for as long as it takes more transactions
}

// entry is a log entry with those who wait for it.
type entry struct {
	data []byte // nil while it gathers
	txs  []*state.Tx
	done chan struct{}
	err  error
}

// Receipt tells when a write has been committed.
type Receipt struct {
	Revision uint64 // the write's, or head's if it changed nothing
	entry    *entry
	err      error
	changed  bool
}

func newTerm(l *Log, number uint64) *Term {
	t := &Term{log: l, number: number, over: make(chan struct{}), head: l.Store.Root()}
	t.changed.L = &t.mu
	return t
}

// Observe names the term's observers, before its first write. Each sees every
// transaction in order, and must not block: onWrite as it is added to head, with
// no other write running, and onCommit once it is committed. After a commit, onPause
// is called unless the next is already queued or expected.
func (t *Term) Observe(onWrite func(*state.Tx), onCommit func([]*state.Tx), onPause func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.onWrite, t.onCommit, t.onPause = onWrite, onCommit, onPause
}

// ExpectMore says whether a writer is amid work that it has cut into several writes.
// The gaps between those are no pauses. It must say when that has ended.
func (t *Term) ExpectMore(more bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.expecting && !more {
		t.changed.Broadcast()
	}
	t.expecting = more
}

// Write runs a transaction and waits for its commit. It returns its revision.
func (t *Term) Write(ctx context.Context, kind state.Kind, write func(*state.Tx) error) (uint64, error) {
	receipt := t.Submit(kind, write)
	if !receipt.changed {
		if err := t.Confirm(ctx); err != nil {
			return 0, err
		}
	}
	return receipt.Revision, receipt.Wait(ctx)
}

// Submit runs a transaction and queues it, without waiting for the disk.
func (t *Term) Submit(kind state.Kind, write func(*state.Tx) error) Receipt {
	t.mu.Lock()
	defer t.mu.Unlock()
	for (len(t.queue) > maxQueued || t.sealed) && !t.ended {
		t.changed.Wait()
	}
	if t.ended {
		return Receipt{err: ErrNotLeader}
	}
	tx, err := t.transact(kind, write)
	if tx != nil {
		t.enqueue(tx)
		if t.onWrite != nil {
			t.onWrite(tx)
		}
	}
	return Receipt{t.head.Revision(), t.newest, err, tx != nil}
}

// WithHead lets read look at head, and at what onWrite keeps, between two writes.
func (t *Term) WithHead(read func(*state.Root)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	read(t.head)
}

// transact fails one write on a panic. To crash would stop each server in turn.
func (t *Term) transact(kind state.Kind, write func(*state.Tx) error) (tx *state.Tx, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			t.log.logger.Error("a write panicked and was dropped", "kind", kind, "cause", cause, "stack", string(debug.Stack()))
			tx, err = nil, fmt.Errorf("internal error, and nothing was written: %v", cause)
		}
	}()
	if tx, err = t.head.Transact(kind, time.Now(), write); tx == nil {
		return nil, err
	}
	empty(&t.txEncoded)
	if err := tx.Encode(&t.txEncoded); err != nil {
		return nil, err
	}
	if size := t.txEncoded.Len(); size > maxTxBytes {
		t.log.logger.Error("a write was too large and was dropped", "kind", kind, "mib", size>>20) // not every writer has a user to tell
		return nil, fmt.Errorf("the write takes %d MiB, and the limit is %d", size>>20, maxTxBytes>>20)
	}
	return tx, nil
}

func (t *Term) enqueue(tx *state.Tx) {
	if len(t.queue) == 0 || t.gathered.Len()+t.txEncoded.Len() > entryBytes {
		t.endGathering()
		t.newest = &entry{done: make(chan struct{})}
		t.gathered.Write(newEntryHeader(t.head.Revision()))
		t.queue = append(t.queue, t.newest)
		t.changed.Broadcast()
	}
	t.gathered.Write(t.txEncoded.Bytes())
	t.newest.txs = append(t.newest.txs, tx)
	t.head = tx.Root
	t.log.fsm.writing.Store(true)
}

// endGathering gives the newest entry a copy of its data, since Raft keeps that.
func (t *Term) endGathering() {
	if t.gathered.Len() > 0 {
		t.newest.data = bytes.Clone(t.gathered.Bytes())
		empty(&t.gathered)
	}
}

// empty keeps a buffer's memory, unless a rare large write has swollen it.
func empty(buffer *bytes.Buffer) {
	if buffer.Reset(); buffer.Cap() > 4*entryBytes {
		*buffer = bytes.Buffer{}
	}
}

// Err is why the write was not queued, if it was not. Users may be told only by Wait.
func (r Receipt) Err() error { return r.err }

// Wait returns when the write and all before it are committed, with the write's own error.
func (r Receipt) Wait(ctx context.Context) error {
	if r.entry == nil {
		return r.err
	}
	select {
	case <-r.entry.done:
	case <-ctx.Done():
		return fmt.Errorf("%w (%w)", ErrUnknownOutcome, ctx.Err())
	}
	if r.entry.err != nil {
		return r.entry.err
	}
	return r.err
}

// send commits the queued entries in turn, until one fails or ctx ends.
func (t *Term) send(ctx context.Context) {
	defer t.end()
	defer context.AfterFunc(ctx, t.end)()
	for {
		e, onCommit := t.dequeue()
		if e == nil {
			return
		}
		if err := t.commit(e); err != nil {
			t.log.logger.Error("a write could not be committed", "error", err)
			e.err = fmt.Errorf("%w (%w)", ErrUnknownOutcome, err)
			close(e.done)
			return
		}
		if onCommit != nil {
			onCommit(e.txs)
		}
		e.data, e.txs = nil, nil // receipts may be kept for long
		close(e.done)
	}
}

func (t *Term) dequeue() (*entry, func([]*state.Tx)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.queue) == 0 && t.expecting && !t.ended {
		t.changed.Wait()
	}
	t.log.fsm.writing.Store(len(t.queue) > 0)
	if onPause := t.onPause; len(t.queue) == 0 && onPause != nil {
		t.mu.Unlock()
		onPause()
		t.mu.Lock()
	}
	for len(t.queue) == 0 && !t.ended {
		t.changed.Wait()
	}
	if t.ended {
		return nil, nil
	}
	e := t.queue[0]
	if t.queue = t.queue[1:]; e == t.newest {
		t.endGathering()
	}
	t.changed.Broadcast()
	return e, t.onCommit
}

func (t *Term) commit(e *entry) error {
	t.log.fsm.expect(e.data, e.txs)
	defer t.log.fsm.expect(nil, nil)
	began := time.Now()
	future := t.log.raft.Apply(e.data, 0)
	if err := future.Error(); err != nil {
		return err
	}
	t.log.commits.Observe(time.Since(began))
	err, _ := future.Response().(error)
	return err
}

func (t *Term) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.queue {
		e.err = ErrNotLeader
		close(e.done)
	}
	if !t.ended {
		close(t.over)
	}
	t.queue, t.ended = nil, true
	t.log.fsm.writing.Store(false)
	t.changed.Broadcast()
}

// Ended reports whether the term takes no more writes.
func (t *Term) Ended() bool {
	select {
	case <-t.over:
		return true
	default:
		return false
	}
}

// conclude takes no more writes, waits for those under way, does one last thing, and ends the term.
func (t *Term) conclude(ctx context.Context, last func() error) error {
	t.mu.Lock()
	taken, underWay := t.sealed || t.ended, Receipt{entry: t.newest}
	t.sealed = true
	t.mu.Unlock()
	if taken {
		return ErrNotLeader
	}
	defer t.end()
	if underWay.Wait(ctx) != nil {
		return ErrNotLeader
	}
	return last()
}
