//go:build linux

package harness

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Environ is the environment of a program under test. It leaves out the
// developer's own NOMAD_* and CONSUL_* variables, which would point it at a real cluster.
func Environ(extra ...string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "NOMAD_") || strings.HasPrefix(pair, "CONSUL_")
	})
	return slices.Concat(inherited, []string{"CHECKPOINT_DISABLE=1", noConsul}, extra)
}

// noConsul keeps an agent whose config names no Consul from the one at the default address.
const noConsul = "CONSUL_HTTP_ADDR=unix:///nonexistent/consul.sock"

// CLI runs the binary under test as a command-line client of this agent and
// returns its combined output and exit code.
func (a *Agent) CLI(args ...string) (string, int) {
	a.t.Helper()
	return a.Run(Binary(a.t), args...)
}

// Run is CLI for any program that finds its cluster through NOMAD_ADDR.
func (a *Agent) Run(program string, args ...string) (string, int) {
	a.t.Helper()
	cmd := Counted(a.t, exec.Command(program, args...))
	cmd.Env = Environ("NOMAD_ADDR=" + a.URL)
	timer := time.AfterFunc(2*Patience, func() { _ = cmd.Process.Kill() })
	defer timer.Stop()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		a.t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// Command is a run of the program against the agent, which has yet to start.
func (a *Agent) Command(args ...string) *exec.Cmd {
	t := a.t
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	cmd := Counted(t, exec.CommandContext(ctx, Binary(t), args...))
	cmd.Env = Environ("NOMAD_ADDR=" + a.URL)
	return cmd
}

// CLI runs a command and ends the test unless it exits with the given code.
func CLI(t *testing.T, c *Cluster, wantCode int, args ...string) string {
	t.Helper()
	return Run(t, c.Agent, wantCode, Binary(t), args...)
}

// Run is CLI for any agent, and for any program that finds its cluster through NOMAD_ADDR.
func Run(t *testing.T, agent *Agent, wantCode int, program string, args ...string) string {
	t.Helper()
	out, code := agent.Run(program, args...)
	if code != wantCode {
		t.Fatalf("%v: exit code %d, want %d:\n%s", args, code, wantCode, out)
	}
	return out
}

// Output runs a command that must succeed, and returns its combined output.
func Output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v:\n%s", cmd.Args, err, out)
	}
	return string(out)
}

// Background starts a component, which runs until it is killed or the test ends.
func Background(t *testing.T, cmd *exec.Cmd) (kill func()) {
	t.Helper()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	Must(t, cmd.Start())
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	return kill
}
