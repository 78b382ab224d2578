package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/loop"
	"github.com/drover-project/drover/internal/model"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 2 * time.Second
	// A server that leaves a message unanswered for this long is given up, unless it has named another time.
	ackTimeout        = 15 * time.Second
	maxReportsAtOnce  = 1000
	joinTimeout       = 15 * time.Second
	minHeartbeatPause = 10 * time.Millisecond
)

// Node is what the link needs of a node, real or hollow.
type Node interface {
	Identity() model.NodeIdentity
	Fingerprint() model.Fingerprint
	Assign(model.Assignment) error
}

// Client is the node's end of the link.
type Client struct {
	// DialBacks yields the connections on which servers send this node HTTP requests.
	DialBacks *Listener

	// Dial may be set before any method is called.
	Dial Dialer
	// IntroToken may be set before Run. Its error counts only if the node is refused.
	IntroToken func() (string, error)

	region  string
	servers roster
	logger  *slog.Logger
	wake    chan struct{}
	// rejoinAfter is from the last welcome. Only Run's goroutine touches it.
	rejoinAfter time.Duration

	mu          sync.Mutex
	reports     []model.AllocReport // unsent, one for each allocation
	reportAt    map[model.AllocID]int
	fingerprint *model.Fingerprint // unsent
	flushes     []chan struct{}    // each is closed once the reports before it are committed
}

// NewClient returns a link to the servers at the given rpc addresses, which must
// be of the region unless that is empty.
func NewClient(region string, servers []string, logger *slog.Logger) *Client {
	c := &Client{
		DialBacks: NewListener("dial-back"), region: region, logger: logger, wake: make(chan struct{}, 1),
		reportAt: map[model.AllocID]int{},
	}
	c.servers.start(servers)
	return c
}

// Report queues an allocation's state, in place of any older one. It never blocks.
func (c *Client) Report(report model.AllocReport) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at, ok := c.reportAt[report.ID]; ok {
		c.reports[at] = report
		return
	}
	c.reportAt[report.ID], c.reports = len(c.reports), append(c.reports, report)
	loop.Wake(c.wake)
}

// Flush returns once a server has committed all that was reported before the call.
func (c *Client) Flush(ctx context.Context) error {
	flushed := make(chan struct{})
	c.mu.Lock()
	c.flushes = append(c.flushes, flushed)
	c.mu.Unlock()
	loop.Wake(c.wake)
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		c.flushes = slices.DeleteFunc(c.flushes, func(other chan struct{}) bool { return other == flushed })
		return ctx.Err()
	}
}

// UpdateNode queues a new fingerprint. It never blocks.
func (c *Client) UpdateNode(fingerprint model.Fingerprint) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fingerprint = &fingerprint
	loop.Wake(c.wake)
}

// Run keeps the node connected until ctx ends.
func (c *Client) Run(ctx context.Context, node Node) {
	var lastCause, unreachable string
	for retry := firstRetry; ; retry = min(2*retry, lastRetry) {
		server, started := c.servers.next(), time.Now()
		err := c.session(ctx, server, unreachable, node)
		if to, ok := errors.AsType[redirect](err); ok {
			server = string(to)
			err = c.session(ctx, server, "", node)
		}
		if ctx.Err() != nil {
			return
		}
		if unreachable = ""; errors.Is(err, errSilent) {
			unreachable = server
		}
		if c.servers.left(server) && time.Since(started) > lastRetry {
			retry, lastCause = min(max(c.rejoinAfter, firstRetry), lastRetry), ""
		}
		// Among several servers, the same cause comes with different addresses.
		if cause := strings.ReplaceAll(err.Error(), server, ""); cause != lastCause {
			lastCause = cause
			c.logger.Warn("no link to a server; tasks keep running", "server", server, "error", err)
		}
		if !loop.Sleep(ctx, retry/2+rand.N(retry)) {
			return
		}
	}
}

// redirect is a follower's answer to a Hello: the leader's address.
type redirect string

func (r redirect) Error() string { return "the leader is now " + string(r) }

var errSilent = errors.New("the server does not answer")

func (c *Client) session(ctx context.Context, server, unreachable string, node Node) error {
	if server == "" {
		return ErrNoServers
	}
	raw, err := c.Dial.Open(ctx, server, ForSession)
	if err != nil {
		return fmt.Errorf("%w: %w", errSilent, err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel(nil)
	context.AfterFunc(ctx, func() { _ = raw.Close() })

	conn := &framed{Conn: raw}
	terms, err := c.join(conn, unreachable, node)
	if err != nil {
		return err
	}
	c.rejoinAfter = terms.RejoinAfter
	c.servers.joined(ctx, server)
	c.logger.Info("joined the cluster", "server", server)
	acks := make(chan struct{}, 1)
	workers.Go(func() { cancel(c.send(ctx, conn, terms, acks)) })

	inbox := inbox{node: node, identity: node.Identity()}
	for {
		var message fromServer
		err := conn.read(&message, maxFrameBytes)
		if err == nil && message.Assignment != nil {
			err = inbox.receive(message.Assignment)
		}
		if err != nil {
			cancel(err)
			return context.Cause(ctx)
		}
		if message.Servers != nil {
			c.servers.learn(message.Servers)
		}
		if message.Ack {
			loop.Wake(acks)
		}
		for _, token := range message.DialBacks {
			workers.Go(func() { c.dialBack(ctx, server, token) })
		}
	}
}

func (c *Client) join(conn *framed, unreachable string, node Node) (reply welcome, _ error) {
	c.mu.Lock()
	c.fingerprint = nil // the Hello has a newer one
	c.mu.Unlock()
	hello := Hello{Protocol: Protocol, Region: c.region, Identity: node.Identity(), Fingerprint: node.Fingerprint(), Unreachable: unreachable}
	var tokenErr error
	if c.IntroToken != nil {
		hello.IntroToken, tokenErr = c.IntroToken()
	}
	err := errors.Join(conn.SetReadDeadline(time.Now().Add(joinTimeout)), conn.write(&hello))
	if err == nil {
		err = conn.read(&reply, maxHelloBytes)
	}
	switch {
	case err != nil:
		return reply, fmt.Errorf("%w: %w", errSilent, err)
	case reply.Refusal != "":
		return reply, errors.Join(fmt.Errorf("the server refused this node: %s", reply.Refusal), tokenErr)
	case reply.Leader != "":
		c.servers.learn(reply.Servers)
		return reply, redirect(reply.Leader)
	}
	return reply, conn.SetReadDeadline(time.Time{})
}

// send sends news at once when idle, and gathers it while a message is in flight.
func (c *Client) send(ctx context.Context, conn *framed, terms welcome, acks <-chan struct{}) error {
	heartbeat, patience := max(terms.HeartbeatInterval, minHeartbeatPause), cmp.Or(terms.AckTimeout, ackTimeout)
	loop.Wake(c.wake)
	timer := time.NewTimer(heartbeat/2 + rand.N(heartbeat/2))
	defer timer.Stop()
	for {
		due := false
		select {
		case <-c.wake:
		case <-timer.C:
			due = true
		case <-ctx.Done():
			return nil
		}
		message, flushes := c.take()
		if !due && flushes == nil && message.Reports == nil && message.Fingerprint == nil {
			continue
		}
		c.servers.asked()
		err := conn.write(&message)
		if err == nil {
			timer.Reset(patience)
			select {
			case <-acks:
				c.servers.answered()
			case <-timer.C:
				err = fmt.Errorf("%w within %v", errSilent, patience)
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if err != nil {
			c.putBack(message.Reports, flushes)
			return err
		}
		for _, flushed := range flushes {
			close(flushed)
		}
		timer.Reset(heartbeat)
	}
}

// take returns the next message, and the flushes that its acknowledgement will end.
func (c *Client) take() (_ fromNode, flushes []chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	message := fromNode{c.reports, c.fingerprint}
	c.reports, c.fingerprint = nil, nil
	clear(c.reportAt)
	if len(message.Reports) > maxReportsAtOnce {
		c.requeue(message.Reports[maxReportsAtOnce:])
		message.Reports = message.Reports[:maxReportsAtOnce]
	} else {
		flushes, c.flushes = c.flushes, nil
	}
	return message, flushes
}

func (c *Client) putBack(reports []model.AllocReport, flushes []chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushes = append(c.flushes, flushes...)
	c.requeue(reports)
}

// requeue queues those of the reports that no newer one has overtaken.
func (c *Client) requeue(reports []model.AllocReport) {
	for _, report := range reports {
		if _, newer := c.reportAt[report.ID]; !newer {
			c.reportAt[report.ID], c.reports = len(c.reports), append(c.reports, report)
		}
	}
	loop.Wake(c.wake)
}

func (c *Client) dialBack(ctx context.Context, server string, token dialToken) {
	conn, err := c.Dial.Open(ctx, server, forDialBack, token[:]...)
	if err != nil {
		c.logger.Warn("dialling back to a server failed", "server", server, "error", err)
	} else if !c.DialBacks.Offer(ctx, conn) {
		_ = conn.Close()
	}
}
