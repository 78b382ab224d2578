//go:build linux

package operator

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestGarbageCollectionRemovesDeadJobsAndSparesTheRest(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	submitAll(c, "running", "stopped")
	c.Submit(h.Spec{ID: "finished", Type: "batch", Mock: quickExit}.HCL())
	c.Submit(h.Spec{ID: "waiting", Type: "batch", Memory: 9000}.HCL())
	c.Submit(h.Spec{ID: "template", Type: "batch", Job: "parameterized {}"}.HCL())
	c.WaitAllocs("running", "running", 1)
	c.WaitAllocs("stopped", "running", 1)
	c.StopJob("stopped")
	c.WaitAllocs("stopped", "complete", 1)
	finished := c.WaitAllocs("finished", "complete", 1)[0]
	h.Equal(t, "jobs before", len(filtered(t, c, "/v1/jobs", "ID", "")), 5)

	h.Await(t, "jobs", []string{"running", "template", "waiting"}, func() []string {
		h.CLI(t, c, 0, "system", "gc")
		return filtered(t, c, "/v1/jobs", "ID", "")
	})
	h.Await(t, "jobs with allocations", []string{"running"}, func() []string { return filtered(t, c, "/v1/allocations", "JobID", "") })
	_, _, err := c.API.Evaluations().Info(finished.EvalID, nil)
	h.Equal(t, "status of reading an evaluation of a dead job", h.StatusOf(err), 404)
	c.WaitAllocs("running", "running", 1)
}

// countChanges writes what each diff does to the count of the first group.
func countChanges(diffs []*api.JobDiff) (changes []string) {
	for _, diff := range diffs {
		change := diff.Type
		for _, group := range diff.TaskGroups {
			for _, field := range group.Fields {
				if field.Name == "Count" && field.Type == "Edited" {
					change = fmt.Sprintf("%s => %s", field.Old, field.New)
				}
			}
		}
		changes = append(changes, change)
	}
	return changes
}

func TestVersionsAreTaggedAndComparedWithEachOther(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	for _, count := range []int{10, 11, 12} {
		c.Submit(h.Spec{ID: "web", Count: count}.HCL())
	}
	changes := func(options api.VersionsOptions) []string {
		options.Diffs = true
		_, diffs, _, err := c.API.Jobs().VersionsOpts("web", &options, nil)
		h.Must(t, err)
		return countChanges(diffs)
	}

	h.CLI(t, c, 0, "job", "tag", "apply", "-name", "golden", "-description", "known to work", "-version", "1", "web")
	tagged, _, err := c.API.Jobs().VersionByTag("web", "golden", nil)
	h.Must(t, err)
	h.Equal(t, "tagged version", *tagged.Version, 1)
	h.Equal(t, "description", tagged.VersionTag.Description, "known to work")
	h.Equal(t, "current version", *h.ReadJob(t, c, "web").Version, 2)
	_, err = c.API.Jobs().TagVersion("web", 0, "golden", "", nil)
	h.Refused(t, err, "golden")

	h.Equal(t, "each with the one before", changes(api.VersionsOptions{}), []string{"11 => 12", "10 => 11"})
	h.Equal(t, "each with version 0", changes(api.VersionsOptions{DiffVersion: new(uint64(0))}), []string{"10 => 12", "10 => 11", "None"})
	h.Equal(t, "each with the tag", changes(api.VersionsOptions{DiffTag: "golden"}), []string{"11 => 12", "None", "11 => 10"})
	h.Mentions(t, h.CLI(t, c, 0, "job", "history", "-p", "web"), "golden", `"11" => "12"`)

	h.CLI(t, c, 0, "job", "tag", "unset", "-name", "golden", "web")
	_, _, err = c.API.Jobs().VersionByTag("web", "golden", nil)
	h.Refused(t, err, "not found")
}
