//go:build linux

package harness

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
)

// binaryDir holds the built binary while Main runs.
var binaryDir string

// Main is the TestMain of every package that uses the harness.
func Main(m *testing.M) {
	// The tests mostly wait, so one for each core would leave the machine idle. A -parallel flag still wins.
	_ = flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0))))

	var err error
	if binaryDir, err = os.MkdirTemp("", "drover-e2e"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaryDir)
	m.Run()
}

// Binary is the program under test: the one that $ORCHESTRATOR names, or else
// Drover, built from this module once for the test process.
func Binary(t *testing.T) string {
	t.Helper()
	name := os.Getenv("ORCHESTRATOR")
	if name == "" {
		path, err := build()
		Must(t, err)
		return path
	}
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		t.Fatalf("$ORCHESTRATOR names no program: %v", err)
	}
	return path
}

// ModuleRoot is the folder that holds go.mod.
func ModuleRoot(t *testing.T) string {
	t.Helper()
	root, err := moduleRoot()
	Must(t, err)
	return root
}

func moduleRoot() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			err = errors.New("the tests must run inside the module")
		}
	}
	return "", err
}

var build = sync.OnceValues(func() (string, error) {
	if binaryDir == "" {
		return "", errors.New("the package's TestMain must call harness.Main")
	}
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	// Tasks of other users must be able to run it too.
	if err := errors.Join(statSources(root), os.Chmod(binaryDir, 0o755)); err != nil {
		return "", err
	}
	path := filepath.Join(binaryDir, "drover")
	// Stamping would fail in a clone that belongs to another user. Without the profile, the packages that go test has compiled will do.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-pgo=off", "-o", path, "./cmd/drover")
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building drover: %w\n%s", err, out)
	}
	return path, nil
})

// statSources shows go test that the result depends on the product's files, which
// the tests do not import. Otherwise it would report a cached pass after they change.
func statSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if path != root && entry.IsDir() && entry.Name()[0] == '.' {
			return filepath.SkipDir
		}
		_, err = os.Lstat(path)
		return err
	})
}
