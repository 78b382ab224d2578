package link

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/codec"
	"github.com/drover-project/drover/internal/model"
)

const helloTimeout = 10 * time.Second

// Session is the server's end of a node's connection.
type Session struct {
	Hello *Hello // until Serve
	// AckTimeout, if set before Serve, is how long the node waits for an Ack before it looks for another leader.
	AckTimeout time.Duration
	// RejoinAfter, likewise, is about how long it waits to connect again once the session has ended.
	RejoinAfter time.Duration

	conn    *framed
	lanes   *Lanes
	receive func([]model.AllocReport, *model.Fingerprint) error
	ended   func(cause error)

	mu        sync.Mutex
	idle      bool // it runs, and neither has a turn to push nor waits for one
	ack       bool
	pending   model.Assignment
	dialBacks []dialToken
	servers   []string // unsent
}

// Accept reads the Hello of a node that has connected.
func Accept(conn net.Conn, lanes *Lanes) (*Session, error) {
	s := &Session{Hello: new(Hello), conn: &framed{Conn: conn}, lanes: lanes}
	err := conn.SetReadDeadline(time.Now().Add(helloTimeout))
	if err == nil {
		err = s.conn.read(s.Hello, maxHelloBytes)
	}
	s.conn.rest() // thousands may wait for their welcome at once
	return s, errors.Join(err, conn.SetReadDeadline(time.Time{}))
}

// Refuse tells the node why it may not join.
func (s *Session) Refuse(cause error) error {
	return s.conn.write(&welcome{Protocol: Protocol, Refusal: cause.Error()})
}

// Redirect sends the node on to the leader.
func (s *Session) Redirect(leader string, servers []string) error {
	return s.conn.write(&welcome{Protocol: Protocol, Leader: leader, Servers: servers})
}

// SetServers tells the node the servers' addresses. It never blocks.
func (s *Session) SetServers(servers []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.servers = servers
	s.askForTurn()
}

// Close ends the session. The node will connect again.
func (s *Session) Close() { _ = s.conn.Close() }

// Assign queues an assignment, and never blocks. The first must be complete.
func (s *Session) Assign(a model.Assignment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.Complete {
		s.pending = a
	} else {
		s.pending.Position = a.Position
		s.pending.Allocs = append(s.pending.Allocs, a.Allocs...)
		s.pending.Removed = append(s.pending.Removed, a.Removed...)
	}
	s.askForTurn()
}

// Ack tells the node that its last message has been dealt with. It never blocks.
func (s *Session) Ack() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ack = true
	s.askForTurn()
}

func (s *Session) askToDial(token dialToken) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dialBacks = append(s.dialBacks, token)
	s.askForTurn()
}

// Serve welcomes the node, and serves it until the connection fails or is closed. Then it calls ended,
// which may be long after it has returned. Each of the node's messages goes to receive, with any reports
// and new fingerprint in it, and must be answered by Ack.
func (s *Session) Serve(heartbeat time.Duration, receive func([]model.AllocReport, *model.Fingerprint) error, ended func(cause error)) {
	s.Hello, s.receive, s.ended = nil, receive, ended
	err := s.conn.write(&welcome{Protocol: Protocol, HeartbeatInterval: heartbeat, AckTimeout: s.AckTimeout, RejoinAfter: s.RejoinAfter})
	if err == nil {
		s.endTurn()
	}
	s.carryOn(err)
}

// carryOn reads until the session is parked or has ended.
func (s *Session) carryOn(err error) {
	for ; err == nil; err = s.readMessage() {
		if s.conn.park(func() { s.carryOn(s.readMessage()) }) {
			return
		}
	}
	s.Close()
	s.ended(err)
}

func (s *Session) readMessage() error {
	var message fromNode
	if err := s.conn.read(&message, maxFrameBytes); err != nil {
		return err
	}
	return s.receive(message.Reports, message.Fingerprint)
}

// askForTurn needs the lock.
func (s *Session) askForTurn() {
	switch {
	case !s.idle:
	case s.pending.Complete:
		s.idle = false
		s.lanes.lists.add(s.push)
	case hasNews(s.pending) || s.ack || s.dialBacks != nil || s.servers != nil:
		s.idle = false
		s.lanes.news.add(s.push)
	}
}

func (s *Session) endTurn() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = true
	s.askForTurn()
}

// push sends all that is queued as one message. A session whose write fails gets no other turn.
func (s *Session) push() {
	s.mu.Lock()
	message, pending := fromServer{Ack: s.ack, DialBacks: s.dialBacks, Servers: s.servers}, s.pending
	s.ack, s.dialBacks, s.servers, s.pending = false, nil, nil, model.Assignment{}
	s.mu.Unlock()

	var err error
	if hasNews(pending) {
		message.Assignment, err = encodeAssignment(pending)
	}
	if err != nil || s.conn.write(&message) != nil {
		s.Close()
		return
	}
	s.endTurn()
}

func hasNews(a model.Assignment) bool { return a.Complete || len(a.Allocs)+len(a.Removed) > 0 }

// Keyed by pointer: a reference would not be unique among clusters in one process.
var encodedJobs jobCache[*model.Job, encodedJob]

func encodeAssignment(a model.Assignment) (*assignment, error) {
	wire := &assignment{Cluster: a.Cluster, Position: a.Position, Complete: a.Complete, Removed: a.Removed}
	wire.Allocs = make([]*model.Allocation, len(a.Allocs))
	included := map[*model.Job]bool{}
	for i, assigned := range a.Allocs {
		if wire.Allocs[i] = assigned.Alloc; included[assigned.Job] {
			continue
		}
		included[assigned.Job] = true
		encoded, err := encodedJobs.get(assigned.Job, func() (*encodedJob, error) {
			data, err := codec.Marshal(assigned.Job)
			return &encodedJob{assigned.Alloc.Job, data}, err
		})
		if err != nil {
			return nil, fmt.Errorf("encoding job %s: %w", assigned.Job.ID, err)
		}
		wire.Jobs = append(wire.Jobs, *encoded)
	}
	return wire, nil
}
