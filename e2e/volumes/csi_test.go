//go:build linux

package volumes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func csiVolume(id string) *api.CSIVolume {
	return &api.CSIVolume{
		ID: id, Name: id, PluginID: "fake",
		RequestedCapabilities: []*api.CSIVolumeCapability{{
			AccessMode:     api.CSIVolumeAccessModeSingleNodeWriter,
			AttachmentMode: api.CSIVolumeAttachmentModeFilesystem,
		}},
	}
}

// claim asks to write to a CSI volume's file system, under the name v.
func claim(source string) string { return claimAs(source, "single-node-writer", "file-system") }

func claimAs(source, access, attachment string) string {
	return h.Block(`volume "v"`, `type = "csi"`, fmt.Sprintf("source = %q", source),
		fmt.Sprintf("access_mode = %q", access), fmt.Sprintf("attachment_mode = %q", attachment),
		fmt.Sprint("read_only = ", strings.HasSuffix(access, "reader-only")))
}

func TestCSIVolumesAreManagedThroughTheirPlugin(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.AddNode("bare", h.ExecConfig(t))
	node := c.AddNode("storage", h.ExecConfig(t))
	p := startPlugin(t, c, "storage", createDelete, publishUnpublish)
	volumes, sleeper := c.API.CSIVolumes(), task("exec sleep 3600")

	c.Case("the plugin is listed with what it says of itself", func(t *testing.T) {
		info, _, err := c.API.CSIPlugins().Info("fake", nil)
		h.Must(t, err)
		h.Equal(t, "provider and version", []string{info.Provider, info.Version}, []string{"fake.example.test", "1.2.3"})
		h.Equal(t, "controller required", info.ControllerRequired, true)
	})

	c.Case("a volume is created, attached for its task, detached and deleted", func(t *testing.T) {
		_, _, err := volumes.Create(csiVolume("db"), nil)
		h.Must(t, err)
		vol, _, err := volumes.Info("db", nil)
		h.Must(t, err)
		h.Equal(t, "external ID", vol.ExternalID, "provider-db")
		h.Equal(t, "capacity", vol.Capacity, 1<<30)
		h.Equal(t, "schedulable", vol.Schedulable, true)

		alloc := launch(t, c, job("service", "db", claim("db"), task("cat /data/seed; exec sleep 3600")), "running", 1)[0]
		h.Equal(t, "node", alloc.NodeID, node.NodeID)
		waitOutput(t, c, alloc, "provider-db attached to provider-node")
		calls := []string{"Create", "ControllerPublish", "NodeStage", "NodePublish"}
		p.waitCalls(t, "provider-db", calls...)

		stop(t, c, "db")
		calls = append(calls, "NodeUnpublish", "NodeUnstage", "ControllerUnpublish")
		p.waitCalls(t, "provider-db", calls...)

		// The claim is released some time after the last call.
		h.Eventually(t, func() error { return volumes.DeleteOpts(&api.CSIVolumeDeleteRequest{ExternalVolumeID: "db"}, nil) })
		p.waitCalls(t, "provider-db", append(calls, "Delete")...)
		_, _, err = volumes.Info("db", nil)
		h.Equal(t, "status of reading it", h.StatusOf(err), 404)
	})

	c.Case("a volume with a writer takes no other and cannot be deregistered", func(t *testing.T) {
		vol := csiVolume("solo")
		vol.ExternalID = "existing-disk"
		_, err := volumes.Register(vol, nil)
		h.Must(t, err)
		writer := launch(t, c, job("service", "first", claim("solo"), sleeper), "running", 1)[0]
		p.waitCalls(t, "existing-disk", "ControllerPublish", "NodeStage", "NodePublish")

		unplaced(t, c, job("service", "second", claim("solo"), sleeper))
		h.Refused(t, volumes.Deregister("solo", false, nil), "in use")
		vol, _, err = volumes.Info("solo", nil)
		h.Must(t, err)
		if _, claimed := vol.WriteAllocs[writer.ID]; !claimed || len(vol.WriteAllocs) != 1 {
			t.Errorf("writers: %v", vol.WriteAllocs)
		}
	})

	c.Case("an unknown volume blocks the group", func(t *testing.T) {
		unplaced(t, c, job("service", "lost", claim("unknown"), sleeper))
	})
}

func TestClaimChoosesAmongTheCapabilitiesOfItsVolume(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.AddNode("n1", h.ExecConfig(t))
	startPlugin(t, c, "n1", createDelete, publishUnpublish)
	vol := csiVolume("disk")
	vol.RequestedCapabilities = append(vol.RequestedCapabilities,
		&api.CSIVolumeCapability{AccessMode: "multi-node-reader-only", AttachmentMode: "file-system"},
		&api.CSIVolumeCapability{AccessMode: "multi-node-multi-writer", AttachmentMode: "block-device"})
	_, _, err := c.API.CSIVolumes().Create(vol, nil)
	h.Must(t, err)
	usage := func(want string) func() error {
		return func() error {
			vol, _, err := c.API.CSIVolumes().Info("disk", nil)
			h.Must(t, err)
			got := fmt.Sprintf("%q %q: %d read, %d write", vol.AccessMode, vol.AttachmentMode, len(vol.ReadAllocs), len(vol.WriteAllocs))
			if got != want {
				return fmt.Errorf("the volume shows %s, want %s", got, want)
			}
			return nil
		}
	}
	unclaimed := usage(`"" "": 0 read, 0 write`)
	h.Must(t, unclaimed())

	for _, use := range []struct {
		access, attachment string
		readers, writers   int
	}{
		{"multi-node-reader-only", "file-system", 2, 0},
		{"multi-node-multi-writer", "block-device", 0, 2},
		{"single-node-writer", "file-system", 0, 1},
	} {
		count := use.readers + use.writers
		user := job("service", use.access, fmt.Sprint("count = ", count), claimAs("disk", use.access, use.attachment), task("cat /data/mode; exec sleep 3600"))
		for _, alloc := range launch(t, c, user, "running", count) {
			waitOutput(t, c, alloc, use.access+" "+use.attachment)
		}
		h.Eventually(t, usage(fmt.Sprintf("%q %q: %d read, %d write", use.access, use.attachment, use.readers, use.writers)))
		stop(t, c, use.access)
		h.Eventually(t, unclaimed)
	}
}

func TestControllerThatCannotAttachIsNeverAskedTo(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.AddNode("n1", h.ExecConfig(t))
	p := startPlugin(t, c, "n1", createDelete)
	volumes := c.API.CSIVolumes()

	_, _, err := volumes.Create(csiVolume("share"), nil)
	h.Must(t, err)
	launch(t, c, job("service", "user", claim("share"), task("exec sleep 3600")), "running", 1)
	stop(t, c, "user")
	h.Eventually(t, func() error { return volumes.DeleteOpts(&api.CSIVolumeDeleteRequest{ExternalVolumeID: "share"}, nil) })
	p.waitCalls(t, "provider-share", "Create", "NodeStage", "NodePublish", "NodeUnpublish", "NodeUnstage", "Delete")
}
