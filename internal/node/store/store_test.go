package store

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

func open(t *testing.T, path string) (*Store, Contents) {
	t.Helper()
	s, contents, err := Open(path, slog.New(slog.DiscardHandler))
	assert.NoError(t, err)
	return s, contents
}

func TestAJobVersionIsStoredOnceAndOnlyWhileItIsUsed(t *testing.T) {
	s, _ := open(t, filepath.Join(t.TempDir(), "db"))
	defer s.Close()
	expect := func(want int) {
		t.Helper()
		assert.NoError(t, s.SaveIdentity(model.NodeIdentity{}).Wait(t.Context()))
		got := 0
		_ = s.db.View(func(tx *bbolt.Tx) error { each(tx, jobsBucket, func(string, []byte) { got++ }); return nil })
		if got != want {
			t.Errorf("%d jobs are stored, want %d", got, want)
		}
	}
	job := &model.Job{ID: "j"}
	var records []*Alloc
	for range 2 {
		record := &Alloc{Alloc: &model.Allocation{ID: model.NewID[model.AllocID]()}, Job: job}
		records = append(records, record)
		s.Save(record, nil)
	}
	expect(1)
	records[0].Job = &model.Job{ID: "j", Version: 1}
	s.Save(records[0], nil)
	expect(2)
	s.Delete(records[1].Alloc.ID, nil)
	expect(1)
}

func TestANewerFormatIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s, _ := open(t, path)
	s.mu.Lock()
	s.queue(key{metaBucket, formatKey}, write{value: []byte("2")})
	s.mu.Unlock()
	assert.NoError(t, s.Close())
	if _, _, err := Open(path, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("error: %v", err)
	}
}
