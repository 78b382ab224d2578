//go:build linux

package rules

import (
	"fmt"
	"net/http"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func after(id, condition string) string {
	return fmt.Sprintf("depends_on %q { condition = %q }\n", id, condition)
}

// start goes through the command line, since Nomad's Go client drops the fields that it does not know.
func start(t *testing.T, c *h.Cluster, job h.Spec) {
	t.Helper()
	h.CLI(t, c, 0, "job", "run", "-detach", jobFile(t, job))
}

func TestDroverHoldsADependentThroughCollectionAndALeaderChange(t *testing.T) {
	t.Parallel()
	c, gate := startThree(t), h.NewGate(t)
	start(t, c, h.Spec{ID: "fetch", Type: "batch", Mock: `run_for = "1ms"`})
	start(t, c, h.Spec{ID: "migrate", Type: "batch", Script: gate.Wait()})
	start(t, c, h.Spec{ID: "web", Job: after("fetch", "complete") + after("migrate", "complete")})
	c.WaitAllocs("fetch", "complete", 1)
	h.CLI(t, c, 0, "system", "gc")
	h.KillLeader(t, c)

	h.Equal(t, "status", *h.ReadJob(t, c, "web").Status, "pending")
	h.Mentions(t, h.CLI(t, c, 0, "job", "status", "web"), "Dependencies", "it has completed", "it has not finished")
	h.Mentions(t, h.CLI(t, c, 0, "job", "explain", "web"), `waits for job "migrate" to be complete`)
	_, text := h.Request(t, c, "GET", "/v1/job/web/dependencies", "")
	h.Mentions(t, text, `"Held":true`, `"State":"met"`, `"State":"waiting"`)
	h.Equal(t, "allocations", len(h.AllocsOf(t, c, "web")), 0)
	gate.Open(t)
	h.Await(t, "web", 1, running(t, c, "web"))

	h.CLI(t, c, 0, "job", "stop", "-purge", "web")
	h.Await(t, "a dependency that nothing needs", http.StatusNotFound, func() int {
		h.CLI(t, c, 0, "system", "gc")
		status, _ := h.Request(t, c, "GET", "/v1/job/fetch", "")
		return status
	})
}

func TestDroverRunsSeveralFilesInTheOrderOfTheirDependencies(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	out := h.CLI(t, c, 0, "job", "run", h.Example(t, "pipeline/shop.nomad.hcl"), h.Example(t, "pipeline/migrate.nomad.hcl"), h.Example(t, "pipeline/db.nomad.hcl"))
	h.Mentions(t, out, `Job "shop" waits for job "migrate" to be complete`, "successful")
	db, migrate, shop := h.AllocsOf(t, c, "db")[0], h.AllocsOf(t, c, "migrate")[0], h.AllocsOf(t, c, "shop")[0]
	if migrate.CreateIndex < db.DeploymentStatus.ModifyIndex || shop.CreateIndex < migrate.ModifyIndex || migrate.ClientStatus != "complete" {
		t.Errorf("the jobs were placed out of order:\n%s", out)
	}

	withVariable := h.WriteFile(t, "v.hcl", `variable "n" {}`+h.Spec{ID: "v"}.HCL())
	plain := jobFile(t, h.Spec{ID: "plain"})
	h.Mentions(t, h.CLI(t, c, 1, "job", "run", "-var", "n=1", "-var", "m=1", withVariable, plain), `variable "m"`)
	h.Mentions(t, h.CLI(t, c, 1, "job", "run", plain, jobFile(t, h.Spec{ID: "z", Count: -1})), "z.nomad.hcl")
	h.Mentions(t, h.CLI(t, c, 1, "job", "run", plain, plain), "both hold")
	h.Mentions(t, h.CLI(t, c, 1, "job", "status", "plain"), "no job")
	h.CLI(t, c, 0, "job", "run", "-var", "n=1", withVariable, plain)
	_, source := h.Request(t, c, "GET", "/v1/job/plain/submission?version=0", "")
	h.Equal(t, "the variables kept with a job that has none", len(h.Decode[struct{ VariableFlags map[string]string }](t, source).VariableFlags), 0)
}

func TestDroverReportsBrokenDependenciesAndRefusesCycles(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	// A job of the same name in another namespace is neither seen nor shown.
	h.CLI(t, c, 0, "namespace", "apply", "other")
	h.CLI(t, c, 0, "job", "run", jobFile(t, h.Spec{ID: "a", Type: "batch", Job: in("other"), Mock: `run_for = "1ms"`}))
	b := jobFile(t, h.Spec{ID: "b", Job: after("a", "complete")})
	h.Mentions(t, h.CLI(t, c, 2, "job", "run", b), `Dependency "a" is missing`)
	h.Mentions(t, h.CLI(t, c, 1, "job", "plan", b), "no such job")

	start(t, c, h.Spec{ID: "a", Type: "batch", Script: "exit 1", Group: h.NoRestart + h.NoReschedule})
	h.Mentions(t, h.CLI(t, c, 2, "job", "run", b), `Dependency "a" is failed`, "will not be rescheduled")
	h.CLI(t, c, 0, "job", "stop", "a")
	h.Mentions(t, h.CLI(t, c, 0, "job", "status", "b"), "it is stopped")

	start(t, c, h.Spec{ID: "c", Job: after("b", "healthy")})
	cyclic := jobFile(t, h.Spec{ID: "a", Type: "batch", Job: after("c", "healthy")})
	h.Mentions(t, h.CLI(t, c, 1, "job", "run", cyclic), "a -> c -> b -> a")
	h.Mentions(t, h.CLI(t, c, 1, "job", "run", b, jobFile(t, h.Spec{ID: "a", Type: "batch", Job: after("b", "healthy")})), "b -> a -> b")
	h.Mentions(t, h.CLI(t, c, 1, "job", "run", jobFile(t, h.Spec{ID: "d", Job: after("b", "complete")})), "service job")
	h.Mentions(t, h.CLI(t, c, 1, "job", "validate", cyclic), "a -> c -> b -> a")

	// Of several files, none is submitted if one could never be met, whether by another file or by the cluster.
	first := jobFile(t, h.Spec{ID: "first"})
	h.Mentions(t, h.CLI(t, c, 1, "job", "run", first, jobFile(t, h.Spec{ID: "d", Job: after("first", "complete")})), "service job")
	h.Mentions(t, h.CLI(t, c, 1, "job", "run", first, cyclic), "a -> c -> b -> a")
	h.Mentions(t, h.CLI(t, c, 1, "job", "status", "first"), "no job")
	// A dependency may be turned round in one run.
	start(t, c, h.Spec{ID: "x", Job: after("y", "healthy")})
	h.CLI(t, c, 0, "job", "run", "-detach", jobFile(t, h.Spec{ID: "y", Job: after("x", "healthy")}), jobFile(t, h.Spec{ID: "x"}))

	start(t, c, h.Spec{ID: "a", Type: "batch", Script: "true"})
	h.Await(t, "c", 1, running(t, c, "c"))
}
