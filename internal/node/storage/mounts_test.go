package storage

import (
	"context"
	"errors"
	"net"
	"os"
	"path"
	"strings"
	"testing"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/csi"
	"github.com/drover-project/drover/internal/model"
)

// rig is a node plugin that notes each call, and fails the one that it is told to.
type rig struct {
	t            *testing.T
	dir, address string
	calls        chan string
	failing      chan string
}

func newRig(t *testing.T) *rig {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	assert.NoError(t, err)
	r := &rig{t, t.TempDir(), listener.Addr().String(), make(chan string, 32), make(chan string, 1)}
	r.failing <- ""
	server := grpc.NewServer(grpc.UnaryInterceptor(r.answer))
	spec.RegisterNodeServer(server, spec.UnimplementedNodeServer{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return r
}

func (r *rig) fail(call string) { <-r.failing; r.failing <- call }

func (r *rig) answer(_ context.Context, request any, info *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
	call, failing := strings.TrimSuffix(strings.TrimPrefix(path.Base(info.FullMethod), "Node"), "Volume"), <-r.failing
	r.failing <- failing
	if r.calls <- call; call == failing {
		return nil, status.Error(codes.Unavailable, "the plugin has crashed")
	} else if publish, ok := request.(*spec.NodePublishVolumeRequest); ok {
		return &spec.NodePublishVolumeResponse{}, os.MkdirAll(publish.TargetPath, 0o700)
	}
	return &spec.NodeStageVolumeResponse{}, nil // all of these answers are empty
}

func (r *rig) wantCalls(want string) {
	r.t.Helper()
	var calls []string
	for len(r.calls) > 0 {
		calls = append(calls, <-r.calls)
	}
	if got := strings.Join(calls, " "); got != want {
		r.t.Fatalf("the plugin got %q, want %q", got, want)
	}
}

// startAgent knows only what earlier agents have left on disk.
func (r *rig) startAgent(stages bool) *Plugins {
	p, err := Open(Options{Dir: r.dir})
	assert.NoError(r.t, errors.Join(err, p.MakeVolumeDir("p")))
	p.running = []*plugin{{
		Task:      Task{BaseDir: p.VolumeDir("p")},
		Plugin:    csi.Plugin{Dial: func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", r.address) }},
		instances: []*model.CSIInstance{{PluginID: "p", Role: model.CSINode, Healthy: true, NodeInfo: &model.CSINodeInfo{RequiresNodeStageVolume: stages}}},
	}}
	return p
}

func newMount(t *testing.T, digit, access string) model.CSIMount {
	alloc, err := model.ParseID[model.AllocID]("00000000-0000-0000-0000-00000000000" + digit)
	assert.NoError(t, err)
	v := &model.CSIVolume{ID: "db", Namespace: "default", CSIMode: model.CSIMode{AccessMode: access, AttachmentMode: model.AttachFileSystem}}
	return model.CSIMount{Volume: v, Claim: &model.CSIClaim{CSIClaimKey: model.CSIClaimKey{Volume: v.Key(), AllocID: alloc, Name: "v"}, PluginID: "p", Mode: v.CSIMode}}
}

func TestANewAgentUnmountsAfterACrashAtAnyStep(t *testing.T) {
	const all = "Stage Publish Unpublish Unstage"
	for step := range strings.FieldsSeq(all) {
		t.Run(step, func(t *testing.T) {
			r, m := newRig(t), newMount(t, "1", model.AccessWriter)
			r.fail(step)
			if p := r.startAgent(true); p.Mount(t.Context(), m) == nil && p.Unmount(t.Context(), m.Claim.AllocID, "v") == nil {
				t.Fatal("the failure is not reported")
			}
			r.wantCalls(all[:strings.Index(all, step)+len(step)])
			r.fail("")
			for range 2 {
				assert.NoError(t, r.startAgent(true).Unmount(t.Context(), m.Claim.AllocID, "v"))
			}
			r.wantCalls("Unpublish Unstage")
		})
	}
}

func TestOnlyTheLastMountUnstagesAndOnlyIfThePluginStages(t *testing.T) {
	for stages, want := range map[bool]string{true: "Stage Publish Stage Publish Unpublish Unpublish Unstage", false: "Publish Publish Unpublish Unpublish"} {
		r, one, two := newRig(t), newMount(t, "1", model.CSIMultiNodeMultiWriter), newMount(t, "2", model.CSIMultiNodeMultiWriter)
		p, ctx := r.startAgent(stages), t.Context()
		assert.NoError(t, errors.Join(p.Mount(ctx, one), p.Mount(ctx, two), p.Unmount(ctx, one.Claim.AllocID, "v"), p.Unmount(ctx, two.Claim.AllocID, "v")))
		r.wantCalls(want)
	}
}

func TestAMountWaitsForTheOneThatALostNodeHasLeft(t *testing.T) {
	r, stale, next := newRig(t), newMount(t, "1", model.AccessWriter), newMount(t, "2", model.AccessWriter)
	p := r.startAgent(true)
	assert.NoError(t, p.Mount(t.Context(), stale))
	if failure, _ := errors.AsType[*csi.Error](p.Mount(t.Context(), next)); failure == nil || failure.Kind != csi.Unavailable {
		t.Fatalf("the second writer is told %v, and not to wait", failure)
	}
	p.opts.MayRun = func(id model.AllocID) bool { return id == next.Claim.AllocID }
	p.sweep(t.Context(), "p")
	assert.NoError(t, p.Mount(t.Context(), next))
	r.wantCalls("Stage Publish Unpublish Unstage Stage Publish")
}
