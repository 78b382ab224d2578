//go:build linux

// Package drivers covers outside drivers, with the one in examples/shell-driver.
package drivers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/driver/drivertest"
	"github.com/drover-project/drover/driver/plugin"
	h "github.com/drover-project/drover/e2e/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// build makes a plugin_dir with the example in it, as the file shell.
func build(t *testing.T) (dir, program string) {
	t.Helper()
	dir = h.TempDir(t)
	command := exec.Command("go", "build", "-o", filepath.Join(dir, "shell"), "./examples/shell-driver")
	command.Dir = h.ModuleRoot(t)
	h.Output(t, command)
	return dir, filepath.Join(dir, "shell")
}

// pidsOf lists the processes that run a program.
func pidsOf(program string) (pids []int) {
	links, _ := filepath.Glob("/proc/[0-9]*/exe") // the pattern is sound
	for _, link := range links {
		if target, _ := os.Readlink(link); target == program {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func job(id, driver, config string) string {
	return fmt.Sprintf(`job %q {
  type = "batch"
  group "g" {
    restart { attempts = 0 }
    reschedule { attempts = 0 }
    task "t" {
      driver = %q
      config {
        %s
      }
    }
  }
}`, id, driver, config)
}

func script(text string) string { return fmt.Sprintf("script = %q", text) }

func awaitDriver(t *testing.T, c *h.Cluster, node *h.Agent, name string) {
	t.Helper()
	h.Await(t, name+" is healthy", true, func() bool {
		info, _, err := c.API.Nodes().Info(node.NodeID, nil)
		return err == nil && info.Drivers[name] != nil && info.Drivers[name].Healthy
	})
}

func TestDroversExampleConformsThroughTheProtocol(t *testing.T) {
	t.Parallel()
	_, program := build(t)
	loaded, err := plugin.Load(t.Context(), program)
	h.Must(t, err)
	drivertest.Suite{Plugin: loaded, Script: func(text string) string { return fmt.Sprintf(`{"script": %q}`, text) }}.Run(t)
}

func TestDroverKeepsATaskThroughCrashesOfItsDriverAndItsAgent(t *testing.T) {
	t.Parallel()
	dir, program := build(t)
	c := h.Start(t)
	node := c.AddNode("n1", fmt.Sprintf("plugin_dir = %q", dir))
	awaitDriver(t, c, node, "shell")
	running := func() (pid int) {
		h.Eventually(t, func() error {
			pids := pidsOf(program)
			if len(pids) == 1 {
				pid = pids[0]
			}
			return h.Differs("runs of the driver", len(pids), 1)
		})
		return pid
	}
	crash := func() {
		pid := running()
		h.Must(t, syscall.Kill(pid, syscall.SIGKILL))
		h.Await(t, "the killed driver runs", false, func() bool { return slices.Contains(pidsOf(program), pid) })
		running()
	}

	gate := h.NewGate(t)
	c.Submit(job("work", "shell", script("trap 'echo signalled' USR1; echo started; "+gate.Wait()+"; exit 4")))
	alloc := c.WaitAllocs("work", "running", 1)[0]
	h.AwaitStdout(t, c, alloc.ID, "started\n")

	crash()
	h.Equal(t, "exec after a crash", h.CLI(t, c, 0, "alloc", "exec", "-i=false", "-t=false", alloc.ID, "sh", "-c", "echo $NOMAD_JOB_ID"), "work\n")
	crash()
	h.CLI(t, c, 0, "alloc", "signal", "-s", "SIGUSR1", alloc.ID)
	h.AwaitStdout(t, c, alloc.ID, "started\nsignalled\n")

	node.Kill()
	h.Await(t, "runs of the driver without an agent", 0, func() int { return len(pidsOf(program)) })
	node.Start()
	crash()
	gate.Open(t)
	state := c.WaitAllocs("work", "failed", 1)[0].TaskStates["t"]
	var exits []string
	for _, event := range state.Events {
		if event.Type == "Terminated" {
			exits = append(exits, event.Details["exit_code"])
		}
	}
	h.Equal(t, "exit codes", exits, []string{"4"})
	h.Equal(t, "output, of one run", h.LogOf(t, c, alloc.ID, "stdout"), "started\nsignalled\n")

	c.Case("the example's job runs and stops", func(t *testing.T) {
		h.CLI(t, c, 0, "job", "run", "-detach", h.Example(t, "shell-driver", "hello.nomad.hcl"))
		id := c.WaitAllocs("hello", "running", 1)[0].ID
		h.Await(t, "output", "hello from greet\n", func() string { return h.CLI(t, c, 0, "alloc", "logs", id) })
		h.CLI(t, c, 0, "job", "stop", "-detach", "hello")
		c.WaitAllocs("hello", "complete", 1)
	})
}

func TestDroverWaitsForABrokenDriverAndGivesUpOnARemovedOne(t *testing.T) {
	t.Parallel()
	dir, program := build(t)
	c := h.Start(t)
	node := c.AddNode("n1", fmt.Sprintf("plugin_dir = %q", dir))
	awaitDriver(t, c, node, "shell")
	gate := h.NewGate(t)
	c.Submit(job("kept", "shell", script("echo started; "+gate.Wait())))
	// Nothing can stop this one, so it ends with the test's files.
	c.Submit(job("left", "shell", script(fmt.Sprintf("while [ -e %s ]; do sleep 0.1; done", h.WriteFile(t, "hold", "")))))
	kept, left := c.WaitAllocs("kept", "running", 1)[0].ID, c.WaitAllocs("left", "running", 1)[0].ID
	awaitEvent := func(alloc, text string) {
		t.Helper()
		h.Await(t, "an event says: "+text, true, func() bool { return strings.Contains(h.CLI(t, c, 0, "alloc", "status", alloc), text) })
	}
	restartAfter := func(change error) {
		t.Helper()
		h.Must(t, change)
		node.Kill()
		node.Start()
	}

	aside := filepath.Join(dir, ".shell")
	restartAfter(errors.Join(os.Rename(program, aside), os.Symlink("/bin/false", program)))
	awaitEvent(kept, "it is no Drover driver, or cannot start")
	gate.Open(t)
	restartAfter(os.Rename(aside, program))
	c.WaitAllocs("kept", "complete", 1)
	h.Equal(t, "output, of one run", h.LogOf(t, c, kept, "stdout"), "started\n")

	restartAfter(os.Remove(program))
	c.WaitAllocs("left", "failed", 1)
	awaitEvent(left, "may still run")
}

func TestDroverConfiguresOutsideDriversAndSaysWhyOneIsRefused(t *testing.T) {
	t.Parallel()
	dir, _ := build(t)
	for name, text := range map[string]string{
		"nomad-driver-podman": `echo "This binary is a plugin. These are not meant to be executed directly." >&2; exit 1`,
		"future":              `echo '{"DroverDriver": 99}'; cat`,
	} {
		// Written by another process, since a file that this one has open cannot be run while any test forks.
		h.Must(t, exec.Command("install", "-m", "755", h.WriteFile(t, name, "#!/bin/sh\n"+text), dir).Run())
	}
	settings := func(config string) string {
		return fmt.Sprintf("plugin_dir = %q\nplugin \"shell\" {\n args = [\"-name\", \"bash\"]\n config { %s }\n}", dir, config)
	}
	c := h.Start(t)
	node := c.AddNode("n1", settings(`shell = "/bin/bash"`))
	awaitDriver(t, c, node, "bash")

	c.Case("its args and config reach it", func(t *testing.T) {
		c.Submit(job("which", "bash", script("echo $0")))
		h.AwaitStdout(t, c, c.WaitAllocs("which", "complete", 1)[0].ID, "/bin/bash\n")
		h.Mentions(t, h.CLI(t, c, 0, "node", "status", "-verbose", node.NodeID), "driver.bash.path")
	})

	c.Case("a task's config is held to its schema", func(t *testing.T) {
		c.Submit(job("typo", "bash", `scrpt = "true"`))
		h.Mentions(t, h.CLI(t, c, 0, "alloc", "status", c.WaitAllocs("typo", "failed", 1)[0].ID), "Failed Validation", `did you mean "script"`)
	})

	c.Case("a job for a refused program is told why", func(t *testing.T) {
		for driver, why := range map[string]string{"podman": "a plugin for Nomad", "future": "version 99 of the driver protocol"} {
			c.WaitEval(c.Submit(job(driver, driver, "")).EvalID)
			explanation, _ := c.CLI("job", "explain", driver)
			h.Mentions(t, strings.Join(strings.Fields(explanation), " "), why)
			h.Mentions(t, node.Log(), why)
		}
	})

	c.Case("a faulty plugin block keeps the agent from starting", func(t *testing.T) {
		file := h.WriteFile(t, "agent.hcl", settings(`shel = "/bin/bash"`)+fmt.Sprintf(`
data_dir  = %q
bind_addr = "127.0.0.1"
ports { http = %d }
advertise { http = "127.0.0.1" }
consul { auto_advertise = false, client_auto_join = false }
client { enabled = true, servers = [%q] }`, h.TempDir(t), h.FreePort(t), c.RPC))
		out, code := c.Run("env", "DOCKER_HOST=unix:///nonexistent", h.Binary(t), "agent", "-config", file)
		h.Equal(t, "exit code", code, 1)
		h.Mentions(t, out, `plugin "shell"`, `did you mean "shell"`)
	})
}
