package scheduler

import (
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

func TestALargeJobIsPlacedInBoundedPasses(t *testing.T) {
	const nodes = freshPerSystemPass + writesPerPass + 100
	for name, c := range map[string]struct {
		kind   string
		count  int
		placed []int // after each pass
	}{
		"batch":  {batch, writesPerPass + 100, []int{writesPerPass, writesPerPass + 100}},
		"system": {`type = "system"`, 1, []int{nodes - 100, nodes}},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldOf(t, 1)
			job := w.parse("a", c.kind, group("g", c.count, task(1)))
			w.write(func(tx *state.Tx) {
				for range nodes - 1 {
					state.Nodes.Put(tx, &model.Node{ID: model.NewID[model.NodeID](), Status: model.NodeReady, Fingerprint: w.node("n1").Fingerprint})
				}
				tx.Evaluate(tx.PutJob(job).Key(), model.TriggerRegister, 0)
			})
			var placed []int
			for more := true; more && len(placed) <= len(c.placed); {
				w.write(func(tx *state.Tx) { more = Schedule(tx, w.fleet, job.Key(), nil).More })
				placed = append(placed, state.Allocs.Len(w.root))
			}
			assert.Equal(t, "placed", placed, c.placed)

			stopped := new(*job)
			stopped.Stop = true
			w.write(func(tx *state.Tx) { tx.Evaluate(tx.PutJob(stopped).Key(), model.TriggerRegister, 0) })
			w.write(func(tx *state.Tx) {
				Schedule(tx, w.fleet, job.Key(), nil)
				assert.Equal(t, "stopped in one pass", len(state.Allocs.Changes(tx)), writesPerPass+placed[1]/readsPerWrite)
			})
		})
	}
}
