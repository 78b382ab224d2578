//go:build linux

package moving

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// Each copy of the mock driver starts with the volumes 1, 2 and 3, so two stand for one provider.
const pluginJob = `
job "plugin" {
  type = "system"
  task "t" {
    driver = "exec"
    config {
      command = "/bin/mock-driver"
    }
    csi_plugin {
      id   = "mock"
      type = "monolith"
    }
  }
}`

const dbJob = `
job "db" {
  group "g" {
    volume "v" {
      type            = "csi"
      source          = "db"
      access_mode     = "single-node-writer"
      attachment_mode = "file-system"
    }
    task "t" {
      driver = "exec"
      config {
        command = "/bin/busybox"
        args    = ["sleep", "600"]
      }
    }
  }
}`

func TestACSIVolumeArrivesOnceItIsFreeAndItsPluginRuns(t *testing.T) {
	t.Parallel()
	node := h.CSIConfig(t)
	nomad, drover := open(t, h.StartNomad(t), false), open(t, h.Start(t), false)
	nomad.AddNode("n1", node)
	drover.AddNode("n2", node)
	awaitPlugin := func(c *cluster) {
		h.Await(t, "the plugin is healthy", true, func() bool {
			plugin, _, err := c.API.CSIPlugins().Info("mock", nil)
			return err == nil && plugin.NodesHealthy == 1 && plugin.ControllersHealthy == 1
		})
	}
	nomad.Submit(pluginJob)
	awaitPlugin(nomad)
	for _, volume := range []*api.CSIVolume{
		{ID: "db", ExternalID: "1", Secrets: api.CSISecrets{"key": secret}, Parameters: map[string]string{"tier": "fast"}, MountOptions: &api.CSIMountOptions{FSType: "xfs"}},
		{ID: "flagged", ExternalID: "2", MountOptions: &api.CSIMountOptions{MountFlags: []string{"password=" + secret}}},
	} {
		volume.Name, volume.PluginID = volume.ID, "mock"
		volume.RequestedCapabilities = []*api.CSIVolumeCapability{{AccessMode: "single-node-writer", AttachmentMode: "file-system"}}
		_, err := nomad.API.CSIVolumes().Register(volume, nil)
		h.Must(t, err)
	}
	nomad.Submit(dbJob)
	nomad.WaitAllocs("db", "running", 1)
	writers := func(c *cluster) func() int {
		return func() int {
			volume, _, err := c.API.CSIVolumes().Info("db", nil)
			h.Must(t, err)
			return len(volume.WriteAllocs)
		}
	}

	h.Mentions(t, drover.importFrom(nomad, 2), `CSI volume "db": it is in use at the source`, `"flagged": the source hides its mount_flags`, `external_id = "2"`)
	nomad.nomad("job", "stop", "-detach", "db")
	h.Await(t, "writers on Nomad", 0, writers(nomad))
	h.Mentions(t, drover.importFrom(nomad, 2), `CSI volume "db": its plugin "mock" does not run here yet`)
	drover.drover(0, "job", "start", "-detach", "plugin")
	awaitPlugin(drover)
	h.Mentions(t, drover.importFrom(nomad, 2), `Created CSI volume "db"`, "hides a volume's secrets", "with 1 left out")

	volume, _, err := drover.API.CSIVolumes().Info("db", nil)
	h.Must(t, err)
	h.Equal(t, "the volume", fmt.Sprint(volume.ExternalID, volume.Parameters, volume.MountOptions.FSType), "1map[tier:fast]xfs")
	drover.drover(0, "job", "start", "-detach", "db")
	drover.WaitAllocs("db", "running", 1)
	h.Await(t, "writers on Drover", 1, writers(drover))

	drover.drover(0, "volume", "register", h.WriteFile(t, "flagged.hcl", `
		id          = "flagged"
		external_id = "2"
		type        = "csi"
		plugin_id   = "mock"
		capability { access_mode = "single-node-writer", attachment_mode = "file-system" }
		mount_options { mount_flags = ["noatime"] }`))
	h.Mentions(t, drover.importFrom(nomad, 0), "Nothing has changed")
}
