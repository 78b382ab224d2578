package link

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/codec"
	"github.com/drover-project/drover/internal/fuzztest"
	"github.com/drover-project/drover/internal/model"
)

// trustingNode uses what it is assigned as a real node does, without looking for nil.
type trustingNode struct {
	Node
	t *testing.T
}

func (n trustingNode) Assign(a model.Assignment) error {
	for _, assigned := range a.Allocs {
		if assigned.Alloc == nil || assigned.Job == nil {
			n.t.Errorf("the node got half an allocation: %+v", assigned)
		}
	}
	return nil
}

func FuzzMessages(f *testing.F) {
	job := &model.Job{ID: "j"}
	alloc := &model.Allocation{ID: model.NewID[model.AllocID](), Job: job.Ref()}
	whole, err := encodeAssignment(model.Assignment{Complete: true, Allocs: []model.AssignedAlloc{{Alloc: alloc, Job: job}}})
	assert.NoError(f, err)
	for _, message := range []any{
		Hello{Protocol: Protocol, Fingerprint: model.Fingerprint{Meta: map[string]string{"a": "b"}, Cores: []uint16{1}}},
		welcome{Servers: []string{"a:1"}},
		fromNode{Reports: []model.AllocReport{{ID: alloc.ID, Observed: model.AllocObserved{Tasks: []model.TaskState{{Name: "t"}}}}}},
		fromServer{Assignment: whole, DialBacks: []dialToken{{1}}},
		fromServer{Assignment: &assignment{Complete: true, Allocs: []*model.Allocation{nil}}},
	} {
		data, err := codec.Marshal(message)
		assert.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// The data is tried as a stream, and as one message sent twice.
		frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
		fuzztest.Bounded(func() {
			for _, stream := range [][]byte{data, bytes.Repeat(frame, 2)} {
				open := func() *framed { return &framed{in: bufio.NewReader(bytes.NewReader(stream))} }
				for _, message := range []any{new(Hello), new(welcome), new(fromNode)} {
					_ = open().read(message, maxFrameBytes)
				}
				conn, in := open(), inbox{node: trustingNode{t: t}}
				for {
					var message fromServer
					if conn.read(&message, maxFrameBytes) != nil || message.Assignment == nil || in.receive(message.Assignment) != nil {
						break
					}
				}
			}
		})
	})
}
