//go:build linux

package operator

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestFilterExpressionsSelectFromAList(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.Submit(h.Spec{ID: "api", Job: "datacenters = [\"east\", \"west\"]\nmeta = { team = \"red\", \"cost.centre\" = \"7\" }"}.HCL())
	c.Submit(h.Spec{ID: "etl", Type: "batch", Job: "datacenters = [\"west\"]\npriority = 70\nmeta = { team = \"blue\" }"}.HCL())
	c.Submit(h.Spec{ID: "web", Count: 3, Job: `datacenters = ["east"]`}.HCL())
	c.StopJob("web")

	for filter, want := range map[string]string{
		`Type == "batch"`:                    "etl",
		`Type != "batch"`:                    "api web",
		`Priority == 70`:                     "etl",
		`Stop == true`:                       "web",
		`Datacenters contains "west"`:        "api etl",
		`"east" not in Datacenters`:          "etl",
		`ID contains "e"`:                    "etl web",
		"ID matches `^\\w[pt]`":              "api etl",
		`ID not matches "i$"`:                "etl web",
		`Meta is empty`:                      "web",
		`Meta.team == "red"`:                 "api",
		`Meta["cost.centre"] == "7"`:         "api",
		`"team" in Meta and not ID == "api"`: "etl",
		`ID == "nothing"`:                    "",

		`ID == "web" or Type == "batch" and Priority == 70`:   "etl web",
		`(ID == "web" or Type == "batch") and Priority == 70`: "etl",
	} {
		h.Equal(t, filter, strings.Join(filtered(t, c, "/v1/jobs", "ID", filter), " "), want)
	}

	for _, filter := range []string{`Type ==`, `(ID == "api"`, `Colour == "red"`} {
		_, _, err := c.API.Jobs().List(&api.QueryOptions{Filter: filter})
		h.Equal(t, "status for "+filter, h.StatusOf(err), 400)
	}
}

func TestJobListIsPaginatedAfterItsPrefixOrFilter(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	submitAll(c, "job-d", "job-a", "other", "job-e", "job-c", "job-b")
	pagesOf := func(query api.QueryOptions) [][]string { return pages(t, c, "/v1/jobs", "ID", query) }

	h.Equal(t, "full pages", pagesOf(api.QueryOptions{PerPage: 3}),
		[][]string{{"job-a", "job-b", "job-c"}, {"job-d", "job-e", "other"}})
	h.Equal(t, "with a prefix", pagesOf(api.QueryOptions{PerPage: 2, Prefix: "job-"}),
		[][]string{{"job-a", "job-b"}, {"job-c", "job-d"}, {"job-e"}})
	h.Equal(t, "with a filter", pagesOf(api.QueryOptions{PerPage: 2, Filter: `ID matches "[acr]$"`}),
		[][]string{{"job-a", "job-c"}, {"other"}})

	// A token outlives the entry that it points to.
	_, next := list(t, c, "/v1/jobs", "ID", &api.QueryOptions{PerPage: 2})
	c.PurgeJob("job-a")
	c.PurgeJob("job-c")
	h.Equal(t, "after a purge", pagesOf(api.QueryOptions{PerPage: 3, NextToken: next}), [][]string{{"job-d", "job-e", "other"}})
}

func TestNodesAllocationsAndEvaluationsAreFilteredAndPaginated(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	c.AddNode("n2", `client { meta = { rack = "r2" } }`)
	var evalIDs []string
	for _, job := range []h.Spec{
		{ID: "web", Count: 3, Job: constraint("${meta.rack}", "r2")},
		{ID: "db", Count: 2, Job: constraint("${node.unique.name}", "n1")},
	} {
		evalIDs = append(evalIDs, c.Submit(job.HCL()).EvalID)
		c.WaitAllocs(job.ID, "running", job.Count)
	}

	// A filter sees the whole object, even the fields that the list leaves out.
	h.Equal(t, "nodes", filtered(t, c, "/v1/nodes", "Name", `Meta.rack == "r2"`), []string{"n2"})
	h.Equal(t, "allocations", filtered(t, c, "/v1/allocations", "Name", `NodeName == "n1"`), []string{"db.g[0]", "db.g[1]"})

	registrations := api.QueryOptions{Filter: `TriggeredBy == "job-register"`, PerPage: 1}
	h.Equal(t, "evaluations", pages(t, c, "/v1/evaluations", "ID", registrations), [][]string{evalIDs[:1], evalIDs[1:]})
	registrations.Reverse = true
	h.Equal(t, "evaluations reversed", pages(t, c, "/v1/evaluations", "ID", registrations), [][]string{evalIDs[1:], evalIDs[:1]})

	for path, want := range map[string]int{"/v1/nodes": 2, "/v1/allocations": 5} {
		all, _ := list(t, c, path, "ID", nil)
		paged := pages(t, c, path, "ID", api.QueryOptions{PerPage: 1})
		h.Equal(t, "pages of "+path, len(paged), want)
		h.Equal(t, "entries of "+path, slices.Concat(paged...), all)
	}
}

func TestDroverFiltersServiceNamesByTheirInstances(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	for _, id := range []string{"web", "db"} {
		c.Submit(h.Spec{ID: id, Group: "service {\n name = \"shop\"\n provider = \"nomad\"\n tags = [\"" + id + "\"]\n}"}.HCL())
	}
	tags := func(filter string) (all []string) {
		namespaces, _, err := c.API.Services().List(&api.QueryOptions{Filter: filter})
		h.Must(t, err)
		for _, namespace := range namespaces {
			all = append(all, namespace.Services[0].Tags...)
		}
		return slices.Sorted(slices.Values(all))
	}
	h.Await(t, "tags", []string{"db", "web"}, func() []string { return tags("") })
	h.Equal(t, "tags of one job", tags(`JobID == "web"`), []string{"web"})
	h.Equal(t, "tags of no job", len(tags(`JobID == "other"`)), 0)
}

func TestAPoolsJobsAreThoseOfTheRequestsNamespace(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	_, err := c.API.Namespaces().Register(&api.Namespace{Name: "shop"}, nil)
	h.Must(t, err)
	submitAll(c, "web")
	c.Submit(h.Spec{ID: "till", Job: `namespace = "shop"`}.HCL())
	for namespace, want := range map[string][]string{"": {"web"}, "shop": {"till"}, "*": {"web", "till"}} {
		got, _ := list(t, c, "/v1/node/pool/default/jobs", "ID", &api.QueryOptions{Namespace: namespace})
		h.Equal(t, "jobs in "+namespace, got, want)
	}
}
