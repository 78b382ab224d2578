package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
)

// load merges texts as the files 1.hcl, 2.hcl, … over the defaults.
func load(texts ...string) (*Config, error) {
	c := Default()
	for i, text := range texts {
		if err := c.merge(fmt.Sprint(i+1, ".hcl"), []byte(text)); err != nil {
			return c, err
		}
	}
	return c, nil
}

func mustLoad(t *testing.T, texts ...string) *Config {
	t.Helper()
	c, err := load(texts...)
	assert.NoError(t, err)
	return c
}

const sampleHCL = `# A node in Zürich.
datacenter = "zürich"
ports { http = "8080", rpc = 8081 }
client {
  enabled = true
  servers = ["a", "b:1",]
  meta { rack = 7, "a.b" = true, ssd.kind = "nvme" }
  options = { "driver.blacklist" = "docker" }
  max_kill_timeout = "1m"
  reserved { reserved_ports = "22,80-82" }
  host_network "public" { cidr = "10.0.0.0/8" }
  node_class = <<END
big
END
}
server { job_max_source_size = "2KiB" }
plugin "docker" {
  config {
    allow_caps = ["a"]
    volumes { enabled = true }
  }
}
`

const sampleJSON = `{
  "datacenter": "zürich", "region": null,
  "ports": {"http": 8080, "rpc": 8081},
  "client": [{
    "enabled": true, "servers": ["a", "b:1"],
    "meta": {"rack": "7", "a.b": "true", "ssd.kind": "nvme"},
    "options": {"driver.denylist": "docker"},
    "max_kill_timeout": "1m", "reserved": {"reserved_ports": "22,80-82"},
    "host_network": [{"public": [{"cidr": "10.0.0.0/8"}]}], "node_class": "big\n"
  }],
  "server": {"job_max_source_size": 2048},
  "plugin": {"docker": {"config": {"allow_caps": ["a"], "volumes": {"enabled": true}}}}
}`

func TestEveryWayToSaveAFileGivesTheSameSettings(t *testing.T) {
	want := Default()
	want.Datacenter = "zürich"
	want.Ports.HTTP, want.Ports.RPC = 8080, 8081
	want.Client.Enabled = true
	want.Client.Servers = []string{"a", "b:1"}
	want.Client.Meta = map[string]string{"rack": "7", "a.b": "true", "ssd.kind": "nvme"}
	want.Client.Options = Options{"driver.denylist": "docker"}
	want.Client.MaxKillTimeout = time.Minute
	want.Client.Reserved.ReservedPorts = Numbers{22, 80, 81, 82}
	want.Client.HostNetworks = map[string]HostNetwork{"public": {CIDR: "10.0.0.0/8"}}
	want.Client.NodeClass = "big\n"
	want.Server.JobMaxSourceSize = 2048
	want.Plugins = map[string]Plugin{"docker": {Config: json.RawMessage(`{"allow_caps":["a"],"volumes":[{"enabled":true}]}`)}}

	for _, clean := range []string{sampleHCL, sampleJSON} {
		for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.NewReplacer("  ", "\t", "\n", "\r").Replace(clean)} {
			got := mustLoad(t, text)
			got.origins = nil
			assert.Equal(t, "settings", got, want)
		}
	}
}

func TestLaterFileChangesOnlyWhatItSets(t *testing.T) {
	c := mustLoad(t, `
enable_debug = true
limits { http_max_conns_per_client = 5 }
client {
  node_class = "big"
  servers = ["a"]
  server_join { retry_join = ["x"] }
  meta { a = 1, b = 1 }
  host_network "n" { cidr = "10.0.0.0/8" }
}
plugin "p" { config { a = 1, b = 1 } }`, `
enable_debug = false
limits { http_max_conns_per_client = 0 }
client {
  servers = ["b"]
  server_join { retry_join = ["y"] }
  meta { b = 2 }
  gc_interval = ""
  host_network "n" { interface = "eth0" }
  host_network "m" {}
}
plugin "p" { config { b = 2 } }`)

	assert.Equal(t, "false", c.EnableDebug, false)
	assert.Equal(t, "zero", c.Limits, Limits{0, 5 * time.Second, 10_000, 5 * time.Second})
	assert.Equal(t, "untouched", c.Client.NodeClass, "big")
	assert.Equal(t, "empty duration", c.Client.GCInterval, time.Minute)
	assert.Equal(t, "servers", c.Client.Servers, []string{"a", "b"})
	assert.Equal(t, "other list", c.Client.ServerJoin.RetryJoin, []string{"y"})
	assert.Equal(t, "map", c.Client.Meta, map[string]string{"a": "1", "b": "2"})
	assert.Equal(t, "named blocks", c.Client.HostNetworks, map[string]HostNetwork{"n": {CIDR: "10.0.0.0/8", Interface: "eth0"}, "m": {}})
	assert.Equal(t, "plugin", string(c.Plugins["p"].Config), `{"a":1,"b":2}`)
}

func TestFolderIsLoadedInNameOrder(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"d/2.hcl": `region = "two"`, "d/1.json": `{"region": "one", "name": "one"}`, "d/3.hcl.bak": "?", "d/.#2.hcl": "?",
		"d/sub.hcl/x.hcl": "?", "last.conf": `name = "last"`, "big.hcl": strings.Repeat(" ", maxFileSize+1), "bad.hcl": "nme = 1",
	} {
		assert.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		assert.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	c := Default()
	assert.NoError(t, c.Load("d", "last.conf"))
	assert.Equal(t, "files", c.Files, []string{filepath.Join("d", "1.json"), filepath.Join("d", "2.hcl"), "last.conf"})
	assert.Equal(t, "settings", c.Region+" "+c.NodeName, "two last")

	err := c.Load("missing.hcl", "big.hcl", "bad.hcl")
	for _, want := range []string{"missing.hcl", "big.hcl: a config file may hold at most 1 MiB", "bad.hcl:1: nme"} {
		assert.ErrorContains(t, err, want)
	}
}

func TestKeysWithoutEffectWarn(t *testing.T) {
	c := mustLoad(t, `disable_update_check = true
consul { auto_advertise = false, allow_unauthenticated = false }
telemetry { circonus_api_app = "x" }
client {
  host_volume "data" { id = "1" }
  options { "docker.cleanup.image" = false }
  artifact { hg_timeout = "1s" }
}
keyring "awskms" { secret_key = "hunter2" }`, "{\n\n\"disable_update_check\": false}")
	var want []string
	for _, place := range []string{
		"1.hcl:2: consul.allow_unauthenticated", "1.hcl:3: telemetry.circonus_api_app", "1.hcl:5: client.host_volume.data.id",
		"1.hcl:6: client.options.docker.cleanup.image", "1.hcl:7: client.artifact.hg_timeout", "1.hcl:9: keyring", "2.hcl:3: disable_update_check",
	} {
		want = append(want, place+" has no effect in Drover")
	}
	assert.Equal(t, "warnings", c.Warnings, want)
}

var faultyFiles = map[string]string{
	"\ndata_dri = \"hunter2\"":                       `1.hcl:2: data_dri is not a known key; did you mean "data_dir"?`,
	`consul { tokn = "hunter2" }`:                    `consul.tokn is not a known key; did you mean "token"?`,
	`sever { enabled = true }`:                       `did you mean "server"?`,
	`ports { zzzzzz = 1 }`:                           "the keys here are dns, http, rpc, serf",
	`client { host_volume "v" { pth = "hunter2" } }`: `client.host_volume.v.pth is not a known key; did you mean "path"?`,
	"{\"client\": {\n\"enabld\": true}}":             "1.hcl:2: client.enabld",
	`ports { http = "hunter2" }`:                     "ports.http must be a whole number",
	`client { memory_total_mb = -1 }`:                "client.memory_total_mb must be a whole number from 0",
	`enable_debug = "hunter2"`:                       "enable_debug must be true or false",
	`name = ["hunter2"]`:                             "name must be a string",
	`server { heartbeat_grace = 10 }`:                "server.heartbeat_grace must be a duration with a unit",
	`server { max_heartbeats_per_second = "NaN" }`:   "must be a number",
	`server { job_max_source_size = "1X" }`:          "must be a size",
	`client = "hunter2"`:                             "client must be a block, not a string",
	`client { servers = "hunter2" }`:                 "client.servers must be a list of strings",
	`client { meta { a { b = "hunter2" } } }`:        "client.meta.a must hold a string, not a block",
	`client { host_network { cidr = "hunter2" } }`:   `needs a name, as in host_network "NAME"`,
	`client { reservable_cores = "3-1" }`:            "client.reservable_cores must list numbers",
	"\nconsul { token = hunter2 }":                   "1.hcl:2: syntax error",
	`consul { token "hunter2" }`:                     "1.hcl:1: syntax error",
	`consul { token = "hunter2 }`:                    "1.hcl:1: syntax error: literal not terminated",
	"client {\n meta {\n}":                           "1.hcl:1: syntax error: this bracket is never closed",
	"client {}\n}":                                   "1.hcl:2: syntax error: this bracket closes nothing",
	"name = # none":                                  "a value is missing",
	"\nname = 99999999999999999999":                  "1.hcl:2: a value cannot be read",
	"{\n\"name\": \"hunter2\",\n\"a\" 1}":            "1.hcl:3: syntax error",
	`{"name": "hunter2"`:                             "ends too early",
	`{} {}`:                                          "text after the JSON object",
	"\xff\xfen\x00":                                  "UTF-16",
	"a = " + strings.Repeat("[", 1000):               "nested more than 32 deep",
	`{"a": ` + strings.Repeat("[", 1000):             "nested more than 32 deep",
}

func TestFaultIsNamedWithoutItsValue(t *testing.T) {
	for text, want := range faultyFiles {
		_, err := load(text)
		assert.ErrorContains(t, err, want)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a value shows in: %v", err)
		}
	}
}

func TestAllFaultsAreReportedAtOnceUpToALimit(t *testing.T) {
	_, err := load("nme = 1\nclient {\n enabled = 5\n}")
	assert.ErrorContains(t, err, "1.hcl:1: nme")
	assert.ErrorContains(t, err, "1.hcl:3: client.enabled")

	_, err = load(strings.Repeat("nme = 1\n", 5*maxErrors))
	assert.Equal(t, "lines", strings.Count(fmt.Sprint(err), "\n"), maxErrors)
}

func TestNoKeyIsBothActiveAndInert(t *testing.T) {
	var check func(block string, typ reflect.Type)
	check = func(block string, typ reflect.Type) {
		for field := range typ.Fields() {
			name := field.Tag.Get("hcl")
			if rule, ok := inertKeys(block)[name]; ok && rule.shape == inertValue {
				t.Errorf("%s has a field, so delete it from the table", join(block, name))
			}
			switch inner := field.Type; {
			case name == "":
			case inner.Kind() == reflect.Struct:
				check(join(block, name), inner)
			case inner.Kind() == reflect.Map && inner.Elem().Kind() == reflect.Struct:
				check(join(block, name)+".*", inner.Elem())
			default: // this panics on a type that cannot be decoded
				_, _ = load(strings.ReplaceAll(join(block, name), ".", " {") + " = 1" + strings.Repeat("}", strings.Count(join(block, name), ".")))
			}
		}
	}
	check("", reflect.TypeFor[Config]())
}

func TestNumbersAndSizes(t *testing.T) {
	var n Numbers
	assert.NoError(t, n.UnmarshalText([]byte(" 65535, 3 - 5,4,0,")))
	assert.Equal(t, "numbers", n, Numbers{0, 3, 4, 5, 65535})
	text, _ := n.MarshalText()
	assert.Equal(t, "text", string(text), "0,3-5,65535")
	for _, bad := range []string{"65536", "-1", "1-", "a", "1-2-3", "1 2"} {
		assert.ErrorContains(t, n.UnmarshalText([]byte(bad)), "must list numbers")
	}

	var b Bytes
	for text, want := range map[string]Bytes{"0": 0, "12b": 12, "1M": 1e6, "1.5 kB": 1500, "1MiB": 1 << 20, "100GB": 100e9} {
		assert.NoError(t, b.UnmarshalText([]byte(text)))
		assert.Equal(t, text, b, want)
	}
	for _, bad := range []string{"", "-1", "MB", "1bb", "NaN", "1e30GB"} {
		assert.ErrorContains(t, b.UnmarshalText([]byte(bad)), "must be a size")
	}
}
