//go:build linux

package volumes

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverMountsAsAskedOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	data, shared, gone := folder(t, "seed\n"), folder(t, ""), folder(t, "")
	c.AddNode("n1", h.ExecConfig(t), hostVolume("data", data), hostVolume("shared", shared), hostVolume("gone", gone))
	failure := func(hcl string) string {
		return h.CLI(t, c, 0, "alloc", "status", launch(t, c, hcl, "failed", 1)[0].ID)
	}

	c.Case("a destination is interpolated", func(t *testing.T) {
		script := strings.Replace(task("cat /srv/named/seed"), `"/data"`, `"/srv/${NOMAD_JOB_NAME}"`, 1)
		alloc := launch(t, c, job("batch", "named", volume("data"), script), "complete", 1)[0]
		waitOutput(t, c, alloc, "seed\n")
		h.Mentions(t, h.CLI(t, c, 0, "alloc", "status", alloc.ID), "Host Volumes", "/srv/")
	})

	c.Case("a driver that cannot mount fails the task", func(t *testing.T) {
		raw := strings.Replace(task("true"), `"exec"`, `"raw_exec"`, 1)
		h.Mentions(t, failure(job("batch", "raw", volume("data"), raw)), `task driver "raw_exec" for "t" does not support host volumes`)
	})

	c.Case("a path that has vanished is not made anew", func(t *testing.T) {
		h.Must(t, os.RemoveAll(gone))
		h.Mentions(t, failure(job("batch", "gone", volume("gone"), task("true"))), `host volume "gone"`, "no such file")
	})

	c.Case("the host's later mounts reach only a task that asks for them", func(t *testing.T) {
		h.Must(t, syscall.Mount("tmpfs", shared, "tmpfs", 0, "mode=0777"))
		defer func() { h.Must(t, syscall.Unmount(shared, syscall.MNT_DETACH)) }()
		h.Must(t, syscall.Mount("", shared, "", syscall.MS_SHARED, ""))
		inner := filepath.Join(shared, "inner")
		h.Must(t, os.Mkdir(inner, 0o755))
		const script = "until [ -e /data/go ]; do sleep 0.1; done; echo files: $(ls /data/inner)"
		private := launch(t, c, job("batch", "private", volume("shared"), task(script)), "running", 1)[0]
		follower := launch(t, c, job("batch", "follower", volume("shared"), task(script, `propagation_mode = "host-to-task"`)), "running", 1)[0]
		h.Must(t, syscall.Mount("tmpfs", inner, "tmpfs", 0, ""))
		h.Must(t, os.WriteFile(filepath.Join(inner, "late"), nil, 0o644))
		h.Must(t, os.WriteFile(filepath.Join(shared, "go"), nil, 0o644))
		waitOutput(t, c, private, "files:\n")
		waitOutput(t, c, follower, "files: late\n")
	})
}

func TestTheExampleKeepsItsNotesBetweenRuns(t *testing.T) {
	t.Parallel()
	h.NeedRoot(t)
	h.NeedBusybox(t)
	c := h.StartWithNode(t, `client { chroot_env = { "/bin/busybox" = "/bin/sh" } }`)
	examples := h.Example(t, "volumes")
	h.CLI(t, c, 0, "volume", "create", filepath.Join(examples, "notes.volume.hcl"))
	var notes []string
	for range 2 {
		h.CLI(t, c, 0, "job", "run", "-detach", filepath.Join(examples, "notes.nomad.hcl"))
		alloc := c.WaitAllocs("notes", "complete", 1)[0]
		notes = append(notes, "written by "+alloc.ID+"\n")
		h.Equal(t, "output", h.CLI(t, c, 0, "alloc", "logs", alloc.ID), strings.Join(notes, ""))
		h.CLI(t, c, 0, "job", "stop", "-purge", "-detach", "notes")
	}
}
