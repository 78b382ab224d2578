//go:build linux

package docker

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	texttemplate "text/template"

	h "github.com/drover-project/drover/e2e/harness"
	dockerdriver "github.com/drover-project/drover/internal/drivers/docker"
)

// key is a setting in a task's config, and what `docker inspect` then shows. With
// no format, want is in a task event instead.
type key struct{ setting, format, want string }

// keyGroups has the keys that one container can have at once, by the name of its job.
var keyGroups = map[string][]key{
	"process": {
		{`entrypoint = ["env"]`, ".Config.Entrypoint", `["env"]`},
		{`command = "sleep"`, "index .Config.Cmd 0", `"sleep"`},
		{`args = [3600]`, ".Config.Cmd", `["sleep","3600"]`},
		{`work_dir = "/tmp"`, ".Config.WorkingDir", `"/tmp"`},
		{`init = true`, ".HostConfig.Init", "true"},
		{`interactive = true`, ".Config.OpenStdin", "true"},
		{`tty = true`, ".Config.Tty", "true"},
		{`labels = [{ "a.b" = "c" }]`, `index .Config.Labels "a.b"`, `"c"`},
		{"logging {\n type = \"local\"\n config { max-file = 3 }\n}", ".HostConfig.LogConfig", `{"Config":{"max-file":"3"},"Type":"local"}`},
		{`healthchecks { disable = true }`, ".Config.Healthcheck.Test", `["NONE"]`},
		{`cap_add = ["NET_ADMIN"]`, ".HostConfig.CapAdd", `["CAP_NET_ADMIN"]`},
		{`cap_drop = ["all"]`, ".HostConfig.CapDrop", `["ALL"]`},
		{`group_add = ["44"]`, ".HostConfig.GroupAdd", `["44"]`},
		{`security_opt = ["no-new-privileges"]`, ".HostConfig.SecurityOpt", `["no-new-privileges"]`},
		{`runtime = "runc"`, ".HostConfig.Runtime", `"runc"`},
		{`cpu_hard_limit = true`, "gt .HostConfig.CpuQuota 0.0", "true"},
		{`cpu_cfs_period = 200000`, ".HostConfig.CpuPeriod", "200000"},
		{`cpuset_cpus = "0"`, ".HostConfig.CpusetCpus", `"0"`},
		{`memory_hard_limit = 512`, ".HostConfig.Memory", "536870912"},
		{`oom_score_adj = 900`, ".HostConfig.OomScoreAdj", "900"},
		{`pids_limit = 50`, ".HostConfig.PidsLimit", "50"},
		{`shm_size = 1048576`, ".HostConfig.ShmSize", "1048576"},
		{`ulimit { nofile = "256:512" }`, ".HostConfig.Ulimits", `[{"Hard":512,"Name":"nofile","Soft":256}]`},
		{`isolation = "hyperv"`, "", "isolation has no effect"},
		{`auth { email = "a@example.com" }`, "", "auth.email has no effect"},
	},
	"network": {
		{`network_mode = "keys"`, ".HostConfig.NetworkMode", `"keys"`},
		{`network_aliases = ["shop"]`, "index .NetworkSettings.Networks.keys.Aliases 0", `"shop"`},
		{`hostname = "box"`, ".Config.Hostname", `"box"`},
		{`ipv4_address = "192.0.2.9"`, ".NetworkSettings.Networks.keys.IPAddress", `"192.0.2.9"`},
		{`ipv6_address = "2001:db8::9"`, ".NetworkSettings.Networks.keys.IPAMConfig.IPv6Address", `"2001:db8::9"`},
		{`mac_address = "02:42:00:00:00:09"`, ".NetworkSettings.Networks.keys.MacAddress", `"02:42:00:00:00:09"`},
		{`ports = ["web"]`, `(index .HostConfig.PortBindings "80/tcp" 0).HostIp`, `"127.0.0.1"`},
		{`port_map { db = 5432 }`, `(index .HostConfig.PortBindings "5432/udp" 0).HostIp`, `"127.0.0.1"`},
		{`dns_servers = ["192.0.2.53"]`, ".HostConfig.Dns", `["192.0.2.53"]`},
		{`dns_search_domains = ["example.com"]`, ".HostConfig.DnsSearch", `["example.com"]`},
		{`dns_options = ["ndots:2"]`, ".HostConfig.DnsOptions", `["ndots:2"]`},
		{`extra_hosts = ["db:192.0.2.5"]`, ".HostConfig.ExtraHosts", `["db:192.0.2.5"]`},
		{`sysctl = { "net.core.somaxconn" = "512" }`, ".HostConfig.Sysctls", `{"net.core.somaxconn":"512"}`},
	},
	"files": {
		{`volumes = ["named:/named:ro"]`, "index .HostConfig.Binds 0", `"named:/named:ro"`},
		{`volume_driver = "local"`, ".HostConfig.VolumeDriver", `"local"`},
		{"mount {\n type = \"tmpfs\"\n target = \"/scratch\"\n tmpfs_options { size = 4096 }\n}", "(index .HostConfig.Mounts 0).TmpfsOptions.SizeBytes", "4096"},
		{`mounts = [{ target = "/v", source = "vol", volume_options = { labels = { a = "b" } } }]`, "(index .HostConfig.Mounts 1).VolumeOptions.Labels", `{"a":"b"}`},
		{`devices = [{ host_path = "/dev/null", container_path = "/dev/void" }]`, ".HostConfig.Devices", `[{"CgroupPermissions":"rwm","PathInContainer":"/dev/void","PathOnHost":"/dev/null"}]`},
		{`readonly_rootfs = true`, ".HostConfig.ReadonlyRootfs", "true"},
		{`cgroupns = "private"`, ".HostConfig.CgroupnsMode", `"private"`},
		{`ipc_mode = "host"`, ".HostConfig.IpcMode", `"host"`},
		{`pid_mode = "host"`, ".HostConfig.PidMode", `"host"`},
		{`uts_mode = "host"`, ".HostConfig.UTSMode", `"host"`},
		{`userns_mode = "host"`, ".HostConfig.UsernsMode", `"host"`},
	},
}

// render evaluates a template expression over the engine's own JSON, whatever the version of the command line.
func render(t *testing.T, expression string, container map[string]any) string {
	t.Helper()
	toJSON := func(value any) (string, error) {
		text, err := json.Marshal(value)
		return string(text), err
	}
	format, err := texttemplate.New(expression).Funcs(texttemplate.FuncMap{"json": toJSON}).Parse("{{json (" + expression + ")}}")
	h.Must(t, err)
	var text strings.Builder
	h.Must(t, format.Execute(&text, container))
	return text.String()
}

// inspect shows the allocation's one container.
func (a *alloc) inspect(format string) string {
	a.t.Helper()
	return docker(a.t, append([]string{"inspect", "--format=" + format}, a.containers()...)...)
}

func TestDroverShowsEachKeyInInspectOrWarnsOfIt(t *testing.T) {
	t.Parallel()
	c, _ := oneNode(t, "allow_privileged = true", `allow_caps = ["all"]`, h.Block("volumes", "enabled = true"))
	docker(t, "network", "create", "--subnet=192.0.2.0/24", "--ipv6", "--subnet=2001:db8::/64", "keys")
	// These leave no trace in a running container. The other tests of this package show what they do.
	seen := []string{"image", "image_pull_timeout", "force_pull", "load", "auth_soft_fail", "container_exists_attempts", "privileged", "storage_opt", "advertise_ipv6_address"}

	for id, keys := range keyGroups {
		var settings []string
		for _, k := range keys {
			settings, seen = append(settings, k.setting), append(seen, strings.Fields(k.setting)[0])
		}
		t.Run(id, func(t *testing.T) {
			ports := h.Block("network", `port "web" { to = 80 }`, `port "db" {}`)
			a := launch(t, c, job("service", id, ports, task("t", config(busybox, settings...)))).wait("running")
			container := h.Decode[[]map[string]any](t, docker(t, "inspect", a.containers()[0]))[0]
			for _, k := range keys {
				if k.format == "" {
					h.Mentions(t, a.history(), k.want)
				} else {
					h.Equal(t, k.setting, render(t, k.format, container), k.want)
				}
			}
		})
	}

	t.Run("storage_opt reaches the engine, whose storage here has no quotas", func(t *testing.T) {
		launch(t, c, job("batch", "quota", task("t", shell("true", `storage_opt = { size = "1G" }`)))).waitRefusal("quota")
	})

	slices.Sort(seen)
	h.Equal(t, "the keys that were tried", seen, slices.Sorted(maps.Keys(dockerdriver.Plugin().TaskSchema)))
}

func TestDroverAppliesThePluginsSettings(t *testing.T) {
	t.Parallel()
	c, node := oneNode(t, "pids_limit = 40", "oom_score_adj = 700", "disable_log_collection = true", `allow_runtimes = ["runc"]`,
		h.Block("logging", `type = "local"`), h.Block("volumes", `selinuxlabel = "z"`), "windows_allow_insecure_container_admin = true")

	a := launch(t, c, job("service", "defaults", task("t", shell("echo up"+idle), h.Block("resources", "cpu = 250", "memory = 32", "memory_max = 48")))).wait("running")
	const format = "{{with .HostConfig}}{{.PidsLimit}} {{.OomScoreAdj}} {{.LogConfig.Type}} {{.CPUShares}} {{.MemoryReservation}} {{.Memory}} {{.CapDrop}}{{end}}"
	h.Equal(t, "settings", a.inspect(format), fmt.Sprint("40 700 local 250 ", 32<<20, 48<<20, " [CAP_NET_RAW]"))
	h.Mentions(t, a.inspect("{{.HostConfig.Binds}}"), ":/alloc:rw,z")
	h.Await(t, "the engine's log", "up", func() string { return docker(t, "logs", a.containers()[0]) })
	if text, _ := os.ReadFile(filepath.Join(node.DataDir, "alloc", a.ID, "alloc/logs/t.stdout.0")); len(text) > 0 {
		t.Errorf("collected %q", text)
	}
	h.Mentions(t, node.Log(), "windows_allow_insecure_container_admin has no effect")

	info := h.ReadNode(t, c, node.NodeID)
	h.Equal(t, "version", info.Attributes["driver.docker.version"], docker(t, "version", "--format={{.Server.Version}}"))
	h.Equal(t, "bridge_ip", info.Attributes["driver.docker.bridge_ip"], a.inspect("{{.NetworkSettings.Networks.bridge.Gateway}}"))

	launch(t, c, job("batch", "forks", task("t", shell("true", "pids_limit = 41")))).waitRefusal("at most 40")
	launch(t, c, job("batch", "runtime", task("t", shell("true", `runtime = "nvidia"`)))).waitRefusal("allow_runtimes")
}
