//go:build linux

package security

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func inRegion(name string) string { return fmt.Sprintf("region = %q", name) }

// overwrite fills a file with the contents of others, which may include itself.
func overwrite(t *testing.T, path string, from ...string) {
	t.Helper()
	var all []byte
	for _, source := range from {
		text, err := os.ReadFile(source)
		h.Must(t, err)
		all = append(all, text...)
	}
	h.Must(t, os.WriteFile(path, all, 0o600))
}

func (c *certificate) replaceWith(t *testing.T, next *certificate) {
	t.Helper()
	overwrite(t, c.certFile, next.certFile)
	overwrite(t, c.keyFile, next.keyFile)
}

func hangUp(t *testing.T, agents ...*h.Agent) {
	t.Helper()
	for _, agent := range agents {
		reloads := func() int { return strings.Count(agent.Log(), "read the config again") }
		before := reloads()
		agent.Signal(syscall.SIGHUP)
		h.Await(t, "reloads of "+agent.Name, before+1, reloads)
	}
}

func awaitRegions(t *testing.T, want []string, agents ...*h.Agent) {
	t.Helper()
	for _, agent := range agents {
		h.Await(t, "regions of "+agent.Name, want, func() []string {
			regions, _ := agent.API.Regions().List() // a failure shows as none
			return regions
		})
	}
}

func TestDroverKeepsTasksWhileTwoRegionsChangeTheirAuthority(t *testing.T) {
	t.Parallel()
	ca, next := newAuthority(t), newAuthority(t)
	own := map[string]*certificate{}
	secure := func(name string) string {
		own[name] = ca.issue(t, name)
		return rpcTLS(ca, own[name])
	}
	east := h.StartServers(t, 3, inRegion("east"), secure("server.east.nomad"))
	node := east.AddNode("n1", inRegion("east"), secure("client.east.nomad"))
	west := h.Start(t, inRegion("west"), secure("server.west.nomad"))
	h.CLI(t, west, 0, "server", "join", east.Gossip)
	everyone := append(slices.Clone(east.Servers), node, west.Agent)
	awaitRegions(t, []string{"east", "west"}, everyone...)

	east.Submit(h.Spec{ID: "app", Script: "echo started; exec sleep 3600"}.HCL())
	alloc := east.WaitAllocs("app", "running", 1)[0]
	// This goes by the other region, a server of this one, the leader, and a connection that the node dials back.
	printedOnce := func(through *h.Agent) {
		t.Helper()
		h.Await(t, "stdout by way of "+through.Name, "started\n", func() string {
			_, text := call(t, through, "", "GET /v1/client/fs/logs/"+alloc.ID+"?region=east&task=t&plain=true&origin=start&type=stdout", nil)
			return text
		})
	}
	printedOnce(west.Agent)
	_, _, err := east.API.Variables().Create(variable("shared", "secret"), nil)
	h.Must(t, err)

	overwrite(t, ca.certFile, ca.certFile, next.certFile)
	hangUp(t, everyone...)
	for name, cert := range own {
		cert.replaceWith(t, next.issue(t, name))
	}
	hangUp(t, everyone...)
	overwrite(t, ca.certFile, next.certFile)
	hangUp(t, everyone...)
	for _, agent := range everyone {
		printedOnce(agent)
	}

	// An election needs new connections between the servers.
	h.KillLeader(t, east)
	job := west.Parse(h.Spec{ID: "later"}.HCL())
	h.Eventually(t, func() error {
		_, _, err := west.API.Jobs().Register(job, &api.WriteOptions{Region: "east"})
		return err
	})
	east.WaitAllocs("later", "running", 1)
	printedOnce(west.Agent)
	h.Equal(t, "a variable, whose key the new leader was handed", valueAt(t, east.API, "default", "shared"), "secret")
	h.Equal(t, "restarts", east.Alloc(alloc.ID).TaskStates["t"].Restarts, 0)
	h.Equal(t, "allocations", len(h.AllocsOf(t, east, "app")), 1)
}

func TestPoliciesReachAnotherRegionUnderMutualTLS(t *testing.T) {
	t.Parallel()
	ca, authority := newAuthority(t), `server { authoritative_region = "east" }`
	east := startSecured(t, inRegion("east"), authority, rpcTLS(ca, ca.issue(t, "server.east.nomad")))
	west := h.Start(t, inRegion("west"), authority, rpcTLS(ca, ca.issue(t, "server.west.nomad")),
		fmt.Sprintf("acl {\n enabled = true\n replication_token = %q\n}", east.root), fmt.Sprintf("server { retry_join = [%q] }", east.Gossip))
	east.putPolicy("reader", namespaceRule("default", "read"))
	token := east.createToken(api.ACLToken{Policies: []string{"reader"}, Global: true})
	h.Await(t, "status in the other region", 200, func() int {
		code, _ := call(t, west.Agent, token.SecretID, "GET /v1/jobs", nil)
		return code
	})
}

func TestDroverRefusesACertificateOfAnotherRoleOrRegion(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	secure := func(name string) string { return rpcTLS(ca, ca.issue(t, name)) }
	east := h.Start(t, inRegion("east"), secure("server.east.nomad"))
	joining := fmt.Sprintf("server {\n enabled = true\n server_join { retry_join = [%q] }\n}", east.Gossip)

	west := h.NewAgent(t, "not-west", inRegion("west"), joining, "server { bootstrap_expect = 1 }", secure("server.north.nomad"))
	awaitRegions(t, []string{"east", "west"}, east.Agent)
	code, reply := call(t, east.Agent, "", "GET /v1/jobs?region=west", nil)
	h.Equal(t, "status of "+reply, code, 503)
	h.Mentions(t, reply, "server.north.nomad", "server.west.nomad")
	h.Mentions(t, west.Log(), "other agents will refuse")

	east.Submit(h.Spec{ID: "app"}.HCL())
	impostor := h.NewAgent(t, "not-a-server", inRegion("east"), joining, secure("client.east.nomad"))
	startStranger(t, east, "of-west", inRegion("east"), secure("client.west.nomad"))
	startStranger(t, east, "a-user", inRegion("east"), secure("cli.east.nomad"))
	east.AddNode("trusted", inRegion("east"), secure("client.east.nomad"))
	h.Throughout(t, h.Settle, func() error {
		if _, reply := call(t, impostor, "", "GET /v1/jobs?stale", nil); strings.Contains(reply, `"app"`) {
			return fmt.Errorf("a server with a node's certificate was sent the state: %s", reply)
		}
		return onlyNodeIs(east, "trusted")()
	})
	east.WaitAllocs("app", "running", 1)
}

func TestDroverTurnsHTTPSOnAndRenewsItsCertificateOnSIGHUP(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	own := ca.issue(t, "client.global.nomad")
	c := h.Start(t, rpcTLS(ca, ca.issue(t, "server.global.nomad")))
	node := c.AddNode("n1", rpcTLS(ca, own), "")
	roots := x509.NewCertPool()
	roots.AddCert(ca.cert)
	shows := func(want *certificate) {
		t.Helper()
		conn, err := tls.Dial("tcp", strings.TrimPrefix(node.URL, "http://"), &tls.Config{RootCAs: roots})
		h.Must(t, err)
		defer conn.Close()
		h.Equal(t, "it is the latest sound certificate", conn.ConnectionState().PeerCertificates[0].Equal(want.cert), true)
	}

	node.Reconfigure("tls { http = true }")
	hangUp(t, node)
	shows(own)
	h.Eventually(t, func() error {
		info := h.ReadNode(t, c, node.NodeID)
		return h.Differs("TLSEnabled", info.TLSEnabled, true)
	})

	renewed := ca.issue(t, "client.global.nomad")
	own.replaceWith(t, renewed)
	hangUp(t, node)
	shows(renewed)

	overwrite(t, own.certFile, ca.certFile)
	hangUp(t, node)
	h.Mentions(t, node.Log(), "the TLS settings are faulty")
	shows(renewed)
}
