package server

import (
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/link/linktest"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// listeningNode passes on what it is assigned.
type listeningNode chan model.Assignment

func (listeningNode) Identity() model.NodeIdentity      { return model.NodeIdentity{} }
func (listeningNode) Fingerprint() model.Fingerprint    { return model.Fingerprint{} }
func (n listeningNode) Assign(a model.Assignment) error { n <- a; return nil }

// connect returns the server's end of a node's connection. It needs a synctest bubble.
func connect(t *testing.T, node link.Node) *link.Session {
	const address = "server:1"
	var workers sync.WaitGroup
	t.Cleanup(workers.Wait)
	network, logger := linktest.NewNetwork(), slog.New(slog.DiscardHandler)
	port, client := link.NewPort(network.Listen(address), address, 0, logger), link.NewClient("global", []string{address}, logger)
	client.Dial = network.Dialer("node")
	workers.Go(func() { port.Run(t.Context()) })
	workers.Go(func() { client.Run(t.Context(), node) })
	conn, err := port.Sessions.Accept()
	assert.NoError(t, err)
	session, err := link.Accept(conn, new(link.Lanes))
	assert.NoError(t, err)
	t.Cleanup(session.Close)
	workers.Go(func() {
		session.Serve(time.Hour, func([]model.AllocReport, *model.Fingerprint) error { return nil }, func(error) {})
	})
	return session
}

func TestANodeGetsItsNewsThoughTheWritesNeverPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		id, node, job := model.NewID[model.NodeID](), make(listeningNode, commitsPerPush), &model.Job{ID: "web"}
		s := newSessions(model.Cluster{ID: model.NewID[model.ClusterID]()}, state.Empty(), nil)
		s.attach(id, connect(t, node))
		<-node // its whole list
		for round := range 2 {
			for range commitsPerPush {
				tx, err := s.root.Transact(state.KindPlan, time.Now(), func(tx *state.Tx) error {
					state.Versions.Put(tx, job)
					state.Allocs.Put(tx, &model.Allocation{ID: model.NewID[model.AllocID](), NodeID: id, Job: job.Ref()})
					return nil
				})
				assert.NoError(t, err)
				s.gather([]*state.Tx{tx})
				synctest.Wait()
			}
			if len(node) != 1 {
				t.Fatalf("round %d: the node has %d messages, want one", round, len(node))
			} else if got := len((<-node).Allocs); got != commitsPerPush {
				t.Errorf("round %d: it has %d allocations, want %d", round, got, commitsPerPush)
			}
		}
	})
}
