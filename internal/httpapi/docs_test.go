package httpapi

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/doctest"
	"github.com/drover-project/drover/internal/version"
)

//go:generate go test -run TestDocs -update

func TestDocsMatchTheRouteTable(t *testing.T) {
	doctest.Rest(t, "api.md", markdownTables())
	doctest.File(t, "openapi.json", openAPI(t))
}

func supported(params []*param) []*param {
	return slices.DeleteFunc(slices.Clone(params), func(p *param) bool { return p.kind == refused })
}

func markdownTables() string {
	var out strings.Builder
	params := supported(commonParams)
	out.WriteString("\n## Routes\n\n| Route | What it does | Parameters | Runs on | Capability |\n|---|---|---|---|---|\n")
	for _, r := range routes() {
		var names []string
		for _, p := range supported(r.takes()) {
			if names = append(names, "`"+p.name+"`"); !slices.Contains(params, p) {
				params = append(params, p)
			}
		}
		fmt.Fprintf(&out, "| `%s %s` | %s | %s | %s | `%s` |\n", r.method, r.path, r.summary, strings.Join(names, " "), r.runs, r.needs)
	}
	out.WriteString("\n## Parameters\n\n| Name | Value | Meaning |\n|---|---|---|\n")
	slices.SortStableFunc(params, func(a, b *param) int { return strings.Compare(a.name, b.name) })
	for _, p := range params {
		fmt.Fprintf(&out, "| `%s` | %s | %s |\n", p.name, p.kind, strings.ReplaceAll(p.doc, "*", "`*`"))
	}
	return out.String()
}

type object = map[string]any

func openAPI(t *testing.T) string {
	paths, known, common := map[string]object{}, schemas{}, object{}
	for _, p := range supported(commonParams) {
		common[p.name] = paramObject(p)
	}
	for _, r := range routes() {
		var params []object
		segments := strings.Split(r.path, "/")
		for i, segment := range segments {
			if isVariable(segment) {
				segments[i] = "{" + segment[1:] + "}"
				params = append(params, object{"name": segment[1:], "in": "path", "required": true, "schema": object{"type": "string"}})
			}
		}
		for _, p := range supported(commonParams) {
			if r.method == get && r.runs == onLeader || p == paramRegion || p == paramNamespace {
				params = append(params, object{"$ref": "#/components/parameters/" + p.name})
			}
		}
		for _, p := range supported(r.takes()) {
			params = append(params, paramObject(p))
		}
		success := known.body(r.handler.reply)
		success["description"] = "Success."
		operation := object{
			"summary": r.summary, "parameters": params, "x-capability": r.needs, "x-runs-on": r.runs,
			"responses": object{"200": success, "default": object{"$ref": "#/components/responses/Error"}},
		}
		if r.handler.request != nil {
			operation["requestBody"] = known.body(r.handler.request)
		}
		path := strings.Join(segments, "/")
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(r.method)] = operation
	}
	document, err := json.MarshalIndent(object{
		"openapi": "3.1.0",
		"info":    object{"title": "Drover", "version": version.Drover, "description": "POST is taken for PUT everywhere."},
		"paths":   paths,
		"components": object{"schemas": known, "parameters": common, "responses": object{"Error": object{
			"description": "The cause: a 4xx for the caller's mistake, a 5xx for Drover's failure.",
			"content":     object{"text/plain": object{"schema": object{"type": "string"}}},
		}}},
	}, "", " ")
	assert.NoError(t, err)
	return string(document) + "\n"
}

func paramObject(p *param) object {
	kind := map[paramKind]string{boolean: "boolean", bareBoolean: "boolean", number: "integer", bound: "integer"}[p.kind]
	return object{"name": p.name, "in": "query", "description": p.doc, "schema": object{"type": cmp.Or(kind, "string")}}
}

// schemas holds the schemas of named structs.
type schemas map[string]object

// A schema's name has no brackets or slashes.
var typeArgument = regexp.MustCompile(`\[.*\.(\w+)\]`)

func (s schemas) body(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[nothing]():
		return object{}
	case reflect.TypeFor[raw]():
		return object{"content": object{"*/*": object{}}}
	}
	return object{"content": object{"application/json": object{"schema": s.of(t)}}}
}

// of describes the JSON of a type. As Go does, it lets a nil be null.
func (s schemas) of(t reflect.Type) object {
	if items, ok := reflect.Zero(t).Interface().(anyList); ok {
		return object{"type": "array", "items": s.element(items.itemType())}
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return object{"anyOf": []object{s.of(t.Elem()), {"type": "null"}}}
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[time.Duration]():
		return object{"type": "integer", "description": "nanoseconds"}
	case t == reflect.TypeFor[[]byte]():
		return object{"type": []string{"string", "null"}, "contentEncoding": "base64"}
	case kind == reflect.Interface || t.Implements(reflect.TypeFor[json.Marshaler]()):
		return object{}
	case kind == reflect.String || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return object{"type": "string"}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind == reflect.Float64:
		return object{"type": "number"}
	case kind == reflect.Slice:
		return object{"type": []string{"array", "null"}, "items": s.element(t.Elem())}
	case kind == reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": s.element(t.Elem())}
	case kind == reflect.Struct && t.Name() == "":
		return s.structure(t)
	case kind == reflect.Struct:
		name := typeArgument.ReplaceAllString(t.String(), "Of$1")
		if s[name] == nil {
			s[name] = object{} // a type may hold itself
			s[name] = s.structure(t)
		}
		return object{"$ref": "#/components/schemas/" + name}
	}
	return object{"type": "integer"}
}

// element describes what is never nil, even if it is a pointer.
func (s schemas) element(t reflect.Type) object {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return s.of(t)
}

func (s schemas) structure(t reflect.Type) object {
	properties := object{}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		describe := s.of
		if strings.HasPrefix(options, "omit") {
			describe = s.element
		}
		if field.IsExported() && !field.Anonymous && name != "-" {
			properties[cmp.Or(name, field.Name)] = describe(field.Type)
		}
	}
	return object{"type": "object", "properties": properties}
}
