package consensus

import (
	"crypto/rand"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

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

// Two entries with one index and term would pass for the same, and the replicas would diverge.
func TestLeaderThatHearsOfItsSuccessorWritesNothingInThatTerm(t *testing.T) {
	for _, busy := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			_, replicas := startThree(t)
			old, term := nextLeader(t, replicas...)
			next := except(replicas, old)[0]
			if busy {
				old.disk.stall.Store(int64(electionTimeout / 10))
				old.raft.Barrier(0)
			}
			synctest.Wait()
			header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(next.ID), Addr: []byte(next.address)}
			heartbeat := &raft.AppendEntriesRequest{RPCHeader: header, Term: term.number + 1}
			var reply raft.AppendEntriesResponse
			assert.NoError(t, next.transport.AppendEntries(raft.ServerID(old.ID), raft.ServerAddress(old.address), heartbeat, &reply))
			assert.Equal(t, "its term", reply.Term, heartbeat.Term)

			last := old.raft.LastIndex()
			if _, err := term.Write(t.Context(), state.KindNodePool, create("a")); err == nil || old.raft.LastIndex() != last {
				t.Errorf("the write got %v, and the log has grown from %d to %d", err, last, old.raft.LastIndex())
			}
		})
	}
}

func TestLeaderOutlastsAStallOfItsFollowersDisks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, replicas := startThree(t)
		leader, term := nextLeader(t, replicas...)
		for _, follower := range except(replicas, leader) {
			follower.disk.stall.Store(int64(5 * electionTimeout))
		}
		write(t, term, create("a"))
		time.Sleep(5 * electionTimeout)
		write(t, term, create("b"))
	})
}

func TestHandOversToAServerThatLagsDoNotStopTheWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, replicas := startThree(t)
		leader, term := nextLeader(t, replicas...)
		heir := except(replicas, leader)[0]
		heir.disk.stall.Store(int64(20 * electionTimeout))
		for i := range 3 {
			write(t, term, create(fmt.Sprint(i)))
			began := time.Now()
			if err := term.HandOver(t.Context(), Peer{ID: heir.ID, Address: heir.address}); err == nil {
				t.Fatal("it has handed over")
			}
			if _, term = nextLeader(t, replicas...); time.Since(began) > 2*electionTimeout {
				t.Errorf("no write was taken for %s", time.Since(began))
			}
		}
		time.Sleep(20 * electionTimeout)
		assert.NoError(t, term.HandOver(t.Context(), Peer{ID: heir.ID, Address: heir.address}))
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
