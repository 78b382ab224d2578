//go:build linux

package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestRegionsKeepTheirOwnStateAndForwardToEachOther(t *testing.T) {
	t.Parallel()
	east, west := startRegions(t)
	east.Submit(service("eastern", 0))
	west.Submit(service("western", 0))

	h.Must(t, hasJobs(east.Agent, nil, "eastern")())
	h.Must(t, hasJobs(east.Agent, in("west"), "western")())
	h.Must(t, hasJobs(west.Agent, in("east"), "eastern")())
	if _, err := jobIDs(east.Agent, in("north")); err == nil {
		t.Error("a region that does not exist answered")
	}

	leader, err := east.API.Status().RegionLeader("west")
	h.Must(t, err)
	h.Equal(t, "leader of the other region", leader, west.RPC)
	peers, err := east.API.Status().Peers()
	h.Must(t, err)
	h.Equal(t, "peers", peers, []string{east.RPC})

	mustCLI(t, east.Agent, "job", "stop", "-region", "west", "-purge", "-detach", "western")
	h.Must(t, hasJobs(west.Agent, nil)())
}

func TestJobIsRoutedToTheRegionItNames(t *testing.T) {
	t.Parallel()
	east, west := startRegions(t)
	west.AddNode("n1", `region = "west"`)
	east.Submit(service("local", 0))
	file := filepath.Join(t.TempDir(), "app.hcl")
	h.Must(t, os.WriteFile(file, []byte(strings.Replace(service("app", 1), "{", "{\n region = \"west\"", 1)), 0o600))

	mustCLI(t, east.Agent, "job", "run", "-detach", file)
	west.WaitAllocs("app", "running", 1)
	h.Must(t, hasJobs(east.Agent, nil, "local")())
	for id, region := range map[string]string{"app": "west", "local": "east"} {
		job, _, err := east.API.Jobs().Info(id, in(region))
		h.Must(t, err)
		h.Equal(t, "region of "+id, *job.Region, region)
	}
}

func in(region string) *api.QueryOptions { return &api.QueryOptions{Region: region} }

func startRegions(t *testing.T) (east, west *h.Cluster) {
	t.Helper()
	east, west = h.Start(t, `region = "east"`), h.Start(t, `region = "west"`)
	mustCLI(t, east.Agent, "server", "join", west.Gossip)
	for _, c := range []*h.Cluster{east, west} {
		h.Eventually(t, func() error {
			regions, err := c.API.Regions().List()
			return errors.Join(err, sameSet("regions", regions, []string{"east", "west"}))
		})
	}
	return east, west
}
