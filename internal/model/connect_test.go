package model

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
)

const inBridge = "'Networks': [{'Mode': 'bridge', 'DynamicPorts': [{'Label': 'http', 'To': 8080, 'HostNetwork': 'lan'}]}], "

// injected returns a valid job's group, having checked that it would be stored unchanged if it were read back and registered again.
func injected(t *testing.T, group string) *TaskGroup {
	t.Helper()
	job := jobWith(t, "'Meta': {'tier': 'gold'}", group, "")
	job.InjectConnect()
	problems, _ := job.Validate(ValidationRules{})
	assert.Equal(t, "problems", problems, nil)
	again := job.Copy()
	again.Canonicalize()
	again.InjectConnect()
	assert.Equal(t, "unchanged by a second registration", again.SameSpec(job), true)
	return job.TaskGroups[0]
}

func TestASidecarBringsItsTaskAndPort(t *testing.T) {
	g := injected(t, inBridge+"'Services': [{'Name': 'api-${NOMAD_META_tier}', 'PortLabel': 'http', 'Connect': {'SidecarService': {}}}]")
	proxy := g.Task("connect-proxy-api-gold")
	assert.Equal(t, "kind", proxy.Kind, "connect-proxy:api-gold")
	assert.Equal(t, "lifecycle", *proxy.Lifecycle, Lifecycle{Hook: HookPrestart, Sidecar: true})
	assert.Equal(t, "image", strings.Contains(string(proxy.Config), `"image":"${meta.connect.sidecar_image}"`), true)
	assert.Equal(t, "sizes", []int{*proxy.Resources.CPU, *proxy.Resources.MemoryMB, *proxy.LogConfig.MaxFiles}, []int{250, 128, 2})
	assert.Equal(t, "port", g.port("connect-proxy-api-gold"), Port{Label: "connect-proxy-api-gold", To: -1, HostNetwork: "lan"})
	assert.Equal(t, "services of the proxy", g.ConnectServices(proxy), g.Services)
	assert.Equal(t, "services of the other task", len(g.ConnectServices(g.Task("t"))), 0)
}

func TestSidecarTaskOverridesTheProxy(t *testing.T) {
	with := func(overrides string) *Task {
		return injected(t, inBridge+"'Services': [{'Name': 'api', 'Connect': {'SidecarService': {}, 'SidecarTask': {"+overrides+"}}}]").Tasks[1]
	}
	proxy := with("'Name': 'envoy', 'User': 'u', 'Env': {'A': 'b'}, 'ShutdownDelay': 1000000000, 'Config': {'image': 'mine'}")
	assert.Equal(t, "settings", []any{proxy.Name, proxy.User, proxy.Env["A"], proxy.ShutdownDelay}, []any{"envoy", "u", "b", time.Second})
	config, _ := proxy.Config.Map()
	assert.Equal(t, "image, and the default arguments", []any{config["image"], len(config["args"].([]any))}, []any{"mine", 7})
	assert.Equal(t, "config for another driver", with("'Driver': 'exec', 'Config': {'command': 'envoy'}").Config, DriverConfig(`{"command":"envoy"}`))
}

func TestAnExposedCheckGetsAPortAndAPath(t *testing.T) {
	g := injected(t, inBridge+`'Services': [{'Name': 'api', 'PortLabel': 'http', 'Connect': {'SidecarService': {}},
		'Checks': [{'Type': 'http', 'Path': '/up', 'Expose': true, 'Interval': 5000000000, 'Timeout': 1000000000}]}]`)
	label := g.Services[0].Checks[0].PortLabel
	assert.Equal(t, "mapping of the check's port", g.port(label).To, -1)
	assert.Equal(t, "paths", g.Services[0].Connect.SidecarService.Proxy.Expose.Paths, []*ExposePath{{Path: "/up", LocalPathPort: 8080, ListenerPort: label}})
}

func TestANativeServiceMarksItsTask(t *testing.T) {
	g := injected(t, inBridge+"'Services': [{'Name': 'a', 'Connect': {'SidecarService': {}}}, {'Name': 'b', 'PortLabel': 'http', 'Connect': {'Native': true}}]")
	assert.Equal(t, "kind", g.Task("t").Kind, "connect-native:b")
	assert.Equal(t, "services", g.ConnectServices(g.Task("t")), g.Services[1:])
}

func TestAGatewayBringsItsTaskAndListeners(t *testing.T) {
	const ingress = "'Ingress': {'Listeners': [{'Port': 80, 'Services': [{'Name': 'web'}]}]}"
	for _, c := range []struct{ port, gateway, task, added, binds string }{
		{"http", ingress, "connect-ingress-gw", "", "map[web:80]"},
		{"", "'Terminating': {'Services': [{'Name': 'db'}]}", "connect-terminating-gw", "connect-terminating-gw", "map[default:-1]"},
		{"http", "'Mesh': {}", "connect-mesh-gw", "connect-mesh-gw-lan", "map[lan:-1 wan:-1]"},
	} {
		g := injected(t, inBridge+fmt.Sprintf("'Tasks': [], 'Services': [{'Name': 'gw', 'PortLabel': '%s', 'Connect': {'Gateway': {%s}}}]", c.port, c.gateway))
		assert.Equal(t, "task", []any{g.Tasks[0].Name, g.Tasks[0].Lifecycle == nil}, []any{c.task, true})
		assert.Equal(t, "added port", strings.Join(portLabels(g.Networks)[1:], ""), c.added)
		proxy, ports := g.Services[0].Connect.Gateway.Proxy, map[string]int{}
		for name, address := range proxy.EnvoyGatewayBindAddresses {
			ports[name] = address.Port
		}
		assert.Equal(t, "listeners", []any{fmt.Sprint(ports), proxy.EnvoyGatewayNoDefaultBind}, []any{c.binds, true})
	}
	onHost := injected(t, "'Networks': [{}], 'Services': [{'Name': 'gw', 'PortLabel': '81', 'Connect': {'Gateway': {"+ingress+"}}}]")
	assert.Equal(t, "on the host's network", strings.Contains(string(onHost.Tasks[1].Config), `"network_mode":"host"`), true)
	assert.Equal(t, "listeners there", len(onHost.Services[0].Connect.Gateway.Proxy.EnvoyGatewayBindAddresses), 0)
}

func TestConnectRefuses(t *testing.T) {
	sidecar := func(name, settings string) string {
		return "{'Name': '" + name + "', 'Connect': {'SidecarService': {" + settings + "}}}"
	}
	const upstream = "'Proxy': {'Upstreams': [{'DestinationName': 'db', 'LocalBindPort': 80}]}"
	for cause, services := range map[string]string{
		"transparent_proxy is not supported": sidecar("a", "'Proxy': {'TransparentProxy': {}}"),
		"listens on the same address":        sidecar("a", upstream) + "," + sidecar("b", upstream),
		"needs either a local_bind_port":     sidecar("a", "'Proxy': {'Upstreams': [{'DestinationName': 'db'}]}"),
		`listener_port "x" is no port`:       sidecar("a", "'Proxy': {'Expose': {'Paths': [{'Path': '/', 'ListenerPort': 'x'}]}}"),
		`sidecar_service port "x" is no`:     sidecar("a", "'Port': 'x'"),
		"has a proxy too":                    sidecar("a", "") + ", {'Name': 'a', 'PortLabel': '1', 'Connect': {'SidecarService': {}}}",
		"a mesh gateway needs a port":        "{'Name': 'a', 'Connect': {'Gateway': {'Mesh': {}}}}",
		"cannot depend on a node":            "{'Name': '${meta.a}', 'Connect': {'Gateway': {'Terminating': {'Services': [{'Name': 'db'}]}}}}",
		"a tcp listener leads to one":        "{'Name': 'a', 'Connect': {'Gateway': {'Ingress': {'Listeners': [{'Port': 1, 'Services': [{'Name': '*'}]}]}}}}",
		"matches no service of this group":   "",
	} {
		job := jobWith(t, "", inBridge+"'Services': ["+services+"]", "")
		if services == "" {
			job.TaskGroups[0].Tasks[0].Kind = "connect-proxy:gone"
		}
		job.InjectConnect()
		if problems, _ := job.Validate(ValidationRules{}); !strings.Contains(fmt.Sprint(problems), cause) {
			t.Errorf("got %v, want %q", problems, cause)
		}
	}
}
