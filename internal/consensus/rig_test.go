package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	walfs "github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/types"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/link/linktest"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// replica is a running log.
type replica struct {
	*Log
	address string
	disk    *slowEntries // with startThree
	terms   chan *Term
	stop    func() error // returns what Run did
}

func start(t *testing.T, network *linktest.Network, address string, opts Options) *replica {
	t.Helper()
	log, err := Open(on(network, address, opts))
	assert.NoError(t, err)
	r := &replica{Log: log, address: address, terms: make(chan *Term, 100)}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- log.Run(ctx, func(_ context.Context, term *Term) { r.terms <- term }) }()
	r.stop = sync.OnceValue(func() error {
		cancel()
		return errors.Join(<-ended, log.Close())
	})
	t.Cleanup(func() { _ = r.stop() })
	return r
}

func on(network *linktest.Network, address string, opts Options) Options {
	opts.Listener, opts.Dial, opts.Logger = network.Listen(address), network.Dialer(address), slog.New(slog.DiscardHandler)
	return opts
}

func startAlone(t *testing.T, opts Options) (*replica, *Term) {
	t.Helper()
	opts.Alone = true
	return nextLeader(t, start(t, linktest.NewNetwork(), "alone:1", opts))
}

// startThree keeps the logs in memory.
func startThree(t *testing.T) (*linktest.Network, []*replica) {
	network := linktest.NewNetwork()
	var disks []*Memory
	var voters []Peer
	for i := range 3 {
		disks = append(disks, NewMemory())
		voters = append(voters, Peer{ID: disks[i].ID, Address: fmt.Sprintf("server-%d:1", i)})
	}
	var replicas []*replica
	for i, disk := range disks {
		entries := &slowEntries{LogStore: disk.stores.entries}
		disk.stores.entries = entries
		r := start(t, network, voters[i].Address, Options{Memory: disk, Voters: voters})
		r.disk, replicas = entries, append(replicas, r)
	}
	t.Cleanup(network.Heal)
	return network, replicas
}

// slowEntries takes so long over its next write.
type slowEntries struct {
	raft.LogStore
	stall atomic.Int64
}

func (s *slowEntries) StoreLogs(entries []*raft.Log) error {
	time.Sleep(time.Duration(s.stall.Swap(0)))
	return s.LogStore.StoreLogs(entries)
}

func nextLeader(t *testing.T, among ...*replica) (leader *replica, term *Term) {
	t.Helper()
	assert.Eventually(t, "a server leads", func() bool {
		for _, leader = range among {
			for len(leader.terms) > 0 {
				if term = <-leader.terms; !term.Ended() {
					return true
				}
			}
		}
		return false
	})
	return leader, term
}

func except(replicas []*replica, one *replica) []*replica {
	return slices.DeleteFunc(slices.Clone(replicas), func(r *replica) bool { return r == one })
}

var errTaken = errors.New("the name is taken")

// create is a write that adds a row, unless it is there.
func create(name string) func(*state.Tx) error {
	return func(tx *state.Tx) error {
		if state.NodePools.Get(tx.Root, name) != nil {
			return errTaken
		}
		state.NodePools.Put(tx, &model.NodePool{Name: name})
		return nil
	}
}

func write(t *testing.T, term *Term, change func(*state.Tx) error) {
	t.Helper()
	_, err := term.Write(t.Context(), state.KindNodePool, change)
	assert.NoError(t, err)
}

func names(root *state.Root) (all []string) {
	for pool := range state.NodePools.All(root) {
		all = append(all, pool.Name)
	}
	return all
}

func holds(r *replica, want ...string) func() bool {
	return func() bool { return slices.Equal(names(r.Store.Root()), want) }
}

// watchedDisk is the real disk, with a hook before each sync.
type watchedDisk struct {
	types.VFS
	beforeSync atomic.Pointer[func() error]

	mu       sync.Mutex
	unsynced []byte
	synced   []byte
}

func newWatchedDisk() *watchedDisk { return &watchedDisk{VFS: walfs.New()} }

func (d *watchedDisk) Create(dir, name string, size uint64) (types.WritableFile, error) {
	file, err := d.VFS.Create(dir, name, size)
	return watchedFile{file, d}, err
}

func (d *watchedDisk) OpenWriter(dir, name string) (types.WritableFile, error) {
	file, err := d.VFS.OpenWriter(dir, name)
	return watchedFile{file, d}, err
}

type watchedFile struct {
	types.WritableFile
	disk *watchedDisk
}

func (f watchedFile) WriteAt(data []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.disk.unsynced = append(f.disk.unsynced, data...)
	return f.WritableFile.WriteAt(data, offset)
}

func (f watchedFile) Sync() error {
	if hook := f.disk.beforeSync.Load(); hook != nil {
		if err := (*hook)(); err != nil {
			return err
		}
	}
	if err := f.WritableFile.Sync(); err != nil {
		return err
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.disk.synced, f.disk.unsynced = append(f.disk.synced, f.disk.unsynced...), nil
	return nil
}
