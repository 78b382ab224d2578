//go:build linux

package harness

import (
	"fmt"
	"path/filepath"
	"testing"
)

// The cloud fingerprinters would reach beyond this machine.
const ownConfig = `
data_dir = %q
client {
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean"
  }
}
%s`

// StartFrom starts an agent from a config file or folder that is complete, and returns once
// the HTTP address that it names answers. It adds only a data folder and the extra HCL.
func StartFrom(t *testing.T, path, httpAddress, extra string) *Agent {
	t.Helper()
	return StartThrough(t, nil, path, httpAddress, extra, func(string) {})
}

// StartThrough is StartFrom by way of a command that execs the agent, such as nsenter.
// It first has the data folder prepared.
func StartThrough(t *testing.T, command []string, path, httpAddress, extra string, prepare func(dataDir string)) *Agent {
	t.Helper()
	dir := TempDir(t)
	a := &Agent{
		Name: filepath.Base(path), URL: "http://" + httpAddress, DataDir: filepath.Join(dir, "data"), through: command,
		t: t, logPath: filepath.Join(dir, "agent.log"), configs: []string{path, filepath.Join(dir, "extra.hcl")},
	}
	a.Reconfigure(fmt.Sprintf(ownConfig, a.DataDir, extra))
	prepare(a.DataDir)
	t.Cleanup(a.cleanUp)
	a.Start()
	return a
}
