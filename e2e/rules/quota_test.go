//go:build linux

package rules

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func quotaOf(name string, limits api.QuotaResources) *api.QuotaSpec {
	return &api.QuotaSpec{Name: name, Limits: []*api.QuotaLimit{{Region: "global", RegionLimit: &limits}}}
}

func applyQuota(t *testing.T, client *api.Client, quota *api.QuotaSpec, namespaces ...string) {
	t.Helper()
	_, err := client.Quotas().Register(quota, nil)
	h.Must(t, err)
	for _, name := range namespaces {
		_, err := client.Namespaces().Register(&api.Namespace{Name: name, Quota: quota.Name}, nil)
		h.Must(t, err)
	}
}

func usedOf(t *testing.T, c *h.Cluster, name string) *api.QuotaResources {
	t.Helper()
	quota, _, err := c.API.Quotas().Info(name, nil)
	h.Must(t, err)
	usage, _, err := c.API.Quotas().Usage(name, nil)
	h.Must(t, err)
	return usage.Used[base64.StdEncoding.EncodeToString(quota.Limits[0].Hash)].RegionLimit
}

func TestDroverHoldsNamespacesToAQuotaAcrossALeaderChange(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	applyQuota(t, c.API, quotaOf("team", api.QuotaResources{MemoryMB: new(300)}), "default", "other")
	c.Submit(h.Spec{ID: "first", Job: in("other"), Count: 2, Memory: 100}.HCL())
	h.Await(t, "first", 2, running(t, c, "first"))

	second, exhausted := h.Spec{ID: "second", Count: 4, Memory: 100}, "memory exhausted (400 needed > 300 limit)"
	h.Mentions(t, h.CLI(t, c, 1, "job", "plan", jobFile(t, second)), "quota team", exhausted, "lower count from 4 to 1")
	eval := c.WaitEval(c.Submit(second.HCL()).EvalID)
	h.Equal(t, "QuotaExhausted", eval.FailedTGAllocs["g"].QuotaExhausted, []string{exhausted})
	blocked, _, err := c.API.Evaluations().Info(eval.BlockedEval, nil)
	h.Must(t, err)
	h.Equal(t, "QuotaLimitReached", blocked.QuotaLimitReached, "team")
	h.Await(t, "second", 1, running(t, c, "second"))

	h.KillLeader(t, c)
	h.Equal(t, "memory in use", *usedOf(t, c, "team").MemoryMB, 300)
	h.Mentions(t, h.CLI(t, c, 0, "job", "explain", "second"), "quota team", exhausted)
	h.Stays(t, "second", 1, running(t, c, "second"))
	h.CLI(t, c, 0, "job", "stop", "-detach", "-namespace", "other", "first")
	h.Await(t, "second, with freed quota", 3, running(t, c, "second"))
	applyQuota(t, c.API, quotaOf("team", api.QuotaResources{MemoryMB: new(400)}))
	h.Await(t, "second, with a raised quota", 4, running(t, c, "second"))
}

func TestDroverQuotaCommands(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	for _, flags := range [][]string{nil, {"-json"}} {
		file := filepath.Join(t.TempDir(), "spec")
		h.CLI(t, c, 0, append(append([]string{"quota", "init"}, flags...), file)...)
		h.Mentions(t, h.CLI(t, c, 0, append(append([]string{"quota", "apply"}, flags...), file)...), `"default-quota"`)
		h.Mentions(t, h.CLI(t, c, 0, "quota", "status", "default"), "0 / 2500", "0 / inf", "nvidia/gpu", "0 / 1000")
		h.CLI(t, c, 0, "quota", "delete", "default-quota")
	}
	mistyped := h.WriteFile(t, "q.hcl", "name = \"q\"\nlimit { region = \"glbal\" }\nlimit {\nregion = \"global\"\nregion_limit {\nnode_pool \"gpus\" { cpu = 1 }\n}\n}")
	h.Mentions(t, h.CLI(t, c, 0, "quota", "apply", mistyped), `region "glbal" has no effect: the regions are global`, `node pool "gpus" has no effect`)
	h.CLI(t, c, 0, "quota", "delete", "q")
	h.Mentions(t, h.CLI(t, c, 1, "namespace", "apply", "-quota", "shop", "shop"), "non-existent quota")
	h.Equal(t, "warnings", strings.Count(h.CLI(t, c, 0, "quota", "apply", h.Example(t, "shop.quota.hcl")), "Warning"), 0)
	h.CLI(t, c, 0, "namespace", "apply", "-quota", "shop", "shop")
	h.CLI(t, c, 0, "job", "run", jobFile(t, h.Spec{ID: "web", Job: in("shop"), CPU: 150}))
	h.Equal(t, "the list", strings.TrimSpace(h.CLI(t, c, 0, "quota", "list", "-t", "{{range .}}{{.Name}}{{end}}")), "shop")
	h.Mentions(t, h.CLI(t, c, 0, "quota", "status", "shop"), "150 / 4000", "Quota Node Pool Limits")
	h.Mentions(t, h.CLI(t, c, 0, "namespace", "status", "shop"), "150 / 4000")
	h.Mentions(t, h.CLI(t, c, 0, "quota", "inspect", "shop"), `"Usages"`, `"CPU": 150`)
	h.Mentions(t, h.CLI(t, c, 1, "quota", "delete", "shop"), "in use")
	h.CLI(t, c, 0, "namespace", "apply", "-quota", "", "shop")
	h.CLI(t, c, 0, "quota", "delete", "shop")
	h.Mentions(t, h.CLI(t, c, 1, "quota", "status", "shop"), "no quota")

	for text, want := range map[string]string{
		`limit { region_limit { cpus = 1 } }`:                              `did you mean "cpu"`,
		`limit { region_limit { cpu = "many" } }`:                          "whole number",
		`limit { region_limit { cpu = 1 } }`:                               "has no region",
		`limit { region = "a" } limit { region = "a" }`:                    "two limit blocks",
		`limit { region = "a" region_limit { device "/" { count = 1 } } }`: "vendor/type",
	} {
		h.Mentions(t, h.CLI(t, c, 1, "quota", "apply", h.WriteFile(t, "bad.hcl", "name = \"bad\"\n"+text)), want)
	}
	status, text := h.Request(t, c, "PUT", "/v1/quota/bad", `{"Limits": [{"Region": "global", "RegionLimit": {"SecretsMB": 1}}]}`)
	h.Equal(t, "status", status, http.StatusBadRequest)
	h.Mentions(t, text, "secrets")
}

func TestDroverHoldsVariablesToAQuota(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	put := func(i int) error {
		_, _, err := c.API.Variables().Create(&api.Variable{Path: fmt.Sprint("v", i), Items: api.VariableItems{"k": strings.Repeat("x", 60<<10)}}, nil)
		return err
	}
	applyQuota(t, c.API, quotaOf("small", api.QuotaResources{Storage: &api.QuotaStorageResources{VariablesMB: 1}}), "default")
	for i := range 17 {
		h.Must(t, put(i))
	}
	err := put(17)
	h.Equal(t, "status", h.StatusOf(err), http.StatusBadRequest)
	h.Mentions(t, fmt.Sprint(err), `quota "small"`, "variables exhausted")
	h.Equal(t, "MiB in use", usedOf(t, c, "small").Storage.VariablesMB, 1)
	h.Must(t, put(0))
	_, err = c.API.Variables().Delete("v0", nil)
	h.Must(t, errors.Join(err, put(17)))
}

func TestDroverGuardsQuotasAndCopiesThemToOtherRegions(t *testing.T) {
	t.Parallel()
	const settings = `acl { enabled = true }` + "\n" + `server { authoritative_region = "global" }`
	c := h.Start(t, settings)
	root := c.Bootstrap()
	applyQuota(t, c.API, quotaOf("blue", api.QuotaResources{}), "blue")
	applyQuota(t, c.API, quotaOf("red", api.QuotaResources{}), "red")
	for i, test := range []struct {
		rules            string
		sees             int
		readsRed, writes bool
	}{
		{`node { policy = "read" }`, 0, false, false},
		{`namespace "blue" { policy = "write" }`, 1, false, false},
		{`quota { policy = "read" }`, 2, true, false},
		{`quota { policy = "write" }`, 2, true, true},
	} {
		token := c.TokenWith(fmt.Sprint("policy-", i), test.rules)
		quotas := c.Client(token.SecretID).Quotas()
		specs, _, err1 := quotas.List(nil)
		usages, _, err2 := quotas.ListUsage(nil)
		h.Must(t, errors.Join(err1, err2))
		h.Equal(t, test.rules+" lists", []int{len(specs), len(usages)}, []int{test.sees, test.sees})
		var shares []struct{ Name string }
		_, err := c.Client(token.SecretID).Raw().Query("/v1/namespace-shares", &shares, nil)
		h.Must(t, err)
		h.Equal(t, test.rules+" shares", len(shares), strings.Count(test.rules, "namespace"))
		_, _, read := quotas.Info("red", nil)
		_, _, usage := quotas.Usage("red", nil)
		_, write := quotas.Register(quotaOf("new", api.QuotaResources{}), nil)
		_, remove := quotas.Delete("new", nil)
		status := map[bool]int{false: http.StatusForbidden}
		h.Equal(t, test.rules, []int{h.StatusOf(read), h.StatusOf(usage), h.StatusOf(write), h.StatusOf(remove)},
			[]int{status[test.readsRed], status[test.readsRed], status[test.writes], status[test.writes]})
	}

	west := h.Start(t, `region = "west"`, settings, fmt.Sprintf("acl { replication_token = %q }\nserver { server_join { retry_join = [%q] } }", root, c.Gossip))
	h.Eventually(t, func() error {
		_, _, err := west.Client(root).Quotas().Info("red", nil)
		return err
	})
}

func TestDroverSharesFreedRoomFairlyAfterALeaderChange(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	c.Submit(h.Spec{ID: "full", CPU: 4000}.HCL())
	for _, name := range []string{"early", "late"} {
		h.CLI(t, c, 0, "namespace", "apply", name)
		h.CLI(t, c, 2, "job", "run", jobFile(t, h.Spec{ID: name, Type: "batch", Job: in(name), Count: 20, CPU: 500}))
	}
	h.KillLeader(t, c)
	h.CLI(t, c, 0, "job", "stop", "-detach", "full")
	h.Await(t, "early", 4, running(t, c, "early"))
	h.Await(t, "late", 4, running(t, c, "late"))
	h.Mentions(t, strings.Join(strings.Fields(h.CLI(t, c, 0, "namespace", "shares")), " "), "default 0.0%", "early 50.0% cpu late 50.0% cpu")
}

func TestDroverHoldsHostVolumesToAQuota(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	applyQuota(t, c.API, quotaOf("small", api.QuotaResources{Storage: &api.QuotaStorageResources{HostVolumesMB: 3}}), "default")
	create := func(volume api.HostVolume, mebibytes int64) (*api.HostVolumeCreateResponse, error) {
		volume.PluginID, volume.RequestedCapacityMinBytes, volume.RequestedCapacityMaxBytes = "mkdir", mebibytes<<20, mebibytes<<20
		reply, _, err := c.API.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: &volume}, nil)
		return reply, err
	}
	first, err := create(api.HostVolume{Name: "a"}, 2)
	h.Must(t, err)
	_, err = create(api.HostVolume{Name: "b"}, 2)
	h.Mentions(t, fmt.Sprint(err), "host_volumes exhausted (4 needed > 3 limit)")
	_, err = create(*first.Volume, 4)
	h.Mentions(t, fmt.Sprint(err), "host_volumes exhausted (4 needed > 3 limit)")
	_, err = create(*first.Volume, 3)
	h.Must(t, err)
	h.Equal(t, "MiB in use", usedOf(t, c, "small").Storage.HostVolumesMB, 3)
}
