package audit

import (
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

func TestPartialGangIsCaught(t *testing.T) {
	// Each version has a count of three, and runs this many.
	type version struct {
		gang bool
		live int
	}
	for name, c := range map[string]struct {
		versions []version
		partial  bool
	}{
		"whole":                                    {[]version{{true, 3}}, false},
		"waiting":                                  {[]version{{true, 0}}, false},
		"short of one":                             {[]version{{true, 2}}, true},
		"split over two versions":                  {[]version{{true, 1}, {true, 2}}, true},
		"short while the next waits":               {[]version{{true, 2}, {true, 0}}, true},
		"being replaced by no gang":                {[]version{{true, 2}, {false, 1}, {true, 0}}, false},
		"short, though no gang has begun":          {[]version{{true, 2}, {false, 0}, {true, 0}}, true},
		"short beside an earlier one that is none": {[]version{{false, 1}, {true, 2}}, true},
		"short behind one that is excused":         {[]version{{true, 1}, {false, 1}, {true, 1}}, true},
	} {
		root := state.Empty()
		for i, v := range c.versions {
			job := &model.Job{ID: "train", Gang: &v.gang, Priority: new(50 + i), TaskGroups: []*model.TaskGroup{{Name: "workers", Count: new(3)}}}
			job.Canonicalize()
			tx, err := root.Transact(state.KindPlan, time.Unix(1, 0), func(tx *state.Tx) error {
				ref := tx.PutJob(job).Ref()
				for index := range v.live {
					state.Allocs.Put(tx, &model.Allocation{ID: model.NewID[model.AllocID](), Job: ref, Group: "workers", Index: index, Desired: model.DesiredRun})
				}
				return nil
			})
			assert.NoError(t, err)
			root = tx.Root
		}
		job, _ := root.Job(model.JobKey{Namespace: model.DefaultNamespace, ID: "train"})
		if err := checkGang(root, job); (err != nil) != c.partial {
			t.Errorf("%s: got %v, want partial = %v", name, err, c.partial)
		}
	}
}
