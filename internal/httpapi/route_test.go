package httpapi

import (
	"net/url"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

func TestEveryRouteIsFullyStatedAndReachable(t *testing.T) {
	table := routes()
	r := newRouter(table)
	for i, route := range table {
		if route.needs == "" || route.runs == "" || route.summary == "" || route.handler.serve == nil {
			t.Errorf("%s %s must state its capability, place, summary and handler", route.method, route.path)
		}
		if res, _ := r.find(&url.URL{Path: route.path}); res == nil || res.route(route.method) != &table[i] {
			t.Errorf("%s %s is hidden by another route", route.method, route.path)
		}
	}
}

func TestPathsKeepTheirIDs(t *testing.T) {
	r := newRouter(routes())
	for path, want := range map[string]string{
		"/v1/job/web":                           "/v1/job/:job_id web",
		"/v1/job/summary":                       "/v1/job/:job_id summary",
		"/v1/job/summary/summary":               "/v1/job/:job_id/summary summary",
		"/v1/job/tick/periodic-123/allocations": "/v1/job/:job_id/allocations tick/periodic-123",
		"/v1/job/tick%2Fperiodic-123/plan":      "/v1/job/:job_id/plan tick/periodic-123",
		"/v1/job/a%2Fsummary":                   "/v1/job/:job_id a/summary",
		"/v1/job/a//b/../c./":                   "/v1/job/:job_id a//b/../c./",
		"/v1/job/caf%C3%A9%2541+":               "/v1/job/:job_id café%41+",
		"/v1/job/a/b/dispatch/payload":          "/v1/job/:job_id/dispatch/payload a/b",
		"/v1/job/a/b/versions/v1/tag":           "/v1/job/:job_id/versions/:tag_name/tag a/b v1",
		"/v1/node/pools":                        "/v1/node/pools",
		"/v1/node/pool/allocations":             "/v1/node/pool/:node_pool allocations",
		"/v1/job/":                              "",
		"/v1/jobs/extra":                        "",
		"/v2/jobs":                              "",
		"/":                                     "",
	} {
		u, err := url.ParseRequestURI(path)
		assert.NoError(t, err)
		got := ""
		if res, values := r.find(u); res != nil {
			got = strings.Join(append([]string{"/" + strings.Join(res.segments, "/")}, values...), " ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
