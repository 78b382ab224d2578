package consensus

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover-project/drover/internal/loop"
	"github.com/drover-project/drover/internal/state"
)

// An entry is its format (2 bytes), the revision that it builds on (8), and then
// its transactions.
const entryHeaderBytes = 10

func newEntryHeader(base uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(nil, state.Format), base)
}

var errStaleEntry = errors.New("another leader has written since")

// fsm applies committed entries to the store.
type fsm struct {
	store *state.Store

	mu      sync.Mutex
	ownData []byte // the entry that this server has in flight,
	ownTxs  []*state.Tx
	err     error
	failed  chan struct{} // closed when err is set

	staged []byte // the parts so far of a restored state

	snapshotDue   chan struct{}
	snapshotAfter int64
	sinceSnapshot int64
	lull          *time.Timer  // runs while a snapshot would be worth taking if no entry came
	writing       atomic.Bool  // this server leads, and has writes that are not yet committed
	lastSnapshot  atomic.Int64 // its size
}

func newFSM(store *state.Store, snapshotAfter int64) *fsm {
	f := &fsm{
		store: store, snapshotAfter: cmp.Or(snapshotAfter, defaultSnapshotBytes),
		failed: make(chan struct{}), snapshotDue: make(chan struct{}, 1),
	}
	f.lull = time.AfterFunc(time.Hour, f.useLull)
	f.lull.Stop()
	return f
}

// expect spares the leader the decoding of an entry that it has just encoded.
func (f *fsm) expect(data []byte, txs []*state.Tx) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ownData, f.ownTxs = data, txs
}

// Apply implements raft.FSM.
func (f *fsm) Apply(entry *raft.Log) any { return f.ApplyBatch([]*raft.Log{entry})[0] }

// ApplyBatch implements raft.BatchingFSM. Decoding is most of the work of catching
// up, so the later entries are decoded on other processors meanwhile.
func (f *fsm) ApplyBatch(entries []*raft.Log) []any {
	f.mu.Lock()
	defer f.mu.Unlock()
	decoders := make([]decoder, len(entries))
	for i, entry := range entries {
		decoders[i] = sync.OnceValues(func() ([]state.Stored, error) { return state.Decode(entry.Data[entryHeaderBytes:]) })
		if i > 0 && entry.Type == raft.LogCommand && len(entry.Data) > entryHeaderBytes {
			go decoders[i]() //nolint:errcheck // apply gets the same result
		}
	}
	results := make([]any, len(entries))
	for i, entry := range entries {
		if entry.Type != raft.LogCommand {
			continue
		}
		err := f.err
		if err == nil {
			err = f.apply(entry.Data, decoders[i])
		}
		if err != nil && !errors.Is(err, errStaleEntry) {
			err = f.fail(fmt.Errorf("entry %d of the Raft log cannot be applied: %w", entry.Index, err))
		}
		results[i] = err
	}
	return results
}

// decoder returns the transactions of one entry.
type decoder func() ([]state.Stored, error)

func (f *fsm) apply(data []byte, decode decoder) error {
	if len(data) <= entryHeaderBytes {
		return io.ErrUnexpectedEOF
	}
	if err := state.CheckFormat("it", int(binary.BigEndian.Uint16(data))); err != nil {
		return err
	}
	root := f.store.Root()
	if base := binary.BigEndian.Uint64(data[2:]); base < root.Revision() {
		return errStaleEntry
	} else if base > root.Revision() {
		return fmt.Errorf("it follows revision %d and the state is at %d, so a snapshot or part of the log is missing", base, root.Revision())
	}
	if data[entryHeaderBytes] == restoreMark {
		return f.stage(data[entryHeaderBytes:])
	}
	txs, err := f.transactions(root, data, decode)
	if err != nil {
		return err
	}
	f.staged = nil
	f.store.Publish(txs)
	f.noteGrowth(int64(len(data)))
	return nil
}

// noteGrowth has a snapshot taken, now or in the next lull, once the log has grown enough.
func (f *fsm) noteGrowth(bytes int64) {
	if f.sinceSnapshot += bytes; f.sinceSnapshot > max(f.snapshotAfter, logPerSnapshot*f.lastSnapshot.Load()) {
		f.askForSnapshot()
	} else if f.sinceSnapshot > max(f.snapshotAfter/lullFloorShare, f.lastSnapshot.Load()/lullShare) {
		f.lull.Reset(lullLength)
	}
}

func (f *fsm) useLull() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.writing.Load() { // commits are far apart because the server is busy
		f.lull.Reset(lullLength)
	} else if f.staged == nil {
		f.askForSnapshot()
	}
}

func (f *fsm) askForSnapshot() {
	f.sinceSnapshot = 0
	f.lull.Stop()
	loop.Wake(f.snapshotDue)
}

func (f *fsm) transactions(root *state.Root, data []byte, decode decoder) (txs []*state.Tx, err error) {
	if bytes.Equal(data, f.ownData) {
		return f.ownTxs, nil
	}
	all, err := decode()
	for _, stored := range all {
		tx := root.Apply(stored)
		txs, root = append(txs, tx), tx.Root
	}
	return txs, err
}

// fail stops the replica for good: to skip an entry would make it diverge.
func (f *fsm) fail(err error) error {
	if f.err == nil {
		f.err = err
		close(f.failed)
	}
	return f.err
}

// stop is fail for those who do not hold the lock.
func (f *fsm) stop(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.fail(err)
}

func (f *fsm) failure() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

// Snapshot implements raft.FSM.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if f.staged != nil {
		return nil, errRestoring // a replica that began at this snapshot would lack the parts so far
	}
	return snapshot{f.store.Root(), &f.lastSnapshot}, f.failure()
}

// Restore implements raft.FSM.
func (f *fsm) Restore(from io.ReadCloser) error {
	root, err := state.ReadSnapshot(bufio.NewReader(from))
	if err != nil {
		f.stop(err)
		return err
	}
	f.staged = nil
	f.store.Restore(root)
	return nil
}

type snapshot struct {
	root *state.Root
	size *atomic.Int64
}

// Persist implements raft.FSMSnapshot.
func (s snapshot) Persist(sink raft.SnapshotSink) error {
	counted := countingWriter{to: sink}
	if err := s.root.WriteSnapshot(&counted); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	s.size.Store(counted.bytes)
	return sink.Close()
}

// Release implements raft.FSMSnapshot.
func (snapshot) Release() {}

type countingWriter struct {
	to    io.Writer
	bytes int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.bytes += int64(len(data))
	return w.to.Write(data)
}
