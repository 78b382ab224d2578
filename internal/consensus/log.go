// Package consensus is the commit path: it orders writes, and keeps them in a Raft log on a quorum of disks.
package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/hashicorp/raft-wal/types"

	"github.com/drover-project/drover/internal/metrics"
	"github.com/drover-project/drover/internal/state"
)

const (
	// A snapshot is taken once the log has grown by this much, or by so many times the size of
	// the last snapshot if that is more. So snapshots add only a fraction to the cost of each write.
	defaultSnapshotBytes, logPerSnapshot = 32 << 20, 3
	// A log takes longer to replay than a snapshot to load. So a pause in the writes is used
	// for one sooner: at these shares of the last snapshot's size, and of the bytes above.
	lullLength, lullShare, lullFloorShare = 100 * time.Millisecond, 4, 32

	trailingEntries = 64 // kept behind a snapshot, for followers that lag a little
	entriesAtOnce   = 16 // sent to a follower that catches up
	cachedEntries   = 2  // the one in flight and the one before, which replication reads again
	// A follower that hears no leader for between one and three times this long stands for election.
	electionTimeout = time.Second
	retryPause      = 100 * time.Millisecond
)

// Options says where a log lives, and how it reaches its peers.
type Options struct {
	Dir    string
	Memory *Memory // in place of Dir, for simulations
	Logger *slog.Logger

	Listener net.Listener // its address is this server's
	Dial     func(ctx context.Context, address string) (net.Conn, error)
	// Locate, if set, gives a peer's address where it is known better than in the log, and else "".
	Locate func(id string) string
	// OnLeader, if set, is called when Leader has changed. It must not block.
	OnLeader func()
	// Slowness multiplies the timeouts.
	Slowness int

	// A log with no history starts as the only voter, or as one of Voters, or
	// else waits for Bootstrap or for a leader to add it.
	Alone  bool
	Voters []Peer
	// If RecoveryDir holds a peers.json, the servers in it replace those in the log.
	RecoveryDir string

	files         types.VFS // tests watch the disk through this
	snapshotBytes int64
}

// Log is one server's replica of the state.
type Log struct {
	Store *state.Store
	ID    string // this server's, made at its first start

	raft      *raft.Raft
	fsm       *fsm
	stores    stores
	transport *transport
	space     spaceGauge
	logger    *slog.Logger
	closers   []io.Closer

	commits  metrics.Timer
	termsLed atomic.Uint64
}

// Open loads the log in a folder, or starts one in an empty folder.
func Open(opts Options) (_ *Log, err error) {
	l := &Log{Store: state.NewStore(), logger: opts.Logger}
	l.fsm = newFSM(l.Store, opts.snapshotBytes)
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("opening the Raft log in %s: %w", opts.Dir, err), l.Close())
		}
	}()
	config := raftConfig(opts)
	if opts.Memory != nil {
		l.stores, l.fsm.snapshotAfter = opts.Memory.stores, cmp.Or(opts.Memory.SnapshotBytes, defaultSnapshotBytes)
	} else if err := l.openDisk(opts, config.Logger); err != nil {
		return nil, err
	}
	if l.ID, err = serverID(l.stores.stable); err != nil {
		return nil, err
	}
	config.LocalID = raft.ServerID(l.ID)
	l.transport = newTransport(l.ID, opts, config.Logger)

	if opts.Alone {
		opts.Voters = []Peer{{ID: l.ID, Address: opts.Listener.Addr().String()}}
	}
	if err := errors.Join(l.recoverPeers(opts.RecoveryDir, config), l.stores.found(opts.Voters)); err != nil {
		return nil, err
	}
	cached, err := raft.NewLogCache(cachedEntries, l.stores.entries)
	if err != nil {
		return nil, err
	}
	if l.raft, err = raft.NewRaft(config, l.fsm, cached, l.stores.stable, l.stores.snapshots, l.transport); err != nil {
		return nil, cmp.Or(l.fsm.failure(), explainStart(err))
	}
	l.transport.raft.Store(l.raft)
	// Raft falls back on an older snapshot when the newest cannot be read.
	if err := l.fsm.failure(); err != nil {
		return nil, err
	}
	l.raft.RegisterObserver(raft.NewObserver(nil, false, func(seen *raft.Observation) bool {
		if _, ok := seen.Data.(raft.LeaderObservation); ok && opts.OnLeader != nil {
			opts.OnLeader()
		}
		return false
	}))
	return l, l.electNow()
}

func raftConfig(opts Options) *raft.Config {
	config, timeout := raft.DefaultConfig(), electionTimeout*time.Duration(max(1, opts.Slowness))
	config.Logger, config.ShutdownOnRemove = raftLogger(opts.Logger), false
	config.SnapshotThreshold, config.TrailingLogs, config.MaxAppendEntries = math.MaxUint64, trailingEntries, entriesAtOnce
	// No read relies on the lease, so it can be as long as Raft allows.
	config.LeaderLeaseTimeout, config.HeartbeatTimeout, config.ElectionTimeout = timeout, timeout, timeout+time.Millisecond
	return config
}

// electNow spares a server that has just started the wait for a leader that may not
// exist: when its heartbeat timeout is lowered, Raft checks at once whether it has
// passed. Peers that have a leader refuse the pre-vote, so this unseats nobody.
func (l *Log) electNow() error {
	usual := l.raft.ReloadableConfig()
	longer := usual
	longer.HeartbeatTimeout += time.Millisecond
	return errors.Join(l.raft.ReloadConfig(longer), l.raft.ReloadConfig(usual))
}

// Run calls lead for each spell in which this server leads, with a context that
// ends with the spell. It returns when ctx ends, or with an error if the disk has
// failed or the log holds something that this program cannot apply.
func (l *Log) Run(ctx context.Context, lead func(context.Context, *Term)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel(nil)
	workers.Go(func() { l.snapshotWhenDue(ctx) })
	workers.Go(func() {
		select {
		case <-l.fsm.failed:
			cancel(nil)
		case <-ctx.Done():
		}
	})
	for ctx.Err() == nil {
		var again <-chan time.Time
		if number := l.raft.CurrentTerm(); l.raft.State() == raft.Leader {
			// The barrier applies all that earlier leaders committed.
			if l.raft.Barrier(0).Error() == nil && l.fsm.failure() == nil && l.raft.CurrentTerm() == number {
				l.runTerm(ctx, number, lead)
				continue
			}
			again = time.After(retryPause) // a hand-over that fails leaves this server the leader, with no notice
		}
		select {
		case <-l.raft.LeaderCh():
		case <-again:
		case <-ctx.Done():
		}
	}
	return l.fsm.failure()
}

func (l *Log) runTerm(ctx context.Context, number uint64, lead func(context.Context, *Term)) {
	ctx, cancel := context.WithCancel(ctx)
	term := newTerm(l, number)
	l.termsLed.Add(1)
	var workers sync.WaitGroup
	workers.Go(func() {
		defer cancel()
		term.send(ctx)
	})
	workers.Go(func() { lead(ctx, term) })
	for ctx.Err() == nil {
		select {
		case leading := <-l.raft.LeaderCh():
			// A notice that this server leads is stale, or hides a lost and regained leadership.
			if !leading || l.raft.CurrentTerm() != number {
				cancel()
			}
		case <-ctx.Done():
		}
	}
	cancel()
	workers.Wait()
}

func (l *Log) snapshotWhenDue(ctx context.Context) {
	for {
		select {
		case <-l.fsm.snapshotDue:
			if err := l.raft.Snapshot().Error(); err != nil && ctx.Err() == nil {
				l.logger.Error("taking a snapshot failed, so the Raft log keeps growing", "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

// Close releases the log's files and connections. Run must have returned.
func (l *Log) Close() (err error) {
	if l.transport != nil {
		err = l.transport.Close() // first, or Raft would wait for peers that do not answer
	}
	if l.raft != nil {
		err = errors.Join(err, l.raft.Shutdown().Error())
	}
	for _, closer := range slices.Backward(l.closers) {
		err = errors.Join(err, closer.Close())
	}
	return err
}
