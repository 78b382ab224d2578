package consensus

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

func TestZerosAreWrittenAheadOfSmallWritesAndNeverOverData(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "log")
	file, err := os.Create(path)
	assert.NoError(t, err)
	defer file.Close()
	random, growing := rand.New(rand.NewPCG(1, 1)), &growingFile{WritableFile: file}
	var want []byte
	var extended int
	for range 500 {
		size := 1 + random.IntN(1000)
		if random.IntN(50) == 0 {
			size = random.IntN(3 * len(zerosAhead))
		}
		before, err := file.Stat()
		assert.NoError(t, err)
		if int64(len(want)+size) > before.Size() {
			extended++
		}
		data := bytes.Repeat([]byte{byte(1 + random.IntN(255))}, size)
		_, err = growing.WriteAt(data, int64(len(want)))
		assert.NoError(t, err)
		want = append(want, data...)
	}
	got, err := os.ReadFile(path)
	assert.NoError(t, err)
	if !bytes.Equal(bytes.TrimRight(got, "\x00"), want) {
		t.Error("the file does not hold what was written, followed by zeros")
	}
	if extended > 30 {
		t.Errorf("%d of 500 writes reached blocks that were not in use yet", extended)
	}
}
