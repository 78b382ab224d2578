//go:build linux

package ui_test

import (
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverShowsQuotasSharesDependenciesAndGangs(t *testing.T) {
	c := h.StartWithNode(t)
	b := newBrowser(t, c.URL)
	// Nomad's Go client would drop gang and depends_on.
	run := func(job h.Spec) { h.CLI(t, c, 0, "job", "run", "-detach", h.WriteFile(t, "job.hcl", job.HCL())) }

	b.open("/ui/quotas")
	b.see("No quotas")
	h.CLI(t, c, 0, "quota", "apply", h.Example(t, "shop.quota.hcl"))
	h.CLI(t, c, 0, "namespace", "apply", "-quota", "shop", "default")
	run(h.Spec{ID: "web", CPU: 1000, Memory: 100})
	b.seeIn("tbody", "shop", "default", "CPU 1 GHz of 4 GHz")
	b.click("shop")
	b.see("Memory 100 MiB of 8 GiB", "Device nvidia/gpu 0 of 2", "Variables 0 B of 10 MiB", "Memory in node pool default 100 MiB of 4 GiB")
	b.click("Quotas")
	b.click("Fair shares")
	b.seeIn("tbody", "default 25% cpu shop")

	run(h.Spec{ID: "train", Type: "batch", Job: "gang = true", Count: 4, CPU: 1000})
	b.open("/ui/jobs/train@default")
	b.see("batch, as a gang", "3 of the 4 allocations that it needs would fit", "quota shop")

	run(h.Spec{ID: "report", Type: "batch", Job: `priority = 60
		depends_on "web" {}
		depends_on "<b>fetch" { condition = "complete" }`})
	b.open("/ui/jobs")
	b.see(`The job is a gang`, `job "<b>fetch" to be complete`)
	b.click("report")
	b.see("<b>fetch complete missing", "Version 0 waits until all of these are met", "Why it waits")
	run(h.Spec{ID: "<b>fetch", Type: "batch", Job: "priority = 60", Mock: `run_for = "1ms"`})
	b.see("web healthy met", "<b>fetch complete met", "g[0] running")
	b.click("web")
	b.seeIn("h1", "web")
}
