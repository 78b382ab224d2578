package discovery

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

// inMesh resolves a service of a bridged allocation whose ports count up from 25000, and gives it as JSON with single quotes.
func inMesh(t *testing.T, service string) string {
	t.Helper()
	var job model.Job
	text := `{'ID': 'j', 'TaskGroups': [{'Name': 'g', 'Networks': [{'Mode': 'bridge', 'DynamicPorts': [{'Label': 'http', 'To': 80}]}], 'Services': [` + service + `]}]}`
	assert.NoError(t, json.Unmarshal([]byte(strings.ReplaceAll(text, "'", `"`)), &job))
	job.Canonicalize()
	job.InjectConnect()
	group := job.TaskGroups[0]
	site := Site{
		Alloc: &model.Allocation{Job: job.Ref(), Group: "g", Grant: &model.Grant{}}, Network: &model.AllocNetwork{Address: "172.26.64.2"},
		Replace: strings.NewReplacer("${dc}", "east").Replace,
	}
	for i, port := range group.Networks[0].DynamicPorts {
		site.Alloc.Grant.Ports = append(site.Alloc.Grant.Ports, model.GrantedPort{Label: port.Label, Value: 25000 + i, To: port.To, HostIP: "10.0.0.1"})
	}
	resolved, err := site.Resolve(group.Services[0])
	assert.NoError(t, err)
	encoded, err := json.Marshal([]any{resolved.Kind, resolved.TaggedAddresses, resolved.Mesh})
	assert.NoError(t, err)
	return strings.ReplaceAll(string(encoded), `"`, "'")
}

func TestAServicesPartInTheMesh(t *testing.T) {
	for service, wanted := range map[string][]string{
		`{'Name': 'api', 'PortLabel': 'http', 'Checks': [{'Type': 'http', 'Path': '/up', 'Expose': true}], 'Connect': {'SidecarService': {'Tags': ['${dc}'],
			'Proxy': {'Config': {'protocol': '${dc}'}, 'Upstreams': [{'DestinationName': 'db', 'Datacenter': '${dc}', 'LocalBindPort': 5432}]}}}}`: {
			"'Tags':['east'],'Port':25001,'Address':'10.0.0.1'", "'LocalServicePort':80", "'bind_address':'0.0.0.0','bind_port':25001",
			"'protocol':'east'", "'nomad.job=j'", "'DestinationName':'db','Datacenter':'east','LocalBindPort':5432",
			"'ListenerPort':25002,'Path':'/up','LocalPathPort':80", "'TCP':'10.0.0.1:25001'", "'AliasService':'_nomad-task-",
		},
		`{'Name': 'gw', 'PortLabel': 'http', 'Connect': {'Gateway': {'Mesh': {}}}}`: {
			"'mesh-gateway',{'lan':'10.0.0.1:25001','wan':'10.0.0.1:25000'}", "'envoy_gateway_no_default_bind':true", "'connect_timeout_ms':5000",
			"'lan':{'Address':'0.0.0.0','Port':25001},'wan':{'Address':'0.0.0.0','Port':80}",
		},
		`{'Name': 'gw', 'Connect': {'Gateway': {'Terminating': {}}}}`: {"'terminating-gateway'", "'default':{'Address':'0.0.0.0','Port':25001}"},
	} {
		got := inMesh(t, service)
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				t.Errorf("no %s in %s", want, got)
			}
		}
	}
	if got := inMesh(t, `{'Name': 'api', 'Connect': {'SidecarService': {'DisableDefaultTCPCheck': true}}}`); strings.Contains(got, "TCP") {
		t.Errorf("a check that is turned off is in %s", got)
	}
}
