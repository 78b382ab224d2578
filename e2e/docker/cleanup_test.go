//go:build linux

package docker

import (
	"fmt"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

// collectingNode is oneNode with gc settings of its own.
func collectingNode(t *testing.T, gc ...string) *h.Cluster {
	t.Helper()
	needEngine(t)
	c := h.Start(t, serverConfig)
	c.EmptyAtEnd(c.AddNode("n1", h.Block(`plugin "docker"`, h.Block("config", fmt.Sprintf("endpoint = %q", endpoint), h.Block("gc", gc...)))))
	return c
}

func TestDroverRemovesAnImageAfterItsLastTask(t *testing.T) {
	t.Parallel()
	c := collectingNode(t, `image_delay = "100ms"`)
	image := publish(t, "collected:1", `CMD ["sleep", "3600"]`)
	present := func() bool { return docker(t, "images", "--quiet", image) != "" }
	using := func(id string) *alloc {
		return launch(t, c, job("service", id, task("t", `kill_timeout = "1ms"`, config(image, login)))).wait("running")
	}
	one, two := using("one"), using("two")

	c.StopJob("one")
	one.wait("complete").waitRemoved()
	h.Stays(t, "the image is there", true, present)
	c.StopJob("two")
	two.wait("complete")
	h.Await(t, "the image is there", false, present)
}

func TestDroverRemovesOnlyItsOwnOrphans(t *testing.T) {
	t.Parallel()
	needEngine(t)
	run := func(labels ...string) string {
		return docker(t, append(append([]string{"run", "--detach", "--network=none", "--label=com.hashicorp.nomad.alloc_id=lost"}, labels...), busybox)...)
	}
	running := func(id string) func() bool {
		return func() bool { return docker(t, "ps", "--quiet", "--filter=id="+id) != "" }
	}
	nomads, neighbours := run(), run("--label=drover.state_dir="+t.TempDir())
	t.Cleanup(func() { docker(t, "rm", "--force", nomads, neighbours) })
	keeper := collectingNode(t, "image = false", "container = false")
	kept := launch(t, keeper, job("batch", "kept", task("t", shell("true")))).wait("complete")
	orphan := run("--label=drover.state_dir=/wiped")
	sweeping := func(settings ...string) *h.Cluster {
		return collectingNode(t, "image = false", h.Block("dangling_containers", append(settings, `period = "500ms"`, `creation_grace = "0s"`)...))
	}

	dry := sweeping("dry_run = true").Nodes[0]
	h.Await(t, "the dry run has seen it twice", true, func() bool { return strings.Count(dry.Log(), orphan) > 1 })
	h.Equal(t, "the orphan runs", running(orphan)(), true)
	dry.Kill()

	c := sweeping()
	own := launch(t, c, job("service", "own", task("t", shell(idle)))).wait("running").containers()[0]
	h.Await(t, "the orphan runs", false, running(orphan))
	h.Stays(t, "the others run", true, func() bool { return running(nomads)() && running(neighbours)() && running(own)() })
	h.Equal(t, "ended containers that another agent keeps", len(kept.containers()), 1)
}

func TestDroverKeepsEndedContainersOnRequest(t *testing.T) {
	t.Parallel()
	c := collectingNode(t, "image = false", "container = false")
	once := h.Block("restart", "attempts = 1", `delay = "1ms"`, `mode = "fail"`)
	a := launch(t, c, job("batch", "kept", task("t", once, shell("echo ran; exit 1")))).wait("failed")
	a.waitOutput("t", "ran\nran\n")
	h.Stays(t, "containers", 2, func() int { return len(a.containers()) })
}

func TestDroverReplacesAContainerThatHasItsTasksName(t *testing.T) {
	t.Parallel()
	c, _ := oneNode(t)
	a := launch(t, c, job("batch", "heir",
		task("first", shell("until [ -e /alloc/go ]; do sleep 0.1; done"), h.Block("lifecycle", `hook = "prestart"`)),
		task("t", shell("true", "container_exists_attempts = 3")),
	)).wait("running")
	first := a.containers()[0]
	squatter := docker(t, "run", "--detach", "--network=none", "--name=t-"+a.ID, busybox)
	docker(t, "exec", "--detach", first, "touch", "/alloc/go")
	a.wait("complete")
	h.Equal(t, "the older container", docker(t, "ps", "--all", "--quiet", "--filter=id="+squatter), "")
}
