//go:build linux

package volumes

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func mockJob(kind, role string, flags ...string) string {
	return job(kind, "plugin", h.Block(`task "t"`, `driver = "exec"`, small,
		h.Block("config", `command = "/bin/mock-driver"`, fmt.Sprintf(`args = ["%s"]`, strings.Join(append(flags, "-v=3"), `", "`))),
		h.Block("csi_plugin", `id = "mock"`, fmt.Sprintf("type = %q", role))))
}

// mock is the mock driver, which logs each call. It starts with the volumes 1, 2 and 3.
type mock struct {
	*h.Cluster
	alloc string
}

func startMock(t *testing.T, flags ...string) mock {
	t.Helper()
	t.Parallel()
	c := h.StartWithNode(t, h.CSIConfig(t))
	m := mock{c, launch(t, c, mockJob("system", "monolith", flags...), "running", 1)[0].ID}
	m.awaitHealth(t, "1/1 1/1")
	return m
}

func (m mock) awaitHealth(t *testing.T, want string) {
	t.Helper()
	h.Await(t, "healthy and expected controllers and nodes", want, func() string {
		p, _, err := m.API.CSIPlugins().Info("mock", nil)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%d/%d %d/%d", p.ControllersHealthy, p.ControllersExpected, p.NodesHealthy, p.NodesExpected)
	})
}

var volumeCall = regexp.MustCompile(`"Method":"/csi.v1.\w+/(\w+)Volume"`)

func (m mock) log(t *testing.T) string { return h.LogOf(t, m.Cluster, m.alloc, "stderr") }

// awaitCalls compares every call that concerned a volume, so one too many fails it too.
func (m mock) awaitCalls(t *testing.T, want string) {
	t.Helper()
	h.Await(t, "calls", want, func() string {
		var calls []string
		for _, match := range volumeCall.FindAllStringSubmatch(m.log(t), -1) {
			calls = append(calls, match[1])
		}
		return strings.Join(calls, " ")
	})
}

func (m mock) awaitWriters(t *testing.T, id string, allocs ...string) {
	t.Helper()
	h.Await(t, "writers of "+id, strings.Join(allocs, " "), func() string {
		v, _, err := m.API.CSIVolumes().Info(id, nil)
		h.Must(t, err)
		var writers []string
		for alloc := range v.WriteAllocs {
			writers = append(writers, alloc)
		}
		return strings.Join(writers, " ")
	})
}

const writable = `capability { access_mode = "single-node-writer", attachment_mode = "file-system" }`

// apply runs volume create or volume register on a file.
func (m mock) apply(t *testing.T, wantCode int, verb, id string, settings ...string) string {
	t.Helper()
	text := fmt.Sprintf("id = %q\ntype = \"csi\"\nplugin_id = \"mock\"\n%s\n", id, strings.Join(settings, "\n"))
	return h.CLI(t, m.Cluster, wantCode, "volume", verb, h.WriteFile(t, "volume.hcl", text))
}

var writing = task("echo hello > /data/file && cat /data/file; exec sleep 3600")

func TestDroverTakesAVolumeOfTheMockDriverThereAndBack(t *testing.T) {
	for name, variant := range map[string]struct{ flag, up, down string }{
		"with attach":    {"-disable-attach=false", "ControllerPublish NodeStage NodePublish", "NodeUnpublish NodeUnstage ControllerUnpublish"},
		"without attach": {"-disable-attach", "NodeStage NodePublish", "NodeUnpublish NodeUnstage"},
	} {
		t.Run(name, func(t *testing.T) {
			m := startMock(t, variant.flag)
			c := m.Cluster
			h.Mentions(t, h.CLI(t, c, 0, "plugin", "status"), "mock", "io.kubernetes.storage.mock", "1/1")
			status := h.CLI(t, c, 0, "plugin", "status", "-verbose", "mo")
			h.Mentions(t, status, "0.3.0", "CREATE_DELETE_VOLUME", "STAGE_UNSTAGE_VOLUME", m.alloc)
			h.Equal(t, "attaches", strings.Contains(status, "CONTROLLER_ATTACH_DETACH"), name == "with attach")

			h.Mentions(t, m.apply(t, 0, "create", "db", writable, `capacity_min = "1GiB"`), "Created external volume 4 with ID db")
			first := launch(t, c, job("service", "db", claim("db"), writing), "running", 1)[0]
			waitOutput(t, c, first, "hello\n")
			calls := "Create " + variant.up
			m.awaitCalls(t, calls)
			h.Mentions(t, h.CLI(t, c, 0, "volume", "status", "db"), "single-node-writer", "1.0 GiB", first.ID[:8])
			h.Mentions(t, h.CLI(t, c, 0, "alloc", "status", first.ID), "CSI Volumes:", "/data")
			h.Mentions(t, h.CLI(t, c, 0, "node", "status", "-verbose", first.NodeID), "CSI Controllers = mock", "CSI Drivers     = mock", "CSI Volumes", "single-node-writer")
			h.Mentions(t, h.CLI(t, c, 0, "volume", "status", "-node", first.NodeID[:8]), "single-node-writer")
			onNode, err := c.API.Nodes().CSIVolumes(first.NodeID, nil)
			h.Must(t, err)
			h.Equal(t, "writers on the node", onNode[0].CurrentWriters, 1)
			h.Mentions(t, h.CLI(t, c, 1, "volume", "delete", "db"), "volume in use", "409")
			h.Mentions(t, h.CLI(t, c, 1, "volume", "detach", "db", first.NodeID[:8]), "volume in use", "stop it first")
			h.Mentions(t, h.CLI(t, c, 1, "volume", "deregister", "-force", "db"), "volume in use")

			// A new agent calls nothing for what is mounted, and yet can unmount it.
			c.Nodes[0].Kill()
			c.Nodes[0].Start()
			h.CLI(t, c, 0, "alloc", "stop", "-detach", first.ID)
			c.WaitAllocs("db", "complete", 1)
			second := c.WaitAllocs("db", "running", 1)[0]
			calls += " " + variant.down + " " + variant.up
			m.awaitCalls(t, calls)
			m.awaitWriters(t, "db", second.ID)
			h.Equal(t, "the wait is logged as an error", regexp.MustCompile(`ERROR.*has yet to release`).MatchString(c.Log()), false)

			stop(t, c, "db")
			m.awaitWriters(t, "db")
			h.CLI(t, c, 0, "volume", "delete", "db")
			m.awaitCalls(t, calls+" "+variant.down+" Delete")
			h.Mentions(t, h.CLI(t, c, 0, "volume", "status", "-type", "csi"), "No CSI volumes")
			stop(t, c, "plugin")
			h.Await(t, "the plugin is listed", false, func() bool { return strings.Contains(h.CLI(t, c, 0, "plugin", "status"), "mock") })
		})
	}
}

func TestDroverManagesTheMockDriversVolumes(t *testing.T) {
	m := startMock(t, "-node-expand-required", "-enable-topology")
	c := m.Cluster

	c.Case("secrets and mount flags reach the plugin alone", func(t *testing.T) {
		created := m.apply(t, 0, "create", "db", writable, `capacity_min = "1GiB"`, `secrets { key = "sesame" }`,
			`mount_options { fs_type = "ext4", mount_flags = ["password=hunter2"] }`)
		launch(t, c, job("service", "db", claim("db"), writing), "running", 1)
		all := []string{created, h.CLI(t, c, 0, "volume", "status", "db")}
		for _, path := range []string{"/v1/volume/csi/db", "/v1/volumes?type=csi", "/v1/plugin/csi/mock", "/v1/job/db/allocations"} {
			_, reply := h.Request(t, c, http.MethodGet, path, "")
			all = append(all, reply)
		}
		replies := strings.Join(all, "\n")
		h.Mentions(t, replies, "ext4", "[REDACTED]")
		h.Equal(t, "leaks", regexp.MustCompile("sesame|hunter2").FindString(replies+c.Log()+c.Nodes[0].Log()), "")
		h.Eventually(t, func() error {
			return h.Differs("published with both", regexp.MustCompile(`NodePublishVolume.*hunter2.*sesame`).MatchString(m.log(t)), true)
		})
	})

	c.Case("search finds the volume and its plugin", func(t *testing.T) {
		for path, want := range map[string]string{"/v1/search": `"volumes":["db"]`, "/v1/search/fuzzy": `"volumes":[{"ID":"db"}]`} {
			_, reply := h.Request(t, c, http.MethodPut, path, `{"Prefix": "d", "Text": "db", "Context": "volumes"}`)
			h.Mentions(t, reply, want)
		}
		for filter, want := range map[string]int{`MountOptions.FSType == "ext4"`: 1, `"key" in Secrets`: 0} {
			found, _, err := c.API.CSIVolumes().List(&api.QueryOptions{Filter: filter})
			h.Must(t, err)
			h.Equal(t, filter, len(found), want)
		}
		h.Mentions(t, h.CLI(t, c, 0, "search", "-context", "plugins", "ock"), "mock")
		h.Mentions(t, h.CLI(t, c, 0, "status", "mock"), "io.kubernetes.storage.mock")
	})

	c.Case("events tell of both, without secrets", func(t *testing.T) {
		m.apply(t, 0, "register", "brief", writable, `external_id = "3"`)
		h.CLI(t, c, 0, "volume", "deregister", "brief")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		stream, err := c.API.EventStream().Stream(ctx, map[api.Topic][]string{"CSIVolume": {"mock"}, "CSIPlugin": {"mock"}}, 1, nil)
		h.Must(t, err)
		var told strings.Builder
		for line := range stream {
			h.Must(t, line.Err)
			for _, e := range line.Events {
				payload, err := json.Marshal(e.Payload)
				h.Must(t, err)
				fmt.Fprintln(&told, e.Topic, e.Type, e.Key, string(payload))
			}
			if strings.Contains(told.String(), "CSIVolumeDeregistered") {
				break
			}
		}
		h.Mentions(t, told.String(), "CSIPlugin JobRegistered mock", `"NodesHealthy":1`, "CSIVolumeRegistered db", "CSIVolumeClaim db", "CSIVolumeDeregistered brief", "[REDACTED]")
		h.Equal(t, "leaks", regexp.MustCompile("sesame|hunter2").FindString(told.String()), "")
	})

	c.Case("what a client has read can be written back, to expand the volume in use", func(t *testing.T) {
		v, _, err := c.API.CSIVolumes().Info("db", nil)
		h.Must(t, err)
		v.RequestedCapacityMin = 2 << 30
		created, _, err := c.API.CSIVolumes().Create(v, nil)
		h.Must(t, err)
		h.Equal(t, "capacity", created[0].Capacity, 2<<30)
		m.awaitCalls(t, "Create ControllerPublish NodeStage NodePublish ControllerExpand NodeExpand")
		h.Equal(t, "expanded with both", regexp.MustCompile(`ControllerExpandVolume.*sesame.*hunter2`).MatchString(m.log(t)), true)
		h.Mentions(t, m.apply(t, 1, "create", "db", writable, `capacity_max = "1GiB"`), "cannot shrink")
		h.Mentions(t, m.apply(t, 1, "register", "db", writable, `external_id = "1"`), "external ID cannot be updated")
		h.Mentions(t, m.apply(t, 1, "register", "db", writable), "mount options while volume is in use")
	})

	c.Case("snapshots are taken, restored, listed and deleted", func(t *testing.T) {
		made := h.Decode[api.CSISnapshot](t, h.CLI(t, c, 0, "volume", "snapshot", "create", "-json", "-secret", "other=x", "-parameter", "a=b", "db", "nightly"))
		h.Equal(t, "source and secrets", []any{made.ExternalSourceVolumeID, len(made.Secrets)}, []any{"4", 0})
		h.Mentions(t, m.apply(t, 0, "create", "copy", writable, fmt.Sprintf("snapshot_id = %q", made.ID)), "with ID copy")
		listed := func() bool {
			all := h.Decode[[]api.CSISnapshot](t, h.CLI(t, c, 0, "volume", "snapshot", "list", "-plugin", "mock", "-json"))
			return slices.ContainsFunc(all, func(s api.CSISnapshot) bool { return s.ID == made.ID })
		}
		h.Equal(t, "listed", listed(), true)
		h.Mentions(t, h.CLI(t, c, 0, "volume", "snapshot", "list", "-per-page", "1"), "-page-token")
		h.CLI(t, c, 0, "volume", "snapshot", "delete", "-secret", "other=x", "mock", made.ID)
		h.Equal(t, "listed", listed(), false)
	})

	c.Case("the provider's volumes come in pages", func(t *testing.T) {
		var ids []string
		for query := (api.QueryOptions{PerPage: 2}); len(ids) == 0 || query.NextToken != ""; {
			page, _, err := c.API.CSIVolumes().ListExternal("mock", &query)
			h.Must(t, err)
			for _, v := range page.Volumes {
				ids = append(ids, v.ExternalID)
			}
			query.NextToken = page.NextToken
		}
		h.Equal(t, "volumes", slices.Sorted(slices.Values(ids)), []string{"1", "2", "3", "4", "5"})
		h.Mentions(t, h.CLI(t, c, 0, "volume", "status", "-type", "csi", "-verbose"), "copy", "100 GiB")
	})

	c.Case("a mistake is a 4xx that names its cause", func(t *testing.T) {
		body := func(fields string) string {
			return `{"Volumes": [{"ID": "x", "PluginID": "mock", "AccessMode": "single-node-writer", "AttachmentMode": "file-system", ` + fields + `}]}`
		}
		for _, bad := range []struct{ method, path, body, want string }{
			{"PUT", "/v1/volume/csi/x", `{}`, "400 missing volume definition"},
			{"PUT", "/v1/volume/csi/x", `{"Volumes": [{"ID": "x", "PluginID": "mock"}]}`, "400 .*at least one capability"},
			{"PUT", "/v1/volume/csi/y", body(`"Name": "x"`), "400 .*same ID"},
			{"PUT", "/v1/volume/csi/x", body(`"PluginID": "mack"`), "400 no CSI plugin named: mack"},
			{"PUT", "/v1/volume/csi/x", body(`"Namespace": "none"`), "400 .*nonexistent namespace"},
			{"PUT", "/v1/volume/csi/x", body(`"ExternalID": "99"`), "404 .*NotFound"},
			{"PUT", "/v1/volume/csi/x", body(`"Context": {"k": "` + strings.Repeat("v", 5000) + `"}`), "400 .*CSI allows 4096"},
			{"PUT", "/v1/volume/csi/x/create", body(`"Name": "copy"`), "409 .*another ID"},
			{"PUT", "/v1/volume/csi/x/create", body(`"Name": "a\u0007"`), "400 .*no control characters"},
			{"PUT", "/v1/volumes/snapshot", `{"Snapshots": [{"SourceVolumeID": "db", "Name": "a\u0007"}]}`, "400 .*no control characters"},
			{"DELETE", "/v1/volume/csi/x/delete", "", "404 volume not found"},
			{"DELETE", "/v1/volume/csi/db/detach", "", "400 detach requires node ID"},
			{"GET", "/v1/volumes/external?plugin_id=mock&next_token=999", "", "400 .*next_token"},
			{"GET", "/v1/volumes/snapshot", "", "400 missing plugin ID"},
			{"GET", "/v1/plugin/csi/mack", "", "404 plugin not found"},
			{"PUT", "/v1/client/csi", "{}", "403 "},
		} {
			if status, reply := h.Request(t, c, bad.method, bad.path, bad.body); !regexp.MustCompile("^" + bad.want).MatchString(fmt.Sprint(status, " ", reply)) {
				t.Errorf("%s %s: got %d %s, want %s", bad.method, bad.path, status, reply, bad.want)
			}
		}
	})

	c.Case("topology decides placement", func(t *testing.T) {
		m.apply(t, 0, "register", "far", writable, `external_id = "1"`, `topology_request { required { topology { segments { zone = "b" } } } }`)
		unplaced(t, c, job("service", "far", claim("far"), writing))
		out, _ := c.CLI("job", "explain", "far")
		h.Mentions(t, out, "csi volume far", "zone=b", "some-mock-node")
		stop(t, c, "far")
		h.CLI(t, c, 0, "volume", "deregister", "far")
	})

	c.Case("a registration gives the volume's place, size and whole context", func(t *testing.T) {
		v := csiVolume("told")
		v.PluginID, v.ExternalID, v.Capacity = "mock", "1", 500
		v.Topologies = []*api.CSITopology{{Segments: map[string]string{"zone": "b"}}}
		for _, v.Context = range []map[string]string{{"a": "1", "b": "2"}, {"a": "3"}, nil} {
			_, err := c.API.CSIVolumes().Register(v, nil)
			h.Must(t, err)
		}
		got, _, err := c.API.CSIVolumes().Info("told", nil)
		h.Must(t, err)
		h.Equal(t, "stored", []any{got.Capacity, got.Topologies, got.Context}, []any{v.Capacity, v.Topologies, map[string]string{"a": "3"}})
		unplaced(t, c, job("service", "told", claim("told"), writing))
		stop(t, c, "told")
		h.CLI(t, c, 0, "volume", "deregister", "told")
	})

	c.Case("a preference that the required places rule out is not sent", func(t *testing.T) {
		const places = `topology_request {
		  required { topology { segments { zone = "here" } } }
		  preferred { topology { segments { zone = "elsewhere" } } }
		}`
		h.Mentions(t, m.apply(t, 0, "create", "picky", writable, places), "not among the required")
		h.Await(t, "sent", true, func() bool { return strings.Contains(m.log(t), `"zone":"here"`) })
		h.Equal(t, "sent", strings.Contains(m.log(t), "elsewhere"), false)
	})

	c.Case("a volume in the older form gives its modes to a job that names none", func(t *testing.T) {
		modeless := job("service", "old", h.Block(`volume "v"`, `type = "csi"`, `source = "old"`), writing)
		h.Mentions(t, h.CLI(t, c, 1, "job", "run", h.WriteFile(t, "old.hcl", modeless)), "CSI volumes must have an access mode")
		m.apply(t, 0, "register", "old", `external_id = "2"`, `access_mode = "single-node-writer"`, `attachment_mode = "file-system"`)
		m.awaitWriters(t, "old", launch(t, c, modeless, "running", 1)[0].ID)
	})

	c.Case("a node with all the volumes that it may have takes another once one is released", func(t *testing.T) {
		unplaced(t, c, job("service", "third", claim("copy"), writing))
		out, _ := c.CLI("job", "explain", "third")
		h.Mentions(t, out, "csi volume copy", "at most 2 volumes")
		stop(t, c, "old")
		c.WaitAllocs("third", "running", 1)
	})

	c.Case("a drain stops the plugin last", func(t *testing.T) {
		h.CLI(t, c, 0, "node", "drain", "-enable", "-yes", c.Nodes[0].NodeID)
		c.WaitAllocs("plugin", "complete", 1)
		m.awaitWriters(t, "db")
		m.awaitWriters(t, "copy")
		h.Equal(t, "detachments", strings.Count(m.log(t), "ControllerUnpublishVolume"), 3)
	})
}

func TestDroverReleasesAVolumeOnceItsPluginIsBack(t *testing.T) {
	m := startMock(t)
	c := m.Cluster
	m.apply(t, 0, "register", "db", writable, `external_id = "1"`)
	strand := func() *api.AllocationListStub {
		user := launch(t, c, job("service", "db", claim("db"), writing), "running", 1)[0]
		stop(t, c, "plugin")
		m.awaitHealth(t, "0/0 0/0")
		stop(t, c, "db")
		m.awaitWriters(t, "db", user.ID)
		return user
	}
	user := strand()
	h.Mentions(t, h.CLI(t, c, 1, "volume", "deregister", "db"), "has yet to be released")
	h.Mentions(t, h.CLI(t, c, 1, "volume", "detach", "db", user.NodeID), "no healthy controller")
	m.alloc = launch(t, c, mockJob("system", "monolith"), "running", 1)[0].ID
	m.awaitWriters(t, "db")
	h.Await(t, "unstaged and detached", true, func() bool {
		return strings.Contains(m.log(t), "NodeUnstageVolume") && strings.Contains(m.log(t), "ControllerUnpublishVolume")
	})
	h.Mentions(t, h.CLI(t, c, 0, "volume", "detach", "db", user.NodeID), "is detached")

	// A plugin is collected only when nothing refers to it.
	strand()
	h.CLI(t, c, 0, "system", "gc")
	m.awaitHealth(t, "0/0 0/0")
	h.CLI(t, c, 0, "volume", "deregister", "-force", "db")
	h.CLI(t, c, 0, "system", "gc")
	h.Mentions(t, h.CLI(t, c, 0, "plugin", "status"), "No CSI plugins")
}

func TestDroverFailsAPluginThatNeverAnswers(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	alloc := launch(t, c, job("service", "mute", h.Block(`task "t"`, `driver = "mock_driver"`, `config { run_for = "1h" }`, small,
		h.Block("csi_plugin", `id = "mute"`, `type = "node"`, `health_timeout = "300ms"`))), "failed", 1)[0]
	h.Mentions(t, h.CLI(t, c, 0, "alloc", "status", alloc.ID), "CSI plugin failed probe", "opened no socket")
	h.Eventually(t, func() error {
		return h.Differs("listed", regexp.MustCompile(`mute .*0/0 +0/[01]`).MatchString(h.CLI(t, c, 0, "plugin", "status")), true)
	})
}

func TestDroverRunsTheCSIExample(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t, h.CSIConfig(t))
	example := func(name string) string { return h.Example(t, "csi", name) }
	h.CLI(t, c, 0, "job", "run", "-detach", example("plugin.nomad.hcl"))
	mock{Cluster: c}.awaitHealth(t, "1/1 1/1")
	h.CLI(t, c, 0, "volume", "create", example("volume.hcl"))
	h.CLI(t, c, 0, "job", "run", "-detach", example("db.nomad.hcl"))
	c.WaitAllocs("db", "running", 1)

	for _, flags := range [][]string{{"-json=false"}, {"-json"}} {
		file := filepath.Join(h.TempDir(t), "volume")
		h.CLI(t, c, 0, slices.Concat([]string{"volume", "init"}, flags, []string{file})...)
		text, err := os.ReadFile(file)
		h.Must(t, err)
		own := strings.NewReplacer("my-plugin", "mock", `"db"`, `"init"`).Replace(string(text))
		h.Mentions(t, h.CLI(t, c, 0, "volume", "create", h.WriteFile(t, "volume", own)), "with ID init")
	}
}
