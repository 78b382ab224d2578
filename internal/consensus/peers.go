package consensus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

// A change of servers waits this long for the one before it.
const changeTimeout = 5 * time.Second

// Peer is one of the servers that the log is kept on.
type Peer struct {
	ID      string
	Address string // of its rpc port
	Voter   bool
}

// Progress is what a leader last heard from a peer. It is zero if that was nothing.
type Progress struct {
	Heard     time.Time
	Term      uint64
	LastIndex uint64
}

func asVoters(peers []Peer) (voters raft.Configuration) {
	for _, peer := range peers {
		voters.Servers = append(voters.Servers, raft.Server{ID: raft.ServerID(peer.ID), Address: raft.ServerAddress(peer.Address)})
	}
	return voters
}

// Peers lists the servers, this one among them unless it has yet to be added.
func (l *Log) Peers() []Peer {
	var peers []Peer
	for _, server := range l.raft.GetConfiguration().Configuration().Servers {
		peers = append(peers, Peer{string(server.ID), string(server.Address), server.Suffrage == raft.Voter})
	}
	return peers
}

// Leader is the server that this one follows, which may be itself, or the zero Peer.
func (l *Log) Leader() Peer {
	address, id := l.raft.LeaderWithID()
	return Peer{string(id), string(address), id != ""}
}

// Silence is how long ago a leader was last heard. It is zero on the leader.
func (l *Log) Silence() time.Duration {
	if heard := l.raft.LastContact(); l.raft.State() != raft.Leader && !heard.IsZero() {
		return time.Since(heard)
	}
	return 0
}

// Stats are Raft's own figures, by name.
func (l *Log) Stats() map[string]string { return l.raft.Stats() }

// Fresh reports whether this server is of no cluster yet.
func (l *Log) Fresh() bool { return l.raft.LastIndex() == 0 && l.Leader().ID == "" }

// Bootstrap founds a cluster of fresh servers. Only one of them may call it.
func (l *Log) Bootstrap(voters []Peer) error {
	if err := l.raft.BootstrapCluster(asVoters(voters)).Error(); err != nil {
		return err
	}
	return l.electNow()
}

// Progress says how far a peer has come.
func (t *Term) Progress(id string) Progress {
	if id == t.log.ID {
		return Progress{time.Now(), t.number, t.log.raft.LastIndex()}
	}
	last := t.log.transport.lastAnswer(raft.ServerID(id))
	return Progress{last.at, last.term, last.lastIndex}
}

// PutPeer adds a server, or gives one a vote or a new address. It takes no vote away.
func (t *Term) PutPeer(peer Peer) error {
	put := t.log.raft.AddNonvoter
	if peer.Voter {
		put = t.log.raft.AddVoter
	}
	return outcome(put(raft.ServerID(peer.ID), raft.ServerAddress(peer.Address), 0, changeTimeout).Error())
}

// RemovePeer takes a server out of the cluster.
func (t *Term) RemovePeer(id string) error {
	return outcome(t.log.raft.RemoveServer(raft.ServerID(id), 0, changeTimeout).Error())
}

// outcome tells a change that Raft has refused from one that it may have made.
func outcome(err error) error {
	switch {
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return ErrNotLeader
	case errors.Is(err, raft.ErrLeadershipLost), errors.Is(err, raft.ErrRaftShutdown):
		return fmt.Errorf("%w (%w)", ErrUnknownOutcome, err)
	}
	return err
}

// HandOver commits the writes that are under way, and ends the term in favour of another voter.
func (t *Term) HandOver(ctx context.Context, heir Peer) error {
	return t.conclude(ctx, func() error {
		if !t.catchesUp(ctx, raft.ServerID(heir.ID)) {
			return fmt.Errorf("%s lags behind the leader, so it cannot take over; choose another server, or see its log", heir.Address)
		}
		return outcome(t.log.raft.LeadershipTransferToServer(raft.ServerID(heir.ID), raft.ServerAddress(heir.Address)).Error())
	})
}

// catchesUp waits briefly for a follower to hold the whole log. Raft would wait too,
// but after giving up twice it may refuse all writes for good (hashicorp/raft#696).
func (t *Term) catchesUp(ctx context.Context, id raft.ServerID) bool {
	ctx, cancel := context.WithTimeout(ctx, electionTimeout)
	defer cancel()
	t.log.raft.VerifyLeader() // for an answer at once
	for {
		answered := t.log.transport.nextAnswer()
		if last := t.log.transport.lastAnswer(id); last.term == t.number && last.lastIndex >= t.log.raft.LastIndex() {
			return true
		}
		select {
		case <-answered:
		case <-ctx.Done():
			return false
		}
	}
}
