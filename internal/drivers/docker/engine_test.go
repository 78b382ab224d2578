package docker

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
)

// Docker 29 refuses the API of Docker 20.10, and an agent may outlast the upgrade.
func TestAnEngineThatIsUpgradedIsSpokenToInItsVersion(t *testing.T) {
	type release struct{ name, offered, taken string }
	var running atomic.Pointer[release]
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		now := running.Load()
		w.Header().Set("Api-Version", now.offered)
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path != "/_ping" && !strings.HasPrefix(r.URL.Path, "/v"+now.taken+"/") {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = fmt.Fprint(w, `{"message": "client version is too old"}`)
			return
		}
		_, _ = fmt.Fprintf(w, `{"ServerVersion": %q, "OSType": "linux"}`, now.name)
	}))
	defer engine.Close()
	made, err := newDriver(driver.Setup{Logger: slog.New(slog.DiscardHandler), Config: fmt.Appendf(nil, `{"endpoint": "tcp://%s"}`, engine.Listener.Addr())})
	assert.NoError(t, err)
	d := made.(*docker)
	defer func() { assert.NoError(t, d.Close()) }()

	for _, now := range []release{{"20.10.24", "1.41", "1.41"}, {"29.0.0", "1.52", "1.52"}, {"24.0.9", "1.43", "1.43"}} {
		running.Store(&now)
		found := d.Fingerprint(t.Context())
		assert.Equal(t, "health and version", []string{found.Description, found.Attributes["driver.docker.version"]}, []string{"Healthy", now.name})
	}
	running.Store(&release{"99.0.0", "1.99", "1.99"})
	if found := d.Fingerprint(t.Context()); found.Healthy || !strings.Contains(found.Description, "too old") {
		t.Errorf("an engine that refuses every version that the driver has: %+v", found)
	}
}
