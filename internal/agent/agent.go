// Package agent puts one process's parts together: a server, a node or both, and the HTTP API.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"

	"github.com/drover-project/drover/internal/agentlog"
	"github.com/drover-project/drover/internal/auditlog"
	"github.com/drover-project/drover/internal/certs"
	"github.com/drover-project/drover/internal/codec"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/consul"
	"github.com/drover-project/drover/internal/drivers"
	"github.com/drover-project/drover/internal/httpapi"
	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/node"
	"github.com/drover-project/drover/internal/server"
	"github.com/drover-project/drover/internal/ui"
)

// Agent is a running agent.
type Agent struct {
	config *config.Config
	logger *slog.Logger
	trust  *certs.Trust
	dial   link.Dialer
	consul *consul.Client
	audit  *auditlog.Log // nil without one

	public []net.Listener
	port   *link.Port     // with server
	server *server.Server // nil without that role
	uplink *link.Client   // with node
	node   *node.Node     // nil without that role
	// fromTasks yields the connections to all tasks' API sockets.
	fromTasks *link.Listener

	failed chan error
	// closers undo the start, from the last.
	closers []func() error
}

// Start returns once the agent listens. Its config has been resolved.
func Start(cfg *config.Config, logger *slog.Logger) (*Agent, error) {
	go func() { // while the start waits for the disk
		unmapStartupPages() // before the state is loaded, which is a restart's peak
		prepareEncodings()
	}()
	defer collectSeldom(cfg.Server.Enabled)()
	a := &Agent{config: cfg, logger: agentlog.Tap(logger), failed: make(chan error, 1)}
	for _, start := range []func() error{a.loadTLS, a.loadConsul, a.listen, a.openAudit, a.startServer, a.startNode, a.startAPI, a.startDNS, a.startConsul} {
		if err := start(); err != nil {
			return nil, errors.Join(err, a.Close())
		}
	}
	go unmapStartupPages() // and what the starts themselves have touched
	return a, nil
}

// prepareEncodings has the encoders study a job's many types, which would otherwise hold up the first job.
func prepareEncodings() {
	_, _ = json.Marshal(model.Job{})
	_, _ = codec.Marshal(model.Job{})
}

// Failed yields the error of a part that has stopped by itself.
func (a *Agent) Failed() <-chan error { return a.failed }

// Reload applies what may change while the agent runs.
func (a *Agent) Reload(cfg *config.Config) {
	a.reloadTLS(cfg)
	if a.node == nil {
		return
	}
	if err := a.node.Refingerprint(); err != nil {
		a.logger.Error("looking at the machine again failed, so the node keeps its fingerprint", "error", err)
	}
}

// Close stops the agent. Its tasks keep running, except in dev mode.
func (a *Agent) Close() error {
	if a.server != nil && a.closers != nil {
		a.server.StepDown()
	}
	var failures []error
	for _, undo := range slices.Backward(a.closers) {
		failures = append(failures, undo())
	}
	a.closers = nil
	return errors.Join(failures...)
}

// run starts a part, which Close stops and waits for.
func (a *Agent) run(part func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var closeErr error
	running.Go(func() {
		if err := part(ctx); ctx.Err() != nil {
			closeErr = err
		} else if err != nil {
			select {
			case a.failed <- err:
			default:
			}
		}
	})
	a.closers = append(a.closers, func() error {
		cancel()
		running.Wait()
		return closeErr
	})
}

// listen comes first, so that a second agent with the same config stops before it touches any data.
func (a *Agent) listen() error {
	for _, address := range a.config.Listen.HTTP {
		listener, err := a.bind("http", address)
		if err != nil {
			return err
		}
		a.public = append(a.public, listener)
	}
	if !a.config.Server.Enabled {
		return nil
	}
	listener, err := a.bind("rpc", a.config.Listen.RPC)
	if err != nil {
		return err
	}
	a.port = link.NewPort(a.forAgents(listener), a.config.AdvertiseAddrs.RPC, a.config.Limits.RPCHandshakeTimeout, a.logger)
	a.port.Trust = a.trust
	a.run(func(ctx context.Context) error { a.port.Run(ctx); return nil })
	return nil
}

func (a *Agent) bind(name, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("the %s port cannot be opened: %w; choose another with ports { %[1]s = ... } or bind_addr", name, err)
	}
	a.closers = append(a.closers, func() error {
		_ = listener.Close() // whoever served it may have closed it
		return nil
	})
	return listener, nil
}

func (a *Agent) startServer() (err error) {
	if !a.config.Server.Enabled {
		return nil
	}
	a.server, err = server.Open(server.Options{
		Config: a.config, Port: a.port, Dial: a.dial, Logger: a.logger, Consul: a.consul,
		CheckConfig: func(driver string, config model.DriverConfig) []error {
			return drivers.CheckConfig(driver, []byte(config))
		},
	})
	if err == nil {
		a.run(a.server.Run)
	}
	return err
}

func (a *Agent) startNode() (err error) {
	if !a.config.Client.Enabled {
		return nil
	}
	servers := a.config.Client.Servers
	if a.port != nil {
		servers = []string{localAddress(a.port.Addr())}
	}
	a.uplink = link.NewClient(a.config.Region, servers, a.logger)
	a.uplink.Dial, a.uplink.IntroToken = a.dial, a.introToken
	a.fromTasks = link.NewListener("the task API")
	a.node, err = node.New(node.Config{
		Agent: a.config, Logger: a.logger, HTTPAddr: a.config.AdvertiseAddrs.HTTP, Uplink: a.uplink, Consul: a.consul, HTTPS: a.trust.HTTPS,
		ServeTaskAPI: a.acceptFromTask,
	})
	if err != nil {
		return err
	}
	if a.config.DevMode {
		a.closers = append(a.closers, a.node.Destroy)
	} else {
		a.closers = append(a.closers, a.node.Close)
	}
	a.run(func(ctx context.Context) error { a.uplink.Run(ctx, a.node); return nil })
	a.run(func(ctx context.Context) error { a.node.StopWhenCutOff(ctx, a.uplink.Silence); return nil })
	return nil
}

func (a *Agent) startAPI() error {
	traffic := new(httpapi.Traffic)
	handlers := httpapi.New(httpapi.Agent{
		Config: a.config, Logger: a.logger, Server: a.server, Node: a.node, Link: a.uplink,
		Metrics: a.startMetrics(traffic), Traffic: traffic, Audit: a.audit,
	})
	for _, listener := range a.forUsers() {
		a.serve(listener, guardBrowsers(a.config, handlers.Forbid, ui.Before(handlers.Public, a.config)))
	}
	if a.server != nil {
		a.serve(a.port.HTTP, refuseBrowsers(handlers.RPC))
	}
	if a.node != nil {
		a.serve(a.uplink.DialBacks, handlers.DialBack)
		a.serve(a.fromTasks, handlers.Task)
	}
	return nil
}

// localAddress is where a process on this machine reaches a listener.
func localAddress(bound net.Addr) string {
	address := *bound.(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return address.String()
}
