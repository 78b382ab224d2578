//go:build linux

package cluster

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestWriteThroughAnyAgentIsReadAtOnceThroughEveryOther(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	agents := append([]*h.Agent{c.AddNode("n1")}, c.Servers...)

	var written []string
	for _, writer := range agents {
		written = append(written, "via-"+writer.Name)
		writer.Submit(service("via-"+writer.Name, 0))
		for _, reader := range agents {
			h.Must(t, hasJobs(reader, nil, written...)())
		}
	}
}

func TestStaleReadsWorkWithoutAQuorumWhileWritesFail(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	leader, followers := h.AwaitLeader(t, c.Servers)
	survivor := followers[0]
	c.Submit(service("before", 0))
	during := c.Parse(service("during", 0))
	h.Eventually(t, hasJobs(survivor, stale(), "before"))

	leader.Kill()
	followers[1].Kill()
	h.Eventually(t, func() error {
		_, meta, err := survivor.API.Jobs().List(stale())
		h.Must(t, err)
		if meta.KnownLeader {
			return fmt.Errorf("%s still reports a known leader", survivor.Name)
		}
		return nil
	})
	ctx, cancel := context.WithTimeout(t.Context(), h.Patience)
	defer cancel()
	_, _, err := survivor.API.Jobs().Register(during, (&api.WriteOptions{}).WithContext(ctx))
	h.Equal(t, "class of the reply to a write", h.StatusOf(err)/100, 5)
	_, err = jobIDs(survivor, (&api.QueryOptions{}).WithContext(ctx))
	h.Equal(t, "class of the reply to a consistent read", h.StatusOf(err)/100, 5)
	h.Must(t, hasJobs(survivor, stale(), "before")())

	leader.Start()
	h.AwaitLeader(t, []*h.Agent{leader, survivor})
	survivor.Submit(service("after", 0))
	h.Must(t, hasJobs(leader, nil, "before", "after")())
}

func TestRestartedServerCatchesUpOnWhatItMissed(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	leader, followers := h.AwaitLeader(t, c.Servers)
	absent := followers[0]
	leader.Submit(service("purged", 0))
	h.Eventually(t, hasJobs(absent, stale(), "purged"))

	absent.Kill()
	var missed []string
	for i := range 20 {
		missed = append(missed, fmt.Sprintf("missed-%d", i))
		leader.Submit(service(missed[i], 0))
	}
	leader.PurgeJob("purged")

	absent.Start()
	h.Eventually(t, hasJobs(absent, stale(), missed...))
	// With the others gone, the answer can only come from its own copy.
	leader.Kill()
	followers[1].Kill()
	h.Must(t, hasJobs(absent, stale(), missed...)())
}

// A server that stamped the change with its own clock while applying it would
// show a later time after replaying its log.
func TestStatusUpdatedAtIsIdenticalOnAllServers(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	node := c.AddNode("n1")
	leader, followers := h.AwaitLeader(t, c.Servers)

	followers[0].Kill()
	_, err := leader.API.Nodes().ToggleEligibility(node.NodeID, false, nil)
	h.Must(t, err)
	time.Sleep(2 * time.Second) // the field counts whole seconds
	followers[0].Start()

	h.Eventually(t, func() error {
		stamps := map[int64][]string{}
		for _, server := range c.Servers {
			info, _, err := server.API.Nodes().Info(node.NodeID, stale())
			if err != nil || info.SchedulingEligibility != "ineligible" {
				return fmt.Errorf("%s has not seen the change (error: %w)", server.Name, err)
			}
			stamps[info.StatusUpdatedAt] = append(stamps[info.StatusUpdatedAt], server.Name)
		}
		if len(stamps) != 1 || stamps[0] != nil {
			return fmt.Errorf("StatusUpdatedAt by server: %v", stamps)
		}
		return nil
	})
}

func TestLogsOfARemoteNodeAreServedByEveryAgent(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	c.AddNode("n1")
	c.Submit(script("talker", "echo hello; exec sleep 3600"))
	id := c.WaitAllocs("talker", "running", 1)[0].ID

	for _, agent := range append([]*h.Agent{c.AddNode("n2")}, c.Servers...) {
		h.Eventually(t, serves(agent, "/v1/client/fs/logs/"+id+"?task=t&type=stdout&origin=start&plain=true", "hello\n"))
		h.Must(t, serves(agent, "/v1/client/fs/cat/"+id+"?path=alloc/logs/t.stdout.0", "hello\n")())
	}
}
