package logs

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/drivers/logfile"
	"github.com/drover-project/drover/internal/node/allocdir"
)

func newLog(t *testing.T) (Query, func(string)) {
	t.Helper()
	dir := allocdir.Dir(t.TempDir())
	assert.NoError(t, dir.Build())
	return Query{Dir: dir, Task: "t", Stream: "stdout"}, func(text string) {
		w, err := logfile.Open(logfile.Config{AllocRoot: string(dir), Task: "t", Stream: "stdout", MaxFiles: 3, MaxBytes: 4})
		assert.NoError(t, err)
		defer w.Close()
		if _, err := w.Write([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOffsetsSpanTheFilesThatAreKept(t *testing.T) {
	q, write := newLog(t)
	write("gone0123456789")
	for _, tc := range []struct {
		offset  int64
		fromEnd bool
		want    string
	}{{0, false, "0123456789"}, {5, false, "56789"}, {99, false, ""}, {0, true, ""}, {3, true, "789"}, {99, true, "0123456789"}} {
		q.Offset, q.FromEnd = tc.offset, tc.fromEnd
		got := ""
		err := new(Watcher).Read(t.Context(), q, func(c Chunk) error { got += string(c.Data); return nil })
		if err != nil || got != tc.want {
			t.Errorf("%+v: got %q, %v", tc, got, err)
		}
	}
}

func TestAFollowerIsWokenAcrossRotations(t *testing.T) {
	q, write := newLog(t)
	until, pieces, result := make(chan struct{}), make(chan string), make(chan error)
	q.Until = until
	go func() {
		result <- new(Watcher).Read(t.Context(), q, func(c Chunk) error { pieces <- string(c.Data); return nil })
	}()
	for letter := 'a'; letter <= 'z'; letter++ {
		write(string(letter))
		if got := <-pieces; got != string(letter) {
			t.Fatalf("got %q, want %q", got, letter)
		}
	}
	close(until)
	if err := <-result; err != nil {
		t.Error(err)
	}
}

func TestNoSymlinkLeadsOutOfTheAllocation(t *testing.T) {
	q, _ := newLog(t)
	outside := filepath.Join(t.TempDir(), "outside")
	assert.NoError(t, os.WriteFile(outside, []byte("private"), 0o600))
	assert.Need(t, "an account that can make symlinks", os.Symlink(outside, filepath.Join(string(q.Dir), logfile.Dir, "t.stdout.0")))
	if new(Watcher).Read(t.Context(), q, func(c Chunk) error { t.Errorf("read %q", c.Data); return nil }) == nil {
		t.Error("no error")
	}
}
