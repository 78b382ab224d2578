package server_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/consensus"
	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/link/linktest"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/server"
)

const loneAddress = "s:4647"

var quiet = slog.New(slog.DiscardHandler)

// background runs the parts until stop is called, or the test ends.
func background(t *testing.T, parts ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, part := range parts {
		running.Go(func() { part(ctx) })
	}
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// startAlone runs a server that is the whole cluster. The options need only a Config and a Memory.
func startAlone(t *testing.T, network *linktest.Network, opts server.Options) (s *server.Server, stop func()) {
	opts.Config.AdvertiseAddrs.RPC = loneAddress
	opts.Port, opts.Dial = link.NewPort(network.Listen(loneAddress), loneAddress, 0, quiet), network.Dialer(loneAddress)
	opts.Logger, opts.Voters = quiet, []consensus.Peer{{ID: opts.Memory.ID, Address: loneAddress}}
	s, err := server.Open(opts)
	assert.NoError(t, err)
	return s, background(t, opts.Port.Run, func(ctx context.Context) { _ = s.Run(ctx) })
}

// clientOf is a node's link to the server of startAlone.
func clientOf(network *linktest.Network, node string) *link.Client {
	client := link.NewClient("", []string{loneAddress}, quiet)
	client.Dial = network.Dialer(node)
	return client
}

func refusedAs(err error, kind server.RefusalKind) bool {
	refusal, ok := errors.AsType[*server.Refusal](err)
	return ok && refusal.Kind == kind
}

func undrain(ctx context.Context, s *server.Server, id model.NodeID) error {
	_, err := s.DrainNode(ctx, server.DrainRequest{Node: id, MarkEligible: true})
	return err
}
