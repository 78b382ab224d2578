package consul

import (
	"context"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/consul/consultest"
	"github.com/drover-project/drover/internal/discovery"
	"github.com/drover-project/drover/internal/model"
)

// providerRig is a fake Consul, and what providers have said to their node.
type providerRig struct {
	t    *testing.T
	fake *consultest.Server

	mu       sync.Mutex
	traces   []Trace
	unlisted error
}

func (r *providerRig) start(life context.Context) *Provider {
	traces, _ := r.said()
	return NewProvider(life, clientOf(r.t, r.fake), traces, func(_ context.Context, traces []Trace) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.traces = traces
		return nil
	})
}

func (r *providerRig) said() ([]Trace, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.traces, r.unlisted
}

func (r *providerRig) register(p *Provider, task string, service *discovery.Service) {
	assert.Equal(r.t, "error", p.Register(r.t.Context(), discovery.Workload{
		Task: task, Namespace: "shop", Services: []*discovery.Service{service}, Observe: func(discovery.Result) {},
		Listed: func(err error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.unlisted = err
		},
	}), nil)
}

func (r *providerRig) ids() (ids []string) {
	for _, service := range r.fake.Services() {
		ids = append(ids, service.ID)
	}
	return ids
}

func named(id string) *discovery.Service {
	return &discovery.Service{ServiceInstance: model.ServiceInstance{ID: id, Name: id, Port: 80}}
}

func TestANewAgentFinishesARemovalAndLeavesTheRest(t *testing.T) {
	t.Parallel()
	r := &providerRig{t: t, fake: consultest.New(t)}
	life, crash := context.WithCancel(t.Context())
	first := r.start(life)
	r.register(first, "a", named("a"))
	r.register(first, "b", named("b"))
	r.fake.SetDown(true)
	assert.Equal(t, "error of a removal in an outage", first.Deregister(t.Context(), "a"), nil)
	crash()

	second := r.start(t.Context())
	assert.NoError(t, second.Deregister(t.Context(), "a"))
	r.fake.SetDown(false)
	assert.Eventually(t, "the removal", func() bool { traces, _ := r.said(); return reflect.DeepEqual(traces, []Trace{{"b", "shop", "b"}}) })
	assert.Equal(t, "services", r.ids(), []string{"b"})
}

func TestAServiceIsRegisteredOnceAndAgainWhenLost(t *testing.T) {
	t.Parallel()
	r := &providerRig{t: t, fake: consultest.New(t)}
	p := r.start(t.Context())
	service := named("web")
	service.Checks = []*discovery.Check{{ID: "c", Check: model.Check{Type: "tcp"}}}
	r.register(p, "", service)
	r.register(p, "", service)
	assert.Eventually(t, "two listings", func() bool { return len(r.fake.Requests("/v1/agent/checks")) >= 2 })
	assert.Equal(t, "registrations", len(r.fake.Requests("/v1/agent/service/register")), 1)

	r.fake.Forget()
	assert.Eventually(t, "the repair", func() bool { return len(r.ids()) == 1 })
	r.fake.SetDown(true)
	assert.Eventually(t, "word of the outage", func() bool {
		_, err := r.said()
		return err != nil && strings.Contains(err.Error(), "no Consul answers")
	})
	r.fake.SetDown(false)
	assert.Eventually(t, "word of its end", func() bool { _, err := r.said(); return err == nil })
}

func TestAServiceIsRegisteredAgainWithANewToken(t *testing.T) {
	t.Parallel()
	r := &providerRig{t: t, fake: consultest.New(t)}
	var token atomic.Pointer[string]
	token.Store(new("first"))
	service := named("web")
	service.Token = func(context.Context, string) (string, error) { return *token.Load(), nil }
	service.Checks = []*discovery.Check{{ID: "c", Check: model.Check{Type: "script", Interval: 50 * time.Millisecond, Timeout: time.Minute}}}
	assert.Equal(t, "error", r.start(t.Context()).Register(t.Context(), discovery.Workload{
		Services: []*discovery.Service{service}, Observe: func(discovery.Result) {},
		Exec: func(context.Context, string, driver.ExecOptions) (driver.Exit, error) { return driver.Exit{}, nil },
	}), nil)
	token.Store(new("second"))
	const register, update = "/v1/agent/service/register", "/v1/agent/check/update"
	assert.Eventually(t, "a new registration", func() bool { return len(r.fake.Requests(register)) > 1 })
	results := len(r.fake.Requests(update))
	assert.Eventually(t, "more results", func() bool { return len(r.fake.Requests(update)) > results+2 })
	var tokens []string
	for _, request := range r.fake.Requests(register) {
		tokens = append(tokens, request.Token)
	}
	assert.Equal(t, "the registrations' tokens", tokens, []string{"first", "second"})
}

func TestRegistrationCarriesEverySetting(t *testing.T) {
	service := named("web")
	service.Meta, service.TaggedAddresses = map[string]string{"a": "b"}, map[string]string{"lan": "10.0.0.1", "wan": "[::1]:443"}
	service.Weights, service.EnableTagOverride = &model.ServiceWeights{Passing: 3, Warning: 2}, true
	for id, check := range []model.Check{
		{Type: "http", Protocol: "https", Path: "up?a=b", Method: "post", Body: "b", Header: map[string][]string{"H": {"v"}}, TLSServerName: "n", TLSSkipVerify: true},
		{Type: "tcp", InitialStatus: "passing", Notes: "n", SuccessBeforePassing: 1, FailuresBeforeWarning: 2, FailuresBeforeCritical: 3},
		{Type: "grpc", GRPCService: "s", GRPCUseTLS: true},
		{Type: "script", Command: "true"},
		{},
	} {
		check.Interval, check.Timeout = 2*time.Second, time.Second
		service.Checks = append(service.Checks, &discovery.Check{Check: check, ID: string(rune('a' + id)), Address: "h:1"})
	}
	assert.Equal(t, "registration", *registration(service, "shop"), api.AgentServiceRegistration{
		ID: "web", Name: "web", Port: 80, Namespace: "shop", EnableTagOverride: true, Weights: &api.AgentWeights{Passing: 3, Warning: 2},
		Meta:            map[string]string{"a": "b", "external-source": "nomad"},
		TaggedAddresses: map[string]api.ServiceAddress{"lan": {Address: "10.0.0.1", Port: 80}, "wan": {Address: "::1", Port: 443}},
		Checks: api.AgentServiceChecks{
			{CheckID: "_nomad-check-a", Interval: "2s", Timeout: "1s", HTTP: "https://h:1/up?a=b", Method: "POST", Body: "b", Header: map[string][]string{"H": {"v"}}, TLSServerName: "n", TLSSkipVerify: true},
			{CheckID: "_nomad-check-b", Interval: "2s", Timeout: "1s", TCP: "h:1", Status: "passing", Notes: "n", SuccessBeforePassing: 1, FailuresBeforeWarning: 2, FailuresBeforeCritical: 3},
			{CheckID: "_nomad-check-c", Interval: "2s", Timeout: "1s", GRPC: "h:1/s", GRPCUseTLS: true},
			{CheckID: "_nomad-check-d", TTL: "34s"},
		},
	})
}
