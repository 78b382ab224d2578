//go:build linux

package security

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// capabilityCheck makes a request with each of its capabilities left out in turn, and then with all.
func capabilityCheck(t *testing.T, c *secured) func(request func(*api.Client) error, capabilities ...string) {
	with := func(capabilities []string) *api.Client {
		rules := []string{capabilityRule("default", "list-jobs")}
		for _, capability := range capabilities {
			if capability == "read" || capability == "list" {
				rules = append(rules, fmt.Sprintf("plugin { policy = %q }", capability))
			} else {
				rules = append(rules, capabilityRule("default", capability))
			}
		}
		return c.Client(c.tokenWith(rules...))
	}
	return func(request func(*api.Client) error, capabilities ...string) {
		t.Helper()
		for i, missing := range capabilities {
			h.Equal(t, "the status without "+missing, h.StatusOf(request(with(slices.Delete(slices.Clone(capabilities), i, i+1)))), http.StatusForbidden)
		}
		client := with(capabilities)
		h.Eventually(t, func() error { return request(client) })
	}
}

func TestDroverAsksForEachCapabilityOfAHostVolumeRequest(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	node, needs := c.addNode(), capabilityCheck(t, c)
	var id string
	needs(func(client *api.Client) error {
		reply, _, err := client.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: &api.HostVolume{Name: "made", PluginID: "mkdir"}}, nil)
		if err == nil {
			id = reply.Volume.ID
		}
		return err
	}, "host-volume-create")
	needs(func(client *api.Client) error {
		_, _, err := client.HostVolumes().Register(&api.HostVolumeRegisterRequest{Volume: &api.HostVolume{Name: "found", NodeID: node.NodeID, HostPath: h.TempDir(t)}}, nil)
		return err
	}, "host-volume-register")
	needs(func(client *api.Client) error { _, _, err := client.HostVolumes().Get(id, nil); return err }, "host-volume-read")

	remove := func(wantCode int, capability string) string {
		return h.CLI(t, c.Cluster, wantCode, "volume", "delete", "-token", c.tokenWith(capabilityRule("default", capability)), "-type", "host", id)
	}
	h.Mentions(t, remove(1, "host-volume-register"), "host-volume-delete")
	h.Mentions(t, remove(0, "host-volume-delete"), id)
}

func TestDroverAsksForEachCapabilityOfACSIRequest(t *testing.T) {
	t.Parallel()
	program := h.NeedCSIDriver(t)
	c := startSecured(t)
	node := c.addNode()
	run := func(hcl string) func(*api.Client) error {
		job, err := c.API.Jobs().ParseHCL(hcl, false)
		h.Must(t, err)
		return func(client *api.Client) error { _, _, err := client.Jobs().Register(job, nil); return err }
	}
	read := func(path string) func(*api.Client) error {
		return func(client *api.Client) error { _, err := client.Raw().Query(path, new(any), nil); return err }
	}
	remove := func(path string) func(*api.Client) error {
		return func(client *api.Client) error { _, err := client.Raw().Delete(path, nil, nil); return err }
	}
	needs := capabilityCheck(t, c)

	needs(run(fmt.Sprintf(`job "plugin" {
	  task "t" {
	    driver = "raw_exec"
	    config { command = %q }
	    csi_plugin {
	      id   = "mock"
	      type = "monolith"
	    }
	  }
	}`, program)), "submit-job", "csi-register-plugin")
	needs(read("/v1/plugins"), "list")
	needs(read("/v1/plugin/csi/mock"), "read")
	needs(func(client *api.Client) error {
		_, _, err := client.CSIVolumes().Create(&api.CSIVolume{ID: "db", PluginID: "mock", AccessMode: "single-node-writer", AttachmentMode: "file-system"}, nil)
		return err
	}, "csi-write-volume", "read")
	needs(read("/v1/volumes?type=csi"), "csi-list-volume")
	needs(read("/v1/volumes/external?plugin_id=mock"), "csi-list-volume")
	needs(read("/v1/volumes/snapshot?plugin_id=mock"), "csi-list-volume")
	needs(read("/v1/volume/csi/db"), "csi-read-volume")
	needs(remove("/v1/volumes/snapshot?plugin_id=mock&snapshot_id=1"), "csi-write-volume", "read")
	needs(run(h.Spec{ID: "user", Count: 1, Group: "volume \"v\" {\n type = \"csi\"\n source = \"db\"\n}"}.HCL()), "submit-job", "csi-mount-volume", "read")

	// What a node is told in order to mount holds the secrets, so no user's token gets it.
	user := c.WaitAllocs("user", "running", 1)[0]
	_, err := c.API.Raw().Write("/v1/allocation/"+user.ID+"/csi-volume", map[string]string{"Name": "v"}, nil, nil)
	h.Equal(t, "the status of a manager's request to mount", h.StatusOf(err), http.StatusForbidden)

	c.StopJob("user")
	needs(remove("/v1/volume/csi/db/detach?node="+node.NodeID), "csi-write-volume", "csi-read-volume")
	needs(remove("/v1/volume/csi/db/delete"), "csi-write-volume", "read")
}
