//go:build linux

package services

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	consulapi "github.com/hashicorp/consul/api"

	h "github.com/drover-project/drover/e2e/harness"
	"github.com/drover-project/drover/internal/consul/consultest"
)

// withFakeConsul starts a one-node cluster whose agents have these settings in their consul block.
func withFakeConsul(t *testing.T, settings ...string) (*h.Cluster, *consultest.Server) {
	t.Helper()
	fake := consultest.New(t)
	config := h.Block("consul", append(settings, fmt.Sprintf("address = %q", fake.Address))...)
	c := h.Start(t, config)
	c.AddNode("n1", config, promptTemplates)
	return c, fake
}

// aimedAt names what each of a workload's requests to the fake was about, and gives what those requests had of something.
func aimedAt(fake *consultest.Server, what func(consultest.Request) string) map[string][]string {
	found, names := map[string][]string{}, map[string]string{}
	for _, r := range fake.Requests("/v1/") {
		subject := ""
		var service consulapi.AgentServiceRegistration
		if key, ok := strings.CutPrefix(r.Path, "/v1/kv/"); ok {
			subject = "read " + key
		} else if name, ok := strings.CutPrefix(r.Path, "/v1/health/service/"); ok {
			subject = "find " + name
		} else if id, ok := strings.CutPrefix(r.Path, "/v1/agent/check/update/"); ok {
			subject = "update " + names[id]
		} else if id, ok := strings.CutPrefix(r.Path, "/v1/agent/service/deregister/"); ok {
			subject = "remove " + names[id]
		} else if r.Path == "/v1/agent/service/register" && r.Decode(&service) {
			subject, names[service.ID] = "register "+service.Name, service.Name
			for _, check := range service.Checks {
				names[check.CheckID] = check.Name
			}
		}
		if subject != "" && !slices.Contains(found[subject], what(r)) {
			found[subject] = append(found[subject], what(r))
		}
	}
	return found
}

func TestConsulNamespacesReachEveryRequest(t *testing.T) {
	t.Parallel()
	c, fake := withFakeConsul(t, `namespace = "agent"`)
	// Each of these has a service, a script check and a template that are named after it.
	task := func(name string, blocks ...string) string {
		reads := template(fmt.Sprintf(`{{ keyOrDefault %[1]q "" }}{{ service %[1]q | len }}`, name))
		return strings.Replace(realTask(append(blocks, consulService(name, scriptCheck(name, "true")), reads)...), `"t"`, fmt.Sprintf("%q", name), 1)
	}
	inGroup := consulService("group", scriptCheck("group", "true", `task = "own"`), check("port", "tcp"))
	submit(t, c, job("shop", dynamicPort, quickUpdate, `consul { namespace = "of-group" }`, inGroup, task("heir"), task("own", `consul { namespace = "of-task" }`)))
	submit(t, c, job("plain", dynamicPort, task("plain")))
	h.CLI(t, c, 0, "job", "run", "-detach", "-consul-namespace", "of-job", h.WriteFile(t, "flag.hcl", job("flag", dynamicPort, task("flag"))))

	namespaces := map[string]string{"group": "of-group", "heir": "of-group", "own": "of-task", "plain": "agent", "flag": "of-job"}
	want := map[string][]string{}
	for name, namespace := range namespaces {
		h.Await(t, "status of check "+name, "passing", func() string { return fake.Check(name).Status })
		h.Equal(t, "namespace of check "+name, fake.Check(name).Namespace, namespace)
		for _, verb := range []string{"register", "update", "remove", "read", "find"} {
			want[verb+" "+name] = []string{namespace}
		}
	}
	delete(want, "read group")
	delete(want, "find group")
	h.Equal(t, "namespace of the check that Consul runs", fake.Check("port").Namespace, "of-group")
	fake.SetCheck("port", "passing", "open")
	h.Eventually(t, h.Is("deployment, whose checks are read in their namespaces", deploymentStatus(c, "shop"), "successful"))

	for _, id := range []string{"shop", "plain", "flag"} {
		c.StopJob(id)
	}
	h.Await(t, "services", 0, func() int { return len(fake.Services()) })
	h.Equal(t, "namespaces", aimedAt(fake, func(r consultest.Request) string { return r.Namespace }), want)
}

func TestSetupConsul(t *testing.T) {
	t.Parallel()
	fake, c := consultest.New(t), h.Start(t)
	setup := func(wantCode int, args ...string) string {
		return h.Run(t, c.Agent, wantCode, "env", append([]string{"CONSUL_HTTP_ADDR=" + fake.Address, "CONSUL_HTTP_TOKEN=root", h.Binary(t), "setup", "consul"}, args...)...)
	}
	kinds := func() (all []string) {
		for _, path := range slices.Sorted(maps.Keys(fake.Objects())) {
			all = append(all, strings.Split(path, "/")[0])
		}
		return all
	}
	h.Mentions(t, setup(1), "give -y")
	h.Mentions(t, setup(1, "-y", "-jwks-url", "nowhere"), "-jwks-url must be")
	h.Equal(t, "objects after refusals", kinds(), nil)

	h.Mentions(t, setup(0, "-y", "-jwks-url", c.URL+"/.well-known/jwks.json"), "Made", "service_identity")
	h.Mentions(t, setup(0, "-y"), "Kept")
	h.Equal(t, "objects", kinds(), []string{"auth-method", "binding-rule", "binding-rule", "policy", "role"})
	h.Mentions(t, fmt.Sprint(fake.Objects()["auth-method/nomad-workloads"]), "Type:jwt", "JWKSURL:"+c.URL, "BoundAudiences:[consul.io]", "nomad_service:nomad_service")

	h.Mentions(t, setup(0, "-y", "-destroy"), "Removed")
	h.Equal(t, "objects at the end", kinds(), nil)
}
