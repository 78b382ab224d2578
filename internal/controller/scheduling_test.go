package controller

import (
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

func TestNewsForNodesWaitsOnlyForAWholePassOfASystemJob(t *testing.T) {
	d := newDesk(t)
	waits := func() (after []bool) {
		for busy := true; busy; {
			d.write(func(tx *state.Tx) {
				var next turn
				if next, busy = d.next(tx); busy {
					_, err := d.pass(tx, next)
					assert.NoError(t, err)
					after = append(after, d.nextAddsToNews(tx))
				}
			})
		}
		return after
	}
	for i, kind := range []string{model.JobTypeSysBatch, model.JobTypeSysBatch, model.JobTypeBatch} {
		job := batchJob(t, "")
		job.ID, job.Type, job.Priority = "abc"[i:], kind, new(90-i)
		d.write(func(tx *state.Tx) { tx.Evaluate(tx.PutJob(job).Key(), model.TriggerRegister, 0) })
	}
	assert.Equal(t, "new jobs", waits(), []bool{true, false, false})

	d.elect()
	assert.Equal(t, "passes that place nothing", waits(), []bool{false, false, false})

	d.write(func(tx *state.Tx) {
		node := state.Nodes.Get(tx.Root, d.live(model.DefaultNamespace)[0].NodeID)
		state.Nodes.Put(tx, &model.Node{ID: model.NewID[model.NodeID](), Status: model.NodeReady, Fingerprint: node.Fingerprint})
	})
	assert.Equal(t, "a new node", waits(), []bool{false, false})
}
