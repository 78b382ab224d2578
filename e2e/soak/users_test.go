//go:build linux

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover-project/drover/e2e/harness"
)

// A service's process carries its allocation's ID, by which the test finds what really runs.
const serviceJob = `
job %q {
  type = %q
  group "g" {
    count = %d
    update {
      max_parallel     = 2
      min_healthy_time = "200ms"
    }
    %s
    ephemeral_disk { size = 10 }
    task "t" {
      driver = "raw_exec"
      env {
        SOAK    = %q
        RELEASE = "0"
      }
      config {
        command = "/bin/sleep"
        args    = ["86400"]
      }
      logs {
        max_files     = 1
        max_file_size = 1
      }
      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}`

const serviceRules = `
    migrate { min_healthy_time = "200ms" }
    reschedule {
      unlimited      = true
      delay          = "5s"
      delay_function = "constant"
    }`

// The servers cannot know what a node that they do not hear from has finished. So work
// that must run only once waits for its node, and no drain here has a deadline.
const batchJob = `
job "work" {
  type = "batch"
  parameterized { meta_required = ["key"] }
  group "g" {
    disconnect {
      lost_after = "1h"
      replace    = false
    }
    restart {
      attempts = 0
      mode     = "fail"
    }
    reschedule {
      attempts       = 0
      unlimited      = true
      delay          = "5s"
      delay_function = "constant"
    }
    ephemeral_disk { size = 10 }
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "exec >> %s/$NOMAD_META_key; echo start $NOMAD_ALLOC_ID; sleep 1; echo done $NOMAD_ALLOC_ID"]
      }
      logs {
        max_files     = 1
        max_file_size = 1
      }
      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}`

// users keep the cluster busy, through agents picked at random, and remember what it has
// acknowledged. A request that fails may or may not have had its effect. Each field belongs
// to one of their loops until all have ended.
type users struct {
	t     *testing.T
	fleet *fleet
	runs  string // a folder with a file for each dispatch, to which its task adds lines

	services []*service

	written, checked int
	variables        []string // acknowledged, and not yet read back

	dispatched   int
	acknowledged []string // keys

	submitted int
	jobs      []string // acknowledged, and not yet read back

	releases, drains int
}

type service struct {
	job         *api.Job
	sent, known int // releases: the last one sent, and the last one acknowledged
}

func newUsers(t *testing.T, f *fleet) *users {
	u := &users{t: t, fleet: f, runs: t.TempDir()}
	server := f.servers[0]
	server.Submit(fmt.Sprintf(batchJob, u.runs))
	for _, text := range []string{
		fmt.Sprintf(serviceJob, "web", "service", 6, serviceRules, u.runs),
		fmt.Sprintf(serviceJob, "api", "service", 3, serviceRules, u.runs),
		fmt.Sprintf(serviceJob, "agent", "system", 1, "", u.runs),
	} {
		server.Submit(text)
		u.services = append(u.services, &service{job: server.Parse(text)})
	}
	return u
}

// work runs the loops until ctx ends.
func (u *users) work(ctx context.Context) {
	var loops sync.WaitGroup
	for i, loop := range []struct {
		pause time.Duration
		step  func(*api.Client, *rand.Rand)
	}{
		{50 * time.Millisecond, u.writeVariable},
		{300 * time.Millisecond, u.submit},
		{300 * time.Millisecond, u.dispatch},
		{2 * time.Second, u.release},
		{5 * time.Second, u.drain},
	} {
		loops.Go(func() {
			random := rand.New(rand.NewPCG(*seed, uint64(i+1)))
			for pause(ctx, loop.pause) {
				loop.step(oneOf(u.fleet.all(), random)[0].API, random)
			}
		})
	}
	loops.Wait()
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// kept is how many acknowledged writes of a kind wait to be read back, so that each lives through faults.
const kept = 200

func (u *users) writeVariable(client *api.Client, _ *rand.Rand) {
	u.written++
	path := fmt.Sprint("soak/", u.written)
	if _, _, err := client.Variables().Create(&api.Variable{Path: path, Items: api.VariableItems{"path": path}}, nil); err == nil {
		u.variables = append(u.variables, path)
	}
	for len(u.variables) > kept && u.checkVariable(client) == nil {
	}
}

// checkVariable reads the oldest one back, and deletes it.
func (u *users) checkVariable(client *api.Client) error {
	path := u.variables[0]
	variable, _, err := client.Variables().Peek(path, nil)
	if err != nil {
		return err
	}
	if variable == nil || variable.Items["path"] != path {
		u.t.Errorf("the acknowledged variable %s reads as %+v", path, variable)
	}
	u.variables, u.checked = u.variables[1:], u.checked+1
	_, err = client.Variables().Delete(path, nil)
	return err
}

// submit registers a job that has nothing to place, and purges an old one.
func (u *users) submit(client *api.Client, _ *rand.Rand) {
	u.submitted++
	id := fmt.Sprint("idle-", u.submitted)
	job := api.NewServiceJob(id, id, "global", 50).AddTaskGroup(api.NewTaskGroup("g", 0).AddTask(api.NewTask("t", "mock_driver")))
	if _, _, err := client.Jobs().Register(job, nil); err == nil {
		u.jobs = append(u.jobs, id)
	}
	for len(u.jobs) > kept/4 && u.checkJob(client) == nil {
	}
}

func (u *users) checkJob(client *api.Client) error {
	id := u.jobs[0]
	_, _, err := client.Jobs().Info(id, nil)
	if harness.StatusOf(err) == 404 {
		u.t.Errorf("the acknowledged job %s is gone", id)
	} else if err != nil {
		return err
	}
	u.jobs = u.jobs[1:]
	_, _, err = client.Jobs().Deregister(id, true, nil)
	return err
}

func (u *users) dispatch(client *api.Client, _ *rand.Rand) {
	u.dispatched++
	key := strconv.Itoa(u.dispatched)
	if _, _, err := client.Jobs().Dispatch("work", map[string]string{"key": key}, nil, "", nil); err == nil {
		u.acknowledged = append(u.acknowledged, key)
	}
}

// release rolls out a new version. The check-and-set keeps a request that an agent
// held while it was frozen from undoing a later one.
func (u *users) release(client *api.Client, random *rand.Rand) {
	_ = u.releaseService(client, u.services[random.IntN(len(u.services))])
}

func (u *users) releaseService(client *api.Client, s *service) error {
	stored, _, err := client.Jobs().Info(*s.job.ID, nil)
	if err != nil {
		return err
	}
	if got, _ := strconv.Atoi(stored.TaskGroups[0].Tasks[0].Env["RELEASE"]); got < s.known {
		u.t.Errorf("job %s is at release %d, after %d was acknowledged", *s.job.ID, got, s.known)
	}
	s.sent++
	s.job.TaskGroups[0].Tasks[0].Env["RELEASE"] = strconv.Itoa(s.sent)
	if _, _, err = client.Jobs().EnforceRegister(s.job, *stored.JobModifyIndex, nil); err == nil {
		s.known, u.releases = s.sent, u.releases+1
	}
	return err
}

// drain gives back the nodes that are drained or draining, or else drains one.
func (u *users) drain(client *api.Client, random *rand.Rand) {
	nodes, changed, err := undrain(client)
	if err != nil || changed {
		return
	}
	if _, err := client.Nodes().UpdateDrain(nodes[random.IntN(len(nodes))].ID, &api.DrainSpec{}, false, nil); err == nil {
		u.drains++
	}
}

func undrain(client *api.Client) (nodes []*api.NodeListStub, changed bool, err error) {
	nodes, _, err = client.Nodes().List(nil)
	for _, node := range nodes {
		if node.SchedulingEligibility != api.NodeSchedulingEligible && err == nil {
			changed = true
			_, err = client.Nodes().UpdateDrain(node.ID, nil, true, nil)
		}
	}
	return nodes, changed, err
}

// readBack checks the writes that are left.
func (u *users) readBack() {
	client := u.fleet.servers[0].API
	for len(u.variables) > 0 {
		harness.Must(u.t, u.checkVariable(client))
	}
	for len(u.jobs) > 0 {
		harness.Must(u.t, u.checkJob(client))
	}
}

// allDone returns an error until every acknowledged dispatch has run to its end.
func (u *users) allDone() error {
	for _, key := range u.acknowledged {
		if lines, _ := os.ReadFile(filepath.Join(u.runs, key)); !strings.Contains(string(lines), "done") {
			return fmt.Errorf("dispatch %s was acknowledged and has not finished: %q", key, lines)
		}
	}
	return nil
}

func (u *users) checkNothingRanAgain() {
	files, err := os.ReadDir(u.runs)
	harness.Must(u.t, err)
	for _, file := range files {
		lines, err := os.ReadFile(filepath.Join(u.runs, file.Name()))
		harness.Must(u.t, err)
		if _, after, _ := strings.Cut(string(lines), "done"); strings.Count(after, "\n") > 1 {
			u.t.Errorf("dispatch %s ran again after it had finished:\n%s", file.Name(), lines)
		}
	}
}
