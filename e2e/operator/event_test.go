//go:build linux

package operator

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// deployedJob is a service whose deployment keeps running until the test ends it.
func deployedJob(c *h.Cluster, id string) *api.Job {
	job := c.Parse(h.Spec{ID: id}.HCL())
	job.TaskGroups[0].Update = &api.UpdateStrategy{MaxParallel: new(1), HealthCheck: new("manual")}
	return job
}

func TestEventsFollowAJobFromRegistrationToPurge(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	events := subscribe(t, c.Agent, nil, 0, nil)
	reply, _, err := c.API.Jobs().Register(deployedJob(c, "web"), nil)
	h.Must(t, err)
	alloc := c.Alloc(c.WaitAllocs("web", "running", 1)[0].ID)

	registered := events.awaitType(api.TopicJob, "JobRegistered", "web")
	h.Equal(t, "index of the registration", registered.Index, reply.JobModifyIndex)
	h.Equal(t, "task in the payload", payload[api.Job](t, registered).TaskGroups[0].Tasks[0].Name, "t")

	evaluated := events.await("the finished evaluation", func(e api.Event) bool {
		return e.Key == reply.EvalID && payload[api.Evaluation](t, e).Status == "complete"
	})
	h.Equal(t, "type for the evaluation", evaluated.Type, "EvaluationUpdated")

	placed := payload[api.Allocation](t, events.awaitType(api.TopicAllocation, "PlanResult", alloc.ID))
	h.Equal(t, "placement", []string{placed.Name, placed.NodeName, placed.ClientStatus}, []string{"web.g[0]", "n1", "pending"})
	h.Equal(t, "job embedded in the allocation", placed.Job, nil)
	started := events.await("the running allocation", func(e api.Event) bool {
		return e.Key == alloc.ID && payload[api.Allocation](t, e).ClientStatus == "running"
	})
	h.Equal(t, "type for the allocation", started.Type, "AllocationUpdated")

	deployment := payload[api.Deployment](t, events.awaitType(api.TopicDeployment, "PlanResult", alloc.DeploymentID))
	h.Equal(t, "deployment", []string{deployment.JobID, deployment.Status}, []string{"web", "running"})
	_, _, err = c.API.Deployments().Fail(deployment.ID, nil)
	h.Must(t, err)
	failed := events.awaitType(api.TopicDeployment, "DeploymentStatusUpdate", deployment.ID)
	h.Equal(t, "status of the deployment", payload[api.Deployment](t, failed).Status, "failed")

	c.StopJob("web")
	h.Equal(t, "stop", *payload[api.Job](t, events.awaitType(api.TopicJob, "JobDeregistered", "web")).Stop, true)
	c.PurgeJob("web")
	purged := events.await("the purge", func(e api.Event) bool { return e.Key == "web" && e.Payload["Deleted"] == true })
	h.Equal(t, "type for the purge", purged.Type, "JobDeregistered")

	inOrder := slices.IsSortedFunc(events.seen, func(a, b api.Event) int { return cmp.Compare(a.Index, b.Index) })
	h.Equal(t, "events come in the order of their indexes", inOrder, true)
}

func TestEventsFollowANodeFromRegistrationThroughADrain(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	events := subscribe(t, c.Agent, topics{api.TopicNode: {"*"}}, 0, nil)
	node := c.AddNode("n1")
	h.Equal(t, "name", payload[api.Node](t, events.awaitType(api.TopicNode, "NodeRegistration", node.NodeID)).Name, "n1")

	_, err := c.API.Nodes().UpdateDrain(node.NodeID, &api.DrainSpec{Deadline: h.Patience}, false, nil)
	h.Must(t, err)
	draining := payload[api.Node](t, events.awaitType(api.TopicNode, "NodeDrain", node.NodeID))
	h.Equal(t, "eligibility", draining.SchedulingEligibility, "ineligible")
	h.Equal(t, "has a drain strategy", draining.DrainStrategy != nil, true)

	events.await("the end of the drain", func(e api.Event) bool {
		drain := payload[api.Node](t, e).LastDrain
		return e.Type == "NodeDrain" && drain != nil && drain.Status == api.DrainStatusComplete
	})
	h.Equal(t, "keys", events.keys(), []string{node.NodeID})
}

func TestEventStreamIsNarrowedByTopicAndKey(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	allocOf := map[string]string{}
	for _, id := range []string{"db", "web-admin", "web", "cache"} {
		submitAll(c, id)
		allocOf[id] = c.WaitAllocs(id, "running", 1)[0].ID
	}

	for _, tc := range []struct {
		name   string
		topics topics
		want   []string
	}{
		{"whole topic", topics{api.TopicJob: {"*"}}, []string{"db", "web-admin", "web", "cache"}},
		{"topic without a key", topics{api.TopicJob: nil}, []string{"db", "web-admin", "web", "cache"}},
		{"a key is no prefix", topics{api.TopicJob: {"web"}}, []string{"web"}},
		{"two keys", topics{api.TopicJob: {"cache", "db"}}, []string{"db", "cache"}},
		{"allocation by its ID", topics{api.TopicAllocation: {allocOf["cache"]}}, []string{allocOf["cache"]}},
		{"allocations by their job", topics{api.TopicAllocation: {"web"}}, []string{allocOf["web"]}},
		{"two topics", topics{api.TopicNode: {"*"}, api.TopicJob: {"cache"}}, []string{c.Nodes[0].NodeID, "cache"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			events, last := subscribe(t, c.Agent, tc.topics, oldestIndex, nil), tc.want[len(tc.want)-1]
			events.await(last, func(e api.Event) bool { return e.Key == last })
			h.Equal(t, "keys", events.keys(), tc.want)
		})
	}
}

func TestEventStreamResumesAtAnIndexAndThenStaysLive(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	submitAll(c, "first")
	index := c.Submit(h.Spec{ID: "second"}.HCL()).JobModifyIndex
	submitAll(c, "third")

	events := subscribe(t, c.Agent, topics{api.TopicJob: {"*"}}, index, nil)
	events.awaitType(api.TopicJob, "JobRegistered", "third")
	submitAll(c, "fourth")
	events.awaitType(api.TopicJob, "JobRegistered", "fourth")
	h.Equal(t, "keys", events.keys(), []string{"second", "third", "fourth"})
	h.Equal(t, "first index", events.seen[0].Index, index)
}

func TestPlanningAJobEmitsNoEvent(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	submitAll(c, "web")
	c.WaitAllocs("web", "running", 1)
	events := subscribe(t, c.Agent, nil, oldestIndex, nil)

	for _, job := range []*api.Job{
		deployedJob(c, "draft"),
		c.Parse(h.Spec{ID: "draft-too-big", Memory: 9000}.HCL()),
		c.Parse(h.Spec{ID: "web", Count: 2, Task: `env { STAGE = "draft" }`}.HCL()),
	} {
		_, _, err := c.API.Jobs().Plan(job, true, nil)
		h.Must(t, err)
	}
	submitAll(c, "marker")
	events.awaitType(api.TopicJob, "JobRegistered", "marker")
	for _, event := range events.seen {
		if text := encode(t, event); strings.Contains(text, "draft") || strings.Contains(text, "web.g[1]") {
			t.Errorf("a plan emitted %s of %s %s", event.Type, event.Topic, event.Key)
		}
	}
}
