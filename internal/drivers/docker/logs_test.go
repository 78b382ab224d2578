package docker

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/drivers/logfile"
)

// An agent may die between any two entries or in the middle of a write, and the engine then sends everything again.
func TestOutputIsWrittenOnceWhereverAnAgentDies(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		spec := newSpec(t, `{}`)
		spec.Logs = driver.Logs{MaxFiles: 100, MaxFileBytes: 200}
		assert.NoError(t, os.MkdirAll(folder(spec), 0o700))

		var frames [][]byte
		var want strings.Builder
		at := time.Unix(1e9, 0)
		for i := range 60 {
			// Entries often share a time: the parts of a long line, or all of one second.
			at = at.Add(time.Duration(random.IntN(2)))
			line := fmt.Sprintln("line", i, strings.Repeat("x", random.IntN(20)))
			want.WriteString(line)
			payload := at.Format(time.RFC3339Nano) + " " + line
			frames = append(frames, append(binary.BigEndian.AppendUint32([]byte{1, 0, 0, 0}, uint32(len(payload))), payload...))
		}

		for sent := 0; sent < len(frames); {
			sent = min(sent+1+random.IntN(15), len(frames))
			stdout, err := openStream(spec, "stdout")
			assert.NoError(t, err)
			stderr, err := openStream(spec, "stderr")
			assert.NoError(t, err)
			before := stdout.files.Position()
			_, err = copyEntries(&entryReader{source: bufio.NewReader(bytes.NewReader(bytes.Join(frames[:sent], nil)))}, stdout, stderr)
			assert.NoError(t, err)
			after := stdout.files.Position()
			written := min(stdout.files.Since(before), after.Offset)
			stdout.close()
			stderr.close()
			if sent < len(frames) {
				assert.NoError(t, os.Truncate(logPath(spec, int(after.Index)), after.Offset-random.Int64N(written+1)))
			}
		}

		var got []byte
		for index := range spec.Logs.MaxFiles {
			part, _ := os.ReadFile(logPath(spec, index))
			got = append(got, part...)
		}
		if string(got) != want.String() {
			t.Fatalf("seed %d: got\n%s\nwant\n%s", seed, got, &want)
		}
	}
}

func logPath(spec *driver.TaskSpec, index int) string {
	return filepath.Join(spec.Dirs.Root, logfile.Dir, logfile.Name(spec.Name, "stdout", index))
}
