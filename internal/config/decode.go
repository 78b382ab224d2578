package config

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/spelling"
)

// A decoder writes one file's keys into a Config, and leaves the other fields as they are.
// Its messages never show a value.
type decoder struct {
	config *Config
	file   string
	errs   []error
}

// A key is a place in the config.
type key struct {
	path    string // client.host_network.public.cidr
	pattern string // client.host_network.*.cidr
	line    int
}

func (k key) child(e entry, pattern string) key {
	return key{join(k.path, e.key), join(k.pattern, pattern), e.line}
}

func (d *decoder) fail(k key, format string, args ...any) {
	d.errs = append(d.errs, fmt.Errorf("%s: %s %s", position{d.file, k.line}, k.path, fmt.Sprintf(format, args...)))
}

func (d *decoder) warnNoEffect(k key) {
	d.config.Warnings = append(d.config.Warnings, fmt.Sprintf("%s: %s has no effect in Drover", position{d.file, k.line}, k.path))
}

// entries returns all that a block holds.
func (d *decoder) entries(k key, v value) object {
	bodies, ok := blocks(v)
	if !ok {
		d.fail(k, "must be a block, not %s", kind(v))
	}
	return slices.DeleteFunc(slices.Concat(bodies...), func(e entry) bool { return e.value == nil })
}

// body decodes a block into a struct. The target is the zero Value if all the block's keys are inert.
func (d *decoder) body(k key, v value, target reflect.Value) {
	fields := map[string]reflect.Value{}
	if target.IsValid() {
		for field, content := range target.Fields() {
			if name := field.Tag.Get("hcl"); name != "" {
				fields[name] = content
			}
		}
	}
	inert := inertKeys(k.pattern)
	for _, e := range d.entries(k, v) {
		e.key = strings.ToLower(e.key) // as HCL 1 does
		child := k.child(e, e.key)
		if field, ok := fields[e.key]; ok {
			d.config.origins[child.path] = position{d.file, e.line}
			d.field(child, e.value, field)
		} else if rule, ok := inert[e.key]; ok {
			d.inert(child, e.value, rule)
		} else if len(d.errs) <= maxErrors {
			known := slices.AppendSeq(slices.Collect(maps.Keys(fields)), maps.Keys(inert))
			slices.Sort(known)
			d.fail(child, "is not a known key%s", suggest(e.key, slices.Compact(known)))
		}
	}
}

func suggest(name string, known []string) string {
	return cmp.Or(spelling.Hint(name, known), "; the keys here are "+strings.Join(known, ", "))
}

func (d *decoder) inert(k key, v value, rule inertKey) {
	switch rule.shape {
	case inertBlock:
		d.body(k, v, reflect.Value{})
	case inertNamedBlocks:
		for _, e := range d.named(k, v) {
			d.body(k.child(e, "*"), e.value, reflect.Value{})
		}
	case inertValue:
		if text, ok := scalar(v); !ok || rule.anyway == "" || text != rule.anyway {
			d.warnNoEffect(k)
		}
	}
}

// named returns the blocks of a kind that takes a label, keyed by that label.
func (d *decoder) named(k key, v value) object {
	entries := d.entries(k, v)
	for _, e := range entries {
		if _, ok := blocks(e.value); !ok {
			d.fail(k, `needs a name, as in %s "NAME" { … }`, k.path[strings.LastIndex(k.path, ".")+1:])
			return nil
		}
	}
	return entries
}

func (d *decoder) field(k key, v value, target reflect.Value) {
	switch field := target.Addr().Interface().(type) {
	case *Options:
		d.options(k, v, field)
	case *json.RawMessage:
		*field = mergeJSON(*field, plain(d.entries(k, v)))
	case *map[string]string:
		for _, e := range d.entries(k, v) {
			put(field, e.key, d.text(k.child(e, "*"), e.value))
		}
	case *[]string:
		items, ok := v.(list)
		if !ok {
			d.fail(k, `must be a list of strings, such as ["a", "b"], not %s`, kind(v))
		}
		if k.path != "client.servers" { // the one list that adds up across files, as in Nomad
			*field = nil
		}
		for _, item := range items {
			*field = append(*field, d.text(k, item))
		}
	default:
		switch target.Kind() {
		case reflect.Struct:
			d.body(k, v, target)
		case reflect.Map:
			d.namedBlocks(k, v, target)
		default:
			if expected := setScalar(field, v); expected != "" {
				d.fail(k, "%s", expected)
			}
		}
	}
}

func (d *decoder) namedBlocks(k key, v value, target reflect.Value) {
	if target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	for _, e := range d.named(k, v) {
		name, block := reflect.ValueOf(e.key), reflect.New(target.Type().Elem()).Elem()
		if earlier := target.MapIndex(name); earlier.IsValid() {
			block.Set(earlier)
		}
		d.body(k.child(e, "*"), e.value, block)
		target.SetMapIndex(name, block)
	}
}

func (d *decoder) options(k key, v value, options *Options) {
	renamed := strings.NewReplacer("blacklist", "denylist", "whitelist", "allowlist")
	for _, e := range d.entries(k, v) {
		name, child := renamed.Replace(e.key), k.child(e, "*")
		if !slices.Contains(activeOptions, name) {
			d.warnNoEffect(child)
			continue
		}
		d.config.origins[join(k.path, name)] = position{d.file, e.line}
		put(options, name, d.text(child, e.value))
	}
}

func (d *decoder) text(k key, v value) string {
	text, ok := scalar(v)
	if !ok {
		d.fail(k, "must hold a string, not %s", kind(v))
	}
	return text
}

// setScalar sets a field, or says what it should have been given. No number or duration is ever negative.
func setScalar(field any, v value) (expected string) {
	text, ok := scalar(v)
	var err error
	switch field := field.(type) {
	case *string:
		*field, expected = text, "must be a string"
	case *bool:
		*field, err = strconv.ParseBool(text)
		expected = "must be true or false"
	case *int:
		*field, err = strconv.Atoi(strings.TrimSuffix(text, ".0"))
		ok, expected = ok && *field >= 0 && *field <= math.MaxInt32, "must be a whole number from 0 to 2147483647"
	case *float64:
		*field, err = strconv.ParseFloat(text, 64)
		ok, expected = ok && *field >= 0 && !math.IsInf(*field, 0), "must be a number, 0 or more"
	case *time.Duration:
		if ok && text == "" { // how generated configs say "unset"
			return ""
		}
		*field, err = time.ParseDuration(text)
		ok, expected = ok && *field >= 0, `must be a duration with a unit, such as "30s" or "1h30m"`
	case encoding.TextUnmarshaler:
		expected = "must be a string"
		if err = field.UnmarshalText([]byte(text)); err != nil {
			expected = err.Error()
		}
	default:
		panic(fmt.Sprintf("config: no decoder for a field of type %T", field))
	}
	if ok && err == nil {
		return ""
	}
	return expected
}

func put[M ~map[string]string](m *M, key, text string) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = text
}

// mergeJSON sets some keys of a JSON object, which may be nil.
func mergeJSON(earlier json.RawMessage, later map[string]any) json.RawMessage {
	merged := map[string]json.RawMessage{}
	// All of this came from the parser, so it can fail neither to decode nor to encode.
	_ = json.Unmarshal(earlier, &merged)
	for name, content := range later {
		merged[name], _ = json.Marshal(content)
	}
	text, _ := json.Marshal(merged)
	return text
}
