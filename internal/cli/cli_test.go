package cli

import (
	"encoding/json"
	"flag"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/apiclient"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

// withoutAgent keeps a test from the developer's own cluster and settings.
func withoutAgent(t *testing.T) {
	t.Helper()
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "NOMAD_") || name == "NO_COLOR" {
			t.Setenv(name, "")
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NoError(t, err)
	defer listener.Close()
	t.Setenv("NOMAD_ADDR", "http://"+listener.Addr().String())
}

func run(t *testing.T, want int, stdin string, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if code := Main(append([]string{"/usr/bin/nomad"}, args...), strings.NewReader(stdin), &out, &errs); code != want {
		t.Fatalf("%v: exit code %d, want %d\n%s%s", args, code, want, &out, &errs)
	}
	return out.String(), errs.String()
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("no %q in:\n%s", word, text)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got:\n%+v\nwant:\n%+v", got, want)
	}
}

func TestEveryCommandHasHelpAndAnExampleThatParses(t *testing.T) {
	withoutAgent(t)
	for _, c := range commands {
		words := strings.Fields(c.name)
		help, _ := run(t, 0, "", append(words, "-help")...)
		mentions(t, help, "Usage: nomad "+c.name, "nomad "+c.example)
		for i := 1; i < len(words); i++ {
			if group := strings.Join(words[:i], " "); groups[group] == "" {
				t.Errorf("the group %q has no summary", group)
			}
		}

		found, args := findCommand(strings.Fields(c.example))
		if found != c {
			t.Fatalf("the example of %q runs another command", c.name)
		}
		f, _ := (&session{api: &apiclient.Client{}}).declare(c)
		if err := f.parse(args); err != nil {
			t.Errorf("the example of %q: %v", c.name, err)
		} else if err := c.checkArgs(f, f.Args()); err != nil {
			t.Errorf("the example of %q: %v", c.name, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	withoutAgent(t)
	for _, tc := range []struct {
		line string
		code int
		want string
	}{
		{"jbo", 127, `did you mean "job"`},
		{"job rnu", 1, `did you mean "job run"`},
		{"-address=x status", 127, "flags come after"},
		{"run -detahc x", 1, "did you mean -detach"},
		{"run", 1, "FILE is missing"},
		{"job plan a b", 255, `"b" is one too many`},
		{"run -check-index soon a", 1, "-check-index"},
		{"stop web -purge", 1, `put -purge before "web"`},
		{"stop web --namespace=prod", 1, `put -namespace before "web"`},
		{"plan -bogus x", 255, "no flag -bogus"},
		{"plan absent.hcl", 255, "absent.hcl"},
		{"job dispatch -meta novalue web", 1, "KEY=VALUE"},
		{"job inspect -hcl -json web", 1, "-hcl and -json cannot be used together"},
		{"job explain web -node n1", 1, "no agent answers"},
		{"job status", 1, "nomad agent -dev"},
		{"job status -ui -address unix:///absent", 1, "-ui has no effect"},
		{"ui -address unix:///absent", 1, "a browser needs"},
		{"job status --address localhost:4646", 1, "must be a URL"},
		{"sentinel list", 1, "paid edition"},
		{"eval delete", 1, "ID or filter"},
		{"var get -json -out hcl a", 1, "another format"},
		{"completion tcsh", 1, "bash, zsh or fish"},
		{"acl token create -ttl 7d", 1, `"7d" for flag -ttl: give a number with the unit`},
		{"agent-info -region eu", 1, "-region has no effect"},
		{"monitor -region eu", 1, "add -server-id leader"},
		{"alloc status xyz", 1, "hexadecimal"},
	} {
		_, stderr := run(t, tc.code, "", strings.Fields(tc.line)...)
		mentions(t, stderr, tc.want)
	}
}

func TestMistakesInCallingAnAgentAreNamed(t *testing.T) {
	withoutAgent(t)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/ui") {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = w.Write([]byte("Permission denied: the token lacks it"))
	})
	open, secure := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	defer open.Close()
	defer secure.Close()
	for address, want := range map[string]string{
		open.URL + "/ui": "without a path", "http://" + secure.Listener.Addr().String(): "with https://",
	} {
		_, stderr := run(t, 1, "", "job", "status", "-address", address)
		mentions(t, stderr, want)
	}
	_, stderr := run(t, 1, "", "job", "status", "-address", open.URL, "-token", "weak")
	equal(t, stderr, "Error: Permission denied: the token lacks it (HTTP 403)\n")
}

const jobWithVariable = `
variable "count" { default = 1 }
job "web" {
  group "g" {
    count = var.count
    task "t" {
      driver = "raw_exec"
      config { command = "date" }
    }
  }
}`

func TestRunOutputReadsStandardInputAndVariables(t *testing.T) {
	withoutAgent(t)
	count := func(args ...string) int {
		out, _ := run(t, 0, jobWithVariable, append(append([]string{"run", "-output"}, args...), "-")...)
		var printed api.JobRegisterRequest
		assert.NoError(t, json.Unmarshal([]byte(out), &printed))
		return *printed.Job.TaskGroups[0].Count
	}
	t.Setenv("NOMAD_VAR_count", "2")
	equal(t, count(), 2)
	equal(t, count("-var", "count=3"), 3)
	equal(t, count("--var=count=4"), 4)
	equal(t, count("-hcl2-strict=false", "-var", "other=1"), 2)
	run(t, 1, jobWithVariable, "run", "-output", "-var", "other=1", "-")
	run(t, 1, jobWithVariable, "run", "-output", "-json", "-")
}

func TestOnlyTheJobsOwnVariablesAreSent(t *testing.T) {
	t.Setenv("NOMAD_VAR_count", "2")
	t.Setenv("NOMAD_VAR_coun", "secret")
	t.Setenv("NOMAD_VAR_web", "secret")
	saved := "\ufeff" + strings.ReplaceAll(jobWithVariable, "\n", "\r\n")
	file := &jobFile{s: &session{stdin: strings.NewReader(saved)}, vars: new([]string), varFiles: new([]string)}
	_, source, err := file.read("-")
	assert.NoError(t, err)
	equal(t, source, &model.JobSource{Source: jobWithVariable, Format: "hcl2", VariableFlags: map[string]string{"count": "2"}})
}

func TestValidateWithoutAnAgentChecksLocally(t *testing.T) {
	withoutAgent(t)
	out, _ := run(t, 0, jobWithVariable, "validate", "-")
	mentions(t, out, "checked here", "successful")
	_, stderr := run(t, 1, strings.Replace(jobWithVariable, "command", "comand", 1), "validate", "-")
	mentions(t, stderr, "comand")
}

func TestExamplesAreValidWithoutWarnings(t *testing.T) {
	withoutAgent(t)
	// The ECS example has no defaults for what belongs to an account.
	for name, value := range map[string]string{"task_definition": "web:1", "subnet": "subnet-0abc", "security_group": "sg-0abc"} {
		t.Setenv("NOMAD_VAR_"+name, value)
	}
	files, _ := filepath.Glob("../../examples/*.nomad.hcl")
	if len(files) == 0 {
		t.Fatal("there are no examples")
	}
	for _, flag := range []string{"-short=true", "-short=false", "-connect"} {
		path := filepath.Join(t.TempDir(), "example.hcl")
		run(t, 0, "", "init", flag, path)
		files = append(files, path)
	}
	for _, path := range files {
		_, stderr := run(t, 0, "", "validate", path)
		equal(t, stderr, "")
	}
}

func TestInitNeverOverwrites(t *testing.T) {
	t.Chdir(t.TempDir())
	assert.NoError(t, os.WriteFile("example.nomad.hcl", []byte("mine"), 0o600))
	run(t, 1, "", "job", "init")
	text, _ := os.ReadFile("example.nomad.hcl")
	equal(t, string(text), "mine")
}

func TestPoolFiles(t *testing.T) {
	fromHCL, err := parsePoolHCL("pool.hcl", []byte(examplePoolHCL))
	assert.NoError(t, err)
	fromJSON, err := parsePoolJSON("pool.json", []byte(examplePoolJSON))
	assert.NoError(t, err)
	equal(t, fromHCL, fromJSON)

	tuned, err := parsePoolHCL("pool.hcl", []byte(strings.ReplaceAll(strings.Replace(examplePoolHCL, "# These", "// These", 1), "  # ", "  ")))
	assert.NoError(t, err)
	equal(t, tuned.SchedulerConfiguration, &model.NodePoolScheduling{SchedulerAlgorithm: "spread", MemoryOversubscriptionEnabled: new(true)})

	for text, want := range map[string]string{
		"":                                   "one block",
		`node_pool "a" { descrxtion = "" }`:  `"description"`,
		`node_pool "a" { description = [] }`: "pool.hcl:1",
	} {
		if _, err := parsePoolHCL("pool.hcl", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", text, err, want)
		}
	}
}

func TestAgentFlagsWinOverFiles(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "agent.hcl")
	assert.NoError(t, os.WriteFile(path, []byte("datacenter = \"file\"\nregion = \"file\"\nclient { meta { a = \"file\", b = \"file\" } }"), 0o600))
	f := flags{flag.NewFlagSet("agent", flag.ContinueOnError), &session{}}
	settings := declareAgentFlags(f)
	assert.NoError(t, f.parse([]string{"-dev", "-dc", "flag", "-config", path, "-meta", "a=flag", "-data-dir", dir, "-consul-token", "secret", "-eventlog"}))
	cfg, err := settings.load()
	assert.NoError(t, err)
	equal(t, []string{cfg.Datacenter, cfg.Region}, []string{"flag", "file"})
	equal(t, cfg.Client.Meta, map[string]string{"a": "flag", "b": "file"})
	equal(t, cfg.Consul.Token, "secret")
	equal(t, cfg.Warnings, []string{"-eventlog has no effect in Drover"})

	assert.NoError(t, f.parse([]string{"-dev-connect"}))
	if cfg, err := settings.load(); err != nil || cfg.Client.NetworkInterface != "" || cfg.BindAddr != "127.0.0.1" {
		t.Errorf("-dev-connect must move tasks off loopback, and leave the API there: %v", err)
	}

	assert.NoError(t, f.parse([]string{"-acl-enabled"}))
	if cfg, err := settings.load(); err != nil || !cfg.ACL.Enabled {
		t.Errorf("-acl-enabled did not turn ACLs on: %v", err)
	}
}
