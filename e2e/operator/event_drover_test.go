//go:build linux

package operator

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestNomadsClientDecodesEveryPayload(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	events := subscribe(t, c.Agent, nil, 0, nil)
	job := deployedJob(c, "web")
	job.TaskGroups[0].Services = []*api.Service{{Name: "shop", Provider: "nomad", Address: "127.0.0.1"}}
	_, _, err := c.API.Jobs().Register(job, nil)
	h.Must(t, err)
	registered := events.await("the service", func(e api.Event) bool { return e.Type == "ServiceRegistration" })
	h.Equal(t, "keys of the service", registered.FilterKeys, []string{"web", "shop"})
	c.StopJob("web")
	events.awaitType(api.TopicService, "ServiceDeregistration", registered.Key)
	c.WaitAllocs("web", "complete", 1)
	h.Await(t, "jobs", 0, func() int {
		h.Must(t, c.API.System().GarbageCollect())
		return len(filtered(t, c, "/v1/jobs", "ID", ""))
	})
	h.Equal(t, "deleted", events.awaitType(api.TopicJob, "JobBatchDeregistered", "web").Payload["Deleted"], true)

	seen := map[api.Topic]bool{}
	for _, event := range events.seen {
		if _, err := event.Job(); err != nil { // which decodes the whole payload, whatever it holds
			t.Errorf("%s of %s: %v", event.Type, event.Topic, err)
		}
		seen[event.Topic] = true
	}
	h.Equal(t, "topics", len(seen), 7)
}

func TestFollowersStreamTheSameEventsThroughALeaderChange(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	leader, followers := h.AwaitLeader(t, c.Servers)
	var streams []*stream
	for _, server := range followers {
		streams = append(streams, subscribe(t, server, topics{api.TopicJob: nil}, 0, nil))
	}
	submitAll(c, "before")
	leader.Kill()
	job := followers[0].Parse(h.Spec{ID: "after"}.HCL())
	h.Eventually(t, func() error {
		_, _, err := followers[0].API.Jobs().Register(job, nil)
		return err
	})
	var registered []api.Event
	for _, events := range streams {
		registered = append(registered, events.awaitType(api.TopicJob, "JobRegistered", "after"))
		h.Equal(t, "keys", events.keys(), []string{"before", "after"})
	}
	h.Equal(t, "the event on each server", registered[0], registered[1])
}

func openEvents(t *testing.T, agent *h.Agent, query string) *http.Response {
	t.Helper()
	return h.Open(t, agent, "GET", "/v1/event/stream?"+query, "")
}

func TestDroverCutsOffAReaderThatDoesNotRead(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	stalled := openEvents(t, c.Agent, "topic=Job")
	job := c.Parse(h.Spec{ID: "large", Type: "batch", Job: "parameterized {}"}.HCL())
	for version := range 90 { // far more than the sockets and the backlog hold
		job.Meta = map[string]string{"text": strings.Repeat("x", 1<<20), "version": fmt.Sprint(version)}
		_, _, err := c.API.Jobs().Register(job, nil)
		h.Must(t, err)
	}
	text, err := io.ReadAll(stalled.Body)
	h.Equal(t, "the connection is broken", err, io.ErrUnexpectedEOF)
	h.Mentions(t, string(text[max(0, len(text)-300):]), `{"Error":`, "too far behind")
}

func TestDroverHoldsAsManyEventsAsConfiguredAndSaysWhereTheyBegin(t *testing.T) {
	t.Parallel()
	c := h.Start(t, "server { event_buffer_size = 2 }")
	var indexes []uint64
	for _, name := range []string{"a", "b", "c"} {
		meta, err := c.API.NodePools().Register(&api.NodePool{Name: name}, nil)
		h.Must(t, err)
		indexes = append(indexes, meta.LastIndex)
	}
	h.Equal(t, "events", h.CLI(t, c, 0, "events", "-follow=false", "-t", "{{.Type}} {{.Key}}"), "NodePoolUpserted b\nNodePoolUpserted c\n")
	h.Equal(t, "first index", openEvents(t, c.Agent, "index=1").Header.Get("X-Drover-First-Index"), fmt.Sprint(indexes[0]+1))
	h.Mentions(t, h.CLI(t, c, 1, "events", "Jobs"), "no topic", "Job, Evaluation")
	h.Mentions(t, h.CLI(t, h.Start(t, "server { enable_event_broker = false }"), 1, "events"), "enable_event_broker")
}

func TestDroverEventsFollowsAJobReadably(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	submitAll(c, "other")
	command := c.Nodes[0].Command("events", "-job", "web")
	out, err := command.StdoutPipe()
	h.Must(t, err)
	h.Must(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	submitAll(c, "web")
	alloc := c.WaitAllocs("web", "running", 1)[0]

	var text string
	for lines := bufio.NewReader(out); !strings.Contains(text, alloc.ID[:8]+" web.g[0] on n1: running"); {
		line, err := lines.ReadString('\n')
		h.Must(t, err)
		text += line
	}
	h.Mentions(t, text, "web: pending, version 0", alloc.EvalID[:8]+" of web: complete")
	h.Equal(t, "shows another job", strings.Contains(text, "other"), false)

	line := h.CLI(t, c, 0, "events", "-follow=false", "-json", "-index", fmt.Sprint(alloc.ModifyIndex), "Allocation:web")
	first, _, _ := strings.Cut(line, "\n")
	h.Equal(t, "key", h.Decode[api.Event](t, first).Key, alloc.ID)
	h.Equal(t, "only new events", h.CLI(t, c, 0, "events", "-follow=false", "-new", "Job"), "")
}

func TestADrainsAllocationEventsHaveTheirTopicsOwnTypes(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	submitAll(c, "web")
	alloc := c.WaitAllocs("web", "running", 1)[0]
	events := subscribe(t, c.Agent, topics{api.TopicAllocation: nil}, 0, nil)
	_, err := c.API.Nodes().UpdateDrain(alloc.NodeID, &api.DrainSpec{Deadline: -1}, false, nil)
	h.Must(t, err)
	events.awaitType(api.TopicAllocation, "AllocationUpdateDesiredStatus", alloc.ID)
}

func TestDroverEventsSaysOnlyWhatIsNewOfAnAllocation(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	_, _, err := c.API.Jobs().Register(deployedJob(c, "web"), nil)
	h.Must(t, err)
	alloc := c.Alloc(c.WaitAllocs("web", "running", 1)[0].ID)
	_, _, err = c.API.Deployments().SetAllocHealth(alloc.DeploymentID, []string{alloc.ID}, nil, nil)
	h.Must(t, err)

	var states []string
	for line := range strings.Lines(h.CLI(t, c, 0, "events", "-follow=false", "Allocation")) {
		_, state, _ := strings.Cut(strings.TrimSpace(line), "on n1: ")
		states = append(states, state)
	}
	h.Equal(t, "states", states, []string{"pending", "running", "running, healthy"})

	h.Must(t, c.API.Allocations().Restart(alloc, "t", nil))
	h.Await(t, "a restart is shown", true, func() bool {
		return strings.Contains(h.CLI(t, c, 0, "events", "-follow=false", "Allocation"), "running, 1 restart")
	})
}

func TestDroverEventsWarnsOfThoseThatAreGone(t *testing.T) {
	t.Parallel()
	c := h.Start(t, "server { event_buffer_size = 1 }")
	first := c.Submit(h.Spec{ID: "first"}.HCL()).JobModifyIndex
	submitAll(c, "second", "third")
	h.Mentions(t, h.CLI(t, c, 0, "events", "-follow=false", "-index", fmt.Sprint(first)), fmt.Sprint("no longer holds the events from index ", first))
	h.Equal(t, "warns without -index", strings.Contains(h.CLI(t, c, 0, "events", "-follow=false"), "no longer"), false)
}
