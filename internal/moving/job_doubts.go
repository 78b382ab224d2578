package moving

import (
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/drivers"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/node/artifact"
	"github.com/drover-project/drover/internal/spelling"
)

// Doubts lists what the servers accept in a job, but would keep its tasks from running.
// It asks for the cluster's nodes only if a driver is not built in.
func Doubts(job *model.Job, nodes func() ([]*api.NodeStub, error)) (doubts []string) {
	offered := func(driver string) bool {
		all, _ := nodes() // if they cannot be seen, the doubt stands
		return slices.ContainsFunc(all, func(node *api.NodeStub) bool { return node.Drivers[driver].Detected })
	}
	job = job.Copy()
	job.Canonicalize()
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			doubt := func(format string, args ...any) {
				doubts = append(doubts, fmt.Sprintf("group %q, task %q: ", group.Name, task.Name)+fmt.Sprintf(format, args...))
			}
			if !drivers.IsBuiltin(task.Driver) && !offered(task.Driver) {
				doubt("driver %q is not built in, and no node is seen to have it (Nomad's driver plugins do not run on Drover)%s",
					task.Driver, spelling.Hint(task.Driver, drivers.BuiltinNames()))
			}
			for i, a := range task.Artifacts {
				if err := artifact.CheckSource(a.GetterSource); err != nil {
					doubt("artifact %d: %v", i+1, err)
				}
			}
		}
	}
	return doubts
}
