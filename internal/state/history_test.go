package state

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/model"
)

func commit(s *Store, write func(*Tx)) uint64 {
	tx, _ := s.Root().Transact(KindPlan, time.Time{}, func(tx *Tx) error { write(tx); return nil })
	s.Publish([]*Tx{tx})
	return tx.Revision()
}

func writePool(tx *Tx) { NodePools.Put(tx, &model.NodePool{Name: "p"}) }

func readAll(f *Follower) (revisions []uint64, _ error) {
	for {
		tx, _, err := f.Next()
		if tx == nil {
			return revisions, err
		}
		revisions = append(revisions, tx.Revision())
	}
}

func TestAFollowerBeginsAsNearAsItCanAndThenMissesNothing(t *testing.T) {
	s := NewStore()
	s.History.Keep(3)
	for range 5 {
		commit(s, writePool)
	}
	commit(s, func(tx *Tx) { Cluster.Put(tx, &model.Cluster{}) }) // has no events, and takes no room
	var followers []*Follower
	for from, want := range map[uint64]string{0: "3 [3 4 5]", 4: "4 [4 5]", 6: "6 []", 99: "7 []"} {
		f, first := s.History.Follow(from)
		past, _ := readAll(f)
		if got := fmt.Sprint(first, " ", past); got != want {
			t.Errorf("from %d: got %s, want %s", from, got, want)
		}
		followers = append(followers, f)
	}
	for range 50 {
		commit(s, writePool)
	}
	for _, f := range followers {
		if got, err := readAll(f); len(got) != 50 || err != nil {
			t.Errorf("read %d of 50: %v", len(got), err)
		}
	}
	if held := len(s.History.entries); held != 3 {
		t.Errorf("%d are held after all have read them", held)
	}
}

func TestASlowFollowerIsCutOffAndAQuickOneIsNot(t *testing.T) {
	s := NewStore()
	s.History.Keep(100)
	slow, _ := s.History.Follow(0)
	quick, _ := s.History.Follow(0)
	rules := strings.Repeat("#", 1<<20)
	for range maxBacklog>>20 + 10 {
		commit(s, func(tx *Tx) { Policies.Put(tx, &model.ACLPolicy{Name: "p", Rules: rules}) })
		if got, err := readAll(quick); len(got) != 1 || err != nil {
			t.Fatalf("the quick one read %v: %v", got, err)
		}
	}
	if _, err := readAll(slow); !errors.Is(err, ErrTooSlow) || len(s.History.entries) > 3 {
		t.Errorf("the slow one gets %v, and %d are held", err, len(s.History.entries))
	}
	_, woken, _ := quick.Next()
	s.Restore(Empty())
	<-woken
	if _, err := readAll(quick); !errors.Is(err, ErrReplaced) {
		t.Errorf("after a restore: %v", err)
	}
}

func heapInUse() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// A transaction's own root would pin some 4 KB of replaced tree for each row.
func TestAHistoryPinsNoMoreThanItsLimit(t *testing.T) {
	s := NewStore()
	s.History.Keep(100)
	var ids []model.AllocID
	commit(s, func(tx *Tx) {
		for range 20_000 {
			ids = append(ids, model.NewID[model.AllocID]())
			Allocs.Put(tx, &model.Allocation{ID: ids[len(ids)-1]})
		}
	})
	for round := range 100 {
		commit(s, func(tx *Tx) {
			for _, id := range ids[round*200:][:200] {
				Allocs.Update(tx, Allocs.Get(tx.Root, id), func(a *model.Allocation) { a.Index++ })
			}
		})
	}
	with, held := heapInUse(), len(s.History.entries)
	s.History.restart(s.Root().Revision())
	if pinned := with - heapInUse(); pinned > 100*weightPerSlot || held < 10 {
		t.Errorf("%d transactions pin %d bytes", held, pinned)
	}
	runtime.KeepAlive(s)
	runtime.KeepAlive(ids)
}

func BenchmarkCommitWithNoFollower(b *testing.B) {
	for _, keeps := range []bool{false, true} {
		b.Run(fmt.Sprint("history=", keeps), func(b *testing.B) {
			s := NewStore()
			if b.ReportAllocs(); keeps {
				s.History.Keep(100)
			}
			for b.Loop() {
				commit(s, func(tx *Tx) { Allocs.Put(tx, &model.Allocation{ID: model.NewID[model.AllocID]()}) })
			}
		})
	}
}
