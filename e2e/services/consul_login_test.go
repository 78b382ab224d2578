//go:build linux

package services

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
	"github.com/drover-project/drover/internal/consul/consultest"
)

// holders says who has each token that the fake has given out and that is still valid.
func holders(t *testing.T, fake *consultest.Server) map[string]string {
	found := map[string]string{}
	for token, login := range fake.Logins() {
		payload, err := base64.RawURLEncoding.DecodeString(strings.Split(login.BearerToken, ".")[1])
		h.Must(t, err)
		claims := h.Decode[map[string]any](t, string(payload))
		found[token] = fmt.Sprintf("service %v, task %v, in %v, for %v, by %s", claims["nomad_service"], claims["nomad_task"], claims["consul_namespace"], claims["aud"], login.AuthMethod)
	}
	return found
}

func TestServicesAndTasksLogInToConsulWithTheirIdentities(t *testing.T) {
	t.Parallel()
	c, fake := withFakeConsul(t, `token = "agent"`, `service_auth_method = "services"`, `task_auth_method = "tasks"`,
		h.Block("service_identity", `aud = ["consul.io"]`, `ttl = "1h"`), h.Block("task_identity", `aud = ["consul.io"]`, `ttl = "1h"`))
	fake.PutKey("of-task", "color", "red")
	version := func(more ...string) string {
		own := consulService("own", `identity { aud = ["other"] }`)
		task := realTask(`consul { namespace = "of-task" }`, own, template(`{{ key "color" }} {{ env "CONSUL_TOKEN" }}`))
		web := consulService("$${NOMAD_JOB_NAME}-web", scriptCheck("run", "true", `task = "t"`))
		return job("shop", append(more, dynamicPort, quickUpdate, `consul { namespace = "of-group" }`, web, task)...)
	}
	alloc := launch(t, c, version())
	h.Await(t, "status of the check", "passing", func() string { return fake.Check("run").Status })

	// Neither a service that is added in place nor a new agent costs the others their tokens.
	submit(t, c, version(consulService("late")))
	h.Await(t, "services", 3, func() int { return len(fake.Services()) })
	c.Nodes[0].Kill()
	c.Nodes[0].Start()
	fake.Forget()
	h.Await(t, "services", 3, func() int { return len(fake.Services()) })
	h.Equal(t, "allocations", len(h.AllocsOf(t, c, "shop")), 1)
	h.Equal(t, "logins", len(fake.Requests("/v1/acl/login")), 4)

	const task = "service <nil>, task t, in of-task, for consul.io, by tasks"
	const web = "service shop-web, task <nil>, in of-group, for consul.io, by services"
	who := holders(t, fake)
	text, err := rendered(c, alloc)()
	h.Must(t, err)
	token := strings.TrimPrefix(text, "red ")
	h.Equal(t, "holder of the token in the environment", who[token], task)
	h.Mentions(t, h.CLI(t, c, 0, "alloc", "exec", alloc.ID, "cat", "secrets/consul_token"), token)

	fake.SetDown(true)
	c.StopJob("shop")
	c.WaitAllocs("shop", "complete", 1)
	fake.SetDown(false)
	h.Await(t, "services and tokens", 0, func() int { return len(fake.Services()) + len(fake.Logins()) })
	who["agent"] = "agent"
	h.Equal(t, "tokens", aimedAt(fake, func(r consultest.Request) string { return who[r.Token] }), map[string][]string{
		"read color": {task}, "register shop-web": {web}, "update run": {web},
		"register own":    {"service own, task <nil>, in of-task, for other, by services"},
		"register late":   {"service late, task <nil>, in of-group, for consul.io, by services"},
		"remove shop-web": {"agent"}, "remove own": {"agent"}, "remove late": {"agent"},
	})
	if log := c.Nodes[0].Log(); strings.Contains(log, token) {
		t.Error("the node logged a token")
	}
}
