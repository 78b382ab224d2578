package rawexec

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
)

// output runs a task to its end and returns what it printed.
func output(t *testing.T, plugin, config, user string) (string, error) {
	t.Helper()
	root := t.TempDir()
	dirs := driver.Dirs{Root: root, Task: root + "/t", Local: root + "/t/local"}
	for _, dir := range []string{root + "/alloc/logs", dirs.Local} {
		assert.NoError(t, os.MkdirAll(dir, 0o755))
	}
	assert.NoError(t, os.WriteFile(dirs.Local+"/own.sh", []byte("#!/bin/sh\necho own\n"), 0o644))
	d, err := Plugin().New(driver.Setup{Config: []byte(plugin)})
	if err != nil {
		return "", err
	}
	task, err := d.Start(t.Context(), &driver.TaskSpec{
		ID: rand.Text(), Name: "t", Config: []byte(config), User: user, Dirs: dirs, StateDir: t.TempDir(),
		Env:  map[string]string{"AWS_KEY": "1", "TOKEN": "2", "KEPT": "3"},
		Logs: driver.Logs{MaxFiles: 1, MaxFileBytes: 1 << 20},
	})
	if err != nil {
		return "", err
	}
	if _, err := task.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	assert.NoError(t, task.Destroy(t.Context()))
	text, err := os.ReadFile(filepath.Join(root, "alloc/logs/t.stdout.0"))
	return strings.TrimSpace(string(text)), err
}

const enabled = `{"enabled":true}`

func TestConfigTakesEffect(t *testing.T) {
	for _, tc := range []struct{ plugin, config, want string }{
		{enabled, `{"command":"echo","args":["a b",1]}`, "a b 1"},
		{enabled, `{"command":"own.sh"}`, "own"},
		{enabled, `{"command":"local/own.sh"}`, "own"},
		{enabled, `{"command":"pwd","work_dir":"/"}`, "/"},
		{enabled, `{"command":"cat","args":["/proc/self/oom_score_adj"],"oom_score_adj":1000}`, "1000"},
		{`{"enabled":true,"denied_envvars":["AWS_*"]}`, `{"command":"env","denied_envvars":["TOKEN"]}`, "KEPT=3"},
	} {
		if got, err := output(t, tc.plugin, tc.config, ""); err != nil || got != tc.want {
			t.Errorf("%s: got %q, %v; want %q", tc.config, got, err, tc.want)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for _, tc := range []struct{ plugin, config, user, want string }{
		{``, `{"command":"true"}`, "", "disabled"},
		{enabled, `{"command":"no-such-program"}`, "", "no-such-program"},
		{enabled, `{"command":"echo hello"}`, "", "any arguments belong in args"},
		{enabled, `{"command":"true"}`, "no-such-user", "no-such-user"},
		{enabled, `{"command":"true","work_dir":"here"}`, "", "absolute"},
		{enabled, `{"command":"true","oom_score_adj":-1}`, "", "oom_score_adj"},
		{fmt.Sprintf(`{"enabled":true,"denied_host_uids":"%d"}`, os.Geteuid()), `{"command":"true"}`, "", "denied_host_uids"},
		{`{"enabled":true,"denied_host_gids":"0-4294967295"}`, `{"command":"true"}`, "", "denied_host_gids"},
		{`{"denied_host_uids":"9-1"}`, ``, "", "rising range"},
	} {
		if _, err := output(t, tc.plugin, tc.config, tc.user); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s %s: got %v, want a mention of %q", tc.plugin, tc.config, err, tc.want)
		}
	}
}

func TestOnlyRootRunsATaskAsAnotherUser(t *testing.T) {
	got, err := output(t, enabled, `{"command":"id","args":["-un"],"work_dir":"/"}`, "daemon")
	if os.Geteuid() != 0 {
		if err == nil || !strings.Contains(err.Error(), "root") {
			t.Errorf("got %q, %v; want a refusal", got, err)
		}
	} else if err != nil || got != "daemon" {
		t.Errorf("got %q, %v", got, err)
	}
}
