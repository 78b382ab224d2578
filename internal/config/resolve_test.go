package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

// resolve applies texts over a sound agent that is both server and node.
func resolve(t *testing.T, texts ...string) (*Config, error) {
	t.Helper()
	c := mustLoad(t, texts...)
	sound := map[string]func(){
		"data_dir":                func() { c.DataDir = os.TempDir() },
		"bind_addr":               func() { c.BindAddr = "127.0.0.1" },
		"server.enabled":          func() { c.Server.Enabled = true },
		"server.bootstrap_expect": func() { c.Server.BootstrapExpect = 1 },
		"client.enabled":          func() { c.Client.Enabled = true },
	}
	for key, set := range sound {
		if _, given := c.origins[key]; !given {
			set()
		}
	}
	return c, c.Resolve()
}

func mustResolve(t *testing.T, texts ...string) *Config {
	t.Helper()
	c, err := resolve(t, texts...)
	assert.NoError(t, err)
	return c
}

func TestDevNeedsOnlyAFolder(t *testing.T) {
	c := Dev()
	c.DataDir = t.TempDir()
	assert.NoError(t, c.Resolve())
	assert.Equal(t, "warnings", c.Warnings, nil)
	assert.Equal(t, "listen", c.Listen, Listen{HTTP: []string{"127.0.0.1:4646"}, RPC: "127.0.0.1:4647", Serf: "127.0.0.1:4648"})
	assert.Equal(t, "advertise", c.AdvertiseAddrs, Addresses{HTTP: "127.0.0.1:4646", RPC: "127.0.0.1:4647", Serf: "127.0.0.1:4648"})
	assert.Equal(t, "raw_exec", string(c.Plugins["raw_exec"].Config), `{"enabled":true}`)
	assert.Equal(t, "folders", []string{c.Server.DataDir, c.Client.StateDir, c.Client.AllocDir},
		[]string{filepath.Join(c.DataDir, "server"), filepath.Join(c.DataDir, "client"), filepath.Join(c.DataDir, "alloc")})
	host, _ := os.Hostname()
	assert.Equal(t, "name", c.NodeName, host)
}

func TestAddresses(t *testing.T) {
	const loopback = `GetAllInterfaces | include \"flags\" \"loopback\" | include \"type\" \"IPv4\" | limit 1`
	c := mustResolve(t, `
bind_addr = "{{ `+loopback+` | attr \"address\" }}"
addresses { http = "10.0.0.1 [::1]", serf = "0.0.0.0" }
advertise { rpc = "example.com:99", serf = "fd00::1" }
ports { http = 80, rpc = 81 }
client {
  servers = ["a", "b:1", "::1"]
  server_join { retry_join = ["a:4647", "c"] }
  network_interface = "{{ `+loopback+` | attr \"name\" }}"
  host_network "n" { interface = "{{ `+loopback+` | attr \"name\" }}" }
  host_network "w" { interface = "Ethernet 2" }
}`)
	assert.Equal(t, "listen", c.Listen, Listen{HTTP: []string{"10.0.0.1:80", "[::1]:80"}, RPC: "127.0.0.1:81", Serf: "0.0.0.0:4648"})
	assert.Equal(t, "advertise", c.AdvertiseAddrs, Addresses{HTTP: "10.0.0.1:80", RPC: "example.com:99", Serf: "[fd00::1]:4648"})
	assert.Equal(t, "servers", c.Client.Servers, []string{"a:4647", "b:1", "[::1]:4647", "c:4647"})
	assert.Equal(t, "interface", c.Client.NetworkInterface, loopbackInterface())
	assert.Equal(t, "host networks", c.Client.HostNetworks, map[string]HostNetwork{"n": {Interface: loopbackInterface()}, "w": {Interface: "Ethernet 2"}})
}

func TestCloudAutoJoinIsRefusedByNameWithoutItsSecrets(t *testing.T) {
	for _, role := range []string{"client", "server"} {
		_, err := resolve(t, role+` { server_join { retry_join = ["a", "provider=aws secret_access_key=hunter2"] } }`)
		assert.ErrorContains(t, err, "1.hcl:1: "+role+".server_join.retry_join has an entry with provider=aws,")
		assert.Equal(t, "secret shown", strings.Contains(err.Error(), "hunter2"), false)
	}
}

func TestAddressOfAllInterfacesIsNeverAdvertised(t *testing.T) {
	c, err := resolve(t, `bind_addr = "0.0.0.0"`)
	if err != nil { // this host has only loopback
		assert.ErrorContains(t, err, "advertise.rpc must be set")
	} else if rpc := c.AdvertiseAddrs.RPC; strings.HasPrefix(rpc, "0.0.0.0") || !strings.HasSuffix(rpc, ":4647") {
		t.Errorf("advertising %s", rpc)
	}
}

func TestPluginConfigOutranksTheOldRawExecOption(t *testing.T) {
	const option = `client { options { "driver.raw_exec.enable" = "1" } }`
	for config, want := range map[string]string{`enabled = false`: `{"enabled":false}`, `a = 1`: `{"a":1,"enabled":true}`} {
		c := mustResolve(t, option, `plugin "raw_exec" { config { `+config+` } }`)
		assert.Equal(t, config, string(c.Plugins["raw_exec"].Config), want)
	}
}

func TestUnsoundSettingsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"\nacl { token_min_expiration_ttl = \"48h\" }": "1.hcl:2: acl.token_min_expiration_ttl must not be above",
		`tls { http = true }`:                          "tls.cert_file must name a PEM file",
		`tls { rpc = true }`:                           "tls.ca_file must name a PEM file",
		`server { encrypt = "short" }`:                 "server.encrypt must be 16, 24 or 32 bytes",
		`server { snapshots {} }`:                      "server.snapshots.dir must be",
		`data_dir = ""`:                                "data_dir must be set",
		`data_dir = "here"`:                            "data_dir must be an absolute path",
		`log_level = "loud"`:                           "log_level must be one of TRACE",
		`datacenter = "dc*"`:                           "datacenter must be a name",
		`ports { http = 70000 }`:                       "ports.http must be from 1 to 65535",
		`ports { http = 4647 }`:                        "ports.rpc must differ",
		`bind_addr = "127.0.0.1:80"`:                   "takes no port",
		`bind_addr = "10.0.0.1 10.0.0.2"`:              "must give one address",
		`bind_addr = "{{ Nope }}"`:                     "bind_addr has a faulty template",
		`advertise { rpc = "{{ \"\" }}" }`:             "matches nothing on this host",
		`advertise { rpc = "a:b" }`:                    "advertise.rpc must give a host",

		`client { servers = ["http://a:4646"] }`:                            "client.servers must give a host",
		`client { min_dynamic_port = 40000 }`:                               "client.min_dynamic_port must be from 1 to 32000",
		`client { node_pool = "all" }`:                                      "client.node_pool must be",
		`client { host_network "n" { cidr = "10.0.0.1" } }`:                 "1.hcl:1: client.host_network.n.cidr must be a network",
		`client { options { "driver.raw_exec.enable" = "yes" } }`:           `must be "true" or "false"`,
		`server { job_default_priority = 101 }`:                             "must be from 50 to 100",
		`server { default_scheduler_config { scheduler_algorithm = "x" } }`: "must be one of binpack, spread",
		`server { enabled = false } client { enabled = false }`:             "or client.enabled must be true",
		`http_api_response_headers { X = "a\nb" }`:                          `cannot send "X"`,
	} {
		_, err := resolve(t, text)
		assert.ErrorContains(t, err, want)
	}
	mustResolve(t, `acl { enabled = true }`, `acl { enabled = false }`)
}

func TestJSONHasNomadsNamesAndNoSecrets(t *testing.T) {
	text, err := json.Marshal(mustResolve(t, `
name = "n"
consul { token = "hunter2" }
server { encrypt = "hunter2hunter2hunter2hunter2hunt" }
client {
  cpu_total_compute = 9
  reserved { reserved_ports = "1-3" }
  options { "docker.auth" = "hunter2" }
}
plugin "p" { config { password = "hunter2" } }`))
	assert.NoError(t, err)
	assert.Equal(t, "secret shown", strings.Contains(string(text), "hunter2"), false)
	for _, want := range []string{`"NodeName":"n"`, `"CpuCompute":9`, `"ReservedPorts":"1-3"`, `"TLSConfig":{`, `"AdvertiseAddrs":{"HTTP":"127.0.0.1:4646"`} {
		assert.Equal(t, want, strings.Contains(string(text), want), true)
	}
}

func TestAServersHTTPPortIsWarnedOf(t *testing.T) {
	c := mustResolve(t, `client { servers = ["a:4646", "b:4647", "c:14646"] }`)
	if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "1.hcl:1: client.servers has a:4646") {
		t.Errorf("got %q", c.Warnings)
	}
}

func TestNomadsDataFolderIsWarnedOf(t *testing.T) {
	for file, want := range map[string]bool{"server/raft/raft.db": true, "client/state.db": true, "server/raft/peers.json": false, "client/node.db": false} {
		c := Dev()
		c.DataDir = t.TempDir()
		path := filepath.Join(c.DataDir, file)
		assert.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		assert.NoError(t, os.WriteFile(path, nil, 0o600))
		assert.NoError(t, c.Resolve())
		assert.Equal(t, "warned of "+file, strings.Contains(strings.Join(c.Warnings, ""), "drover import"), want)
	}
}
