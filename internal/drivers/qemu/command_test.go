package qemu

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
)

func TestConfigBecomesArgumentsOrARefusal(t *testing.T) {
	root, outside := t.TempDir(), filepath.Join(t.TempDir(), "disk")
	for _, image := range []string{filepath.Join(root, "a,b"), outside} {
		assert.NoError(t, os.WriteFile(image, nil, 0o644))
	}
	assert.NoError(t, os.Symlink(outside, filepath.Join(root, "link")))
	task := &driver.TaskSpec{
		Dirs: driver.Dirs{Root: root, Task: root}, Resources: driver.Resources{MemoryMB: 256, Cores: []uint16{2, 3}},
		Ports: []driver.Port{{Label: "ssh", HostIP: "127.0.0.1", HostPort: 20022}},
	}
	for config, want := range map[string]string{
		`{"image_path":"a,b","drive_interface":"virtio"}`:               "a,,b,if=virtio,id=image0",
		`{"image_path":"a,b","accelerator":"kvm","machine_type":"q35"}`: "type=q35,accel=kvm",
		`{"image_path":"a,b","args":["-device","e1000"]}`:               "-smp 2 -device e1000",
		`{"image_path":"a,b","port_map":{"ssh":22}}`:                    "hostfwd=udp:127.0.0.1:20022-:22",
		`{"image_path":"a,b","port_map":{"web":80}}`:                    `refused: port_map names the port "web"`,
		`{"image_path":"a,b","args":["-drive","file=x"]}`:               `refused: the argument "-drive"`,
		`{"image_path":"a,b","drive_interface":"usb"}`:                  "refused: drive_interface",
		`{"image_path":"link"}`:                                         "add its folder to the plugin's image_paths",
	} {
		var c taskConfig
		assert.NoError(t, taskSchema().Decode([]byte(config), &c))
		args, err := c.arguments(task, &pluginConfig{ArgsAllowlist: []string{"-device"}})
		got := strings.Join(args, " ")
		if err != nil {
			got = "refused: " + err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q in it", config, got, want)
		}
	}
}
