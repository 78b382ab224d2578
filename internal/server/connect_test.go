package server_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	consulapi "github.com/hashicorp/consul/api"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/consensus"
	"github.com/drover-project/drover/internal/consul"
	"github.com/drover-project/drover/internal/consul/consultest"
	"github.com/drover-project/drover/internal/jobspec"
	"github.com/drover-project/drover/internal/link/linktest"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/server"
	"github.com/drover-project/drover/internal/sim"
	"github.com/drover-project/drover/internal/state"
)

// meshRig is one server, one hollow node and a fake Consul.
type meshRig struct {
	*server.Server
	t       *testing.T
	fake    *consultest.Server
	mesh    consultest.Mesh
	network *linktest.Network
	disk    *consensus.Memory
	node    model.NodeID
	// holdReports, while it is locked, keeps the node from saying what has become of its allocations.
	holdReports          sync.Mutex
	stopServer, stopNode func()
}

const meshProxy = "connect-proxy-api"

func newMeshRig(t *testing.T) *meshRig {
	t.Parallel()
	r := &meshRig{t: t, network: linktest.NewNetwork(), disk: consensus.NewMemory()}
	r.fake = consultest.New(t, r.mesh.Routes)
	r.startServer()
	client := clientOf(r.network, "n")
	node := sim.NewNode(sim.Spec{
		Name: "n", Datacenter: "dc1", CPU: 9000, MemoryMB: 9000, DiskMB: 9000,
		Attributes: map[string]string{"consul.version": "1.20.0", "consul.grpc": "8502"},
	}, func(report model.AllocReport) {
		r.holdReports.Lock()
		defer r.holdReports.Unlock()
		client.Report(report)
	})
	r.node, r.stopNode = node.Identity().ID, background(r.t, func(ctx context.Context) { client.Run(ctx, bridged{node}) })
	return r
}

type bridged struct{ *sim.Node }

func (b bridged) Fingerprint() model.Fingerprint {
	f := b.Node.Fingerprint()
	f.NetworkModes = []string{model.NetworkModeBridge}
	return f
}

func (r *meshRig) startServer() {
	cfg := config.Default()
	cfg.Consul = *r.fake.Settings()
	cfg.Consul.Token, cfg.Server.MinHeartbeatTTL, cfg.Server.HeartbeatGrace = "servers", time.Second, 2*time.Second
	client, err := consul.NewClient(&cfg.Consul)
	assert.NoError(r.t, err)
	r.Server, r.stopServer = startAlone(r.t, r.network, server.Options{Config: cfg, Memory: r.disk, Consul: client})
}

// job is in Consul's namespace "shop", and has a task that does not use Connect.
func (r *meshRig) job(connect string) *model.Job {
	job, err := jobspec.Parse(jobspec.Source{Name: "api", Text: []byte(`job "api" {
	  update { auto_revert = true }
	  group "g" {
	    consul { namespace = "shop" }
	    network { mode = "bridge" }
	    task "app" { driver = "mock_driver" }
	    service {
	      name = "api"
	      port = 80
	      connect {
	        sidecar_task { driver = "mock_driver" }
	        ` + connect + "\n}\n}\n}\n}")})
	assert.NoError(r.t, err)
	return job
}

func (r *meshRig) register(job *model.Job) {
	r.t.Helper()
	_, err := r.RegisterJob(r.t.Context(), server.RegisterRequest{Job: job})
	assert.NoError(r.t, err)
}

// issue runs a job with a sidecar, and gets its token as its node would.
func (r *meshRig) issue() (alloc *model.Allocation, secret string) {
	r.t.Helper()
	r.register(r.job("sidecar_service {}"))
	assert.Eventually(r.t, "an allocation", func() bool {
		for alloc = range state.Allocs.All(r.Store.Root()) {
			return alloc.Observed.Status == model.AllocRunning
		}
		return false
	})
	secret, err := r.IssueMeshToken(r.t.Context(), r.node, alloc.ID, meshProxy)
	assert.NoError(r.t, err)
	return alloc, secret
}

func (r *meshRig) stopJob(alloc *model.Allocation) {
	_, err := r.DeregisterJob(r.t.Context(), server.DeregisterRequest{Job: alloc.Job.Key()})
	assert.NoError(r.t, err)
}

func (r *meshRig) awaitNoTokens() {
	r.t.Helper()
	assert.Eventually(r.t, "the token and its record to go", func() bool { return len(r.mesh.Tokens()) == 0 && state.MeshTokens.Len(r.Store.Root()) == 0 })
	for _, request := range r.fake.Requests("/v1/acl/token") {
		if request.Path != "/v1/acl/tokens" && request.Namespace != "shop" {
			r.t.Errorf("%s %s was for namespace %q", request.Method, request.Path, request.Namespace)
		}
	}
}

func TestAMeshTokenIsMadeOnceAndOnlyItsAccessorIsStored(t *testing.T) {
	r := newMeshRig(t)
	alloc, secret := r.issue()
	again, err := r.IssueMeshToken(t.Context(), r.node, alloc.ID, meshProxy)
	assert.NoError(t, err)
	tokens, root := r.mesh.Tokens(), r.Store.Root()
	if len(tokens) != 1 || tokens[0].SecretID != secret || again != secret {
		t.Fatalf("two requests made %d tokens, and got %q and %q", len(tokens), secret, again)
	}
	token := tokens[0]
	if want := fmt.Sprintf("_nomad_si [%s] [%s] [%s]", state.Cluster.Get(root).ID, alloc.ID, meshProxy); token.Description != want {
		t.Errorf("it is described as %q, want %q", token.Description, want)
	}
	if token.Namespace != "shop" || len(token.ServiceIdentities) != 1 || token.ServiceIdentities[0].ServiceName != "api" || len(token.Policies) > 0 {
		t.Errorf("the token is %+v", token)
	}
	var snapshot bytes.Buffer
	assert.NoError(t, root.WriteSnapshot(&snapshot))
	if !bytes.Contains(snapshot.Bytes(), []byte(token.AccessorID)) || bytes.Contains(snapshot.Bytes(), []byte(secret)) {
		t.Error("the state must hold the accessor and not the secret")
	}
}

func TestAMeshTokenIsOnlyForALiveConnectTaskOfTheNodeThatAsks(t *testing.T) {
	r := newMeshRig(t)
	alloc, _ := r.issue()
	expect := func(what string, kind server.RefusalKind, node model.NodeID, id model.AllocID, task string) {
		t.Helper()
		if _, err := r.IssueMeshToken(t.Context(), node, id, task); !refusedAs(err, kind) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	client := clientOf(r.network, "other")
	other := sim.NewNode(sim.Spec{Name: "other", Datacenter: "dc1", CPU: 1, MemoryMB: 1}, client.Report)
	otherID := other.Identity().ID
	background(t, func(ctx context.Context) { client.Run(ctx, other) })
	assert.Eventually(t, "another node", func() bool { return state.Nodes.Get(r.Store.Root(), otherID) != nil })

	expect("another node", server.Forbidden, otherID, alloc.ID, meshProxy)
	expect("no such allocation", server.NotFound, r.node, model.NewID[model.AllocID](), meshProxy)
	expect("a task outside the mesh", server.Invalid, r.node, alloc.ID, "app")
	expect("no such task", server.Invalid, r.node, alloc.ID, "other")

	r.holdReports.Lock()
	r.stopJob(alloc)
	assert.Eventually(t, "the order to stop", func() bool { return !state.Allocs.Get(r.Store.Root(), alloc.ID).Live() })
	expect("an allocation that is to stop", server.Conflict, r.node, alloc.ID, meshProxy)
	kept := len(r.mesh.Tokens())
	r.holdReports.Unlock()
	if kept != 1 {
		t.Errorf("there are %d tokens while the proxy may still be draining, want its one", kept)
	}
	r.awaitNoTokens()
}

func TestAMeshTokenIsRevokedWhenItsNodeGoesDown(t *testing.T) {
	r := newMeshRig(t)
	r.issue()
	r.stopNode()
	r.awaitNoTokens()
}

func TestARevocationIsRetriedUntilConsulAgrees(t *testing.T) {
	r := newMeshRig(t)
	alloc, _ := r.issue()
	r.fake.Edit(func() { r.mesh.FailDeletes = true })
	r.stopJob(alloc)
	assert.Eventually(t, "a second attempt", func() bool {
		return len(slices.DeleteFunc(r.fake.Requests("/v1/acl/token/"), func(r consultest.Request) bool { return r.Method != http.MethodDelete })) > 1
	})
	r.fake.Edit(func() { r.mesh.FailDeletes = false })
	r.awaitNoTokens()
}

func TestANewLeaderFinishesARevocation(t *testing.T) {
	r := newMeshRig(t)
	alloc, _ := r.issue()
	r.fake.SetDown(true)
	if _, err := r.IssueMeshToken(t.Context(), r.node, alloc.ID, meshProxy); !errors.Is(err, server.ErrConsulUnavailable) {
		t.Errorf("a request during an outage got %v", err)
	}
	r.stopJob(alloc)
	assert.Eventually(t, "the allocation's end", func() bool { return state.Allocs.Get(r.Store.Root(), alloc.ID).Ended() })
	r.stopServer()
	r.fake.SetDown(false)
	r.startServer()
	r.awaitNoTokens()
}

func TestOnlyThisClustersOrphansAreSwept(t *testing.T) {
	r := newMeshRig(t)
	alloc, _ := r.issue()
	inUse, cluster := r.mesh.Tokens()[0].AccessorID, state.Cluster.Get(r.Store.Root()).ID
	r.stopServer()
	describe := func(cluster model.ClusterID) string { return fmt.Sprintf("_nomad_si [%s] [%s] [t]", cluster, alloc.ID) }
	for _, token := range []*consulapi.ACLToken{
		{AccessorID: "orphan", Description: describe(cluster)},
		{AccessorID: "orphan-elsewhere", Description: describe(cluster), Namespace: "bank"},
		{AccessorID: "x-foreign", Description: describe(model.NewID[model.ClusterID]())},
		{AccessorID: "x-operator", Description: "mine"},
	} {
		r.mesh.AddToken(token)
	}
	r.startServer()
	var left []string
	assert.Eventually(t, "the sweep", func() bool {
		left = nil
		for _, token := range r.mesh.Tokens() {
			left = append(left, token.AccessorID)
		}
		return !slices.ContainsFunc(left, func(id string) bool { return strings.HasPrefix(id, "orphan") })
	})
	if slices.Sort(left); !slices.Equal(left, []string{inUse, "x-foreign", "x-operator"}) {
		t.Errorf("the sweep left %v", left)
	}
}

func ingressOn(port int) string {
	return fmt.Sprintf("gateway {\ningress {\nlistener {\nport = %d\nservice { name = \"web\" }\n}\n}\n}", port)
}

// entries describes the config entries that have been written, in order.
func (r *meshRig) entries() (written []string) {
	for _, request := range r.fake.Requests("/v1/config") {
		var entry struct {
			Kind, Name string
			Listeners  []struct{ Port int }
			Services   []struct{ Name string }
		}
		request.Decode(&entry)
		written = append(written, fmt.Sprint(request.Namespace, entry))
	}
	return written
}

func TestAGatewaysEntryIsWrittenWithItsJobOrNeitherIs(t *testing.T) {
	r := newMeshRig(t)
	r.register(r.job(ingressOn(1)))
	r.register(r.job("gateway {\nterminating {\nservice { name = \"db\" }\n}\n}"))
	_, err := r.PlanJob(t.Context(), r.job(ingressOn(2)), true)
	assert.NoError(t, err)
	if _, err := r.RegisterJob(t.Context(), server.RegisterRequest{Job: r.job(ingressOn(3)), EnforceIndex: new(uint64(0))}); !refusedAs(err, server.Conflict) {
		t.Errorf("with a stale index: got %v", err)
	}
	key := model.JobKey{Namespace: model.DefaultNamespace, ID: "api"}
	r.fake.SetDown(true)
	_, err = r.RegisterJob(t.Context(), server.RegisterRequest{Job: r.job(ingressOn(4))})
	if _, job := r.Store.Root().Job(key); !errors.Is(err, server.ErrConsulUnavailable) || job.Version != 1 {
		t.Errorf("during an outage: got %v, and version %d", err, job.Version)
	}
	r.fake.SetDown(false)
	_, err = r.RevertJob(t.Context(), key, 0, nil)
	assert.NoError(t, err)
	const first = "shop{ingress-gateway api [{1}] []}"
	if got, want := r.entries(), []string{first, "shop{terminating-gateway api [] [{db}]}", first}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestADeploymentThatRevertsPutsTheEntryBack(t *testing.T) {
	r := newMeshRig(t)
	key := model.JobKey{Namespace: model.DefaultNamespace, ID: "api"}
	current := func() *model.Job { _, job := r.Store.Root().Job(key); return job }
	r.register(r.job(ingressOn(1)))
	assert.Eventually(t, "a stable version", func() bool { return current().Stable })
	r.holdReports.Lock()
	defer r.holdReports.Unlock()
	r.register(r.job(ingressOn(2)))
	assert.Eventually(t, "its deployment", func() bool { return r.Store.Root().Deployment(current()) != nil })
	_, err := r.FailDeployment(t.Context(), r.Store.Root().Deployment(current()).ID)
	assert.NoError(t, err)
	assert.Eventually(t, "the first entry again", func() bool { written := r.entries(); return len(written) == 3 && written[2] == written[0] })
}
