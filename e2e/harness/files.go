//go:build linux

package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// WriteFile makes a file that lasts as long as the test, and returns its path.
func WriteFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// A Gate holds a shell script back until the test opens it.
type Gate string

// NewGate returns a closed gate.
func NewGate(t *testing.T) Gate {
	return Gate(filepath.Join(t.TempDir(), "open"))
}

// Wait is the shell command that ends once the gate is open.
func (g Gate) Wait() string {
	return fmt.Sprintf("until [ -e %s ]; do sleep 0.1; done", g)
}

// Open lets the scripts go on.
func (g Gate) Open(t *testing.T) {
	t.Helper()
	Must(t, os.WriteFile(string(g), nil, 0o600))
}

// TempDir differs from t.TempDir in that its path is short enough for sockets, unprivileged
// tasks can enter it, and the processes and mounts left in it are ended with the test.
func TempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "e2e")
	Must(t, err)
	Must(t, os.Chmod(dir, 0o755))
	t.Cleanup(func() {
		killAll(workingIn(dir))
		for _, point := range slices.Backward(mountsUnder(dir)) {
			_ = syscall.Unmount(point, syscall.MNT_DETACH)
		}
		if left := mountsUnder(dir); len(left) > 0 {
			t.Logf("keeping %s: still mounted: %v", dir, left)
			return
		}
		_ = os.RemoveAll(dir)
	})
	return dir
}

func mountsUnder(dir string) []string {
	table, _ := os.ReadFile("/proc/self/mounts")
	var points []string
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(fields[1], dir+"/") {
			points = append(points, fields[1])
		}
	}
	return points
}

// ReadFile reads a file that must exist.
func ReadFile(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	Must(t, err)
	return string(text)
}

// Peek reads a file that a test waits for. One that is not there yet reads as empty.
func Peek(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return string(text)
}

// Example is the path of a file or folder under examples.
func Example(t *testing.T, path ...string) string {
	t.Helper()
	return filepath.Join(ModuleRoot(t), "examples", filepath.Join(path...))
}
