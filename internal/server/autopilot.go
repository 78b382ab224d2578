package server

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/consensus"
	"github.com/drover-project/drover/internal/gossip"
	"github.com/drover-project/drover/internal/loop"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// A voter that has not answered for this long is not handed the leadership, nor counted on for a quorum.
const outOfTouch = time.Second

// PeerHealth is how one of the cluster's servers looks to the leader.
type PeerHealth struct {
	consensus.Peer
	consensus.Progress
	Member  gossip.Member // zero if gossip does not know it
	Leader  bool
	Silence time.Duration // since it last answered, or since this term began
	Healthy bool
	Since   time.Time // when Healthy last changed
}

func (p PeerHealth) inTouch() bool { return !p.Heard.IsZero() && p.Silence < outOfTouch }

// autopilot makes Raft's list of servers follow gossip's.
type autopilot struct {
	server *Server
	term   *consensus.Term
	wake   chan struct{}
	began  time.Time

	mu   sync.Mutex
	last map[string]PeerHealth
}

func newAutopilot(s *Server, term *consensus.Term) *autopilot {
	return &autopilot{server: s, term: term, wake: make(chan struct{}, 1), began: time.Now()}
}

func (a *autopilot) nudge() {
	loop.Wake(a.wake)
}

// run acts at each nudge, and gives announce the servers' addresses.
func (a *autopilot) run(ctx context.Context, announce func([]string)) {
	s := a.server
	var said notices
	for {
		select {
		case <-a.wake:
		case <-ctx.Done():
			return
		}
		candidates := slices.DeleteFunc(s.membersOf(s.opts.Config.Region), func(m gossip.Member) bool {
			// The leader would overwrite such a server's log.
			foreign := !m.Fresh && m.Cluster != s.ClusterID().String()
			if foreign && m.Cluster != "" && m.Status == gossip.Alive && !a.isPeer(m.ID) && said.isNew(m.ID) {
				s.opts.Logger.Error("a server of this region is of another cluster, and is left out; to add it, stop it and empty its data_dir", "server", m.Name, "its_cluster", m.Cluster)
			}
			return foreign
		})
		if change, ok := nextChange(a.health(), candidates, s.AutopilotConfig(s.Store.Root()), time.Now()); ok {
			a.apply(change)
		}
		announce(s.Peers())
	}
}

func (a *autopilot) isPeer(id string) bool {
	return slices.ContainsFunc(a.server.log.Peers(), func(p consensus.Peer) bool { return p.ID == id })
}

func (a *autopilot) apply(change peerChange) {
	var err error
	if change.remove {
		err = a.term.RemovePeer(change.ID)
	} else {
		err = a.term.PutPeer(change.Peer)
	}
	if logger := a.server.opts.Logger.With("id", change.ID, "address", change.Address); err != nil {
		logger.Warn("autopilot failed at: "+change.reason, "error", err)
	} else {
		logger.Info("autopilot: " + change.reason)
		a.nudge()
	}
}

func (a *autopilot) health() []PeerHealth {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.server
	config, members, own, now := s.AutopilotConfig(s.Store.Root()), s.Members(), a.term.Progress(s.log.ID), time.Now()
	var all []PeerHealth
	byID := map[string]PeerHealth{}
	for _, peer := range s.log.Peers() {
		h := PeerHealth{Peer: peer, Progress: a.term.Progress(peer.ID), Leader: peer.ID == s.log.ID, Since: now}
		if at := slices.IndexFunc(members, func(m gossip.Member) bool { return m.ID == peer.ID }); at >= 0 {
			h.Member = members[at]
		}
		if !h.Leader {
			h.Silence = max(0, min(now.Sub(h.Heard), now.Sub(a.began)))
		}
		h.Healthy = h.Member.Status == gossip.Alive && h.Term == own.Term && h.Silence <= config.LastContactThreshold &&
			own.LastIndex-min(own.LastIndex, h.LastIndex) <= config.MaxTrailingLogs && h.LastIndex > 0
		if before, ok := a.last[peer.ID]; ok && before.Healthy == h.Healthy {
			h.Since = before.Since
		}
		all, byID[peer.ID] = append(all, h), h
	}
	a.last = byID
	return all
}

// heir is the other voter that has come furthest.
func (a *autopilot) heir() (PeerHealth, bool) {
	fit := slices.DeleteFunc(a.health(), func(p PeerHealth) bool { return p.Leader || !p.Voter || !p.inTouch() || p.Member.Leaving })
	if len(fit) == 0 {
		return PeerHealth{}, false
	}
	return slices.MaxFunc(fit, func(a, b PeerHealth) int {
		return cmp.Or(cmp.Compare(a.LastIndex, b.LastIndex), a.Heard.Compare(b.Heard))
	}), true
}

type peerChange struct {
	consensus.Peer
	remove bool
	reason string
}

// nextChange returns the one thing to do next about the servers, if there is any.
func nextChange(peers []PeerHealth, members []gossip.Member, config model.AutopilotConfig, now time.Time) (peerChange, bool) {
	dead := func(p PeerHealth) bool {
		return p.Member.Status != gossip.Alive && p.Silence > max(config.ServerStabilizationTime, outOfTouch)
	}
	voters := count(peers, func(p PeerHealth) bool { return p.Voter })
	// Where half have died, the likelier fault is the network, and they will be back.
	mayShrink := uint(voters) > config.MinQuorum && count(peers, func(p PeerHealth) bool { return p.Voter && dead(p) }) <= (voters-1)/2

	for _, p := range peers {
		replaced := slices.ContainsFunc(members, func(m gossip.Member) bool { return m.Status == gossip.Alive && m.RPC == p.Address && m.ID != p.ID })
		removable := !p.Leader && quorumWithout(peers, p.ID)
		switch {
		case p.Member.Status == gossip.Alive && p.Member.RPC != p.Address && !slices.ContainsFunc(peers, func(o PeerHealth) bool { return o.Address == p.Member.RPC }):
			return peerChange{Peer: consensus.Peer{ID: p.ID, Address: p.Member.RPC, Voter: p.Voter}, reason: "noting a server's new address"}, true
		case removable && (p.Member.Status == gossip.Left || p.Member.Leaving):
			return peerChange{p.Peer, true, "removing a server that has left"}, true
		case removable && replaced && !p.inTouch():
			return peerChange{p.Peer, true, "removing a server whose address another has taken"}, true
		case removable && config.CleanupDeadServers && dead(p) && (!p.Voter || mayShrink):
			return peerChange{p.Peer, true, "removing a dead server"}, true
		case !p.Voter && !p.Member.NonVoter && p.Healthy && now.Sub(p.Since) >= config.ServerStabilizationTime:
			p.Voter = true
			return peerChange{Peer: p.Peer, reason: "giving a vote to a server that has caught up"}, true
		}
	}
	for _, m := range members {
		if m.Status == gossip.Alive && !m.Leaving && !slices.ContainsFunc(peers, func(p PeerHealth) bool { return p.ID == m.ID || p.Address == m.RPC }) {
			return peerChange{Peer: consensus.Peer{ID: m.ID, Address: m.RPC}, reason: "adding a server, without a vote"}, true
		}
	}
	return peerChange{}, false
}

// quorumWithout reports whether most of the other voters are in touch.
func quorumWithout(peers []PeerHealth, id string) bool {
	other := func(p PeerHealth) bool { return p.Voter && p.ID != id }
	return count(peers, func(p PeerHealth) bool { return other(p) && p.inTouch() }) > count(peers, other)/2
}

// FailureTolerance is how many more voters the cluster can lose and still have a quorum.
func FailureTolerance(peers []PeerHealth) int {
	voters := count(peers, func(p PeerHealth) bool { return p.Voter })
	return max(0, count(peers, func(p PeerHealth) bool { return p.Voter && p.Healthy })-voters/2-1)
}

func count(peers []PeerHealth, holds func(PeerHealth) bool) (n int) {
	for _, peer := range peers {
		if holds(peer) {
			n++
		}
	}
	return n
}

// AutopilotConfig is the stored settings, or until an operator stores some, this server's own.
func (s *Server) AutopilotConfig(root *state.Root) model.AutopilotConfig {
	if stored := state.AutopilotConfig.Get(root); stored != nil {
		return *stored
	}
	own := s.opts.Config.Autopilot
	return model.AutopilotConfig{
		CleanupDeadServers: own.CleanupDeadServers, LastContactThreshold: own.LastContactThreshold, MaxTrailingLogs: uint64(own.MaxTrailingLogs),
		MinQuorum: uint(own.MinQuorum), ServerStabilizationTime: own.ServerStabilizationTime,
	}
}

// SetAutopilotConfig stores the settings, unless cas is given and is not their ModifyIndex.
func (s *Server) SetAutopilotConfig(ctx context.Context, config model.AutopilotConfig, cas *uint64) (stored bool, index uint64, err error) {
	if config.LastContactThreshold <= 0 || config.ServerStabilizationTime < 0 {
		return false, 0, refuse(Invalid, "LastContactThreshold must be above 0, and ServerStabilizationTime not below")
	}
	index, err = s.write(ctx, state.KindAutopilotConfig, func(tx *state.Tx) error {
		if stored = cas == nil || *cas == s.AutopilotConfig(tx.Root).ModifyIndex; stored {
			state.AutopilotConfig.Put(tx, &config)
		}
		return nil
	})
	return stored, index, err
}
