package scheduler

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"

	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

const singleWriter = `access_mode = "single-node-single-writer"`

func hostVolume(source string, settings ...string) string {
	return block(`volume "v"`, append(settings, fmt.Sprintf("source = %q", source))...)
}

// addVolume gives a node a dynamic volume with those access modes, or with none one from its config.
func (w *world) addVolume(node, name string, modes ...string) {
	w.note("add volume %s to %s: %v", name, node, modes)
	volume := &model.HostVolume{Namespace: model.DefaultNamespace, Name: name, NodeID: w.node(node).ID, State: model.HostVolumePending}
	for _, mode := range modes {
		volume.RequestedCapabilities = append(volume.RequestedCapabilities, &model.VolumeCapability{AttachmentMode: model.AttachFileSystem, AccessMode: mode})
	}
	if modes != nil {
		volume.ID = model.NewID[model.HostVolumeID]()
		w.write(func(tx *state.Tx) { state.HostVolumes.Put(tx, volume) })
	}
	w.editNode(node, func(n *model.Node) {
		volumes := map[string]model.NodeVolume{name: {Path: "/srv/" + name, ID: volume.ID}}
		maps.Copy(volumes, n.HostVolumes)
		n.HostVolumes = volumes
	})
}

func TestEachAllocationFindsItsOwnVolumeAsThoseAppear(t *testing.T) {
	w := worldOf(t, 3)
	w.addVolume("n3", "shard[1]")
	w.submit("app", group("g", 4, task(0), hostVolume("shard", "per_alloc = true")))
	w.expect("g[1]@0/n3")
	w.addVolume("n1", "shard[3]", model.AccessWriter)
	w.expect("g[1]@0/n3 g[3]@0/n1")
	w.addVolume("n3", "shard[0]")
	w.addVolume("n2", "shard[2]")
	w.expect("g[0]@0/n3 g[1]@0/n3 g[2]@0/n2 g[3]@0/n1")
}

func TestASingleWriterVolumeIsGivenOnceEvenWithinAPass(t *testing.T) {
	w := worldOf(t, 2)
	w.addVolume("n1", "db", model.AccessSingleWriter, model.AccessWriter, model.AccessReaderOnly)
	w.submit("app", group("g", 2, task(0), hostVolume("db", singleWriter)))
	w.submit("shared", group("s", 1, task(0), hostVolume("db")))
	w.submit("zreader", group("r", 1, task(0), hostVolume("db", "read_only = true")))
	w.expect("g[0]@0/n1 r[0]@0/n1")
	w.addVolume("n2", "db", model.AccessSingleWriter)
	w.expect("g[0]@0/n1 g[1]@0/n2 r[0]@0/n1")

	// The volume is free when its writer has ended, and not when it has been told to.
	w.submit("app", group("g", 0, task(0), hostVolume("db", singleWriter)))
	w.expect("r[0]@0/n1")
	w.run(model.Healthy)
	w.expect("r[0]@0/n1 s[0]@0/n1")
}

func TestANewVersionTakesOverASingleWriterVolumeAndAwaitsTheOld(t *testing.T) {
	w := worldOf(t, 1)
	w.addVolume("n1", "db", model.AccessSingleWriter)
	w.submit("app", group("g", 1, task(0), hostVolume("db", singleWriter)))
	w.run(model.Healthy)
	for release, name := range []string{"g", "renamed"} {
		old := w.live()[0]
		w.submit("app", group(name, 1, task(release+1), hostVolume("db", singleWriter)))
		w.expect(fmt.Sprintf("%s[0]@%d", name, release+1))
		if await := w.live()[0].Ties().Await; !slices.Equal(await, []model.AllocID{old.ID}) {
			t.Errorf("%s awaits %v, want %s", name, await, old.ID)
		}
		w.run(model.Healthy)
	}
}

func TestStickyAllocationsReturnToTheirOwnVolumesUntilTheClaimGoes(t *testing.T) {
	w := worldOf(t, 3)
	sticky := hostVolume("db", "sticky = true")
	w.addVolume("n2", "db", model.AccessWriter)
	w.submit("app", group("g", 1, task(0), sticky))
	w.addVolume("n1", "db", model.AccessWriter)
	w.submit("app", group("g", 2, task(0), sticky))
	w.run(model.Healthy)
	w.addVolume("n3", "db", model.AccessWriter)
	w.submit("app", group("g", 2, task(1), sticky))
	w.run(model.Healthy)
	w.expect("g[0]@2/n2 g[1]@2/n1")

	w.silence("n2")
	w.run(model.Healthy)
	w.expect("g[1]@2/n1")
	for _, claim := range slices.Collect(state.VolumeClaims.All(w.root)) {
		if claim.NodeID == w.node("n2").ID {
			w.write(func(tx *state.Tx) { tx.ReleaseVolumeClaim(claim) })
		}
	}
	w.run(model.Healthy)
	w.expect("g[0]@2/n3 g[1]@2/n1")
	w.write(func(tx *state.Tx) { tx.PurgeJob(key("app")) })
	if left := state.VolumeClaims.Len(w.root); left != 0 {
		t.Errorf("%d claims outlive the job", left)
	}
}

func TestASystemJobRunsWhereItsVolumeIs(t *testing.T) {
	w := worldOf(t, 2)
	w.addVolume("n2", "logs")
	w.submit("app", `type = "system"`, group("g", 1, task(0), hostVolume("logs")))
	w.expect("g[0]@0/n2")
	w.addVolume("n1", "logs", model.AccessWriter)
	w.expect("g[0]@0/n1 g[0]@0/n2")
}

func TestAStickyVolumeKeepsASystemJobFromNoNode(t *testing.T) {
	w := worldOf(t, 2)
	w.addVolume("n1", "logs", model.AccessWriter)
	w.addVolume("n2", "logs", model.AccessWriter)
	w.submit("app", `type = "system"`, group("g", 1, task(0), hostVolume("logs", "sticky = true")))
	w.submit("once", `type = "sysbatch"`, group("o", 1, task(0), hostVolume("logs", "sticky = true")))
	w.expect("g[0]@0/n1 g[0]@0/n2 o[0]@0/n1 o[0]@0/n2")
}

func TestPreemptionLooksOnlyAtNodesThatServeTheVolume(t *testing.T) {
	w := worldOf(t, 2)
	w.configure(model.SchedulerConfig{PreemptionConfig: model.PreemptionConfig{ServiceSchedulerEnabled: true}})
	w.submit("filler", "priority = 10", group("f", 2, task(0, "memory = 3900")))
	w.addVolume("n1", "db", model.AccessReaderOnly)
	w.addVolume("n2", "db", model.AccessWriter)
	w.submit("app", group("g", 1, task(0), hostVolume("db")))
	if first := w.live()[0]; first.Group != "g" || first.NodeName != "n2" {
		t.Errorf("%s is on %s, want app on n2", first.Name(), first.NodeName)
	}
}

func TestAPlanSaysWhatIsWrongWithAVolume(t *testing.T) {
	w := worldOf(t, 1)
	w.addVolume("n1", "database", model.AccessSingleWriter)
	w.addVolume("n1", "shard[0]")
	w.submit("holder", group("g", 1, task(0), hostVolume("database", singleWriter)))
	for want, job := range map[string][]string{
		`host volume databse: no node has a volume of that name; the nearest that exists is "database"`: {group("g", 1, task(0), hostVolume("databse"))},
		`host volume shard[1]: they have no volume of that name`:                                        {group("g", 2, task(0), hostVolume("shard", "per_alloc = true"))},
		`it has no capability with access_mode = "single-node-writer"`:                                  {group("g", 1, task(0), hostVolume("database"))},
		`in use by allocation ` + w.live()[0].ID.Short() + ` of job "holder"`:                           {group("g", 1, task(0), hostVolume("database", singleWriter))},
		`it belongs to another namespace`:                                                               {`namespace = "other"`, group("g", 1, task(0), hostVolume("database", singleWriter))},
	} {
		failure := w.bench().Plan(w.parse("app", job...)).Failures["g"]
		if failure == nil {
			t.Fatalf("it fits, want %s", want)
		}
		step := failure.Explanation.Funnel[0]
		if got := step.Rule + ": " + step.Detail; !strings.Contains(got, want) || failure.ConstraintFiltered[noHostVolume] != 1 {
			t.Errorf("got %s and %v, want %s", got, failure.ConstraintFiltered, want)
		}
	}
}

// The world audits every state for a second writer.
func TestNoHistoryGivesAVolumeASecondWriterOrLeavesItIdle(t *testing.T) {
	for seed := range uint64(10) {
		cryptotest.SetGlobalRandom(t, seed)
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t)
		for _, node := range []string{"n1", "n2"} {
			w.addNode(node)
			w.addVolume(node, "db", model.AccessSingleWriter, model.AccessWriter, model.AccessReaderOnly)
		}
		for range 25 {
			mode := []string{singleWriter, singleWriter, "", "read_only = true"}[random.IntN(4)]
			w.submit(fmt.Sprint("job", random.IntN(3)), group([]string{"a", "b"}[random.IntN(2)], random.IntN(3), task(random.IntN(2)), hostVolume("db", mode)))
			if random.IntN(2) == 0 {
				w.step(model.Healthy)
			}
		}
		w.run(model.Healthy)
		// Whatever could be placed has been, so no wake-up was missed.
		for job := range state.Jobs.All(w.root) {
			w.checkSecondPass(job.Key(), nil)
		}
	}
}
