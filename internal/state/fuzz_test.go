package state

import (
	"bytes"
	"io"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/codec"
	"github.com/drover-project/drover/internal/fuzztest"
	"github.com/drover-project/drover/internal/model"
)

func FuzzSnapshot(f *testing.F) {
	seed := func(table uint8, rows any) {
		var data bytes.Buffer
		for _, part := range []any{snapshotHeader{Format, 7}, snapshotChunk[any]{Table: table, Rows: rows}, snapshotChunk[[]int]{}} {
			assert.NoError(f, codec.Append(&data, part))
		}
		f.Add(data.Bytes())
	}
	job := &model.Job{ID: "j"}
	seed(Versions.id, []*model.Job{job, job})
	seed(Allocs.id, []*model.Allocation{{ID: model.NewID[model.AllocID](), Job: job.Ref()}})
	seed(Nodes.id, []*model.Node{{ID: model.NewID[model.NodeID]()}})
	for id, table := range tables {
		if table != nil {
			seed(uint8(id), []struct{}{{}, {}})
			seed(uint8(id), []*struct{}{nil})
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.Bounded(func() {
			root, err := ReadSnapshot(bytes.NewReader(data))
			if err != nil {
				return
			}
			if err := root.WriteSnapshot(io.Discard); err != nil {
				t.Errorf("what was read cannot be written: %v", err)
			}
		})
	})
}
