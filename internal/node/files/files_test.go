//go:build unix

package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/node/allocdir"
	"github.com/drover-project/drover/internal/node/logs"
)

func folder(t *testing.T, contents map[string]string) allocdir.Dir {
	dir := filepath.Join(t.TempDir(), "id")
	for name, text := range contents {
		assert.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		assert.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return allocdir.Dir(dir)
}

func TestAPathIsJudgedByWhereItLeads(t *testing.T) {
	dir := folder(t, map[string]string{
		"t/local/café": "open", "t/local/secrets/f": "open", "alloc/secrets/f": "open", "t/secrets/key": "hidden", "../host": "hidden",
	})
	at := func(name string) string { return filepath.Join(string(dir), name) }
	for link, target := range map[string]string{
		"near": "café", "absolute": at("t/local/café"), "key": "../secrets/key", "vault": "../secrets",
		"out": "../../../host", "host": at("../host"), "nowhere": at("../absent"), "loop": "loop",
	} {
		assert.NoError(t, os.Symlink(target, at("t/local/"+link)))
	}
	assert.NoError(t, syscall.Mkfifo(at("t/local/fifo"), 0o644))

	for name, want := range map[string]error{
		"t/local/café": nil, "/t//local/./café": nil, "t/local/near": nil, "t/local/absolute": nil, "t/local/secrets/f": nil, "alloc/secrets/f": nil,
		"t/secrets/key": ErrForbidden, "t/secrets/absent": ErrForbidden, "t/local/../secrets/key": ErrForbidden, "../id/t/secrets/key": ErrForbidden,
		"t/local/key": ErrForbidden, "t/local/vault/key": ErrForbidden, "t/local/vault/absent": ErrForbidden,
		"../host": ErrForbidden, "t/local/out": ErrForbidden, "t/local/host": ErrForbidden, "t/local/nowhere": ErrForbidden,
		"absent": ErrNotFound, "t/local/café/below": ErrNotFound, "t/local/loop": ErrNotFound, "a\x00b": ErrNotFound, strings.Repeat("x", 5000): ErrNotFound,
		"t/local": ErrUnfit, "t/local/fifo": ErrUnfit,
	} {
		file, err := Open(dir, name)
		if !errors.Is(err, want) {
			t.Errorf("opening %.40q: got %v, want %v", name, err, want)
		}
		if err == nil {
			if text, _ := io.ReadAll(file); string(text) != "open" {
				t.Errorf("%q holds %q", name, text)
			}
			assert.NoError(t, file.Close())
		} else if strings.Contains(err.Error(), string(dir)) {
			t.Errorf("the error shows the host's path: %v", err)
		}
		if _, err := Stat(dir, name); !errors.Is(want, ErrUnfit) && !errors.Is(err, want) {
			t.Errorf("describing %.40q: got %v, want %v", name, err, want)
		}
	}
	for name, want := range map[string]error{"": nil, "t": nil, "t/secrets": ErrForbidden, "t/local/vault": ErrForbidden, "..": ErrForbidden, "t/local/fifo": ErrUnfit} {
		if _, err := List(dir, name); !errors.Is(err, want) {
			t.Errorf("listing %q: got %v, want %v", name, err, want)
		}
	}
}

func TestAFileIsFollowedUntilItIsDeleted(t *testing.T) {
	dir := folder(t, map[string]string{"t/local/f": "0123456789"})
	path := filepath.Join(string(dir), "t/local/f")
	stream, err := OpenStream(dir, "t/local/f", 3, true)
	assert.NoError(t, err)
	defer stream.Close()
	frames, done := make(chan string, 16), make(chan error, 1)
	go func() {
		done <- stream.Follow(t.Context(), new(logs.Watcher), func(frame api.StreamFrame) error {
			frames <- string(frame.Data) + frame.FileEvent
			return nil
		})
	}()
	expect := func(want string) {
		t.Helper()
		if got := assert.Receive(t, frames); got != want {
			t.Fatalf("got the frame %q, want %q", got, want)
		}
	}
	expect("789")
	assert.NoError(t, os.Truncate(path, 0))
	expect(api.FileTruncated)
	assert.NoError(t, os.WriteFile(path, []byte("new"), 0o644))
	expect("new")
	assert.NoError(t, os.Remove(path))
	expect(api.FileDeleted)
	assert.NoError(t, <-done)
}
