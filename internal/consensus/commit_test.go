package consensus

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/hashicorp/go-hclog"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/codec"
	"github.com/drover-project/drover/internal/link/linktest"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

func TestNoReplyIsSentBeforeItsEntryIsSynced(t *testing.T) {
	t.Parallel()
	disk := newWatchedDisk()
	_, term := startAlone(t, Options{Dir: t.TempDir(), files: disk})
	// A slow disk gives a reply that does not wait the time to overtake.
	disk.beforeSync.Store(new(func() error { time.Sleep(2 * time.Millisecond); return nil }))
	var writers sync.WaitGroup
	for writer := range 8 {
		writers.Go(func() {
			for i := range 10 {
				name := fmt.Sprintf("<row %d of writer %d>", i, writer)
				_, err := term.Write(t.Context(), state.KindNodePool, create(name))
				disk.mu.Lock()
				durable := bytes.Contains(disk.synced, []byte(name))
				disk.mu.Unlock()
				if err != nil || !durable {
					t.Errorf("%s: answered with error %v, synced: %v", name, err, durable)
					return
				}
			}
		})
	}
	writers.Wait()
}

func TestNobodyLearnsOfAWriteThatIsNotSynced(t *testing.T) {
	t.Parallel()
	disk := newWatchedDisk()
	r, term := startAlone(t, Options{Dir: t.TempDir(), files: disk})
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	disk.beforeSync.Store(new(func() error { <-released; return nil }))

	first, second := term.Submit(state.KindNodePool, create("a")), term.Submit(state.KindNodePool, create("a"))
	for name, receipt := range map[string]Receipt{"the write": first, "the refusal that rests on it": second} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if err := receipt.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s was answered before the sync, with %v", name, err)
		}
		cancel()
	}
	if !holds(r)() {
		t.Error("a reader sees the row before the sync")
	}
	release()
	assert.NoError(t, first.Wait(t.Context()))
	if err := second.Wait(t.Context()); !errors.Is(err, errTaken) || !holds(r, "a")() {
		t.Errorf("after the sync: %v, with rows %v", err, names(r.Store.Root()))
	}
}

func TestFailedSyncStopsTheServerAndLosesNothing(t *testing.T) {
	t.Parallel()
	disk, dir := newWatchedDisk(), t.TempDir()
	r, term := startAlone(t, Options{Dir: dir, files: disk})
	write(t, term, create("kept"))
	released := make(chan struct{})
	disk.beforeSync.Store(new(func() error { <-released; return syscall.ENOSPC }))

	doomed, refusal := term.Submit(state.KindNodePool, create("doomed")), term.Submit(state.KindNodePool, create("doomed"))
	close(released)
	if err := doomed.Wait(t.Context()); !errors.Is(err, ErrUnknownOutcome) || !strings.Contains(err.Error(), "no space left") {
		t.Errorf("the write got %v", err)
	}
	if err := refusal.Wait(t.Context()); err == nil || errors.Is(err, errTaken) {
		t.Errorf("a refusal that rested on the failed write got %v", err)
	}
	if err := r.stop(); !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), dir) {
		t.Errorf("the server stopped with %v", err)
	}

	r, term = startAlone(t, Options{Dir: dir})
	write(t, term, create("later"))
	if !holds(r, "kept", "later")() && !holds(r, "doomed", "kept", "later")() {
		t.Errorf("after a restart: %v", names(r.Store.Root()))
	}
}

func TestReplayAndSnapshotsGiveTheSameState(t *testing.T) {
	t.Parallel()
	for name, snapshotBytes := range map[string]int64{"replay": 0, "snapshots": 1000} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts, random := Options{Dir: t.TempDir(), snapshotBytes: snapshotBytes}, rand.New(rand.NewPCG(1, 2))
			r, term := startAlone(t, opts)
			for range 3 {
				for i := range 200 {
					receipt := term.Submit(state.KindNodePool, func(tx *state.Tx) error {
						state.NodePools.Delete(tx, fmt.Sprint(random.IntN(50)))
						state.NodePools.Put(tx, &model.NodePool{Name: fmt.Sprint(random.IntN(50)), Meta: map[string]string{"\xff": fmt.Sprint(i)}})
						return nil
					})
					if i%20 == 19 {
						assert.NoError(t, receipt.Wait(t.Context()))
					}
				}
				assert.Eventually(t, "snapshots are taken only when due", func() bool {
					taken, _ := r.stores.snapshots.List()
					return len(taken) > 0 == (snapshotBytes > 0)
				})
				before := r.Store.Root()
				assert.NoError(t, r.stop())
				r, term = startAlone(t, opts)
				after := r.Store.Root()
				if after.Revision() != before.Revision() || !reflect.DeepEqual(slices.Collect(state.NodePools.All(after)), slices.Collect(state.NodePools.All(before))) {
					t.Fatalf("revision %d with %v came back as %d with %v", before.Revision(), names(before), after.Revision(), names(after))
				}
			}
		})
	}
}

// entryOn encodes a write against a root.
func entryOn(t *testing.T, root *state.Root, name string) []byte {
	tx, err := root.Transact(state.KindNodePool, time.Now(), create(name))
	assert.NoError(t, err)
	data := bytes.NewBuffer(newEntryHeader(root.Revision()))
	assert.NoError(t, tx.Encode(data))
	return data.Bytes()
}

func TestStaleEntryIsIgnored(t *testing.T) {
	t.Parallel()
	opts := Options{Dir: t.TempDir()}
	r, term := startAlone(t, opts)
	stale := entryOn(t, r.Store.Root(), "stale")
	write(t, term, create("first"))
	if err := term.commit(&entry{data: stale}); !errors.Is(err, errStaleEntry) {
		t.Errorf("the stale entry got %v", err)
	}
	write(t, term, create("second"))
	assert.NoError(t, r.stop())
	if r, _ = startAlone(t, opts); !holds(r, "first", "second")() {
		t.Errorf("after a replay: %v", names(r.Store.Root()))
	}
}

func TestDataThatCannotBeAppliedStopsTheReplica(t *testing.T) {
	t.Parallel()
	newer, gap := entryOn(t, state.Empty(), "a"), entryOn(t, state.Empty(), "a")
	binary.BigEndian.PutUint16(newer, state.Format+1)
	binary.BigEndian.PutUint64(gap[2:], 7)
	header, err := codec.Marshal(map[string]int{"Format": state.Format + 1})
	assert.NoError(t, err)
	for name, test := range map[string]struct {
		feed func(*fsm)
		want string
	}{
		"a newer entry":    {func(f *fsm) { f.Apply(&raft.Log{Data: newer}) }, "run the newer release"},
		"a newer snapshot": {func(f *fsm) { _ = f.Restore(io.NopCloser(bytes.NewReader(header))) }, "run the newer release"},
		"a gap":            {func(f *fsm) { f.Apply(&raft.Log{Data: gap}) }, "part of the log is missing"},
	} {
		f := newFSM(state.NewStore(), 0)
		test.feed(f)
		f.Apply(&raft.Log{Data: entryOn(t, state.Empty(), "next")})
		if err := f.failure(); err == nil || !strings.Contains(err.Error(), test.want) || f.store.Root().Revision() != 0 {
			t.Errorf("%s: failure %v, at revision %d", name, err, f.store.Root().Revision())
		}
	}
}

func TestPeersFileGivesASurvivorItsQuorumBack(t *testing.T) {
	t.Parallel()
	opts := Options{Dir: t.TempDir(), RecoveryDir: t.TempDir()}
	r, term := startAlone(t, opts)
	write(t, term, create("kept"))
	_ = term.PutPeer(Peer{ID: NewMemory().ID, Address: "lost:1", Voter: true}) // it holds from when it is logged
	if _, err := term.Write(t.Context(), state.KindNodePool, create("kept")); !errors.Is(err, ErrNotLeader) || !strings.Contains(err.Error(), "`drover server members`") {
		t.Fatalf("without a quorum, a write got %v", err)
	}
	assert.NoError(t, r.stop())

	file := filepath.Join(opts.RecoveryDir, "peers.json")
	for text, want := range map[string]string{
		`["alone:1"]`: "it must be a list such as",
		fmt.Sprintf(`[{"id": %q, "address": "alone"}]`, r.ID):             "host:port",
		fmt.Sprintf(`[{"id": %q, "address": "alone:1"}]`, NewMemory().ID): "whose id is " + r.ID,
	} {
		assert.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		if _, err := Open(on(linktest.NewNetwork(), "alone:1", opts)); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("%s: got %v, want %q", text, err, want)
		}
	}
	assert.NoError(t, os.WriteFile(file, fmt.Appendf(nil, "\ufeff[{\"id\": %q, \"address\": \"alone:1\", \"non_voter\": false}]\r\n", r.ID), 0o600))
	r, term = startAlone(t, opts)
	write(t, term, create("later"))
	if _, err := os.Stat(file); err == nil || !r.Recovered() || !holds(r, "kept", "later")() {
		t.Errorf("file: %v, recovered: %v, rows: %v", err, r.Recovered(), names(r.Store.Root()))
	}
}

func TestTheLogGrowsBetweenSnapshotsInStepWithTheState(t *testing.T) {
	t.Parallel()
	for lastSnapshot, allowed := range map[int64]int64{0: 32 << 20, 10 << 20: 32 << 20, 100 << 20: 300 << 20} {
		f := newFSM(nil, 0)
		f.lastSnapshot.Store(lastSnapshot)
		f.mu.Lock() // keeps a lull from asking
		for range 2 {
			f.noteGrowth(allowed)
			assert.Equal(t, "snapshots asked for at the limit", len(f.snapshotDue), 0)
			f.noteGrowth(1)
			assert.Equal(t, "snapshots asked for past it", len(f.snapshotDue), 1)
			<-f.snapshotDue
		}
		f.mu.Unlock()
	}
}

func TestAPauseInTheWritesIsUsedForASnapshot(t *testing.T) {
	t.Parallel()
	const due = 100 * lullFloorShare
	r, term := startAlone(t, Options{Dir: t.TempDir(), snapshotBytes: due})
	write(t, term, create(strings.Repeat("n", due/4)))
	assert.Eventually(t, "a snapshot is taken though none is due", func() bool {
		taken, _ := r.stores.snapshots.List()
		return len(taken) > 0
	})
}

func TestASlowCommitIsNoPause(t *testing.T) {
	t.Parallel()
	disk := newWatchedDisk()
	r, term := startAlone(t, Options{Dir: t.TempDir(), files: disk})
	write(t, term, create("a"))
	pauseIsUsed := func() bool {
		r.fsm.useLull()
		r.fsm.mu.Lock()
		defer r.fsm.mu.Unlock()
		return r.fsm.sinceSnapshot == 0
	}
	released := make(chan struct{})
	disk.beforeSync.Store(new(func() error { <-released; return nil }))
	receipt := term.Submit(state.KindNodePool, create("b"))
	assert.Equal(t, "a snapshot amid the commit", pauseIsUsed(), false)
	close(released)
	assert.NoError(t, receipt.Wait(t.Context()))
	assert.Eventually(t, "a snapshot after it", pauseIsUsed)
}

func TestGapsAreNoPausesWhileMoreIsExpected(t *testing.T) {
	t.Parallel()
	_, term := startAlone(t, Options{Dir: t.TempDir()})
	var pauses atomic.Int32
	term.ExpectMore(true)
	term.Observe(nil, nil, func() { pauses.Add(1) })
	for i := range 20 {
		write(t, term, create(fmt.Sprint("part ", i)))
	}
	if n := pauses.Load(); n != 0 {
		t.Errorf("%d pauses amid the work", n)
	}
	term.ExpectMore(false)
	assert.Eventually(t, "the pause is told though no write follows", func() bool { return pauses.Load() == 1 })
}

func TestOfServersThatOpenOneFolderAtOnceOneIsLetIn(t *testing.T) {
	t.Parallel()
	dir, logs, errs := t.TempDir(), make([]Log, 3), make([]error, 3)
	var opening sync.WaitGroup
	for i := range logs {
		opening.Go(func() {
			logs[i].fsm = new(fsm)
			errs[i] = logs[i].openDisk(Options{Dir: dir}, hclog.NewNullLogger())
		})
	}
	opening.Wait()
	refusals := slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	assert.Equal(t, "refusals", len(refusals), len(logs)-1)
	for _, err := range refusals {
		assert.ErrorContains(t, err, "another agent is using it")
	}
	for i := range logs {
		for _, closer := range logs[i].closers {
			assert.NoError(t, closer.Close())
		}
	}
}
