package backup

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/fuzztest"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// FuzzSnapshotFile changes the tar inside a file, as gzip would turn away nearly any other change.
func FuzzSnapshotFile(f *testing.F) {
	tx, err := state.Empty().Transact(state.KindCluster, time.Now(), func(tx *state.Tx) error {
		state.Cluster.Put(tx, &model.Cluster{ID: model.NewID[model.ClusterID]()})
		state.NodePools.Put(tx, &model.NodePool{Name: "gpu"})
		return nil
	})
	var file bytes.Buffer
	assert.NoError(f, errors.Join(err, Write(&file, tx.Root, "east", time.Now())))
	unzipped, err := gzip.NewReader(&file)
	assert.NoError(f, err)
	archive, err := io.ReadAll(unzipped)
	assert.NoError(f, err)
	f.Add(archive)
	zip, _ := gzip.NewWriterLevel(nil, gzip.NoCompression) // the level is valid
	f.Fuzz(func(t *testing.T, archive []byte) {
		file.Reset()
		zip.Reset(&file)
		if _, err := zip.Write(archive); errors.Join(err, zip.Close()) != nil {
			t.Fatal("compressing into memory failed")
		}
		fuzztest.Bounded(func() {
			if meta, root, err := Read(&file); err == nil {
				if err := Write(io.Discard, root, meta.Region, time.Now()); err != nil {
					t.Errorf("what was read cannot be written: %v", err)
				}
			}
		})
	})
}
