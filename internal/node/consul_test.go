package node

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/consul"
	"github.com/drover-project/drover/internal/consul/consultest"
	"github.com/drover-project/drover/internal/model"
)

func rigWithConsul(t *testing.T) (*rig, *consultest.Server) {
	fake := consultest.New(t)
	r := newRig(t)
	var err error
	r.client, err = consul.NewClient(fake.Settings())
	assert.NoError(t, err)
	r.reopen()
	return r, fake
}

func inConsul(check string, adjust func(*model.Check)) model.AssignedAlloc {
	c := &model.Check{Name: check, Type: "tcp", Interval: time.Second, Timeout: time.Second}
	adjust(c)
	return serving(&model.Service{Name: "web", PortLabel: "80", Checks: []*model.Check{c}}, mock("main", forever))
}

func TestAWarningInConsulFailsUnlessItIsIgnored(t *testing.T) {
	t.Parallel()
	r, fake := rigWithConsul(t)
	strict := deployed(inConsul("strict", func(*model.Check) {}), 1, 0, 4*time.Second)
	restarted := inConsul("restarted", func(c *model.Check) { c.CheckRestart = &model.CheckRestart{Limit: 1, Grace: new(time.Duration)} })
	lenient := deployed(inConsul("lenient", func(c *model.Check) {
		c.OnUpdate, c.CheckRestart = "ignore_warnings", &model.CheckRestart{Limit: 1, Grace: new(time.Duration), IgnoreWarnings: true}
	}), 1, 0, time.Hour)
	for name, a := range map[string]model.AssignedAlloc{"strict": strict, "restarted": restarted, "lenient": lenient} {
		r.run(a, model.AllocRunning)
		fake.SetCheck(name, "warning", "slow")
	}
	assert.Equal(t, "health with warnings ignored", r.verdict(lenient).Health, model.Healthy)
	r.awaitEvent(restarted, "main", "Restart Signaled")
	if verdict := r.verdict(strict); verdict.Health != model.Unhealthy || !strings.Contains(verdict.Cause, "is failing: slow") {
		t.Errorf("the verdict is %+v", verdict)
	}
	assert.Equal(t, "restarted with warnings ignored", slices.Contains(r.events(lenient, "main"), "Restart Signaled"), false)
}

func TestATaskStartsInAnOutageButIsNotHealthy(t *testing.T) {
	t.Parallel()
	r, fake := rigWithConsul(t)
	fake.SetDown(true)
	a := r.run(deployed(serving(&model.Service{Name: "web"}, mock("main", forever)), 1, 0, time.Second), model.AllocRunning)
	if verdict := r.verdict(a); verdict.Health != model.Unhealthy || !strings.Contains(verdict.Cause, "no Consul answers") {
		t.Errorf("the verdict is %+v", verdict)
	}
}

func TestServicesOfAnAllocationThatEndedInAnOutageAreRemoved(t *testing.T) {
	t.Parallel()
	r, fake := rigWithConsul(t)
	a := r.run(serving(&model.Service{Name: "web"}, mock("main", forever)), model.AllocRunning)
	fake.SetDown(true)
	r.run(stopped(a), model.AllocComplete)
	r.reopen()
	assert.Equal(t, "services", len(fake.Services()), 1)
	fake.SetDown(false)
	assert.Eventually(t, "the removal", func() bool { return len(fake.Services()) == 0 })
	assert.Eventually(t, "the attributes", func() bool { return r.Fingerprint().Attributes["consul.partition"] == "default" })
}
