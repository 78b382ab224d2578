package docker

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/drivers/logfile"
)

func newSpec(t *testing.T, config string) *driver.TaskSpec {
	root := t.TempDir()
	task := filepath.Join(root, "t")
	dirs := driver.Dirs{Root: root, Alloc: root + "/alloc", Task: task, Local: task + "/local", Secrets: task + "/secrets"}
	assert.NoError(t, os.MkdirAll(dirs.Local, 0o755))
	assert.NoError(t, os.MkdirAll(filepath.Join(root, logfile.Dir), 0o755))
	return &driver.TaskSpec{
		AllocID: "id", Name: "t", Config: []byte(config), Dirs: dirs, StateDir: t.TempDir(),
		Resources: driver.Resources{CPUMHz: 500, CoreMHz: 2000, MemoryMB: 64, MemoryLimitMB: 64},
	}
}

func planOf(t *testing.T, spec *driver.TaskSpec, runtimes ...string) (*plan, error) {
	t.Helper()
	plugin, err := readPluginConfig(nil)
	assert.NoError(t, err)
	var task taskConfig
	assert.NoError(t, taskSchema().Decode(spec.Config, &task))
	return newPlan(plugin, &engineFacts{runtimes: runtimes}, spec, &task)
}

func TestFaultsAreNamed(t *testing.T) {
	for setting, want := range map[string]string{
		`"image": "Redis"`:                                      `image "Redis"`,
		`"volumes": ["local"]`:                                  `"SOURCE:TARGET"`,
		`"volumes": ["../..:/up"]`:                              "outside the allocation's folder",
		`"volumes": ["local/link:/in"]`:                         "outside the allocation's folder",
		`"volumes": ["local/link/new:/in"]`:                     "outside the allocation's folder",
		`"volumes": ["local/dangling:/in"]`:                     "to mount it",
		`"volumes": ["data:/in"], "volume_driver": "local"`:     `the Docker volume "data"`,
		`"mount": {"source": "data", "target": "/in"}`:          `the Docker volume "data"`,
		`"mount": {"type": "nfs", "target": "/in"}`:             `not "nfs"`,
		`"cap_add": ["ALL"]`:                                    "allow_caps",
		`"cap_add": ["chown", "CAP_NET_RAW"]`:                   "asks for net_raw,",
		`"ports": ["http"]`:                                     `port "http" not found`,
		`"ulimit": {"nofile": "many"}`:                          "ulimit.nofile",
		`"dns_servers": ["dns.example"]`:                        "must be an IP address",
		`"mac_address": "1"`:                                    "mac_address",
		`"cpu_cfs_period": 5`:                                   "cpu_cfs_period",
		`"oom_score_adj": -1`:                                   "oom_score_adj",
		`"security_opt": ["seccomp=local/none.json"]`:           "seccomp profile",
		`"devices": {"host_path":"a","cgroup_permissions":"x"}`: "cgroup_permissions",
	} {
		spec := newSpec(t, `{"image": "redis:7", `+setting+`}`)
		outside := t.TempDir()
		assert.NoError(t, os.Symlink(outside, spec.Dirs.Local+"/link"))
		assert.NoError(t, os.Symlink(outside+"/absent", spec.Dirs.Local+"/dangling"))
		if _, err := planOf(t, spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a mention of %s", setting, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		setting                         string
		granted, limit, reserved, quota int64
	}{
		{`"cpu_hard_limit": true`, 64, 64, 0, 25000},
		{`"cpu_hard_limit": false`, 128, 128, 64, 0},
		{`"cpu_hard_limit": false`, 0, 0, 64, 0},
		{`"memory_hard_limit": 256`, 128, 256, 64, 0},
		{`"memory_hard_limit": 256`, 0, 256, 64, 0},
		{`"memory_hard_limit": 100`, 128, 128, 64, 0},
	} {
		spec := newSpec(t, `{"image": "redis:7", `+c.setting+`}`)
		spec.Resources.MemoryLimitMB = c.granted
		p, err := planOf(t, spec)
		assert.NoError(t, err)
		host := p.HostConfig
		assert.Equal(t, c.setting, []int64{host.Memory >> 20, host.MemoryReservation >> 20, host.CPUQuota}, []int64{c.limit, c.reserved, c.quota})
	}
}

func TestGPUsComeByNvidiasRuntimeOrElseByRequest(t *testing.T) {
	spec := newSpec(t, `{"image": "cuda:1"}`)
	spec.GPUs = []string{"GPU-1"}
	p, err := planOf(t, spec, "nvidia", "runc")
	assert.NoError(t, err)
	assert.Equal(t, "runtime", p.HostConfig.Runtime, "nvidia")

	p, err = planOf(t, spec, "runc")
	assert.NoError(t, err)
	assert.Equal(t, "runtime", p.HostConfig.Runtime, "")
	assert.Equal(t, "requested", p.HostConfig.DeviceRequests[0].DeviceIDs, spec.GPUs)
}

func TestEachTaskNameGivesItsOwnValidContainerName(t *testing.T) {
	valid, seen := regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]+$`), map[string]bool{}
	for _, task := range []string{"web", "_web", "a b", "a_b", "a:b", "é", "ü"} {
		name := containerName(&driver.TaskSpec{Name: task, AllocID: "id"})
		if !valid.MatchString(name) || seen[name] {
			t.Errorf("%q gives %q", task, name)
		}
		seen[name] = true
	}
	assert.Equal(t, "a plain name is kept", seen["web-id"], true)
}

func TestImageNames(t *testing.T) {
	digest := "redis@sha256:" + strings.Repeat("0", 64)
	for text, want := range map[string]imageName{
		"redis":                           {"redis:latest", hub, true},
		"redis:7":                         {"redis:7", hub, false},
		digest:                            {digest, hub, false},
		"https://hub.example:5000/a/shop": {"hub.example:5000/a/shop:latest", "hub.example:5000", true},
	} {
		got, err := parseImage(text)
		assert.NoError(t, err)
		assert.Equal(t, text, got, want)
	}
	assert.Equal(t, "Docker Hub's login", entryFor(map[string]int{hubServer: 1, "hub.example": 2}, hub), 1)
}
