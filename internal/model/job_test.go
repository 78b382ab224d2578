package model

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/codec"
)

// jobWith returns a canonical job of one group "g" and one task "t", each with more JSON fields.
func jobWith(t testing.TB, job, group, task string) *Job {
	t.Helper()
	more := func(fields string) string { return strings.TrimSuffix(","+strings.ReplaceAll(fields, "'", `"`), ",") }
	text := fmt.Sprintf(`{"ID": "j", "TaskGroups": [{"Name": "g", "Tasks": [{"Name": "t", "Driver": "d" %s}] %s}] %s}`,
		more(task), more(group), more(job))
	var j Job
	if err := json.Unmarshal([]byte(text), &j); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	j.Canonicalize()
	return &j
}

// fillAll gives everything within v a value. With blank, only blocks are made, and lists of them get a null too.
func fillAll(v reflect.Value, blank bool) {
	if blank && !shapeOf(v.Type()).holdsBlocks {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fillAll(field, blank)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillAll(v.Elem(), blank)
	case reflect.Slice, reflect.Map:
		item, null := reflect.New(v.Type().Elem()).Elem(), reflect.Zero(v.Type().Elem())
		fillAll(item, blank)
		if v.Kind() == reflect.Slice {
			if blank {
				v.Set(reflect.Append(v, null))
			}
			v.Set(reflect.Append(v, item))
			return
		}
		v.Set(reflect.MakeMap(v.Type()))
		if v.SetMapIndex(reflect.ValueOf("k"), item); blank {
			v.SetMapIndex(reflect.ValueOf("null"), null)
		}
	default:
		alter(v)
	}
}

func alter(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.CanInt():
		v.SetInt(v.Int() + 1)
	case v.CanUint():
		v.SetUint(v.Uint() + 1)
	case v.Type() == reflect.TypeFor[DriverConfig]():
		v.SetString(fmt.Sprintf(`{"n":%d}`, v.Len()))
	default:
		v.SetString(v.String() + "x")
	}
}

// eachLeaf visits the strings, numbers and bools within v.
func eachLeaf(v reflect.Value, path string, owned bool, visit func(leaf reflect.Value, path string, serverOwned bool)) {
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			eachLeaf(value, path+"."+field.Name, owned || field.Tag.Get("change") == changeServer, visit)
		}
	case reflect.Pointer:
		eachLeaf(v.Elem(), path, owned, visit)
	case reflect.Slice:
		eachLeaf(v.Index(0), path, owned, visit)
	case reflect.Map:
		key, item := reflect.ValueOf("k"), reflect.New(v.Type().Elem()).Elem()
		item.Set(v.MapIndex(key))
		eachLeaf(item, path, owned, func(leaf reflect.Value, path string, owned bool) {
			v.SetMapIndex(key, item)
			visit(leaf, path, owned)
			v.SetMapIndex(key, item)
		})
	default:
		visit(v, path, owned)
	}
}

func fullJob() *Job {
	job := &Job{}
	fillAll(reflect.ValueOf(job).Elem(), false)
	return job
}

func TestEveryFieldSurvivesCopyJSONAndCBOR(t *testing.T) {
	zeros := jobWith(t, "", "'Count': 0, 'RestartPolicy': {'Attempts': 0}", "")
	for _, job := range []*Job{fullJob(), zeros} {
		assert.Equal(t, "copy", job.Copy(), job)
		for name, c := range map[string]struct {
			encode func(any) ([]byte, error)
			decode func([]byte, any) error
		}{"JSON": {json.Marshal, json.Unmarshal}, "CBOR": {codec.Marshal, codec.Unmarshal}} {
			data, err := c.encode(job)
			assert.Equal(t, name+" encoding", err, nil)
			back := &Job{}
			assert.Equal(t, name+" decoding", c.decode(data, back), nil)
			assert.Equal(t, name, back, job)
		}
	}
}

func TestAChangeToAnyFieldIsSeenAndLeavesTheOriginalAlone(t *testing.T) {
	original := fullJob()
	leaves := 0
	eachLeaf(reflect.ValueOf(original), "", false, func(reflect.Value, string, bool) { leaves++ })
	for n := range leaves {
		changed, i, path, owned := original.Copy(), 0, "", false
		eachLeaf(reflect.ValueOf(changed), "Job", false, func(leaf reflect.Value, at string, serverOwned bool) {
			if i++; i == n+1 {
				alter(leaf)
				path, owned = at, serverOwned
			}
		})
		assert.Equal(t, path+" is the same spec", original.SameSpec(changed), owned)
		hidden := owned || path == "Job.ID" || strings.HasPrefix(path, "Job.Update.")
		assert.Equal(t, path+" has no diff", Diff(original, changed, false).Type == DiffNone, hidden)
	}
	assert.Equal(t, "the original", original, fullJob())
}

func TestNullsAndEmptyBlocksNeverPanic(t *testing.T) {
	for _, kind := range []string{JobTypeService, JobTypeBatch, JobTypeSystem, JobTypeSysBatch, "other"} {
		job := &Job{Type: kind}
		fillAll(reflect.ValueOf(job).Elem(), true)
		job.Canonicalize()
		if problems, _ := job.Validate(ValidationRules{}); len(problems) == 0 {
			t.Errorf("an empty %s job is valid", kind)
		}
		again := job.Copy()
		again.Canonicalize()
		assert.Equal(t, "canonicalized twice", again, job)
		assert.Equal(t, "diff", Diff(job, nil, true).Type, DiffDeleted)
	}
}

func TestDefaultsAreThoseOfTheAPIClient(t *testing.T) {
	for _, kind := range []string{JobTypeService, JobTypeBatch, JobTypeSystem, JobTypeSysBatch} {
		theirs := &api.Job{ID: new("j"), Type: &kind, TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{{Name: "t", Driver: "d"}}}}}
		theirs.Canonicalize()
		text, err := json.Marshal(theirs)
		assert.NoError(t, err)
		var sent Job
		assert.NoError(t, json.Unmarshal(text, &sent))
		sent.Canonicalize()
		ours := jobWith(t, "'Type': '"+kind+"'", "", "")
		assert.Equal(t, kind, diffLines(Diff(ours, &sent, false)), nil)
		problems, warnings := sent.Validate(ValidationRules{})
		assert.Equal(t, kind+" findings", fmt.Sprint(problems, warnings), "[] []")
	}
}

func TestOuterBlocksAreInherited(t *testing.T) {
	job := jobWith(t,
		"'Update': {'MaxParallel': 3, 'Canary': 1}, 'Reschedule': {'Delay': 9}, 'Migrate': {'MaxParallel': 2}, 'Meta': {'a': 'job', 'b': 'job'}",
		"'Update': {'Canary': 0}, 'RestartPolicy': {'Attempts': 5}, 'Scaling': {'Min': 2}, 'Meta': {'b': 'group', 'c': 'group'}",
		"'RestartPolicy': {'Delay': 1}, 'Resources': {'Cores': 2}, 'Meta': {'c': 'task'}, "+
			"'Services': [{'CheckRestart': {'Limit': 2}, 'Checks': [{}]}, {'Name': '${JOB}-${meta.x}'}]")
	g := job.Group("g")
	task := g.Task("t")
	assert.Equal(t, "numbers",
		[]int{*g.Update.MaxParallel, *g.Update.Canary, *g.Migrate.MaxParallel, *g.Count, *task.RestartPolicy.Attempts, *task.Resources.CPU},
		[]int{3, 0, 2, 2, 5, 0})
	assert.Equal(t, "delays", []time.Duration{*g.ReschedulePolicy.Delay, *g.RestartPolicy.Delay, *task.RestartPolicy.Delay}, []time.Duration{9, 15 * time.Second, 1})
	assert.Equal(t, "meta", job.TaskMeta("g", "t"), map[string]string{"a": "job", "b": "group", "c": "task"})
	assert.Equal(t, "services", task.Services[0].Name+" "+task.Services[1].Name, "j-g-t j-${meta.x}")
	assert.Equal(t, "check_restart", task.Services[0].Checks[0].CheckRestart, &CheckRestart{Limit: 2, Grace: new(time.Second)})

	fromNomad := jobWith(t, "'Type': 'batch', 'Update': {'Stagger': 0, 'MaxParallel': 0, 'HealthyDeadline': 0}", "", "")
	assert.Equal(t, "update of a batch job read from Nomad", fromNomad.TaskGroups[0].Update, nil)
}

func TestConfigIsCanonical(t *testing.T) {
	job := jobWith(t, "", "", "'Config': {'b': 12345678901234567890, 'a': {'z': '<', 'y': [1.5]}}")
	assert.Equal(t, "config", job.TaskGroups[0].Tasks[0].Config, DriverConfig(`{"a":{"y":[1.5],"z":"<"},"b":12345678901234567890}`))
	for _, text := range []string{`[]`, `"x"`, `{"a":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}"} {
		if err := json.Unmarshal([]byte(text), new(DriverConfig)); err == nil {
			t.Errorf("%.20s was accepted", text)
		}
	}
}

func TestReplaces(t *testing.T) {
	const mesh = "'Services': [{'Name': 'a', 'Connect': {'Native': true}}]"
	old := jobWith(t, "", "", "")
	for change, want := range map[[3]string]bool{
		{"'Priority': 3, 'Datacenters': ['a'], 'Stop': true, 'Spreads': [{}], 'Version': 4"}: false,
		{1: "'Count': 3, 'Constraints': [{}], 'Update': {'Canary': 1}, 'Services': [{}]"}:    false,
		{1: "'RestartPolicy': {'Attempts': 0}, 'ReschedulePolicy': {'Delay': 1}"}:            false,
		{2: "'KillTimeout': 1, 'KillSignal': 'SIGHUP', 'Affinities': [{}], 'Env': {}"}:       false,
		{"'Meta': {'a': ''}"}:                             true,
		{1: "'Meta': {'a': 'b'}"}:                         true,
		{1: "'EphemeralDisk': {'SizeMB': 400}"}:           true,
		{1: "'Networks': [{}]"}:                           true,
		{1: "'Name': 'other'"}:                            true,
		{1: mesh}:                                         true,
		{1: "'RestartPolicy': {'RenderTemplates': true}"}: true,
		{2: "'Name': 'u'"}:                                true,
		{2: "'Config': {'a': 1}"}:                         true,
		{2: "'Resources': {'CPU': 101}"}:                  true,
		{2: "'LogConfig': {'MaxFiles': 1}"}:               true,
	} {
		changed := jobWith(t, change[0], change[1], change[2])
		assert.Equal(t, fmt.Sprint(change), Replaces(old, changed, "g"), want)
		assert.Equal(t, fmt.Sprint("undoing ", change), Replaces(changed, old, "g"), want)
	}

	two := jobWith(t, "", "'Tasks': [{'Name': 'a'}, {'Name': 'b'}]", "")
	swapped := two.Copy()
	slices.Reverse(swapped.TaskGroups[0].Tasks)
	swapped.TaskGroups = append(swapped.TaskGroups, &TaskGroup{Name: "other"})
	assert.Equal(t, "tasks reordered and a group added", Replaces(two, swapped, "g"), false)
}

func diffLines(diff *JobDiff) (lines []string) {
	var add func(path string, fields []*FieldDiff, objects []*ObjectDiff)
	add = func(path string, fields []*FieldDiff, objects []*ObjectDiff) {
		for _, f := range fields {
			lines = append(lines, fmt.Sprintf("%s %s%s: %s => %s%s", f.Type, path, f.Name, f.Old, f.New, strings.Join(f.Annotations, "")))
		}
		for _, o := range objects {
			add(path+o.Name+".", o.Fields, o.Objects)
		}
	}
	add("", diff.Fields, diff.Objects)
	for _, group := range diff.TaskGroups {
		add("g.", group.Fields, group.Objects)
		for _, task := range group.Tasks {
			add("t.", task.Fields, task.Objects)
			lines = append(lines, task.Annotations...)
		}
	}
	return lines
}

func TestDiff(t *testing.T) {
	old := jobWith(t, "", "", "'Env': {'A': '1', 'B': '2'}, 'Config': {'args': ['a'], 'command': 'c'}")
	changed := jobWith(t, "'Datacenters': ['dc']", "'Count': 2", "'Env': {'A': '3', 'C': ''}, 'Config': {'args': ['a', 'b'], 'command': 'c'}")
	assert.Equal(t, "diff", diffLines(Diff(old, changed, true)), []string{
		"Deleted Datacenters.Datacenters: * => ", "Added Datacenters.Datacenters:  => dc",
		"Edited g.Count: 1 => 2" + ForcesCreate,
		"Edited t.Env[A]: 1 => 3", "Deleted t.Env[B]: 2 => ", "Added t.Env[C]:  => ",
		"None t.Config.args[0]: a => a", "Added t.Config.args[1]:  => b", "None t.Config.command: c => c",
		ForcesDestructiveUpdate,
	})
	assert.Equal(t, "in place", diffLines(Diff(jobWith(t, "", "", ""), jobWith(t, "", "'Count': 0", "'KillTimeout': 1"), false)), []string{
		"Edited g.Count: 1 => 0" + ForcesDestroy, "Edited t.KillTimeout: 5000000000 => 1", ForcesInPlaceUpdate,
	})
	assert.Equal(t, "new job", Diff(nil, old, true).TaskGroups[0].Tasks[0].Annotations, []string{ForcesCreate})
	assert.Equal(t, "no change", Diff(old, old.Copy(), true), &JobDiff{Type: DiffNone, ID: "j", TaskGroups: []*TaskGroupDiff{
		{Type: DiffNone, Name: "g", Tasks: []*TaskDiff{{Type: DiffNone, Name: "t"}}},
	}})
}

// BenchmarkRegister does the model's share of registering a small job again.
func BenchmarkRegister(b *testing.B) {
	stored := jobWith(b, "", "", "")
	b.ReportAllocs()
	for b.Loop() {
		job := &Job{ID: "j", TaskGroups: []*TaskGroup{{Name: "g", Tasks: []*Task{{Name: "t", Driver: "d"}}}}}
		job.Canonicalize()
		if problems, _ := job.Validate(ValidationRules{}); problems != nil || !job.SameSpec(stored) {
			b.Fatal(problems)
		}
	}
}
