package scheduler

import (
	"slices"

	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// groupPass places the allocations of one version of a group.
type groupPass struct {
	*pass
	*placer
	job       *model.Job // the pass's, or an older version
	rolls     bool       // what it places or updates joins the deployment
	counts    *model.GroupUpdates
	evictions map[slot]*eviction // worked out so far
	placed    int
	excused   int // nodes of a system job
	unplaced  []start
}

func (p *pass) newGroupPass(job *model.Job, name string) *groupPass {
	g := &groupPass{pass: p, job: job, counts: p.updatesOf(name)}
	g.placer = p.fleet.newPlacer(job, job.Group(name), p.config.SchedulerAlgorithm)
	g.root = p.tx.Root
	for _, alloc := range p.allocs {
		if p.occupies(alloc) {
			g.count(alloc, +1)
		}
	}
	return g
}

// occupies reports whether an allocation counts for spread and the distinct constraints.
func (p *pass) occupies(alloc *model.Allocation) bool {
	return alloc.Live() && !p.stopped[alloc.ID] && (!isUnknown(alloc) || p.fleet.open.has(p.fleet.slots[alloc.NodeID]))
}

// carryOut makes a group's difference, as far as the pass's budget goes.
func (p *pass) carryOut(w wish, d difference) {
	name, counts := w.group.Name, p.updatesOf(w.group.Name)
	counts.Ignore += uint64(d.keep + len(d.later))
	for _, later := range d.later {
		counts.RescheduleLater++
		p.followUp(later)
	}
	appliesNowhere := p.job.OnEveryNode() && p.only == nil && *w.group.Count > 0 && d.places+d.keep == 0
	if p.budget < 0 {
		return
	} else if len(d.update)+len(d.start) == 0 && (len(d.replace) == 0 || d.slots <= 0) && !appliesNowhere && p.trial == nil {
		p.progress(name, d.places, d.unproven+len(d.replace) == 0, false)
		return
	}
	before := len(p.allocs)
	current := p.startOlder(name, d.start)
	g := p.newGroupPass(p.job, name)
	g.rolls = w.rolls()
	replace, refused := d.replace, false
	for _, alloc := range d.update {
		if !g.updateInPlace(alloc) {
			replace, refused = append(replace, alloc), true
		} else if g.rolls && !w.triesCanaries() {
			d.slots--
		}
	}
	g.startAll(current)
	if g.rolls && !w.triesCanaries() {
		d.slots -= g.placed
		// One that follows another of the deployment takes no slot of its own, as the next pass will see.
		p.again = p.again || g.placed > 0 && len(replace) > 0 && slices.ContainsFunc(current, func(s start) bool { return s.previous != nil && w.deploys(s.previous) })
	}
	for limit := g.placed + min(d.slots, len(replace)); len(replace) > 0 && g.placed < limit && p.budget >= 0; replace = replace[1:] {
		s := w.successor(replace[0], outdated)
		s.canary = w.triesCanaries()
		g.start(s)
	}
	if p.budget < 0 {
		return
	}
	counts.Ignore += uint64(len(replace))
	if len(g.unplaced) > 0 || appliesNowhere {
		g.fail()
	}
	joined, older := len(d.update)+g.placed, len(d.start)-len(current)
	// What was placed may let another leave its node or be updated in place, or be itself one for a canary to replace.
	p.again = p.again || (d.lingers || refused || older > 0) && len(p.allocs) > before
	// What was updated awaits a verdict, so a move that found no node may now have to wait its turn instead.
	p.again = p.again || len(g.unplaced) > 0 && counts.InPlaceUpdate > 0
	p.progress(name, d.places-g.excused, d.unproven+len(replace)+len(g.unplaced)+older+joined == 0, joined > 0)
	if p.trial != nil {
		p.trial.observe(g)
	}
}

// startOlder makes the starts that run older versions, and returns the others.
func (p *pass) startOlder(name string, starts []start) []start {
	for {
		at := slices.IndexFunc(starts, func(s start) bool { return s.version != model.JobRef{} })
		if at < 0 {
			return starts
		}
		var these, others []start
		for _, s := range starts {
			if s.version == starts[at].version {
				these = append(these, s)
			} else {
				others = append(others, s)
			}
		}
		g := p.newGroupPass(state.Versions.Get(p.tx.Root, starts[at].version), name)
		if g.startAll(these); len(g.unplaced) > 0 && p.budget >= 0 {
			g.fail()
		}
		starts = others
	}
}

func (g *groupPass) startAll(starts []start) {
	// Replacements go first: the room that they free may let the others fit.
	slices.SortStableFunc(starts, func(a, b start) int { return int(b.why) - int(a.why) })
	for _, s := range starts {
		if g.budget >= 0 {
			g.start(s)
		}
	}
}

// updateInPlace moves an allocation to the current version, unless that would break one of its limits.
func (g *groupPass) updateInPlace(alloc *model.Allocation) bool {
	g.count(alloc, -1)
	suits := g.overLimit(g.fleet.slots[alloc.NodeID]) == nil && g.staysWithinQuota(alloc)
	g.count(alloc, +1)
	if suits && g.spend() {
		g.counts.InPlaceUpdate++
		g.edit(alloc.ID, func(alloc *model.Allocation) {
			alloc.Job, alloc.EvalID = g.job.Ref(), g.evalID()
			if g.rolls {
				alloc.Rollout = &model.AllocRollout{Deployment: g.deployment.ID}
			} else if !alloc.Rolling().Deployment.IsZero() {
				alloc.Rollout = nil
			}
		})
	}
	return suits
}

func (g *groupPass) start(s start) {
	g.heed(s)
	// The allocation that gives way lends its room, and takes it back if that was in vain.
	displaced := s.displaces()
	if displaced {
		g.lend(s.previous, true)
	}
	g.turnTo(s)
	n, o, victims, found := g.choose(s)
	spend := g.spend
	if s.previous == nil && len(victims) == 0 {
		spend = g.spendOnFresh
	}
	if found && spend() {
		g.place(s, n, o, victims)
		return
	}
	if !found && s.why == drained {
		g.evalID()
		g.displaced = true
		g.stop(s.previous, reasonMigrated, func(alloc *model.Allocation) { alloc.Replace, alloc.EditTies().Drained = true, true })
	} else if displaced {
		g.lend(s.previous, false)
	}
	switch {
	case found:
	case !s.node.IsZero() && g.overLimit(g.fleet.slots[s.node]) != nil && !displaced:
		g.excused++ // by distinct_property
	default:
		g.unplaced = append(g.unplaced, s)
		g.countStart(s)
		if s.previous != nil {
			g.closeFollowup(s.previous, model.EvalComplete)
		}
	}
}

// displaces reports whether a running allocation stops for this one.
func (s start) displaces() bool {
	return s.previous != nil && s.previous.Live() && !isUnknown(s.previous) && s.why != surged
}

func (g *groupPass) lend(alloc *model.Allocation, lent bool) {
	n := g.fleet.slots[alloc.NodeID]
	if !lent {
		g.retain(alloc)
		g.count(alloc, +1)
	} else {
		g.release(alloc)
		g.count(alloc, -1)
		if slices.ContainsFunc(g.limits, func(l limit) bool { return l.attribute != nodeIDTarget }) {
			g.reconsider()
		}
	}
	g.changed(n)
}

func (g *groupPass) changed(n slot) {
	g.rescore(n)
	delete(g.evictions, n)
}

func (g *groupPass) choose(s start) (n slot, o offer, victims []*model.Allocation, found bool) {
	fleet := g.fleet
	if !g.withinQuota(s) {
		return 0, offer{}, nil, false
	}
	if !s.node.IsZero() {
		n = fleet.slots[s.node]
		if o, found = g.offer(n); found {
			return n, o, nil, true
		}
		return g.preempt(slices.Values([]slot{n}))
	}
	if disk := g.group.EphemeralDisk; s.previous != nil && (disk.Sticky || disk.Migrate) {
		if n, known := fleet.slots[s.previous.NodeID]; known && s.previous.Observed.Status != model.AllocFailed {
			if o, found = g.offer(n); found {
				return n, o, nil, true
			}
		}
	}
	if n, o, found = g.best(failedNodes(s)); found {
		return n, o, nil, true
	}
	if len(g.unplaced) > 0 && s.why == missing && g.unplaced[len(g.unplaced)-1].why == missing && !g.volumes.particular() {
		return 0, offer{}, nil, false // nothing has changed since the last search
	}
	return g.preempt(g.usable.all())
}

func (g *groupPass) countStart(s start) {
	if s.canary {
		g.counts.Canary++
	}
	switch s.why {
	case outdated:
		g.counts.DestructiveUpdate++
	case asked, drained, surged:
		g.counts.Migrate++
	case rescheduled:
		g.counts.RescheduleNow++
		g.counts.Place++
	case missing, disconnected:
		if !s.canary {
			g.counts.Place++
		}
	}
}

func (g *groupPass) place(s start, n slot, o offer, victims []*model.Allocation) {
	node := g.fleet.nodes[n]
	g.displaced = g.displaced || len(victims) > 0 || s.displaces()
	alloc := &model.Allocation{
		ID: model.NewID[model.AllocID](), Job: g.job.Ref(), Group: g.group.Name, Index: s.index,
		NodeID: node.ID, NodeName: node.Name, Size: o.size, Grant: o.grant,
		Oversubscribed: g.config.MemoryOversubscriptionEnabled,
		Desired:        model.DesiredRun, Observed: model.AllocObserved{Status: model.AllocPending},
	}
	if s.previous != nil {
		g.succeed(s, alloc)
	}
	if g.rolls {
		alloc.Rollout = &model.AllocRollout{Deployment: g.deployment.ID, Canary: s.canary}
	}
	if alloc.EvalID.IsZero() {
		alloc.EvalID = g.evalID()
	}
	for _, victim := range victims {
		g.evict(victim, alloc)
	}
	alone := g.job.OnEveryNode() || slices.ContainsFunc(g.limits, func(l limit) bool { return l.attribute == nodeIDTarget })
	g.takeOver(alloc, n, alone)
	for i := range g.volumes {
		g.volumes[i].claim(g.tx, alloc, node)
	}
	state.Allocs.Put(g.tx, alloc)

	g.allocs, g.placed = append(g.allocs, alloc), g.placed+1
	g.count(alloc, +1)
	g.changed(n)
	g.countStart(s)
	g.endTurnIfDue()
}

// succeed ties a new allocation to the one before it, and stops that unless it is to run on.
func (g *groupPass) succeed(s start, alloc *model.Allocation) {
	ties := alloc.EditTies()
	ties.Previous, ties.Reschedules = s.previous.ID, attemptsOf(s, g.group.ReschedulePolicy, g.tx.Now.UnixNano())
	if followup := g.closeFollowup(s.previous, model.EvalComplete); s.why == rescheduled {
		alloc.EvalID = followup
	}
	leavesDrain := s.why == drained || s.why == surged || s.previous.Ties().Drained
	// A drain waits for the health of what it moves, through any failed attempts.
	if was := s.previous.Rollout; g.group.Migrate != nil && (leavesDrain || s.relieves || was != nil && was.Deployment.IsZero() && was.Health != model.Healthy) {
		alloc.Rollout = &model.AllocRollout{}
	}
	link := func(previous *model.Allocation) {
		ties := previous.EditTies()
		ties.Next, ties.Drained = alloc.ID, leavesDrain
	}
	if s.why == surged || s.why == disconnected {
		g.edit(s.previous.ID, link)
		return
	}
	g.stop(s.previous, [...]string{outdated: reasonUpdated, asked: reasonMigrated, rescheduled: reasonRescheduled, drained: reasonMigrated}[s.why], link)
}

// fail records that some allocations found no node, and what they wait for.
func (g *groupPass) fail() {
	if g.failures == nil {
		g.failures, g.waiting = map[string]*model.PlacementFailure{}, &Waiting{Priority: *g.job.Priority, Shares: g.job.Type == model.JobTypeBatch}
		g.waiting.yields, _ = g.waitingSince()
	}
	if len(g.unplaced) > 0 {
		g.turnTo(g.unplaced[0])
	}
	failure := g.explain(g.fleet.present())
	g.nameQuota(failure)
	if older := g.failures[g.group.Name]; older != nil {
		failure.CoalescedFailures += older.Queued()
	}
	g.failures[g.group.Name] = failure
	g.waiting.add(g)
}
