package usage

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/assert"
)

// halfBusy is a task that has used half a core since it started.
type halfBusy time.Time

func (started halfBusy) Stats(context.Context) (driver.Stats, error) {
	return driver.Stats{CPUUser: time.Since(time.Time(started)) / 2}, nil
}

func TestARateComesFromTwoSamplesAndOnlyTheFirstCallerWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var meter Tasks
		task := halfBusy(time.Now().Add(-time.Hour))
		for _, step := range []struct{ pause, wait time.Duration }{
			{0, minWindow}, {time.Second, 0}, {minWindow / 4, minWindow * 3 / 4}, {maxWindow + time.Second, minWindow},
		} {
			time.Sleep(step.pause)
			began := time.Now()
			used, err := meter.Measure(t.Context(), Run{Task: "t"}, task, 3000)
			assert.NoError(t, err)
			if got := used.ResourceUsage.CPUStats; got.Percent != 50 || got.TotalTicks != 1500 || time.Since(began) != step.wait {
				t.Errorf("after %v: %+v in %v; want 50%% and 1500 MHz in %v", step.pause, got, time.Since(began), step.wait)
			}
		}
	})
}

func TestACoresTimeIsSharedOut(t *testing.T) {
	before := cpu.TimesStat{User: 10, System: 10, Idle: 10}
	now := cpu.TimesStat{CPU: "cpu1", User: 11, Nice: 1, System: 11, Idle: 10.5, Iowait: 0.5}
	if got, want := coreUsage(before, now, 2000), (api.CoreUsage{CPU: "cpu1", User: 50, System: 25, Idle: 25, TotalPercent: 75, TotalTicks: 1500}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := coreUsage(now, now, 2000); got.Idle != 100 {
		t.Errorf("with no time between the samples: %+v", got)
	}
}
