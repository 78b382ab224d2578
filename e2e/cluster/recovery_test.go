//go:build linux

package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestClusterIDIsOneThroughAFailoverAndARestore(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	leader, _ := h.AwaitLeader(t, c.Servers)
	leader.Submit(service("app", 0))
	id := clusterID(t, leader)
	h.Equal(t, "length of the ID", len(id), 36)
	awaitClusterID(t, id, c.Servers...)

	killed, _ := h.KillLeader(t, c)
	killed.Start()
	awaitClusterID(t, id, c.Servers...)
	file := saveSnapshot(t, killed)
	h.Mentions(t, mustCLI(t, killed, "operator", "snapshot", "inspect", file), id)

	last := c.Submit(service("overwritten", 0))
	mustCLI(t, killed, "operator", "snapshot", "restore", file)
	h.Must(t, hasJobs(c.Agent, nil, "app")())
	awaitClusterID(t, id, c.Servers...)
	if next := c.Submit(service("next", 0)); next.JobModifyIndex <= last.JobModifyIndex {
		t.Errorf("the index went from %d back to %d", last.JobModifyIndex, next.JobModifyIndex)
	}
}

func TestNodeRefusesFreshServersUntilItsClusterIsRestoredOnThem(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	node := c.AddNode("n1")
	kept, id := sleeper(t, c.Agent, "kept"), clusterID(t, c.Agent)
	before := c.WaitAllocs("kept", "running", 1)
	c.Submit(service("stopped", 1, quickReschedule))
	ended := c.WaitAllocs("stopped", "running", 1)[0]
	file := saveSnapshot(t, c.Agent)
	c.StopJob("stopped")
	c.WaitAllocs("stopped", "complete", 1)
	later := sleeper(t, c.Agent, "later")

	wipe(t, c.Agent)
	h.Eventually(t, logs(node, "belongs to cluster "+id))
	h.Mentions(t, node.Log(), "delete its data_dir")
	h.Stays(t, "the foreign node's tasks live", true, func() bool { return kept() && later() })
	nodes, _, err := c.API.Nodes().List(nil)
	h.Must(t, err)
	h.Equal(t, "nodes of the fresh server", len(nodes), 0)

	mustCLI(t, c.Agent, "operator", "snapshot", "restore", file)
	awaitClusterID(t, id, c.Agent)
	h.Await(t, "the task that the snapshot lacks lives", false, later)
	h.Await(t, "the allocation that ended after the snapshot", "complete", func() string { return c.Alloc(ended.ID).ClientStatus })
	c.WaitAllocs("stopped", "running", 1)
	h.Must(t, untouched(c.Agent, "kept", before)())
	h.Equal(t, "the task that it has lives", kept(), true)
}

func TestPeersFileRecoversFromALostQuorum(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	c.AddNode("n1")
	c.Submit(service("app", 1))
	before := c.WaitAllocs("app", "running", 1)
	_, followers := h.AwaitLeader(t, c.Servers)
	survivor := followers[0]
	h.Eventually(t, hasJobs(survivor, stale(), "app"))
	self, err := survivor.API.Agent().Self()
	h.Must(t, err)
	// The node comes to see revisions that the survivor never has.
	survivor.Kill()
	followers[1].Submit(service("lost", 1))
	followers[1].WaitAllocs("lost", "running", 1)
	for _, server := range c.Servers {
		server.Kill()
	}

	peers := fmt.Sprintf(`[{"id": %q, "address": %q}]`, self.Member.Tags["id"], survivor.RPC)
	h.Must(t, os.WriteFile(filepath.Join(survivor.DataDir, "server", "raft", "peers.json"), []byte(peers), 0o600))
	survivor.Start()
	h.AwaitVoters(t, survivor, []*h.Agent{survivor})
	survivor.Submit(service("after", 1))
	survivor.WaitAllocs("after", "running", 1)
	h.Must(t, hasJobs(survivor, nil, "app", "after")())
	h.Eventually(t, untouched(survivor, "app", before))
}

func TestScheduledSnapshotsKeepTheNewestFew(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "backups")
	c := h.Start(t, fmt.Sprintf("server {\n snapshots {\n dir = %q\n interval = \"1s\"\n retain = 2\n}\n}", dir))
	c.Submit(service("app", 0))
	seen := map[string]bool{}
	var files []string
	h.Eventually(t, func() error {
		files, _ = filepath.Glob(filepath.Join(dir, "drover-*.snap"))
		for _, file := range files {
			seen[file] = true
		}
		return errors.Join(h.Differs("snapshots kept", len(files), 2), h.Differs("more were taken", len(seen) > 2, true))
	})
	newest, err := os.Open(files[1])
	h.Must(t, err)
	defer newest.Close()
	fresh := h.Start(t)
	_, err = fresh.API.Operator().SnapshotRestore(newest, nil)
	h.Must(t, err)
	h.Must(t, hasJobs(fresh.Agent, nil, "app")())
}

func TestFullDiskRefusesWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	h.NeedRoot(t)
	disk := t.TempDir()
	h.Need(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=100m") == nil, "the right to mount a tmpfs")
	t.Cleanup(func() { h.Must(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	c := h.Start(t, fmt.Sprintf("server { data_dir = %q }", disk))
	c.Submit(service("before", 0))
	c.Submit(service("hog", 0))

	filler := filepath.Join(disk, "filler")
	if err := os.WriteFile(filler, make([]byte, 100<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	register := func(id string) error {
		_, _, err := c.API.Jobs().Register(c.Parse(service(id, 0)), nil)
		return err
	}
	h.Await(t, "reply to a write", http.StatusInsufficientStorage, func() int { return h.StatusOf(register("before")) })
	h.Mentions(t, fmt.Sprint(register("refused")), "disk is full", "nothing was written", disk)
	_, _, err := c.API.Jobs().DeregisterOpts("hog", &api.DeregisterOptions{Purge: true}, nil)
	h.Must(t, err)
	saveSnapshot(t, c.Agent)

	h.Must(t, os.Remove(filler))
	h.Eventually(t, func() error { return register("after") })
	c.Kill()
	c.Start()
	h.Eventually(t, hasJobs(c.Agent, nil, "before", "after"))
}
