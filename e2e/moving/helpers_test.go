//go:build linux

// Package moving covers importing a real Nomad, going back to it, and checking a folder of job files.
package moving

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestMain(m *testing.M) { h.MainInOwnNetwork(m) }

// secret is in every value that no output may hold.
const secret = "s3cr3t"

// A cluster is of Nomad or of Drover. If it has ACLs, its API client holds the token.
type cluster struct {
	*h.Cluster
	token string
	t     *testing.T
}

// open waits until a cluster can store variables.
func open(t *testing.T, c *h.Cluster, withACLs bool) *cluster {
	t.Helper()
	opened := &cluster{Cluster: c, t: t}
	if withACLs {
		opened.token = c.Bootstrap()
	}
	c.AwaitKeyring()
	return opened
}

// run runs a program against the cluster, and ends the test unless it exits with the code. No secret may show.
func (c *cluster) run(wantCode int, env []string, program string, args ...string) string {
	c.t.Helper()
	cmd := h.Counted(c.t, exec.CommandContext(c.t.Context(), program, args...))
	cmd.Env = h.Environ(append([]string{"NOMAD_ADDR=" + c.URL, "NOMAD_TOKEN=" + c.token}, env...)...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != wantCode {
		c.t.Fatalf("%v: %v, want exit code %d:\n%s", args, err, wantCode, out)
	}
	for _, hidden := range []string{secret, c.token, strings.TrimPrefix(strings.Join(env, " "), fromToken)} {
		if hidden != "" && strings.Contains(string(out), hidden) {
			c.t.Errorf("%v shows the secret %q:\n%s", args, hidden, out)
		}
	}
	return string(out)
}

const fromToken = "DROVER_FROM_TOKEN="

func (c *cluster) drover(wantCode int, args ...string) string {
	c.t.Helper()
	return c.run(wantCode, nil, h.Binary(c.t), args...)
}

func (c *cluster) nomad(args ...string) string {
	c.t.Helper()
	return c.run(0, nil, "nomad", args...)
}

// importFrom runs the import. A later flag overrides an earlier one.
func (c *cluster) importFrom(source *cluster, wantCode int, flags ...string) string {
	c.t.Helper()
	return c.run(wantCode, []string{fromToken + source.token}, h.Binary(c.t), append([]string{"import", "-from", source.URL}, flags...)...)
}

func (c *cluster) write(path string, body any) {
	c.t.Helper()
	_, err := c.API.Raw().Write(path, body, nil, nil)
	h.Must(c.t, err)
}

func (c *cluster) putVariable(namespace, path string, items api.VariableItems) {
	c.t.Helper()
	_, _, err := c.API.Variables().Create(&api.Variable{Namespace: namespace, Path: path, Items: items}, &api.WriteOptions{Namespace: namespace})
	h.Must(c.t, err)
}

func (c *cluster) job(namespace, id string) *api.Job {
	c.t.Helper()
	job, _, err := c.API.Jobs().Info(id, &api.QueryOptions{Namespace: namespace})
	h.Must(c.t, err)
	return job
}

var everywhere = &api.QueryOptions{Namespace: "*"}

// variables reads them all, by namespace and path.
func (c *cluster) variables() map[string]api.VariableItems {
	c.t.Helper()
	stubs, _, err := c.API.Variables().List(everywhere)
	h.Must(c.t, err)
	all := map[string]api.VariableItems{}
	for _, stub := range stubs {
		v, _, err := c.API.Variables().Read(stub.Path, &api.QueryOptions{Namespace: stub.Namespace})
		h.Must(c.t, err)
		all[stub.Namespace+" "+stub.Path] = v.Items
	}
	return all
}

// running lists the allocations that run, by namespace and name.
func (c *cluster) running() []string {
	allocs, _, err := c.API.Allocations().List(everywhere)
	h.Must(c.t, err)
	var names []string
	for _, alloc := range allocs {
		if alloc.ClientStatus == api.AllocClientStatusRunning {
			names = append(names, alloc.Namespace+" "+alloc.Name)
		}
	}
	slices.Sort(names)
	return names
}

// awaitOutput waits until task "t" of a job's newest allocation has printed just this.
func (c *cluster) awaitOutput(namespace, job, want string) {
	c.t.Helper()
	query := &api.QueryOptions{Namespace: namespace}
	h.Eventually(c.t, func() error {
		allocs, _, err := c.API.Jobs().Allocations(job, false, query)
		if err != nil || len(allocs) == 0 {
			return errors.Join(errors.New("no allocation of "+job), err)
		}
		text, err := h.ReadAll(c.API.Raw().Response("/v1/client/fs/logs/"+allocs[0].ID+"?task=t&type=stdout&plain=true&origin=start", query))
		return errors.Join(err, h.Differs("the output of "+job, text, want))
	})
}

// proxyTo forwards to an agent.
func proxyTo(t *testing.T, agent *h.Agent) http.Handler {
	address, err := url.Parse(agent.URL)
	h.Must(t, err)
	return httputil.NewSingleHostReverseProxy(address)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func jobFile(t *testing.T, job h.Spec) string { return h.WriteFile(t, "job.nomad.hcl", job.HCL()) }
