//go:build linux

package operator

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

const shopJob = `
variable "release" { default = "one" }
job "shop" {
  group "g" {
    update {
      canary           = 1
      min_healthy_time = "100ms"
    }
    scaling { max = 5 }
    network {
      port "http" {}
    }
    service {
      name     = "shop"
      provider = "nomad"
      port     = "http"
    }
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "trap 'echo signalled' USR1; echo ${var.release} | tee local/release; while :; do sleep 0.2; done"]
      }
      action "greet" {
        command = "/bin/echo"
        args    = ["greetings"]
      }
    }
  }
}`

func TestCommandsTakeAJobThroughItsVersions(t *testing.T) {
	withBothPrograms(t, func(t *testing.T, program string) {
		u := user{Cluster: h.StartWithNode(t), t: t, program: program}
		file := h.WriteFile(t, "shop.hcl", shopJob)
		u.sees("job validate "+file, "successful")
		h.Mentions(t, u.exits(1, "job plan", file), "1 create")
		u.run("job run -detach", file)
		u.awaits("deployment list", "successful")
		u.sees("job inspect shop", `"ID": "shop"`)
		u.sees("job inspect -hcl shop", `variable "release"`)
		u.run("job tag apply -name golden shop")

		// canary submits a release, and returns its deployment once that may be promoted.
		canary := func(release string) (id string) {
			u.run("job run -detach -var release="+release, file)
			h.Await(t, "a healthy canary", true, func() bool {
				d, _, err := u.API.Jobs().LatestDeployment("shop", nil)
				h.Must(t, err)
				id = d.ID
				return d.Status == "running" && d.TaskGroups["g"].HealthyAllocs == 1
			})
			return id
		}
		second := canary("two")
		u.run("deployment pause", second[:8])
		u.sees("deployment status "+second[:8], "paused")
		u.run("deployment resume -detach", second)
		u.run("deployment promote -detach", second)
		u.awaits("deployment status "+second, "successful")
		third := canary("three")
		u.run("deployment fail -detach", third)
		u.sees("job deployments shop", second[:8], third[:8], "failed")
		h.Equal(t, "failed deployments", u.value("deployment list -t {{range.}}{{.ID}}{{end}} -filter", `Status == "failed"`), third)
		fourth := canary("four")
		u.run("job promote -detach shop")
		u.awaits("deployment status "+fourth, "successful")

		u.sees("job history -p shop", "golden", "four")
		u.run("job revert -detach shop golden")
		u.sees("job inspect shop", "echo one")
		u.run("job tag unset -name golden shop")
		u.misses("job history shop", "golden")
		u.run("job stop -detach shop")
		h.Equal(t, "stopped", *h.ReadJob(t, u.Cluster, "shop").Stop, true)
		u.run("job start -detach shop")
		h.Equal(t, "stopped", *h.ReadJob(t, u.Cluster, "shop").Stop, false)
	})
}

func TestCommandsWorkOnRunningAllocations(t *testing.T) {
	withBothPrograms(t, func(t *testing.T, program string) {
		u := user{Cluster: h.StartWithNode(t), t: t, program: program}
		u.run("job run -detach", h.WriteFile(t, "shop.hcl", shopJob))
		u.awaits("deployment list", "successful")
		alloc := u.WaitAllocs("shop", "running", 1)[0]
		id := alloc.ID[:8]
		u.sees("job allocs shop", id, "running")
		u.sees("alloc status -stats "+id, "Memory Stats", "Started")
		u.sees("eval list -job shop", alloc.EvalID[:8])
		u.sees("eval status "+alloc.EvalID[:8], "complete", "job-register")
		u.awaits("alloc logs "+id, "one")
		u.sees("alloc fs "+id+" t/local", "release")
		h.Equal(t, "file", u.value("alloc fs -tail -n 1", id, "t/local/release"), "one")
		h.Equal(t, "exec", u.value("alloc exec -i=false", id, "/bin/sh", "-c", "echo $NOMAD_ALLOC_ID"), alloc.ID)
		h.Equal(t, "action", u.value("job action -i=false -job shop -group g -task t greet"), "greetings")
		u.run("alloc signal -s USR1", id)
		u.awaits("alloc logs "+id, "signalled")
		restarts := func() uint64 { return u.Alloc(alloc.ID).TaskStates["t"].Restarts }
		u.run("alloc restart", id)
		h.Await(t, "restarts", 1, restarts)
		h.Await(t, "state", "running", func() string { return u.Alloc(alloc.ID).TaskStates["t"].State })
		u.run("job restart -yes -on-error=fail shop")
		h.Await(t, "restarts", 2, restarts)

		u.awaits("service list", "shop")
		u.awaits("service info shop", id)
		instances, _, err := u.API.Services().Get("shop", nil)
		h.Must(t, err)
		u.run("service delete shop", instances[0].ID)
		u.misses("service list", "shop")

		u.run("alloc stop -detach", id)
		u.WaitAllocs("shop", "complete", 1)
		u.run("job scale -detach shop 2")
		u.WaitAllocs("shop", "running", 2)
		u.sees("job scaling-events -verbose shop", "submitted using")
		policy := u.value("scaling policy list -t {{range.}}{{.ID}}{{end}}")
		u.sees("scaling policy info "+policy, "Job:shop", "Group:g")
		evals := len(filtered(t, u.Cluster, "/v1/evaluations", "ID", ""))
		u.run("job eval -detach shop")
		h.Equal(t, "there is a new evaluation", len(filtered(t, u.Cluster, "/v1/evaluations", "ID", "")) > evals, true)

		u.Submit(h.Spec{ID: "convert", Type: "batch", Job: "parameterized {}", Mock: quickExit}.HCL())
		u.Submit(h.Spec{ID: "nightly", Type: "batch", Job: `periodic { crons = ["@yearly"] }`, Mock: quickExit}.HCL())
		u.run("job dispatch -detach convert")
		u.run("job periodic force -detach nightly")
		u.sees("job status convert", "convert/dispatch-")
		u.sees("job status nightly", "nightly/periodic-")
	})
}

func TestCommandsManageNodesAndTheCluster(t *testing.T) {
	withBothPrograms(t, func(t *testing.T, program string) {
		u := user{Cluster: h.StartWithNode(t), t: t, program: program}
		node, other := u.Nodes[0].NodeID, u.AddNode("n2").NodeID
		h.Equal(t, "filtered nodes", u.value("node status -quiet -filter", `Name == "n2"`), other)
		page := u.run("node status -per-page 1")
		h.Mentions(t, page, min(node, other)[:8], "-page-token "+max(node, other))
		u.misses("node status -page-token "+max(node, other), min(node, other)[:8])
		u.run("node meta apply -node-id", node[:8], "rack=r9")
		u.sees("node meta read -node-id "+node[:8], "r9")
		u.run("node eligibility -disable", node)
		u.sees("node status", "ineligible")
		u.run("node eligibility -enable", node)
		u.misses("node status", "ineligible")
		u.sees("node drain -enable -yes -m repairs "+node, "complete")
		u.sees("node status -json "+node, "repairs", "ineligible")

		u.run("node pool apply", h.WriteFile(t, "pool.hcl", `node_pool "gpu" { description = "fast" }`))
		u.Submit(h.Spec{ID: "trainer", Job: `node_pool = "gpu"`}.HCL())
		u.sees("node pool info gpu", "fast")
		h.Equal(t, "filtered pools", u.value("node pool list -t {{range.}}{{.Name}}{{end}} -filter", `Description == "fast"`), "gpu")
		u.sees("node pool jobs gpu", "trainer")
		u.sees("node pool nodes default", "n1", "n2")
		u.run("job stop -purge trainer")
		u.run("node pool delete gpu")
		u.misses("node pool list", "gpu")

		u.run("namespace apply -description sales shop")
		u.sees("namespace status shop", "sales")
		u.sees("namespace inspect shop", `"sales"`)
		u.run("var put -namespace shop db/main user=ann")
		h.Equal(t, "item", u.value("var get -namespace shop -item user db/main"), "ann")
		u.sees("var list -namespace shop", "db/main")
		u.sees("var lock -namespace shop db/lock echo held", "held")
		u.run("var purge -namespace shop db/main")
		u.run("var purge -namespace shop db/lock")
		u.run("namespace delete shop")
		u.misses("namespace list", "shop")

		u.sees("server members", "server-1.global", "alive")
		u.sees("operator raft list-peers", u.RPC, "leader")
		u.run("operator autopilot set-config -max-trailing-logs 777")
		u.sees("operator autopilot get-config", "MaxTrailingLogs = 777")
		u.sees("operator autopilot health", "server-1")
		u.run("operator scheduler set-config -scheduler-algorithm spread")
		u.sees("operator scheduler get-config", "spread")
		u.run("operator root keyring rotate -now")
		u.sees("operator root keyring list", "inactive")
		u.run("system gc")
		u.misses("operator root keyring list", "inactive")

		u.Submit(h.Spec{ID: "kept"}.HCL())
		u.WaitAllocs("kept", "running", 1)
		u.run("system reconcile summaries")
		summary, _, err := u.API.Jobs().Summary("kept", nil)
		h.Must(t, err)
		h.Equal(t, "summary", summary.Summary["g"], api.TaskGroupSummary{Running: 1})
		backup := filepath.Join(t.TempDir(), "backup.snap")
		u.run("operator snapshot save", backup)
		u.run("job stop -purge kept")
		u.run("operator snapshot restore", backup)
		u.sees("job status", "kept")
	})
}

func TestCommandsManageACLs(t *testing.T) {
	withBothPrograms(t, func(t *testing.T, program string) {
		u := user{Cluster: h.Start(t, h.ACLsOn), t: t, program: program}
		u.env = []string{"NOMAD_TOKEN=" + u.value("acl bootstrap -t {{.SecretID}}")}
		u.run("acl policy apply -description look reader", h.WriteFile(t, "policy.hcl", `node { policy = "read" }`))
		u.sees("acl policy info reader", "look", `policy = "read"`)

		role := u.value("acl role create -name staff -policy reader -t {{.ID}}")
		u.run("acl role update -description everyone", role)
		u.sees("acl role info "+role, "everyone", "reader")
		u.sees("acl role info -by-name staff", role)

		token := h.Decode[api.ACLToken](t, u.run("acl token create -name ann -policy reader -json"))
		u.run("acl token update -name anna -type client -policy reader -role-name staff", token.AccessorID)
		u.sees("acl token info "+token.AccessorID, "anna", "staff")
		u.sees("acl token self -token "+token.SecretID, token.AccessorID)
		u.sees("acl policy self -token "+token.SecretID, "reader")
		u.sees("acl token list", "anna")
		h.Equal(t, "parts of an introduction token", strings.Count(u.value("node intro create -node-name n9"), "."), 2)

		settings := `{"JWKSURL": "` + u.URL + `/.well-known/jwks.json", "BoundAudiences": ["ci"]}`
		u.run("acl auth-method create -name ci -type JWT -token-locality local -max-token-ttl 1h -config", settings)
		u.run("acl auth-method update -max-token-ttl 2h ci")
		u.sees("acl auth-method info ci", "2h0m0s")
		u.sees("acl auth-method list", "JWT")
		rule := u.value("acl binding-rule create -auth-method ci -bind-type role -bind-name staff -t {{.ID}}")
		u.run("acl binding-rule update -description builders", rule)
		u.sees("acl binding-rule info "+rule, "builders", "staff")

		for _, record := range [][2]string{{"binding-rule", rule}, {"auth-method", "ci"}, {"token", token.AccessorID}, {"role", role}, {"policy", "reader"}} {
			kind, key := record[0], record[1]
			u.sees("acl "+kind+" list", key)
			u.run("acl "+kind+" delete", key)
			u.misses("acl "+kind+" list", key)
		}
	})
}

func TestCommandsMoveTheLeadAndRemoveAServer(t *testing.T) {
	withBothPrograms(t, func(t *testing.T, program string) {
		c := h.StartServers(t, 3, `autopilot { cleanup_dead_servers = false }`)
		u := user{Cluster: c, t: t, program: program}
		h.Eventually(t, func() error {
			out, _ := c.Run("env", program, "operator", "raft", "transfer-leadership", "-peer-address", c.RPC)
			leader, _ := c.API.Status().Leader()
			return h.Differs("leader, after "+out, leader, c.RPC)
		})
		u.run("operator raft transfer-leadership -peer-address", c.Servers[1].RPC)
		h.Await(t, "leader", c.Servers[1].RPC, func() string { leader, _ := c.API.Status().Leader(); return leader })

		peers, err := c.API.Operator().RaftGetConfiguration(nil)
		h.Must(t, err)
		last := peers.Servers[slices.IndexFunc(peers.Servers, func(s *api.RaftServer) bool { return s.Address == c.Servers[2].RPC })]
		c.Servers[2].Kill()
		u.awaits("server members", "failed")
		// The leader would add a server again that it still takes to be alive.
		h.Eventually(t, func() error {
			members, err := c.Servers[1].API.Agent().Members()
			if err != nil {
				return err
			}
			failed := slices.ContainsFunc(members.Members, func(m *api.AgentMember) bool { return m.Status == "failed" })
			return h.Differs("the leader has seen a failure", failed, true)
		})
		u.run("operator raft remove-peer -peer-id", last.ID)
		u.misses("operator raft list-peers", last.ID)
	})
}

func TestDroverLocalCommandsWriteAndReadTheirFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	u := user{Cluster: h.Start(t), t: t, program: h.Binary(t), env: []string{"-C", dir}}
	u.run("job init -short web.hcl")
	u.sees("job validate web.hcl", "successful")
	u.run("node pool init pool.hcl")
	u.run("node pool apply pool.hcl")
	h.Equal(t, "pools", u.value("node pool list -t", "{{len .}}"), "3")
	u.run("var init spec.hcl")
	u.run("var put sample @spec.hcl")
	h.Equal(t, "variable", u.value("var get -t {{.Path|sprig_upper}} sample"), "SAMPLE")
	h.Equal(t, "version", u.value("version -t {{.NomadVersion}}"), "1.11.3")
	h.Equal(t, "voter", u.value("operator raft list-peers -t {{range.}}{{.Address}}{{end}}"), u.RPC)
	u.run("operator snapshot save backup.snap")
	u.sees("operator snapshot inspect backup.snap", "Variables    = 1")

	u.run("tls ca create -common-name Ours")
	u.run("tls cert create -server")
	u.run("tls cert create -client")
	u.sees("tls ca info nomad-agent-ca.pem", "CN=Ours")
	h.Equal(t, "issuer", u.value("tls cert info -t {{.Issuer}} global-server-nomad.pem"), "CN=Ours")
	configure := func(cert, key string) {
		h.Must(t, os.WriteFile(filepath.Join(dir, "agent.hcl"), fmt.Appendf(nil, `
data_dir = "/var/lib/drover"
bind_addr = "127.0.0.1"
advertise { http = "127.0.0.1", rpc = "127.0.0.1", serf = "127.0.0.1" }
server { enabled = true, bootstrap_expect = 1, encrypt = %q }
tls { rpc = true, verify_server_hostname = true, ca_file = "nomad-agent-ca.pem", cert_file = "global-%s-nomad.pem", key_file = "global-%s-nomad-key.pem" }`,
			u.value("operator gossip keyring generate"), cert, key), 0o600))
	}
	configure("server", "server")
	h.Equal(t, "verdict", u.value("config validate agent.hcl"), "Configuration is valid!")
	configure("server", "client")
	h.Mentions(t, u.exits(1, "config validate agent.hcl"), "not a certificate and its key")
	configure("client", "client")
	u.sees("config validate agent.hcl", "other agents will refuse")
	configure("absent", "server")
	u.sees("config validate agent.hcl", "not checked", "global-absent-nomad.pem")

	h.Must(t, os.WriteFile(filepath.Join(dir, "pool.hcl"), []byte("a=1\n"), 0o600))
	h.Mentions(t, u.exits(1, "fmt -check pool.hcl"), "pool.hcl")
	u.run("fmt pool.hcl")
	h.Equal(t, "files that are not neat", u.value("fmt -check pool.hcl web.hcl"), "")
}

func TestDroverOpensThePageOfWhatACommandShows(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	opened := filepath.Join(dir, "opened")
	h.Must(t, os.WriteFile(filepath.Join(dir, "xdg-open"), []byte("#!/bin/sh\nprintf %s \"$1\" >"+opened), 0o700))
	u := user{Cluster: h.StartWithNode(t), t: t, program: h.Binary(t), env: []string{"PATH=" + dir}}
	u.Submit(h.Spec{ID: "once", Type: "batch"}.HCL())
	alloc := u.WaitAllocs("once", "running", 1)[0]
	for _, tc := range [][2]string{
		{"job run -detach -ui " + h.WriteFile(t, "web.hcl", h.Spec{ID: "web/1"}.HCL()), "jobs/web%2F1@default"},
		{"job status -ui", "jobs"},
		{"alloc status -short -ui " + alloc.ID[:8], "allocations/" + alloc.ID + "?namespace=default"},
		{"eval status -ui " + alloc.EvalID, "evaluations/" + alloc.EvalID + "?namespace=default"},
		{"node status -short -ui " + alloc.NodeID, "clients/" + alloc.NodeID},
		{"server members -ui", "servers"},
		{"var put -ui db/main a=b", "variables/var/db/main@default"},
	} {
		u.sees(tc[0], u.URL+"/ui/"+tc[1]+"\n")
		h.Await(t, "the page opened", u.URL+"/ui/"+tc[1], func() string { return h.Peek(opened) })
	}
}
