//go:build linux

package ui_test

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverShowsTheAuditLogToAnAuditor(t *testing.T) {
	s := startSite(t, `audit { enabled = true }`)
	const markup = "<b>intern</b>"
	auditor := s.TokenWith("auditor", `operator { capabilities = ["audit-read"] }`)
	intern := s.TokenWith("intern", `operator { policy = "read" }`)
	intern.Name = markup
	_, _, err := s.API.ACLTokens().Update(intern, nil)
	h.Must(t, err)
	h.CLI(t, s.Cluster, 1, "namespace", "delete", "-token", intern.SecretID, "payroll")
	s.Submit(h.Spec{ID: "shop"}.HCL())

	b := newBrowser(t, s.URL)
	b.open("/ui/audit")
	b.fill("input[name=secret]", auditor.SecretID)
	b.press(kb.Enter)
	b.seeIn("main", "Bootstrap Token", "shop PUT /v1/jobs")
	b.awaitCount(`aside a[href="/ui/audit"]`, 1)

	b.click("Refused or failed")
	b.fill("input.filter", "payroll")
	b.awaitCount("tbody tr", 1)
	b.seeIn("tbody", markup, "DELETE /v1/namespace/payroll", "403")
	h.CLI(t, s.Cluster, 1, "namespace", "delete", "-token", intern.SecretID, "payroll")
	b.click("Refresh")
	b.awaitCount("tbody tr", 2)
}
