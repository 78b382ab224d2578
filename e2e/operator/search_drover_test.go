//go:build linux

package operator

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverKeepsTheBestMatchesAndTheDefaultsOfKeysLeftOut(t *testing.T) {
	t.Parallel()
	c := h.Start(t, "server { search { limit_query = 2 } }")
	submitAll(c, "a-web", "b-web", "c", "d", "web")
	reply := fuzzySearch(t, c, "web", contexts.Jobs)
	h.Equal(t, "jobs", matchedJobs(reply), []string{"web", "a-web"})
	h.Equal(t, "truncated", reply.Truncations[contexts.Jobs], true)
	h.Equal(t, "truncated with one match", fuzzySearch(t, c, "b-", contexts.Jobs).Truncations[contexts.Jobs], false)
	h.Mentions(t, h.CLI(t, c, 0, "search", "web"), "default > a-web", "more among the jobs")

	_, _, err := c.API.Search().PrefixSearch("w", "groups", nil)
	h.Refused(t, err, "context must be one of")
	h.Equal(t, "status for an unknown context", h.StatusOf(err), 400)
}

func TestSearchFindsNamespacesVariablesDeploymentsAndScalingPolicies(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	_, err := c.API.Namespaces().Register(&api.Namespace{Name: "shop"}, nil)
	h.Must(t, err)
	_, _, err = c.API.Variables().Create(&api.Variable{Path: "shop/db", Items: api.VariableItems{"a": "b"}}, nil)
	h.Must(t, err)
	job := deployedJob(c, "web")
	job.TaskGroups[0].Scaling = &api.ScalingPolicy{Max: new(int64(3))}
	_, _, err = c.API.Jobs().Register(job, nil)
	h.Must(t, err)
	alloc := c.Alloc(c.WaitAllocs("web", "running", 1)[0].ID)
	policy := filtered(t, c, "/v1/scaling/policies", "ID", "")[0]

	h.Equal(t, "by name", scoped(fuzzySearch(t, c, "HOP", contexts.All)), map[contexts.Context][]string{
		contexts.Namespaces: {"shop in "}, contexts.Variables: {"shop/db in default/shop/db"},
	})
	for context, id := range map[contexts.Context]string{contexts.Deployments: alloc.DeploymentID, contexts.ScalingPolicies: policy} {
		h.Equal(t, string(context), fuzzySearch(t, c, id[:8], contexts.All).Matches[context], []api.FuzzyMatch{{ID: id}})
	}
	for context, id := range map[contexts.Context]string{
		contexts.Deployments: alloc.DeploymentID, contexts.ScalingPolicies: policy,
		contexts.Namespaces: "shop", contexts.Variables: "shop/db", contexts.NodePools: "default",
	} {
		reply, _, err := c.API.Search().PrefixSearch(id[:3], context, nil)
		h.Must(t, err)
		h.Equal(t, "prefix of "+string(context), reply.Matches[context], []string{id})
	}
}

func TestDroverSearchAndStatusFindAnything(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	_, err := c.API.Namespaces().Register(&api.Namespace{Name: "shop"}, nil)
	h.Must(t, err)
	c.Submit(orchardJob)
	submitAll(c, "web", "web-admin")
	alloc := c.WaitAllocs("web", "running", 1)[0]
	elsewhere := c.Submit(h.Spec{ID: "till", Job: `namespace = "shop"`}.HCL()).EvalID

	h.Mentions(t, h.CLI(t, c, 0, "search", "apple"), "Apple Orchard", "fruit/apple:3", "default > orchard > apple-pickers > crab-apple")
	h.Mentions(t, h.CLI(t, c, 0, "search", "til"), "shop > till")
	h.Mentions(t, h.CLI(t, c, 0, "search", alloc.ID[:8]), "allocation", alloc.ID)
	found := h.Decode[api.FuzzySearchResponse](t, h.CLI(t, c, 0, "search", "-json", "-context", "nodes", "n1"))
	h.Equal(t, "nodes", scoped(&found), map[contexts.Context][]string{contexts.Nodes: {"n1 in " + alloc.NodeID}})
	h.Mentions(t, h.CLI(t, c, 1, "search", "banana"), "nothing matches")

	for id, want := range map[string]string{
		"web": alloc.ID[:8], "web-a": "web-admin", alloc.ID[:8]: "web.g[0]", alloc.NodeID[:8]: "n1", alloc.EvalID[:8]: "job-register",
		elsewhere[:8]: "till", "sho": "shop",
	} {
		h.Mentions(t, h.CLI(t, c, 0, "status", id), want)
	}
	h.Mentions(t, h.CLI(t, c, 0, "status", "-verbose", alloc.ID[:8]), alloc.NodeID)
	h.Equal(t, "JSON", h.Decode[api.Allocation](t, h.CLI(t, c, 0, "status", "-json", alloc.ID[:8])).ID, alloc.ID)
	h.Mentions(t, h.CLI(t, c, 1, "status", "we"), "multiple matches", "web-admin")
	h.Mentions(t, h.CLI(t, c, 1, "status", "zzz"), "unable to resolve")
	h.Mentions(t, h.CLI(t, c, 1, "status", "-evals", alloc.NodeID), "no flag -evals")
	h.Equal(t, "lines of the list of jobs", strings.Count(h.CLI(t, c, 0, "status"), "\n"), 4)
}

func TestDroverSearchAndEventsTakeInHostVolumesAndQuotas(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	events := subscribe(t, c.Agent, topics{"HostVolume": {"photos"}, "Quota": nil}, 0, nil)
	_, err := c.API.Quotas().Register(&api.QuotaSpec{Name: "photo-team"}, nil)
	h.Must(t, err)
	made, _, err := c.API.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: &api.HostVolume{Name: "photos", PluginID: "mkdir"}}, nil)
	h.Must(t, err)
	id := made.Volume.ID

	h.Equal(t, "quotas", fuzzySearch(t, c, "team", contexts.All).Matches[contexts.Quotas], []api.FuzzyMatch{{ID: "photo-team"}})
	h.Equal(t, "volumes", fuzzySearch(t, c, id[:8], contexts.All).Matches[contexts.HostVolumes], []api.FuzzyMatch{{ID: id}})
	h.Equal(t, "by a field that the list leaves out", filtered(t, c, "/v1/volumes?type=host", "ID", "HostPath is not empty"), []string{id})
	h.Mentions(t, h.CLI(t, c, 0, "status", id[:8]), "photos", "mkdir")
	h.Mentions(t, h.CLI(t, c, 0, "status", "photo-t"), "photo-team")

	_, _, err = c.API.HostVolumes().Delete(&api.HostVolumeDeleteRequest{ID: id}, nil)
	h.Must(t, err)
	_, err = c.API.Quotas().Delete("photo-team", nil)
	h.Must(t, err)
	events.awaitType("Quota", "QuotaSpecUpserted", "photo-team")
	h.Equal(t, "keys of the volume", events.awaitType("HostVolume", "HostVolumeRegistered", id).FilterKeys, []string{id, "photos", "mkdir"})
	events.awaitType("HostVolume", "HostVolumeDeleted", id)
	events.awaitType("Quota", "QuotaSpecDeleted", "photo-team")
	h.Mentions(t, h.CLI(t, c, 0, "events", "-follow=false", "HostVolume", "Quota"), id[:8]+" photos: removed", "photo-team: removed")
}

func TestDroverSearchesOnePartOfJobsAndFindsAJobByItsID(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.Submit(orchardJob)
	c.Submit(h.Spec{ID: "till", Job: `name = "Checkout"`}.HCL())

	all := scoped(fuzzySearch(t, c, "apple", contexts.Jobs))
	for _, part := range []contexts.Context{contexts.Groups, contexts.Tasks, contexts.Services, contexts.Images, contexts.Commands, contexts.Classes} {
		reply := fuzzySearch(t, c, "apple", part)
		h.Equal(t, string(part), scoped(reply), map[contexts.Context][]string{part: all[part]})
		h.Equal(t, "truncations", reply.Truncations, map[contexts.Context]bool{part: false})
	}
	h.Mentions(t, h.CLI(t, c, 0, "search", "-context", "images", "apple"), "fruit/apple:3")
	h.Mentions(t, h.CLI(t, c, 0, "search", "til"), "till")
	h.Equal(t, "lines for a job whose name and ID match", strings.Count(h.CLI(t, c, 0, "search", "orch"), "\n"), 2)
}

func TestDroverSaysWhenTheTokenMaySearchNothing(t *testing.T) {
	t.Parallel()
	c := h.Start(t, h.ACLsOn)
	for _, command := range []string{"search", "status"} {
		h.Mentions(t, h.CLI(t, c, 1, command, "web"), "permission denied", "NOMAD_TOKEN")
	}
}
