package scheduler

import (
	"math"
	"slices"

	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// A pass writes at most this many allocations, plus a share of those that it had
// to read, so that a large job neither holds up other writes nor is read too often.
const (
	writesPerPass = 512
	readsPerWrite = 8
	// A system job's pass also reads every node, so it may place this many besides. They must displace
	// nothing: an allocation that has run carries its events, and so many of those could overfill a transaction.
	freshPerSystemPass = 4096
)

// Outcome is what a pass leaves for its caller to do.
type Outcome struct {
	More    bool     // run a whole pass again
	WakeAt  int64    // and at this time, unless it is zero
	Waiting *Waiting // and when a node fits this, unless it is nil
}

// Schedule makes one pass over a job: it writes to tx whatever brings the job's
// allocations nearer to what the job asks for. If nodes are given, only they have
// changed since the last pass, which spares a system job a look at the others.
// The fleet is left as it was, to follow tx once that has succeeded.
func Schedule(tx *state.Tx, fleet *Fleet, key model.JobKey, nodes []model.NodeID) Outcome {
	return makePass(tx, fleet, key, func(p *pass) {
		if p.job.OnEveryNode() && p.state.Trigger == "" && p.state.BlockedEval.IsZero() && !countsAcrossNodes(p.job) && !p.mayDeploy() {
			p.only = nodes
		}
	}).outcome
}

// makePass makes a pass that prepare has adjusted, and returns it finished.
func makePass(tx *state.Tx, fleet *Fleet, key model.JobKey, prepare func(*pass)) (p *pass) {
	run := func(as ganging) (keep bool) {
		supervise(tx, key)
		unmet := passGate(tx, key)
		if p = newPass(tx, fleet, key); p == nil {
			p = &pass{}
			return true
		}
		defer p.undo()
		p.ganging = as
		if prepare(p); unmet == nil {
			p.run()
		} else {
			p.runHeld(unmet)
		}
		if keep = !p.partial && !p.forecasting; keep {
			p.outcome = p.finish()
		}
		return keep
	}
	if tx.Attempt(func() bool { return run(ganging{}) }) {
		return p
	}
	// It would have left a gang partial.
	standBy := ganging{withheld: p}
	if p.trial == nil && p.awaitsRoom() {
		tx.Attempt(func() bool { return run(ganging{forecasting: true}) })
		standBy.forecast = holdOf(tx.Root, p)
	}
	run(standBy)
	return p
}

// pass is the scheduler's work on one job in one transaction.
type pass struct {
	tx         *state.Tx
	fleet      *Fleet
	state      *model.JobState // as it was before
	job        *model.Job
	deployment *model.Deployment // of that version, or nil
	config     model.SchedulerConfig
	only       []model.NodeID
	ceiling    *float64 // the share of its namespace at which it stops placing
	trial      *trial   // set for a plan or an explanation

	allocs    []*model.Allocation // the job's, with those placed so far
	stopped   map[model.AllocID]bool
	budget    int                   // of writes; below zero, work is left for another pass
	fresh     int                   // placements that were not charged to the budget
	displaced bool                  // a live allocation has given way, to a new one or to a drain
	again     bool                  // what it placed lets another pass do more
	moves     bool                  // some allocation has an order from a rebalance
	verdicts  map[groupVersion]bool // of differs
	idle      bool                  // the job waits for its dependencies, and has no earlier version to keep up
	yielding  claimant              // set while the room that gangs hold against the job is charged
	ledger
	receipts
	ganging

	updates      map[string]*model.GroupUpdates
	failures     map[string]*model.PlacementFailure
	evicted      []*model.Allocation
	waiting      *Waiting
	rescheduleAt int64
	outcome      Outcome
}

func newPass(tx *state.Tx, fleet *Fleet, key model.JobKey) *pass {
	current := state.Jobs.Get(tx.Root, key)
	if current == nil {
		return nil
	}
	job := state.Versions.Get(tx.Root, current.Current)
	p := &pass{
		tx: tx, fleet: fleet, state: current, job: job, config: tx.Scheduling(job.NodePool),
		stopped: map[model.AllocID]bool{}, updates: map[string]*model.GroupUpdates{},
		receipts: receipts{pending: current.PendingEvals},
	}
	if !current.Deployment.IsZero() {
		p.deployment = tx.Deployment(job)
	}
	return p
}

// mayDeploy reports whether the pass could begin or end a deployment, for which it must see all nodes.
func (p *pass) mayDeploy() bool {
	rolls := func(g *model.TaskGroup) bool { return g.Update != nil && *g.Update.MaxParallel > 0 }
	return p.deployment.Active() || p.deployment == nil && slices.ContainsFunc(p.job.TaskGroups, rolls)
}

func countsAcrossNodes(job *model.Job) bool {
	distinct := func(c *model.Constraint) bool { return c.Operand == model.OperatorDistinctProperty }
	return slices.ContainsFunc(job.Constraints, distinct) ||
		slices.ContainsFunc(job.TaskGroups, func(g *model.TaskGroup) bool { return slices.ContainsFunc(g.Constraints, distinct) })
}

func (p *pass) run() {
	p.load()
	if p.takeBackMoves() {
		p.load()
	}
	wanted := !p.state.Purged && !p.job.Stop && !p.job.IsParent()
	byGroup := map[string][]*model.Allocation{}
	for _, alloc := range p.allocs {
		if holds(alloc) && alloc.Desired != model.DesiredRun {
			p.release(alloc)
		}
		switch {
		case wanted && p.state.Owns(alloc.Job) && p.job.Group(alloc.Group) != nil:
			byGroup[alloc.Group] = append(byGroup[alloc.Group], alloc)
		case alloc.Ended() && !p.state.Owns(alloc.Job):
			if p.spend() {
				state.Allocs.Delete(p.tx, alloc.ID)
			}
		case wanted && p.spares(alloc):
		case alloc.Live():
			p.stopUnwanted(alloc, reasonNotNeeded)
		default:
			p.closeFollowup(alloc, model.EvalCanceled)
		}
	}
	if !wanted {
		return
	} else if p.idle {
		p.stopBrokenGangs() // no member gets a successor
		return
	}
	wishes, differences := make([]wish, len(p.job.TaskGroups)), make([]difference, len(p.job.TaskGroups))
	reconcileAll := func() {
		for i, group := range p.job.TaskGroups {
			wishes[i] = p.wish(group)
			differences[i] = p.reconcile(wishes[i], byGroup[group.Name])
		}
	}
	if reconcileAll(); p.withheld == nil && p.begin(differences) {
		reconcileAll()
	}
	// All stops come first, so that any group can take over the room that they free.
	for _, d := range differences {
		for _, s := range d.stop {
			if s.alloc.Desired == model.DesiredRun && !p.spares(s.alloc) { // batch work that a drain has stopped still holds a place
				p.stopUnwanted(s.alloc, s.reason)
			}
		}
	}
	switch {
	case p.withheld != nil:
		p.standBy(differences)
	case p.job.IsGang():
		p.placeGang(wishes, differences)
	default:
		for i, d := range differences {
			p.carryOut(wishes[i], d)
		}
	}
	if p.moves {
		p.followOrders(wishes)
	}
}

func (p *pass) load() {
	key := p.state.Key()
	if p.only == nil {
		p.allocs = slices.Collect(state.AllocsByJob.Rows(p.tx.Root, key))
	}
	for _, node := range p.only {
		for alloc := range state.AllocsByNode.Rows(p.tx.Root, node) {
			if alloc.Job.Key() == key {
				p.allocs = append(p.allocs, alloc)
			}
		}
	}
	if p.budget = writesPerPass + len(p.allocs)/readsPerWrite; p.job.IsGang() {
		p.budget = math.MaxInt
	}
}

// spend reports whether the pass may write one more allocation.
func (p *pass) spend() bool {
	if p.trial == nil {
		p.budget--
	}
	return p.budget >= 0
}

// spendOnFresh is spend for an allocation that follows and evicts no other.
func (p *pass) spendOnFresh() bool {
	if p.job.OnEveryNode() && p.fresh < freshPerSystemPass && p.budget >= 0 {
		p.fresh++
		return true
	}
	return p.spend()
}

type groupVersion struct {
	group   string
	version uint64
}

// differs reports whether an allocation's tasks differ from those of the current version.
func (p *pass) differs(alloc *model.Allocation) bool {
	if alloc.Job.Index == p.job.JobModifyIndex {
		return false
	}
	key := groupVersion{alloc.Group, alloc.Job.Index}
	differs, known := p.verdicts[key]
	if !known {
		if differs = model.Replaces(state.Versions.Get(p.tx.Root, alloc.Job), p.job, alloc.Group); p.verdicts == nil {
			p.verdicts = map[groupVersion]bool{}
		}
		p.verdicts[key] = differs
	}
	return differs
}

func (p *pass) wish(group *model.TaskGroup) wish {
	var matching nodeSet
	return wish{
		job: p.job, group: group, deployment: p.deployment, now: p.tx.Now.UnixNano(),
		outdated: func(alloc *model.Allocation) bool {
			if alloc.Job.Index == p.job.JobModifyIndex || !alloc.Live() || p.differs(alloc) {
				return p.differs(alloc)
			} else if matching == nil {
				matching = p.fleet.newAsk(p.job, group).matching()
			}
			return !matching.has(p.fleet.slots[alloc.NodeID])
		},
		draining: func(id model.NodeID) bool {
			return p.fleet.draining[id] && (!runsCSIPlugin(group) || !pluginNeeded(p.tx.Root, group, id))
		},
		takesWork: func(id model.NodeID) bool {
			n, known := p.fleet.slots[id]
			return known && p.fleet.open.has(n)
		},
	}
}

func (p *pass) reconcile(w wish, allocs []*model.Allocation) difference {
	if !p.job.OnEveryNode() {
		return reconcile(w, allocs)
	}
	matching := p.fleet.newAsk(p.job, w.group).matching()
	matches := func(id model.NodeID) bool {
		n, known := p.fleet.slots[id]
		return known && matching.has(n)
	}
	wanted := slices.DeleteFunc(slices.Clone(p.only), func(id model.NodeID) bool { return !matches(id) || !w.takesWork(id) })
	if p.only == nil {
		wanted = make([]model.NodeID, 0, len(p.fleet.nodes))
		for n := range p.fleet.open.all() {
			if matching.has(n) {
				wanted = append(wanted, p.fleet.nodes[n].ID)
			}
		}
	}
	return reconcileEveryNode(w, allocs, wanted, matches)
}

func (p *pass) updatesOf(group string) *model.GroupUpdates {
	if p.updates[group] == nil {
		p.updates[group] = &model.GroupUpdates{}
	}
	return p.updates[group]
}

func (p *pass) stopUnwanted(alloc *model.Allocation, reason string) {
	if !p.spend() {
		return
	}
	p.evalID()
	if p.state.Owns(alloc.Job) {
		p.updatesOf(alloc.Group).Stop++
	}
	p.closeFollowup(alloc, model.EvalCanceled)
	p.release(alloc)
	p.stop(alloc, reason, nil)
}

// stop tells an allocation to stop, and lets edit change it further.
func (p *pass) stop(alloc *model.Allocation, reason string, edit func(*model.Allocation)) {
	p.stopped[alloc.ID] = true
	p.edit(alloc.ID, func(alloc *model.Allocation) {
		if alloc.Desired == model.DesiredRun {
			alloc.Desired, alloc.DesiredDescription = model.DesiredStop, reason
			alloc.NoShutdownDelay = alloc.NoShutdownDelay || p.state.NoShutdownDelay
		}
		if edit != nil {
			edit(alloc)
		}
	})
}

// edit changes the latest form of an allocation, which this pass may have written.
func (p *pass) edit(id model.AllocID, edit func(*model.Allocation)) {
	state.Allocs.Update(p.tx, p.latest(id), edit)
}

func (p *pass) latest(id model.AllocID) *model.Allocation { return state.Allocs.Get(p.tx.Root, id) }
