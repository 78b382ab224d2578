//go:build linux

package moving

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// This follows docs/moving.md.
func TestANodeMovesWithItsVolumeAndGoesBack(t *testing.T) {
	t.Parallel()
	nomad, drover := open(t, h.StartNomad(t), false), open(t, h.Start(t), false)
	old := nomad.AddNode("n1")
	node := h.ReadNode(t, nomad.Cluster, old.NodeID)
	made, _, err := nomad.API.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: &api.HostVolume{Name: "data", PluginID: "mkdir"}}, nil)
	h.Must(t, err)
	nomad.putVariable("default", "nomad/jobs/db", api.VariableItems{"word": "first"})
	nomad.nomad("job", "run", "-detach", jobFile(t, h.Spec{
		ID: "db", Script: `cd ` + made.Volume.HostPath + ` && echo $WORD >>log && cat log && exec sleep 600`,
		Group: "volume \"data\" {\n type = \"host\"\n source = \"data\"\n}",
		Task:  "template {\n destination = \"local/env\"\n env = true\n change_mode = \"noop\"\n" + `data = "WORD={{ with nomadVar \"nomad/jobs/db\" }}{{ .word }}{{ end }}"` + "\n}",
	}))
	nomad.awaitOutput("default", "db", "first\n")
	h.Mentions(t, drover.importFrom(nomad, 2), `host volume "data@n1": no node named "n1" is ready here`, `Created job "db" (stopped)`)

	nomad.nomad("node", "drain", "-enable", "-yes", old.NodeID)
	h.Await(t, "what runs on Nomad", nil, nomad.running)
	old.Kill()
	moved := drover.AddNode("n1")
	h.Mentions(t, drover.importFrom(nomad, 0), `Created host volume "data@n1"`, made.Volume.HostPath)
	h.Mentions(t, drover.importFrom(nomad, 0), "Nothing has changed")
	drover.drover(0, "job", "start", "-detach", "db")
	drover.awaitOutput("default", "db", "first\nfirst\n")
	nomad.nomad("job", "stop", "-detach", "db")

	// Jobs that are copied by hand keep the constraints that Nomad adds on these.
	here := h.ReadNode(t, drover.Cluster, moved.NodeID)
	for _, name := range []string{"nomad.service_discovery", "plugins.secrets.nomad.version", "plugins.secrets.vault.version"} {
		h.Equal(t, name, here.Attributes[name], node.Attributes[name])
	}

	drover.putVariable("default", "nomad/jobs/db", api.VariableItems{"word": "changed"})
	bin := t.TempDir()
	h.Must(t, os.Symlink(h.Binary(t), filepath.Join(bin, "drover")))
	drover.run(0, []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "BACK_ADDR=" + nomad.URL},
		"sh", h.Example(t, "moving", "copy-back.sh"), "default")
	drover.drover(0, "node", "drain", "-enable", "-yes", moved.NodeID)
	h.Await(t, "what runs on Drover", nil, drover.running)
	moved.Kill()
	old.Start()
	nomad.nomad("node", "eligibility", "-enable", old.NodeID)
	nomad.awaitOutput("default", "db", "first\nfirst\nchanged\n")
}
