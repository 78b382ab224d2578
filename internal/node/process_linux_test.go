package node

import (
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/codec"
	"github.com/drover-project/drover/internal/model"
)

var (
	kills = flag.Int("kills", 8, "how often the crash test kills the node")
	seed  = flag.Uint64("seed", 1, "seed of the moments at which it does")
)

const victimVariable = "DROVER_TEST_VICTIM"

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimVariable); dir != "" {
		fmt.Println(runVictim(dir))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// runVictim is a node that runs the assignment in dir until it is killed.
func runVictim(dir string) error {
	settings, err := agentSettings(dir)
	if err != nil {
		return err
	}
	settings.Client.GCMaxAllocs = 5
	var assignment model.Assignment
	data, _ := os.ReadFile(filepath.Join(dir, "assignment"))
	if err := codec.Unmarshal(data, &assignment); err != nil {
		return err
	}
	n, err := New(Config{Agent: settings, Logger: slog.New(slog.DiscardHandler), Uplink: &rig{reports: map[model.AllocID]model.AllocObserved{}}})
	if err != nil {
		return err
	}
	fmt.Print("!")
	if err := n.Assign(assignment); err != nil {
		return err
	}
	time.Sleep(assert.Patience)
	return nil
}

func TestKillingTheNodeNeitherLosesNorRepeatsWork(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(*seed, 0))
	assert.NoError(t, r.Close())
	dir := r.settings.DataDir
	journal := filepath.Join(dir, "journal")
	note := "echo $NOMAD_ALLOC_ID >> " + journal + "; "
	all := model.Assignment{Complete: true}
	want := map[model.AllocID]model.AllocStatus{}
	for range *kills {
		for status, a := range map[model.AllocStatus]model.AssignedAlloc{
			model.AllocComplete: alloc("batch", script("t", note)),
			model.AllocFailed:   alloc("batch", script("t", note+"sleep 0.02; exit 7")),
			model.AllocRunning:  alloc("service", script("t", note+"exec sleep 600")),
		} {
			all.Allocs, want[a.Alloc.ID] = append(all.Allocs, a), status
		}
		data, err := codec.Marshal(all)
		assert.NoError(t, err)
		assert.NoError(t, os.WriteFile(filepath.Join(dir, "assignment"), data, 0o600))

		victim := exec.Command("/proc/self/exe")
		victim.Env = append(os.Environ(), victimVariable+"="+dir)
		out, err := victim.StdoutPipe()
		assert.NoError(t, err)
		assert.NoError(t, victim.Start())
		said := make([]byte, 1024)
		if n, _ := out.Read(said); string(said[:n]) != "!" {
			t.Errorf("the node did not start: %s", said[:n])
		}
		time.Sleep(time.Duration(random.Int64N(int64(40 * time.Millisecond))))
		assert.NoError(t, victim.Process.Kill())
		_ = victim.Wait()
	}

	r.open()
	assert.NoError(t, r.Assign(all))
	runs := func(a model.AssignedAlloc) int {
		text, _ := os.ReadFile(journal)
		return strings.Count(string(text), a.Alloc.ID.String())
	}
	for _, a := range all.Allocs {
		r.await(a, want[a.Alloc.ID])
		assert.Eventually(t, "a run", func() bool { return runs(a) > 0 })
	}
	for _, a := range all.Allocs {
		assert.Equal(t, "runs", runs(a), 1)
		if events := r.state(a, "t").Events.List(); want[a.Alloc.ID] == model.AllocFailed {
			assert.Equal(t, "exit code", events[len(events)-2].Details["exit_code"], "7")
		}
	}
}

func TestAnUnreadableRecordCausesNoSecondProcess(t *testing.T) {
	r := newRig(t)
	const text = "echo $$; exec sleep 600"
	kept, dropped := alloc("service", script("t", text)), alloc("service", script("t", text))
	r.assign(kept, dropped)
	pidOf := func(a model.AssignedAlloc) (pid string) {
		assert.Eventually(t, "output", func() bool { pid = r.stdout(a, "t", false); return pid != "" })
		return strings.TrimSpace(pid)
	}
	keptPID, droppedPID := pidOf(kept), pidOf(dropped)
	assert.NoError(t, r.Close())

	db, err := bbolt.Open(filepath.Join(r.settings.Client.StateDir, databaseName), 0o600, nil)
	assert.NoError(t, err)
	for _, a := range []model.AssignedAlloc{kept, dropped} {
		assert.NoError(t, db.Update(func(tx *bbolt.Tx) error {
			return tx.Bucket([]byte("allocs")).Put([]byte(a.Alloc.ID.String()), []byte("garbage"))
		}))
	}
	assert.NoError(t, db.Close())

	r.open()
	assert.NoError(t, r.Assign(model.Assignment{Complete: true, Allocs: []model.AssignedAlloc{kept}}))
	r.await(kept, model.AllocRunning)
	if _, err := os.Stat("/proc/" + droppedPID); err == nil {
		t.Error("a task that the servers do not know still runs")
	}
	r.run(stopped(kept), model.AllocComplete)
	assert.Equal(t, "processes", r.stdout(kept, "t", false), keptPID+"\n")
}

func TestAnUnknownAllocationLosesItsNamespaceAndMounts(t *testing.T) {
	if os.Geteuid() != 0 {
		assert.Need(t, "root", os.ErrPermission)
	}
	r := newRig(t)
	a := alloc("service", mock("t", forever))
	a.Job.TaskGroups[0].Networks = []*model.Network{{Mode: model.NetworkModeNone}}
	r.run(a, model.AllocRunning)
	mounts := func() int {
		table, err := os.ReadFile("/proc/self/mounts")
		assert.NoError(t, err)
		return strings.Count(string(table), a.Alloc.ID.String())
	}
	if mounts() < 2 {
		t.Fatal("the namespace and secrets/ are not both mounted")
	}
	assert.NoError(t, r.Close())
	assert.NoError(t, os.Remove(filepath.Join(r.settings.Client.StateDir, databaseName)))

	r.open()
	assert.NoError(t, r.Assign(model.Assignment{Complete: true}))
	assert.Equal(t, "mounts", mounts(), 0)
	assert.Equal(t, "folders", len(r.host.Traces()), 0)
}

func TestATaskFindsItsEnvironmentAndPayload(t *testing.T) {
	t.Setenv("VAULT_TOKEN", "denied")
	t.Setenv("INHERITED", "yes")
	r := newRig(t)
	a := alloc("batch", script("t", "echo $PLACE $INHERITED $VAULT_TOKEN $(cat $NOMAD_TASK_DIR/in/put) ${NOMAD_ALLOC_INDEX}", func(task *model.Task) {
		task.Env = map[string]string{"PLACE": "${node.datacenter}"}
		task.DispatchPayload = &model.DispatchPayload{File: "in/put"}
	}))
	a.Job.Payload = []byte("payload")
	r.assign(a)
	assert.Equal(t, "output", r.stdout(a, "t", true), "dc1 yes payload 0\n")
}
