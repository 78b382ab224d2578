package runner

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/assert"
)

func TestASignalWaitsOnceForAllStartsAndNoLongerThanItsCaller(t *testing.T) {
	for patience, want := range map[time.Duration]time.Duration{time.Minute: startPatience, time.Second: time.Second} {
		a := newAlloc(t)
		a.tasks = append(a.tasks, newAlloc(t).tasks[0])
		synctest.Test(t, func(t *testing.T) {
			for _, task := range a.tasks {
				defer task.markStarting()()
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			began := time.Now()
			assert.Equal(t, "refused", errors.Is(a.Signal(ctx, "", "SIGHUP"), ErrTaskNotRunning), true)
			assert.Equal(t, "the wait", time.Since(began), want)
		})
	}
}
