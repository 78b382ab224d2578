package controller

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/audit"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/jobspec"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/scheduler"
	"github.com/drover-project/drover/internal/state"
)

// ledger is a state with a clock that the test sets.
type ledger struct {
	root  *state.Root
	fleet *scheduler.Fleet
	now   time.Time
}

func newLedger(now time.Time) *ledger {
	return &ledger{state.Empty(), scheduler.NewFleet(state.Empty(), 0), now}
}

func (l *ledger) write(change func(*state.Tx)) {
	if tx, _ := l.root.Transact(state.KindPlan, l.now, func(tx *state.Tx) error { change(tx); return nil }); tx != nil {
		l.root = tx.Root
		l.fleet.Apply(tx, func(model.NodeID) {})
	}
}

func batchJob(t *testing.T, block string) *model.Job {
	t.Helper()
	text := "job \"work\" {\ntype = \"batch\"\n" + block + "\ntask \"t\" {\ndriver = \"mock_driver\"\nconfig {}\n}\n}"
	job, err := jobspec.Parse(jobspec.Source{Name: "work", Text: []byte(text)})
	assert.NoError(t, err)
	job.Canonicalize()
	return job
}

// The leader changes every ten minutes, so all that decides a launch must be in state.
func TestADaylightSavingChangeOrARestartNeitherSkipsNorDoublesALaunch(t *testing.T) {
	t.Parallel()
	zone, err := time.LoadLocation("America/New_York")
	assert.NoError(t, err)
	for name, c := range map[string]struct {
		cron  string
		start time.Time
	}{
		"02:30 is skipped":  {"30 2 * * *", time.Date(2027, time.March, 12, 12, 0, 0, 0, zone)},
		"01:30 comes twice": {"30 1 * * *", time.Date(2027, time.November, 5, 12, 0, 0, 0, zone)},
	} {
		l, job := newLedger(c.start), batchJob(t, fmt.Sprintf("periodic {\ncrons = [%q]\ntime_zone = %q\n}", c.cron, zone))
		l.write(func(tx *state.Tx) { tx.PutJob(job) })
		var days []string
		for ; l.now.Before(c.start.AddDate(0, 0, 3)); l.now = l.now.Add(10 * time.Minute) {
			if key, due := NewPeriodic(nil, l.root).agenda.takeDue(l.now); due {
				l.write(func(tx *state.Tx) { launchDue(tx, key) })
				days = append(days, l.now.Weekday().String())
			}
		}
		if got := strings.Join(days, " "); got != "Saturday Sunday Monday" || state.Jobs.Len(l.root) != 4 {
			t.Errorf("when %s, it launched on %s, and there are %d jobs", name, got, state.Jobs.Len(l.root))
		}
	}
}

func TestStateStaysBoundedUnderEndlessDispatch(t *testing.T) {
	t.Parallel()
	const dispatches, perRound = 10_000, 250
	l, parent, limits := newLedger(time.Unix(1_800_000_000, 0)), batchJob(t, "parameterized {}"), config.Default().Server
	l.write(func(tx *state.Tx) {
		tx.PutJob(parent)
		state.Nodes.Put(tx, &model.Node{ID: model.NewID[model.NodeID](), Status: model.NodeReady, Fingerprint: model.Fingerprint{
			Datacenter: "dc1", Pool: model.DefaultNodePool, Total: model.Amount{CPU: 1000, MemoryMB: 1000, DiskMB: 1000},
			Drivers: map[string]model.DriverInfo{"mock_driver": {Detected: true, Healthy: true}},
		}})
	})
	completed, most := 0, 0
	for i := range dispatches {
		child := new(*parent)
		child.ID, child.ParentID, child.Dispatched = fmt.Sprint(parent.ID, "/dispatch-", i), parent.ID, true
		l.write(func(tx *state.Tx) { tx.PutJob(child); tx.Evaluate(child.Key(), model.TriggerRegister, 0) })
		l.write(func(tx *state.Tx) { scheduler.Schedule(tx, l.fleet, child.Key(), nil) })
		for alloc := range state.AllocsByJob.Rows(l.root, child.Key()) {
			l.write(func(tx *state.Tx) {
				state.Allocs.Update(tx, alloc, func(a *model.Allocation) { a.Observed.Status = model.AllocComplete })
			})
			completed++
		}
		l.now = l.now.Add(limits.JobGCThreshold / perRound)
		most = max(most, state.Jobs.Len(l.root), state.Versions.Len(l.root), state.Evals.Len(l.root), state.Allocs.Len(l.root))
		if i%perRound == 0 {
			root := l.root
			l.write(func(tx *state.Tx) {
				for job := range state.Jobs.All(root) {
					collectJob(tx, job.Key(), &limits)
				}
			})
		}
	}
	if completed != dispatches || most > 2*perRound+2 {
		t.Errorf("%d of %d dispatches ran, and a table reached %d rows; want about %d at most", completed, dispatches, most, 2*perRound)
	}
	if err := audit.Check(l.root); err != nil {
		t.Error(err)
	}
}
