//go:build linux

package moving

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// shopJob reads one variable of its own and one that only a policy lets it read. For its
// service, check and signal, Nomad adds constraints.
const shopJob = `
variable "greeting" { type = string }

job "shop" {
  namespace = "prod"
  node_pool = "edge"
  update {
    max_parallel     = 2
    min_healthy_time = "1s"
    health_check     = "task_states"
  }
  group "g" {
    network {
      port "http" {}
    }
    service {
      name     = "shop"
      provider = "nomad"
      port     = "http"
      check {
        type     = "tcp"
        interval = "5s"
        timeout  = "1s"
      }
    }
    task "t" {
      driver      = "raw_exec"
      kill_signal = "SIGTERM"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo ${var.greeting} $OWN $SHARED; exec sleep 600"]
      }
      template {
        destination = "secrets/env"
        env         = true
        data        = <<-EOT
          OWN={{ with nomadVar "nomad/jobs/shop" }}{{ .password }}{{ end }}
          SHARED={{ with nomadVar "shared/db" }}{{ .url }}{{ end }}
        EOT
      }
      resources {
        cpu        = 50
        memory     = 32
        memory_max = 64
      }
    }
  }
}`

const (
	edgeNode   = `client { node_pool = "edge" }`
	shopOutput = "hello own-" + secret + " db-" + secret + "\n"
	// manyVariables is more than a page holds.
	manyVariables = 260
)

// fill gives a Nomad some of everything, and returns the file of the job "shop".
func fill(t *testing.T, nomad *cluster) (shopFile string) {
	nomad.write("/v1/node/pools", api.NodePool{Name: "edge", Description: "Near users", Meta: map[string]string{"tier": "1"}})
	nomad.write("/v1/namespace", api.Namespace{
		Name: "prod", Description: "Sells things", Meta: map[string]string{"owner": "shop"},
		Capabilities: &api.NamespaceCapabilities{DisabledTaskDrivers: []string{"qemu"}},
	})
	nomad.write("/v1/namespace", api.Namespace{Name: "prod-eu"})
	nomad.nomad("operator", "scheduler", "set-config", "-memory-oversubscription=true", "-scheduler-algorithm=spread")

	nomad.write("/v1/acl/policy/readers", api.ACLPolicy{Name: "readers", Description: "Look", Rules: `namespace "prod" { policy = "read" }`})
	nomad.write("/v1/acl/policy/shared", api.ACLPolicy{
		Name: "shared", JobACL: &api.JobACL{Namespace: "prod", JobID: "shop"},
		Rules: "namespace \"prod\" {\n variables {\n path \"shared/*\" { capabilities = [\"read\"] }\n }\n}",
	})
	nomad.write("/v1/acl/role", api.ACLRole{Name: "support", Policies: []*api.ACLRolePolicyLink{{Name: "shared"}, {Name: "readers"}}})

	nomad.putVariable("prod", "nomad/jobs/shop", api.VariableItems{"password": "own-" + secret})
	nomad.putVariable("prod", "shared/db", api.VariableItems{"url": "db-" + secret, "empty": "", "text": "é\r\n\"<&>\""})
	for i := range manyVariables {
		nomad.putVariable("prod-eu", fmt.Sprint("many/", i), api.VariableItems{"n": fmt.Sprint(secret, i)})
	}

	shopFile = h.WriteFile(t, "shop.nomad.hcl", shopJob)
	nomad.nomad("job", "run", "-detach", "-var", "greeting=hello", shopFile)
	const edge = `node_pool = "edge"` + "\n"
	for _, job := range []h.Spec{
		{ID: "scaled", Job: edge, Task: `env { KEY = "` + secret + `" }`},
		{ID: "everywhere", Type: "system", Job: edge},
		{ID: "retired", Job: edge},
		{ID: "done", Type: "batch", Job: edge, Mock: `run_for = "1ms"`},
		{ID: "nightly", Type: "batch", Job: edge + `periodic { crons = ["0 0 29 2 *"] }`, Mock: `run_for = "1ms"`},
		{ID: "on/demand", Type: "batch", Job: edge + `parameterized {}`, Mock: `run_for = "1ms"`},
	} {
		nomad.Submit(job.HCL())
	}
	nomad.nomad("job", "scale", "-detach", "scaled", "3")
	nomad.nomad("job", "stop", "-detach", "retired")
	nomad.nomad("job", "periodic", "force", "-detach", "nightly")
	return shopFile
}

func TestARealNomadArrivesWholeThroughALeaderChange(t *testing.T) {
	t.Parallel()
	nomad := open(t, h.StartNomad(t, h.ACLsOn), true)
	shopFile := fill(t, nomad)
	nomad.AddNode("n1", h.ACLsOn, edgeNode)
	running := []string{"default everywhere.g[0]", "default scaled.g[0]", "default scaled.g[1]", "default scaled.g[2]", "prod shop.g[0]"}
	h.Await(t, "what runs on Nomad", running, nomad.running)
	h.Await(t, "the batch job", "dead", func() string { return *nomad.job("default", "done").Status })
	nomad.awaitOutput("prod", "shop", shopOutput)

	drover := open(t, h.StartServers(t, 3, h.ACLsOn), true)
	h.AwaitVoters(t, drover.Agent, drover.Servers)
	leader, followers := h.AwaitLeader(t, drover.Servers)
	drover.Agent = followers[0]
	drover.API = drover.Client(drover.token)
	drover.AddNode("n1", h.ACLsOn, edgeNode)

	// Nomad is reached through a door that lets only reads in.
	var pages atomic.Int64
	toNomad := proxyTo(t, nomad.Agent)
	door := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.Header.Get("X-Nomad-Token") != nomad.token {
			t.Errorf("the source got %s %s, or a token that is not its own", r.Method, r.URL)
			return
		} else if r.URL.Query().Has("next_token") {
			pages.Add(1)
		}
		toNomad.ServeHTTP(w, r)
	})

	out := drover.importFrom(nomad, 0, "-from", door, "-dry-run")
	h.Mentions(t, out, `Would create job "shop" in prod (stopped)`, `Would update node pool "edge"`, "ACL tokens are not imported", "dry run")
	h.Equal(t, "variables after a dry run", len(drover.variables()), 0)
	h.Equal(t, "later pages read", pages.Load(), 1)

	// The answer to the first write of each kind is lost, and amid the variables the leader dies.
	var lost sync.Map
	toDrover := proxyTo(t, drover.Agent)
	flaky := serve(t, func(w http.ResponseWriter, r *http.Request) {
		kind := strings.Join(strings.SplitN(r.URL.Path+"/", "/", 5)[:4], "/")
		if r.Method == http.MethodPut {
			if _, before := lost.LoadOrStore(kind, true); !before {
				toDrover.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			} else if r.URL.Path == "/v1/var/many/100" {
				leader.Kill()
			}
		}
		toDrover.ServeHTTP(w, r)
	})
	out = drover.importFrom(nomad, 0, "-from", door, "-address", flaky)
	h.Mentions(t, out, `Created job "shop" in prod (stopped)`, `Created ACL role "support"`)
	h.Equal(t, "the process of the old leader", leader.PID(), 0)

	h.Equal(t, "variables", drover.variables(), nomad.variables())
	h.Equal(t, "the number of variables", len(drover.variables()), manyVariables+2)
	h.Equal(t, "namespaces, pools, policies, roles and settings", rules(drover), rules(nomad))

	// The jobs wait, and outlast a collection.
	h.Must(t, drover.API.System().GarbageCollect())
	arrived := versions(drover)
	h.Equal(t, "jobs", arrived, map[string]string{
		"shop": "0 stopped", "scaled": "0 stopped", "everywhere": "0 stopped", "retired": "0 stopped",
		"done": "0 stopped", "nightly": "0 stopped", "on/demand": "0 stopped",
	})
	h.Equal(t, "what runs on Drover", drover.running(), nil)
	source, _, err := drover.API.Jobs().Submission("shop", 0, &api.QueryOptions{Namespace: "prod"})
	h.Must(t, err)
	h.Equal(t, "the job's source", source.Source, shopJob)
	h.Equal(t, "its variables", source.VariableFlags, map[string]string{"greeting": "hello"})

	unchanged := func(flags ...string) {
		t.Helper()
		counting := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet && r.URL.Path != "/v1/validate/job" && !strings.HasSuffix(r.URL.Path, "/plan") {
				t.Errorf("a second run sent %s %s", r.Method, r.URL)
			}
			toDrover.ServeHTTP(w, r)
		})
		h.Mentions(t, drover.importFrom(nomad, 0, append(flags, "-from", door, "-address", counting)...), "Nothing has changed")
	}
	unchanged()

	out = drover.importFrom(nomad, 0, "-from", door, "-start")
	h.Mentions(t, out, `Started job "shop" in prod`, `job "nightly": both clusters launch it`)
	h.Await(t, "what runs on Drover", running, drover.running)
	drover.awaitOutput("prod", "shop", shopOutput)
	h.Equal(t, "jobs", versions(drover), map[string]string{
		"shop": "1", "scaled": "1", "everywhere": "1", "retired": "0 stopped", "done": "0 stopped", "nightly": "1", "on/demand": "1",
	})
	// The job is the one that its file makes, so the plan would replace nothing.
	h.Equal(t, "the plan has a change", strings.Contains(drover.drover(0, "job", "plan", "-var", "greeting=hello", shopFile), "+/-"), false)

	drover.drover(0, "job", "stop", "-detach", "scaled")
	unchanged("-start")
	unchanged("-start", "-overwrite")
	h.Equal(t, "what runs on Nomad", nomad.running(), running)
	for _, agent := range slices.Concat(drover.Servers, drover.Nodes) {
		h.Equal(t, "a log holds a secret", strings.Contains(agent.Log(), secret), false)
	}
}

// versions gives each job's version, and whether it is stopped.
func versions(c *cluster) map[string]string {
	stubs, _, err := c.API.Jobs().List(everywhere)
	h.Must(c.t, err)
	all := map[string]string{}
	for _, stub := range stubs {
		if all[stub.ID] = fmt.Sprint(*c.job(stub.Namespace, stub.ID).Version); stub.Stop {
			all[stub.ID] += " stopped"
		}
	}
	return all
}

// rules describes all that is neither a job nor a variable.
func rules(c *cluster) (lines []string) {
	add := func(parts ...any) {
		text, err := json.Marshal(parts)
		h.Must(c.t, err)
		lines = append(lines, string(text))
	}
	namespaces, _, err := c.API.Namespaces().List(nil)
	h.Must(c.t, err)
	for _, n := range namespaces {
		add(n.Name, n.Description, n.Meta, n.Capabilities)
	}
	pool, _, err := c.API.NodePools().Info("edge", nil)
	h.Must(c.t, err)
	add(pool.Description, pool.Meta)
	policies, _, err := c.API.ACLPolicies().List(nil)
	h.Must(c.t, err)
	for _, stub := range policies {
		policy, _, err := c.API.ACLPolicies().Info(stub.Name, nil)
		h.Must(c.t, err)
		add(policy.Name, policy.Description, policy.Rules, policy.JobACL)
	}
	roles, _, err := c.API.ACLRoles().List(nil)
	h.Must(c.t, err)
	for _, role := range roles {
		for _, link := range role.Policies {
			add(role.Name, link.Name)
		}
	}
	settings, _, err := c.API.Operator().SchedulerGetConfiguration(nil)
	h.Must(c.t, err)
	add(settings.SchedulerConfig.SchedulerAlgorithm, settings.SchedulerConfig.MemoryOversubscriptionEnabled)
	slices.Sort(lines)
	return lines
}
