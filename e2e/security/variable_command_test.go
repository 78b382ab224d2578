//go:build linux

package security

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestVarCommandsWriteReadListAndPurge(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	activeKey(t, c.API)
	created := h.Decode[api.Variable](t, h.CLI(t, c, 0, "var", "put", "app/db", "user=me", "note=@"+h.WriteFile(t, "note", "a\r\nb\n")))
	h.Equal(t, "an item from a file", h.CLI(t, c, 0, "var", "get", "-item", "note", "app/db"), "a\r\nb\n")
	h.Mentions(t, h.CLI(t, c, 1, "var", "put", "app/db", "user=you"), "check-and-set")
	h.CLI(t, c, 0, "var", "put", "-check-index", fmt.Sprint(created.ModifyIndex), "app/db", "user=you")

	// The file holds the index, so it can be put back once.
	saved := "@" + h.WriteFile(t, "db.hcl", h.CLI(t, c, 0, "var", "get", "-out", "hcl", "app/db"))
	h.CLI(t, c, 0, "var", "put", saved, "port=5432")
	h.CLI(t, c, 1, "var", "put", saved)
	h.Equal(t, "items", h.Decode[api.Variable](t, h.CLI(t, c, 0, "var", "get", "app/db")).Items, api.VariableItems{"user": "you", "port": "5432"})
	h.Equal(t, "through a template", h.CLI(t, c, 0, "var", "get", "-out", "go-template", "-template", "{{.Items.port}}", "app/db"), "5432\n")

	h.CLI(t, c, 0, "var", "put", "-force", "app/web", "a=b")
	h.CLI(t, c, 0, "var", "put", "other", "a=b")
	h.Equal(t, "by prefix", h.CLI(t, c, 0, "var", "list", "-out", "terse", "app"), "app/db\napp/web\n")
	h.Equal(t, "by filter", h.CLI(t, c, 0, "var", "list", "-out", "terse", "-filter", `Path contains "web"`), "app/web\n")
	page := h.Decode[struct{ QueryMeta api.QueryMeta }](t, h.CLI(t, c, 0, "var", "list", "-per-page", "2"))
	h.Equal(t, "the next page", h.CLI(t, c, 0, "var", "list", "-out", "terse", "-page-token", page.QueryMeta.NextToken), "other\n")

	h.CLI(t, c, 1, "var", "purge", "-check-index", "1", "app/db")
	h.CLI(t, c, 0, "var", "purge", "app/db")
	h.Mentions(t, h.CLI(t, c, 1, "var", "get", "app/db"), "not found")

	h.CLI(t, c, 0, "var", "put", "nomad/job-templates/web", "template=the text")
	h.Mentions(t, h.CLI(t, c, 0, "job", "init", "-list-templates"), "web")
	file := filepath.Join(t.TempDir(), "job.hcl")
	h.CLI(t, c, 0, "job", "init", "-template", "web", file)
	h.Equal(t, "the job file", h.Peek(file), "the text")
}

func TestDroverVarLockRunsOneCommandAtATime(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	journal, gate := filepath.Join(t.TempDir(), "journal"), h.NewGate(t)
	var runs sync.WaitGroup
	for range 3 {
		runs.Go(func() {
			out, code := c.CLI("var", "lock", "locks/one", "echo in >> "+journal+"; "+gate.Wait()+"; echo out >> "+journal+"; exit 7")
			h.Equal(t, "exit code, with "+out, code, 1)
			h.Mentions(t, out, "exit status 7")
		})
	}
	h.Await(t, "journal", "in\n", func() string { return h.Peek(journal) })
	h.CLI(t, c, 0, "var", "lock", "-early-return", "locks/one", "echo early >> "+journal)
	h.Mentions(t, h.CLI(t, c, 1, "var", "purge", "locks/one"), "locked")
	gate.Open(t)
	runs.Wait()
	h.Equal(t, "journal", h.Peek(journal), strings.Repeat("in\nout\n", 3))
}

func TestDroverVarLockStopsItsCommandWhenTheLockIsLost(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	file := filepath.Join(t.TempDir(), "pid")
	var run sync.WaitGroup
	run.Go(func() {
		out, code := c.CLI("var", "lock", "-ttl", "10s", "lock", "sleep 100 & echo $! > "+file+"; wait")
		h.Equal(t, "exit code", code, 1)
		h.Mentions(t, out, "was lost")
	})
	h.Await(t, "the command has begun", true, func() bool { return strings.HasSuffix(h.Peek(file), "\n") })
	held, _, err := c.API.Variables().Read("lock", nil)
	h.Must(t, err)
	_, _, err = c.API.Variables().ReleaseLock(&api.Variable{Path: "lock", Lock: held.Lock}, nil)
	h.Must(t, err)
	run.Wait()
	h.Await(t, "what the command started", "", func() string { return h.Peek("/proc/" + strings.TrimSpace(h.Peek(file)) + "/cmdline") })
}

func TestRefusedWritesShowNoMoreOfAVariableThanTheTokenMayRead(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.addNamespaces("red")
	claim := variable("leader", "swordfish")
	claim.Lock = &api.VariableLock{TTL: "5m"}
	held, _, err := c.API.Variables().AcquireLock(claim, nil)
	h.Must(t, err)
	writer := c.tokenWith(variablesRule("default", map[string]string{"*": "write destroy"}))
	reader := c.tokenWith(variablesRule("default", map[string]string{"*": "read write"}))

	for _, request := range []string{"PUT /v1/var/leader", "PUT /v1/var/leader?cas=0", "PUT /v1/var/leader?lock-acquire", "DELETE /v1/var/leader?cas=1"} {
		code, reply := call(t, c.Agent, writer, request, variable("leader", "mine"))
		h.Equal(t, request, code, http.StatusConflict)
		h.Equal(t, request+" shows the value or the lock", strings.Contains(reply, "swordfish") || strings.Contains(reply, held.Lock.ID), false)
	}
	for _, request := range []string{"GET /v1/var/leader", "GET /v1/vars", "PUT /v1/var/leader"} {
		_, reply := call(t, c.Agent, reader, request, variable("leader", "mine"))
		h.Mentions(t, reply, `"leader"`)
		h.Equal(t, request+" shows the lock", strings.Contains(reply, held.Lock.ID), false)
	}

	elsewhere := variable("sneaked", "x")
	elsewhere.Namespace = "red"
	c.expect(http.StatusForbidden, writer, "PUT /v1/var/sneaked", elsewhere)
	c.expect(http.StatusNotFound, c.root, "GET /v1/var/sneaked?namespace=red", nil)
	c.expect(http.StatusOK, c.tokenWith(variablesRule("red", map[string]string{"*": "write"})), "PUT /v1/var/sneaked", elsewhere)
}

func TestDroverKeepsVariablesOnlyInNamespacesThatExist(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.expect(http.StatusBadRequest, c.root, "PUT /v1/var/a?namespace=red", variable("a", "x"))
	c.addNamespaces("red")
	c.putVariable("red", "a", "x")
	c.expect(http.StatusConflict, c.root, "DELETE /v1/namespace/red", nil)
	c.expect(http.StatusNoContent, c.root, "DELETE /v1/var/a?namespace=red", nil)
	c.expect(http.StatusOK, c.root, "DELETE /v1/namespace/red", nil)
}
