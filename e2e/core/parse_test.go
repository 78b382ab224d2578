//go:build linux

package core

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

const jobWithVariables = `
variable "replicas" {
  type    = number
  default = 2
}
variable "zones" {
  type    = list(string)
  default = ["east", "west"]
}
locals {
  label = upper(join("+", var.zones))
}
job "shop" {
  datacenters = [for zone in var.zones : "dc-${zone}"]
  meta {
    label = local.label
    size  = var.replicas > 2 ? "large" : "small"
    port  = format("%05d", 80)
  }
  group "g" {
    count = var.replicas * 2
    task "t" {
      driver = "mock_driver"
    }
  }
}`

func TestParseEvaluatesVariablesLocalsAndFunctions(t *testing.T) {
	t.Parallel()
	c := h.Start(t)

	job := c.Parse(jobWithVariables)
	h.Equal(t, "datacenters", job.Datacenters, []string{"dc-east", "dc-west"})
	h.Equal(t, "meta", job.Meta, map[string]string{"label": "EAST+WEST", "size": "small", "port": "00080"})
	h.Equal(t, "count", *job.TaskGroups[0].Count, 4)

	job, err := c.API.Jobs().ParseHCLOpts(&api.JobsParseRequest{
		JobHCL:    jobWithVariables,
		Variables: "replicas = 3\nzones = [\"north\"]",
	})
	h.Must(t, err)
	h.Equal(t, "meta with values given", job.Meta, map[string]string{"label": "NORTH", "size": "large", "port": "00080"})
	h.Equal(t, "count with values given", *job.TaskGroups[0].Count, 6)
}

func TestParseExpandsDynamicBlocks(t *testing.T) {
	t.Parallel()
	job := h.Start(t).Parse(`
locals {
  tiers = { api = 3, web = 2 }
}
job "shop" {
  dynamic "group" {
    for_each = local.tiers
    labels   = [group.key]
    content {
      count = group.value
      task "t" {
        driver = "mock_driver"
        env {
          TIER = group.key
        }
      }
    }
  }
}`)
	counts := map[string]int{}
	for _, group := range job.TaskGroups {
		counts[*group.Name] = *group.Count
		h.Equal(t, "env", group.Tasks[0].Env, map[string]string{"TIER": *group.Name})
	}
	h.Equal(t, "groups", counts, map[string]int{"api": 3, "web": 2})
}

func TestParseLeavesRuntimeVariablesForTheNode(t *testing.T) {
	t.Parallel()
	job := h.Start(t).Parse(`
locals {
  app = "shop"
}
job "shop" {
  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }
  group "g" {
    task "t" {
      driver       = "raw_exec"
      kill_timeout = "1m30s"
      config {
        command = "/bin/echo"
        args    = ["${local.app}-${NOMAD_ALLOC_INDEX}", "${node.unique.name}"]
      }
    }
  }
}`)
	task := job.TaskGroups[0].Tasks[0]
	h.Equal(t, "constraint", *job.Constraints[0], api.Constraint{LTarget: "${attr.kernel.name}", Operand: "=", RTarget: "linux"})
	h.Equal[any](t, "args", task.Config["args"], []any{"shop-${NOMAD_ALLOC_INDEX}", "${node.unique.name}"})
	h.Equal(t, "kill timeout", *task.KillTimeout, 90*time.Second)
}

const bareJob = `
job "bare" {
  group "g" {
    task "t" {
      driver = "mock_driver"
    }
  }
}`

func TestParseFillsInDefaultsOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	c := h.Start(t)

	plain := c.Parse(bareJob)
	h.Equal(t, "priority as written", plain.Priority, nil)
	h.Equal(t, "count as written", plain.TaskGroups[0].Count, nil)

	job, err := c.API.Jobs().ParseHCL(bareJob, true)
	h.Must(t, err)
	checkServiceDefaults(t, job)
}

func checkServiceDefaults(t *testing.T, job *api.Job) {
	t.Helper()
	group := job.TaskGroups[0]
	task := group.Tasks[0]
	h.Equal(t, "name", *job.Name, "bare")
	h.Equal(t, "type", *job.Type, "service")
	h.Equal(t, "namespace", *job.Namespace, "default")
	h.Equal(t, "region", *job.Region, "global")
	h.Equal(t, "count", *group.Count, 1)
	h.Equal(t, "disk", *group.EphemeralDisk.SizeMB, 300)
	h.Equal(t, "restart attempts", *group.RestartPolicy.Attempts, 2)
	h.Equal(t, "restart delay", *group.RestartPolicy.Delay, 15*time.Second)
	h.Equal(t, "restart interval", *group.RestartPolicy.Interval, 30*time.Minute)
	h.Equal(t, "restart mode", *group.RestartPolicy.Mode, "fail")
	h.Equal(t, "reschedule unlimited", *group.ReschedulePolicy.Unlimited, true)
	h.Equal(t, "reschedule delay", *group.ReschedulePolicy.Delay, 30*time.Second)
	h.Equal(t, "cpu", *task.Resources.CPU, 100)
	h.Equal(t, "memory", *task.Resources.MemoryMB, 300)
	h.Equal(t, "kill timeout", *task.KillTimeout, 5*time.Second)
	h.Equal(t, "log files", *task.LogConfig.MaxFiles, 10)
}

func TestParseRefusesBrokenJobFiles(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	for _, tc := range []struct{ name, hcl, cause string }{
		{"unclosed block", `job "a" {`, "unclosed"},
		{"unknown argument", h.Spec{ID: "a", Group: "colour = 1"}.HCL(), "colour"},
		{"unknown block", h.Spec{ID: "a", Task: "gadget {}"}.HCL(), "gadget"},
		{"unknown function", h.Spec{ID: "a", Job: `region = shout("x")`}.HCL(), "shout"},
		{"variable without a value", `variable "needed" {}` + h.Spec{ID: "a", Job: "region = var.needed"}.HCL(), "needed"},
		{"bad duration", h.Spec{ID: "a", Task: `kill_timeout = "soon"`}.HCL(), "duration"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := c.API.Jobs().ParseHCL(tc.hcl, false)
			if h.StatusOf(err) != 400 {
				t.Fatalf("got %v, want status 400", err)
			}
			h.Mentions(t, err.Error(), tc.cause)
		})
	}
}
