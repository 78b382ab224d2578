// Package server carries out what users and nodes ask of a cluster, a file for each subject.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/drover-project/drover/internal/acl/login"
	"github.com/drover-project/drover/internal/backup"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/consensus"
	"github.com/drover-project/drover/internal/consul"
	"github.com/drover-project/drover/internal/gossip"
	"github.com/drover-project/drover/internal/keyring"
	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/metrics"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/state"
)

// The errors of a write that did not commit, through no fault of its sender.
var (
	ErrNoLeader       = consensus.ErrNotLeader
	ErrUnknownOutcome = consensus.ErrUnknownOutcome
	ErrDiskFull       = consensus.ErrDiskFull
)

// Options is what a server is built from.
type Options struct {
	Config *config.Config // resolved
	Port   *link.Port
	Dial   link.Dialer
	Logger *slog.Logger
	Consul *consul.Client // for the service mesh; nil in a server that is never to reach one
	// CheckConfig judges a task's config against its driver's schema.
	CheckConfig func(driver string, config model.DriverConfig) []error

	// A simulation keeps the log in Memory, and gives the Voters, who then need no gossip.
	Memory *consensus.Memory
	Voters []consensus.Peer
}

// Server is the server role of an agent. Reads go straight to its Store.
type Server struct {
	Store *state.Store

	opts   Options
	config *config.Server
	log    *consensus.Log
	gossip atomic.Pointer[gossip.Pool] // nil without gossip
	lanes  link.Lanes

	silences metrics.Timer // of the other voters, whenever the leader is measured

	providers    login.Providers
	ring         *keyring.Ring
	changingKeys sync.Mutex // held while a root key is made, so that it is made once

	mu     sync.Mutex
	leader *leader // nil unless this server leads and is ready
	// view ends, and is replaced, whenever the answer to "who leads?" may have changed.
	view    context.Context
	endView context.CancelFunc
}

// Open loads a server's data.
func Open(opts Options) (_ *Server, err error) {
	s := &Server{opts: opts, config: &opts.Config.Server}
	s.view, s.endView = context.WithCancel(context.Background())
	storage := consensus.Options{
		Memory: opts.Memory, Logger: opts.Logger, Listener: opts.Port.Raft, OnLeader: s.changeView,
		Alone: opts.Voters == nil && s.config.BootstrapExpect == 1, Voters: opts.Voters,
		Locate: s.locatePeer, Slowness: s.config.RaftMultiplier,
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return opts.Dial.Open(ctx, address, link.ForRaft)
		},
	}
	keyDir := ""
	if opts.Memory == nil {
		// What is above the server's folder is not private: tasks of any user pass through it to theirs.
		if err := os.MkdirAll(filepath.Dir(s.config.DataDir), 0o711); err != nil {
			return nil, fmt.Errorf("making data_dir: %w", err)
		}
		keyDir = s.config.DataDir
		storage.Dir, storage.RecoveryDir = filepath.Join(s.config.DataDir, "drover-raft"), filepath.Join(s.config.DataDir, "raft")
	}
	if dir := s.config.Snapshots.Dir; dir != "" {
		if err := (backup.Folder{Dir: dir}).Prepare(); err != nil {
			return nil, fmt.Errorf("server.snapshots.dir must be a folder that this server can write in: %w", err)
		}
	}
	if s.ring, err = keyring.Open(keyDir); err != nil {
		return nil, err
	}
	if s.log, err = consensus.Open(storage); err != nil {
		return nil, err
	}
	if s.Store = s.log.Store; s.config.EnableEventBroker {
		s.Store.History.Keep(s.config.EventBufferSize)
	}
	if opts.Voters != nil {
		return s, nil
	}
	if err := s.startGossip(); err != nil && opts.Config.DevMode {
		opts.Logger.Info("no other server can join this one", "error", err)
	} else if err != nil {
		return nil, errors.Join(err, s.log.Close())
	}
	return s, nil
}

// Dial connects to another server, which then answers HTTP requests.
func (s *Server) Dial(ctx context.Context, address string) (net.Conn, error) {
	return s.opts.Dial.Open(link.ToRegion(ctx, s.regionAt(address)), address, link.ForHTTP)
}

// Run serves until ctx ends, the server's disk fails or it cannot join, and then closes it.
func (s *Server) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	workers.Go(func() {
		for {
			conn, err := s.opts.Port.Sessions.Accept()
			if err != nil {
				return
			}
			workers.Add(1)
			go s.serveNode(ctx, conn, workers.Done)
		}
	})
	workers.Go(func() { s.gatherWrappingKeys(ctx) })
	var joinErr error
	pool := s.gossip.Load()
	if pool != nil {
		workers.Go(func() { pool.Run(ctx) })
		workers.Go(func() { s.keepMembership(ctx, pool) })
		workers.Go(func() {
			if joinErr = s.joinAtStart(ctx, pool); joinErr != nil {
				cancel()
			}
		})
	}
	err := s.log.Run(ctx, s.lead)
	cancel()
	err = errors.Join(err, s.opts.Port.Sessions.Close())
	workers.Wait()
	s.lanes.Wait()
	if pool != nil {
		err = errors.Join(err, joinErr, pool.Close())
	}
	return errors.Join(err, s.log.Close())
}

// ID is this server's ID in Raft.
func (s *Server) ID() string { return s.log.ID }

// write runs a transaction on the leader, and returns its revision once it is committed.
func (s *Server) write(ctx context.Context, kind state.Kind, write func(*state.Tx) error) (uint64, error) {
	l, err := s.awaitLeader(ctx)
	// To stop what fills a disk must remain possible.
	if err == nil && kind != state.KindJobDeregister && kind != state.KindAllocDesired {
		err = s.log.CheckSpace()
	}
	if err != nil {
		return 0, err
	}
	return l.term.Write(ctx, kind, write)
}
