//go:build linux

package harness

import (
	"cmp"
	"fmt"
	"strings"
)

// Spec describes a job with one group "g" of one task "t". Left alone, it is a
// service of one small mock task that runs until stopped and uses no deployments.
type Spec struct {
	ID, Type           string
	Count, CPU, Memory int
	Mock               string // the mock_driver config
	Script             string // when set, raw_exec runs it in a shell instead
	Job, Group, Task   string // further HCL for each of these blocks
	Resources          string // further HCL for the resources block
}

const specTemplate = `
job %q {
  type = %q
  %s
  group "g" {
    count = %d
    %s
    %s
    task "t" {
      driver = %q
      config {
        %s
      }
      resources {
        cpu    = %d
        memory = %d
        %s
      }
      %s
    }
  }
}
`

// HCL writes the job file.
func (s Spec) HCL() string {
	kind, update := cmp.Or(s.Type, "service"), ""
	if kind == "service" {
		update = "update { max_parallel = 0 }"
	}
	driver, config := "mock_driver", cmp.Or(s.Mock, `run_for = "1h"`)
	if s.Script != "" {
		driver, config = "raw_exec", fmt.Sprintf("command = \"/bin/sh\"\nargs = [\"-c\", %q]", s.Script)
	}
	return fmt.Sprintf(specTemplate, s.ID, kind, s.Job, cmp.Or(s.Count, 1), update, s.Group,
		driver, config, cmp.Or(s.CPU, 50), cmp.Or(s.Memory, 32), s.Resources, s.Task)
}

// Block writes a block of HCL.
func Block(header string, body ...string) string {
	return header + " {\n" + strings.Join(body, "\n") + "\n}\n"
}

// These blocks of a group keep a task that has ended from running again.
const (
	NoRestart    = "restart {\nattempts = 0\nmode = \"fail\"\n}\n"
	NoReschedule = "reschedule {\nattempts = 0\nunlimited = false\n}\n"
)

// RunOnce writes a job file with one group "g", which is neither restarted nor rescheduled.
func RunOnce(kind, id string, group ...string) string {
	return Block(fmt.Sprintf("job %q", id), fmt.Sprintf("type = %q", kind), Block(`group "g"`, NoRestart, NoReschedule, strings.Join(group, "\n")))
}
