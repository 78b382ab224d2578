package jobspec

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

func mustParse(t *testing.T, source Source) *model.Job {
	t.Helper()
	job, err := Parse(source)
	assert.NoError(t, err)
	return job
}

// lines lets a test write a block on one line, with "; " between its items.
func lines(text string) []byte {
	return []byte(strings.NewReplacer("; ", "\n", "{ ", "{\n", " }", "\n}").Replace(text))
}

func inTask(body string) []byte { return lines(`job "j" { group "g" { task "t" { ` + body + ` } } }`) }

func refused(t *testing.T, source Source, causes ...string) {
	t.Helper()
	_, err := Parse(source)
	for _, cause := range causes {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}

const shop = `
variable "tiers" {
  type    = map(number)
  default = { api = 3, web = 2 }
}
locals {
  greeting = "${local.word} café"
  word     = upper("hello")
}
job shop {
  constraint { distinct_hosts = true }
  constraint {
    attribute = attr.kernel.version
    version   = ">= 5"
  }
  vault { role = "all" }
  dynamic "group" {
    for_each = var.tiers
    iterator = tier
    labels   = [tier.key]
    content {
      count = tier.value
      network {
        port "http" {}
        port "admin" { static = "81" }
      }
      task "t" {
        kill_timeout = "1m30s"
        env          = { N = tier.value, my-key = true }
        identity { env = true }
        template {
          data = <<-EOT
            ${local.greeting}
              $${HOME} ${ NOMAD_PORT_http } ${attr["driver.docker"]} ${meta.a-b}
          EOT
        }
      }
    }
  }
  task "alone" {
    vault { role = "own" }
  }
}
`

func TestParse(t *testing.T) {
	job := mustParse(t, Source{Text: []byte(shop)})
	assert.Equal(t, "name", job.ID+" "+job.Name, "shop shop")
	assert.Equal(t, "priority", job.Priority, nil)
	assert.Equal(t, "constraints", job.Constraints, []*model.Constraint{
		{Operand: "distinct_hosts", RTarget: "true"}, {LTarget: "${attr.kernel.version}", Operand: "version", RTarget: ">= 5"},
	})
	assert.Equal(t, "groups", len(job.TaskGroups), 3)
	assert.Equal(t, "own vault", job.Group("alone").Task("alone").Vault.Role, "own")

	group := job.Group("api")
	task := group.Task("t")
	assert.Equal(t, "count", *group.Count, 3)
	assert.Equal(t, "network", *group.Networks[0], model.Network{
		ReservedPorts: []model.Port{{Label: "admin", Value: 81}}, DynamicPorts: []model.Port{{Label: "http"}},
	})
	assert.Equal(t, "inherited vault", task.Vault.Role, "all")
	assert.Equal(t, "kill timeout", *task.KillTimeout, 90*time.Second)
	assert.Equal(t, "env", task.Env, map[string]string{"N": "3", "my-key": "true"})
	assert.Equal(t, "default identity", task.Identity, &model.Identity{Env: true})
	assert.Equal(t, "template", task.Templates[0].EmbeddedTmpl, "HELLO café\n  ${HOME} ${ NOMAD_PORT_http } ${attr[\"driver.docker\"]} ${meta.a-b}\n")
}

func TestATaskGetsTheSecretsOfItsGroupAndItsJob(t *testing.T) {
	job := mustParse(t, Source{Text: []byte(`job "j" {
  secret "job" {}
  group "g" {
    secret "group" {}
    task "t" {
      secret "task" {}
    }
  }
  task "alone" {}
}`)})
	assert.Equal(t, "in the group", job.Group("g").Task("t").Secrets, []*model.Secret{{Name: "task"}, {Name: "group"}, {Name: "job"}})
	assert.Equal(t, "outside it", job.Group("alone").Task("alone").Secrets, []*model.Secret{{Name: "job"}})
}

func TestEveryFormOfAFileGivesTheSameJob(t *testing.T) {
	want := mustParse(t, Source{Text: []byte(shop)})
	bare, err := json.MarshalIndent(want, "", "\t")
	assert.NoError(t, err)
	for _, text := range []string{shop, string(bare), `{"Job": ` + string(bare) + "}"} {
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
			assert.Equal(t, saved[:12], mustParse(t, Source{Text: []byte(saved)}), want)
		}
	}
}

func TestConfigTakesNomadsShape(t *testing.T) {
	for body, want := range map[string]string{
		`a = 12345678901234567890; b = 1.50; c = "<&>"; d = null`: `{"a":12345678901234567890,"b":1.5,"c":"<&>"}`,
		`a = {b = {c = 1}}; d = merge({e = []})`:                  `{"a":[{"b":{"c":1}}],"d":{"e":[]}}`,
		`a { b = 1 }; a { c { d = 2 } }`:                          `{"a":[{"b":1},{"c":[{"d":2}]}]}`,
		`a "x" "y" { b = NOMAD_TASK_DIR }`:                        `{"a":[{"x":[{"y":[{"b":"${NOMAD_TASK_DIR}"}]}]}]}`,
	} {
		job := mustParse(t, Source{Text: inTask("config { " + body + " }")})
		assert.Equal(t, body, string(job.TaskGroups[0].Tasks[0].Config), want)
	}
}

func TestVariables(t *testing.T) {
	text := lines(`variable "a" { default = "default" }; variable "b" { default = "default" }; variable "c" {}
variables { d = "default"; list = ["x"] }
variable "n" { type = number; default = 1; validation { condition = var.n < 9; error_message = "Keep it small." } }
variable "o" { type = object({k = optional(number, 7)}); default = {} }
job "j" { meta { all = join(",", concat([var.a, var.b, var.c, var.d, var.n + 1, var.o.k], var.list)) } }`)
	job := mustParse(t, Source{
		Text:     text,
		Env:      []string{"NOMAD_VAR_b=env", "NOMAD_VAR_c=env", "NOMAD_VAR_other=1", "a=no"},
		VarFiles: []File{{"1.hcl", []byte("c = \"file\"\r\nd = \"file\"")}, {"2.json", []byte(`{"n": 4}`)}},
		Vars:     []string{"d=[k=v]", `list=["y", "z"]`},
	})
	assert.Equal(t, "values", job.Meta["all"], "default,env,file,[k=v],5,7,y,z")

	refused(t, Source{Text: text}, `Variable "c" has no value`)
	refused(t, Source{Text: text, Vars: []string{"c=", "n=10"}}, "Keep it small.")
	refused(t, Source{Text: text, Vars: []string{"c", "n=many", "lsit=[]"}}, "NAME=VALUE", "number is required", `Did you mean "list"`)
	stray := Source{Text: text, Vars: []string{"c="}, VarFiles: []File{{"v.hcl", []byte("\nstray = 1")}}}
	refused(t, stray, "v.hcl:2:1: Undefined variable")
	stray.Lenient = true
	mustParse(t, stray)
}

func TestAllMistakesAreShownWithTheirPlace(t *testing.T) {
	_, err := Parse(Source{Name: "web.hcl", Text: []byte("job \"j\" {\n\tprioirty = 1\n\tgroup \"g\" {\n\t\tcount = \"many\"\n\t}\n}\n")})
	assert.Equal(t, "error", fmt.Sprint(err), `web.hcl:2:2: Unsupported argument
  2 |  prioirty = 1
    |  ^^^^^^^^
  An argument named "prioirty" is not expected in this job block. Did you mean "priority"?

web.hcl:4:11: Unsuitable value type
  4 |   count = "many"
    |           ^^^^^^
  Unsuitable value for count: a number is required.`)
}

func TestMistakes(t *testing.T) {
	for cause, text := range map[string][]byte{
		"Unclosed configuration block":      []byte(`job "a" {`),
		"Space after a heredoc":             inTask("user = <<E \n'a'\nE"),
		"Missing job block":                 nil,
		"Duplicate job block":               lines(`job "a" {}; job "b" {}`),
		"Missing name for group":            lines(`job "a" { group {} }`),
		`Did you mean "template"`:           inTask(`templat {}`),
		"It is a block":                     inTask(`resources = {}`),
		"It is an argument":                 inTask(`driver {}`),
		"Duplicate env block":               inTask(`env = {}; env {}`),
		"Duplicate logs block":              inTask(`dynamic "logs" { for_each = [1, 2]; content {} }`),
		"a duration is required":            inTask(`kill_timeout = "5"`),
		"whole number":                      inTask(`resources { cpu = 1.5 }`),
		"null value is not allowed":         inTask(`env { A = null }`),
		"a list such as":                    lines(`job "a" { datacenters = "dc1" }`),
		"Two operators":                     inTask(`constraint { regexp = "a"; version = "1" }`),
		"Invalid dynamic for_each":          inTask(`dynamic "service" { for_each = 3; content {} }`),
		`no function named "shout"`:         inTask(`user = shout("x")`),
		"workload identity":                 lines(`job "a" { vault_token = "x" }`),
		"Cycle in locals":                   lines(`locals { a = local.b; b = local.a }; job "j" {}`),
		`"namee". Did you mean "name"`:      lines(`locals { a = local.namee; name = 1 }; job "j" {}`),
		`no variable named "x"`:             inTask(`user = var.x`),
		"input.hcl:2:7: Invalid JSON":       []byte("{\"ID\":\n  \"a\",, }"),
		"Priority must be int":              []byte(`{"Job": {"Priority": "high"}}`),
		"Missing job ID":                    []byte(`{"job": {"web": {}}}`),
		"UTF-16":                            []byte("\xff\xfej\x00"),
		`There is another named "v"`:        lines(`job "a" { group "g" { volume "v" {}; volume "v" {} } }`),
		`scaling block is named "cpu" or "`: inTask(`scaling "disk" {}`),
	} {
		t.Run(cause, func(t *testing.T) { refused(t, Source{Text: text}, cause) })
	}
}

// TestEveryFieldOfTheAPIClientIsAccepted writes each field that the client's job
// has a name for into a job file, and looks for it in the JSON that comes out.
func TestEveryFieldOfTheAPIClientIsAccepted(t *testing.T) {
	text, err := json.Marshal(mustParse(t, Source{Text: []byte(`job "j" {` + everyField(reflect.TypeFor[api.Job]()) + "}")}))
	assert.NoError(t, err)
	var job api.Job
	assert.NoError(t, json.Unmarshal(text, &job))
	checkFilled(t, "Job", reflect.ValueOf(job))
}

func everyField(typ reflect.Type) string {
	var body strings.Builder
	for field := range typ.Fields() {
		name, kind, _ := strings.Cut(field.Tag.Get("hcl"), ",")
		if name == "" || kind == "label" {
			continue
		}
		inner := structOf(field.Type)
		if inner == nil {
			fmt.Fprintf(&body, "\n%s = %s\n", name, sampleValue(field.Type))
			continue
		}
		label := ""
		if inner.NumField() > 0 && strings.HasSuffix(inner.Field(0).Tag.Get("hcl"), ",label") || field.Name == "ScalingPolicies" {
			label = `"cpu"`
		}
		fmt.Fprintf(&body, "\n%s %s {%s}\n", name, label, everyField(inner))
	}
	return body.String()
}

func sampleValue(typ reflect.Type) string {
	switch typ.Kind() {
	case reflect.Pointer:
		return sampleValue(typ.Elem())
	case reflect.Slice:
		return "[" + sampleValue(typ.Elem()) + "]"
	case reflect.Map:
		return "{k = " + sampleValue(typ.Elem()) + "}"
	case reflect.Bool:
		return "true"
	default:
		return "1"
	}
}

func checkFilled(t *testing.T, path string, value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		checkFilled(t, path, value.Elem())
	case reflect.Slice, reflect.Map:
		for _, item := range value.Seq2() {
			checkFilled(t, path, item)
		}
	case reflect.Struct:
		for field, part := range value.Fields() {
			// The sample's ports all have a number, so none is dynamic.
			if field.Tag.Get("hcl") != "" && field.Name != "DynamicPorts" && part.IsZero() {
				t.Errorf("%s.%s was lost", path, field.Name)
			}
			checkFilled(t, path+"."+field.Name, part)
		}
	}
}
