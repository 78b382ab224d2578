//go:build linux

package volumes

import (
	"os"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestHostVolumesDecidePlacement(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	certs := folder(t, "")
	n1 := c.AddNode("n1", hostVolume("certs", certs, "read_only = true"), hostVolume("shard[0]", folder(t, "")))
	n2 := c.AddNode("n2", hostVolume("db", folder(t, "")), hostVolume("shard[1]", folder(t, "")))

	c.Case("a node lists its volumes", func(t *testing.T) {
		node := h.ReadNode(t, c, n1.NodeID)
		if len(node.HostVolumes) != 2 || node.HostVolumes["certs"] == nil {
			t.Fatalf("volumes: %v", node.HostVolumes)
		}
		h.Equal(t, "path", node.HostVolumes["certs"].Path, certs)
		h.Equal(t, "read only", node.HostVolumes["certs"].ReadOnly, true)
	})

	c.Case("a group goes only to nodes that have its volume", func(t *testing.T) {
		for _, alloc := range launch(t, c, job("service", "db", "count = 4", volume("db"), mockTask), "running", 4) {
			h.Equal(t, "node", alloc.NodeID, n2.NodeID)
		}
	})

	c.Case("a volume that no node has blocks the group", func(t *testing.T) {
		unplaced(t, c, job("service", "missing", volume("missing"), mockTask))
	})

	c.Case("a read-only volume takes readers and no writers", func(t *testing.T) {
		unplaced(t, c, job("service", "writer", volume("certs"), mockTask))
		reader := launch(t, c, job("service", "reader", volume("certs", "read_only = true"), mockTask), "running", 1)[0]
		h.Equal(t, "node", reader.NodeID, n1.NodeID)
	})

	c.Case("per_alloc adds the allocation's index to the source", func(t *testing.T) {
		nodes := map[string]string{}
		for _, alloc := range launch(t, c, job("service", "shards", "count = 2", volume("shard", "per_alloc = true"), mockTask), "running", 2) {
			nodes[alloc.Name] = alloc.NodeID
		}
		h.Equal(t, "nodes", nodes, map[string]string{"shards.g[0]": n1.NodeID, "shards.g[1]": n2.NodeID})
	})

	c.Case("mounting a volume that the group lacks is refused", func(t *testing.T) {
		_, _, err := c.API.Jobs().Register(c.Parse(job("batch", "undeclared", task("true"))), nil)
		h.Refused(t, err, "undefined volume")
	})
}

func TestTasksSeeHostVolumesThroughTheirMounts(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	data, guarded := folder(t, "from the host\n"), folder(t, "guarded\n")
	node := c.AddNode("n1", h.ExecConfig(t), hostVolume("data", data), hostVolume("guarded", guarded))
	const tryToWrite = "cat /data/seed; touch /data/new || echo refused"

	c.Case("data passes both ways and outlives the allocation", func(t *testing.T) {
		alloc := launch(t, c, job("batch", "rw", volume("data"), task("cat /data/seed; echo from the task > /data/reply")), "complete", 1)[0]
		waitOutput(t, c, alloc, "from the host\n")
		node.Collect(c.Alloc(alloc.ID))
		h.Equal(t, "reply", h.ReadFile(t, data, "reply"), "from the task\n")
	})

	c.Case("a read-only request cannot write", func(t *testing.T) {
		alloc := launch(t, c, job("batch", "request", volume("guarded", "read_only = true"), task(tryToWrite)), "complete", 1)[0]
		waitOutput(t, c, alloc, "guarded\nrefused\n")
	})

	c.Case("a read-only mount cannot write", func(t *testing.T) {
		alloc := launch(t, c, job("batch", "mount", volume("guarded"), task(tryToWrite, "read_only = true")), "complete", 1)[0]
		waitOutput(t, c, alloc, "guarded\nrefused\n")
		entries, err := os.ReadDir(guarded)
		h.Must(t, err)
		h.Equal(t, "files in the volume", len(entries), 1)
	})
}
