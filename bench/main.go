//go:build linux

// Command bench runs the same scale scenarios against Drover and Nomad.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/drover-project/drover/bench/hollow"
)

type options struct {
	products             []product
	scenarios            []scenario
	scale                float64
	secure               bool
	runs, servers        int
	seed                 uint64
	timeout              time.Duration
	dir                  string
	jsonFile, profileDir string
}

func main() {
	log.SetFlags(log.Ltime)
	command := compare
	if len(os.Args) > 2 && os.Args[1] == "sim" && os.Args[2] == "nodes" {
		command = simNomadNodes
	}
	if err := command(); err != nil {
		log.Fatal(err)
	}
}

// simNomadNodes is a hidden subcommand: Nomad's side of the `sim nodes` contract.
func simNomadNodes() error {
	servers := flag.String("servers", "", "comma-separated RPC addresses")
	spec := flag.String("spec", "", "JSON file of nodes")
	if err := flag.CommandLine.Parse(os.Args[3:]); err != nil {
		return err
	}
	return hollow.RunNomad(strings.Split(*servers, ","), *spec)
}

func compare() error {
	opts, err := parseOptions()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var results []result
	var outcome error
	for _, s := range opts.scenarios {
		first, products := len(results), opts.products
		if slices.Contains(droverAlone, s.name) {
			products = slices.DeleteFunc(slices.Clone(products), func(p product) bool { return p.name != "drover" })
		}
		for run := 1; run <= opts.runs; run++ {
			for _, p := range products {
				log.Printf("%s: %s, run %d of %d", s.name, p.name, run, opts.runs)
				r := result{Scenario: s.name, Product: p.name, Run: run}
				if r.Figures, err = runTrial(ctx, opts, p, s); err != nil {
					log.Printf("%s: %s FAILED: %v", s.name, p.name, err)
					r.Error, outcome = err.Error(), errors.New("some runs failed")
				}
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				results = append(results, r)
			}
		}
		printTable(os.Stdout, s.name, products, results[first:])
		if err := saveJSON(opts, results); err != nil {
			return err
		}
	}
	return outcome
}

func saveJSON(opts options, results []result) error {
	if opts.jsonFile == "" {
		return nil
	}
	data, err := json.MarshalIndent(object{"Scale": opts.scale, "Seed": opts.seed, "Servers": opts.servers, "Secure": opts.secure, "Results": results}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(opts.jsonFile, append(data, '\n'), 0o644)
}

func parseOptions() (opts options, err error) {
	var all []string
	for _, s := range scenarios {
		all = append(all, s.name)
	}
	drover := flag.String("drover", "", "`path` of the Drover binary")
	nomad := flag.String("nomad", "", "`path` of the Nomad binary")
	names := flag.String("scenario", strings.Join(all, ","), "comma-separated `names`")
	flag.Float64Var(&opts.scale, "scale", 1, "multiplies nodes and jobs")
	flag.IntVar(&opts.runs, "runs", 1, "runs per product and scenario; the table shows medians")
	flag.IntVar(&opts.servers, "servers", 1, "servers in the cluster")
	flag.BoolVar(&opts.secure, "secure", false, "run Drover with ACLs and mutual TLS; Nomad runs without")
	flag.Uint64Var(&opts.seed, "seed", 1, "seed of the workload")
	flag.DurationVar(&opts.timeout, "timeout", 10*time.Minute, "limit on one run")
	flag.StringVar(&opts.dir, "dir", os.TempDir(), "`folder` on disk for data and logs")
	flag.StringVar(&opts.jsonFile, "json", "", "write every run's figures to this `file`")
	flag.StringVar(&opts.profileDir, "profile", "", "save server CPU profiles in this `folder`")
	flag.Parse()

	if *drover != "" {
		opts.products = append(opts.products, product{"drover", *drover, *drover, opts.secure})
	}
	if *nomad != "" {
		self, err := os.Executable()
		if err != nil {
			return opts, err
		}
		opts.products = append(opts.products, product{"nomad", *nomad, self, false})
	}
	if len(opts.products) == 0 || flag.NArg() > 0 || !(opts.scale > 0) || opts.runs < 1 || opts.servers < 1 {
		flag.Usage()
		return opts, errors.New("need -drover or -nomad, positive -scale, -runs and -servers, and no other arguments")
	}
	for name := range strings.SplitSeq(*names, ",") {
		i := slices.Index(all, name)
		if i < 0 {
			return opts, fmt.Errorf("unknown scenario %q; choose from %s", name, strings.Join(all, ", "))
		}
		if opts.secure && (*drover == "" || name == "startup" || name == "tasks") {
			return opts, errors.New("-secure needs -drover, and a -scenario of hollow nodes: not startup or tasks")
		}
		opts.scenarios = append(opts.scenarios, scenarios[i])
	}
	if opts.dir, err = filepath.Abs(opts.dir); err != nil {
		return opts, err
	}
	const tmpfsMagic = 0x01021994
	var fs syscall.Statfs_t
	if err := syscall.Statfs(opts.dir, &fs); err != nil || fs.Type == tmpfsMagic {
		return opts, fmt.Errorf("-dir %s must be an existing folder on disk, not in memory", opts.dir)
	}
	return opts, nil
}
