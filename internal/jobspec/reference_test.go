package jobspec

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

func TestTheReferenceNamesEveryFieldAndFunction(t *testing.T) {
	page, err := os.ReadFile("../../docs/job-file.md")
	assert.NoError(t, err)
	check := func(name string) {
		if !strings.Contains(string(page), "`"+name+"`") && !strings.Contains(string(page), "`"+name+" ") {
			t.Errorf("docs/job-file.md does not mention %s", name)
		}
	}
	var visit func(typ reflect.Type)
	visit = func(typ reflect.Type) {
		for _, name := range slices.Concat(schemaOf(typ).arguments, schemaOf(typ).blocks) {
			check(name)
		}
		for field := range typ.Fields() {
			if inner := structOf(field.Type); inner != nil {
				visit(inner)
			}
		}
	}
	visit(reflect.TypeFor[model.Job]())
	for name := range new(parser).functions() {
		check(name)
	}
}
