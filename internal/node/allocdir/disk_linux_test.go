package allocdir

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
)

func twoDirs(t *testing.T) (old, next Dir) {
	parent := t.TempDir()
	old, next = Dir(filepath.Join(parent, "old")), Dir(filepath.Join(parent, "next"))
	for _, d := range []Dir{old, next} {
		assert.NoError(t, d.Build())
		assert.NoError(t, d.BuildTask("t"))
		t.Cleanup(func() { assert.NoError(t, d.Remove()) })
	}
	return old, next
}

func (d Dir) at(name string) string { return filepath.Join(string(d), name) }

func (d Dir) wantMissing(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := os.Lstat(d.at(name)); err == nil {
			t.Errorf("%s exists", name)
		}
	}
}

func TestADiskArrivesAsItWas(t *testing.T) {
	for name, carry := range map[string]func(t *testing.T, old, next Dir){
		"moved": func(t *testing.T, old, next Dir) { assert.NoError(t, next.TakeDisk(old, []string{"t"})) },
		"packed": func(t *testing.T, old, next Dir) {
			var archive bytes.Buffer
			assert.NoError(t, old.PackDisk(&archive, []string{"t", "dropped"}))
			assert.NoError(t, next.UnpackDisk(&archive, []string{"t"}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			old, next := twoDirs(t)
			const file = "alloc/data/locked/caf\xe9"
			written := time.Unix(1e9, 5000)
			assert.NoError(t, old.BuildTask("dropped"))
			assert.NoError(t, os.Mkdir(old.at("alloc/data/locked"), 0o700))
			for _, name := range []string{file, "t/secrets/key", "alloc/tmp/scratch", "dropped/local/file"} {
				assert.NoError(t, os.WriteFile(old.at(name), []byte("text"), 0o600))
			}
			assert.NoError(t, os.Chmod(old.at(file), 0o751))
			assert.NoError(t, os.Chtimes(old.at(file), written, written))
			assert.NoError(t, os.Chmod(old.at("alloc/data/locked"), 0o500))
			assert.NoError(t, os.Symlink("/nowhere", old.at("t/local/link")))
			assert.NoError(t, syscall.Mkfifo(old.at("t/local/pipe"), 0o600))
			owner := os.Geteuid()
			if owner == 0 {
				owner = 1234
				assert.NoError(t, os.Chown(old.at(file), owner, owner))
			}

			// Twice, as after a crash.
			carry(t, old, next)
			carry(t, old, next)

			text, _ := os.ReadFile(next.at(file))
			link, _ := os.Readlink(next.at("t/local/link"))
			info, err := os.Stat(next.at(file))
			assert.NoError(t, err)
			folder, err := os.Stat(next.at("alloc/data/locked"))
			assert.NoError(t, err)
			if string(text) != "text" || link != "/nowhere" || info.Mode() != 0o751 || !info.ModTime().Equal(written) ||
				folder.Mode() != fs.ModeDir|0o500 || int(info.Sys().(*syscall.Stat_t).Uid) != owner {
				t.Errorf("text %q, link %q, file %+v, folder %v", text, link, info, folder.Mode())
			}
			next.wantMissing(t, "t/secrets/key", "alloc/tmp/scratch", "dropped")
		})
	}
}

func TestAFaultyArchiveLeavesAnEmptyDisk(t *testing.T) {
	old, next := twoDirs(t)
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, header := range []*tar.Header{
		{Name: "t/local/first"},
		{Name: "t/local/../../outside"},
		{Name: "t/local/link", Typeflag: tar.TypeSymlink, Linkname: string(old)},
		{Name: "t/local/link/outside"},
	} {
		assert.NoError(t, archive.WriteHeader(header))
	}
	assert.NoError(t, archive.Close())
	if next.UnpackDisk(&buffer, []string{"t"}) == nil {
		t.Error("a file beyond a symlink was accepted")
	}
	next.wantMissing(t, "t/local/first", "outside")
	old.wantMissing(t, "outside")
}

func TestRemovingSparesWhatIsMountedInside(t *testing.T) {
	old, next := twoDirs(t)
	assert.NoError(t, os.WriteFile(old.at("alloc/data/precious"), nil, 0o600))
	assert.NoError(t, os.Mkdir(next.at("t/a volume"), 0o700))
	assert.Need(t, "root, to mount", syscall.Mount(old.at("alloc/data"), next.at("t/a volume"), "", syscall.MS_BIND, ""))
	assert.NoError(t, next.MountSecrets("t", 1))
	assert.NoError(t, next.Remove())
	next.wantMissing(t, ".")
	_, err := os.Stat(old.at("alloc/data/precious"))
	assert.NoError(t, err)
}
