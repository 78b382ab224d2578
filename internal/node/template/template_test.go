//go:build unix

package template

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/consul-template/dependency"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/node/allocdir"
	"github.com/drover-project/drover/internal/node/taskenv"
)

// rig is the folders of a task "t", beside a folder "outside" that holds a file "secret".
type rig struct {
	Input
	t        *testing.T
	outside  string
	waiting  chan string
	rendered chan Result
}

func newRig(t *testing.T, templates ...*model.Template) *rig {
	dir := allocdir.Dir(filepath.Join(t.TempDir(), "a"))
	assert.NoError(t, dir.Build())
	assert.NoError(t, dir.BuildTask("t"))
	assert.NoError(t, dir.BuildTask("other"))
	task := &model.Task{Name: "t", Templates: templates, Env: map[string]string{"GREETING": "hi"}}
	job := &model.Job{ID: "j", TaskGroups: []*model.TaskGroup{{Name: "g", Tasks: []*model.Task{task}}}}
	job.Canonicalize()
	env := taskenv.Build(taskenv.Input{Node: &model.Node{}, Alloc: &model.Allocation{Group: "g"}, Job: job, Task: task, Dirs: dir.Task("t")})
	r := &rig{t: t, outside: t.TempDir(), waiting: make(chan string, 100), rendered: make(chan Result, 100)}
	r.Input = Input{
		Templates: templates, Settings: &config.Default().Client.Template, Namespace: "shop", Files: allocdir.TaskFiles{Dir: dir, Task: "t"}, Env: env, HostEnv: env,
		Waiting: func(message string) { r.waiting <- message }, Rendered: func(result Result) { r.rendered <- result },
	}
	assert.NoError(t, os.WriteFile(filepath.Join(r.outside, "secret"), []byte("hunter2"), 0o600))
	return r
}

func block(data string) *model.Template {
	return &model.Template{EmbeddedTmpl: data, DestPath: "local/out"}
}

func (r *rig) path(name string) string { return filepath.Join(r.Files.Dir.Task("t").Task, name) }
func (r *rig) put(name, text string) {
	assert.NoError(r.t, os.WriteFile(r.path(name), []byte(text), 0o644))
}

func (r *rig) read(name string) string {
	text, err := os.ReadFile(r.path(name))
	assert.NoError(r.t, err)
	return string(text)
}

// first runs the templates until they are rendered or one fails.
func (r *rig) first() error {
	ctx, cancel := context.WithTimeout(r.t.Context(), assert.Patience)
	defer cancel()
	in := r.Input
	in.Rendered = func(result Result) {
		r.rendered <- result
		cancel()
	}
	err := Run(ctx, in)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) { // Run takes that for a stop
		r.t.Fatal("the templates were neither rendered nor refused")
	}
	return err
}

func (r *rig) start() {
	var running sync.WaitGroup
	running.Go(func() { assert.Equal(r.t, "Run's error", Run(r.t.Context(), r.Input), nil) })
	r.t.Cleanup(running.Wait)
}

func TestFunctions(t *testing.T) {
	t.Setenv("AGENT_ONLY", "hunter2")
	for data, want := range map[string]string{
		`{{ env "GREETING" | sprig_upper }}`:                                             "HI",
		`{{ env "AGENT_ONLY" }}|{{ envOrDefault "AGENT_ONLY" "none" }}`:                  "|none",
		`{{ range loop 2 }}{{ . }}{{ end }}{{ range loop "5" 7 }}{{ add . 1 }}{{ end }}`: "0167",
		`{{ file "local/in" }} {{ file "/local/in" }}`:                                   "in in",
		`{{ file (print (env "NOMAD_ALLOC_DIR") "/in") }} {{ file "/alloc/in" }}`:        "shared shared",
	} {
		r := newRig(t, block(data))
		r.put("local/in", "in")
		r.put("../alloc/in", "shared")
		assert.NoError(t, r.first())
		assert.Equal(t, data, r.read("local/out"), want)
	}
	for data, want := range map[string]string{
		`{{ mustEnv "AGENT_ONLY" }}`:           "AGENT_ONLY is empty",
		`{{ plugin "true" }}`:                  "function_denylist",
		`{{ range loop 9999999999 }}{{ end }}`: "limit of 1000000 steps",
		"\n{{ nope }}":                         `local/out: parse: template: :2: function "nope" not defined`,
		`{{ sprig_repeat 40000000 "x" }}`:      "limit of 32 MiB",
	} {
		assert.ErrorContains(t, newRig(t, block(data)).first(), want)
	}
}

func TestTemplatesStayInTheTasksFolders(t *testing.T) {
	for name, template := range map[string]model.Template{
		"reading by the host's path":      {EmbeddedTmpl: `{{ file "OUTSIDE/secret" }}`, DestPath: "local/out"},
		"reading another task's file":     {EmbeddedTmpl: `{{ file "../other/secrets/x" }}`, DestPath: "local/out"},
		"reading through a link":          {EmbeddedTmpl: `{{ file "local/link/secret" }}`, DestPath: "local/out"},
		"reading a pipe":                  {EmbeddedTmpl: `{{ file "local/pipe" }}`, DestPath: "local/out"},
		"a source on the host":            {SourcePath: "OUTSIDE/secret", DestPath: "local/out"},
		"a source through a link":         {SourcePath: "local/out", DestPath: "local/x"},
		"writing through a link":          {EmbeddedTmpl: "x", DestPath: "local/link/new"},
		"writing to another task":         {EmbeddedTmpl: "x", DestPath: "local/sibling/new"},
		"writing above, by interpolation": {EmbeddedTmpl: "x", DestPath: "${NOMAD_ALLOC_DIR}/../other/new"},
		"writeToFile through a link":      {EmbeddedTmpl: `{{ writeToFile "local/link/new" "" "" "0644" "x" }}`, DestPath: "local/x"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, &template)
			r.Settings.FunctionDenylist = nil
			template.EmbeddedTmpl = strings.ReplaceAll(template.EmbeddedTmpl, "OUTSIDE", r.outside)
			template.SourcePath = strings.ReplaceAll(template.SourcePath, "OUTSIDE", r.outside)
			assert.NoError(t, os.Symlink(r.outside, r.path("local/link")))
			assert.NoError(t, os.Symlink(r.outside+"/secret", r.path("local/out")))
			assert.NoError(t, os.Symlink("../../other", r.path("local/sibling")))
			assert.NoError(t, syscall.Mkfifo(r.path("local/pipe"), 0o644))
			if err := r.first(); err == nil || !strings.Contains(err.Error(), "escapes") && !strings.Contains(err.Error(), "not a regular file") {
				t.Errorf("got %v, want a refusal", err)
			}
			entries, err := os.ReadDir(r.outside)
			assert.NoError(t, err)
			assert.Equal(t, "files outside", len(entries), 1)
		})
	}

	t.Run("a link at the destination is replaced, and setuid is dropped", func(t *testing.T) {
		r := newRig(t, &model.Template{EmbeddedTmpl: "x", DestPath: "local/out", Perms: "4755"})
		assert.NoError(t, os.Symlink(r.outside+"/secret", r.path("local/out")))
		assert.NoError(t, r.first())
		info, err := os.Lstat(r.path("local/out"))
		assert.NoError(t, err)
		assert.Equal(t, "mode", info.Mode(), 0o755)
		secret, _ := os.ReadFile(r.outside + "/secret")
		assert.Equal(t, "the file outside", string(secret), "hunter2")
	})

	t.Run("disable_file_sandbox lets them read the host", func(t *testing.T) {
		r := newRig(t, block("x"))
		r.Templates[0].EmbeddedTmpl, r.Settings.DisableFileSandbox = fmt.Sprintf(`{{ file "%s/secret" }}`, r.outside), true
		assert.NoError(t, r.first())
		assert.Equal(t, "result", r.read("local/out"), "hunter2")
	})
}

func TestAnEnvFileAsPeopleSaveIt(t *testing.T) {
	r := newRig(t, &model.Template{SourcePath: "local/in", DestPath: "secrets/env", Envvars: true})
	r.put("local/in", "\ufeff# note\r\nA=é\r\n\texport B = \"two\\nlines\"\r\nC={{ env \"GREETING\" }}\r\n")
	assert.NoError(t, r.first())
	assert.Equal(t, "env", assert.Receive(t, r.rendered).Env, map[string]string{"A": "é", "B": "two\nlines", "C": "hi"})

	r.put("local/in", "A=1\nhunter2\n")
	err := r.first()
	assert.ErrorContains(t, err, "line 2")
	assert.Equal(t, "the error quotes the line", strings.Contains(err.Error(), "hunter2"), false)
}

func TestAChangeWaitsForItsDataToSettle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		template, once := block(`{{ file "local/in" }}`), &model.Template{EmbeddedTmpl: `{{ file "local/in" }}`, DestPath: "local/once", Once: true}
		template.Wait = &model.TemplateWait{Min: new(5 * time.Second), Max: new(20 * time.Second)}
		r := newRig(t, once, template)
		r.start()
		assert.Equal(t, "message", assert.Receive(t, r.waiting), "Missing: file(local/in)")
		after := func(wait time.Duration) string {
			time.Sleep(wait)
			synctest.Wait()
			return r.read("local/out")
		}
		r.put("local/in", "x")
		assert.Equal(t, "the first result, at once", after(filePollInterval), "x")
		assert.Equal(t, "changed", assert.Receive(t, r.rendered).Changed, nil)

		r.put("local/in", "xx")
		assert.Equal(t, "before min", after(4*time.Second), "x")
		assert.Equal(t, "after min", after(3*time.Second), "xx")
		assert.Equal(t, "changed", assert.Receive(t, r.rendered).Changed, []int{1})

		for i := range 7 {
			assert.Equal(t, "while it keeps changing", r.read("local/out"), "xx")
			r.put("local/in", strings.Repeat("y", i+3))
			after(3 * time.Second)
		}
		assert.Equal(t, "after max", r.read("local/out"), "yyyyyyyyy")
		assert.Equal(t, "the template with once", r.read("local/once"), "x")
	})
}

func TestWaitIsBoundedByTheNode(t *testing.T) {
	settings := &config.Template{Wait: config.Wait{Min: 1, Max: 99}, WaitBounds: config.Wait{Min: 2, Max: 20}}
	wait := func(least, most time.Duration) config.Wait {
		return waitFor(&model.TemplateWait{Min: &least, Max: &most}, settings)
	}
	assert.Equal(t, "the node's", waitFor(nil, settings), settings.Wait)
	assert.Equal(t, "within", wait(3, 9), config.Wait{Min: 3, Max: 9})
	assert.Equal(t, "outside", wait(0, 50), config.Wait{Min: 2, Max: 20})
	assert.Equal(t, "min alone", waitFor(&model.TemplateWait{Min: new(time.Duration(4))}, settings), config.Wait{Min: 4, Max: 16})
}

func TestResumingChangesOnlyFilesWhoseDataHas(t *testing.T) {
	r := newRig(t, &model.Template{EmbeddedTmpl: `AT={{ timestamp "unix" }}`, DestPath: "local/env", Envvars: true}, block(`{{ file "local/in" }}`))
	r.Resume = true
	r.put("local/env", "AT=1")
	r.put("local/out", "old")
	r.put("local/in", "new")
	assert.NoError(t, r.first())
	assert.Equal(t, "result", assert.Receive(t, r.rendered), Result{Env: map[string]string{"AT": "1"}, Changed: []int{1}})
	assert.Equal(t, "file", r.read("local/out"), "new")
}

func TestWithNoSourceNothingIsDialled(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Error("asked for", r.URL) }))
	defer server.Close()
	for _, name := range []string{"NOMAD_ADDR", "CONSUL_HTTP_ADDR", "VAULT_ADDR"} {
		t.Setenv(name, server.URL)
	}
	r := newRig(t, block(`{{ key "a" }}{{ with secret "b" }}{{ end }}{{ with nomadVar "c/d" }}{{ end }}`))
	r.start()
	assert.Equal(t, "message", assert.Receive(t, r.waiting), "Missing: kv.block(a), nomad.var.block(c/d@shop.global), vault.read(b) "+
		"(this node has no source of variables and services; this task has no Consul to ask; this task has no Vault to ask)")
}

func TestASourceIsWatched(t *testing.T) {
	colors, done := make(chan string), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		index, _ := strconv.Atoi(r.FormValue("index"))
		w.Header().Set("X-Nomad-Index", strconv.Itoa(index+1))
		w.Header().Set("X-Nomad-LastContact", "0")
		if r.URL.Path != "/v1/var/paint" || r.FormValue("namespace") != "shop" || r.Header.Get("X-Nomad-Token") != "own" {
			http.Error(w, "Permission denied", http.StatusForbidden)
			return
		}
		select {
		case color := <-colors:
			fmt.Fprintf(w, `{"Path":"paint","Items":{"color":%q}}`, color)
		case <-done:
		}
	}))
	t.Cleanup(server.Close)
	t.Cleanup(func() { close(done) })
	watching := func(path string) *rig {
		r := newRig(t, block(`{{ with nomadVar "`+path+`" }}{{ .color }}{{ end }}`))
		r.Sources.Nomad, r.Settings.Wait = &dependency.CreateNomadClientInput{Address: server.URL, Token: "own"}, config.Wait{}
		return r
	}

	r := watching("paint")
	r.start()
	assert.Equal(t, "message", assert.Receive(t, r.waiting), "Missing: nomad.var.block(paint@shop.global)")
	for _, color := range []string{"red", "blue"} {
		colors <- color
		assert.Receive(t, r.rendered)
		assert.Equal(t, "file", r.read("local/out"), color)
	}

	r = watching("forbidden")
	r.Settings.NomadRetry = config.Retry{Attempts: 2, Backoff: time.Millisecond}
	assert.ErrorContains(t, r.first(), "Permission denied")
}
