package link_test

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/link/linktest"
	"github.com/drover-project/drover/internal/model"
)

var quiet = slog.New(slog.DiscardHandler)

// node passes on what it is assigned.
type node struct {
	identity model.NodeIdentity
	assigned chan model.Assignment
}

func (n *node) Identity() model.NodeIdentity    { return n.identity }
func (n *node) Fingerprint() model.Fingerprint  { return model.Fingerprint{Name: "n1"} }
func (n *node) Assign(a model.Assignment) error { n.assigned <- a; return nil }

// rig is one node, and servers that do only what the test does.
type rig struct {
	*testing.T
	network *linktest.Network
	node    *node
	client  *link.Client
	lanes   link.Lanes
	workers sync.WaitGroup
}

func withRig(t *testing.T, identity model.NodeIdentity, test func(r *rig, first *link.Port)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, network: linktest.NewNetwork(), node: &node{identity, make(chan model.Assignment, 10)}}
		t.Cleanup(r.lanes.Wait)
		t.Cleanup(r.workers.Wait)
		t.Cleanup(r.network.Heal)
		first := r.port("first:1")
		r.client = link.NewClient("global", []string{"first:1"}, quiet)
		r.client.Dial = r.network.Dialer("node")
		r.workers.Go(func() { r.client.Run(t.Context(), r.node) })
		test(r, first)
	})
}

func (r *rig) port(address string) *link.Port {
	port := link.NewPort(r.network.Listen(address), address, time.Second, quiet)
	r.workers.Go(func() { port.Run(r.Context()) })
	return port
}

func (r *rig) accept(port *link.Port) *link.Session {
	conn, err := port.Sessions.Accept()
	assert.NoError(r, err)
	session, err := link.Accept(conn, &r.lanes)
	assert.NoError(r, err)
	context.AfterFunc(r.Context(), session.Close)
	return session
}

// serve welcomes the node, and yields its reports until the session ends.
func (r *rig) serve(session *link.Session, ack bool) <-chan model.AllocReport {
	reported := make(chan model.AllocReport, 10)
	r.workers.Go(func() {
		session.Serve(time.Second, func(reports []model.AllocReport, _ *model.Fingerprint) error {
			for _, report := range reports {
				reported <- report
			}
			if ack {
				session.Ack()
			}
			return nil
		}, func(error) { close(reported) })
	})
	return reported
}

func allocOf(job *model.Job) model.AssignedAlloc {
	return model.AssignedAlloc{Alloc: &model.Allocation{ID: model.NewID[model.AllocID](), Job: job.Ref()}, Job: job}
}

func at(epoch int64, revision uint64) model.Position {
	return model.Position{Epoch: epoch, Revision: revision}
}

func TestNodeGetsItsWholeListAndThenDifferences(t *testing.T) {
	withRig(t, model.NodeIdentity{}, func(r *rig, port *link.Port) {
		cluster, web, db := model.NewID[model.ClusterID](), &model.Job{ID: "web", Name: "Web"}, &model.Job{ID: "db", Name: "DB"}
		a, b, c, d := allocOf(web), allocOf(web), allocOf(db), allocOf(web)
		session := r.accept(port)
		r.serve(session, true)
		for i, sent := range []model.Assignment{
			{Cluster: cluster, Complete: true, Allocs: []model.AssignedAlloc{a}},
			{Allocs: []model.AssignedAlloc{b, c}}, // the node has one of these jobs
			{Removed: []model.AllocID{a.Alloc.ID, b.Alloc.ID}},
			{Allocs: []model.AssignedAlloc{d}}, // and has forgotten this one
		} {
			sent.Position = at(1, uint64(i))
			session.Assign(sent)
			got := <-r.node.assigned
			same := func(x, y model.AssignedAlloc) bool { return x.Alloc.ID == y.Alloc.ID && x.Job.Name == y.Job.Name }
			if got.Cluster != cluster || got.Position != sent.Position || got.Complete != sent.Complete ||
				!slices.EqualFunc(got.Allocs, sent.Allocs, same) || !slices.Equal(got.Removed, sent.Removed) {
				r.Errorf("assignment %d: got %+v, want %+v", i, got, sent)
			}
		}
	})
}

func TestNodeObeysOnlyItsOwnClusterAndNothingOlder(t *testing.T) {
	own := model.NewID[model.ClusterID]()
	for name, test := range map[string]struct {
		sent   model.Assignment
		obeyed bool
	}{
		"the same position":        {model.Assignment{Cluster: own, Complete: true, Position: at(5, 10)}, true},
		"a later epoch":            {model.Assignment{Cluster: own, Complete: true, Position: at(6, 1)}, true},
		"a foreign cluster":        {model.Assignment{Cluster: model.NewID[model.ClusterID](), Complete: true, Position: at(9, 99)}, false},
		"an older revision":        {model.Assignment{Cluster: own, Complete: true, Position: at(5, 9)}, false},
		"an older epoch":           {model.Assignment{Cluster: own, Complete: true, Position: at(4, 99)}, false},
		"a change before the list": {model.Assignment{Position: at(5, 11), Removed: []model.AllocID{{1}}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, model.NodeIdentity{Cluster: own, Position: at(5, 10)}, func(r *rig, port *link.Port) {
				session := r.accept(port)
				session.Assign(test.sent)
				r.serve(session, true)
				synctest.Wait()
				if obeyed := len(r.node.assigned) > 0; obeyed != test.obeyed || r.client.Connected() != test.obeyed {
					r.Errorf("obeyed: %v, connected: %v", obeyed, r.client.Connected())
				}
			})
		})
	}
}

func TestNodeThatDoesNotReadHoldsUpNoOther(t *testing.T) {
	withRig(t, model.NodeIdentity{}, func(r *rig, port *link.Port) {
		deaf, far := net.Pipe()
		defer deaf.Close()
		r.workers.Go(func() {
			const emptyMap = 0xa0
			_, _ = deaf.Write([]byte{0, 0, 0, 1, emptyMap})
			_, _ = deaf.Read(make([]byte, 1024)) // the welcome, and nothing after it
		})
		stuck, err := link.Accept(far, &r.lanes)
		assert.NoError(r, err)
		stuck.Assign(model.Assignment{Complete: true})
		r.serve(stuck, true)
		synctest.Wait()

		session := r.accept(port)
		session.Assign(model.Assignment{Complete: true, Position: at(1, 1)})
		began := time.Now()
		r.serve(session, true)
		if <-r.node.assigned; time.Since(began) > time.Second {
			r.Errorf("the other node waited for %v", time.Since(began))
		}
	})
}

func TestOversizedFrameIsRefusedUnread(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	go func() { _, _ = near.Write(binary.BigEndian.AppendUint32(nil, 1<<30)) }()
	if _, err := link.Accept(far, nil); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("the server says %v", err)
	}

	withRig(t, model.NodeIdentity{}, func(r *rig, port *link.Port) {
		conn, _ := port.Sessions.Accept()
		defer conn.Close()
		_, err := link.Accept(conn, &r.lanes)
		_, err2 := conn.Write(binary.BigEndian.AppendUint32(nil, 1<<30))
		assert.NoError(r, errors.Join(err, err2))
		began := time.Now()
		if _, err := conn.Read(make([]byte, 1)); err == nil || time.Since(began) > 0 {
			r.Errorf("the node hung up after %v, with %v", time.Since(began), err)
		}
	})
}

func TestNodeWaitsAsItWasToldBeforeItRejoins(t *testing.T) {
	for told, want := range map[time.Duration]time.Duration{0: 20 * time.Millisecond, time.Second: time.Second, time.Hour: 2 * time.Second} {
		withRig(t, model.NodeIdentity{}, func(r *rig, port *link.Port) {
			session := r.accept(port)
			session.RejoinAfter = told
			r.serve(session, true)
			time.Sleep(time.Minute)
			session.Close()
			ended := time.Now()
			if r.accept(port); time.Since(ended) < want/2 || time.Since(ended) > want*3/2 {
				r.Errorf("told %v, it waited %v", told, time.Since(ended))
			}
		})
	}
}

func TestNodeFollowsARedirectAndFailsOverWithItsReports(t *testing.T) {
	withRig(t, model.NodeIdentity{}, func(r *rig, first *link.Port) {
		second, all := r.port("second:1"), []string{"first:1", "second:1"}
		assert.NoError(r, r.accept(first).Redirect("second:1", all))
		session := r.accept(second)
		session.AckTimeout = 3 * time.Second
		report := model.AllocReport{ID: model.NewID[model.AllocID]()}
		r.client.Report(report)
		<-r.serve(session, false)
		if !slices.Equal(r.client.Servers(), all) {
			r.Errorf("the node knows %v", r.client.Servers())
		}

		session = r.accept(first)
		if silence := r.client.Silence(); session.Hello.Unreachable != "second:1" || silence < 3*time.Second || silence > 4*time.Second {
			r.Errorf("after %v, the node says that %q is unreachable", silence, session.Hello.Unreachable)
		}
		if again := <-r.serve(session, true); again.ID != report.ID {
			r.Errorf("the report that was never acknowledged came again as %+v", again)
		}
		session.SetServers([]string{"first:1", "third:1"})
		synctest.Wait()
		if !slices.Equal(r.client.Servers(), []string{"first:1", "third:1"}) || r.client.Silence() != 0 {
			r.Errorf("the node knows %v, and has waited %v", r.client.Servers(), r.client.Silence())
		}
	})
}
