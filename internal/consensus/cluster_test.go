package consensus

import (
	"crypto/rand"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

func TestLeaderThatIsCutOffConfirmsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, replicas := startThree(t)
		old, term := nextLeader(t, replicas...)
		write(t, term, create("a"))
		learner := start(t, network, "learner:1", Options{Memory: NewMemory()})
		assert.NoError(t, term.PutPeer(Peer{ID: learner.ID, Address: learner.address}))
		assert.Eventually(t, "the learner has caught up", holds(learner, "a"))
		assert.NoError(t, term.Confirm(t.Context()))

		network.Isolate(old.address, learner.address)
		refused := make(chan error)
		go func() {
			_, err := term.Write(t.Context(), state.KindNodePool, create("a"))
			refused <- err
		}()
		if err := term.Confirm(t.Context()); !errors.Is(err, ErrNotLeader) {
			t.Errorf("a read got %v", err)
		}
		if err := <-refused; !errors.Is(err, ErrNotLeader) {
			t.Errorf("a write that changed nothing got %v", err)
		}

		_, term = nextLeader(t, except(replicas, old)...)
		write(t, term, create("b"))
		network.Heal()
		assert.Eventually(t, "the old leader has caught up", holds(old, "a", "b"))
	})
}

func TestServerAtAPeersAddressDoesNotCountAsThatPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, replicas := startThree(t)
		leader, term := nextLeader(t, replicas...)
		followers := except(replicas, leader)
		assert.NoError(t, followers[0].stop())
		wiped := start(t, network, followers[0].address, Options{Memory: NewMemory()})
		time.Sleep(5 * time.Second)
		assert.NoError(t, followers[1].stop())
		if _, err := term.Write(t.Context(), state.KindNodePool, create("a")); err == nil || !wiped.Fresh() {
			t.Errorf("the write got %v, and the wiped server is fresh: %v", err, wiped.Fresh())
		}
	})
}

func TestServerThatWasLongAwayCatchesUpAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, replicas := startThree(t)
		_, term := nextLeader(t, replicas...)
		disk := NewMemory()
		assert.NoError(t, term.PutPeer(Peer{ID: disk.ID, Address: "late:1"}))
		write(t, term, create("a"))
		time.Sleep(time.Minute)
		late := start(t, network, "late:1", Options{Memory: disk})
		time.Sleep(time.Second / 2)
		if !holds(late, "a")() {
			t.Error("it has not caught up")
		}
	})
}

func TestHandOverCommitsTheWritesUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, replicas := startThree(t)
		old, term := nextLeader(t, replicas...)
		heir := except(replicas, old)[1]
		var last Receipt
		for i := range 100 {
			last = term.Submit(state.KindNodePool, create(fmt.Sprint(i)))
		}
		assert.NoError(t, term.HandOver(t.Context(), Peer{ID: heir.ID, Address: heir.address}))
		assert.NoError(t, last.Wait(t.Context()))
		if leader, _ := nextLeader(t, replicas...); leader != heir || len(names(heir.Store.Root())) != 100 {
			t.Errorf("%s leads, and the heir has %d rows", leader.address, len(names(heir.Store.Root())))
		}
	})
}

func TestRestoreReplacesEveryReplicaOrNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, replicas := startThree(t)
		old, term := nextLeader(t, replicas...)
		write(t, term, create("before"))
		noise := make([]byte, 3*entryBytes) // takes several parts
		_, _ = rand.Read(noise)
		build := func(last *state.Root) *state.Root {
			tx, _ := last.Transact(state.KindNodePool, time.Now(), func(tx *state.Tx) error {
				state.NodePools.Delete(tx, "before")
				state.NodePools.Put(tx, &model.NodePool{Name: "restored", Description: string(noise)})
				return nil
			})
			return tx.Root
		}

		network.Isolate(old.address)
		if err := term.Restore(t.Context(), build); !errors.Is(err, ErrUnknownOutcome) || !holds(old, "before")() {
			t.Fatalf("without a quorum: %v, with rows %v", err, names(old.Store.Root()))
		}
		_, term = nextLeader(t, except(replicas, old)...)
		network.Heal()
		assert.NoError(t, term.Restore(t.Context(), build))
		_, term = nextLeader(t, replicas...)
		write(t, term, create("then"))
		for _, r := range replicas {
			assert.Eventually(t, r.address+" has the restored state", holds(r, "restored", "then"))
		}
	})
}
