//go:build linux

package ui_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	nomad "github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/summary"
)

func fetch(t *testing.T, address, token string) (*http.Response, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	h.Must(t, err)
	request.Header.Set("X-Nomad-Token", token)
	reply, err := http.DefaultTransport.RoundTrip(request)
	h.Must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	h.Must(t, err)
	return reply, string(body)
}

func TestDroverServesThePagesAsConfigured(t *testing.T) {
	c := h.Start(t, `ui {
		label { text = "</script><b>" }
		content_security_policy { frame_ancestors = ["https://portal.example.com", "'self'"] }
	}`)
	reply, _ := fetch(t, c.URL+"/?ott=x", "")
	h.Equal(t, "where / leads", reply.Header.Get("Location"), "/ui/?ott=x")
	reply, index := fetch(t, c.URL+"/ui/jobs/a%2Fb@default", "")
	h.Mentions(t, reply.Header.Get("Content-Security-Policy"), "default-src 'none';", "script-src 'self';", "frame-ancestors https://portal.example.com 'self';")
	h.Equal(t, "whether the label is markup", strings.Contains(index, "<b>"), false)

	script := regexp.MustCompile(`/ui/assets/\w+/main\.js`).FindString(index)
	reply, _ = fetch(t, c.URL+script, "")
	h.Mentions(t, reply.Header.Get("Content-Type")+reply.Header.Get("Cache-Control"), "text/javascript", "immutable")
	for _, name := range []string{"absent.js", "../index.html", "lib"} {
		reply, _ = fetch(t, c.URL+strings.TrimSuffix(script, "main.js")+name, "")
		h.Equal(t, "the status of "+name, reply.StatusCode, http.StatusNotFound)
	}

	reply, text := fetch(t, c.AddNode("n1", `ui { enabled = false }`).URL+"/ui/", "")
	h.Equal(t, "the status with the UI off", reply.StatusCode, http.StatusNotFound)
	h.Mentions(t, text, "ui { enabled = true }")

	out := h.CLI(t, c, 1, "config", "validate", h.WriteFile(t, "agent.hcl", `data_dir = "/tmp/unused"
		server { enabled = true }
		ui {
			vault { ui_url = "javascript:alert(1)" }
			content_security_policy { img_src = ["'self'; script-src *"] }
		}`))
	h.Mentions(t, out, "ui.vault.ui_url", "ui.content_security_policy.img_src")
}

func TestDroverTheUICommandOpensAPage(t *testing.T) {
	c := h.StartWithNode(t)
	c.Submit(h.Spec{ID: "web"}.HCL())
	alloc := c.WaitAllocs("web", "running", 1)[0]

	// This stands in for the desktop.
	opener := h.WriteFile(t, "xdg-open", "#!/bin/sh\nprintf %s \"$1\" >\"$0.opened\"\n")
	h.Must(t, os.Chmod(opener, 0o755))
	t.Setenv("PATH", filepath.Dir(opener)+":"+os.Getenv("PATH"))
	for _, tc := range [][2]string{
		{"ui", "/ui/"},
		{"ui we", "/ui/jobs/web@default"},
		{"ui " + alloc.ID[:8], "/ui/allocations/" + alloc.ID},
		{"ui " + alloc.NodeID[:8], "/ui/clients/" + alloc.NodeID},
		{"ui -namespace default", "/ui/?namespace=default"},
	} {
		h.CLI(t, c, 0, strings.Fields(tc[0])...)
		h.Await(t, "what "+tc[0]+" opens", c.URL+tc[1], func() string {
			opened, _ := os.ReadFile(opener + ".opened")
			return string(opened)
		})
	}
	h.Mentions(t, h.CLI(t, c, 1, "ui", "nothing"), "nothing")
	h.Mentions(t, h.CLI(t, c, 1, "ui", "-authenticate"), "ACL support disabled")

	h.StartOnTerminal(t, c.Command("job", "status", "-short", "web"), 40, 120).Await("In the web UI: " + c.URL + "/ui/jobs/web@default")
	h.Equal(t, "whether a script gets the hint", strings.Contains(h.CLI(t, c, 0, "job", "status", "web"), "web UI"), false)
}

func TestDroverSummariesAndTerminalsGoByTheToken(t *testing.T) {
	s := startSite(t, "", "n1")
	_, err := s.API.Namespaces().Register(&nomad.Namespace{Name: "secret"}, nil)
	h.Must(t, err)
	s.Submit(h.Spec{ID: "web", Count: 3, Script: "sleep 1000"}.HCL())
	s.Submit(h.Spec{ID: "huge", Memory: 1 << 24}.HCL())
	s.Submit(h.Spec{ID: "hidden", Memory: 100, Job: `namespace = "secret"`}.HCL())
	alloc := s.WaitAllocs("web", "running", 3)[0]
	reader := s.TokenWith("reader", "namespace \"default\" { policy = \"read\" }\nnode { policy = \"read\" }").SecretID
	lister := s.TokenWith("lister", `namespace "default" { capabilities = ["list-jobs"] }`).SecretID

	s.Case("summaries", func(t *testing.T) {
		read := func(token, route string) string {
			_, body := fetch(t, s.URL+"/v1/ui/"+route, token)
			h.Equal(t, "whether "+route+" names another namespace's job", token != s.root && strings.Contains(body, "hidden"), false)
			return body
		}
		h.Await(t, "the node's load", summary.Load{Used: summary.Share{CPU: 200, MemoryMB: 196}, Allocs: 4}, func() summary.Load {
			return h.Decode[summary.NodeRow](t, read(reader, "node/"+alloc.NodeID)).Load
		})
		h.Equal(t, "a reader's blocks", len(h.Decode[summary.Page[summary.NodeRow]](t, read(reader, "nodes?blocks=true")).Rows[0].Blocks), 3)
		h.Equal(t, "all jobs", h.Decode[summary.Page[summary.JobRow]](t, read(s.root, "jobs?namespace=*")).Total, 3)
		allocs := h.Decode[summary.Page[summary.AllocRow]](t, read(reader, "allocations?namespace=*&rows=2&skip=2"))
		h.Equal(t, "rows and total", []int{len(allocs.Rows), allocs.Total}, []int{1, 3})

		h.Mentions(t, h.Decode[summary.Overview](t, read(reader, "overview?namespace=*")).TroubledJobs.Rows[0].Problem, "No node for g")
		listed := h.Decode[summary.Overview](t, read(lister, "overview?namespace=*"))
		h.Equal(t, "what a lister learns of the cause", listed.TroubledJobs.Rows[0].Problem, "")
		h.Equal(t, "what it learns of the nodes", listed.Fleet, nil)

		held := h.Decode[[]string](t, read(reader, "capabilities?namespace=secret"))
		h.Equal(t, "node:read and read-job", []bool{slices.Contains(held, "node:read"), slices.Contains(held, "namespace:read-job")}, []bool{true, false})
		for _, route := range []string{"nodes?order=size", "allocations?node=x", "allocations?job=web&namespace=*", "jobs?skip=-1"} {
			reply, _ := fetch(t, s.URL+"/v1/ui/"+route, s.root)
			h.Equal(t, "the status of "+route, reply.StatusCode, http.StatusBadRequest)
		}
	})

	s.Case("handshake", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), h.Patience)
		defer cancel()
		// exec returns all that is said, and how it ends.
		exec := func(agent, origin, first string) (said string) {
			query := url.Values{"task": {"t"}, "command": {`["echo","hello"]`}, "ws_handshake": {"true"}}
			conn, _, err := websocket.Dial(ctx, agent+"/v1/client/allocation/"+alloc.ID+"/exec?"+query.Encode(), &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}})
			if err != nil {
				return err.Error()
			}
			defer func() { _ = conn.CloseNow() }()
			h.Must(t, conn.Write(ctx, websocket.MessageText, []byte(first)))
			for {
				var message api.ExecOutput
				if err := wsjson.Read(ctx, conn, &message); err != nil {
					return said + err.Error()
				} else if message.Stdout != nil {
					said += string(message.Stdout.Data)
				}
			}
		}
		shake := func(token string) string { return fmt.Sprintf(`{"version":1,"auth_token":%q}`, token) }
		for _, agent := range []string{s.URL, s.Nodes[0].URL} {
			h.Mentions(t, exec(agent, agent, shake(s.root)), "hello", "StatusNormalClosure")
			h.Mentions(t, exec(agent, agent, shake(reader)), "Permission denied", "alloc-exec")
			h.Mentions(t, exec(agent, agent, shake("")), "Permission denied")
			h.Mentions(t, exec(agent, agent, `{"version":2}`), "the first message must be")
			h.Mentions(t, exec(agent, "https://elsewhere.example.com", shake(s.root)), "403")
		}
	})
}
