//go:build linux

package rollout

import (
	"fmt"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func shellTask(script string) string {
	return h.Block(`task "t"`, `driver = "raw_exec"`, h.Block("resources", "cpu = 20", "memory = 32"),
		h.Block("config", `command = "/bin/sh"`, fmt.Sprintf(`args = ["-c", %q]`, script)))
}

func TestDroverRunFollowsADeploymentAndSaysWhyItFailed(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	good := job("app", group("web", 2, update(briefly), task("a")))
	out := h.CLI(t, c, 0, "job", "run", h.WriteFile(t, "app.hcl", good))
	h.Mentions(t, out, "Monitoring deployment", "successful")
	h.Equal(t, "terminal codes in a pipe", strings.Contains(out, "\x1b"), false)
	_, err := checkDeployment(c, "app", 0, "successful")
	h.Must(t, err)

	bad := job("app", group("web", 2, update(forever, failFast, "auto_revert = true"), h.NoRestart,
		shellTask("echo no database at $((5000+432)) >&2; exit 42")))
	out = h.CLI(t, c, 1, "job", "run", h.WriteFile(t, "app.hcl", bad))
	h.Mentions(t, out, "Exit Code: 42", "no database at 5432", "rolling back to job version 0")
	_, err = checkDeployment(c, "app", 2, "successful")
	h.Must(t, err)

	failed := waitDeployment(t, c, "app", 1, "failed")
	h.Mentions(t, h.CLI(t, c, 0, "deployment", "status", failed.ID[:8]), "failed", "no database at 5432")
	h.CLI(t, c, 1, "deployment", "status", "-monitor", failed.ID)
	h.CLI(t, c, 1, "deployment", "pause", failed.ID)
	h.Mentions(t, h.CLI(t, c, 0, "job", "status", "app"), "Latest Deployment", "Job Version = 2")
	const versions = "{{range .}}{{.JobVersion}}{{end}}"
	h.Equal(t, "the job's deployments", h.CLI(t, c, 0, "job", "deployments", "-t", versions, "app"), "210\n")
	h.Equal(t, "a page of deployments", h.CLI(t, c, 0, "deployment", "list", "-per-page", "2", "-t", versions)[:3], "21\n")
}

func TestHealthIsSetByHand(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(job("app", group("web", 1, h.Block("update", `health_check = "manual"`), task("a"))))
	alloc := c.WaitAllocs("app", "running", 1)[0]
	d := waitDeployment(t, c, "app", 0, "running")
	_, _, err := c.API.Deployments().SetAllocHealth(d.ID, []string{alloc.ID}, nil, nil)
	h.Must(t, err)
	waitDeployment(t, c, "app", 0, "successful")
}

func TestDroverStatusTellsACrashLoopFromRestartsByHand(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "calm"}.HCL())
	c.Submit(h.Spec{ID: "loop", Script: "exit 3", Group: h.Block("restart", "attempts = 2", `delay = "100ms"`, `interval = "1h"`, `mode = "delay"`)}.HCL())
	id := c.WaitAllocs("calm", "running", 1)[0].ID
	for restarts := range uint64(2) {
		h.CLI(t, c, 0, "alloc", "restart", id)
		h.Await(t, "restarted", true, func() bool {
			task := c.Alloc(id).TaskStates["t"]
			return task.Restarts > restarts && task.State == "running"
		})
	}
	loops := func(id string) bool { return strings.Contains(h.CLI(t, c, 0, "job", "status", id), "Crash-Looping") }
	h.Await(t, "the crashing task loops", true, func() bool { return loops("loop") })
	h.Equal(t, "the restarted task loops", loops("calm"), false)
}

func TestTaggedVersionOutlivesTheLimitAndTheCollector(t *testing.T) {
	t.Parallel()
	c := h.Start(t, "server { job_tracked_versions = 2 }")
	versions := func() string {
		return strings.TrimSpace(h.CLI(t, c, 0, "job", "history", "-t", "{{range .}}{{.Version}} {{end}}", "app"))
	}
	c.Submit(h.Spec{ID: "app", Count: 1}.HCL())
	h.CLI(t, c, 0, "job", "tag", "apply", "-name", "known good", "app")
	for count := 2; count <= 5; count++ {
		c.Submit(h.Spec{ID: "app", Count: count}.HCL())
	}
	h.Mentions(t, h.CLI(t, c, 1, "job", "tag", "apply", "-name", "known good", "app"), "already exists")
	h.Equal(t, "oldest version", strings.HasSuffix(versions(), " 0"), true)
	h.CLI(t, c, 0, "job", "revert", "-detach", "app", "known good")
	h.Equal(t, "count", *h.ReadJob(t, c, "app").TaskGroups[0].Count, 1)

	h.CLI(t, c, 0, "job", "stop", "app")
	h.CLI(t, c, 0, "system", "gc")
	h.Equal(t, "oldest version of the dead job", strings.HasSuffix(versions(), " 0"), true)
	h.CLI(t, c, 0, "job", "tag", "unset", "-name", "known good", "app")
	h.Await(t, "status of reading the job", 404, func() int {
		h.CLI(t, c, 0, "system", "gc")
		status, _ := h.Request(t, c, "GET", "/v1/job/app", "")
		return status
	})
}

func TestScalingPolicyFollowsItsJobThroughScaleStopStartAndPurge(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	deploy(t, c, job("app", group("web", 1, h.Block("scaling", "max = 4"), update(briefly), task("a"))))
	policies := func() string {
		return strings.TrimSpace(h.CLI(t, c, 0, "scaling", "policy", "list", "-job", "app", "-t", "{{range .}}{{.ID}} {{.Enabled}}{{end}}"))
	}
	id := h.ReadJob(t, c, "app").TaskGroups[0].Scaling.ID
	h.CLI(t, c, 0, "job", "scale", "app", "3")
	h.Must(t, running(c, "app", census{"web@1": 3})())
	h.Equal(t, "after scaling", policies(), id+" true")
	h.Mentions(t, h.CLI(t, c, 0, "scaling", "policy", "info", id[:8]), "Job:app,Group:web", "Max     = 4")
	h.Mentions(t, h.CLI(t, c, 0, "job", "scaling-events", "app"), "web         3      1")
	h.CLI(t, c, 1, "job", "scale", "-check-index", "1", "app", "2")

	h.CLI(t, c, 1, "job", "start", "app")
	h.CLI(t, c, 0, "job", "stop", "-detach", "app")
	h.Equal(t, "while stopped", policies(), id+" false")
	h.CLI(t, c, 0, "job", "start", "-detach", "app")
	h.Equal(t, "after starting", policies(), id+" true")

	c.Submit(job("app", group("web", 3, h.Block("scaling", "min = 1", "max = 4"), update(forever), task("b"))))
	waitDeployment(t, c, "app", 4, "running")
	h.Mentions(t, h.CLI(t, c, 1, "job", "scale", "app", "2"), "active deployment")
	h.CLI(t, c, 0, "job", "stop", "-detach", "-purge", "app")
	h.Equal(t, "after purging", policies(), "")
}
