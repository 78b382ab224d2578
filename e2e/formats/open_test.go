//go:build linux

// Package formats opens the data that each release wrote. testdata has a folder for each:
//
//	data.tar.gz   the data_dir of an agent that was both server and node
//	state.snap    a snapshot of that server, with a row in every table
//	answers.json  what its API answered
//
// A released folder never changes. `go test ./e2e/formats -release VERSION` writes a new one.
package formats

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
	"github.com/drover-project/drover/internal/backup"
	"github.com/drover-project/drover/internal/codec"
	"github.com/drover-project/drover/internal/codec/codectest"
	"github.com/drover-project/drover/internal/node/store"
	"github.com/drover-project/drover/internal/state"
)

func TestMain(m *testing.M) { h.Main(m) }

const rootToken = "5ec2e700-0000-4000-8000-000000000001"

// Nothing may be collected or rotated, however old the data has become.
const serverConfig = `
acl {
  enabled = true
}
server {
  enabled                     = true
  bootstrap_expect            = 1
  job_gc_threshold            = "876000h"
  eval_gc_threshold           = "876000h"
  batch_eval_gc_threshold     = "876000h"
  deployment_gc_threshold     = "876000h"
  root_key_rotation_threshold = "876000h"
}`

const nodeConfig = `
client {
  enabled                  = true
  network_interface        = "lo"
  cpu_total_compute        = 4000
  memory_total_mb          = 4096
  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100
}`

func forEachRelease(t *testing.T, test func(t *testing.T, folder string)) {
	folders, err := filepath.Glob("testdata/*")
	if h.Must(t, err); len(folders) == 0 {
		t.Fatal("there is no data of any release")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, folder) })
	}
}

func tar(t *testing.T, args ...string) []byte {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), h.NeedProgram(t, "tar", "install tar"), args...).Output()
	h.Must(t, err)
	return out
}

func unpack(t *testing.T, folder string) (dataDir string) {
	dataDir = h.TempDir(t)
	tar(t, "-xzf", filepath.Join(folder, "data.tar.gz"), "--no-same-owner", "-C", dataDir)
	return dataDir
}

func start(t *testing.T, configs ...string) *h.Agent {
	agent := h.NewAgent(t, "fixture", configs...)
	agent.API = agent.Client(rootToken)
	h.Eventually(t, func() error {
		if leader, err := agent.API.Status().Leader(); err != nil || leader == "" {
			return errors.Join(errors.New("no leader"), err)
		}
		return nil
	})
	return agent
}

func dataDirConfig(dir string) string { return `data_dir = "` + dir + `"` }

func ask(t *testing.T, agent *h.Agent, path string) (answer any) {
	t.Helper()
	_, err := agent.API.Raw().Query(path, &answer, nil)
	h.Must(t, err)
	return answer
}

func expectSameAnswers(t *testing.T, agent *h.Agent, folder string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(folder, "answers.json"))
	h.Must(t, err)
	var answers map[string]any
	if h.Must(t, json.Unmarshal(text, &answers)); len(answers) == 0 {
		t.Fatal("no answers were recorded")
	}
	for path, old := range answers {
		for _, loss := range codectest.Lost(path, old, ask(t, agent, path)) {
			t.Error(loss)
		}
	}
}

// expectWhole compares a state, field by field, with the one in a release's snapshot.
func expectWhole(t *testing.T, root *state.Root, folder string) {
	t.Helper()
	var again bytes.Buffer
	h.Must(t, root.WriteSnapshot(&again))
	old := tar(t, "-xzOf", filepath.Join(folder, "state.snap"), "state.bin")
	for _, loss := range codectest.Lost("table", rowsByTable(t, old), rowsByTable(t, again.Bytes())) {
		t.Error(loss)
	}
}

func rowsByTable(t *testing.T, snapshot []byte) map[int][]any {
	decoder, rows := codec.NewDecoder(bytes.NewReader(snapshot)), map[int][]any{}
	h.Must(t, decoder.Skip()) // the header
	for {
		var chunk struct {
			_     struct{} `cbor:",toarray"`
			Table int
			Rows  []any
		}
		err := decoder.Decode(&chunk)
		if errors.Is(err, io.EOF) {
			return rows
		}
		h.Must(t, err)
		rows[chunk.Table] = append(rows[chunk.Table], chunk.Rows...)
	}
}

func TestASnapshotOpensWhole(t *testing.T) {
	forEachRelease(t, func(t *testing.T, folder string) {
		file, err := os.Open(filepath.Join(folder, "state.snap"))
		h.Must(t, err)
		defer file.Close()
		_, root, err := backup.Read(file)
		h.Must(t, err)
		expectWhole(t, root, folder)

		agent := start(t, serverConfig)
		_, _, err = agent.API.ACLTokens().BootstrapOpts(rootToken, nil)
		h.Must(t, err)
		key := filepath.Join(unpack(t, folder), "server", "wrapping.key")
		h.Run(t, agent, 0, h.Binary(t), "operator", "snapshot", "restore", "-token", rootToken, "-wrapping-key", key, file.Name())
		expectSameAnswers(t, agent, folder)
	})
}

func TestARaftLogOpensWhole(t *testing.T) {
	forEachRelease(t, func(t *testing.T, folder string) {
		expectWhole(t, appendToLog(t, unpack(t, folder), func(*state.Tx) error { return nil }), folder)
	})
}

func TestANodesDatabaseOpensWhole(t *testing.T) {
	forEachRelease(t, func(t *testing.T, folder string) {
		var warnings strings.Builder
		db, contents, err := store.Open(filepath.Join(unpack(t, folder), nodeDatabase), slog.New(slog.NewTextHandler(&warnings, nil)))
		h.Must(t, errors.Join(err, db.Close()))
		h.Equal(t, "warnings", warnings.String(), "")
		h.Equal(t, "metadata", contents.Meta, map[string]*string{"rack": new("r1")})
		statuses := map[string]string{}
		for _, alloc := range contents.Allocs {
			statuses[alloc.Job.ID] = string(alloc.Status)
		}
		h.Equal(t, "allocations", statuses, map[string]string{"web": "running", "once": "complete"})
	})
}

func TestAnAgentCarriesOn(t *testing.T) {
	forEachRelease(t, func(t *testing.T, folder string) {
		agent := start(t, serverConfig, nodeConfig, dataDirConfig(unpack(t, folder)))
		expectSameAnswers(t, agent, folder)

		once := agent.WaitAllocs("once", api.AllocClientStatusComplete, 1)[0]
		agent.Submit(h.Spec{ID: "new"}.HCL())
		h.Equal(t, "the node of a new job", agent.WaitAllocs("new", api.AllocClientStatusRunning, 1)[0].NodeID, once.NodeID)
		agent.WaitAllocs("web", api.AllocClientStatusRunning, 1)
		h.Equal(t, "the finished task", agent.Alloc(once.ID).TaskStates, once.TaskStates)
	})
}
