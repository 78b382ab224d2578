package controller

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// desk is the leader's scheduling without a log, on one node of 100,000 MHz and 100,000 MB.
type desk struct {
	*Scheduling
	t      *testing.T
	root   *state.Root
	passes int
}

func newDesk(t *testing.T) *desk {
	d := &desk{t: t, root: state.Empty()}
	d.elect()
	d.write(addRoomyNode)
	return d
}

func addRoomyNode(tx *state.Tx) {
	state.Nodes.Put(tx, &model.Node{ID: model.NewID[model.NodeID](), Status: model.NodeReady, Fingerprint: model.Fingerprint{
		Datacenter: "dc1", Pool: model.DefaultNodePool, Total: model.Amount{CPU: 100_000, MemoryMB: 100_000, DiskMB: 1e9},
		Drivers: map[string]model.DriverInfo{"mock_driver": {Detected: true, Healthy: true}},
	}})
}

func (d *desk) elect() { d.Scheduling = NewScheduling(nil, d.root, slog.Default()) }

func (d *desk) write(change func(*state.Tx)) {
	if tx, _ := d.root.Transact(state.KindPlan, time.Now(), func(tx *state.Tx) error { change(tx); return nil }); tx != nil {
		d.root = tx.Root
		d.Observe(tx)
	}
}

// run makes passes until none is due, and shows each to the watchers.
func (d *desk) run(watchers ...func(*state.Tx)) {
	for busy := true; busy; {
		d.write(func(tx *state.Tx) {
			var t turn
			if t, busy = d.next(tx); !busy {
				return
			} else if _, err := d.pass(tx, t); err != nil {
				d.t.Fatal(err)
			}
			d.passes++
			for _, watch := range watchers {
				watch(tx)
			}
		})
	}
}

// submit registers a batch job, in the namespace that has the first letter of its ID as its name.
func (d *desk) submit(id string, count, cpu, memory int, edits ...func(*model.Job)) {
	job := batchJob(d.t, "")
	job.ID, job.Namespace, job.TaskGroups[0].Count = id, id[:1], &count
	resources := job.TaskGroups[0].Tasks[0].Resources
	resources.CPU, resources.MemoryMB = &cpu, &memory
	for _, edit := range edits {
		edit(job)
	}
	d.write(func(tx *state.Tx) { tx.Evaluate(tx.PutJob(job).Key(), model.TriggerRegister, 0) })
	d.run()
}

func (d *desk) live(namespace string) []*model.Allocation {
	return slices.DeleteFunc(slices.Collect(state.Allocs.All(d.root)), func(a *model.Allocation) bool { return !a.Live() || a.Job.Namespace != namespace })
}

// complete ends some of a namespace's allocations in one transaction.
func (d *desk) complete(namespace string, n int) {
	d.write(func(tx *state.Tx) {
		for _, alloc := range d.live(namespace)[:n] {
			state.Allocs.Update(tx, alloc, func(a *model.Allocation) { a.Observed.Status = model.AllocComplete })
		}
	})
}

func (d *desk) expect(namespace string, least, most int) {
	d.t.Helper()
	if n := len(d.live(namespace)); n < least || n > most {
		d.t.Errorf("namespace %s has %d allocations, want %d to %d", namespace, n, least, most)
	}
}

func TestEachFreedPlaceGoesToTheSmallestShare(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	for i := range 30 {
		d.submit(fmt.Sprint("a", i), 1, 10_000, 10)
	}
	for i := range 10 {
		d.submit(fmt.Sprint("b", i), 1, 10_000, 10)
	}
	for freed := 1; freed <= 7; freed++ {
		d.complete("a", 1)
		d.run()
		d.expect("b", min(freed, 5), min(freed, 5))
	}
}

func TestMuchThatIsFreedAtOnceIsSharedByDominantResource(t *testing.T) {
	t.Parallel()
	for _, newLeader := range []bool{false, true} {
		d := newDesk(t)
		d.submit("z", 1, 100_000, 100_000)
		d.submit("a", 5000, 40, 10)
		d.submit("b", 5000, 10, 20)
		d.submit("c", 5000, 10, 10, func(job *model.Job) { job.Priority = new(49) })
		if d.complete("z", 1); newLeader {
			d.elect()
		}
		d.passes = 0
		d.run()
		// Each gets two thirds of its dominant resource, and together they use all of the CPU.
		d.expect("a", 1650, 1685)
		d.expect("b", 3260, 3400)
		d.expect("c", 0, 0)
		if d.passes > 600 {
			t.Errorf("it took %d passes", d.passes)
		}
	}
}

func TestANamespaceThatCannotUseItsShareLeavesItToOthers(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.submit("z", 1, 100_000, 10)
	d.submit("a", 20, 10_000, 10)
	d.submit("b", 2, 10_000, 10)
	d.submit("c", 1, 200_000, 10)
	d.complete("z", 1)
	d.run()
	d.expect("a", 8, 8)
	d.expect("b", 2, 2)
}
