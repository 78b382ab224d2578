//go:build linux

package security

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

const auditOn = "audit { enabled = true }"

func auditText(t *testing.T, agents ...*h.Agent) (text string) {
	t.Helper()
	for _, agent := range agents {
		data, err := os.ReadFile(filepath.Join(agent.DataDir, "audit", "audit.log"))
		h.Must(t, err)
		text += string(data)
	}
	return text
}

// audited sums up each line that holds the word, as "STAGE AGENT WHO METHOD NAMESPACE/OBJECT STATUS".
func audited(t *testing.T, text, word string) (lines []string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if !strings.HasSuffix(line, "\n") {
			continue // it is being written
		}
		p := h.Decode[struct {
			Payload struct {
				Stage   string
				Auth    struct{ Name string }
				Request struct {
					Operation, Object string
					Namespace         struct{ ID string }
					Agent             struct{ Name string } `json:"node_meta"`
				}
				Response struct {
					Status int `json:"status_code"`
				}
			}
		}](t, line).Payload
		if r := p.Request; strings.Contains(line, word) {
			lines = append(lines, fmt.Sprintf("%s %s %s %s %s/%s %d", strings.TrimPrefix(p.Stage, "Operation"), r.Agent.Name, p.Auth.Name, r.Operation, r.Namespace.ID, r.Object, p.Response.Status))
		}
	}
	return lines
}

func bothStages(request string, status int) []string {
	return []string{"Received " + request + " 0", fmt.Sprint("Complete ", request, " ", status)}
}

func auditedRequest(t *testing.T, agent *h.Agent, method, path, body string, headers ...string) int {
	t.Helper()
	status, _ := h.Ask(t, agent, method, path, body, headers...)
	return status
}

func TestDroverAuditLogsEachRequestOnceAcrossALeaderChange(t *testing.T) {
	t.Parallel()
	c := h.StartServers(t, 3, auditOn)
	silent, logging := c.AddNode("silent"), c.AddNode("logging", auditOn)
	all := append([]*h.Agent{logging}, c.Servers...)
	register := func(through *h.Agent, id string) []string {
		// A user cannot claim that the request is logged already.
		body := fmt.Sprintf(`{"Job": {"ID": %q, "TaskGroups": [{"Name": "g", "Count": 0, "Tasks": [{"Name": "t", "Driver": "mock_driver"}]}]}}`, id)
		h.Equal(t, "status", auditedRequest(t, through, "PUT", "/v1/jobs", body, "X-Drover-Audited", "global", "X-Drover-Caller", ""), 200)
		return audited(t, auditText(t, all...), id)
	}
	for _, agent := range all {
		h.Equal(t, "through "+agent.Name, register(agent, "via-"+agent.Name), bothStages(agent.Name+"  PUT default/via-"+agent.Name, 200))
	}
	lines := register(silent, "via-silent")
	h.Equal(t, "lines through a node with no log", len(lines), 2)
	h.Mentions(t, strings.Join(lines, "\n"), "Complete server-")

	_, survivors := h.KillLeader(t, c)
	heir := survivors[0]
	h.Equal(t, "after the change", register(heir, "via-heir"), bothStages(heir.Name+"  PUT default/via-heir", 200))

	out, code := logging.CLI("operator", "audit", "-changes", "via-")
	h.Equal(t, "exit code", code, 0)
	h.Mentions(t, out, "via-heir", "via-logging", "via-"+survivors[1].Name, "PUT /v1/jobs")
	h.Equal(t, "times that a request is listed", strings.Count(out, "via-heir"), 1)
	out, _ = heir.CLI("operator", "audit", "-server-id", heir.Name, "-changes", "-n", "1", "-t", "{{range .}}{{.payload.request.object}}{{end}}")
	h.Equal(t, "the heir's last change", out, "via-heir\n")
}

func TestDroverAuditLogsARequestOnceInEachRegion(t *testing.T) {
	t.Parallel()
	east, west := h.Start(t, auditOn, `region = "east"`), h.Start(t, auditOn, `region = "west"`)
	_, err := east.API.Agent().Join(west.Gossip)
	h.Must(t, err)
	h.Await(t, "status", 200, func() int { return auditedRequest(t, east.Agent, "GET", "/v1/jobs?region=west", "") })
	auditedRequest(t, east.Agent, "GET", "/v1/job/far?region=west", "")
	for _, c := range []*h.Cluster{east, west} {
		h.Equal(t, "lines", audited(t, auditText(t, c.Agent), "/v1/job/far"), bothStages("server-1  GET default/far", 404))
	}
}

func TestDroverAuditNamesEveryKindOfCallerAndNoSecret(t *testing.T) {
	t.Parallel()
	c := h.Start(t, h.ACLsOn, auditOn)
	root := c.Bootstrap()
	node := c.AddNode("n1", h.ACLsOn, auditOn)
	intern, _, err := c.API.ACLTokens().Create(&api.ACLToken{Name: "intern", Type: "client", Policies: []string{"auditor"}}, nil)
	h.Must(t, err)
	expect := func(word string, want []string) {
		t.Helper()
		h.Equal(t, word, audited(t, auditText(t, c.Agent, node), word), want)
	}
	const admin = "server-1 Bootstrap Token "
	as := func(token, method, path, body string) int {
		return auditedRequest(t, c.Agent, method, path, body, "X-Nomad-Token", token)
	}
	expect(`"object":"intern"`, bothStages(admin+"PUT default/intern", 200))

	as(intern.SecretID, "DELETE", "/v1/job/payroll?namespace=hr", "")
	expect("payroll", bothStages("server-1 intern DELETE hr/payroll", 403))
	as("", "GET", "/v1/nowhere?token=hunter2", "")
	expect("nowhere", bothStages("server-1 Anonymous Token GET default/", 404))
	auditedRequest(t, c.Agent, "PUT", "/v1/system/gc", "", "Origin", "http://127.0.0.1:1")
	expect("system/gc", bothStages("server-1 Anonymous Token PUT default/", 403))
	as(root, "PUT", "/v1/var/db?hunter2&X-Nomad-Token=hunter2", `{"Items": {"password": "hunter2"}}`)
	expect("/v1/var/db", bothStages(admin+"PUT default/db", 200))
	as(root, "PUT", "/v1/jobs/parse", `{"JobHCL": "job \"x\" { hunter2 }"}`)
	as("hunter2", "GET", "/v1/jobs?filter=hunter2", "")
	as(root, "GET", "/v1/operator/audit?search=hunter2", "")
	as(root, "GET", "/v1/acl/token/"+intern.SecretID, "")
	once, _, err := c.API.ACLTokens().UpsertOneTimeToken(nil)
	h.Must(t, err)
	_, _, err = c.API.ACLTokens().ExchangeOneTimeToken(once.OneTimeSecretID, nil)
	h.Must(t, err)

	c.Submit(h.Spec{ID: "app", Script: "exec sleep 600", Task: "identity { file = true }"}.HCL())
	alloc := c.Alloc(c.WaitAllocs("app", "running", 1)[0].ID)
	h.CLI(t, c, 0, "alloc", "exec", "-token", root, "-task", "t", alloc.ID, "echo", "hunter2")
	expect(alloc.ID+"/exec", bothStages(admin+"GET default/"+alloc.ID, 101))
	// A browser sends its token in the first message.
	conn, _, err := websocket.Dial(t.Context(), c.URL+"/v1/client/allocation/"+alloc.ID+`/exec?ws_handshake=true&task=browser&command=["true"]`, nil)
	h.Must(t, err)
	h.Must(t, conn.Write(t.Context(), websocket.MessageText, fmt.Appendf(nil, `{"version":1,"auth_token":%q}`, intern.SecretID)))
	_, _, err = conn.Read(t.Context())
	h.Mentions(t, fmt.Sprint(err), "Permission denied")
	expect("task=browser", bothStages("server-1 intern GET default/"+alloc.ID, 403))
	stream, err := c.API.Raw().Response("/v1/agent/monitor?node_id="+node.NodeID, nil)
	h.Must(t, err)
	expect("/v1/agent/monitor", bothStages(admin+"GET default/", 200)) // while it lasts
	h.Must(t, stream.Close())
	socket := socketOf(t, node, alloc.ID)
	socket.get(socket.identity, "/v1/services")
	expect("/v1/services", bothStages("n1 default:app:g:t:"+alloc.ID+" GET default/", 200))
	socket.get("", "/v1/regions")
	expect(`"task API"`, slices.Concat(bothStages("n1 default:app:g:t:"+alloc.ID+" GET default/", 200), bothStages("n1 Anonymous Token GET default/", 401)))

	for _, secret := range []string{"hunter2", root, intern.SecretID, once.OneTimeSecretID, socket.identity} {
		expect(secret, nil)
	}
	h.Mentions(t, h.CLI(t, c, 1, "operator", "audit", "-token", intern.SecretID), "operator:audit-read")
	_, err = c.API.ACLPolicies().Upsert(&api.ACLPolicy{Name: "auditor", Rules: `operator { capabilities = ["audit-read"] }`}, nil)
	h.Must(t, err)
	h.Mentions(t, h.CLI(t, c, 0, "operator", "audit", "-token", intern.SecretID, "-failed", "payroll"), "intern ("+intern.AccessorID[:8]+")", "403")
	info, err := os.Stat(filepath.Join(c.DataDir, "audit", "audit.log"))
	h.Must(t, err)
	h.Equal(t, "mode", info.Mode().Perm(), 0o600)
}

func TestDroverEnforcedAuditRefusesWhatAFullDiskCannotHold(t *testing.T) {
	t.Parallel()
	h.NeedRoot(t)
	example, err := os.ReadFile(h.Example(t, "audit", "agent.hcl"))
	h.Must(t, err)
	for name, tc := range map[string]struct {
		sink, filter string
		status       int
	}{
		"enforced":             {status: 503},
		"with only the result": {filter: `filter "late" { endpoints = ["*"], stages = ["OperationReceived"], operations = ["*"] }`, status: 503},
		"best-effort":          {sink: `delivery_guarantee = "best-effort"`, status: 200},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			disk := h.TempDir(t)
			h.Must(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=512k"))
			t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
			path, filler := filepath.Join(disk, "audit.log"), filepath.Join(disk, "filler")
			c := h.Start(t, string(example), fmt.Sprintf("audit {\n sink \"audit\" {\n path = %q\n %s\n}\n%s\n}", path, tc.sink, tc.filter))
			create := func(name string) int { return auditedRequest(t, c.Agent, "PUT", "/v1/namespace/"+name, "") }
			h.Equal(t, "with room", create("before"), 200)
			if os.WriteFile(filler, make([]byte, 1<<20), 0o600) == nil {
				t.Fatal("the disk is not full")
			}

			var served []string
			for i := range 20 { // the file's last page has some room
				if name := fmt.Sprint("full-", i); create(name) == 200 {
					served = append(served, name)
				}
			}
			h.Equal(t, "when full", create("last"), tc.status)
			h.Equal(t, "a probe, which is filtered", auditedRequest(t, c.Agent, "GET", "/v1/agent/health", ""), 200)
			h.Mentions(t, c.Log(), "the audit log cannot be written")

			h.Must(t, os.Remove(filler))
			h.Equal(t, "with room again", create("after"), 200)
			var stored []string
			namespaces, _, err := c.API.Namespaces().PrefixList("full-", nil)
			h.Must(t, err)
			for _, namespace := range namespaces {
				stored = append(stored, namespace.Name)
			}
			slices.Sort(served)
			slices.Sort(stored)
			h.Equal(t, "what had an effect", stored, served)

			text, err := os.ReadFile(path)
			h.Must(t, err)
			if served = append(served, "before", "after"); tc.status == 200 {
				served = []string{"before", "after"}
			}
			for _, name := range served {
				h.Mentions(t, strings.Join(audited(t, string(text), "/v1/namespace/"), "\n"), "Complete server-1  PUT default/"+name+" 200")
			}
		})
	}
}
