package node

import (
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

// deployed puts the allocation in a deployment, at the given version of its job.
func deployed(a model.AssignedAlloc, version uint64, minHealthy, deadline time.Duration) model.AssignedAlloc {
	a.Job = new(*a.Job)
	group := new(*a.Job.TaskGroups[0])
	group.Update = &model.UpdateStrategy{HealthCheck: model.HealthByChecks, MinHealthyTime: &minHealthy, HealthyDeadline: &deadline}
	a.Job.TaskGroups = []*model.TaskGroup{group}
	return changed(a, func(alloc *model.Allocation) {
		alloc.Job.Index = version
		alloc.Rollout = &model.AllocRollout{Deployment: model.NewID[model.DeploymentID]()}
	})
}

func (r *rig) verdict(a model.AssignedAlloc) model.HealthVerdict {
	r.t.Helper()
	assert.Eventually(r.t, "a verdict", func() bool {
		verdict := r.observed(a).Verdict
		return verdict != nil && verdict.Version == a.Alloc.Job.Index
	})
	return *r.observed(a).Verdict
}

func TestEachVersionIsJudgedAndTheVerdictOutlivesTheAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := deployed(alloc(model.JobTypeService,
		script("main", "exec sleep 600"), mock("before", `{"run_for":"1ms"}`, hook(model.HookPrestart, false)), mock("after", `{"run_for":"1ms"}`, hook(model.HookPoststop, false)),
	), 1, 50*time.Millisecond, time.Hour)
	r.assign(a)
	assert.Equal(t, "verdict", r.verdict(a), model.HealthVerdict{Version: 1, Health: model.Healthy})
	if ran := time.Since(time.Unix(0, r.state(a, "main").StartedAt)); ran < 50*time.Millisecond {
		t.Errorf("healthy after only %v", ran)
	}
	r.reopen()
	assert.Equal(t, "verdict after a restart", r.verdict(a).Health, model.Healthy)

	a = deployed(a, 2, time.Hour, 20*time.Millisecond)
	r.assign(a)
	assert.Equal(t, "verdict on the update", r.verdict(a).Health, model.Unhealthy)
	r.awaitEvent(a, "main", "Alloc Unhealthy")
}

func TestAnUnhealthyVerdictNamesTheExit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	looping := func(task *model.Task) { task.RestartPolicy.Delay = new(time.Hour) }
	for name, a := range map[string]model.AssignedAlloc{
		"failed":     deployed(alloc(model.JobTypeService, mock("main", `{"run_for":"1ms","exit_code":7}`)), 1, time.Minute, time.Hour),
		"restarting": deployed(alloc(model.JobTypeService, mock("main", `{"run_for":"1ms","exit_code":7}`, restarts(1), looping)), 1, time.Minute, time.Second),
	} {
		r.assign(a)
		if verdict := r.verdict(a); verdict.Health != model.Unhealthy || !strings.Contains(verdict.Cause, "Exit Code: 7") {
			t.Errorf("%s: the verdict is %+v", name, verdict)
		}
	}
}
