//go:build linux

package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// mkdir describes a volume of the built-in plugin that any user may write to.
func mkdir(name string, access api.HostVolumeAccessMode) *api.HostVolume {
	return &api.HostVolume{
		Name:                  name,
		PluginID:              "mkdir",
		Parameters:            map[string]string{"mode": "0777", "uid": "65534"},
		RequestedCapabilities: []*api.HostVolumeCapability{{AccessMode: access, AttachmentMode: api.HostVolumeAttachmentModeFilesystem}},
	}
}

func create(t *testing.T, c *h.Cluster, spec *api.HostVolume) *api.HostVolume {
	t.Helper()
	reply, _, err := c.API.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: spec}, nil)
	h.Must(t, err)
	return waitReady(t, c, reply.Volume.ID)
}

func waitReady(t *testing.T, c *h.Cluster, id string) (vol *api.HostVolume) {
	t.Helper()
	h.Eventually(t, func() (err error) {
		if vol, _, err = c.API.HostVolumes().Get(id, nil); err == nil && vol.State != api.HostVolumeStateReady {
			err = fmt.Errorf("volume %s is %s", vol.Name, vol.State)
		}
		return err
	})
	return vol
}

func remove(c *h.Cluster, vol *api.HostVolume) error {
	_, _, err := c.API.HostVolumes().Delete(&api.HostVolumeDeleteRequest{ID: vol.ID}, nil)
	return err
}

func TestDynamicHostVolumesAreCreatedUsedAndDeleted(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	n1 := c.AddNode("n1", h.ExecConfig(t))
	n2 := c.AddNode("n2", h.ExecConfig(t), `client { meta { disk = "fast" } }`)
	const writer = api.HostVolumeAccessModeSingleNodeWriter

	c.Case("a volume is made on a node that meets its constraints", func(t *testing.T) {
		spec := mkdir("fast", writer)
		spec.Constraints = []*api.Constraint{api.NewConstraint("${meta.disk}", "=", "fast")}
		vol := create(t, c, spec)
		h.Equal(t, "node", vol.NodeID, n2.NodeID)
		info, err := os.Stat(vol.HostPath)
		h.Must(t, err)
		h.Equal(t, "is a folder", info.IsDir(), true)

		for nodeID, want := range map[string]bool{n1.NodeID: false, n2.NodeID: true} {
			stubs, _, err := c.API.HostVolumes().List(&api.HostVolumeListRequest{NodeID: nodeID}, nil)
			h.Must(t, err)
			h.Equal(t, "listed for "+nodeID, slices.ContainsFunc(stubs, func(s *api.HostVolumeStub) bool { return s.ID == vol.ID }), want)
		}
	})

	c.Case("a job that waits for a volume runs once it exists, and its data stays", func(t *testing.T) {
		unplaced(t, c, job("batch", "write", volume("notes"), task("echo kept > /data/note")))
		vol := create(t, c, mkdir("notes", writer))
		h.Equal(t, "node", c.WaitAllocs("write", "complete", 1)[0].NodeID, vol.NodeID)
		h.Equal(t, "note on the host", h.ReadFile(t, vol.HostPath, "note"), "kept\n")
		waitOutput(t, c, launch(t, c, job("batch", "read", volume("notes"), task("cat /data/note")), "complete", 1)[0], "kept\n")
	})

	c.Case("a volume cannot be deleted while it is in use", func(t *testing.T) {
		vol := create(t, c, mkdir("busy", writer))
		user := launch(t, c, job("service", "user", volume("busy"), mockTask), "running", 1)[0]
		if users := waitReady(t, c, vol.ID).Allocations; len(users) != 1 || users[0].ID != user.ID {
			t.Errorf("the volume's allocations: %v", users)
		}
		if remove(c, vol) == nil {
			t.Fatal("the volume was deleted")
		}
		_, err := os.Stat(vol.HostPath)
		h.Must(t, err)

		stop(t, c, "user")
		h.Must(t, remove(c, vol))
		_, err = os.Stat(vol.HostPath)
		h.Equal(t, "folder is gone", errors.Is(err, fs.ErrNotExist), true)
		_, _, err = c.API.HostVolumes().Get(vol.ID, nil)
		h.Equal(t, "status of reading it", h.StatusOf(err), 404)
	})

	c.Case("a single-writer volume takes one writer at a time", func(t *testing.T) {
		create(t, c, mkdir("solo", api.HostVolumeAccessModeSingleNodeSingleWriter))
		claim := volume("solo", `access_mode = "single-node-single-writer"`, `attachment_mode = "file-system"`)
		launch(t, c, job("service", "first", claim, mockTask), "running", 1)
		unplaced(t, c, job("service", "second", claim, mockTask))
		stop(t, c, "first")
		c.WaitAllocs("second", "running", 1)
	})

	c.Case("a plugin that no node has is refused", func(t *testing.T) {
		spec := mkdir("exotic", writer)
		spec.PluginID = "no-such-plugin"
		_, _, err := c.API.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: spec}, nil)
		h.Refused(t, err, "no node meets constraints")
	})

	c.Case("the command line creates a volume from a file, shows it and deletes it", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "volume.hcl")
		h.Must(t, os.WriteFile(file, []byte(`
type      = "host"
name      = "from-file"
plugin_id = "mkdir"
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}`), 0o644))
		cli := func(args ...string) string { return h.CLI(t, c, 0, append([]string{"volume"}, args...)...) }
		cli("create", file)
		stubs, _, err := c.API.HostVolumes().List(&api.HostVolumeListRequest{}, nil)
		h.Must(t, err)
		i := slices.IndexFunc(stubs, func(s *api.HostVolumeStub) bool { return s.Name == "from-file" })
		if i < 0 {
			t.Fatal("the volume is not listed")
		}
		status := cli("status", "-type", "host", stubs[i].ID)
		h.Equal(t, "status shows it ready", strings.Contains(status, "from-file") && strings.Contains(status, "ready"), true)
		cli("delete", "-type", "host", stubs[i].ID)
		h.Equal(t, "still listed", strings.Contains(cli("status", "-type", "host"), "from-file"), false)
	})
}
