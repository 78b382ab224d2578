package consensus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/link/linktest"
)

// writeAndSnapshot adds rows, each in an entry of its own, and returns the folder of a snapshot of them.
func writeAndSnapshot(t *testing.T, dir string, r *replica, term *Term, rows int) string {
	t.Helper()
	for range rows {
		write(t, term, create(fmt.Sprint(r.Store.Root().Revision())))
	}
	assert.NoError(t, r.raft.Snapshot().Error())
	taken, err := r.stores.snapshots.List()
	assert.NoError(t, err)
	return filepath.Join(dir, "snapshots", taken[0].ID)
}

func TestACrashWhileASnapshotIsInstalledIsMended(t *testing.T) {
	t.Parallel()
	ahead, behind := t.TempDir(), t.TempDir()
	r, _ := startAlone(t, Options{Dir: ahead})
	assert.NoError(t, r.stop())
	assert.NoError(t, os.CopyFS(behind, os.DirFS(ahead)))
	r, term := startAlone(t, Options{Dir: ahead})
	snapshot := writeAndSnapshot(t, ahead, r, term, 3)
	want := append(names(r.Store.Root()), "later")

	// One snapshot was half written, and another is whole, beside the log that it was to replace.
	unfinished := filepath.Join(behind, "snapshots", "2-4-1.tmp")
	assert.NoError(t, os.CopyFS(unfinished, os.DirFS(snapshot)))
	assert.NoError(t, os.CopyFS(filepath.Join(behind, "snapshots", filepath.Base(snapshot)), os.DirFS(snapshot)))
	r, term = startAlone(t, Options{Dir: behind})
	write(t, term, create("later"))
	if got := names(r.Store.Root()); !slices.Equal(got, want) {
		t.Errorf("got rows %v, want %v", got, want)
	}
	if _, err := os.Stat(unfinished); err == nil {
		t.Error("the unfinished snapshot is still there")
	}
}

func TestADamagedSnapshotIsPassedOverOnlyIfTheLogHasItsWrites(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"state.bin", "meta.json"} {
		for rows, want := range map[int]error{2: nil, trailingEntries + 2: errSnapshotLost} {
			t.Run(fmt.Sprint(file, " after ", rows), func(t *testing.T) {
				t.Parallel()
				opts := Options{Dir: t.TempDir()}
				r, term := startAlone(t, opts)
				writeAndSnapshot(t, opts.Dir, r, term, 1)
				newest := writeAndSnapshot(t, opts.Dir, r, term, rows)
				before := names(r.Store.Root())
				assert.NoError(t, r.stop())
				assert.NoError(t, os.WriteFile(filepath.Join(newest, file), []byte("damaged"), 0o600))

				if want != nil {
					if _, err := Open(on(linktest.NewNetwork(), "alone:1", opts)); !errors.Is(err, want) {
						t.Errorf("got %v", err)
					}
				} else if r, _ = startAlone(t, opts); !holds(r, before...)() {
					t.Errorf("got rows %v, want %v", names(r.Store.Root()), before)
				}
			})
		}
	}
}

func TestADamagedSnapshotIsNoticedBesideAnEmptyLog(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"state.bin", "meta.json"} {
		opts := Options{Dir: t.TempDir()}
		r, term := startAlone(t, opts)
		writeAndSnapshot(t, opts.Dir, r, term, 1)
		newest := writeAndSnapshot(t, opts.Dir, r, term, 2)
		// So a follower is left by a snapshot from its leader.
		first, last, err := span(r.stores.entries)
		assert.NoError(t, errors.Join(err, r.stores.entries.DeleteRange(first, last), r.stop()))
		assert.NoError(t, os.WriteFile(filepath.Join(newest, file), []byte("damaged"), 0o600))
		if _, err := Open(on(linktest.NewNetwork(), "alone:1", opts)); !errors.Is(err, errSnapshotLost) {
			t.Errorf("with a damaged %s: got %v", file, err)
		}
	}
}
