package consensus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	walfs "github.com/hashicorp/raft-wal/fs"

	"github.com/drover-project/drover/internal/model"
)

const segmentBytes = 16 << 20

// stores is all that a server keeps across a restart.
type stores struct {
	entries   raft.LogStore
	stable    raft.StableStore
	snapshots raft.SnapshotStore
}

func (l *Log) openDisk(opts Options, logger hclog.Logger) error {
	dir := filepath.Join(opts.Dir, "log")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	held, err := lock(opts.Dir)
	if err != nil {
		return err
	}
	l.closers = append(l.closers, held)
	if opts.files == nil {
		opts.files = walfs.New()
	}
	entries, err := openSegments(dir, opts.files, segmentBytes, logger)
	if err != nil {
		return err
	}
	l.closers, l.space.dir = append(l.closers, entries), dir
	l.stores.entries, l.stores.stable = &diskLog{WAL: entries, dir: dir, stop: l.fsm.stop}, entries
	l.stores.snapshots, err = openSnapshots(opts.Dir, entries, logger)
	return err
}

// lockPatience covers a server that was killed a moment ago and still holds the lock.
const lockPatience = 5 * time.Second

// lock keeps a second server out of the folder. For its own lock, raft-wal would wait without end.
func lock(dir string) (io.Closer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	file := flock.New(filepath.Join(dir, "lock"))
	_, err := file.TryLockContext(ctx, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("another agent is using it; give each agent its own data_dir")
	}
	return file, err
}

// diskLog stops the server at the first write that fails. After a failed sync,
// neither the kernel nor the log's buffers know what is on the disk, and a second
// try may report a success that is none. A fresh start reads what is really there.
type diskLog struct {
	*wal.WAL
	dir  string
	stop func(error)

	mu  sync.Mutex
	err error
}

func (d *diskLog) StoreLog(entry *raft.Log) error { return d.StoreLogs([]*raft.Log{entry}) }

func (d *diskLog) StoreLogs(entries []*raft.Log) error {
	return d.write(func() error { return d.WAL.StoreLogs(entries) })
}

func (d *diskLog) DeleteRange(first, last uint64) error {
	return d.write(func() error { return d.WAL.DeleteRange(first, last) })
}

// write also keeps a deletion from running beside an append.
func (d *diskLog) write(change func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err != nil {
		return d.err
	}
	if err := change(); err != nil {
		d.err = fmt.Errorf("the Raft log in %s cannot be written, so this server stops, with all that it has acknowledged intact; "+
			"free space on the disk or repair it, and start the server again: %w", d.dir, err)
		d.stop(d.err)
	}
	return d.err
}

func serverID(store raft.StableStore) (string, error) {
	id, err := store.Get(keyServerID)
	if err == nil && len(id) == 0 {
		id = []byte(model.NewID[model.NodeID]().String())
		err = store.Set(keyServerID, id)
	}
	return string(id), err
}

var keyServerID = []byte("ServerID")

// found stores the first voters, unless there is a history. It does not use
// raft.BootstrapCluster, whose two writes a crash could part, leaving a server
// that has state but no voters.
func (s stores) found(voters []Peer) error {
	last, err := s.entries.LastIndex()
	if err != nil || last > 0 || len(voters) == 0 {
		return err
	}
	if taken, err := s.snapshots.List(); err != nil || len(taken) > 0 {
		return err
	}
	return s.entries.StoreLog(&raft.Log{Index: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(asVoters(voters))})
}
