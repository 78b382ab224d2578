//go:build linux

package security

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// secured is a cluster with ACLs on, whose API client holds the management token.
type secured struct {
	*h.Cluster
	root string
	t    *testing.T
}

func startSecured(t *testing.T, configs ...string) *secured {
	t.Helper()
	c := h.Start(t, append([]string{h.ACLsOn}, configs...)...)
	root := c.Bootstrap()
	c.AwaitKeyring()
	return &secured{Cluster: c, root: root, t: t}
}

func (c *secured) addNode() *h.Agent {
	c.t.Helper()
	return c.AddNode("n1", h.ACLsOn)
}

func (c *secured) putPolicy(name, rules string) {
	c.t.Helper()
	_, err := c.API.ACLPolicies().Upsert(&api.ACLPolicy{Name: name, Rules: rules}, nil)
	h.Must(c.t, err)
}

func (c *secured) createToken(token api.ACLToken) *api.ACLToken {
	c.t.Helper()
	token.Type = "client"
	created, _, err := c.API.ACLTokens().Create(&token, nil)
	h.Must(c.t, err)
	return created
}

// tokenWith returns the secret of a new token that has one policy for each text of rules.
func (c *secured) tokenWith(rules ...string) string {
	c.t.Helper()
	var names []string
	for i, text := range rules {
		names = append(names, "policy-"+rand.Text())
		c.putPolicy(names[i], text)
	}
	return c.createToken(api.ACLToken{Policies: names}).SecretID
}

func (c *secured) addNamespaces(names ...string) {
	c.t.Helper()
	for _, name := range names {
		_, err := c.API.Namespaces().Register(&api.Namespace{Name: name}, nil)
		h.Must(c.t, err)
	}
}

func (c *secured) putVariable(namespace, path, value string) *api.Variable {
	c.t.Helper()
	written, _, err := c.API.Variables().Create(variable(path, value), &api.WriteOptions{Namespace: namespace})
	h.Must(c.t, err)
	return written
}

func variable(path, value string) *api.Variable {
	return &api.Variable{Path: path, Items: api.VariableItems{"value": value}}
}

func valueAt(t *testing.T, client *api.Client, namespace, path string) string {
	t.Helper()
	read, _, err := client.Variables().Read(path, in(namespace))
	h.Must(t, err)
	return read.Items["value"]
}

func in(namespace string) *api.QueryOptions { return &api.QueryOptions{Namespace: namespace} }

func namespaceRule(name, policy string) string {
	return fmt.Sprintf("namespace %q { policy = %q }\n", name, policy)
}

func capabilityRule(namespace string, capabilities ...string) string {
	return fmt.Sprintf("namespace %q { capabilities = %s }\n", namespace, quoted(capabilities))
}

// variablesRule maps path patterns to space-separated capabilities.
func variablesRule(namespace string, paths map[string]string) string {
	var rules strings.Builder
	for path, capabilities := range paths {
		fmt.Fprintf(&rules, "path %q { capabilities = %s }\n", path, quoted(strings.Fields(capabilities)))
	}
	return fmt.Sprintf("namespace %q {\nvariables {\n%s}\n}\n", namespace, &rules)
}

func quoted(words []string) string {
	return `["` + strings.Join(words, `", "`) + `"]`
}

// idleJob is a service of count mock tasks, with extra settings added to the job.
func idleJob(namespace, id string, count int, extra ...string) string {
	return fmt.Sprintf(`
job %q {
  namespace = %q
  %s
  group "g" {
    count = %d
    task "t" {
      driver = "mock_driver"
      config { run_for = "1h" }
    }
  }
}`, id, namespace, strings.Join(extra, "\n"), count)
}

// scriptJob runs a shell script and then idles, with extra blocks added to the task.
func scriptJob(namespace, id, script string, extra ...string) string {
	return fmt.Sprintf(`
job %q {
  namespace = %q
  group "g" {
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", %q]
      }
      %s
    }
  }
}`, id, namespace, script+"; exec sleep 3600", strings.Join(extra, "\n"))
}

func (c *secured) waitRunning(namespace, jobID string) *api.AllocationListStub {
	c.t.Helper()
	var running *api.AllocationListStub
	h.Eventually(c.t, func() error {
		allocs, _, err := c.API.Jobs().Allocations(jobID, false, in(namespace))
		if len(allocs) != 1 || allocs[0].ClientStatus != "running" {
			return errors.Join(fmt.Errorf("%s is not running in %s", jobID, namespace), err)
		}
		running = allocs[0]
		return nil
	})
	return running
}

// call sends a request such as "GET /v1/jobs" with a token, and a JSON body unless that is nil.
func call(t *testing.T, agent *h.Agent, token, request string, body any) (code int, reply string) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	var payload bytes.Buffer
	if body != nil {
		h.Must(t, json.NewEncoder(&payload).Encode(body))
	}
	var headers []string
	if token != "" {
		headers = []string{"X-Nomad-Token", token}
	}
	return h.Ask(t, agent, method, path, payload.String(), headers...)
}

func (c *secured) expect(want int, token, request string, body any) {
	c.t.Helper()
	if code, reply := call(c.t, c.Agent, token, request, body); code != want {
		c.t.Errorf("%s: got %d %.100q, want %d", request, code, reply, want)
	}
}

// endpoint is a request, and the space-separated names of the tokens that may make it.
type endpoint struct {
	request string
	body    any
	allowed string
}

// checkAccess makes every request with every token, and expects 200 or else 403.
func checkAccess(t *testing.T, agent *h.Agent, tokens map[string]string, endpoints []endpoint) {
	t.Helper()
	for _, e := range endpoints {
		for name, token := range tokens {
			want := http.StatusForbidden
			if slices.Contains(strings.Fields(e.allowed), name) {
				want = http.StatusOK
			}
			if code, reply := call(t, agent, token, e.request, e.body); code != want {
				t.Errorf("%s with token %q: got %d %.100q, want %d", e.request, name, code, reply, want)
			}
		}
	}
}

type object = map[string]any

func sorted[T any](items []T, name func(T) string) []string {
	var names []string
	for _, item := range items {
		names = append(names, name(item))
	}
	slices.Sort(names)
	return names
}

// cli runs a command with the management token. The words of the command's name come first, as one text.
func (c *secured) cli(name string, args ...string) string {
	c.t.Helper()
	return h.CLI(c.t, c.Cluster, 0, append(append(strings.Fields(name), "-token", c.root), args...)...)
}
