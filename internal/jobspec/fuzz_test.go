package jobspec

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/fuzztest"
	"github.com/drover-project/drover/internal/model"
)

func FuzzJobFile(f *testing.F) {
	examples, _ := filepath.Glob("../../examples/*.hcl") // the pattern is sound
	for _, path := range examples {
		text, err := os.ReadFile(path)
		assert.NoError(f, err)
		f.Add(text)
	}
	f.Add([]byte(`{"Job": {"ID": "j", "TaskGroups": [{"Name": "g", "Count": 2, "Tasks": [{"Name": "t", "Config": {"a": [1]}}]}]}}`))
	f.Add([]byte(`{"ID": "j", "TaskGroups": [null, {"Networks": [null], "Tasks": [null, {"Resources": {"Networks": [null]}}]}]}`))
	f.Add([]byte(`
variable "n" {
  type    = list(number)
  default = [1, 2]
}
locals { m = { for i in range(3) : format("k%03d", i) => regex_replace(upper("a${i}"), "A+", "b") } }
job "j" {
  meta = merge(local.m, yamldecode("a: b"), jsondecode("{}"))
  dynamic "group" {
    for_each = setproduct(var.n, ["a"])
    labels   = [join("-", group.value)]
    content {
      task "t" {
        config { args = ["%{ for n in var.n }${n * 1e3}%{ endfor }", "${attr.cpu.arch}"] }
      }
    }
  }
}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		fuzztest.Bounded(func() {
			job, err := Parse(Source{Text: text})
			if err != nil {
				return
			}
			if _, err := json.Marshal(job); err != nil || job == nil {
				t.Fatalf("the job %v cannot be sent: %v", job, err)
			}
			job.Canonicalize()
			job.Validate(model.ValidationRules{})
		})
	})
}
