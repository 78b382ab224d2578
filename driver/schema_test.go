package driver

import (
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
)

func testSchema() Schema {
	return Schema{
		"command": {Kind: String, Required: true},
		"args":    {Kind: List, Elem: String},
		"port":    {Kind: Int},
		"quiet":   {Kind: Bool},
		"wait":    {Kind: Duration},
		"labels":  {Kind: Map, Elem: String},
		"auth":    {Kind: Block, Fields: Schema{"user": {Kind: String}}},
		"mount":   {Kind: List, Elem: Block, Fields: Schema{"user": {Kind: String, Required: true}}},
	}
}

func TestCheckNamesEveryFault(t *testing.T) {
	for config, want := range map[string][]string{
		``:     {`config lacks the required key "command"`},
		`[1]`:  {`config must be one block, not a list of 1`},
		`null`: {`config lacks the required key "command"`},
		`{"command":"a","port":"${NOMAD_PORT_x}","quiet":"${meta.q}"}`: nil,
		`{"command":null,"argz":[],"port":1.5,"wait":"soon"}`: {
			`config has no key "argz"; did you mean "args"?`,
			`config.port must be a whole number, not 1.5`,
			`config.wait must be a duration such as "30s", not this string`,
			`config lacks the required key "command"`,
		},
		`{"command":["a"],"args":"a","auth":[{},{}],"mount":[{"user":"a"},{}]}`: {
			`config.args must be a list, not this string`,
			`config.auth must be one block, not a list of 2`,
			`config.command must be a string, not a list of 1`,
			`config.mount[1] lacks the required key "user"`,
		},
	} {
		var got []string
		for _, fault := range testSchema().Check([]byte(config)) {
			got = append(got, fault.Error())
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", config, got, want)
		}
	}
}

func TestDecodeIsLenientAndKeepsDefaults(t *testing.T) {
	type account struct{ User string }
	type config struct {
		Command string
		Args    []string
		Port    int
		Quiet   bool
		Wait    time.Duration
		Labels  map[string]string
		Auth    account
		Mount   []account
	}
	got := config{Quiet: true}
	text := `{"command":8080,"args":[1,true,"x"],"port":"80","wait":"1m","labels":[{"a":1},{"b":"c"}],"auth":[{"user":"u"}],"mount":{"user":"m"}}`
	assert.NoError(t, testSchema().Decode([]byte(text), &got))
	want := config{"8080", []string{"1", "true", "x"}, 80, true, time.Minute, map[string]string{"a": "1", "b": "c"}, account{"u"}, []account{{"m"}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if testSchema().Decode([]byte(`{"command":"a","port":"${unknown}"}`), &got) == nil {
		t.Error("a reference passed for a number after interpolation")
	}
}

func TestRecoverableSurvivesWrapping(t *testing.T) {
	cause := errors.New("busy")
	err := fmt.Errorf("starting: %w", Recoverable(cause))
	if !IsRecoverable(err) || !errors.Is(err, cause) || IsRecoverable(cause) {
		t.Errorf("marking went wrong for %v", err)
	}
}

func BenchmarkCheck(b *testing.B) {
	schema, config := testSchema(), []byte(`{"args":["-c","exec sleep 600"],"command":"/bin/sh"}`)
	for b.Loop() {
		schema.Check(config)
	}
}
