package httpapi

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

func TestAFilterSeesTheJSONOfAnItemAndOfItsWhole(t *testing.T) {
	id := model.AllocID{0xab, 1}
	task := &model.Task{Name: "t", Config: `{"args":["a",null],"image":"redis:7","ports":3}`, Env: map[string]string{"A": "1", "B": "2", "C": "3"}}
	stub := &api.AllocationStub{ID: id, ClientStatus: model.AllocRunning, PreemptedAllocations: []model.AllocID{id}}
	whole := &api.Allocation{AllocationStub: *stub, Job: &model.Job{Priority: new(70), TaskGroups: []*model.TaskGroup{{Tasks: []*model.Task{task}}}}}
	whole.TaskStates = map[string]*api.TaskState{"t": {Restarts: 2}}
	const env = "Job.TaskGroups.0.Tasks.0.Env"
	for expression, want := range map[string]string{
		`ID == "` + id.String() + `"`:                   "true",
		`ID matches "^ab01"`:                            "true",
		`NextAllocation is empty`:                       "true",
		`"` + id.String() + `" in PreemptedAllocations`: "true",
		`ClientStatus != running`:                       "false",
		`TaskStates.t.Restarts == 2`:                    "true",
		`TaskStates.absent == 2`:                        "false",
		`DesiredTransition.Migrate == true`:             "false",
		`DeploymentStatus is nil`:                       "true",
		`DeploymentStatus.Healthy == true`:              "false",
		`Job.Priority == 70`:                            "true",
		`any Job.TaskGroups as g { any g.Tasks as t { t.Config.image contains redis } }`: "true",
		`any Job.TaskGroups as g { g.Nane == x }`:                                        "did you mean Name?",
		`ClientStatos == running`:                                                        "did you mean ClientStatus?",
		`Job.Priority == high`:                                                           "cannot be applied",
		`"b" in Job.TaskGroups.0.Tasks.0.Config.args`:                                    "does not suit",
		`ID matches "("`:                                                                 "regular expression",
		strings.Repeat("(", 40) + `ID == a` + strings.Repeat(")", 40):                    "failed to read filter",
		strings.Repeat("all "+env+" as k { ", 11) + `ID != a` + strings.Repeat(" }", 11): "filter",
	} {
		got := "false"
		f, err := newFilter(expression, reflect.TypeFor[*api.AllocationStub](), reflect.TypeFor[*api.Allocation]())
		if err == nil {
			var ok bool
			if ok, err = f.matches(func() any { return stub }, func() any { return whole }); ok {
				got = "true"
			}
		}
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || err != nil && (statusOf(err) != 400 || want == "true" || want == "false") {
			t.Errorf("%.100s: got %s, want %s", expression, got, want)
		}
	}
}

func TestAFilterCannotReadWhatJSONHides(t *testing.T) {
	if _, err := newFilter(`SecretHash.0 == 1`, reflect.TypeFor[*model.Node](), nil); err == nil {
		t.Error("a node's secret can be tested")
	}
}

func TestAFilterSeesAnAbsentTimeAsEmpty(t *testing.T) {
	type token struct{ ExpirationTime *time.Time }
	f, err := newFilter(`ExpirationTime is empty`, reflect.TypeFor[token](), nil)
	assert.NoError(t, err)
	for item, want := range map[token]bool{{}: true, {new(time.Now())}: false} {
		if got, err := f.matches(func() any { return item }, nil); got != want || err != nil {
			t.Errorf("%v: got %v, %v", item, got, err)
		}
	}
}
