//go:build linux

package harness

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// StartThree returns once three servers vote, and so any one of them may fail.
func StartThree(t *testing.T, configs ...string) *Cluster {
	t.Helper()
	c := StartServers(t, 3, configs...)
	AwaitVoters(t, c.Agent, c.Servers)
	return c
}

// AwaitVoters waits until an agent says that just these servers vote.
func AwaitVoters(t *testing.T, via *Agent, servers []*Agent) {
	t.Helper()
	var want []string
	for _, server := range servers {
		want = append(want, server.RPC)
	}
	slices.Sort(want)
	Eventually(t, func() error {
		config, err := via.API.Operator().RaftGetConfiguration(nil)
		if err != nil {
			return err
		}
		var voters []string
		for _, peer := range config.Servers {
			if peer.Voter {
				voters = append(voters, peer.Address)
			}
		}
		slices.Sort(voters)
		return Differs("voters", voters, want)
	})
}

// AwaitLeader waits until the given servers agree that one of them leads.
func AwaitLeader(t *testing.T, servers []*Agent) (leader *Agent, followers []*Agent) {
	t.Helper()
	Eventually(t, func() error {
		var views []string
		for _, server := range servers {
			var address string
			if _, err := server.API.Raw().Query("/v1/status/leader", &address, &api.QueryOptions{AllowStale: true}); err != nil {
				return err
			}
			views = append(views, address)
		}
		i := slices.IndexFunc(servers, func(server *Agent) bool { return server.RPC == views[0] })
		if i < 0 || len(slices.Compact(slices.Clone(views))) != 1 {
			return fmt.Errorf("the servers follow %q", views)
		}
		leader, followers = servers[i], slices.Delete(slices.Clone(servers), i, i+1)
		return nil
	})
	return leader, followers
}

// KillLeader crashes the leader and points c at its successor.
func KillLeader(t *testing.T, c *Cluster) (killed *Agent, survivors []*Agent) {
	t.Helper()
	killed, survivors = AwaitLeader(t, c.Servers)
	killed.Kill()
	c.Agent, _ = AwaitLeader(t, survivors)
	return killed, survivors
}
