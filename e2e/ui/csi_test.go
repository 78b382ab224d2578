//go:build linux

package ui_test

import (
	"fmt"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverShowsCSIVolumesAndPluginsInABrowser(t *testing.T) {
	program := h.NeedCSIDriver(t)
	c := h.StartWithNode(t)
	c.Submit(fmt.Sprintf(`job "plugin" {
	  task "t" {
	    driver = "raw_exec"
	    config { command = %q }
	    csi_plugin {
	      id   = "mock"
	      type = "monolith"
	    }
	  }
	}`, program))
	h.Eventually(t, func() error {
		_, _, err := c.API.CSIVolumes().Create(&nomad.CSIVolume{
			ID: "db", PluginID: "mock", RequestedCapacityMin: 1 << 30, AccessMode: "single-node-writer", AttachmentMode: "file-system",
		}, nil)
		return err
	})

	b := newBrowser(t, c.URL)
	b.open("/ui/storage/volumes")
	b.seeIn("main", "db ready", "0 writing")
	c.Submit(h.Spec{ID: "user", Count: 1, Group: "volume \"v\" {\n type = \"csi\"\n source = \"db\"\n}"}.HCL())
	b.seeIn("main", "1 writing", "single-node-writer")
	b.open("/ui/storage/volumes/csi/db@default")
	b.seeIn("main", "GiB", "user.g[0] running")

	b.open("/ui/storage/plugins")
	b.seeIn("main", "io.kubernetes.storage.mock", "1 of 1 healthy")
	b.click("mock")
	b.seeIn("main", "0.3.0", "Controllers: 1 of 1 healthy", "Nodes: 1 of 1 healthy")
}
