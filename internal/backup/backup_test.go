package backup

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

func TestDamageAnywhereIsNoticed(t *testing.T) {
	id := model.NewID[model.ClusterID]()
	tx, _ := state.Empty().Transact(state.KindCluster, time.Now(), func(tx *state.Tx) error {
		state.Cluster.Put(tx, &model.Cluster{ID: id})
		state.NodePools.Put(tx, &model.NodePool{Name: "gpu"})
		return nil
	})
	var file bytes.Buffer
	assert.NoError(t, Write(&file, tx.Root, "east", time.Now()))
	sound := func(data []byte) bool {
		meta, root, err := Read(bytes.NewReader(data))
		if err == nil && (meta.ClusterID != id || meta.Region != "east" || meta.Index != 1 || state.NodePools.Get(root, "gpu") == nil) {
			t.Fatalf("a snapshot was read as %+v", meta)
		}
		return err == nil
	}
	if !sound(file.Bytes()) {
		t.Fatal("the whole file is refused")
	}
	refused := 0
	for at := range file.Len() {
		if sound(file.Bytes()[:at]) {
			t.Errorf("the first %d of %d bytes are accepted", at, file.Len())
		}
		// Some bits, such as those of gzip's header, hold nothing of the snapshot.
		flipped := slices.Clone(file.Bytes())
		if flipped[at] ^= 0x10; !sound(flipped) {
			refused++
		}
	}
	if refused < file.Len()*9/10 {
		t.Errorf("only %d of %d flipped bits are refused", refused, file.Len())
	}
}

func TestFolderKeepsTheNewestAndOthersFiles(t *testing.T) {
	dir, start := t.TempDir(), time.Date(2030, 1, 2, 3, 4, 5, 678e6, time.UTC)
	folder, other := Folder{dir, "east"}, Folder{dir, "east-2"}
	empty := func(io.Writer) error { return nil }
	err := errors.Join(other.Add(start, 1, empty), os.WriteFile(filepath.Join(dir, "notes"), nil, 0o600))
	for hour := range time.Duration(4) {
		err = errors.Join(err, folder.Add(start.Add(hour*time.Hour), 2, empty))
	}
	assert.NoError(t, err)
	if folder.Add(start.Add(9*time.Hour), 1, func(io.Writer) error { return io.ErrShortWrite }) == nil {
		t.Error("a snapshot that could not be written was added")
	}
	files, _ := os.ReadDir(dir)
	if want := []time.Time{start.Add(2 * time.Hour), start.Add(3 * time.Hour)}; !slices.Equal(folder.List(), want) || len(files) != 4 {
		t.Errorf("kept %v, among %v", folder.List(), files)
	}
}
