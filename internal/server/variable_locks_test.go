package server_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/server"
	"github.com/drover-project/drover/internal/state"
)

func (c *cluster) awaitLeading() (leader *member) {
	assert.Eventually(c.t, "a server leads", func() bool {
		for _, leader = range c.servers {
			if leader.running != nil && leader.running.AwaitLeader(c.life) == nil {
				return true
			}
		}
		return false
	})
	return leader
}

func TestALockLastsWhileRenewedAndLapsesWithItsDelayAcrossAFailover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 0)
		defer c.close()
		leader := c.awaitLeading()
		claim := server.VariableWrite{
			VariableKey: model.VariableKey{Namespace: "default", Path: "lock"}, Lock: model.VariableLock{TTL: 10 * time.Second, Delay: 5 * time.Second},
		}
		v, err := leader.running.AcquireLock(c.life, claim)
		assert.NoError(t, err)
		holder := server.VariableWrite{VariableKey: claim.VariableKey, Lock: model.VariableLock{ID: v.Lock.ID}}
		renewAfter := func(d time.Duration) error {
			time.Sleep(d)
			_, err := leader.running.RenewLock(c.life, holder)
			return err
		}
		lockedAfter := func(d time.Duration) bool {
			time.Sleep(d)
			return state.Variables.Get(leader.running.Store.Root(), claim.VariableKey).Lock != nil
		}
		assert.NoError(t, errors.Join(renewAfter(8*time.Second), renewAfter(8*time.Second)))

		time.Sleep(8 * time.Second)
		leader.stop()
		leader = c.awaitLeading()
		if err := renewAfter(8 * time.Second); err != nil {
			t.Fatalf("a new leader must give the whole TTL: %v", err)
		}
		if renewAfter(11*time.Second) == nil {
			t.Error("a lock that had lapsed was renewed")
		}
		if !lockedAfter(3*time.Second) || lockedAfter(2*time.Second) {
			t.Error("the lock did not end with its delay")
		}
	})
}

func TestAHolderMayAcquireItsLockAgainOnlyUntilItLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 0)
		defer c.close()
		leader := c.awaitLeading().running
		claim := server.VariableWrite{VariableKey: model.VariableKey{Namespace: "default", Path: "lock"}, Lock: model.VariableLock{TTL: 10 * time.Second}}
		v, err := leader.AcquireLock(c.life, claim)
		assert.NoError(t, err)
		claim.Lock.ID = v.Lock.ID
		if v, err = leader.AcquireLock(c.life, claim); err != nil || v.Lock.ID != claim.Lock.ID {
			t.Fatalf("in time: %v", err)
		}
		time.Sleep(11 * time.Second)
		if _, err = leader.AcquireLock(c.life, claim); !errors.As(err, new(*server.VariableConflict)) {
			t.Errorf("within the delay: %v", err)
		}
	})
}
