package logfile

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

func newConfig(t *testing.T) (Config, string) {
	t.Helper()
	config := Config{AllocRoot: t.TempDir(), Task: "t", Stream: "stdout", MaxFiles: 3, MaxBytes: 8}
	dir := filepath.Join(config.AllocRoot, Dir)
	assert.NoError(t, os.MkdirAll(dir, 0o755))
	return config, dir
}

func TestFilesAreBoundedAndContinuedByTheNextRun(t *testing.T) {
	config, dir := newConfig(t)
	for _, run := range []string{"a\n", "one\ntwo\nsix\n0123456789", "!"} {
		w, err := Open(config)
		assert.NoError(t, err)
		if n, err := w.Write([]byte(run)); err != nil || n != len(run) {
			t.Fatal(n, err)
		}
		_ = w.Close()
	}
	got := map[string]string{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		got[entry.Name()] = string(text)
	}
	if want := map[string]string{"t.stdout.1": "two\nsix\n", "t.stdout.2": "01234567", "t.stdout.3": "89!"}; !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoSymlinkLeadsOutOfTheAllocation(t *testing.T) {
	config, dir := newConfig(t)
	assert.Need(t, "an account that can make symlinks", os.Symlink(filepath.Join(t.TempDir(), "outside"), filepath.Join(dir, "t.stdout.0")))
	if _, err := Open(config); err == nil {
		t.Error("the link was followed")
	}
}
