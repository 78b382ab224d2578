//go:build linux

package moving

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestWhatWouldNotWorkIsReportedFirstAndTheRestArrives(t *testing.T) {
	t.Parallel()
	nomad, drover := open(t, h.StartNomad(t, h.ACLsOn), true), open(t, h.Start(t, h.ACLsOn), true)
	nomad.Submit(h.Spec{ID: "fine"}.HCL())
	nomad.Submit(h.Spec{ID: "typo", Mock: `run_fro = "` + secret + `"`}.HCL())
	nomad.Submit(strings.Replace(h.Spec{ID: "pods"}.HCL(), "mock_driver", "podman", 1))
	nomad.Submit(h.Spec{ID: "bucket", Task: `artifact { source = "gcs::https://user:` + secret + `@storage.invalid/b/f" }`}.HCL())
	nomad.write("/v1/acl/policy/odd", api.ACLPolicy{Name: "odd", Rules: "namespace \"default\" {\n policy = \"deny\"\n colour = \"red\"\n}"})
	nomad.write("/v1/acl/policy/plain", api.ACLPolicy{Name: "plain", Rules: `namespace "default" { policy = "read" }`})
	nomad.write("/v1/acl/policy/gone", api.ACLPolicy{Name: "gone", Rules: `node { policy = "read" }`})
	nomad.write("/v1/acl/role", api.ACLRole{Name: "mixed", Policies: []*api.ACLRolePolicyLink{{Name: "odd"}, {Name: "plain"}}})
	nomad.write("/v1/acl/role", api.ACLRole{Name: "worn", Policies: []*api.ACLRolePolicyLink{{Name: "gone"}, {Name: "plain"}}})
	nomad.nomad("acl", "policy", "delete", "gone")

	for _, flags := range [][]string{{"-dry-run"}, nil} {
		report, changes, _ := strings.Cut(drover.importFrom(nomad, 2, flags...), "\nKind ")
		h.Mentions(t, report, `job "typo"`, "run_for", `ACL policy "odd"`, "colour", `ACL role "mixed": its policy "odd" is left out`,
			`driver "podman" is not built in`, `job "bucket"`, `not supported for "gcs"`)
		h.Mentions(t, changes, `job "fine"`, `job "pods"`, `ACL policy "plain"`, `ACL role "worn"`, "with 3 left out")
	}
	h.Equal(t, "jobs", versions(drover), map[string]string{"fine": "0 stopped", "pods": "0 stopped", "bucket": "0 stopped"})
	h.Mentions(t, drover.importFrom(nomad, 2), "Nothing has changed")

	drover.write("/v1/acl/policy/odd", api.ACLPolicy{Name: "odd", Rules: `namespace "default" { policy = "deny" }`})
	h.Mentions(t, drover.importFrom(nomad, 2), `Created ACL role "mixed"`)

	t.Log("a source that would hide things")
	h.Mentions(t, drover.importFrom(&cluster{Cluster: nomad.Cluster}, 1), "DROVER_FROM_TOKEN")
	h.Mentions(t, drover.importFrom(nomad, 1, "-from-token", drover.token), "reading the source", "403")
	reader, _, err := nomad.API.ACLTokens().Create(&api.ACLToken{Type: "client", Policies: []string{"plain"}}, nil)
	h.Must(t, err)
	h.Mentions(t, drover.importFrom(nomad, 2, "-from-token", reader.SecretID), "not a management token", `setting "scheduler": reading the source`)

	t.Log("a target that is given no token, is Nomad, or has no ACLs")
	h.Mentions(t, drover.importFrom(nomad, 1, "-token", ""), "NOMAD_TOKEN")
	h.Mentions(t, nomad.importFrom(drover, 1), "is not Drover", "NOMAD_ADDR")
	h.Mentions(t, open(t, h.Start(t), false).importFrom(nomad, 2, "-dry-run"), "anyone who can reach it", `ACL policy "plain": ACL support disabled`)
}

func TestWhatDiffersHereIsKeptUnlessOverwritten(t *testing.T) {
	t.Parallel()
	nomad, drover := open(t, h.StartNomad(t), false), open(t, h.Start(t), false)
	web := func(key string) string { return h.Spec{ID: "web", Task: `env { KEY = "` + secret + key + `" }`}.HCL() }
	for name, c := range map[string]*cluster{"theirs": nomad, "ours": drover} {
		c.write("/v1/namespace", api.Namespace{Name: "default", Description: name})
		c.write("/v1/node/pools", api.NodePool{Name: "edge", Description: name})
		c.putVariable("default", "db", api.VariableItems{"password": secret + name})
		c.putVariable("default", "held", api.VariableItems{"password": secret + name})
		c.Submit(web(name))
	}
	nomad.write("/v1/namespace", api.Namespace{Name: "other"})
	nomad.putVariable("other", "db", api.VariableItems{"password": secret})
	before := drover.variables()

	out := drover.importFrom(nomad, 2, "-namespace", "default", "-start")
	h.Mentions(t, out, `only "default" is imported`, `variable "db": the one here differs`, `job "web": the one here differs in g.t.Env[KEY]`,
		`namespace "default"`, `node pool "edge"`, "-overwrite", "Nothing has changed, with 5 left out")
	h.Equal(t, "variables", drover.variables(), before)
	h.Mentions(t, drover.importFrom(nomad, 1, "-namespace", "typo"), `no namespace "typo"`)

	// The refusal to write a locked variable holds its items.
	_, _, err := drover.API.Variables().AcquireLock(&api.Variable{Path: "held", Items: before["default held"], Lock: &api.VariableLock{TTL: "1h"}}, nil)
	h.Must(t, err)
	h.Mentions(t, drover.importFrom(nomad, 2, "-overwrite"), `Updated job "web"`, `Left out variable "held"`, "locked")
	want := nomad.variables()
	want["default held"] = before["default held"]
	h.Equal(t, "variables", drover.variables(), want)
	h.Equal(t, "the job's key", drover.job("default", "web").TaskGroups[0].Tasks[0].Env["KEY"], secret+"theirs")
	h.Equal(t, "the job runs on", versions(drover), map[string]string{"web": "1"})
}

// Only Nomad's paid edition has quotas, so the source here is Drover.
func TestQuotasArriveFromASourceBehindTLS(t *testing.T) {
	t.Parallel()
	source, drover := open(t, h.Start(t), false), open(t, h.Start(t), false)
	source.drover(0, "quota", "apply", h.Example(t, "shop.quota.hcl"))
	source.drover(0, "namespace", "apply", "-quota", "shop", "shop")
	source.Submit(h.Spec{ID: "web"}.HCL())

	dir := t.TempDir()
	for _, command := range []string{"ca create", "cert create -cli"} {
		drover.run(0, nil, "sh", "-c", `cd "$1" && "$0" tls `+command, h.Binary(t), dir)
	}
	toSource := proxyTo(t, source.Agent)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secret {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		toSource.ServeHTTP(w, r)
	}))
	front.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	front.StartTLS()
	defer front.Close()
	ca := h.WriteFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	address := strings.Replace(front.URL, "://", "://user:"+secret+"@", 1)

	h.Mentions(t, drover.importFrom(source, 1, "-from", address), "reading the source", "certificate", "-from-ca-cert")
	flags := []string{
		"-from", address, "-from-ca-cert", ca,
		"-from-client-cert", filepath.Join(dir, "global-cli-nomad.pem"), "-from-client-key", filepath.Join(dir, "global-cli-nomad-key.pem"),
	}
	h.Mentions(t, drover.importFrom(source, 0, append(flags, "-start")...), `Created quota "shop"`, `Created namespace "shop"`, `Created job "web" (started)`)
	h.Equal(t, "the job's tag", drover.job("default", "web").VersionTag.Description, "From "+front.URL)
	h.Mentions(t, drover.importFrom(source, 0, flags...), "Nothing has changed")
	h.Mentions(t, drover.drover(1, "import"), "-from must give the URL")
}

func TestAnImportReportsAsJSON(t *testing.T) {
	t.Parallel()
	from, drover := open(t, h.Start(t), false), open(t, h.Start(t), false)
	from.Submit(h.Spec{ID: "web"}.HCL())
	from.putVariable("default", "db", api.VariableItems{"password": secret})
	drover.putVariable("default", "db", api.VariableItems{"password": "ours"})
	type item struct{ Kind, Name, Action string }
	type result struct {
		DryRun           bool
		Changes, LeftOut int
		Items            []item
	}
	for _, dryRun := range []bool{true, false} {
		got := h.Decode[result](t, drover.importFrom(from, 2, "-json", fmt.Sprint("-dry-run=", dryRun)))
		got.Items = slices.DeleteFunc(got.Items, func(i item) bool { return i.Action == "same" })
		h.Equal(t, "result", got, result{dryRun, 1, 1, []item{{"variable", "db", "leave"}, {"job", "web", "create"}}})
		h.Equal(t, "the job has arrived", len(versions(drover)) == 1, !dryRun)
	}
	h.Equal(t, "changes of another run", drover.importFrom(from, 2, "-t", "{{.Changes}}"), "0\n")
}
