//go:build linux

package pitfalls

import (
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestJobStatusNamesTheVariableThatATemplateWaitsFor(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	template := h.Block("template", `destination = "local/out"`, `data = "{{ with nomadVar \"shop/pricing\" }}{{ .rate }}{{ end }}"`)
	c.Submit(job("web", group("g", 1, shellTask(idle, template))))
	c.WaitAllocs("web", "pending", 1)
	h.Eventually(t, func() error {
		out, _ := c.CLI("job", "status", "web")
		return matches(out, "shop/pricing")
	})
}

func TestChangedTemplateDoesNotFailATaskThatWaitsToRestart(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t, h.Block("client", h.Block("template", h.Block("wait", `min = "100ms"`, `max = "1s"`))))
	setColour := func(colour string) {
		_, _, err := c.API.Variables().Update(&api.Variable{Path: "nomad/jobs/web", Items: api.VariableItems{"colour": colour}}, nil)
		h.Must(t, err)
	}
	setColour("red")
	template := h.Block("template", `destination = "local/out"`, `change_mode = "signal"`, `change_signal = "SIGHUP"`, `splay = "0s"`,
		`data = "{{ with nomadVar \"nomad/jobs/web\" }}{{ .colour }}{{ end }}"`)
	restart := h.Block("restart", "attempts = 5", `delay = "10m"`, `interval = "24h"`)
	crash := h.NewGate(t)
	c.Submit(job("web", group("g", 1, restart, h.NoReschedule, shellTask(crash.Wait()+"; exit 1", template))))
	id := c.WaitAllocs("web", "running", 1)[0].ID
	state := func() (string, error) { return c.Alloc(id).TaskStates["t"].State, nil }
	crash.Open(t)
	h.Eventually(t, h.Is("task after its crash", state, "pending"))

	setColour("green")
	h.Throughout(t, 2*settle, h.Is("task after the change", state, "pending"))
}
