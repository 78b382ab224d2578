package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

func printed(s *session, show func(*session)) string {
	var out strings.Builder
	s.stdout = &out
	show(s)
	return out.String()
}

func TestTablesLineUpAndHoldNoControlCharacters(t *testing.T) {
	rows := newTable("ID", "Name", "Status")
	rows.add("é", "a\x1b[2J\nb", "up")
	rows.add("long", "", "\u202edown")
	equal(t, printed(&session{}, func(s *session) { s.printTable(rows) }), `ID    Name         Status
é     a\x1b[2J\nb  up
long  <none>       \u202edown
`)
}

func TestColourIsOffUnlessForced(t *testing.T) {
	say := func(s *session) { s.say(red, "%s", "a\x1b") }
	equal(t, printed(&session{}, say), `a\x1b`+"\n")
	equal(t, printed(&session{forceColor: true}, say), "\x1b[31m"+`a\x1b`+"\x1b[0m\n")
	equal(t, printed(&session{forceColor: true, noColor: true}, say), `a\x1b`+"\n")
}

func TestTemplatesSeeWholeNumbersAndIDsAsText(t *testing.T) {
	alloc := api.AllocationStub{ID: model.AllocID{0xab}, CreateTime: 1798196754000000001, JobVersion: 2}
	equal(t, printed(&session{}, func(s *session) {
		assert.NoError(t, (&format{s: s, template: "{{slice .ID 0 4}} {{.CreateTime}} {{eq .JobVersion 2}}"}).print(alloc))
	}), "ab00 1798196754000000001 true\n")
}

func TestExplanation(t *testing.T) {
	equal(t, placementFailures(map[string]*model.PlacementFailure{"g": {CoalescedFailures: 1, Explanation: &model.Explanation{
		Nodes:  3,
		Funnel: []model.FunnelStep{{Rule: "datacenter", Removed: 1, Left: 2}, {Rule: "memory", Removed: 2, Detail: "needs 950 MB"}},
		Advice: "Ask for 700 MB.",
	}}}), `Task Group "g" (failed to place 2 allocations):
  3 nodes considered
  * datacenter: removed 1, leaving 2
  * memory: removed 2, leaving 0
      needs 950 MB
  Advice: Ask for 700 MB.`)
}

func TestDiffOpensOnlyWhatWasEditedUnlessVerbose(t *testing.T) {
	diff := &model.JobDiff{Type: model.DiffEdited, ID: "web", TaskGroups: []*model.TaskGroupDiff{{
		Type: model.DiffEdited, Name: "g", Updates: map[string]uint64{"create": 2},
		Fields: []*model.FieldDiff{{Type: model.DiffEdited, Name: "Count", Old: "1", New: "3", Annotations: []string{model.ForcesCreate}}},
		Tasks:  []*model.TaskDiff{{Type: model.DiffAdded, Name: "t", Fields: []*model.FieldDiff{{Type: model.DiffAdded, Name: "Driver", New: "raw_exec"}}}},
	}}}
	const brief = `+/- Job: "web"
+/- Task Group: "g" (2 create)
  +/- Count: "1" => "3" (forces create)
    + Task: "t"
`
	show := func(s *session) { s.printDiff(diff) }
	equal(t, printed(&session{}, show), brief)
	equal(t, printed(&session{verbose: true}, show), brief+`      + Driver: "raw_exec"`+"\n")
}

func TestTroublesNameTheCauseBehindARestart(t *testing.T) {
	restarting := &api.TaskState{State: model.TaskPending, Restarts: 2, Events: []*api.TaskEvent{
		{Type: "Terminated", DisplayMessage: "Exit Code: 1"},
		{Type: "Terminated", DisplayMessage: "Exit Code: 7"},
		{Type: "Restarting", DisplayMessage: "in 15s"},
	}}
	rows := (&session{}).troubleTable([]*api.AllocationStub{{
		ID: model.AllocID{1}, DesiredStatus: model.DesiredRun, ClientStatus: model.AllocRunning,
		TaskStates: map[string]*api.TaskState{"sick": restarting, "well": {State: model.TaskRunning}},
	}})
	equal(t, rows[1:], table{{"01000000", "sick", "pending", "2", "Restarting: in 15s (after Terminated: Exit Code: 7)"}})
}

func TestLastLines(t *testing.T) {
	for _, tc := range []struct {
		text string
		n    int
		want string
	}{{"", 2, ""}, {"a\nb\nc\n", 2, "b\nc\n"}, {"a\nb", 1, "b"}, {"a\n\n", 1, "\n"}, {"a\n", 5, "a\n"}, {"a\n", 0, ""}} {
		equal(t, string(lastLines([]byte(tc.text), tc.n)), tc.want)
	}
}

func TestRelativeTimes(t *testing.T) {
	equal(t, relative(-3*time.Second), "3s ago")
	equal(t, relative(61*time.Minute), "1h1m from now")
	equal(t, relative(-49*time.Hour), "2d1h ago")
}

func TestShellWord(t *testing.T) {
	equal(t, shellWord("jobs/web.hcl"), "jobs/web.hcl")
	equal(t, shellWord("a $(b) it's"), `'a $(b) it'\''s'`)
}
