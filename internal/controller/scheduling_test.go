package controller

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/consensus"
	"github.com/drover-project/drover/internal/link/linktest"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

func TestNewsForNodesWaitsOnlyForAWholePassOfASystemJob(t *testing.T) {
	d := newDesk(t)
	waits := func() (after []bool) {
		d.run(func(tx *state.Tx) { after = append(after, d.nextAddsToNews(tx)) })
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

// leadAlone returns the term of a server that is the whole cluster.
func leadAlone(t *testing.T) (*consensus.Term, *state.Store) {
	log, err := consensus.Open(consensus.Options{
		Memory: consensus.NewMemory(), Logger: slog.New(slog.DiscardHandler), Listener: linktest.NewNetwork().Listen("s:1"), Alone: true,
	})
	assert.NoError(t, err)
	terms := make(chan *consensus.Term, 1)
	var running sync.WaitGroup
	running.Go(func() { _ = log.Run(t.Context(), func(_ context.Context, term *consensus.Term) { terms <- term }) })
	t.Cleanup(func() { running.Wait(); assert.NoError(t, log.Close()) })
	return <-terms, log.Store
}

func TestAPassThatIsTooLargeToStoreFailsItsEvaluation(t *testing.T) {
	term, store := leadAlone(t)
	s := NewScheduling(term, store.Root(), slog.Default())
	term.Observe(s.Observe, nil, nil)
	var running sync.WaitGroup
	running.Go(func() { s.Run(t.Context()) })
	t.Cleanup(running.Wait)
	write := func(change func(*state.Tx)) {
		_, err := term.Write(t.Context(), state.KindPlan, func(tx *state.Tx) error { change(tx); return nil })
		assert.NoError(t, err)
	}
	submit := func(id string, count int) *model.Evaluation {
		job := batchJob(t, "")
		job.ID, job.TaskGroups[0].Count = id, &count
		var eval model.EvalID
		write(func(tx *state.Tx) { eval = tx.Evaluate(tx.PutJob(job).Key(), model.TriggerRegister, 0) })
		assert.Eventually(t, "a pass", func() bool { return state.Evals.Get(store.Root(), eval).Status != model.EvalPending })
		return state.Evals.Get(store.Root(), eval)
	}

	write(addRoomyNode)
	submit("swollen", 50)
	mebibyte := strings.Repeat("x", 1<<20)
	for alloc := range state.Allocs.All(store.Root()) {
		write(func(tx *state.Tx) {
			state.Allocs.Update(tx, alloc, func(a *model.Allocation) { a.Observed.Description = mebibyte })
		})
	}
	if eval := submit("swollen", 0); eval.Status != model.EvalFailed || !strings.Contains(eval.StatusDescription, "the limit is 48") {
		t.Errorf("the evaluation is %s: %q", eval.Status, eval.StatusDescription)
	}
	assert.Equal(t, "the next job's evaluation", submit("other", 1).Status, model.EvalComplete)
}
