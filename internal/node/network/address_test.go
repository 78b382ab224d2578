package network

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	current "github.com/containernetworking/cni/pkg/types/100"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

func TestTheAddressRule(t *testing.T) {
	const interfaces = `[{"name": "br0"}, {"name": "eth0", "sandbox": "/ns"}, {"name": "eth1", "sandbox": "/ns"}]`
	type status = model.AllocNetwork
	for name, c := range map[string]struct {
		interfaces, ips string
		want            status // zero for an error
	}{
		"a sandbox interface, before the host's": {interfaces,
			`[{"interface": 0, "address": "10.0.0.1/24"}, {"interface": 1, "address": "10.0.0.2/24"}]`, status{InterfaceName: "eth0", Address: "10.0.0.2"}},
		"the first interface, whatever the order of addresses": {interfaces,
			`[{"interface": 2, "address": "10.0.1.2/24"}, {"interface": 1, "address": "10.0.0.2/24"}]`, status{InterfaceName: "eth0", Address: "10.0.0.2"}},
		"past a sandbox interface without one": {interfaces,
			`[{"address": "10.0.0.9/24"}, {"interface": 2, "address": "10.0.1.2/24"}]`, status{InterfaceName: "eth1", Address: "10.0.1.2"}},
		"the first of each family": {interfaces,
			`[{"interface": 1, "address": "fd00::2/64"}, {"interface": 1, "address": "10.0.0.2/24"}, {"interface": 1, "address": "10.0.0.3/24"}]`,
			status{InterfaceName: "eth0", Address: "10.0.0.2", AddressIPv6: "fd00::2"}},
		"only IPv6, and not another interface's IPv4": {interfaces,
			`[{"interface": 1, "address": "fd00::2/64"}, {"interface": 2, "address": "10.0.1.2/24"}]`,
			status{InterfaceName: "eth0", Address: "fd00::2", AddressIPv6: "fd00::2"}},
		"else the first address": {interfaces,
			`[{"interface": 0, "address": "10.0.0.1/24"}, {"address": "10.0.0.9/24"}]`, status{InterfaceName: "br0", Address: "10.0.0.1"}},
		"an address of no interface":     {`[]`, `[{"address": "10.0.0.9/24"}]`, status{Address: "10.0.0.9"}},
		"an interface that is not there": {`[null]`, `[null, {"interface": 7, "address": "10.0.0.9/24"}]`, status{Address: "10.0.0.9"}},
		"no address":                     {interfaces, `[]`, status{}},
		"nothing":                        {`null`, `null`, status{}},
	} {
		t.Run(name, func(t *testing.T) {
			var result current.Result
			assert.NoError(t, json.Unmarshal([]byte(`{"interfaces": `+c.interfaces+`, "ips": `+c.ips+`}`), &result))
			got, err := statusOf(&result)
			if got != c.want || errors.Is(err, errNoAddress) != (c.want == status{}) {
				t.Errorf("got %+v, %v; want %+v", got, err, c.want)
			}
		})
	}
}

func TestPortsAreMappedForBothProtocols(t *testing.T) {
	ports := []model.GrantedPort{{Value: 20001, To: 80, HostIP: "10.0.0.1"}, {Value: 20002, To: -1, HostIP: "10.0.0.2"}}
	want := []portMapping{{20001, 80, "tcp", "10.0.0.1"}, {20001, 80, "udp", "10.0.0.1"}, {20002, 20002, "tcp", "10.0.0.2"}, {20002, 20002, "udp", "10.0.0.2"}}
	if got := portMappings(ports, false); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := portMappings(ports, true)[0]; got != (portMapping{20001, 80, "tcp", ""}) {
		t.Errorf("on every address: got %v", got)
	}
}
