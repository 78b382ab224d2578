//go:build linux

package docker

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

// helperDir is on the PATH of every agent, for credential helpers.
const helperDir = engineDir + "/helpers"

// gate stands before the registry, logs in for whoever asks, and holds each request for a manifest until it opens.
type gate struct {
	host string
	open chan struct{}
	held atomic.Int64
}

func newGate(t *testing.T) *gate {
	g := &gate{open: make(chan struct{})}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/manifests/") {
			g.held.Add(1)
			select {
			case <-g.open:
			case <-r.Context().Done():
			case <-t.Context().Done():
			}
		}
		r.SetBasicAuth("tester", "sesame")
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	g.host = server.Listener.Addr().String()
	return g
}

// before returns the name by which a published image is pulled through the gate.
func (g *gate) before(image string) string { return strings.Replace(image, registry, g.host, 1) }

func TestDroverSharesAPullAndReportsItsProgress(t *testing.T) {
	t.Parallel()
	c, _ := oneNode(t)
	g := newGate(t)
	image := g.before(publish(t, "shared:1", `CMD ["true"]`))
	pulling := func(id string, settings ...string) *alloc {
		return launch(t, c, job("batch", id, task("t", config(image, settings...))))
	}

	first := pulling("first")
	h.Await(t, "requests", 1, g.held.Load)
	second, third := pulling("second"), pulling("third")
	pulling("hasty", `image_pull_timeout = "1s"`).waitRefusal("image_pull_timeout")
	for _, a := range []*alloc{first, second, third} {
		h.AwaitEvent(t, c, a.ID, "Downloading image")
		h.AwaitEvent(t, c, a.ID, "Image pull progress")
	}
	// The pull outlives the task that began it, and does not hold up that task's stop.
	c.StopJob("first")
	first.wait("complete")
	h.Equal(t, "requests for four tasks", g.held.Load(), 1)
	close(g.open)
	second.wait("complete")
	third.wait("complete")

	before := g.held.Load()
	pulling("cached").wait("complete")
	h.Equal(t, "requests for an image that the engine has", g.held.Load(), before)
	pulling("forced", "force_pull = true").wait("complete")
	h.Equal(t, "force_pull asks again", g.held.Load() > before, true)
}

func TestDroverGivesUpAPullThatStalls(t *testing.T) {
	t.Parallel()
	c, _ := oneNode(t, `pull_activity_timeout = "1s"`)
	launch(t, c, job("batch", "stalled", task("t", config(newGate(t).host+"/stalled:1")))).waitRefusal("pull_activity_timeout")
}

func TestDroverFindsLoginsOnTheNode(t *testing.T) {
	t.Parallel()
	needEngine(t)
	script := fmt.Sprintf("#!/bin/sh\n[ \"$1 $(cat)\" = 'get %s' ] && echo '{\"Username\": \"tester\", \"Secret\": \"sesame\"}'\n", registry)
	h.Must(t, os.MkdirAll(helperDir, 0o755))
	h.Must(t, os.WriteFile(helperDir+"/docker-credential-test", []byte(script), 0o755))
	file := filepath.Join(t.TempDir(), "config.json")
	byFile, _ := oneNode(t, h.Block("auth", fmt.Sprintf("config = %q", file)))
	byHelper, _ := oneNode(t, h.Block("auth", `helper = "test"`))
	// An image with no tag is pulled every time.
	image := publish(t, "login", `CMD ["true"]`)
	pulling := func(id, image string, settings ...string) string {
		return job("batch", id, task("t", config(image, settings...)))
	}

	launch(t, byHelper, pulling("helper", image)).wait("complete")

	g := newGate(t)
	close(g.open)
	launch(t, byFile, pulling("no-file", g.before(image))).waitRefusal(file)
	launch(t, byFile, pulling("soft", g.before(image), "auth_soft_fail = true")).wait("complete")

	for id, content := range map[string]string{
		"auths":   fmt.Sprintf("\ufeff{\"auths\": {\"http://%s/v1/\": {\"auth\": %q}}}\r\n", registry, base64.StdEncoding.EncodeToString([]byte("tester:sesame"))),
		"helpers": fmt.Sprintf(`{"credHelpers": {%q: "test"}}`, registry),
		"store":   `{"credsStore": "test"}`,
	} {
		h.Must(t, os.WriteFile(file, []byte(content), 0o600))
		launch(t, byFile, pulling(id, image)).wait("complete")
	}
	h.Must(t, os.WriteFile(file, []byte(`{"credHelpers": {"elsewhere.example": "test"}}`), 0o600))
	launch(t, byFile, pulling("other-registry", image)).waitRefusal(image)
}

func TestDroverLoadsAnImageFromAnArchive(t *testing.T) {
	t.Parallel()
	c, _ := oneNode(t)
	image, archive := build(t, "loaded:1", `CMD ["true"]`), filepath.Join(h.TempDir(t), "image.tar")
	docker(t, "save", "--output", archive, image)
	docker(t, "rmi", image)
	fetch := h.Block(`task "fetch"`, `driver = "raw_exec"`, h.Block("lifecycle", `hook = "prestart"`),
		h.Block("config", `command = "cp"`, fmt.Sprintf(`args = [%q, "${NOMAD_ALLOC_DIR}"]`, archive)))
	launch(t, c, job("batch", "loaded", fetch, task("t", config(image, `load = "../../alloc/image.tar"`)))).wait("complete")
}
