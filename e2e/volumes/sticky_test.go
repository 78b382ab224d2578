//go:build linux

package volumes

import (
	"os"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func volumeOn(t *testing.T, c *h.Cluster, node *h.Agent, name string) *api.HostVolume {
	t.Helper()
	return create(t, c, &api.HostVolume{Name: name, PluginID: "mkdir", NodeID: node.NodeID})
}

func TestDroverKeepsAStickyGroupWithItsVolume(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	n1, n2 := c.AddNode("n1"), c.AddNode("n2")
	first := volumeOn(t, c, n1, "db")
	sticky := job("service", "db", volume("db", "sticky = true"), mockTask)
	alloc := launch(t, c, sticky, "running", 1)[0]
	second := volumeOn(t, c, n2, "db")
	claims := func(filter api.TaskGroupHostVolumeClaimsListRequest) []*api.TaskGroupHostVolumeClaim {
		found, _, err := c.API.TaskGroupHostVolumeClaims().List(&filter, nil)
		h.Must(t, err)
		return found
	}

	found := claims(api.TaskGroupHostVolumeClaimsListRequest{JobID: "db", TaskGroup: "g", VolumeName: "db"})
	if len(found) != 1 || found[0].VolumeID != first.ID || found[0].AllocID != alloc.ID {
		t.Fatalf("claims: %+v", found)
	}
	h.Equal(t, "another job's claims", len(claims(api.TaskGroupHostVolumeClaimsListRequest{JobID: "other"})), 0)
	h.Mentions(t, h.CLI(t, c, 0, "volume", "claim", "list", "-job", "db"), found[0].ID[:8], first.ID[:8])

	stop(t, c, "db")
	_, err := c.API.Nodes().ToggleEligibility(n1.NodeID, false, nil)
	h.Must(t, err)
	_, evalID := h.Register(t, c, sticky)
	h.Equal(t, "it waits", c.WaitEval(evalID).FailedTGAllocs["g"] != nil, true)
	explanation, _ := c.CLI("job", "explain", "db")
	h.Mentions(t, explanation, "host volume db", "volume claim delete "+found[0].ID[:8])

	h.Mentions(t, h.CLI(t, c, 1, "volume", "claim", "delete", found[0].ID[:8]), "add -y")
	h.CLI(t, c, 0, "volume", "claim", "delete", "-y", found[0].ID[:8])
	h.Equal(t, "node", c.WaitAllocs("db", "running", 1)[0].NodeID, n2.NodeID)
	h.Equal(t, "the new claim's volume", claims(api.TaskGroupHostVolumeClaimsListRequest{})[0].VolumeID, second.ID)
}

func TestDroverKeepsTheVolumesOfALostNodeUnlessToldNotTo(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	keeper, dropper := c.AddNode("keeper"), c.AddNode("dropper", "client { gc_volumes_on_node_gc = true }")
	kept := volumeOn(t, c, keeper, "kept")
	volumeOn(t, c, dropper, "dropped")
	for _, node := range c.Nodes {
		node.Kill()
		_, _, err := c.API.Nodes().Purge(node.NodeID, nil)
		h.Must(t, err)
	}
	h.Equal(t, "volumes", volumeNames(t, c), []string{"kept"})
	awaitState(t, c, kept.ID, api.HostVolumeStateUnavailable)
	keeper.Start()
	awaitState(t, c, kept.ID, api.HostVolumeStateReady)

	keeper.Kill()
	_, _, err := c.API.Nodes().Purge(keeper.NodeID, nil)
	h.Must(t, err)
	h.Eventually(t, func() error { return h.Differs("status", h.StatusOf(remove(c, kept)), 409) })
	h.CLI(t, c, 0, "volume", "delete", "-type", "host", "-force", kept.ID)
	h.Equal(t, "volumes", volumeNames(t, c), nil)

	// The node comes back all the same: the name is free, and the data is still there.
	keeper.Start()
	h.Eventually(t, func() error { return tryCreate(c, &api.HostVolume{Name: "kept", PluginID: "mkdir"}) })
	launch(t, c, job("service", "user", volume("kept"), mockTask), "running", 1)
	_, err = os.Stat(kept.HostPath)
	h.Must(t, err)
}
