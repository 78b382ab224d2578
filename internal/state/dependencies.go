package state

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/model"
)

// gateFor returns the gate of a job whose next version is about to be stored. A version waits if it starts
// tasks anew. One that only scales or changes in place what has been let go does not.
func (r *Root) gateFor(job *model.JobState, current, next *model.Job) *model.Gate {
	if len(next.DependsOn) == 0 {
		return nil
	}
	gate := &model.Gate{}
	for _, d := range next.DependsOn {
		gate.Needs = append(gate.Needs, *d)
	}
	if job.Held() {
		current = r.KeptUp(job)
	}
	replaces := func(group *model.TaskGroup) bool { return model.Replaces(current, next, group.Name) }
	switch {
	case next.Stop || next.IsParent():
	case current == nil || current.Stop || next.RunsToCompletion() && job.Status == model.JobDead:
		gate.Held = true
	case slices.ContainsFunc(next.TaskGroups, replaces) || !reflect.DeepEqual(current.DependsOn, next.DependsOn):
		if gate.Held = true; !next.RunsToCompletion() {
			gate.Earlier = current.JobModifyIndex
		}
	}
	return gate
}

// KeptUp returns the version that runs while a job's current one is held, or nil.
func (r *Root) KeptUp(job *model.JobState) *model.Job {
	if job == nil || !job.Held() {
		return nil
	}
	earlier := job.Current
	earlier.Index = job.Gate.Earlier
	return Versions.Get(r, earlier)
}

// OpenGate lets a job's current version go, if it is held. The evaluation that was blocked meanwhile is served by the next pass.
func (tx *Tx) OpenGate(key model.JobKey) {
	job := Jobs.Get(tx.Root, key)
	if !job.Held() {
		return
	}
	Jobs.Update(tx, job, func(job *model.JobState) {
		job.Gate, job.Trigger = &model.Gate{Needs: job.Gate.Needs}, cmp.Or(job.Trigger, model.TriggerQueued)
		if blocked := Evals.Get(tx.Root, job.BlockedEval); blocked != nil {
			Evals.Update(tx, blocked, func(eval *model.Evaluation) {
				eval.Job, eval.Status, eval.StatusDescription, eval.Failures = job.Current, model.EvalPending, "", nil
			})
			job.PendingEvals, job.BlockedEval = append([]model.EvalID{blocked.ID}, job.PendingEvals...), model.EvalID{}
		}
	})
}

// edge says that a job which has not finished depends on another.
type edge struct {
	on       model.JobKey
	waitsFor string // the condition, while the job is held
	job      string
}

func (e edge) compare(other edge) int {
	return cmp.Or(e.on.Compare(other.on), strings.Compare(e.waitsFor, other.waitsFor), strings.Compare(e.job, other.job))
}

// edgeIndex is an index of Jobs in which a row stands once for each of its dependencies.
type edgeIndex struct{ shelf[edge, struct{}] }

var edges = func() edgeIndex {
	x := edgeIndex{newShelf[edge, struct{}](edge.compare)}
	Jobs.derived = append(Jobs.derived, x.move)
	return x
}()

func edgesOf(job *model.JobState) (all []edge) {
	if job == nil || job.Gate == nil || job.Status == model.JobDead && !job.Held() {
		return nil
	}
	for _, d := range job.Gate.Needs {
		e := edge{on: model.JobKey{Namespace: job.Current.Namespace, ID: d.Job}, job: job.Current.ID}
		if job.Held() {
			e.waitsFor = d.Condition
		}
		all = append(all, e)
	}
	return all
}

func (x edgeIndex) move(tx *Tx, old, job *model.JobState) {
	if from, to := edgesOf(old), edgesOf(job); !slices.Equal(from, to) {
		for _, e := range from {
			x.remove(tx, e)
		}
		for _, e := range to {
			x.set(tx, e, struct{}{})
		}
	}
}

// HasDependents reports whether any job that has not finished has dependencies.
func (r *Root) HasDependents() bool { return edges.tree(r).len > 0 }

// IsNeeded reports whether a job that has not finished depends on this one.
func (r *Root) IsNeeded(key model.JobKey) (needed bool) {
	edges.ascend(edges.top(r), &edge{on: key}, func(e edge, _ struct{}) bool {
		needed = e.on == key
		return false
	})
	return needed
}

// HeldBy yields the held jobs that need a job to meet a condition.
func (r *Root) HeldBy(key model.JobKey, condition string) iter.Seq[model.JobKey] {
	return func(yield func(model.JobKey) bool) {
		edges.ascend(edges.top(r), &edge{on: key, waitsFor: condition}, func(e edge, _ struct{}) bool {
			return e.on == key && e.waitsFor == condition && yield(model.JobKey{Namespace: key.Namespace, ID: e.job})
		})
	}
}

// NewestChild returns the job that a periodic or parameterized job has launched last, or nil.
func (r *Root) NewestChild(parent model.JobKey) (newest *model.JobState) {
	if job := Jobs.Get(r, parent); job != nil && job.LastChild != "" {
		if last := Jobs.Get(r, model.JobKey{Namespace: parent.Namespace, ID: job.LastChild}); last != nil && !last.Purged && last.ParentID == parent.ID {
			return last
		}
	}
	for child := range r.Children(parent) {
		if newest == nil || child.CreateIndex > newest.CreateIndex {
			newest = child
		}
	}
	return newest
}

// ShowsADependency reports whether an unfinished job's dependency is judged by this job, which must then not be collected.
func (r *Root) ShowsADependency(job *model.JobState) bool {
	parent := model.JobKey{Namespace: job.Current.Namespace, ID: job.ParentID}
	return r.IsNeeded(job.Key()) || r.IsNeeded(parent) && r.NewestChild(parent) == job
}
