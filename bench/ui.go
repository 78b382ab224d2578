//go:build linux

package main

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
)

const pageLoads = 9

// frameReads are what every page asks for when it is first opened.
var frameReads = []string{"/ui/", "/v1/namespaces", "/v1/regions", "/v1/ui/capabilities?namespace=*"}

// webPages times the requests of each page of the web UI, one after the other, on a large cluster at rest.
func webPages(ctx context.Context, t *trial) error {
	if err := t.attach(ctx, t.gen.nodes(5000, []nodeSize{{"large", 32, 131072}})); err != nil {
		return err
	}
	jobs := slices.Concat(t.gen.jobs(80_000, 100, 1000, "service"), t.gen.jobs(20_000, 1, 20, "service", "batch"))
	if err := t.load(ctx, jobs); err != nil {
		return err
	}
	job := slices.MaxFunc(jobs, func(a, b *job) int { return a.count - b.count }).id
	var all struct {
		Rows  []struct{ ID, NodeID string }
		Total float64
	}
	if _, err := t.api.get(ctx, "/v1/ui/allocations", &all); err != nil {
		return err
	}
	t.record("nodes", neutral, float64(len(t.nodes)))
	t.record("jobs", neutral, float64(len(jobs)))
	t.record("allocations", neutral, all.Total)

	profiled := make(chan error, 1)
	go func() { profiled <- t.saveProfile(ctx) }()
	alloc, node := all.Rows[0].ID, all.Rows[0].NodeID
	for _, page := range []struct {
		name     string
		requests []string // a GET's path, or a PUT's path and body
	}{
		{"frame", frameReads},
		{"overview", []string{"/v1/ui/overview?namespace=*", "/v1/agent/members"}},
		{"jobs", []string{"/v1/ui/jobs?namespace=*"}},
		{"job", []string{"/v1/ui/job/" + job, "/v1/job/" + job, "/v1/ui/allocations?rows=25&job=" + job}},
		{"job's versions", []string{"/v1/ui/job/" + job, "/v1/job/" + job, "/v1/job/" + job + "/versions?diffs=true"}},
		{"job's evaluations", []string{"/v1/ui/job/" + job, "/v1/job/" + job, "/v1/evaluations?reverse=true&per_page=50&job=" + job}},
		{"allocations", []string{"/v1/ui/allocations?namespace=*"}},
		{"allocations, filtered", []string{"/v1/ui/allocations?namespace=*&q=" + alloc[:4]}},
		{"allocation", []string{"/v1/allocation/" + alloc, "/v1/ui/allocations?node=" + node + "&q=" + alloc}},
		{"fleet", []string{"/v1/ui/nodes?blocks=true&rows=60&order=memory"}},
		{"nodes", []string{"/v1/ui/nodes"}},
		{"node", []string{"/v1/ui/node/" + node, "/v1/node/" + node, "/v1/ui/allocations?namespace=*&rows=25&node=" + node}},
		{"servers", []string{"/v1/status/leader?stale=true", "/v1/agent/members"}},
		{"services", []string{"/v1/ui/services?namespace=*"}},
		{"storage", []string{"/v1/volumes?type=host&namespace=*&per_page=50"}},
		{"variables", []string{"/v1/vars?namespace=*&per_page=50"}},
		{"quotas", []string{"/v1/quotas?per_page=50", "/v1/quota-usages", "/v1/namespace-shares"}},
		{"search that matches all", []string{`/v1/search/fuzzy?namespace=* {"Context":"all","Text":"` + groupName + `"}`}},
		{"search for one job", []string{`/v1/search/fuzzy?namespace=* {"Context":"all","Text":"` + job + `"}`}},
	} {
		if err := t.timePage(ctx, page.name, page.requests); err != nil {
			return err
		}
	}
	return <-profiled
}

func (t *trial) timePage(ctx context.Context, name string, requests []string) error {
	var times []float64
	size, serverCPU := 0, cpuMeter(t.servers)
	for range pageLoads {
		start := time.Now()
		size = 0
		for _, request := range requests {
			path, body, isPut := strings.Cut(request, " ")
			method := http.MethodGet
			if isPut {
				method = http.MethodPut
			}
			reply, _, err := t.api.do(ctx, method, path, []byte(body))
			if err != nil {
				return err
			}
			size += len(reply)
		}
		times = append(times, time.Since(start).Seconds()*1000)
	}
	t.record(name+": median ms", lower, quantile(times, 0.5))
	t.record(name+": worst ms", lower, slices.Max(times))
	t.record(name+": server CPU ms", lower, serverCPU()*1000/pageLoads)
	t.record(name+": bytes", lower, float64(size))
	return nil
}
