//go:build linux

package volumes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// volumeScript keeps the variables of its last call of each kind, and fails while a file called broken is beside it.
const volumeScript = `#!/bin/sh
[ "$1" = "$DHV_OPERATION" ] || exit 2
[ "$1" = fingerprint ] && exec echo '{"version": "0.3"}'
env | grep ^DHV_ | sort > "$DHV_PLUGIN_DIR/$1.env"
[ -e "$DHV_PLUGIN_DIR/broken" ] && echo '{"error": "the array is offline"}' && exit 1
case $1 in
create)
  mkdir -p "$DHV_VOLUMES_DIR/$DHV_VOLUME_NAME"
  echo "this goes to the log" >&2
  echo "{\"path\": \"$DHV_VOLUMES_DIR/$DHV_VOLUME_NAME\", \"bytes\": $DHV_CAPACITY_MIN_BYTES}";;
delete) rm -r "$DHV_CREATED_PATH";;
esac
`

func refusal(t *testing.T, err error, words ...string) {
	t.Helper()
	if status := h.StatusOf(err); status < 400 || status >= 500 {
		t.Fatalf("got %v, want a 4xx", err)
	}
	h.Mentions(t, err.Error(), words...)
}

func tryCreate(c *h.Cluster, spec *api.HostVolume) error {
	_, _, err := c.API.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: spec}, nil)
	return err
}

func volumeNames(t *testing.T, c *h.Cluster) (names []string) {
	t.Helper()
	stubs, _, err := c.API.HostVolumes().List(nil, nil)
	h.Must(t, err)
	for _, stub := range stubs {
		names = append(names, stub.Name)
	}
	return names
}

func awaitState(t *testing.T, c *h.Cluster, id string, want api.HostVolumeState) {
	t.Helper()
	h.Await(t, "the volume's state", want, func() api.HostVolumeState {
		vol, _, err := c.API.HostVolumes().Get(id, nil)
		h.Must(t, err)
		return vol.State
	})
}

func TestDroverRunsOutsideHostVolumePlugins(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	plugins, volumes := h.TempDir(t), h.TempDir(t)
	node := c.AddNode("n1", fmt.Sprintf("client {\n host_volume_plugin_dir = %q\n host_volumes_dir = %q\n}", plugins, volumes))
	spec := &api.HostVolume{Name: "db", PluginID: "array", RequestedCapacityMinBytes: 100, RequestedCapacityMaxBytes: 200, Parameters: map[string]string{"tier": "gold"}}
	broken, path := filepath.Join(plugins, "broken"), filepath.Join(volumes, "db")
	var vol *api.HostVolume

	c.Case("a plugin is found on SIGHUP", func(t *testing.T) {
		refusal(t, tryCreate(c, spec), "no node meets constraints", `without the plugin "array"`)
		// Written by another process, since a file that this one has open cannot be run while any test forks.
		h.Run(t, node, 0, "install", "-m", "755", h.WriteFile(t, "array", volumeScript), plugins)
		node.Signal(syscall.SIGHUP)
		h.Await(t, "its version", "0.3.0", func() string {
			return h.ReadNode(t, c, node.NodeID).Attributes["plugins.host_volume.array.version"]
		})
	})

	c.Case("its failure is quoted, and leaves no volume", func(t *testing.T) {
		h.Must(t, os.WriteFile(broken, nil, 0o600))
		refusal(t, tryCreate(c, spec), "the array is offline")
		h.Equal(t, "volumes", volumeNames(t, c), nil)
		h.Must(t, os.Remove(broken))
	})

	c.Case("it is told all about the volume", func(t *testing.T) {
		vol = create(t, c, spec)
		h.Equal(t, "path and size", fmt.Sprint(vol.HostPath, " ", vol.CapacityBytes), path+" 100")
		h.Equal(t, "variables", strings.Fields(h.ReadFile(t, plugins, "create.env")), []string{
			"DHV_CAPACITY_MAX_BYTES=200", "DHV_CAPACITY_MIN_BYTES=100", "DHV_NAMESPACE=default", "DHV_NODE_ID=" + node.NodeID, "DHV_NODE_POOL=default",
			"DHV_OPERATION=create", `DHV_PARAMETERS={"tier":"gold"}`, "DHV_PLUGIN_DIR=" + plugins, "DHV_VOLUMES_DIR=" + volumes,
			"DHV_VOLUME_ID=" + vol.ID, "DHV_VOLUME_NAME=db",
		})
	})

	c.Case("a volume grows, and neither shrinks nor moves", func(t *testing.T) {
		h.Equal(t, "size", create(t, c, &api.HostVolume{ID: vol.ID, RequestedCapacityMinBytes: 150, RequestedCapacityMaxBytes: 200}).CapacityBytes, 150)
		refusal(t, tryCreate(c, &api.HostVolume{ID: vol.ID, RequestedCapacityMaxBytes: 60}), "cannot be less than existing provisioned capacity (150)")
		refusal(t, tryCreate(c, &api.HostVolume{ID: vol.ID, NodePool: "other"}), "node pool cannot be updated")
	})

	c.Case("a node that restarts has the volume made again", func(t *testing.T) {
		node.Kill()
		h.Must(t, os.Remove(path))
		node.Start()
		h.Eventually(t, func() error { _, err := os.Stat(path); return err })
		h.Mentions(t, h.ReadFile(t, plugins, "create.env"), "DHV_CAPACITY_MIN_BYTES=150")
	})

	c.Case("a volume that cannot be restored is unavailable, and its task runs on", func(t *testing.T) {
		mounting := strings.Replace(mockTask, "config {", h.Block("volume_mount", `volume = "v"`, `destination = "/data"`)+"\nconfig {", 1)
		user := launch(t, c, job("service", "user", volume("db"), mounting), "running", 1)[0]
		refusal(t, tryCreate(c, &api.HostVolume{ID: vol.ID}), "cannot update a volume in use", user.ID)
		node.Kill()
		h.Must(t, os.WriteFile(broken, nil, 0o600))
		node.Start()
		awaitState(t, c, vol.ID, api.HostVolumeStateUnavailable)
		unplaced(t, c, job("service", "late", volume("db"), mockTask))
		h.Stays(t, "the task's allocation", "running", func() string { return c.Alloc(user.ID).ClientStatus })
		stop(t, c, "user")

		h.Must(t, os.Remove(broken))
		create(t, c, &api.HostVolume{ID: vol.ID})
		c.WaitAllocs("late", "running", 1)
		stop(t, c, "late")
	})

	c.Case("a volume stays until its plugin has deleted it", func(t *testing.T) {
		h.Must(t, os.WriteFile(broken, nil, 0o600))
		refusal(t, remove(c, vol), "the array is offline", "-force")
		awaitState(t, c, vol.ID, api.HostVolumeStateReady)
		h.Must(t, os.Remove(broken))
		status, _ := h.Request(t, c, "DELETE", "/v1/volume/host/"+vol.ID+"/delete", "")
		h.Equal(t, "status", status, 200)
		_, err := os.Stat(path)
		h.Equal(t, "the folder is gone", os.IsNotExist(err), true)
	})
}

func TestDroverChecksHostVolumesBeforeItMakesThem(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	node := c.AddNode("n1", hostVolume("static", folder(t, "")))
	const nobody = "11111111-1111-1111-1111-111111111111"

	c.Case("each mistake is named, and leaves nothing", func(t *testing.T) {
		for want, spec := range map[string]api.HostVolume{
			"missing name":                     {PluginID: "mkdir"},
			"invalid name":                     {Name: "../up", PluginID: "mkdir"},
			"set plugin_id":                    {Name: "v"},
			"must be larger than capacity_min": {Name: "v", PluginID: "mkdir", RequestedCapacityMinBytes: 2, RequestedCapacityMaxBytes: 1},
			"invalid access mode":              {Name: "v", PluginID: "mkdir", RequestedCapabilities: []*api.HostVolumeCapability{{AccessMode: "all"}}},
			"always on distinct hosts":         {Name: "v", PluginID: "mkdir", Constraints: []*api.Constraint{{Operand: "distinct_hosts"}}},
			"constraint ${meta.disk} = ssd":    {Name: "v", PluginID: "mkdir", Constraints: []*api.Constraint{api.NewConstraint("${meta.disk}", "=", "ssd")}},
			"no such namespace":                {Name: "v", PluginID: "mkdir", Namespace: "none"},
			`node pool "none" does not exist`:  {Name: "v", PluginID: "mkdir", NodePool: "none"},
			nobody + `" does not exist`:        {Name: "v", PluginID: "mkdir", NodeID: nobody},
			"volume does not exist":            {Name: "v", PluginID: "mkdir", ID: nobody},
			"existing volume":                  {Name: "static", PluginID: "mkdir"},
			"unknown mkdir parameter":          {Name: "v", PluginID: "mkdir", Parameters: map[string]string{"size": "1"}},
			`invalid value for "mode"`:         {Name: "v", PluginID: "mkdir", Parameters: map[string]string{"mode": "9"}},
		} {
			refusal(t, tryCreate(c, &spec), want)
		}
		h.Equal(t, "volumes", volumeNames(t, c), nil)
	})

	c.Case("only the leader gives a node orders", func(t *testing.T) {
		_, err := node.API.Raw().Write("/v1/client/host-volume", map[string]any{"Volume": mkdir("v", api.HostVolumeAccessModeSingleNodeWriter)}, nil, nil)
		refusal(t, err, "Permission denied")
	})

	c.Case("of eight requests for one name, one succeeds", func(t *testing.T) {
		results := make(chan error)
		for range 8 {
			go func() { results <- tryCreate(c, &api.HostVolume{Name: "raced", PluginID: "mkdir"}) }()
		}
		made := 0
		for range 8 {
			if <-results == nil {
				made++
			}
		}
		folders, err := os.ReadDir(filepath.Join(node.DataDir, "host_volumes"))
		h.Must(t, err)
		h.Equal(t, "volumes and folders", []int{made, len(folders)}, []int{1, 1})
	})

	c.Case("mkdir sets the mode once", func(t *testing.T) {
		vol := create(t, c, &api.HostVolume{Name: "modes", PluginID: "mkdir", Parameters: map[string]string{"mode": "1777"}})
		mode := func() string {
			info, err := os.Stat(vol.HostPath)
			h.Must(t, err)
			return info.Mode().String()
		}
		h.Equal(t, "mode", mode(), "dtrwxrwxrwx")
		h.Must(t, os.Chmod(vol.HostPath, 0o750))
		create(t, c, &api.HostVolume{ID: vol.ID, Parameters: vol.Parameters})
		h.Equal(t, "mode, as a task left it", mode(), "drwxr-x---")
	})

	c.Case("a registered path is checked, used, and left when the volume goes", func(t *testing.T) {
		data := folder(t, "kept")
		file := func(path string) string {
			return h.WriteFile(t, "volume.hcl", fmt.Sprintf("type = \"host\"\nname = \"mine\"\nnode_id = %q\nhost_path = %q\ncapacity = \"2GiB\"", node.NodeID, path))
		}
		h.Mentions(t, h.CLI(t, c, 1, "volume", "register", file(data+"/missing")), "could not verify host path")
		h.CLI(t, c, 0, "volume", "register", file(data))
		launch(t, c, job("service", "user", volume("mine"), mockTask), "running", 1)
		h.Mentions(t, h.CLI(t, c, 0, "volume", "status", "mine"), data, "2.0 GiB", "single-node-writer", "running")
		h.Mentions(t, h.CLI(t, c, 0, "node", "status", "-verbose", node.NodeID), "Host Volumes", data)
		stop(t, c, "user")
		h.Mentions(t, h.CLI(t, c, 1, "volume", "delete", "-type", "host", "min"), "give that name whole")
		h.CLI(t, c, 0, "volume", "delete", "-type", "host", "mine")
		h.Equal(t, "its data", h.ReadFile(t, data, "seed"), "kept")
	})

	c.Case("the example files make volumes", func(t *testing.T) {
		for _, flags := range [][]string{{"-type", "host"}, {"-type", "host", "-json"}} {
			file := filepath.Join(t.TempDir(), "volume")
			h.CLI(t, c, 0, append(append([]string{"volume", "init"}, flags...), file)...)
			h.Mentions(t, h.CLI(t, c, 0, "volume", "create", file), "ready")
			h.Mentions(t, h.CLI(t, c, 0, "volume", "status", "-type", "host", "-node", node.NodeID[:8]), "data")
			h.CLI(t, c, 0, "volume", "delete", "-type", "host", "data")
		}
	})
}
