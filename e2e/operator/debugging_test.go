//go:build linux

package operator

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestOperatorAPISendsRawRequests(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	submitAll(c, "web")
	body := h.WriteFile(t, "etl.json", encode(t, api.JobRegisterRequest{Job: c.Parse(h.Spec{ID: "etl", Type: "batch"}.HCL())}))

	// A body on standard input turns the request into a POST.
	out := h.Run(t, c.Agent, 0, "sh", "-c", `"$0" operator api /v1/jobs < "$1"`, h.Binary(t), body)
	h.Equal(t, "job of the evaluation", c.WaitEval(h.Decode[api.JobRegisterResponse](t, out).EvalID).JobID, "etl")

	jobs := h.Decode[[]struct{ ID string }](t, h.CLI(t, c, 0, "operator", "api", "-filter", `Type == "batch"`, "/v1/jobs"))
	h.Equal(t, "filtered jobs", jobs, []struct{ ID string }{{"etl"}})

	h.Mentions(t, h.CLI(t, c, 0, "operator", "api", "-dryrun", "-X", "DELETE", "/v1/job/web"), "curl", "DELETE", c.URL+"/v1/job/web")
	h.Equal(t, "stop after a dry run", *h.ReadJob(t, c, "web").Stop, false)
	h.CLI(t, c, 0, "operator", "api", "-X", "DELETE", "/v1/job/web?purge=true")
	h.Equal(t, "jobs after a purge", filtered(t, c, "/v1/jobs", "ID", ""), []string{"etl"})
}

// followLog runs the monitor command, and returns what reads all that it has printed.
func followLog(t *testing.T, through *h.Agent, args ...string) func() string {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	h.Must(t, err)
	cmd := h.Counted(t, exec.CommandContext(t.Context(), h.Binary(t), append([]string{"monitor"}, args...)...))
	cmd.Env, cmd.Stdout, cmd.Stderr = h.Environ("NOMAD_ADDR="+through.URL), out, out
	h.Must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Wait(), out.Close() })
	return func() string { return h.ReadFile(t, out.Name()) }
}

func TestDroverMonitorFollowsAnyAgentBelowItsOwnLevel(t *testing.T) {
	t.Parallel()
	const quiet = `log_level = "warn"`
	c := h.StartServers(t, 2, quiet)
	node := c.AddNode("n1", quiet)
	ofNode := followLog(t, c.Servers[1], "-node-id", node.NodeID[:8], "-log-level", "DEBUG", "-json", "-log-include-location")
	ofServer := followLog(t, node, "-server-id", "server-2", "-log-level", "debug")
	atInfo := followLog(t, node)
	frames, _ := c.API.Agent().Monitor(t.Context().Done(), &api.QueryOptions{Params: map[string]string{"log_level": "debug"}})

	h.Await(t, "each shows its agent's requests", true, func() bool {
		get(t, node, "/v1/client/metadata")
		get(t, c.Servers[1], "/v1/agent/servers")
		return strings.Contains(ofNode(), "/v1/client/metadata") && strings.Contains(ofServer(), "/v1/agent/servers")
	})
	h.Equal(t, "the node's has the server's", strings.Contains(ofNode(), "/v1/agent/servers"), false)
	h.Equal(t, "the server's has the node's", strings.Contains(ofServer(), "/v1/client/metadata"), false)
	h.Equal(t, "debug lines at info, or in the agent's own log", strings.Contains(atInfo()+node.Log(), "DEBUG"), false)
	first, _, _ := strings.Cut(ofNode(), "\n")
	h.Mentions(t, first, `"@level":"`, `"@message":"`, `"@timestamp":"`, `"@caller":"`)
	get(t, c.Agent, "/v1/regions")
	var streamed []byte
	h.Await(t, "the API client's stream shows the request", true, func() bool {
		for {
			select {
			case frame := <-frames:
				if frame == nil {
					t.Fatalf("the stream ended after:\n%s", streamed)
				}
				streamed = append(streamed, frame.Data...)
			default:
				return bytes.Contains(streamed, []byte("/v1/regions"))
			}
		}
	})

	h.Mentions(t, h.CLI(t, c, 1, "monitor", "-log-level", "loud"), "Unknown log level")
	status, _ := get(t, c.Agent, "/v1/agent/monitor?server_id=leader&node_id="+node.NodeID)
	h.Equal(t, "status with two targets", status, 400)
}

func TestJSONLogsHaveNomadsKeys(t *testing.T) {
	t.Parallel()
	dir := h.TempDir(t)
	h.Start(t, fmt.Sprintf("log_json = true\nlog_file = %q", dir+"/"))
	line, err := bufio.NewReader(strings.NewReader(h.ReadFile(t, dir, "nomad.log"))).ReadString('\n')
	h.Must(t, err)
	record := h.Decode[map[string]any](t, line)
	h.Equal(t, "has a level, in "+line, slices.Contains([]any{"debug", "info", "warn"}, record["@level"]), true)
	h.Equal(t, "has a message and a time", record["@message"] != nil && record["@timestamp"] != nil, true)
}

func TestDroverAgentsDescribeThemselvesWithoutSecrets(t *testing.T) {
	t.Parallel()
	c := h.Start(t, `consul { token = "hunter2" }`, `server { encrypt = "aHVudGVyMmh1bnRlcjJodW50ZXIyaHVudGVyMmh1bnQ=" }`)
	node := c.AddNode("n1", `client { node_class = "big" }`)

	h.Mentions(t, h.CLI(t, c, 0, "agent-info"), "raft\n", "  leader = true", "  encrypted = true")
	self := h.CLI(t, c, 0, "agent-info", "-json")
	h.Equal(t, "a secret in "+self, strings.Contains(self, "hunter2") || strings.Contains(self, "aHVudGVy"), false)
	h.Equal(t, "template", h.CLI(t, c, 0, "agent-info", "-t", "{{.member.Name}}"), "server-1.global\n")
	h.Equal(t, "template for Nomad", h.CLI(t, c, 0, "agent-info", "-t", "{{.Member.Name}} {{.Stats.nomad.leader}} {{.Config.Region}}"), "server-1.global true global\n")

	host, err := c.API.Agent().Host("", node.NodeID, nil)
	h.Must(t, err)
	h.Equal(t, "agent", host.AgentID, node.NodeID)
	h.Equal(t, "TMPDIR", host.HostData.Environment["TMPDIR"], filepath.Dir(node.DataDir))
	h.Equal(t, "DOCKER_HOST", host.HostData.Environment["DOCKER_HOST"], "<redacted>")

	h.Mentions(t, h.CLI(t, c, 0, "node", "identity", "get", node.NodeID[:8]), node.NodeID, "big")
	issued := func() float64 {
		identity, err := c.API.Nodes().Identity().Get(&api.NodeIdentityGetRequest{NodeID: node.NodeID}, nil)
		h.Must(t, err)
		return identity.Claims["iat"].(float64)
	}
	before := issued()
	h.Await(t, "renewed", true, func() bool {
		h.CLI(t, c, 0, "node", "identity", "renew", node.NodeID)
		return issued() > before
	})

	config := func(args ...string) string {
		return h.CLI(t, c, 0, append([]string{"node", "config", "-address", node.URL}, args...)...)
	}
	h.Equal(t, "servers", config("-servers"), c.RPC+"\n")
	other := fmt.Sprint("127.0.0.1:", h.FreePort(t))
	config("-update-servers", c.RPC, other)
	h.Mentions(t, config("-servers"), c.RPC, other)

	c.Kill()
	_, err = node.API.Nodes().Identity().Renew(&api.NodeIdentityRenewRequest{}, nil)
	h.Equal(t, "status of a renewal with no server", h.StatusOf(err), 503)
}

func TestDroverDebugRecordsAnArchiveAndSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	c := h.Start(t, fmt.Sprintf("enable_debug = true\nlog_file = %q", h.TempDir(t)+"/"))
	node := c.AddNode("n1")
	submitAll(c, "web")
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%q", r.URL.Path+" "+r.Header.Get("X-Consul-Token")+r.Header.Get("X-Vault-Token"))
	}))
	defer outside.Close()

	dir := t.TempDir()
	out := h.Run(t, c.Agent, 0, "env", "-C", dir, h.Binary(t), "operator", "debug", "-duration", "4s", "-interval", "2s", "-log-file-export", "-event-topic", "Job",
		"-consul-http-addr", outside.URL, "-consul-token", "c", "-vault-address", outside.URL, "-vault-token", "v")
	h.Run(t, c.Agent, 0, "sh", "-c", `cd "$0" && tar xf *.tar.gz --strip-components 1`, dir)
	h.Mentions(t, out, "Created debug archive", "errors.txt")
	const server = "server/server-1.global/"
	for file, want := range map[string]string{
		"index.json": "cluster/members.json", "cluster/members.json": "server-1", "cluster/eventstream.json": "JobRegistered", "interval/0000/jobs.json": `"web"`,
		"interval/0000/metrics.json": "nomad.raft.peers", "interval/0000/consul-leader.json": "/v1/status/leader c", "interval/0000/vault-sys-health.json": "/v1/sys/health v",
		server + "monitor.log": "answered a request", server + "monitor_export.log": "this server leads", server + "goroutine-debug2_0000.txt": "goroutine ",
		"client/" + node.NodeID + "/agent-host.json": node.NodeID, "errors.txt": "enable_debug",
	} {
		h.Mentions(t, h.ReadFile(t, dir, file), want)
	}
	h.Equal(t, "start of the CPU profile, in gzip", h.ReadFile(t, dir, server, "profile_0000.prof")[:2], "\x1f\x8b")

	h.Mentions(t, h.CLI(t, c, 1, "operator", "debug", "-server-id", "nobody"), "nobody")
	for agent, want := range map[*h.Agent]int{c.Agent: 200, node: 403} {
		status, _ := get(t, agent, "/debug/pprof/heap")
		h.Equal(t, "status of a profile of "+agent.Name, status, want)
	}
}

func TestEitherProgramRecordsAnAgentThatIsAServerOrANode(t *testing.T) {
	withBothPrograms(t, func(t *testing.T, program string) {
		c := h.Start(t, fmt.Sprintf(`vault { address = "http://127.0.0.1:%d" }`, h.FreePort(t)))
		node := c.AddNode("n1", fmt.Sprintf(`vault { address = "http://127.0.0.1:%d" }`, h.FreePort(t)))
		submitAll(c, "web")
		for _, address := range []string{c.URL, node.URL} {
			folder := t.TempDir()
			user{c, t, program, nil}.run("operator debug -duration 1s -interval 1s -address", address, "-output", folder)
			for pattern, word := range map[string]string{"interval/0000/jobs.json": "web", "client/*/agent-host.json": node.NodeID} {
				files, _ := filepath.Glob(filepath.Join(folder, "*", pattern))
				if len(files) != 1 {
					t.Fatalf("%s: got %v", pattern, files)
				}
				text, err := os.ReadFile(files[0])
				h.Must(t, err)
				h.Mentions(t, string(text), word)
			}
		}
	})
}
