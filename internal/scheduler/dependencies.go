package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// Inquiry judges dependencies in one namespace, from a state alone.
type Inquiry struct {
	root      *state.Root
	namespace string
	// Judged has all that it has looked at, so that a job which many paths lead to is judged once.
	Judged map[model.Dependency]model.DependencyStatus
	// refilled is set in an inquiry that is only compared with another. It has the jobs whose places may be
	// filled differently there. The allocations of the others that have not ended are not read.
	refilled map[model.JobKey]bool
}

// NewInquiry returns one that has judged nothing yet.
func NewInquiry(root *state.Root, namespace string) Inquiry {
	return Inquiry{root: root, namespace: namespace, Judged: map[model.Dependency]model.DependencyStatus{}}
}

// All judges each of a job's dependencies.
func (q Inquiry) All(job *model.Job) []model.DependencyStatus {
	all := make([]model.DependencyStatus, len(job.DependsOn))
	for i, d := range job.DependsOn {
		all[i] = q.judge(*d)
	}
	return all
}

func (q Inquiry) unmet(job *model.Job) []model.DependencyStatus {
	return slices.DeleteFunc(q.All(job), func(s model.DependencyStatus) bool { return s.State == model.DependencyMet })
}

func (q Inquiry) judge(d model.Dependency) model.DependencyStatus {
	status, known := q.Judged[d]
	if !known {
		status = model.DependencyStatus{Dependency: d, State: model.DependencyWaiting}
		q.Judged[d] = status // which ends the search if it comes round again
		status.State, status.Detail = q.standing(d)
		q.Judged[d] = status
	}
	return status
}

func (q Inquiry) standing(d model.Dependency) (model.DependencyState, string) {
	job, version := q.root.Job(model.JobKey{Namespace: q.namespace, ID: d.Job})
	switch {
	case job == nil:
		return model.DependencyMissing, "there is no such job in this namespace"
	case version.Stop:
		return model.DependencyStopped, "it is stopped"
	case version.IsParent():
		child := q.root.NewestChild(job.Key())
		if child == nil && job.LastChild != "" {
			return model.DependencyWaiting, "its children are gone, and it has yet to launch another"
		} else if child == nil {
			return model.DependencyWaiting, "it has launched no child yet"
		}
		status := q.judge(model.Dependency{Job: child.Current.ID, Condition: d.Condition})
		return status.State, "of its newest child, " + status.Detail
	case d.Condition == model.ConditionComplete && !version.RunsToCompletion():
		return model.DependencyFailed, fmt.Sprintf(`it is a %s job, which never completes, so the condition must be "healthy"`, version.Type)
	case job.Held():
		for _, status := range q.All(version) {
			if status.State.Broken() {
				return model.DependencyFailed, fmt.Sprintf("its own dependency %q is %s", status.Job, status.State)
			}
		}
		return model.DependencyWaiting, "it waits for its own dependencies"
	}
	return q.progress(job, version, d.Condition)
}

// progress judges a job that has been let go. It reads the allocations only if the summary leaves a chance.
func (q Inquiry) progress(job *model.JobState, version *model.Job, condition string) (model.DependencyState, string) {
	const notAllRun = "not all of its allocations run"
	over, deployment := job.Status == model.JobDead, q.root.Deployment(version)
	switch {
	case deployment.Active():
		return model.DependencyWaiting, "its deployment has not finished"
	case deployment != nil && deployment.Status != model.DeploymentSuccessful:
		return model.DependencyFailed, "its deployment has failed"
	case condition == model.ConditionComplete && !over:
		return model.DependencyWaiting, "it has not finished"
	case slices.ContainsFunc(job.Groups, func(g model.GroupSummary) bool { return g.Queued+g.Starting > 0 }):
		return model.DependencyWaiting, notAllRun
	case !over && q.refilled != nil && !q.refilled[job.Key()]:
		return model.DependencyWaiting, fmt.Sprint("as ever in ", job.Current)
	}
	switch filled, places := q.placesFilled(job, version); {
	case filled == places && condition == model.ConditionComplete:
		return model.DependencyMet, "it has completed"
	case filled == places && places > 0:
		return model.DependencyMet, "it is healthy"
	case places == 0:
		return model.DependencyWaiting, "it has no allocations"
	case over:
		return model.DependencyFailed, fmt.Sprintf("%d of its %d allocations failed, and will not be rescheduled", places-filled, places)
	}
	return model.DependencyWaiting, notAllRun
}

// filling reports whether an allocation stands for one of the current version's places, and whether it
// also fills it: it runs and has not been found unhealthy, or it has completed its work.
func filling(job *model.JobState, version *model.Job, alloc *model.Allocation) (stands, fills bool) {
	if alloc == nil || version.Group(alloc.Group) == nil || !job.Owns(alloc.Job) || !HoldsPlace(version, alloc) {
		return false, false
	}
	status := alloc.Observed.Status
	return true, alloc.Job == job.Current && alloc.Desired == model.DesiredRun &&
		(status == model.AllocRunning && alloc.Rolling().Health != model.Unhealthy || status == model.AllocComplete && version.RunsToCompletion())
}

func (q Inquiry) placesFilled(job *model.JobState, version *model.Job) (filled, places int) {
	type place struct {
		group string
		index int
		node  model.NodeID
	}
	good := map[place]bool{}
	for alloc := range state.AllocsByJob.Rows(q.root, job.Key()) {
		stands, fills := filling(job, version, alloc)
		at := place{group: alloc.Group, index: alloc.Index}
		if !stands {
			continue
		} else if version.OnEveryNode() {
			at.node = alloc.NodeID
		}
		good[at] = good[at] || fills
	}
	for _, is := range good {
		if is {
			filled++
		}
	}
	for _, group := range version.TaskGroups {
		if !version.OnEveryNode() {
			places += *group.Count
		}
	}
	return filled, max(places, len(good))
}

// refilledBy finds the jobs whose places a transaction has filled or emptied. Work that goes from running to complete does neither.
func refilledBy(tx *state.Tx) map[model.JobKey]bool {
	refilled := map[model.JobKey]bool{}
	for _, change := range state.Allocs.Changes(tx) {
		if key := change.Row().Job.Key(); refilled[key] {
			continue
		} else if job, version := tx.Job(key); job != nil {
			stood, filled := filling(job, version, change.Old)
			stands, fills := filling(job, version, change.New)
			refilled[key] = stood != stands || filled != fills
		}
	}
	return refilled
}

// Dependents names the held jobs for which a transaction has changed where a dependency stands.
func Dependents(before *state.Root, tx *state.Tx, wake func(model.JobKey)) {
	if !tx.HasDependents() {
		return
	}
	seen, refilled := map[model.JobKey]bool{}, sync.OnceValue(func() map[model.JobKey]bool { return refilledBy(tx) })
	judge := func(root *state.Root, namespace string, d model.Dependency) model.DependencyStatus {
		q := NewInquiry(root, namespace)
		q.refilled = refilled()
		return q.judge(d)
	}
	var look func(key model.JobKey)
	look = func(key model.JobKey) {
		if seen[key] {
			return
		}
		seen[key] = true
		// Only a condition that some job waits for is judged, since that may read all the allocations.
		for _, condition := range []string{model.ConditionHealthy, model.ConditionComplete} {
			d, changed := model.Dependency{Job: key.ID, Condition: condition}, false
			for dependent := range tx.HeldBy(key, condition) {
				if changed = changed || judge(before, key.Namespace, d) != judge(tx.Root, key.Namespace, d); !changed {
					break
				}
				wake(dependent)
				look(dependent) // a failure is news further down too
			}
		}
		for _, root := range []*state.Root{tx.Root, before} {
			if job := state.Jobs.Get(root, key); job != nil && job.ParentID != "" {
				look(model.JobKey{Namespace: key.Namespace, ID: job.ParentID})
			}
		}
	}
	for _, change := range state.Jobs.Changes(tx) {
		look(change.Row().Key())
	}
	for _, change := range state.Deployments.Changes(tx) {
		look(change.Row().Job.Key())
	}
	for _, change := range state.Allocs.Changes(tx) {
		look(change.Row().Job.Key())
	}
}

// passGate lets a held job go if all its dependencies are met, and otherwise returns those that are not.
func passGate(tx *state.Tx, key model.JobKey) (unmet []model.DependencyStatus) {
	job := state.Jobs.Get(tx.Root, key)
	if job == nil || !job.Held() {
		return nil
	} else if unmet = NewInquiry(tx.Root, key.Namespace).unmet(state.Versions.Get(tx.Root, job.Current)); len(unmet) > 0 {
		return unmet
	}
	tx.OpenGate(key)
	return nil
}

// runHeld is run for a job whose current version waits. An earlier version of a service or system job is kept up meanwhile.
func (p *pass) runHeld(unmet []model.DependencyStatus) {
	current := p.job
	if version := p.tx.KeptUp(p.state); version == nil {
		p.idle = true
	} else {
		p.job, p.config, p.deployment = version, p.tx.Scheduling(version.NodePool), p.tx.Deployment(version)
	}
	p.run()
	if p.partial || p.forecasting {
		return
	}

	p.job = current
	explanation := explainWait(unmet)
	for _, group := range current.TaskGroups {
		if *group.Count == 0 {
			continue
		} else if p.failures == nil {
			p.failures = map[string]*model.PlacementFailure{}
		}
		p.failures[group.Name] = &model.PlacementFailure{NodePool: current.NodePool, CoalescedFailures: *group.Count - 1, WaitsFor: unmet, Explanation: explanation}
		if blocked := state.Evals.Get(p.tx.Root, p.state.BlockedEval); blocked != nil {
			// The evaluation is brought up to date if it is cited.
			p.cited = p.cited || blocked.Failures[group.Name] == nil || !slices.Equal(blocked.Failures[group.Name].WaitsFor, unmet)
		}
	}
}

func explainWait(unmet []model.DependencyStatus) *model.Explanation {
	explanation := &model.Explanation{}
	var clauses []string
	for _, status := range unmet {
		if clauses = append(clauses, status.String()); status.State.Broken() && explanation.Advice == "" {
			explanation.Advice = fmt.Sprintf("Its dependency %q is %s: run a version of that job which works, or remove the depends_on block.", status.Job, status.State)
		}
	}
	explanation.Reason = "It waits for " + strings.Join(clauses, ", and for ") + "."
	return explanation
}
