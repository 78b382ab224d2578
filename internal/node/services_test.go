package node

import (
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

// serving gives the group one service, and returns the allocation.
func serving(service *model.Service, tasks ...*model.Task) model.AssignedAlloc {
	a := alloc(model.JobTypeService, tasks...)
	a.Job.TaskGroups[0].Services = []*model.Service{service}
	a.Job.Canonicalize()
	return a
}

// brokenService has a check that gets a 500.
func brokenService(t *testing.T, provider, onUpdate string) *model.Service {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no database", http.StatusInternalServerError)
	}))
	t.Cleanup(server.Close)
	return &model.Service{
		Name: "web", Provider: provider, OnUpdate: onUpdate, Address: "127.0.0.1", PortLabel: strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port),
		Checks: []*model.Check{{Name: "alive", Type: "http", Path: "/", Interval: time.Second, Timeout: assert.Patience}},
	}
}

func TestChecksThatCountDecideTheVerdict(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	failing := deployed(serving(brokenService(t, model.ProviderNomad, ""), mock("main", forever)), 1, 0, 3*time.Second)
	r.assign(failing)
	ignored := deployed(serving(brokenService(t, model.ProviderNomad, "ignore"), mock("main", forever)), 1, 0, time.Hour)
	r.assign(ignored)
	assert.Equal(t, "health with a check that is ignored", r.verdict(ignored).Health, model.Healthy)
	if verdict := r.verdict(failing); verdict.Health != model.Unhealthy || !strings.Contains(verdict.Cause, `check "alive" of service "web" is failing: HTTP 500 Internal Server Error: no database`) {
		t.Errorf("the verdict is %+v", verdict)
	}
}

func TestARestartWaitsUntilTheGroupsServiceIsKnownToBeWithdrawn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := serving(&model.Service{Name: "web", Provider: model.ProviderNomad}, mock("main", forever))
	a.Job.TaskGroups[0].ShutdownDelay = new(time.Millisecond)
	listed := func() int { return len(r.observed(a).Services.All()) }
	r.run(a, model.AllocRunning)
	assert.Equal(t, "instances", listed(), 1)

	r.flushing.Lock()
	assert.NoError(t, r.Restart(a.Alloc.ID, api.AllocRestartRequest{TaskName: "main"}))
	assert.Eventually(t, "the withdrawal", func() bool { return listed() == 0 })
	time.Sleep(100 * time.Millisecond) // for what must not happen
	events := r.events(a, "main")
	r.flushing.Unlock()
	assert.Equal(t, "last event before the servers confirm", events[len(events)-1], "Restart Signaled")

	assert.Eventually(t, "the service's return", func() bool { return listed() == 1 })
	assert.Equal(t, "restarts", r.state(a, "main").Restarts, 1)
	assert.Equal(t, "the group's delay was kept", slices.Contains(r.events(a, "main"), "Waiting for shutdown delay"), true)
}

func TestARestartWaitsForAWithdrawalThatIsUnderWay(t *testing.T) {
	t.Parallel()
	r, main := newRig(t), mock("main", forever)
	main.Services = []*model.Service{{Name: "web", Provider: model.ProviderNomad}}
	a := r.run(alloc(model.JobTypeService, main), model.AllocRunning)
	listed := func() int { return len(r.observed(a).Services.All()) }
	assert.Eventually(t, "the service", func() bool { return listed() == 1 })

	r.flushing.Lock()
	a = changed(a, func(alloc *model.Allocation) { alloc.Job.Index++ })
	a.Job = alloc(model.JobTypeService, mock("main", forever)).Job
	r.assign(a)
	assert.Eventually(t, "the withdrawal", func() bool { return listed() == 0 })
	assert.NoError(t, r.Restart(a.Alloc.ID, api.AllocRestartRequest{TaskName: "main"}))
	assert.Eventually(t, "the request's event", func() bool { return slices.Contains(r.events(a, "main"), "Restart Signaled") })
	time.Sleep(100 * time.Millisecond) // for what must not happen
	early := r.state(a, "main").Restarts
	r.flushing.Unlock()
	assert.Equal(t, "restarts before the servers confirm", early, 0)
	assert.Eventually(t, "the restart", func() bool { return r.state(a, "main").Restarts == 1 })
}
