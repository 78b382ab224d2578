//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

const profileSeconds = 20

// trial is one run of one scenario against one product.
type trial struct {
	cluster
	serverCount int
	gen         *workload
	submitted   []*job
	figures     []figure
	stage       string // goes before the names of figures that a scenario takes twice
	profileFile string
}

// runTrial runs the scenario in a fresh folder, and stops all that it started.
func runTrial(ctx context.Context, opts options, p product, s scenario) (_ []figure, err error) {
	ctx, crash := context.WithCancelCause(ctx)
	defer crash(nil)
	ctx, cancel := context.WithTimeout(ctx, opts.timeout)
	defer cancel()
	syscall.Sync() // or this trial's syncs would pay for what the one before wrote and deleted
	dir, err := os.MkdirTemp(opts.dir, "bench-"+p.name+"-")
	if err != nil {
		return nil, err
	}
	t := &trial{
		cluster:     cluster{product: p, dir: dir, onCrash: crash},
		serverCount: opts.servers,
		gen:         &workload{rng: rand.New(rand.NewPCG(opts.seed, 0)), scale: opts.scale},
	}
	if opts.profileDir != "" {
		t.profileFile = filepath.Join(opts.profileDir, p.name+"-"+s.name+".pprof")
		if err := os.MkdirAll(opts.profileDir, 0o755); err != nil {
			return nil, err
		}
	}
	defer func() {
		t.stop()
		if err != nil {
			err = fmt.Errorf("%w\n(logs are in %s)", err, dir)
			return
		}
		err = os.RemoveAll(dir)
	}()
	if err := s.run(ctx, t); err != nil {
		return nil, err
	}
	return t.figures, nil
}

func (t *trial) record(name string, better direction, value float64) {
	t.figures = append(t.figures, figure{t.stage + name, better, value})
}

// load submits the jobs and, polling meanwhile, waits until all their allocations run.
func (t *trial) load(ctx context.Context, jobs []*job) error {
	t.submitted = append(t.submitted, jobs...)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running := make(chan error, 1)
	go func() { running <- forEach(ctx, pollers, jobs, t.api.waitRunning) }()
	if err := forEach(ctx, submitters, jobs, t.api.submit); err != nil {
		return err
	}
	return <-running
}

// measure times work, which places the jobs, and records the common figures.
func (t *trial) measure(ctx context.Context, jobs []*job, work func() error) error {
	profiled := make(chan error, 1)
	go func() { profiled <- t.saveProfile(ctx) }()
	start, serverCPU, nodeCPU := time.Now(), cpuMeter(t.servers), cpuMeter(t.simulators)
	if err := work(); err != nil {
		return err
	}
	wall, allocs := time.Since(start).Seconds(), 0.0
	for _, j := range jobs {
		allocs += float64(j.count)
	}
	t.record("allocations", neutral, allocs)
	t.record("wall s", lower, wall)
	t.record("allocations running per s", higher, allocs/wall)
	if deployed := slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return !j.deployment }); len(deployed) > 0 {
		if err := forEach(ctx, pollers, deployed, t.api.waitDeployed); err != nil {
			return err
		}
		t.record("all deployments successful s", lower, time.Since(start).Seconds())
	}
	t.record("server CPU s per 1000 allocations", lower, serverCPU()/allocs*1000)
	t.record("hollow nodes CPU s", lower, nodeCPU())
	t.recordFootprint()
	return <-profiled
}

// recordFootprint must come before the audit, whose listings take memory.
func (t *trial) recordFootprint() {
	peak := 0.0
	for _, p := range t.servers {
		peak = max(peak, p.peakRSSMiB())
	}
	t.record("server peak RSS MiB", lower, peak)
	t.record("data_dir bytes", lower, t.dataBytes())
}

func (t *trial) saveProfile(ctx context.Context) error {
	if t.profileFile == "" {
		return nil
	}
	data, _, err := t.api.do(ctx, "GET", fmt.Sprint("/v1/agent/pprof/profile?seconds=", profileSeconds), nil)
	if err != nil {
		return err
	}
	return os.WriteFile(t.profileFile, data, 0o644)
}

// audit reads the whole state back and checks it against all that was submitted.
func (t *trial) audit(ctx context.Context) (placements, error) {
	nodes, err := list[nodeStub](ctx, t.api, "/v1/nodes", "")
	if err != nil {
		return nil, err
	}
	allocs, err := t.api.allocations(ctx)
	if err != nil {
		return nil, err
	}
	placed, faults := audit(t.nodes, t.submitted, nodes, allocs)
	if len(faults) > 0 {
		return nil, fmt.Errorf("audit failed with %d faults:\n%w", len(faults), errors.Join(faults[:min(len(faults), 10)]...))
	}
	return placed, nil
}
