package runner

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

func TestATaskIsOwedAChangeThatItsProcessMayHaveMissed(t *testing.T) {
	for startEndsAfter, owed := range map[time.Duration][]int{time.Second: {0}, time.Minute: nil} {
		task := newAlloc(t).tasks[0]
		task.alloc.forgotten = true // keeps the disk out of the false time
		task.Config().Templates = []*model.Template{{ChangeMode: model.ChangeModeRestart}}
		synctest.Test(t, func(t *testing.T) {
			done := task.markStarting()
			time.AfterFunc(startEndsAfter, func() {
				task.alloc.change(func() { task.process = struct{ driver.Task }{} })
				done()
			})
			r := &renderer{task: task, life: t.Context(), reacting: true}
			r.owe([]int{0})
			assert.Equal(t, "owed if the start ends after "+startEndsAfter.String(), r.owed, owed)
		})
	}
}
