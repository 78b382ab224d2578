package consensus

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	walfs "github.com/hashicorp/raft-wal/fs"

	"github.com/drover-project/drover/internal/assert"
)

const smallSegment = 8 << 10

// A crash is the log's folder at one moment, with the entries that it must not have lost.
type crash struct {
	dir  string
	kept map[uint64][]byte
}

func TestLogOpensWholeAfterACrashAtAnySync(t *testing.T) {
	t.Parallel()
	dir, disk, kept := t.TempDir(), newWatchedDisk(), map[uint64][]byte{}
	var crashes []crash
	note := func(torn bool) {
		c := crash{t.TempDir(), maps.Clone(kept)}
		assert.NoError(t, os.CopyFS(c.dir, os.DirFS(dir)))
		if torn {
			tearLastWrite(t, c.dir)
		}
		crashes = append(crashes, c)
	}
	disk.beforeSync.Store(new(func() error { note(false); note(true); return nil }))

	log, err := openSegments(dir, disk, smallSegment, hclog.NewNullLogger())
	assert.NoError(t, err)
	add := func(from, to uint64, size int) {
		for index := from; index <= to; index++ {
			data := bytes.Repeat([]byte{byte(len(crashes) + 1)}, size)
			assert.NoError(t, log.StoreLog(&raft.Log{Index: index, Data: data}))
			kept[index] = data
		}
	}
	drop := func(from, to uint64) {
		maps.DeleteFunc(kept, func(index uint64, _ []byte) bool { return from <= index && index <= to })
		assert.NoError(t, log.DeleteRange(from, to))
	}
	add(1, 6, 2500) // more than a file holds
	drop(6, 6)      // as from a leader that was deposed
	add(6, 7, 2500)
	drop(1, 6) // as after a snapshot
	add(8, 9, 2500)
	add(10, 10, 2*smallSegment)
	assert.NoError(t, log.Close())
	note(false)

	for i, c := range crashes {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			for range 2 {
				checkAndAppend(t, c)
			}
		})
	}
}

// tearLastWrite takes away the mark that ends the newest file's last write.
func tearLastWrite(t *testing.T, dir string) {
	files, err := filepath.Glob(filepath.Join(dir, "*.wal"))
	assert.NoError(t, err)
	newest := slices.Max(files)
	data, err := os.ReadFile(newest)
	assert.NoError(t, err)
	const markBytes = 8
	clear(data[(len(bytes.TrimRight(data, "\x00"))-1)/markBytes*markBytes:])
	assert.NoError(t, os.WriteFile(newest, data, 0o600))
}

func checkAndAppend(t *testing.T, c crash) {
	log, err := openSegments(c.dir, walfs.New(), smallSegment, hclog.NewNullLogger())
	assert.NoError(t, err)
	defer func() { assert.NoError(t, log.Close()) }()
	for index, want := range c.kept {
		var entry raft.Log
		if err := log.GetLog(index, &entry); err != nil || !bytes.Equal(entry.Data, want) {
			t.Fatalf("entry %d reads as %.8x, %v; want %.8x", index, entry.Data, err, want)
		}
	}
	last, err := log.LastIndex()
	assert.NoError(t, err)
	c.kept[last+1] = []byte("later")
	assert.NoError(t, log.StoreLog(&raft.Log{Index: last + 1, Data: c.kept[last+1]}))
}

func TestLostElectionsDoNotFillTheDisk(t *testing.T) {
	t.Parallel()
	const size, elections = 1 << 20, 6
	dir := t.TempDir()
	c := crash{dir, map[uint64][]byte{}}
	for index := uint64(1); index <= elections; {
		log, err := openSegments(dir, walfs.New(), size, hclog.NewNullLogger())
		assert.NoError(t, err)
		for range 2 { // in a file that was opened, and in one that was made
			c.kept[index] = bytes.Repeat([]byte{byte(index)}, 100)
			assert.NoError(t, log.StoreLogs([]*raft.Log{{Index: index, Data: c.kept[index]}, {Index: index + 1, Data: []byte("never committed")}}))
			index++
			assert.NoError(t, log.DeleteRange(index, index))
		}
		assert.NoError(t, log.Close())
	}
	files, err := filepath.Glob(filepath.Join(dir, "*.wal"))
	assert.NoError(t, err)
	var taken int64
	for _, file := range files {
		info, err := os.Stat(file)
		assert.NoError(t, err)
		taken += info.Size()
	}
	if most := int64(size + elections<<10); taken > most {
		t.Errorf("%d files take %d bytes, want at most %d", len(files), taken, most)
	}
	checkAndAppend(t, c)
}
