package state

import (
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

func TestTheCatalogFollowsAllocations(t *testing.T) {
	root, alloc := Empty(), &model.Allocation{ID: model.NewID[model.AllocID](), Desired: model.DesiredRun}
	alloc.Observed.Services = &model.AllocServices{Instances: []*model.ServiceInstance{{ID: "a", Name: "Web"}, {ID: "b", Name: "web2"}}}
	status := func(s model.AllocStatus) func(*model.Allocation) {
		return func(a *model.Allocation) { a.Observed.Status = s }
	}
	for _, step := range []struct {
		name         string
		edit         func(*model.Allocation)
		rows, writes int
	}{
		{"pending", status(model.AllocPending), 1, 2},
		{"running", status(model.AllocRunning), 1, 0},
		{"unknown", status(model.AllocUnknown), 0, 2},
		{"back", status(model.AllocRunning), 1, 2},
		{"stopped", func(a *model.Allocation) { a.Desired = model.DesiredStop }, 0, 2},
	} {
		tx, err := root.Transact(KindAllocReport, time.Now(), func(tx *Tx) error {
			alloc = Allocs.Update(tx, alloc, step.edit)
			return nil
		})
		assert.NoError(t, err)
		root = tx.Root
		rows := 0
		for range root.Instances("", "web") {
			rows++
		}
		if writes := len(Services.Changes(tx)); rows != step.rows || writes != step.writes {
			t.Errorf("%s: %d instances after %d writes, want %d after %d", step.name, rows, writes, step.rows, step.writes)
		}
	}
}
