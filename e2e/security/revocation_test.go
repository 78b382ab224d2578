//go:build linux

package security

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// later runs a request that lasts, and returns what waits for its end.
func later(t *testing.T, request func() error) (wait func() error) {
	ended := make(chan error, 1)
	go func() { ended <- request() }()
	return func() error {
		t.Helper()
		select {
		case err := <-ended:
			return err
		case <-time.After(h.Patience):
			t.Fatal("the request goes on")
			return nil
		}
	}
}

func TestDroverEndsABlockingQueryWithItsRights(t *testing.T) {
	t.Parallel()
	c := startSecured(t, `acl { token_min_expiration_ttl = "1s" }`)
	c.addNamespaces("red", "blue")
	c.putPolicy("steady", namespaceRule("*", "read"))
	c.putPolicy("moved", namespaceRule("red", "read"))
	c.putPolicy("narrowed", namespaceRule("*", "read"))
	_, meta, err := c.API.Jobs().List(nil)
	h.Must(t, err)
	var seen []*api.JobListStub
	block := func(token *api.ACLToken, namespace string, jobs *[]*api.JobListStub) func() error {
		client := c.Client(token.SecretID)
		return later(t, func() (err error) {
			*jobs, _, err = client.Jobs().List(&api.QueryOptions{Namespace: namespace, WaitIndex: meta.LastIndex})
			return err
		})
	}
	doomed := c.createToken(api.ACLToken{Policies: []string{"steady"}})
	deleted := block(doomed, "red", new([]*api.JobListStub))
	moved := block(c.createToken(api.ACLToken{Policies: []string{"moved"}}), "red", new([]*api.JobListStub))
	narrowed := block(c.createToken(api.ACLToken{Policies: []string{"narrowed"}}), "*", &seen)
	// By the time that this one has expired, the others are waiting.
	expiring := block(c.createToken(api.ACLToken{Policies: []string{"steady"}, ExpirationTTL: time.Second}), "red", new([]*api.JobListStub))
	h.Equal(t, "once the token has expired", h.StatusOf(expiring()), http.StatusForbidden)

	h.Must(t, c.API.System().GarbageCollect())
	left, _, err := c.API.ACLTokens().List(nil)
	h.Must(t, errors.Join(err, h.Differs("tokens after a collection", len(left), 4)))

	_, err = c.API.ACLTokens().Delete(doomed.AccessorID, nil)
	h.Must(t, err)
	h.Equal(t, "once the token is deleted", h.StatusOf(deleted()), http.StatusForbidden)
	c.putPolicy("moved", namespaceRule("blue", "read"))
	h.Equal(t, "once the policy has changed", h.StatusOf(moved()), http.StatusForbidden)
	c.putPolicy("narrowed", namespaceRule("blue", "read"))
	c.Submit(idleJob("red", "app", 0))
	h.Must(t, narrowed())
	h.Equal(t, "jobs that the narrowed token sees", len(seen), 0)
}

func TestDroverEndsStreamsWithTheirToken(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	node := c.addNode()
	c.Submit(scriptJob("default", "app", "echo hello"))
	alloc := c.Alloc(c.waitRunning("default", "app").ID)
	c.putPolicy("debug", capabilityRule("default", "read-logs", "alloc-exec", "alloc-node-exec"))
	token := c.createToken(api.ACLToken{Policies: []string{"debug"}})

	var streams []func() error
	for _, agent := range []*h.Agent{c.Agent, node} {
		client := agent.Client(token.SecretID)
		logs, err := client.Raw().Response("/v1/client/fs/logs/"+alloc.ID+"?task=t&type=stdout&follow=true&plain=true", nil)
		h.Must(t, err)
		defer logs.Close()
		output, into := io.Pipe()
		input, _ := io.Pipe()
		streams = append(streams, later(t, func() error {
			defer into.Close()
			_, err := client.Allocations().Exec(context.Background(), alloc, "t", false, []string{"/bin/sh", "-c", "echo hello; sleep 600"}, input, into, io.Discard, nil, nil)
			return err
		}))
		for _, stream := range []io.Reader{logs, output} {
			line, err := bufio.NewReader(stream).ReadString('\n')
			h.Must(t, errors.Join(err, h.Differs("first line", line, "hello\n")))
		}
		streams = append(streams, later(t, func() error {
			_, err := io.Copy(io.Discard, logs)
			return err
		}))
	}

	_, err := c.API.ACLTokens().Delete(token.AccessorID, nil)
	h.Must(t, err)
	for i, wait := range streams {
		h.Equal(t, fmt.Sprint("stream ", i, " ends as if it were whole"), wait() == nil, false)
	}
}

func TestNodeRemembersATokenBrieflyButOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	node := c.AddNode("n1", h.ACLsOn, `acl { token_ttl = "200ms" }`)
	c.putPolicy("agents", `agent { policy = "read" }`)
	kept, doomed := c.createToken(api.ACLToken{Policies: []string{"agents"}}), c.createToken(api.ACLToken{Policies: []string{"agents"}})
	status := func(token *api.ACLToken) func() int {
		return func() int {
			code, _ := call(t, node, token.SecretID, "GET /v1/agent/self", nil)
			return code
		}
	}
	h.Equal(t, "statuses", []int{status(kept)(), status(doomed)()}, []int{200, 200})
	_, err := c.API.ACLTokens().Delete(doomed.AccessorID, nil)
	h.Must(t, err)
	h.Await(t, "status of the deleted token", 403, status(doomed))

	c.Kill()
	h.Equal(t, "status with no server", status(kept)(), 200)
	h.Equal(t, "the deleted token is let in with no server", status(doomed)() == 200, false)
}

func TestBootstrapCanBeResetOnceWithAFileOnTheLeader(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	index := regexp.MustCompile(`reset index: (\d+)`).FindStringSubmatch(h.CLI(t, c.Cluster, 1, "acl", "bootstrap"))[1]
	reset := filepath.Join(c.DataDir, "server", "acl-bootstrap-reset")
	h.Must(t, os.WriteFile(reset, []byte(index+"0\n"), 0o600))
	h.Mentions(t, h.CLI(t, c.Cluster, 1, "acl", "bootstrap"), "Invalid bootstrap reset index")

	h.Must(t, os.WriteFile(reset, []byte(index+"\n"), 0o600))
	h.Mentions(t, h.CLI(t, c.Cluster, 0, "acl", "bootstrap", h.WriteFile(t, "secret", unknownToken+"\n")), "Secret ID    = "+unknownToken)
	c.expect(http.StatusOK, unknownToken, "GET /v1/acl/tokens", nil)
	h.CLI(t, c.Cluster, 1, "acl", "bootstrap")
	h.Equal(t, "the log shows a secret", strings.Contains(c.Log(), unknownToken) || strings.Contains(c.Log(), c.root), false)
}

func TestOneTimeTokenWorksOnce(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	secret := c.tokenWith(namespaceRule("default", "read"))
	once, _, err := c.Client(secret).ACLTokens().UpsertOneTimeToken(nil)
	h.Must(t, err)
	c.expect(http.StatusForbidden, once.OneTimeSecretID, "GET /v1/jobs", nil)
	token, _, err := c.Client("").ACLTokens().ExchangeOneTimeToken(once.OneTimeSecretID, nil)
	h.Must(t, err)
	h.Equal(t, "secret", token.SecretID, secret)
	_, _, err = c.Client("").ACLTokens().ExchangeOneTimeToken(once.OneTimeSecretID, nil)
	h.Equal(t, "a second exchange", h.StatusOf(err), http.StatusForbidden)
}
