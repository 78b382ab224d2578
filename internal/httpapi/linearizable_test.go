package httpapi_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/consensus"
	"github.com/drover-project/drover/internal/httpapi"
	"github.com/drover-project/drover/internal/link"
	"github.com/drover-project/drover/internal/link/linktest"
	"github.com/drover-project/drover/internal/server"
)

var histories = flag.Int("histories", 3, "how many seeded histories to check")

// The register is autopilot's settings: a number that the test picks, and the index to check against.
const registerPath = "/v1/operator/autopilot/configuration"

// step is a read, or a write of to that is to happen only if the register holds from. No value is written twice.
type step struct {
	write    bool
	from, to uint64
}

type result struct {
	value           uint64
	stored, unknown bool
}

var register = porcupine.Model{
	Init: func() any { return uint64(0) },
	Step: func(state, input, output any) (bool, any) {
		held, in, out := state.(uint64), input.(step), output.(result)
		switch {
		case !in.write:
			return out.value == held, held
		case held != in.from:
			return !out.stored, held
		}
		return out.stored || out.unknown, in.to
	},
}

// host is a server with its API, on a disk that outlasts it.
type host struct {
	disk    *consensus.Memory
	address string
	server  *server.Server
	public  atomic.Pointer[http.Handler]
	kill    func()
}

func (h *host) start(t *testing.T, network *linktest.Network, voters []consensus.Peer) {
	cfg, quiet := config.Default(), slog.New(slog.DiscardHandler)
	cfg.AdvertiseAddrs.RPC, cfg.Autopilot.MaxTrailingLogs = h.address, 0
	port := link.NewPort(network.Listen(h.address), h.address, 0, quiet)
	s, err := server.Open(server.Options{Config: cfg, Port: port, Dial: network.Dialer(h.address), Logger: quiet, Memory: h.disk, Voters: voters})
	assert.NoError(t, err)
	handlers := httpapi.New(httpapi.Agent{Config: cfg, Logger: quiet, Server: s})
	ctx, cancel := context.WithCancel(context.Background())
	rpc := &http.Server{Handler: handlers.RPC, BaseContext: func(net.Listener) context.Context { return ctx }}
	var parts sync.WaitGroup
	parts.Go(func() { port.Run(ctx) })
	parts.Go(func() { _ = rpc.Serve(port.HTTP) })
	parts.Go(func() { _ = s.Run(ctx) })
	h.server = s
	h.public.Store(&handlers.Public)
	h.kill = func() {
		h.public.Store(nil)
		_ = rpc.Close()
		cancel()
		parts.Wait()
	}
}

// ask returns the status of the reply, which is 503 if nothing was done.
func (h *host) ask(method, query, body string, reply any) (status int) {
	handler := h.public.Load()
	if handler == nil {
		return http.StatusServiceUnavailable
	}
	defer func() {
		if cause := recover(); cause != nil {
			if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
				panic(cause)
			}
		}
	}()
	recorder := httptest.NewRecorder()
	(*handler).ServeHTTP(recorder, httptest.NewRequest(method, registerPath+query, strings.NewReader(body)))
	if recorder.Code == http.StatusOK && json.Unmarshal(recorder.Body.Bytes(), reply) != nil {
		return 0
	}
	return recorder.Code
}

func TestReadsAndCheckedWritesAreLinearizableUnderKillsAndPartitions(t *testing.T) {
	for seed := range uint64(*histories) {
		var history []porcupine.Operation
		synctest.Test(t, func(t *testing.T) { history = record(t, seed) })
		stored := 0
		for _, op := range history {
			if op.Output.(result).stored {
				stored++
			}
		}
		if verdict := porcupine.CheckOperationsTimeout(register, history, time.Minute); verdict != porcupine.Ok || stored < 20 {
			t.Fatalf("seed %d: %s, with %d writes stored, in: %+v", seed, verdict, stored, history)
		}
	}
}

func record(t *testing.T, seed uint64) (history []porcupine.Operation) {
	network := linktest.NewNetwork()
	hosts, voters := make([]*host, 3+2*(seed%2)), []consensus.Peer{}
	for i := range hosts {
		hosts[i] = &host{disk: consensus.NewMemory(), address: fmt.Sprintf("server-%d:1", i)}
		hosts[i].disk.SnapshotBytes = 4 << 10
		voters = append(voters, consensus.Peer{ID: hosts[i].disk.ID, Address: hosts[i].address})
	}
	for _, h := range hosts {
		h.start(t, network, voters)
	}

	var mu sync.Mutex
	var clock, values atomic.Int64 // false time stands still during most calls, so it would not order them
	note := func(in step, began int64, out result) {
		op := porcupine.Operation{Input: in, Call: began, Output: out, Return: clock.Add(1)}
		if out.unknown {
			op.Return = math.MaxInt64
		}
		mu.Lock()
		defer mu.Unlock()
		history = append(history, op)
	}
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for client := range 2 * len(hosts) {
		random, via := rand.New(rand.NewPCG(seed, uint64(client))), hosts[client/2]
		pause := func() { time.Sleep(time.Duration(1+random.IntN(100)) * time.Millisecond) }
		clients.Go(func() {
			for ; ctx.Err() == nil; pause() {
				var seen api.AutopilotConfig
				began := clock.Add(1)
				if via.ask(http.MethodGet, "", "", &seen) != http.StatusOK {
					continue
				}
				// Half the clients only read, so that they never wait behind a write that cannot commit.
				if note(step{}, began, result{value: seen.MaxTrailingLogs}); client%2 == 0 {
					continue
				}
				pause()
				in, stored := step{true, seen.MaxTrailingLogs, uint64(values.Add(1))}, false
				body := fmt.Sprintf(`{"MaxTrailingLogs": %d, "LastContactThreshold": "1s", "ServerStabilizationTime": "1s"}`, in.to)
				began = clock.Add(1)
				if status := via.ask(http.MethodPut, fmt.Sprint("?cas=", seen.ModifyIndex), body, &stored); status != http.StatusServiceUnavailable {
					note(in, began, result{stored: stored, unknown: status != http.StatusOK})
				}
			}
		})
	}

	random := rand.New(rand.NewPCG(seed, 99))
	wait := func() { time.Sleep(time.Duration(500+random.IntN(4000)) * time.Millisecond) }
	for fault := range 6 {
		wait()
		leader, other := hosts[0], hosts[random.IntN(len(hosts))]
		for _, h := range hosts {
			if h.server.Leader() == h.address {
				leader = h
			}
		}
		switch fault % 3 {
		case 0:
			leader.kill()
			wait()
			leader.start(t, network, voters)
		case 1:
			network.Isolate(leader.address, other.address)
			wait()
		case 2:
			// A leader that is replaced at once does not know it for a while.
			network.Isolate(leader.address)
			for _, h := range hosts {
				if h != leader {
					h.kill()
					h.start(t, network, voters)
				}
			}
			wait()
		}
		network.Heal()
	}
	stop()
	clients.Wait()
	for _, h := range hosts {
		h.kill()
	}
	time.Sleep(time.Minute) // idle connections end
	return history
}
