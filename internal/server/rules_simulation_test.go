package server_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/drover-project/drover/internal/audit"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/server"
	"github.com/drover-project/drover/internal/state"
)

// Here all jobs share a quota of half the cluster, b depends on a, and c is a gang.
func TestAClusterKeepsTheRulesUnderCrashesAndPartitions(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds/2; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				c := newCluster(t, seed)
				defer c.close()
				c.amend = applyRules
				c.eventually(func(s *server.Server) error {
					limit := &model.QuotaLimit{Region: model.DefaultRegion, RegionLimit: &model.QuotaResources{CPU: 2 * machineSize.CPU}}
					_, err := s.PutQuota(c.life, &model.Quota{Name: "q", Limits: []*model.QuotaLimit{limit}})
					if err == nil {
						_, err = s.PutNamespace(c.life, &model.Namespace{Name: model.DefaultNamespace, Quota: "q"})
					}
					return err
				})
				c.runHistory()
				for _, root := range c.seen {
					if err := errors.Join(audit.CheckQuotas(state.Empty(), root), checkOrder(root)); err != nil {
						t.Fatalf("at revision %d: %v", root.Revision(), err)
					}
				}
			})
		})
	}
}

func applyRules(job *model.Job) {
	switch group := job.TaskGroups[0]; job.ID {
	case "b":
		job.DependsOn = []*model.Dependency{{Job: "a"}}
	case "c":
		job.Gang, group.Update, group.Migrate, group.Disconnect = new(true), nil, nil, nil
	}
}

// checkOrder requires a to have been healthy before b has allocations. The version that was stays stored, as stable.
func checkOrder(root *state.Root) error {
	key := func(id string) model.JobKey { return model.JobKey{Namespace: model.DefaultNamespace, ID: id} }
	for alloc := range state.AllocsByJob.Rows(root, key("b")) {
		if !slices.ContainsFunc(root.StoredVersions(key("a")), func(version *model.Job) bool { return version.Stable }) {
			return fmt.Errorf("%s is placed early: a has never been healthy", alloc.Name())
		}
	}
	return nil
}

func TestRequestsThatRaceCannotCloseADependencyCycle(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 0)
		defer c.close()
		c.eventually(func(*server.Server) error { return nil })
		ring, refusals := []string{"a", "b", "c", "a"}, make(chan error, 3)
		leader := c.someLeader().running
		for i, id := range ring[:3] {
			job := &model.Job{ID: id, DependsOn: []*model.Dependency{{Job: ring[i+1]}}, TaskGroups: []*model.TaskGroup{{Name: "g", Tasks: []*model.Task{{Name: "t", Driver: "mock_driver"}}}}}
			c.requests.Go(func() {
				if _, err := leader.RegisterJob(c.life, server.RegisterRequest{Job: job}); err != nil {
					refusals <- err
				}
			})
		}
		if c.requests.Wait(); len(refusals) != 1 {
			t.Fatalf("%d of the three were refused, want 1", len(refusals))
		} else if text := (<-refusals).Error(); !strings.Contains(text, "cycle") || strings.Count(text, " -> ") != 3 {
			t.Errorf("the refusal lacks the path: %s", text)
		}
	})
}
