package consensus

import (
	"os"
	"path/filepath"

	"github.com/hashicorp/raft-wal/types"
)

// segmentFiles makes the files of the log cheaper in time and space. Like the log, it takes one write at a time.
type segmentFiles struct {
	types.VFS
	last *growingFile
}

type growingFile struct {
	types.WritableFile
	path string
	end  int64 // zero until it is written to, which is always at its end
	used int64 // how far the zeros after that reach
}

// The first sync of a block that was only reserved must also record that it is in use, which takes about
// half as long again. So a small write does that for the next ones too. It changes nothing that is read.
var zerosAhead [64 << 10]byte

func (f *growingFile) WriteAt(data []byte, at int64) (int, error) {
	if f.end = max(f.end, at+int64(len(data))); f.end > f.used && len(data) < len(zerosAhead)/8 {
		if _, err := f.WritableFile.WriteAt(zerosAhead[:], f.end); err != nil {
			return 0, err
		}
		f.used = f.end + int64(len(zerosAhead))
	}
	return f.WritableFile.WriteAt(data, at)
}

// Create gives back the space that the file before has reserved and not used. raft-wal begins a file
// whenever a deposed leader's last entries are dropped, so each election could cost a whole one.
func (t *segmentFiles) Create(dir, name string, size uint64) (types.WritableFile, error) {
	if t.last != nil && t.last.end > 0 {
		_ = os.Truncate(t.last.path, t.last.end) // failing costs only space
	}
	file, err := t.VFS.Create(dir, name, size)
	return t.follow(file, filepath.Join(dir, name), err)
}

func (t *segmentFiles) OpenWriter(dir, name string) (types.WritableFile, error) {
	file, err := t.VFS.OpenWriter(dir, name)
	return t.follow(file, filepath.Join(dir, name), err)
}

func (t *segmentFiles) follow(file types.WritableFile, path string, err error) (types.WritableFile, error) {
	if err != nil {
		return nil, err
	}
	t.last = &growingFile{WritableFile: file, path: path}
	return t.last, nil
}
