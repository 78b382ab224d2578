package consensus

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const transportTimeout = 10 * time.Second

// transport carries Raft's messages, and notes what each follower last answered.
type transport struct {
	*raft.NetworkTransport
	locate func(id string) string
	life   context.Context
	end    context.CancelFunc
	raft   atomic.Pointer[raft.Raft]
	inbox  chan raft.RPC

	sent atomic.Uint64 // numbers the requests to followers

	mu       sync.Mutex
	answers  map[raft.ServerID]answer
	answered chan struct{} // nil unless somebody waits; closed at the next answer
}

// answer is a follower's word that it follows this server.
type answer struct {
	request   uint64 // the number of the latest that it has answered
	term      uint64
	lastIndex uint64
	at        time.Time
}

func newTransport(id string, opts Options, logger hclog.Logger) *transport {
	t := &transport{locate: opts.Locate, inbox: make(chan raft.RPC), answers: map[raft.ServerID]answer{}}
	t.life, t.end = context.WithCancel(context.Background())
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: stream{opts.Listener, id, opts.Dial, t.life}, MaxPool: 3, Timeout: transportTimeout, Logger: logger,
		MaxRPCsInFlight: 1, // as there is one entry in flight; and so every request passes AppendEntries
	})
	go t.relay()
	return t
}

// Close implements raft.WithClose.
func (t *transport) Close() error {
	defer t.end()
	return t.NetworkTransport.Close()
}

// target prefers a peer's latest address, so that servers which have all moved can elect a leader.
func (t *transport) target(id raft.ServerID, logged raft.ServerAddress) raft.ServerAddress {
	if t.locate == nil {
		return target(id, string(logged))
	}
	return target(id, cmp.Or(t.locate(string(id)), string(logged)))
}

// AppendEntries keeps trying to deliver entries. After each failure that it saw, Raft
// would pause for longer, and leave a server that has come back waiting for ten seconds.
func (t *transport) AppendEntries(id raft.ServerID, address raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	heartbeat := request.PrevLogEntry == 0 && request.LeaderCommitIndex == 0 && len(request.Entries) == 0
	for {
		number := t.sent.Add(1)
		err := t.NetworkTransport.AppendEntries(id, t.target(id, address), request, reply)
		if err == nil && reply.Term <= request.Term {
			t.note(id, answer{number, request.Term, reply.LastLog, time.Now()})
		}
		if err == nil || heartbeat || !t.leads(request.Term, id, address) {
			return err
		}
		select {
		case <-time.After(retryPause):
		case <-t.life.Done():
			return err
		}
	}
}

func (t *transport) leads(term uint64, id raft.ServerID, address raft.ServerAddress) bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.ID == id && s.Address == address })
}

func (t *transport) note(id raft.ServerID, latest answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if latest.request > t.answers[id].request {
		t.answers[id] = latest
	}
	if t.answered != nil {
		close(t.answered)
		t.answered = nil
	}
}

func (t *transport) lastAnswer(id raft.ServerID) answer {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.answers[id]
}

func (t *transport) nextAnswer() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.answered == nil {
		t.answered = make(chan struct{})
	}
	return t.answered
}

// RequestVote implements raft.Transport.
func (t *transport) RequestVote(id raft.ServerID, address raft.ServerAddress, request *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	return t.NetworkTransport.RequestVote(id, t.target(id, address), request, reply)
}

// RequestPreVote implements raft.WithPreVote.
func (t *transport) RequestPreVote(id raft.ServerID, address raft.ServerAddress, request *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	return t.NetworkTransport.RequestPreVote(id, t.target(id, address), request, reply)
}

// InstallSnapshot implements raft.Transport.
func (t *transport) InstallSnapshot(id raft.ServerID, address raft.ServerAddress, request *raft.InstallSnapshotRequest, reply *raft.InstallSnapshotResponse, data io.Reader) error {
	return t.NetworkTransport.InstallSnapshot(id, t.target(id, address), request, reply, data)
}

// TimeoutNow implements raft.Transport.
func (t *transport) TimeoutNow(id raft.ServerID, address raft.ServerAddress, request *raft.TimeoutNowRequest, reply *raft.TimeoutNowResponse) error {
	return t.NetworkTransport.TimeoutNow(id, t.target(id, address), request, reply)
}
