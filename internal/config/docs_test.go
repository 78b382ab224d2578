package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/doctest"
)

//go:generate go test -run TestDocs -update

const meaningsFile = "testdata/meanings.txt"

func TestDocsMatchTheKeys(t *testing.T) {
	text, err := os.ReadFile(meaningsFile)
	assert.NoError(t, err)
	r := reference{t: t, meanings: map[string]string{}, tables: map[string]string{}}
	for line := range strings.Lines(string(text)) {
		if key, meaning, ok := strings.Cut(strings.TrimSpace(line), " | "); ok && !strings.HasPrefix(key, "#") {
			r.meanings[key] = meaning
		}
	}
	r.block("", reflect.ValueOf(Default()).Elem())
	for key := range r.meanings {
		t.Errorf("internal/config/%s explains %s, which is no key", meaningsFile, key)
	}

	var out strings.Builder
	for _, block := range slices.Sorted(maps.Keys(r.tables)) {
		fmt.Fprintf(&out, "\n## %s\n\n| key | type | default | meaning |\n|---|---|---|---|\n%s", blockName(block), r.tables[block])
	}
	out.WriteString("\n## Keys without effect\n\nEach gives a warning, unless it has the value shown beside it.\n\n| block | keys |\n|---|---|\n")
	for _, block := range slices.Sorted(maps.Keys(inert)) {
		out.WriteString(doctest.Row(blockName(block), "`"+strings.Join(strings.Fields(inert[block]), "`, `")+"`"))
	}
	doctest.Rest(t, "configuration.md", out.String())
}

func blockName(pattern string) string {
	if pattern == "" {
		return "Top level"
	}
	return "`" + strings.ReplaceAll(pattern, "*", "NAME") + "`"
}

// A reference is the tables of keys, one for each block at the top level.
type reference struct {
	t        *testing.T
	meanings map[string]string // those not used yet
	tables   map[string]string
}

func (r reference) block(pattern string, defaults reflect.Value) {
	for field, value := range defaults.Fields() {
		name := field.Tag.Get("hcl")
		if name == "" {
			continue
		}
		key, t := join(pattern, name), field.Type
		if t.Kind() == reflect.Pointer {
			t, value = t.Elem(), cmp.Or(value.Elem(), reflect.Zero(t.Elem()))
		}
		switch kind := typeName(t); {
		case kind != "":
			r.key(key, kind, value)
		case t.Kind() == reflect.Struct:
			r.block(key, value)
		case t.Kind() == reflect.Map || t.Kind() == reflect.Slice:
			element := t.Elem()
			if element.Kind() == reflect.Pointer {
				element = element.Elem()
			}
			r.block(key+".*", reflect.Zero(element))
		default:
			r.t.Errorf("typeName has no name for %s, the type of %s", t, key)
		}
	}
}

func (r reference) key(key, kind string, value reflect.Value) {
	meaning, fallback, _ := strings.Cut(r.meanings[key], " | ")
	if delete(r.meanings, key); meaning == "" {
		r.t.Errorf("add a line to internal/config/%s: %s | what it means", meaningsFile, key)
	}
	block, below, nested := strings.Cut(key, ".")
	if !nested {
		block, below = "", key
	}
	r.tables[block] += doctest.Row(blockName(below), kind, cmp.Or(fallback, defaultText(value)), meaning)
}

// typeName is empty for a block.
func typeName(t reflect.Type) string {
	switch reflect.Zero(t).Interface().(type) {
	case time.Duration:
		return "duration"
	case Bytes:
		return "size"
	case Numbers:
		return "numbers"
	case json.RawMessage:
		return "block"
	}
	switch kind := t.Kind(); {
	case kind == reflect.String || kind == reflect.Bool:
		return kind.String()
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return "integer"
	case kind == reflect.Float64:
		return "number"
	case kind == reflect.Slice && t.Elem().Kind() == reflect.String:
		return "list of strings"
	case kind == reflect.Map && t.Elem().Kind() == reflect.String:
		return "map of strings"
	}
	return ""
}

func defaultText(value reflect.Value) string {
	if value.IsZero() && value.Kind() != reflect.Bool && !value.CanInt() {
		return ""
	}
	text, _ := json.Marshal(value.Interface()) // every setting is plain data
	switch value := value.Interface().(type) {
	case time.Duration:
		return "`" + strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(value.String()) + "`"
	case Bytes:
		for i, unit := range []string{"GB", "MB"} {
			if size := []Bytes{1e9, 1e6}[i]; value > 0 && value%size == 0 {
				return fmt.Sprintf("`%d%s`", value/size, unit)
			}
		}
	}
	return "`" + strings.Trim(string(text), `"`) + "`"
}
