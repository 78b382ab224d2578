package consensus

import "github.com/hashicorp/raft"

// Raft would handle a heartbeat beside its main loop. A leader can then take its successor's
// term between two steps, and write an entry of its own in that term, which no later
// check tells from the successor's (hashicorp/raft#695). So only the main loop sees requests.

// Consumer implements raft.Transport.
func (t *transport) Consumer() <-chan raft.RPC { return t.inbox }

// SetHeartbeatHandler implements raft.Transport, and leaves Raft's handler unused.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(t.takeHeartbeat)
}

// takeHeartbeat answers for a follower that is busy, so that a slow disk does not unseat the leader.
func (t *transport) takeHeartbeat(rpc raft.RPC) {
	select {
	case t.inbox <- rpc:
		return
	default:
	}
	term := rpc.Command.(*raft.AppendEntriesRequest).Term
	if r := t.raft.Load(); r != nil && r.State() == raft.Follower && r.CurrentTerm() == term {
		rpc.Respond(&raft.AppendEntriesResponse{Term: term, LastLog: r.LastIndex(), Success: true}, nil)
	} else {
		t.deliver(rpc)
	}
}

// relay passes on all requests but heartbeats.
func (t *transport) relay() {
	for {
		select {
		case rpc := <-t.NetworkTransport.Consumer():
			t.deliver(rpc)
		case <-t.life.Done():
			return
		}
	}
}

func (t *transport) deliver(rpc raft.RPC) {
	select {
	case t.inbox <- rpc:
	case <-t.life.Done():
	}
}
