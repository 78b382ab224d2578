//go:build linux

package cluster

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

const quickAutopilot = "autopilot {\n server_stabilization_time = \"2s\"\n last_contact_threshold = \"1s\"\n}"

func joining(seed *h.Agent) string {
	return fmt.Sprintf("server {\n enabled = true\n server_join { retry_join = [%q] }\n}", seed.Gossip)
}

func memberIs(via *h.Agent, name, status string) func() error {
	return func() error {
		reply, err := via.API.Agent().Members()
		if err != nil {
			return err
		}
		got := ""
		for _, member := range reply.Members {
			if member.Name == name+".global" {
				got = member.Status
			}
		}
		return h.Differs(name+" as "+via.Name+" sees it", got, status)
	}
}

func TestDeadServerIsReplacedAndNodesLearnOfIt(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t, quickAutopilot)
	mustCLI(t, c.Agent, "operator", "autopilot", "set-config", "-min-quorum", "3")
	leader, followers := h.AwaitLeader(t, c.Servers)
	dead := followers[0]
	node := (&h.Cluster{Agent: leader, Servers: []*h.Agent{dead}}).AddNode("n1")
	leader.Submit(service("app", 1))
	before := leader.WaitAllocs("app", "running", 1)

	dead.Kill()
	h.Eventually(t, memberIs(leader, dead.Name, "failed"))
	out, code := leader.CLI("operator", "autopilot", "health")
	h.Equal(t, "exit code of health", code, 1)
	h.Mentions(t, out, "FailureTolerance: 0", "failed")
	h.AwaitVoters(t, leader, c.Servers) // min_quorum keeps it

	heir := h.NewAgent(t, "server-4", joining(leader), quickAutopilot)
	c.Servers = []*h.Agent{leader, followers[1], heir}
	h.AwaitVoters(t, leader, c.Servers)
	added, voted := strings.Index(leader.Log(), "without a vote"), strings.Index(leader.Log(), "giving a vote")
	h.Equal(t, "it joined without a vote", 0 < added && added < voted, true)
	mustCLI(t, leader, "server", "force-leave", "-prune", dead.Name)
	h.Eventually(t, memberIs(heir, dead.Name, ""))
	h.Eventually(t, func() error {
		known, err := node.API.Agent().Servers()
		return errors.Join(err, h.Lacks("the node's servers", strings.Join(known, " "), heir.RPC))
	})

	h.KillLeader(t, c)
	node.Submit(service("later", 1))
	node.WaitAllocs("later", "running", 1)
	h.Must(t, untouched(node, "app", before)())
}

func TestServerThatLostItsDiskJoinsAsANewOne(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t, quickAutopilot)
	c.Submit(service("app", 0))
	wiped := c.Servers[2]
	wipe(t, wiped)
	awaitClusterID(t, clusterID(t, c.Agent), wiped)
	h.AwaitVoters(t, c.Agent, c.Servers)
	h.Must(t, hasJobs(wiped, stale(), "app")())
}

func TestServerOfAnotherClusterIsNotTakenOver(t *testing.T) {
	t.Parallel()
	one, other := h.Start(t), h.Start(t, `name = "other"`)
	one.Submit(service("one", 0))
	other.Submit(service("other", 0))
	mustCLI(t, one.Agent, "server", "join", other.Gossip)
	for job, c := range map[string]*h.Cluster{"one": one, "other": other} {
		h.Eventually(t, logs(c.Agent, "is of another cluster"))
		h.Must(t, hasJobs(c.Agent, nil, job)())
		peers, err := c.API.Status().Peers()
		h.Must(t, errors.Join(err, sameSet("peers", peers, []string{c.RPC})))
	}
}

func TestStoppingLeaderHandsOverAndALeavingOneIsRemoved(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t, "leave_on_interrupt = true", `autopilot { cleanup_dead_servers = false }`)
	leader, followers := h.AwaitLeader(t, c.Servers)
	leader.Submit(service("before", 0))
	leader.Signal(syscall.SIGTERM)
	h.Eventually(t, logs(leader, "handed the leadership over"))
	followers[0].Submit(service("after", 0))
	h.AwaitVoters(t, followers[0], c.Servers)

	leader.Kill()
	leader.Start()
	leader, followers = h.AwaitLeader(t, c.Servers)
	leader.Signal(syscall.SIGINT)
	h.AwaitVoters(t, followers[0], followers)
	h.Eventually(t, memberIs(followers[0], leader.Name, "left"))
}

func TestGossipKeyIsRotatedAndOutlastsARestart(t *testing.T) {
	t.Parallel()
	const oldKey, newKey = "MDEyMzQ1Njc4OWFiY2RlZg==", "ZmVkY2JhOTg3NjU0MzIxMA=="
	encrypt := fmt.Sprintf("server { encrypt = %q }", oldKey)
	c := h.StartThree(t, encrypt)
	keyring := func(verb, key string, want int) {
		t.Helper()
		out, code := c.CLI("operator", "gossip", "keyring", verb, key)
		h.Equal(t, verb+": "+out, code, want)
	}
	keyring("use", newKey, 1)
	keyring("install", newKey, 0)
	keyring("remove", oldKey, 1)
	keyring("use", newKey, 0)
	keyring("remove", oldKey, 0)

	c.Kill()
	c.Start() // it has no server_join, and its config has the old key
	h.Eventually(t, func() error {
		reply, err := c.API.Agent().ListKeys()
		if err != nil {
			return err
		}
		return h.Differs("keys", reply.Keys, map[string]int{newKey: 3})
	})
	outdated := h.NewAgent(t, "outdated", "server { enabled = true }", encrypt)
	out, code := outdated.CLI("server", "join", c.Gossip)
	h.Equal(t, "exit code of a join with the old key", code, 1)
	h.Mentions(t, out, "encrypt key")
}
