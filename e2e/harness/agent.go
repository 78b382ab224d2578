//go:build linux

// Package harness starts real agent processes on loopback and drives them from
// outside, through the HTTP API and the command line alone.
package harness

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// Agent is one agent process: a server, a client, or both.
type Agent struct {
	API     *api.Client
	Name    string
	URL     string // of the HTTP API
	RPC     string // host:port that clients dial
	Gossip  string // host:port that servers join
	DataDir string
	NodeID  string // set on agents that run a client

	t       *testing.T
	program string // if it is not the one under test
	configs []string
	logPath string
	through []string // a command that execs the agent, if any
	cmd     *exec.Cmd
	exited  chan struct{}
}

// The cloud fingerprinters and the update check would reach beyond this machine.
const baseConfig = `
name                 = %q
data_dir             = %q
bind_addr            = "127.0.0.1"
log_level            = "debug"
disable_update_check = true
ports {
  http = %d
  rpc  = %d
  serf = %d
}
advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}
limits {
  http_max_conns_per_client = 0
}
consul {
  address          = "127.0.0.1:%d"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
client {
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean"
  }
}
`

// NewAgent starts an agent and returns once its HTTP port answers. Each config
// is HCL, merged in order over a base that sets only the name, folders and ports.
func NewAgent(t *testing.T, name string, configs ...string) *Agent {
	t.Helper()
	return newAgentOf(t, "", name, configs...)
}

func newAgentOf(t *testing.T, program, name string, configs ...string) *Agent {
	t.Helper()
	dir := TempDir(t)
	httpPort, rpcPort, gossipPort := FreePort(t), FreePort(t), FreePort(t)
	a := &Agent{
		Name:    name,
		URL:     fmt.Sprintf("http://127.0.0.1:%d", httpPort),
		RPC:     fmt.Sprintf("127.0.0.1:%d", rpcPort),
		Gossip:  fmt.Sprintf("127.0.0.1:%d", gossipPort),
		DataDir: filepath.Join(dir, "data"),
		t:       t,
		program: program,
		logPath: filepath.Join(dir, "agent.log"),
	}
	base := fmt.Sprintf(baseConfig, name, a.DataDir, httpPort, rpcPort, gossipPort, FreePort(t))
	for i, text := range append([]string{base}, configs...) {
		path := filepath.Join(dir, fmt.Sprintf("%02d.hcl", i))
		Must(t, os.WriteFile(path, []byte(text), 0o600))
		a.configs = append(a.configs, path)
	}
	a.API = a.Client("")
	t.Cleanup(a.cleanUp)
	a.Start()
	return a
}

// Client returns an API client of this agent that sends the given ACL token.
func (a *Agent) Client(token string) *api.Client {
	client, err := api.NewClient(&api.Config{Address: a.URL, SecretID: token})
	Must(a.t, err)
	return client
}

// Start runs the process, on whatever an earlier run left in its data folder.
func (a *Agent) Start() {
	a.t.Helper()
	args := append(slices.Clone(a.through), cmp.Or(a.program, Binary(a.t)), "agent")
	for _, path := range a.configs {
		args = append(args, "-config", path)
	}
	log, err := os.OpenFile(a.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	Must(a.t, err)
	defer log.Close()

	cmd, exited := Counted(a.t, exec.Command(args[0], args[1:]...)), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	// Unless a config names an engine, the agent must not find the machine's own Docker.
	dir := filepath.Dir(a.DataDir)
	cmd.Env = Environ("TMPDIR="+dir, "DOCKER_HOST=unix://"+dir+"/no-docker.sock")
	// Its config has an address for Consul, and its tasks would inherit this one.
	cmd.Env = slices.DeleteFunc(cmd.Env, func(pair string) bool { return pair == noConsul })
	// A panic or a timeout ends the tests without their cleanups.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	Must(a.t, cmd.Start())
	a.cmd, a.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	Eventually(a.t, func() error {
		if !a.running() {
			a.t.Fatalf("agent %s exited while starting", a.Name)
		}
		return dial(strings.TrimPrefix(a.URL, "http://"))
	})
}

func (a *Agent) running() bool {
	select {
	case <-a.exited:
		return false
	default:
		return true
	}
}

// PID is the ID of the process, or 0 if it has ended.
func (a *Agent) PID() int {
	if !a.running() {
		return 0
	}
	return a.cmd.Process.Pid
}

// Kill ends the process as a crash would. Its tasks are left running.
func (a *Agent) Kill() {
	_ = a.cmd.Process.Kill()
	<-a.exited
}

// AwaitExit waits until the process has ended.
func (a *Agent) AwaitExit() {
	a.t.Helper()
	Await(a.t, "agent "+a.Name+" runs", false, a.running)
}

// Signal sends the process a signal, such as SIGSTOP to freeze it.
func (a *Agent) Signal(sig syscall.Signal) {
	Must(a.t, a.cmd.Process.Signal(sig))
}

// Log returns all that the agent has printed.
func (a *Agent) Log() string {
	return Peek(a.logPath)
}

func (a *Agent) cleanUp() {
	if a.cmd == nil {
		return
	}
	var tasks []int
	if a.running() {
		tasks = descendants(a.cmd.Process.Pid)
		a.Kill()
	}
	killAll(append(tasks, workingIn(a.DataDir)...))
	removeCgroups(a.DataDir)
	a.recordRoutes()
	if a.t.Failed() {
		// Debug lines would show little but the test's own polling.
		lines := slices.DeleteFunc(strings.Split(a.Log(), "\n"), func(line string) bool { return strings.Contains(line, "DEBUG") })
		a.t.Logf("log of %s ends:\n%s", a.Name, strings.Join(lines[max(0, len(lines)-25):], "\n"))
	}
}

// Reconfigure replaces the last of an agent's configs, for its next start or SIGHUP.
func (a *Agent) Reconfigure(config string) {
	a.t.Helper()
	Must(a.t, os.WriteFile(a.configs[len(a.configs)-1], []byte(config), 0o600))
}
