//go:build linux

package core

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverNamesTheMistakeInARequest(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "web"}.HCL())
	id := c.WaitAllocs("web", "running", 1)[0].ID
	logs := "/v1/client/fs/logs/" + id
	for _, tc := range []struct {
		method, path, body string
		status             int
		cause              string
	}{
		{"GET", "/v1/jobz", "", 404, "/v1/jobz"},
		{"DELETE", "/v1/job/web/summary", "", 405, "takes GET"},
		{"DELETE", "/v1/job/web/versions/old/tag", "", 404, `tag "old" not found`},
		{"DELETE", "/v1/job/web?purge=yes", "", 400, "purge"},
		{"DELETE", "/v1/job/web?purge=true&purge=false", "", 400, "two values"},
		{"GET", "/v1/job/web?filter=ID==web", "", 400, "filter"},
		{"GET", "/v1/jobs?region=mars", "", 400, "mars"},
		{"GET", "/v1/jobs?per_page=-1", "", 400, "per_page"},
		{"GET", "/v1/jobs?index=1&wait=5", "", 400, "wait"},
		{"GET", "/v1/jobs?prefix=%zz", "", 400, "query"},
		{"GET", "/v1/allocations?next_token=junk", "", 400, "next_token"},
		{"GET", "/v1/allocation/short", "", 400, "36 characters"},
		{"GET", "/v1/job/web?namespace=ghost", "", 404, "job not found"},
		{"GET", "/v1/job/web/submission", "", 400, "version"},
		{"GET", "/v1/job/web/versions?diffs=true&diff_version=7", "", 404, "version 7"},
		{"GET", "/v1/job/web/versions?diffs=true&diff_tag=old", "", 404, `tag "old" not found`},
		{"GET", "/v1/node/pool/ghost", "", 404, "ghost"},
		{"PUT", "/v1/node/pool/a", `{"Name": "b"}`, 400, "does not match"},
		{"PUT", "/v1/jobs", "{\n\"Job\": }", 400, "line 2"},
		{"PUT", "/v1/jobs", `{"Job": {"Priority": "high"}}`, 400, "Job.Priority"},
		{"PUT", "/v1/jobs", `{"Job": {"ID": "x", "TaskGroups": [null, {"Tasks": [null]}]}}`, 400, "group"},
		{"PUT", "/v1/job/web/dispatch", `{"JobID": "other"}`, 400, "does not match"},
		{"GET", logs + "?task=ghost&type=stdout", "", 400, "ghost"},
		{"GET", logs + "?task=t&type=stdin", "", 400, "stdout"},
		{"GET", logs + "?task=t&type=stdout&origin=middle", "", 400, "origin"},
		{"GET", "/v1/client/fs/logs/" + unknownID + "?task=t&type=stdout", "", 404, unknownID},
		{"GET", "/v1/client/allocation/" + id + "/gc", "", 409, "not eligible"},
		{"PUT", "/v1/client/allocation/" + id + "/restart", `{"TaskName": "t", "AllTasks": true}`, 400, "not both"},
		{"GET", "/v1/client/gc?node_id=" + unknownID, "", 404, "node not found"},
	} {
		for _, agent := range []*h.Agent{c.Agent, c.Nodes[0]} {
			if status, text := h.Ask(t, agent, tc.method, tc.path, tc.body); status != tc.status || !strings.Contains(text, tc.cause) {
				t.Errorf("%s %s on %s: got %d %q, want %d with %q", tc.method, tc.path, agent.Name, status, text, tc.status, tc.cause)
			}
		}
	}
	status, _ := h.Ask(t, c.Agent, "PUT", "/v1/jobs", strings.Repeat(" ", 16<<20+1))
	h.Equal(t, "status for a huge body", status, 413)
	h.Equal(t, "stopped by a refused request", *h.ReadJob(t, c, "web").Stop, false)
}

func TestEmptyListsAreArrays(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	for _, path := range []string{
		"jobs", "allocations", "evaluations", "nodes", "jobs?namespace=*", "node/pool/default/nodes", "node/pool/default/jobs",
		"job/x/allocations", "job/x/evaluations", "job/x/deployments", "node/" + unknownID + "/allocations", "evaluation/" + unknownID + "/allocations",
	} {
		_, body := h.Request(t, c, "GET", "/v1/"+path, "")
		h.Equal(t, path, body, "[]")
	}
}

func TestJobIDWithSlashesWorksEscapedOrNot(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "team/web.v2", Count: 2}.HCL())
	c.WaitAllocs("team/web.v2", "running", 2)
	for _, id := range []string{"team/web.v2", "team%2Fweb.v2"} {
		_, body := h.Ask(t, c.Nodes[0], "GET", "/v1/job/"+id+"/allocations?pretty", "")
		h.Equal(t, "allocations of "+id, len(h.Decode[[]any](t, body)), 2)
		h.Mentions(t, body, "\n        \"JobID\": \"team/web.v2\",\n")
	}
}

func TestListsTakeTheirOptions(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	first := c.Submit(h.Spec{ID: "web", Memory: 64, Job: `meta { team = "red" }`}.HCL())
	id := c.WaitAllocs("web", "running", 1)[0].ID
	huge := c.WaitEval(c.Submit(h.Spec{ID: "huge", Memory: 1 << 20}.HCL()).EvalID)
	params := func(name, value string) *api.QueryOptions {
		return &api.QueryOptions{Params: map[string]string{name: value}}
	}

	allocs, _, err := c.API.Allocations().List(params("resources", "true"))
	h.Must(t, err)
	h.Equal(t, "memory", allocs[0].AllocatedResources.Tasks["t"].Memory.MemoryMB, 64)
	h.Equal(t, "task states", len(allocs[0].TaskStates), 1)
	allocs, _, err = c.API.Allocations().List(params("task_states", "false"))
	h.Must(t, err)
	h.Equal(t, "task states when not wanted", len(allocs[0].TaskStates), 0)
	allocs, _, err = c.API.Allocations().PrefixList(id[:4])
	h.Must(t, err)
	h.Equal(t, "by prefix", h.AllocIDs(allocs), []string{id})
	h.Equal(t, "older form of the memory", *c.Alloc(id).TaskResources["t"].MemoryMB, 64)

	var jobs []*api.JobListStub // the client's own List sorts what it gets
	_, err = c.API.Raw().Query("/v1/jobs", &jobs, &api.QueryOptions{Reverse: true, Params: map[string]string{"meta": "true"}})
	h.Must(t, err)
	h.Equal(t, "jobs reversed", jobIDs(jobs), []string{"web", "huge"})
	h.Equal(t, "meta", jobs[0].Meta["team"], "red")

	nodes, _, err := c.API.Nodes().List(params("resources", "true"))
	h.Must(t, err)
	h.Equal(t, "node's memory", nodes[0].NodeResources.Memory.MemoryMB, 4096)

	for want, query := range map[string]*api.QueryOptions{first.EvalID: params("job", "web"), huge.BlockedEval: params("status", "blocked")} {
		evals, _, err := c.API.Evaluations().List(query)
		h.Must(t, err)
		h.Must(t, h.Differs("evaluations", len(evals), 1))
		h.Equal(t, "evaluation", evals[0].ID, want)
	}
	count, _, err := c.API.Evaluations().Count(&api.QueryOptions{Prefix: huge.ID[:8]})
	h.Must(t, err)
	h.Equal(t, "count", count.Count, 1)
	h.Must(t, h.Differs("related evaluations", len(c.WaitEval(huge.ID).RelatedEvals), 1))
	h.Equal(t, "related evaluation", c.WaitEval(huge.ID).RelatedEvals[0].ID, huge.BlockedEval)
}

func TestSourceAndDiffsOfVersionsAreKept(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	var sources []string
	for count := 1; count <= 3; count++ {
		source := h.Spec{ID: "web", Count: count}.HCL()
		_, _, err := c.API.Jobs().RegisterOpts(c.Parse(source), &api.RegisterOptions{Submission: &api.JobSubmission{Source: source, Format: "hcl2"}}, nil)
		h.Must(t, err)
		sources = append(sources, source)
	}
	submission, _, err := c.API.Jobs().Submission("web", 1, nil)
	h.Must(t, err)
	h.Equal(t, "source", submission.Source, sources[1])

	counts := func(options api.VersionsOptions) (changes []string) {
		_, diffs, _, err := c.API.Jobs().VersionsOpts("web", &options, nil)
		h.Must(t, err)
		for _, diff := range diffs {
			for _, group := range diff.TaskGroups {
				for _, field := range group.Fields {
					if field.Type == "Edited" {
						changes = append(changes, field.Old+">"+field.New)
					}
				}
			}
		}
		return changes
	}
	h.Equal(t, "diffs", counts(api.VersionsOptions{Diffs: true}), []string{"2>3", "1>2"})
	h.Equal(t, "diffs from version 0", counts(api.VersionsOptions{Diffs: true, DiffVersion: new(uint64(0))}), []string{"1>3", "1>2"})
}
