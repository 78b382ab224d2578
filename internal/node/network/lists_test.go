package network

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

func TestNetworksAreReadAsTheSpecificationSays(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"shop.conflist":   `{"cniVersion": "1.0.0", "name": "shop", "plugins": [{"type": "bridge"}]}`,
		"shop/2.conf":     `{"type": "tuning"}`,
		"shop/1.conf":     "\ufeff{\"type\": \"firewall\"}\r\n",
		"apart.conflist":  `{"cniVersion": "1.1.0", "name": "apart"}`,
		"apart/1.conf":    `{"type": "ptp"}`,
		"closed.conflist": `{"cniVersion": "1.1.0", "name": "closed", "loadOnlyInlinedPlugins": true, "plugins": [{"type": "ptp"}]}`,
		"closed/1.conf":   `{"type": "tuning"}`,
		"one.conf":        `{"cniVersion": "0.3.1", "name": "one", "type": "ptp"}`,
		"spaced.conf":     `{"cniVersion": "1.0.0", "name": "my shop", "type": "ptp"}`,
		"empty.conflist":  `{"cniVersion": "1.0.0", "name": "empty"}`,
	} {
		path := filepath.Join(dir, name)
		assert.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
	}
	lists, faults := configured(dir)
	want := map[string]string{
		"cni/shop":   `{"cniVersion":"1.0.0","name":"shop","plugins":[{"type":"bridge"},{"type":"firewall"},{"type":"tuning"}]}`,
		"cni/apart":  `{"cniVersion":"1.1.0","name":"apart","plugins":[{"type":"ptp"}]}`,
		"cni/closed": `{"cniVersion":"1.1.0","name":"closed","plugins":[{"type":"ptp"}]}`,
		"cni/one":    `{"cniVersion":"0.3.1","name":"one","plugins":[{"cniVersion":"0.3.1","name":"one","type":"ptp"}]}`,
	}
	if len(lists) != len(want) {
		t.Errorf("got %d networks, want %d", len(lists), len(want))
	}
	for mode, list := range lists {
		if got, err := flatten(list); err != nil || string(got) != want[mode] {
			t.Errorf("%s: got %s, %v; want %s", mode, got, err, want[mode])
		}
	}
	for _, fault := range []string{`spaced.conf: its "name" must`, `empty.conflist: it lists no "plugins"`} {
		if faults == nil || !strings.Contains(faults.Error(), fault) {
			t.Errorf("got %v, want a mention of %s", faults, fault)
		}
	}
}
