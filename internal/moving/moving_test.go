package moving

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/apiclient"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

func TestAStoredJobLosesOnlyWhatItsServersAdded(t *testing.T) {
	job, lost, err := decodeJob([]byte(`{
		"ID": "web", "Region": "eu", "Novel": true, "Unset": 0, "UI": {"Links": [{"Url": "https://example.com"}]},
		"Update": {"Stagger": 5, "MaxParallel": 2, "HealthCheck": "", "HealthyDeadline": 0},
		"TaskGroups": [null, {
			"Services": [{"Namespace": "default"}],
			"Constraints": [
				{"LTarget": "${attr.nomad.service_discovery}", "Operand": "=", "RTarget": "true"},
				{"LTarget": "${attr.plugins.cni.version.bridge}", "Operand": "semver", "RTarget": ">= 0.4.0"},
				{"LTarget": "${attr.plugins.cni.version.macvlan}", "Operand": "semver", "RTarget": ">= 1.2.0"},
				{"LTarget": "${attr.os.signals}", "Operand": "set_contains", "RTarget": "SIGWINCH"}],
			"Tasks": [{
				"Config": {"port_map": [{"http": 80.0}], "ratio": 1.05, "tag": "1.0", "big": 9007199254740993},
				"ScalingPolicies": [{"Max": -1}], "Resources": {"Magic": 3}}]}]}`))
	assert.NoError(t, err)
	asWritten(job, &model.JobSource{Source: `constraint { attribute = "${attr.os.signals}" }`})
	group := job.TaskGroups[1]
	var kept []string
	for _, c := range group.Constraints {
		kept = append(kept, c.LTarget)
	}
	for what, pair := range map[string][2]any{
		"lost fields": {lost, "[Job.Novel Job.TaskGroups.Tasks.Resources.Magic]"},
		"constraints": {kept, "[${attr.plugins.cni.version.macvlan} ${attr.os.signals}]"},
		"config":      {group.Tasks[0].Config, `{"big":9007199254740993,"port_map":[{"http":80}],"ratio":1.05,"tag":"1.0"}`},
		"update":      {tree(job.Update), "map[MaxParallel:2 Stagger:5]"},
		"scaling max": {group.Tasks[0].ScalingPolicies[0].Max, "<nil>"},
		"region":      {job.Region, ""},
	} {
		if got := fmt.Sprint(pair[0]); got != pair[1] {
			t.Errorf("%s: got %s, want %s", what, got, pair[1])
		}
	}
}

func TestDoubts(t *testing.T) {
	nodes := func() ([]*api.NodeStub, error) {
		return []*api.NodeStub{{Drivers: map[string]model.DriverInfo{"outside": {Detected: true}}}}, nil
	}
	for _, c := range []struct{ driver, artifact, want string }{
		{"docker", "https://example.com/a.zip?checksum=${meta.sum}", ""},
		{"outside", "${NOMAD_META_url}", ""},
		{"exec", "git::https://${meta.host}:${meta.port}/repo", ""},
		{"exec", "github.com/owner/repo", ""},
		{"podman", "s3::https://example.com/b/k", `driver "podman"`},
		{"raw-exec", "s3::https://example.com/b/k", `did you mean "raw_exec"?`},
		{"exec", "hg::https://user:hidden@${meta.host}/repo", `"hg"`},
		{"exec", "/etc/file", "must be a URL"},
	} {
		task := &model.Task{Driver: c.driver, Artifacts: []*model.Artifact{{GetterSource: c.artifact}}}
		got := strings.Join(Doubts(&model.Job{TaskGroups: []*model.TaskGroup{{Tasks: []*model.Task{task}}}}, nodes), "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || strings.Contains(got, "hidden") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func sourceOf(t *testing.T, handler http.HandlerFunc) source {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return source{&apiclient.Client{Address: server.URL}}
}

func TestAPageThatFailsIsReadAgainAndCountedOnce(t *testing.T) {
	failed := false
	got, err := list[int](t.Context(), sourceOf(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !r.URL.Query().Has("next_token"):
			w.Header().Set("X-Nomad-NextToken", "more")
			fmt.Fprint(w, "[1, 2]")
		case !failed:
			failed = true
			http.Error(w, "No cluster leader", http.StatusInternalServerError)
		default:
			fmt.Fprint(w, "[3]")
		}
	}), "/v1/things", nil)
	if err != nil || !slices.Equal(got, []int{1, 2, 3}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestPagesThatNeverEndAreRefused(t *testing.T) {
	_, err := list[int](t.Context(), sourceOf(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Nomad-NextToken", "more")
		fmt.Fprint(w, "[1]")
	}), "/v1/things", nil)
	if err == nil || !strings.Contains(err.Error(), "circle") {
		t.Errorf("got %v", err)
	}
}

func TestAWebPageInPlaceOfTheSourceIsNamedAndCutShort(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusForbidden} {
		_, err := list[int](t.Context(), sourceOf(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, strings.Repeat("<p>Sign in</p>", 1000))
		}), "/v1/things", nil)
		if _, ok := errors.AsType[*SourceError](err); !ok || len(err.Error()) > 2*maxRefusal {
			t.Errorf("%d: got %v", status, err)
		}
	}
}
