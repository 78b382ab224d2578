//go:build linux

package cluster

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

const password = "correct horse battery staple"

func keyFile(server *h.Agent) string { return filepath.Join(server.DataDir, "server", "wrapping.key") }

// awaitPassword has each server decrypt the variable itself.
func awaitPassword(t *testing.T, servers ...*h.Agent) {
	t.Helper()
	for _, server := range servers {
		h.Eventually(t, func() error {
			items, _, err := server.API.Variables().GetVariableItems("db", stale())
			if err != nil {
				return err
			}
			return h.Differs("password on "+server.Name, items["password"], password)
		})
	}
}

func TestDroverRestoresVariablesIntoFreshServersOnlyWithTheWrappingKey(t *testing.T) {
	t.Parallel()
	old := h.Start(t)
	mustCLI(t, old.Agent, "var", "put", "db", "password="+password)
	file := filepath.Join(t.TempDir(), "backup.snap")
	h.Mentions(t, mustCLI(t, old.Agent, "operator", "snapshot", "save", file), "back up", "wrapping.key")
	old.Kill()

	packed, err := os.ReadFile(file)
	h.Must(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	h.Must(t, err)
	snapshot, err := io.ReadAll(unzipped)
	h.Must(t, err)
	key, err := os.ReadFile(keyFile(old.Agent))
	h.Must(t, err)
	_, secret, _ := strings.Cut(string(key), "key-1:")
	for what, text := range map[string]string{"password": password, "wrapping key": strings.TrimSpace(secret)} {
		h.Equal(t, "the snapshot holds the "+what, bytes.Contains(snapshot, []byte(text)), false)
	}

	fresh := h.StartThree(t)
	leader, followers := h.AwaitLeader(t, fresh.Servers)
	mustCLI(t, leader, "var", "put", "own", "a=b")
	id := clusterID(t, leader)
	for _, flags := range [][]string{nil, {"-wrapping-key", keyFile(leader)}} {
		out := h.CLI(t, fresh, 1, append(append([]string{"operator", "snapshot", "restore"}, flags...), file)...)
		h.Mentions(t, out, "nothing was restored", "-wrapping-key")
		h.Equal(t, "the cluster's ID", clusterID(t, leader), id)
		h.Equal(t, "its own variable", mustCLI(t, leader, "var", "get", "-item", "a", "own"), "b")
	}

	mustCLI(t, followers[0], "operator", "snapshot", "restore", "-wrapping-key", keyFile(old.Agent), file)
	awaitPassword(t, fresh.Servers...)
	for _, server := range fresh.Servers {
		h.Equal(t, "the log shows the key", strings.Contains(server.Log(), strings.TrimSpace(secret)), false)
	}
	_, survivors := h.KillLeader(t, fresh)
	mustCLI(t, survivors[0], "var", "put", "after", "a=b")
	awaitPassword(t, survivors...)
}

func TestDroverHandsTheWrappingKeyToAServerThatJoins(t *testing.T) {
	t.Parallel()
	c := h.StartThree(t)
	_, _, err := c.API.Variables().Create(&api.Variable{Path: "db", Items: api.VariableItems{"password": password}}, nil)
	h.Must(t, err)
	leader, _ := h.AwaitLeader(t, c.Servers)
	joiner := h.NewAgent(t, "joiner", "server {\n enabled = true\n server_join { retry_join = [\""+leader.Gossip+"\"] }\n}")

	// Before any request needs it.
	want, err := os.ReadFile(keyFile(leader))
	h.Must(t, err)
	h.Await(t, "the joiner has the leader's key", true, func() bool {
		got, _ := os.ReadFile(keyFile(joiner))
		return bytes.Equal(got, want)
	})
	info, err := os.Stat(keyFile(joiner))
	h.Must(t, err)
	h.Equal(t, "the file's mode", info.Mode().Perm(), 0o600)
	awaitPassword(t, append(c.Servers, joiner)...)
}

func TestDroverSaysThatAWrappingKeyIsLostUntilItIsPutBack(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	mustCLI(t, c.Agent, "var", "put", "db", "password="+password)
	backup := filepath.Join(c.DataDir, "backup")
	c.Kill()
	h.Must(t, os.Rename(keyFile(c.Agent), backup))
	c.Start()

	h.Mentions(t, h.CLI(t, c, 1, "var", "get", "db"), "lacks wrapping key", keyFile(c.Agent))
	h.Mentions(t, h.CLI(t, c, 1, "var", "put", "other", "a=b"), "lacks wrapping key")
	h.Mentions(t, h.CLI(t, c, 1, "operator", "root", "keyring", "rotate", "-now"), "lacks wrapping key")
	c.Submit(service("unaffected", 0))
	h.Must(t, os.Rename(backup, keyFile(c.Agent)))
	awaitPassword(t, c.Agent)
}
