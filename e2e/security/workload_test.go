//go:build linux

package security

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func namedIdentity(name string, settings ...string) string {
	return fmt.Sprintf("identity {\n name = %q\n%s\n}", name, strings.Join(settings, "\n"))
}

// awaitEvent waits until the only task of a job has an event with these words.
func (c *secured) awaitEvent(jobID, words string) {
	c.t.Helper()
	h.Eventually(c.t, func() error {
		allocs, err := c.Allocs(jobID, "")
		if err != nil {
			return err
		}
		var history strings.Builder
		for _, alloc := range allocs {
			history.WriteString(h.History(alloc.TaskStates))
		}
		return h.Lacks("the job's history", history.String(), words)
	})
}

func TestNamedIdentityHasItsOwnAudienceLifetimeAndPlaces(t *testing.T) {
	t.Parallel()
	c := startSecured(t, `server { oidc_issuer = "https://example.com" }`)
	c.addNode()
	captured, _ := c.runAndCapture("default", "app", "$NOMAD_TOKEN_my_db,$(cat $NOMAD_SECRETS_DIR/nomad_my-db.jwt),$(cat local/api.jwt)",
		namedIdentity("my-db", `aud = ["db", "cache"]`, `ttl = "1h"`, "env = true", "file = true"),
		namedIdentity("api", `aud = ["nomadproject.io"]`, `ttl = "1h"`, "file = true", `filepath = "local/api.jwt"`))
	tokens := strings.Split(captured, ",")
	h.Equal(t, "the file's token is the variable's", tokens[1], tokens[0])

	claims := verifiedClaims(t, c.Agent, tokens[0])
	for name, want := range (object{"iss": "https://example.com", "sub": "global:default:app:g:t:my-db", "aud": []any{"db", "cache"}}) {
		h.Equal(t, name, claims[name], want)
	}
	h.Equal(t, "lifetime", claims["exp"].(float64)-claims["iat"].(float64), 3600)
	c.expect(http.StatusOK, tokens[2], "GET /v1/vars", nil)
}

func TestDroverTakesAnIdentityOnlyIfItIsForTheAPIAndItsAllocationRuns(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.addNode()
	c.putVariable("default", "nomad/jobs/app", "x")
	captured, allocID := c.runAndCapture("default", "app", "$NOMAD_TOKEN,$NOMAD_TOKEN_db", exposeIdentity, namedIdentity("db", `aud = ["db"]`, "env = true"))
	own, forOthers, _ := strings.Cut(captured, ",")
	const read = "GET /v1/var/nomad/jobs/app"
	checkAccess(t, c.Agent, map[string]string{"own": own, "for others": forOthers}, []endpoint{{read, nil, "own"}})
	checkAccess(t, c.Agent, map[string]string{"own": own, "root": c.root, "none": ""},
		[]endpoint{{"PUT /v1/allocation/" + allocID + "/identity", object{"Task": "t", "Name": "default"}, ""}})

	signer := activeKey(t, c.API)
	_, _, err := c.API.Keyring().Rotate(&api.KeyringRotateOptions{Full: true}, nil)
	h.Must(t, err)
	h.Await(t, "the old key's state", api.RootKeyStateInactive, func() api.RootKeyState { return keyStates(t, c.API)[signer] })
	c.expect(http.StatusConflict, c.root, "DELETE /v1/operator/keyring/key/"+signer, nil)
	c.expect(http.StatusOK, own, read, nil)

	c.StopJob("app")
	c.WaitAllocs("app", "complete", 1)
	c.expect(http.StatusForbidden, own, read, nil)
	c.expect(http.StatusOK, c.root, "DELETE /v1/operator/keyring/key/"+signer, nil)
}

func TestIdentityIsRenewedAndTheTaskToldAcrossARestartOfItsAgent(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	node := c.addNode()
	journals := map[string]string{"signal": filepath.Join(t.TempDir(), "signal"), "restart": filepath.Join(t.TempDir(), "restart")}
	c.Submit(scriptJob("default", "signal", `trap 'echo $(cat secrets/nomad_db.jwt) >> `+journals["signal"]+`' HUP; while :; do sleep 1 & wait $!; done`,
		namedIdentity("db", `aud = ["db"]`, `ttl = "4s"`, "file = true", `change_mode = "signal"`, `change_signal = "SIGHUP"`)))
	c.Submit(scriptJob("default", "restart", "echo $NOMAD_TOKEN_db >> "+journals["restart"],
		namedIdentity("db", `aud = ["db"]`, `ttl = "4s"`, "env = true", `change_mode = "restart"`)))
	awaitNewToken := func(job string) {
		seen := strings.Fields(h.Peek(journals[job]))
		h.Await(t, "job "+job+" has a new token", true, func() bool { return strings.Count(h.Peek(journals[job]), "\n") > len(seen) })
		fresh := strings.Fields(h.Peek(journals[job]))[len(seen)]
		h.Equal(t, "it had that before", strings.Contains(strings.Join(seen, " "), fresh), false)
		h.Equal[any](t, "its job", verifiedClaims(t, c.Agent, fresh)["nomad_job_id"], job)
	}
	awaitNewToken("signal")
	awaitNewToken("restart")
	node.Kill()
	node.Start()
	awaitNewToken("signal")
	awaitNewToken("restart")
}

func TestTemplateReadsVariablesWithTheRightsOfItsTask(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.AddNode("n1", h.ACLsOn, "client {\n template {\n nomad_retry { attempts = 1 }\n}\n}")
	for _, path := range []string{"nomad/jobs/app", "nomad/jobs/app/g", "nomad/jobs/other"} {
		c.putVariable("default", path, "of "+path)
	}
	template := func(data string) string {
		return fmt.Sprintf("template {\n destination = \"local/out\"\n data = %q\n}", data)
	}
	got, _ := c.runAndCapture("default", "app", "$(cat local/out)", template(`{{ with nomadVar "nomad/jobs/app" }}{{ .value }}{{ end }};`+
		`{{ range nomadVarList }}{{ .Path }} {{ end }};{{ range nomadVarListSafe "nomad/jobs/app/" }}{{ .Path }}{{ end }};`+
		`{{ nomadVarExists "nomad/jobs/app/g" }} {{ nomadVarExists "nomad/jobs/app/g/t" }}`))
	h.Equal(t, "the file", got, "of nomad/jobs/app;nomad/jobs/app nomad/jobs/app/g ;nomad/jobs/app/g;true false")

	c.Submit(scriptJob("default", "nosy", "true", template(`{{ with nomadVar "nomad/jobs/other" }}{{ .value }}{{ end }}`)))
	c.awaitEvent("nosy", "Permission denied")
}

func secretBlock(name, path string, settings ...string) string {
	return fmt.Sprintf("secret %q {\n provider = \"nomad\"\n path = %q\n%s\n}", name, path, strings.Join(settings, "\n"))
}

func TestSecretBlockFillsInEnvAndConfig(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.addNode()
	c.addNamespaces("red")
	c.putVariable("default", "nomad/jobs/app", "swordfish")
	c.putVariable("red", "shared", "marlin")
	_, err := c.API.ACLPolicies().Upsert(&api.ACLPolicy{
		Name: "shared", Rules: variablesRule("red", map[string]string{"shared": "read"}), JobACL: &api.JobACL{Namespace: "default", JobID: "app"},
	}, nil)
	h.Must(t, err)

	got, allocID := c.runAndCapture("default", "app", "$PASSWORD ${secret.far.value}",
		secretBlock("db", "nomad/jobs/app"), secretBlock("far", "shared", `config { namespace = "red" }`), `env { PASSWORD = "${secret.db.value}" }`)
	h.Equal(t, "what the task saw", got, "swordfish marlin")
	_, alloc := call(t, c.Agent, c.root, "GET /v1/allocation/"+allocID, nil)
	h.Equal(t, "the allocation or a log shows a secret", strings.Contains(alloc+c.Log()+c.Nodes[0].Log(), "swordfish"), false)
}

func TestDroverSaysWhatIsWrongWithASecretBlock(t *testing.T) {
	t.Parallel()
	c := startSecured(t)
	c.addNode()
	c.putVariable("default", "nomad/jobs", "x")
	c.Submit(scriptJob("default", "early", "true", secretBlock("db", "nomad/jobs/early")))
	c.Submit(scriptJob("default", "nosy", "true", secretBlock("db", "nomad/jobs/early")))
	c.Submit(scriptJob("default", "typo", "true", secretBlock("db", "nomad/jobs"), `env { PASSWORD = "${secret.db.valeu}" }`))
	c.awaitEvent("nosy", "Permission denied")
	c.awaitEvent("typo", "secret.db.valeu")
	c.awaitEvent("early", `variable not found: "nomad/jobs/early"`)
	c.putVariable("default", "nomad/jobs/early", "x")
	c.waitRunning("default", "early")

	_, _, err := c.API.Jobs().Register(c.Parse(scriptJob("default", "vault", "true", strings.Replace(secretBlock("db", "a"), "nomad", "aws", 1))), nil)
	h.Mentions(t, fmt.Sprint(err), "400", `provider "aws" is not supported`)
}
