//go:build unix

package node

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/consul"
	"github.com/drover-project/drover/internal/consul/consultest"
	"github.com/drover-project/drover/internal/model"
)

// fakeCommand prints a notice, as Consul does, and then how it was called. It fails while a file tells it to, which it removes.
const fakeCommand = `#!/bin/sh
if rm "$0.fail" 2>/dev/null; then echo "no such proxy" >&2; exit 1; fi
echo "==> a notice"
echo "{\"Args\": \"$*\", \"Token\": \"$CONSUL_HTTP_TOKEN\", \"Namespace\": \"$CONSUL_NAMESPACE\"}"
`

// meshRig is a node with a fake Consul, a fake consul command, and a server that answers only requests for tokens.
type meshRig struct {
	*rig
	fake    *consultest.Server
	mesh    consultest.Mesh
	command string

	asking   sync.Mutex
	refusals []int    // the statuses of the next answers
	asked    []string // the tasks
}

func newMeshRig(t *testing.T, adjust ...func(*config.Client)) *meshRig {
	m := &meshRig{command: filepath.Join(t.TempDir(), "consul")}
	assert.NoError(t, os.WriteFile(m.command, []byte(fakeCommand), 0o755))
	t.Setenv("PATH", filepath.Dir(m.command)+":"+os.Getenv("PATH"))
	t.Setenv("CONSUL_HTTP_TOKEN", "the agent's")
	m.fake = consultest.New(t, m.mesh.Routes)
	servers := httptest.NewServer(http.HandlerFunc(m.serve))
	t.Cleanup(servers.Close)
	m.rig = newRig(t, adjust...)
	var err error
	m.client, err = consul.NewClient(m.fake.Settings())
	assert.NoError(t, err)
	m.servers = servers.Listener.Addr().String()
	m.reopen()
	return m
}

func (m *meshRig) serve(w http.ResponseWriter, r *http.Request) {
	var request api.MeshTokenRequest
	_ = json.NewDecoder(r.Body).Decode(&request)
	m.asking.Lock()
	defer m.asking.Unlock()
	if strings.HasSuffix(r.URL.Path, "/identity") {
		_ = json.NewEncoder(w).Encode(api.IdentityResponse{JWT: "a.signed.identity"})
		return
	} else if !strings.HasSuffix(r.URL.Path, "/si-token") || r.Header.Get("X-Nomad-Token") != m.Identity().Token() {
		http.Error(w, "unexpected", http.StatusForbidden)
		return
	}
	if m.asked = append(m.asked, request.Task); len(m.refusals) > 0 {
		http.Error(w, "not now", m.refusals[0])
		m.refusals = m.refusals[1:]
		return
	}
	_ = json.NewEncoder(w).Encode(api.MeshTokenResponse{SecretID: "secret-of-" + request.Task})
}

func (m *meshRig) requests() int {
	m.asking.Lock()
	defer m.asking.Unlock()
	return len(m.asked)
}

// meshed is an allocation in Consul's namespace "shop". It is on the host's network, which a node does not mind and needs no root.
func meshed(main *model.Task, services ...*model.Service) model.AssignedAlloc {
	a := alloc(model.JobTypeService, main)
	group := a.Job.TaskGroups[0]
	group.Services, group.Consul, group.Networks = services, &model.Consul{Namespace: "shop"}, []*model.Network{{}}
	a.Job.Canonicalize()
	a.Job.InjectConnect()
	a.Alloc.Grant = &model.Grant{}
	for i, port := range group.Networks[0].DynamicPorts {
		a.Alloc.Grant.Ports = append(a.Alloc.Grant.Ports, model.GrantedPort{Label: port.Label, Value: 25000 + i, To: port.To, HostIP: "127.0.0.1"})
	}
	return a
}

// withSidecar has a proxy that prints the text, interpolated as an image would be.
func withSidecar(name, text string) *model.Service {
	proxy := script("", "echo '"+text+"'; exec sleep 3600")
	return &model.Service{Name: name, Connect: &model.Connect{
		SidecarService: &model.SidecarService{}, SidecarTask: &model.SidecarTask{Driver: proxy.Driver, Config: proxy.Config},
	}}
}

func (m *meshRig) secret(a model.AssignedAlloc, task, name string) (content string, mode os.FileMode) {
	m.t.Helper()
	path := filepath.Join(m.host.Dir(a.Alloc.ID).Task(task).Secrets, name)
	data, err := os.ReadFile(path)
	assert.NoError(m.t, err)
	info, err := os.Stat(path)
	assert.NoError(m.t, err)
	return string(data), info.Mode()
}

func (m *meshRig) bootstrap(a model.AssignedAlloc, task string) (call struct{ Args, Token, Namespace string }) {
	m.t.Helper()
	file, _ := m.secret(a, task, "envoy_bootstrap.json")
	assert.NoError(m.t, json.Unmarshal([]byte(file), &call))
	return call
}

func (m *meshRig) firstLine(a model.AssignedAlloc, task string) (line string) {
	m.t.Helper()
	assert.Eventually(m.t, "the start of "+task, func() bool { return m.state(a, task).StartedAt != 0 })
	assert.Eventually(m.t, "output", func() (ended bool) { line, _, ended = strings.Cut(m.stdout(a, task, false), "\n"); return ended })
	return line
}

func (m *meshRig) restart(a model.AssignedAlloc, task string) {
	m.t.Helper()
	before := m.state(a, task).Restarts
	assert.NoError(m.t, m.Restart(a.Alloc.ID, api.AllocRestartRequest{TaskName: task}))
	assert.Eventually(m.t, "a restart", func() bool {
		state := m.state(a, task)
		return state.Restarts > before && state.Phase == model.TaskRunning
	})
}

const apiProxy = "connect-proxy-api"

func TestEachProxyGetsItsTokenItsBootstrapFileAndItsOwnAdminPort(t *testing.T) {
	m := newMeshRig(t)
	m.refusals = []int{http.StatusServiceUnavailable, http.StatusServiceUnavailable, http.StatusInternalServerError}
	assert.NoError(t, os.WriteFile(m.command+".fail", nil, 0o644))
	services := []*model.Service{withSidecar("api", ""), withSidecar("my-db", "")}
	services[0].Connect.SidecarService.Proxy = &model.SidecarProxy{Upstreams: []*model.Upstream{{DestinationName: "count-api", LocalBindPort: 8080}}}
	a := meshed(script("main", "echo $NOMAD_UPSTREAM_ADDR_count_api $NOMAD_ENVOY_ADMIN_ADDR_api $NOMAD_ENVOY_ADMIN_ADDR_my_db; exec sleep 3600"), services...)
	m.assign(a)
	assert.Equal(t, "variables", m.firstLine(a, "main"), "127.0.0.1:8080 127.0.0.2:19001 127.0.0.2:19002")

	for i, service := range services {
		task := "connect-proxy-" + service.Name
		token, mode := m.secret(a, task, "si_token")
		assert.Equal(t, "token and mode", fmt.Sprint(token, " ", mode), "secret-of-"+task+" -r--r-----")
		call := m.bootstrap(a, task)
		assert.Equal(t, "token and namespace of the command", []string{call.Token, call.Namespace}, []string{token, "shop"})
		assert.Equal(t, "arguments", call.Args, fmt.Sprintf("connect envoy -bootstrap -proxy-id _nomad-task-%s-group-g-%s--sidecar-proxy -http-addr %s -grpc-addr 127.0.0.1:8502 -admin-bind 127.0.0.2:%d",
			a.Alloc.ID, service.Name, m.fake.Address, 19001+i))
		assert.Equal(t, "restarts", m.state(a, task).Restarts, 0)
	}
	assert.Equal(t, "requests, with three that failed", m.requests(), 5)
	for _, service := range m.fake.Services() {
		assert.Equal(t, "namespace of "+service.Name, service.Namespace, "shop")
	}
	assert.Equal(t, "services with their sidecars", len(m.fake.Services()), 4)
}

func TestAProxyKeepsItsTokenThroughRestartsAndAnOutage(t *testing.T) {
	m := newMeshRig(t)
	a := meshed(script("main", "echo up; exec sleep 3600"), withSidecar("api", ""))
	m.assign(a)
	m.firstLine(a, "main")
	m.restart(a, apiProxy)
	m.reopen()
	m.await(a, model.AllocRunning)
	m.fake.SetDown(true)
	m.restart(a, apiProxy)
	assert.Equal(t, "requests for a token", m.requests(), 1)
	assert.Equal(t, "token in the bootstrap file", m.bootstrap(a, apiProxy).Token, "secret-of-"+apiProxy)
}

func TestAServiceWithAnIdentityLogsInInstead(t *testing.T) {
	m := newMeshRig(t)
	a := meshed(mock("main", forever), withSidecar("api", ""))
	a.Job.GiveConsulIdentities(&model.Identity{Audience: []string{"consul.io"}}, nil)
	m.run(a, model.AllocRunning)
	token, _ := m.secret(a, apiProxy, "si_token")
	assert.Equal(t, "identity behind the token", m.fake.Logins()[token].BearerToken, "a.signed.identity")
	assert.Equal(t, "token in the bootstrap file", m.bootstrap(a, apiProxy).Token, token)
	assert.Equal(t, "requests for a derived token", m.requests(), 0)
}

func TestARefusedTokenFailsTheTaskAtOnce(t *testing.T) {
	m := newMeshRig(t)
	m.refusals = []int{http.StatusForbidden}
	m.run(meshed(mock("main", forever), withSidecar("api", "")), model.AllocFailed)
	assert.Equal(t, "requests", m.requests(), 1)
}

func TestWithoutACLsNoTokenIsAskedForOrGiven(t *testing.T) {
	m := newMeshRig(t)
	m.fake.Edit(func() { m.mesh.NoACLs = true })
	a := m.run(meshed(mock("main", forever), withSidecar("api", "")), model.AllocRunning)
	assert.Equal(t, "requests", m.requests(), 0)
	assert.Equal(t, "token in the bootstrap file", m.bootstrap(a, apiProxy).Token, "")
}

func TestEnvoysImageFollowsConsulUnlessItIsNamed(t *testing.T) {
	m := newMeshRig(t, func(c *config.Client) {
		c.Meta = map[string]string{"connect.gateway_image": "mine/envoy-${NOMAD_envoy_version}:latest"}
	})
	images := func() string {
		a := meshed(mock("main", forever), withSidecar("api", "${meta.connect.sidecar_image} ${meta.connect.gateway_image} task:${NOMAD_envoy_version}"))
		m.assign(a)
		return m.firstLine(a, apiProxy)
	}
	assert.Equal(t, "with an old Consul", images(), "envoyproxy/envoy:v1.11.2 mine/envoy-1.11.2:latest task:1.11.2")
	m.fake.SetSelf("xDS", "SupportedProxies", map[string][]string{"envoy": {"1.9.1", "1.16.0", "1.15.2"}})
	assert.Equal(t, "with a new one", images(), "envoyproxy/envoy:v1.16.0 mine/envoy-1.16.0:latest task:1.16.0")
}

func TestAGatewayIsRegisteredAndBootstrappedAsItsKind(t *testing.T) {
	m := newMeshRig(t)
	for kind, c := range map[string]struct {
		gateway model.Gateway
		flags   string
	}{
		"ingress":     {model.Gateway{Ingress: &model.IngressGateway{}}, "-admin-bind 127.0.0.2:81 -gateway ingress -address 127.0.0.1:81"},
		"terminating": {model.Gateway{Terminating: &model.TerminatingGateway{}}, "-gateway terminating"},
		"mesh":        {model.Gateway{Mesh: &model.MeshGateway{}}, "-mesh-gateway"},
	} {
		service := withSidecar(kind, "up")
		service.PortLabel, service.Connect.SidecarService, service.Connect.Gateway = "81", nil, &c.gateway
		a, task := meshed(mock("main", forever), service), "connect-"+kind+"-"+kind
		m.assign(a)
		m.firstLine(a, task)
		id := fmt.Sprintf("_nomad-task-%s-group-g-%s-81", a.Alloc.ID, kind)
		if args := m.bootstrap(a, task).Args; !strings.HasSuffix(args, c.flags) || !strings.Contains(args, "-proxy-id "+id+" ") {
			t.Errorf("%s: the arguments are %s", kind, args)
		}
		var kinds []string
		for _, registered := range m.fake.Services() {
			if registered.ID == id {
				kinds = append(kinds, string(registered.Kind))
			}
		}
		assert.Equal(t, "kind", kinds, []string{kind + "-gateway"})
	}
}

func TestARestartKeepsTheSidecarRegisteredButOutOfService(t *testing.T) {
	m := newMeshRig(t)
	a := meshed(script("main", "echo up; exec sleep 3600"), withSidecar("api", ""))
	m.assign(a)
	m.firstLine(a, "main")
	m.restart(a, "main")
	assert.Eventually(t, "the service's return", func() bool { return m.fake.Check("Task is restarting").Name == "" })
	assert.Equal(t, "deregistrations", len(m.fake.Requests("/v1/agent/service/deregister")), 0)
	assert.Equal(t, "it was marked critical meanwhile", slices.ContainsFunc(m.fake.Requests("/v1/agent/service/register"), func(r consultest.Request) bool {
		return strings.Contains(string(r.Body), `"Name":"Task is restarting"`) && strings.Contains(string(r.Body), `"Status":"critical"`)
	}), true)
}

func TestANativeTaskIsToldOfConsul(t *testing.T) {
	m := newMeshRig(t)
	main := script("main", "echo $CONSUL_HTTP_ADDR $CONSUL_HTTP_TOKEN $CONSUL_NAMESPACE; exec sleep 3600")
	main.Env = map[string]string{"CONSUL_NAMESPACE": "own"}
	a := meshed(main, &model.Service{Name: "api", PortLabel: "80", Connect: &model.Connect{Native: true}})
	m.assign(a)
	assert.Equal(t, "variables", m.firstLine(a, "main"), m.fake.Address+" secret-of-main own")
	assert.Equal(t, "registered as native", m.fake.Services()[0].Connect.Native, true)
}
