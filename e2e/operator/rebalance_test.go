//go:build linux

package operator

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

type rebalance struct {
	Status  string
	Moved   int
	Moves   []struct{ Name, From, To, Status, Cause string }
	Emptied []string
}

func inRack(rack string) string { return fmt.Sprintf(`client { meta = { rack = %q } }`, rack) }

func runningByNode(t *testing.T, c *h.Cluster, job string) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for _, alloc := range h.AllocsOf(t, c, job) {
		if alloc.ClientStatus == "running" {
			counts[alloc.NodeName]++
		}
	}
	return counts
}

func TestDroverRebalanceRestoresSpreadWithoutLoweringTheHealthyCount(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t, inRack("r1"))
	h.Mentions(t, h.CLI(t, c, 1, "operator", "rebalance", "-monitor"), "no rebalance")
	h.CLI(t, c, 0, "job", "run", h.Example(t, "spread.nomad.hcl"))
	c.Submit(h.Spec{ID: "report", Type: "batch", Count: 2}.HCL())
	c.Submit(h.Spec{ID: "db", Count: 2, Group: "ephemeral_disk { sticky = true }"}.HCL())
	c.WaitAllocs("report", "running", 2)
	c.WaitAllocs("db", "running", 2)
	c.AddNode("n2", inRack("r2"))

	events := subscribe(t, c.Agent, topics{api.TopicAllocation: nil}, 1<<62, nil)
	serving := map[string]bool{}
	for _, alloc := range h.AllocsOf(t, c, "spread") {
		serving[alloc.ID] = true
	}
	h.Mentions(t, h.CLI(t, c, 0, "operator", "rebalance", "-plan"),
		"spread.worker[3]  n1    n2  start first", "2 moves", "report.g: it is batch work", "db.g: its disk is sticky")
	h.Equal(t, "allocations after the plan", len(h.AllocsOf(t, c, "spread")), 4)
	h.Mentions(t, h.CLI(t, c, 0, "operator", "rebalance"), "spread.worker[3] from n1 to n2: done", "complete after 2 moves")
	h.Equal(t, "nodes", runningByNode(t, c, "spread"), map[string]int{"n1": 2, "n2": 2})
	h.Mentions(t, h.CLI(t, c, 0, "operator", "rebalance"), "Nothing to move")

	submitAll(c, "marker")
	events.await("the marker", func(e api.Event) bool { return e.FilterKeys[0] == "marker" })
	for _, event := range events.seen {
		if alloc := payload[api.Allocation](t, event); alloc.JobID == "report" || alloc.JobID == "db" {
			t.Errorf("%s was touched", alloc.Name)
		} else if health := alloc.DeploymentStatus; alloc.DesiredStatus != "run" {
			delete(serving, alloc.ID)
		} else if health != nil && health.Healthy != nil && *health.Healthy {
			serving[alloc.ID] = true
		}
		if len(serving) < 4 {
			t.Fatalf("only %d are healthy at index %d", len(serving), event.Index)
		}
	}
	h.Equal(t, "healthy in the end", len(serving), 4)
}

func TestDroverRebalancePacksAndAnUnhealthyMoveIsTakenBack(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.AddNode("n2")
	c.Submit(h.Spec{ID: "web", Count: 2, Group: `migrate { min_healthy_time = "100ms" }`}.HCL())
	c.WaitAllocs("web", "running", 2)
	plan := h.Decode[rebalance](t, h.CLI(t, c, 0, "operator", "rebalance", "-pack", "-plan", "-json"))
	done := h.Decode[rebalance](t, h.CLI(t, c, 0, "operator", "rebalance", "-pack", "-json"))
	h.Equal(t, "emptied, as planned and as done", [][]string{plan.Emptied, done.Emptied}, [][]string{{"n2"}, {"n2"}})
	h.Equal(t, "nodes", runningByNode(t, c, "web"), map[string]int{"n1": 2})
	h.Equal(t, "moved by a second run", h.CLI(t, c, 0, "operator", "rebalance", "-pack", "-t", "{{.Moved}}"), "0\n")
	c.PurgeJob("web")

	c.Submit(h.Spec{
		ID: "picky", Script: `[ "${node.unique.name}" != n3 ] && exec sleep 600`,
		Group: "affinity {\n attribute = \"${node.unique.name}\"\n value = \"n3\"\n}\nrestart { attempts = 0 }",
	}.HCL())
	original := c.WaitAllocs("picky", "running", 1)[0]
	c.AddNode("n3")
	h.Mentions(t, h.CLI(t, c, 2, "operator", "rebalance"), "to n3: failed: its successor was unhealthy", "picky.g: a move of it has failed")
	h.Stays(t, "the running allocation", original.ID, func() string { return c.WaitAllocs("picky", "running", 1)[0].ID })
	h.Equal(t, "allocations", len(h.AllocsOf(t, c, "picky")), 2)
}

func TestDroverRebalanceIsCancelledAndRunsOneAtATime(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "web", Count: 4, Group: `migrate { min_healthy_time = "4m" }`}.HCL())
	c.WaitAllocs("web", "running", 4)
	c.AddNode("n2")
	h.Mentions(t, h.CLI(t, c, 0, "operator", "rebalance", "-detach"), "-monitor")
	c.WaitAllocs("web", "running", 5)
	h.Mentions(t, h.CLI(t, c, 1, "operator", "rebalance"), "running already")
	h.CLI(t, c, 0, "operator", "rebalance", "-cancel")
	h.Mentions(t, h.CLI(t, c, 2, "operator", "rebalance", "-monitor"), "web.g[2] from n1 to n2: moving", "web.g[3] from n1 to n2: dropped", "cancelled")
	h.Mentions(t, h.CLI(t, c, 1, "operator", "rebalance", "-cancel"), "no rebalance is running")
}

func TestDroverRebalanceCountsTheMovesThatATokenMayNotSee(t *testing.T) {
	t.Parallel()
	c := h.Start(t, h.ACLsOn)
	root := c.Bootstrap()
	c.AddNode("n1")
	c.Submit(h.Spec{ID: "web", Count: 2}.HCL())
	c.WaitAllocs("web", "running", 2)
	c.AddNode("n2")
	token := c.TokenWith("op", `operator { policy = "read" }`)

	out := h.CLI(t, c, 0, "operator", "rebalance", "-plan", "-token", token.SecretID)
	h.Mentions(t, out, "It would make 1 move", "Not shown: 1 move")
	h.Equal(t, "the job is named", strings.Contains(out, "web"), false)
	h.Mentions(t, h.CLI(t, c, 1, "operator", "rebalance", "-namespace", "default", "-token", root), "every namespace")
}

func TestDroverRebalanceGoesOnUnderANewLeader(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	c.AddNode("n1")
	c.Submit(h.Spec{ID: "web", Count: 6, Group: `migrate { min_healthy_time = "2s" }`}.HCL())
	c.WaitAllocs("web", "running", 6)
	c.AddNode("n2")
	leader, followers := h.AwaitLeader(t, c.Servers)
	c.Agent = followers[0]

	ended := make(chan string)
	go func() {
		out, code := followers[0].CLI("operator", "rebalance")
		ended <- fmt.Sprint(out, "exit code ", code)
	}()
	h.Await(t, "a move has begun", true, func() bool { return len(h.AllocsOf(t, c, "web")) > 6 })
	leader.Kill()
	out := <-ended
	h.Mentions(t, out, "complete after 3 moves", "exit code 0")
	h.Equal(t, "moves reported", strings.Count(out, ": done"), 3)
	h.Equal(t, "nodes", runningByNode(t, c, "web"), map[string]int{"n1": 3, "n2": 3})
	h.Equal(t, "allocations ever made", len(h.AllocsOf(t, c, "web")), 9)
}
