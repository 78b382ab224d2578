//go:build linux

package cluster

import (
	"fmt"
	"os"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestOperatorEndpointsAgreeOnTheServersAndTheirLeader(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	leader, followers := h.AwaitLeader(t, c.Servers)
	client := followers[0].API
	names := []string{"server-1.global", "server-2.global", "server-3.global"}

	t.Run("peers", func(t *testing.T) {
		peers, err := client.Status().Peers()
		h.Must(t, err)
		h.Must(t, sameSet("peers", peers, addresses(c.Servers)))
	})
	t.Run("raft configuration", func(t *testing.T) {
		config, err := client.Operator().RaftGetConfiguration(nil)
		h.Must(t, err)
		var got []string
		for _, peer := range config.Servers {
			got = append(got, peer.Node)
			h.Equal(t, peer.Node+" leads", peer.Leader, peer.Address == leader.RPC)
		}
		h.Must(t, sameSet("servers", got, names))
	})
	t.Run("members", func(t *testing.T) {
		reply, err := client.Agent().Members()
		h.Must(t, err)
		var got, gossip []string
		for _, member := range reply.Members {
			got = append(got, member.Name)
			gossip = append(gossip, fmt.Sprintf("%s:%d", member.Addr, member.Port))
			h.Equal(t, "status", member.Status, "alive")
			h.Equal(t, "region", member.Tags["region"], "global")
			h.Equal(t, "datacenter", member.Tags["dc"], "dc1")
		}
		h.Must(t, sameSet("members", got, names))
		h.Must(t, sameSet("addresses", gossip, []string{leader.Gossip, followers[0].Gossip, followers[1].Gossip}))
	})
	t.Run("autopilot health", func(t *testing.T) {
		h.Eventually(t, func() error {
			health, _, err := client.Operator().AutopilotServerHealth(nil)
			if err != nil {
				return err
			}
			var got []string
			for _, server := range health.Servers {
				if server.Healthy && server.Voter && server.Leader == (server.Address == leader.RPC) {
					got = append(got, server.Name)
				}
			}
			if !health.Healthy || health.FailureTolerance != 1 {
				return fmt.Errorf("health: %+v", health)
			}
			return sameSet("healthy voters", got, names)
		})
	})
}

func TestLeadershipIsTransferredToTheNamedServer(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	c.Submit(service("before", 0))
	old, followers := h.AwaitLeader(t, c.Servers)
	heir := followers[1]

	h.Must(t, old.API.Operator().RaftTransferLeadershipByAddress(heir.RPC, nil))
	h.Eventually(t, func() error {
		if leader, _ := h.AwaitLeader(t, c.Servers); leader != heir {
			return fmt.Errorf("%s leads, want %s", leader.Name, heir.Name)
		}
		return nil
	})
	old.Submit(service("after", 0))
	h.Must(t, hasJobs(heir, nil, "before", "after")())
}

func TestSnapshotRestoresStateIntoAFreshCluster(t *testing.T) {
	t.Parallel()
	source := h.Start(t)
	source.Submit(release("app", "a", 2))
	source.Submit(release("app", "b", 2))
	file := saveSnapshot(t, source.Agent)
	source.Submit(service("too-late", 0))
	source.Kill()

	fresh := h.StartThree(t)
	fresh.Submit(service("overwritten", 0))
	mustCLI(t, fresh.Agent, "operator", "snapshot", "restore", file)
	for _, server := range fresh.Servers {
		h.Eventually(t, hasJobs(server, stale(), "app"))
	}
	versions, _, _, err := fresh.API.Jobs().Versions("app", false, nil)
	h.Must(t, err)
	h.Equal(t, "versions", len(versions), 2)

	fresh.AddNode("n1")
	fresh.WaitAllocs("app", "running", 2)
}

func TestDamagedSnapshotIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.Submit(service("first", 0))
	file := saveSnapshot(t, c.Agent)
	c.Submit(service("second", 0))

	whole, err := os.ReadFile(file)
	h.Must(t, err)
	h.Must(t, os.WriteFile(file, whole[:len(whole)/2], 0o600))
	_, code := c.CLI("operator", "snapshot", "restore", file)
	h.Equal(t, "exit code", code, 1)
	h.Must(t, hasJobs(c.Agent, nil, "first", "second")())
}
