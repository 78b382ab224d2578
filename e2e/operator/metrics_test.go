//go:build linux

package operator

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func monitoringExample(t *testing.T, name string) string {
	return h.ReadFile(t, h.Example(t, "monitoring", name))
}

// startPrometheus runs it on the example's config and rules, and returns what asks its API.
func startPrometheus(t *testing.T, targets ...*h.Agent) func(path string, data any) error {
	program := h.NeedProgram(t, "prometheus", "install prometheus, as .ci/run does")
	var addresses []string
	for _, agent := range targets {
		addresses = append(addresses, strings.TrimPrefix(agent.URL, "http://"))
	}
	config := strings.NewReplacer(`["127.0.0.1:4646"]`, encode(t, addresses), "15s", "2s").Replace(monitoringExample(t, "prometheus.yml"))
	dir, address := filepath.Dir(h.WriteFile(t, "prometheus.yml", config)), fmt.Sprint("127.0.0.1:", h.FreePort(t))
	h.Must(t, os.WriteFile(filepath.Join(dir, "alerts.yml"), []byte(monitoringExample(t, "alerts.yml")), 0o600))
	cmd := exec.Command(program, "--web.listen-address", address, "--log.level", "error")
	cmd.Dir, cmd.Stderr = dir, t.Output()
	h.Background(t, cmd)
	return func(path string, data any) error {
		reply, err := (&http.Client{Timeout: h.Patience}).Get("http://" + address + "/api/v1/" + path)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		return json.NewDecoder(reply.Body).Decode(&struct{ Data any }{data})
	}
}

func TestDroverPrometheusFillsTheDashboardAndRunsTheAlerts(t *testing.T) {
	t.Parallel()
	settings := monitoringExample(t, "agent.hcl")
	c := h.Start(t, settings)
	node := c.AddNode("n1", settings, "telemetry { include_alloc_metadata_in_metrics = true }")
	ask := startPrometheus(t, c.Agent, node)
	c.Submit(h.Spec{ID: "web", Count: 3, Memory: 1500, Script: "exec sleep 600", Job: `meta = { "1st-owner" = "a \"b\"\n\\", job = "x", host = "y" }`}.HCL())
	c.WaitAllocs("web", "running", 2)
	awaitSeries := func(expression string) {
		h.Eventually(t, func() error {
			c.Submit(h.Spec{ID: "busy", Job: fmt.Sprintf("meta { port = %d }", h.FreePort(t))}.HCL()) // so that there are commits to time
			var found struct{ Result []any }
			if err := ask("query?query="+url.QueryEscape(expression), &found); err != nil || len(found.Result) == 0 {
				return fmt.Errorf("nothing for %s (%w)", expression, err)
			}
			return nil
		})
	}
	awaitSeries(`sum(up) == 2`)
	awaitSeries(`nomad_client_allocs_memory_allocated{exported_job="web",task="t",_1st_owner="a \"b\"\n\\"} == 1500 * 2^20`)
	awaitSeries(`nomad_nomad_blocked_evals_job_memory{exported_job="web"} == 1500`)
	awaitSeries(`ALERTS{alertname="DroverWorkFitsNowhere",exported_job="web"}`)

	dashboard := h.Decode[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](t, monitoringExample(t, "dashboard.json"))
	h.Equal(t, "has panels", len(dashboard.Panels) > 0, true)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			awaitSeries(target.Expr)
		}
	}
	for _, name := range regexp.MustCompile(`\b(nomad|process)_\w+`).FindAllString(monitoringExample(t, "alerts.yml")+monitoringExample(t, "dashboard.json"), -1) {
		awaitSeries(name)
	}
	h.Eventually(t, func() error {
		var loaded struct {
			Groups []struct{ Rules []struct{ Health string } }
		}
		if err := ask("rules", &loaded); err != nil {
			return err
		}
		return h.Differs("sound rules", strings.Count(fmt.Sprint(loaded), "ok"), strings.Count(monitoringExample(t, "alerts.yml"), "- alert:"))
	})
}

func TestDroverPromtoolAcceptsTheExample(t *testing.T) {
	t.Parallel()
	promtool := h.NeedProgram(t, "promtool", "install Debian's prometheus, or unpack it as .ci/run does")
	out := h.Output(t, exec.Command(promtool, "check", "config", h.Example(t, "monitoring", "prometheus.yml")))
	h.Mentions(t, out, fmt.Sprint(strings.Count(monitoringExample(t, "alerts.yml"), "- alert:"), " rules found"))
}

// lineSink gathers what is sent to it.
type lineSink struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *lineSink) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *lineSink) matches(pattern string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return regexp.MustCompile("(?m)^"+pattern+"$").FindAllString(s.text.String(), -1)
}

func listenForPackets(t *testing.T) (*lineSink, net.Addr) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	h.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	sink := new(lineSink)
	go func() { _, _ = bufio.NewReader(conn).WriteTo(sink) }()
	return sink, conn.LocalAddr()
}

func TestMetricsAreSentToStatsdStatsiteAndDatadog(t *testing.T) {
	t.Parallel()
	statsd, statsdAddress := listenForPackets(t)
	datadog, datadogAddress := listenForPackets(t)
	statsiteAddress := fmt.Sprint("127.0.0.1:", h.FreePort(t))
	c := h.Start(t, fmt.Sprintf(`telemetry {
		statsd_address = %q, datadog_address = %q, statsite_address = %q
		datadog_tags = ["env:test"], use_node_name = true, prefix_filter = ["-nomad.runtime", "+nomad.runtime.sys_bytes"]
	}`, statsdAddress, datadogAddress, statsiteAddress))
	await := func(sink *lineSink, pattern string) {
		h.Await(t, "has "+pattern, true, func() bool { return sink.matches(pattern) != nil })
	}
	await(statsd, `nomad\.runtime\.sys_bytes\.server-1:[0-9.]+\|g`)

	// It comes up after the agent has tried it.
	listener, err := net.Listen("tcp", statsiteAddress)
	h.Must(t, err)
	defer listener.Close()
	statsite := new(lineSink)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = bufio.NewReader(conn).WriteTo(statsite)
		}
	}()

	submitAll(c, "web")
	for _, sink := range []*lineSink{statsd, statsite} {
		await(sink, `nomad\.nomad\.job_summary\.queued\.web\.g\.default\.server-1:1(\.0+)?\|g`)
	}
	await(statsd, `nomad\.raft\.commitTime\.server-1:[0-9.]+\|ms`)
	await(datadog, `nomad\.nomad\.job_summary\.queued:1\|g\|#env:test,job:web,task_group:g,namespace:default,host:server-1`)
	await(datadog, `nomad\.raft\.apply:\d+\|c\|#env:test,host:server-1`)
	h.Equal(t, "blocked by the filter", statsd.matches(`nomad\.runtime\.num_goroutines.*`), nil)
}

func TestDroverOnlyTheLeaderCountsTheCluster(t *testing.T) {
	t.Parallel()
	c := h.StartServers(t, 3, telemetry)
	submitAll(c, "web")
	counting := func() (names []string) {
		for _, server := range c.Servers {
			if gauge(t, server, "nomad.nomad.job_summary.queued", "job", "web") == "1" {
				names = append(names, server.RPC)
			}
		}
		return names
	}
	for _, heir := range c.Servers[:2] {
		h.Eventually(t, func() error { return c.API.Operator().RaftTransferLeadershipByAddress(heir.RPC, nil) })
		h.Await(t, "servers that count the job", []string{heir.RPC}, counting)
	}
	h.Mentions(t, h.CLI(t, c, 0, "operator", "metrics", "-format", "prometheus"), "# TYPE nomad_raft_peers gauge", `route="/v1/jobs",code="200"`)
	h.Mentions(t, h.CLI(t, c, 0, "operator", "metrics", "-t", "{{range .Gauges}}{{.Name}}={{.Value}} {{end}}"), "nomad.raft.peers=3")
}

func TestDroverMetricsNameJobsOnlyToThoseWhoMayListThem(t *testing.T) {
	t.Parallel()
	c := h.Start(t, h.ACLsOn)
	c.Bootstrap()
	submitAll(c, "payroll")
	h.Await(t, "for management", "1", func() string { return gauge(t, c.Agent, "nomad.nomad.job_summary.queued", "job", "payroll") })
	status, text := get(t, c.Agent, "/v1/metrics")
	h.Equal(t, "status without a token", status, 200)
	h.Equal(t, "has gauges", len(h.Decode[api.MetricsSummary](t, text).Gauges) > 0, true)
	h.Equal(t, "names the job", strings.Contains(text, "payroll"), false)
}

func TestDroverMetricsShowWhatCountsAgainstAQuota(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	_, err := c.API.Quotas().Register(&api.QuotaSpec{Name: "team", Limits: []*api.QuotaLimit{{Region: "global", RegionLimit: &api.QuotaResources{MemoryMB: new(1000)}}}}, nil)
	h.Must(t, err)
	_, err = c.API.Namespaces().Register(&api.Namespace{Name: "default", Quota: "team"}, nil)
	h.Must(t, err)
	c.Submit(h.Spec{ID: "web", Count: 2, Memory: 100}.HCL())
	h.Await(t, "memory", "200", func() string {
		return gauge(t, c.Agent, "nomad.nomad.quota.utilization.memory_mb", "quota_name", "team")
	})
}

const telemetry = `
telemetry {
  collection_interval  = "1s"
  prometheus_metrics   = true
  publish_node_metrics = true
}`

// gauge reads a value from the JSON form of the metrics, or "" while there is none with that label.
func gauge(t *testing.T, agent *h.Agent, name, label, labelValue string) string {
	t.Helper()
	summary, _, err := agent.API.Operator().MetricsSummary(nil)
	h.Must(t, err)
	i := slices.IndexFunc(summary.Gauges, func(g api.GaugeValue) bool { return g.Name == name && g.DisplayLabels[label] == labelValue })
	if i < 0 {
		return ""
	}
	return fmt.Sprint(summary.Gauges[i].Value)
}

// prometheusGauge is gauge for the Prometheus form.
func prometheusGauge(t *testing.T, agent *h.Agent, name, label, labelValue string) string {
	t.Helper()
	_, text := get(t, agent, "/v1/metrics?format=prometheus")
	pattern := fmt.Sprintf(`(?m)^%s\{(?:.*,)?%s=%q(?:,.*)?\} (\S+)$`, strings.ReplaceAll(name, ".", "_"), label, labelValue)
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func TestMetricsAreServedAsJSONAndForPrometheus(t *testing.T) {
	t.Parallel()
	c := h.Start(t, telemetry)
	node := c.AddNode("n1", telemetry)
	c.Submit(h.Spec{ID: "web", Count: 3, Memory: 1500}.HCL())
	c.WaitAllocs("web", "running", 2)

	for _, tc := range []struct {
		agent                         *h.Agent
		name, label, labelValue, want string
	}{
		{c.Agent, "nomad.nomad.job_summary.running", "job", "web", "2"},
		{c.Agent, "nomad.nomad.job_summary.queued", "job", "web", "1"},
		{node, "nomad.client.allocations.running", "node_id", node.NodeID, "2"},
		{node, "nomad.client.allocated.memory", "node_id", node.NodeID, "3000"},
		{node, "nomad.client.unallocated.memory", "node_id", node.NodeID, "1096"},
	} {
		h.Await(t, tc.name, tc.want, func() string { return gauge(t, tc.agent, tc.name, tc.label, tc.labelValue) })
		h.Await(t, tc.name+" for Prometheus", tc.want, func() string { return prometheusGauge(t, tc.agent, tc.name, tc.label, tc.labelValue) })
	}

	status, _ := get(t, c.AddNode("n2"), "/v1/metrics?format=prometheus")
	h.Equal(t, "status where Prometheus is not enabled", status, 415)
}
