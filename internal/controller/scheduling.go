package controller

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/consensus"
	"github.com/drover-project/drover/internal/loop"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/scheduler"
	"github.com/drover-project/drover/internal/state"
)

// Every waiting job is tried this often whatever happens, so that a missed
// wake-up costs a delay and never a stuck job.
const sweepInterval = time.Minute

// Scheduling is the one scheduler: it decides which job gets the next pass.
// Its fields are touched only under the term's lock.
type Scheduling struct {
	term   *consensus.Term
	logger *slog.Logger
	head   *state.Root // that it has observed
	fleet  *scheduler.Fleet
	wake   chan struct{}

	queue *agenda[model.JobKey] // by priority
	// scopes holds the changed nodes of a queued system job that needs no more than a look at those.
	scopes    map[model.JobKey]map[model.NodeID]bool
	timers    *agenda[model.JobKey]
	everyNode map[model.JobKey]int // the live system and sysbatch jobs, with their priority

	waiting waitingRoom
	sweepAt time.Time
}

// NewScheduling takes up the work that a state holds.
func NewScheduling(term *consensus.Term, root *state.Root, logger *slog.Logger) *Scheduling {
	s := &Scheduling{
		term: term, logger: logger, head: root, fleet: scheduler.NewFleet(root, rand.Uint64()), wake: make(chan struct{}, 1),
		queue: newAgenda[model.JobKey](), scopes: map[model.JobKey]map[model.NodeID]bool{}, timers: newAgenda[model.JobKey](),
		everyNode: map[model.JobKey]int{}, waiting: newWaitingRoom(), sweepAt: time.Now().Add(sweepInterval),
	}
	jobs := slices.Collect(state.Jobs.All(root))
	slices.SortFunc(jobs, func(a, b *model.JobState) int { return cmp.Compare(a.Current.Index, b.Current.Index) })
	for _, job := range jobs {
		s.followJob(root, state.Change[model.JobState]{New: job})
		if job.Status != model.JobDead {
			s.enqueue(root, job.Key())
			s.waiting.set(job.Key(), scheduler.Survey(root, s.fleet, job.Key()))
		}
	}
	s.waiting.offerIfContested(root)
	s.hurryGangs(root, jobs)
	return s
}

// hurryGangs puts the gangs that wait before all else of their priority, so that they hold their room again before it is taken.
func (s *Scheduling) hurryGangs(root *state.Root, jobs []*model.JobState) {
	var blocked []*model.Evaluation
	for _, job := range jobs {
		if eval := state.Evals.Get(root, job.BlockedEval); eval != nil && state.Versions.Get(root, job.Current).IsGang() {
			blocked = append(blocked, eval)
		}
	}
	slices.SortFunc(blocked, func(a, b *model.Evaluation) int { return cmp.Compare(a.CreateIndex, b.CreateIndex) })
	for _, eval := range blocked {
		if key := eval.Job.Key(); s.queue.byKey[key].rank != 0 {
			rank := s.queue.byKey[key].rank
			s.queue.remove(key)
			s.queue.put(key, rank-1)
		}
	}
}

// Bench returns the present state, for trial runs off the write path.
func (s *Scheduling) Bench() (bench scheduler.Bench) {
	s.term.WithHead(func(head *state.Root) { bench = scheduler.Bench{Root: head, Fleet: s.fleet.Clone(), Now: time.Now()} })
	return bench
}

// Backlog counts the jobs that are due for a pass, and those that will be at a set time.
func (s *Scheduling) Backlog() (ready, timed int) {
	s.term.WithHead(func(*state.Root) { ready, timed = len(s.queue.byKey), len(s.timers.byKey) })
	return ready, timed
}

// Observe marks the jobs that a transaction gives the scheduler cause to look at.
func (s *Scheduling) Observe(tx *state.Tx) {
	scheduler.Dependents(s.head, tx, func(key model.JobKey) { s.enqueue(tx.Root, key) })
	s.head = tx.Root
	s.fleet.Apply(tx, s.waiting.offer)
	for _, change := range state.Jobs.Changes(tx) {
		s.followJob(tx.Root, change)
	}
	for _, change := range state.Nodes.Changes(tx) {
		if change.New != nil && change.New.TakesWork() {
			s.followNode(change.New.ID)
		}
	}
	settings := state.SchedulerConfig.Changes(tx) != nil || state.NodePools.Changes(tx) != nil
	if settings {
		s.sweepAt = time.Time{}
	}
	if _, _, queued := s.queue.first(); queued || settings || s.waiting.hasOffers() {
		loop.Wake(s.wake)
	}
}

func (s *Scheduling) followJob(root *state.Root, change state.Change[model.JobState]) {
	key, old, job := change.Row().Key(), change.Old, change.New
	if job == nil || state.Jobs.Get(root, key) == nil {
		delete(s.everyNode, key)
		s.settle(key, scheduler.Outcome{})
		return
	}
	if old == nil || old.ModifyIndex != job.ModifyIndex {
		delete(s.everyNode, key)
		if version := state.Versions.Get(root, job.Current); version.OnEveryNode() && !version.IsParent() && job.Status != model.JobDead {
			s.everyNode[key] = *version.Priority
		}
	}
	if job.Trigger != "" && (old == nil || old.Trigger == "" || len(job.PendingEvals) > len(old.PendingEvals)) {
		s.enqueue(root, key)
	}
}

func (s *Scheduling) followNode(id model.NodeID) {
	for key, priority := range s.everyNode {
		if _, queued := s.queue.byKey[key]; !queued {
			s.queue.put(key, int64(-priority))
			s.scopes[key] = map[model.NodeID]bool{}
		}
		if scope := s.scopes[key]; scope != nil {
			scope[id] = true
		}
	}
}

// enqueue asks for a whole pass, at the priority of the job or of its latest request.
func (s *Scheduling) enqueue(root *state.Root, key model.JobKey) {
	job := state.Jobs.Get(root, key)
	if job == nil {
		return
	}
	priority := *state.Versions.Get(root, job.Current).Priority
	if last := len(job.PendingEvals) - 1; last >= 0 {
		priority = state.Evals.Get(root, job.PendingEvals[last]).Priority
	}
	s.queue.put(key, int64(-priority))
	delete(s.scopes, key)
}

// Run makes passes until ctx ends. It does not wait for their commits.
func (s *Scheduling) Run(ctx context.Context) {
	for ctx.Err() == nil {
		var key model.JobKey
		var busy, more bool
		var until int64
		failure := s.term.Submit(state.KindPlan, func(tx *state.Tx) (err error) {
			if tx.Scheduling("").PauseEvalBroker {
				return nil
			}
			var t turn
			if t, busy = s.next(tx); !busy {
				until = s.nextTimer()
				return nil
			}
			key = t.key
			more, err = s.pass(tx, t)
			more = more || s.nextAddsToNews(tx)
			return err
		}).Err()
		s.term.ExpectMore(more && failure == nil)
		if failure != nil {
			s.term.Submit(state.KindEvaluate, func(tx *state.Tx) error {
				s.queue.remove(key) // the same pass would fail again
				scheduler.Fail(tx, key, failure)
				return nil
			})
		}
		if !busy {
			sleep(ctx, s.wake, until)
		}
	}
}

// nextAddsToNews reports whether a pass has news for nodes, and the next may well have more for each of them.
func (s *Scheduling) nextAddsToNews(tx *state.Tx) bool {
	key, _, queued := s.queue.first()
	_, everyNode := s.everyNode[key]
	return queued && everyNode && s.scopes[key] == nil && state.Allocs.Changes(tx) != nil
}

// turn is a pass that is due.
type turn struct {
	key        model.JobKey
	nodes      []model.NodeID // if only they have changed
	rivalShare *float64       // if another namespace waits for the same room
}

// next chooses the job for a pass. A waiting job that now fits goes before a new
// one of its priority, which would otherwise take its room.
func (s *Scheduling) next(tx *state.Tx) (t turn, ok bool) {
	for key, due := s.timers.takeDue(tx.Now); due; key, due = s.timers.takeDue(tx.Now) {
		s.enqueue(tx.Root, key)
	}
	if !tx.Now.Before(s.sweepAt) {
		s.sweepAt = tx.Now.Add(sweepInterval)
		s.waiting.all.order.Scan(func(entry appointment[model.JobKey]) bool { s.enqueueLast(entry.key); return true })
	}
	waiter, waiterRank, fits := s.waiting.firstToFit(s.fleet, s.enqueueLast)
	key, rank, queued := s.firstQueued()
	if fits && (!queued || waiterRank <= rank) {
		key, t.rivalShare = s.waiting.fairest(tx.Root, s.fleet, waiter)
		s.waiting.tried(key)
		queued = true
		delete(s.scopes, key)
	}
	if queued {
		t.key, t.nodes = key, slices.Collect(maps.Keys(s.scopes[key]))
		s.queue.remove(key)
		delete(s.scopes, key)
	}
	return t, queued
}

// firstQueued drops the hopeful gangs that have no hope after all.
func (s *Scheduling) firstQueued() (key model.JobKey, rank int64, queued bool) {
	for {
		if key, rank, queued = s.queue.first(); !queued || rank != 0 || !s.fleet.Outheld(s.waiting.needs[key]) {
			return key, rank, queued
		}
		s.queue.remove(key)
	}
}

// enqueueLast asks for a pass that is unlikely to place anything, after all others.
func (s *Scheduling) enqueueLast(key model.JobKey) {
	if _, queued := s.queue.byKey[key]; !queued {
		s.queue.put(key, 0)
	}
	delete(s.scopes, key)
}

func (s *Scheduling) nextTimer() int64 {
	_, at, ok := s.timers.first()
	if sweep := s.sweepAt.UnixNano(); !ok || sweep < at {
		return sweep
	}
	return at
}

// pass reports whether it has left work for the next. On a panic it fails one job's evaluation, and not the server.
func (s *Scheduling) pass(tx *state.Tx, t turn) (more bool, err error) {
	key := t.key
	defer func() {
		if cause := recover(); cause != nil {
			s.logger.Error("scheduling a job panicked", "namespace", key.Namespace, "job", key.ID, "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error in the scheduler, which the server's log describes: %v", cause)
		}
	}()
	var outcome scheduler.Outcome
	if t.rivalShare == nil {
		outcome = scheduler.Schedule(tx, s.fleet, key, t.nodes)
	} else if outcome = scheduler.TakeTurn(tx, s.fleet, key, *t.rivalShare); outcome.More {
		delete(s.waiting.served, key) // it competes for the next turn too
	}
	if outcome.More {
		s.enqueue(tx.Root, key)
	} else {
		s.settle(key, outcome)
	}
	return outcome.More, nil
}

func (s *Scheduling) settle(key model.JobKey, outcome scheduler.Outcome) {
	s.waiting.set(key, outcome.Waiting)
	s.fleet.Hold(key, outcome.Waiting, s.waiting.offer)
	if s.timers.remove(key); outcome.WakeAt != 0 {
		s.timers.put(key, outcome.WakeAt)
	}
}
