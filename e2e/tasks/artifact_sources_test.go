//go:build linux

package tasks

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// fetched runs a script beside some artifacts, and checks what it prints.
func fetched(t *testing.T, c *h.Cluster, id, script, want string, blocks ...string) {
	t.Helper()
	launch(t, c, job("batch", id, task("t", script, blocks...))).wait("complete").waitOutput("t", want)
}

// refused returns why an artifact failed its task.
func refused(t *testing.T, c *h.Cluster, id, block string) string {
	t.Helper()
	return launch(t, c, job("batch", id, task("t", "true", block))).wait("failed").waitEvent("t", api.TaskArtifactDownloadFailed).DisplayMessage
}

func TestDroverFetchesAnArtifactFromGit(t *testing.T) {
	t.Parallel()
	program := h.NeedProgram(t, "git", "install git")
	c, _ := oneNode(t)
	repository := filepath.Join(t.TempDir(), "app")
	h.Must(t, os.MkdirAll(repository+"/conf", 0o755))
	git := func(args ...string) string {
		command := exec.Command(program, append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		command.Dir, command.Env = repository, []string{"PATH=" + os.Getenv("PATH")}
		return strings.TrimSpace(h.Output(t, command))
	}
	git("init")
	for _, version := range []string{"v1", "v2", "v3"} {
		h.Must(t, os.WriteFile(repository+"/conf/version", []byte(version+" "), 0o644))
		git("add", ".")
		git("commit", "-m", version)
		git("tag", version)
	}
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(repository), "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "sesame" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	source := "git::" + strings.Replace(server.URL, "//", "//me:sesame@", 1) + "/app"

	fetched(t, c, "refs", "cat local/head/conf/version local/tag/version local/commit/conf/version; grep -c sesame local/head/.git/config || true", "v3 v1 v2 0\n",
		artifact(source, `destination = "local/head"`),
		artifact(source+"//conf?ref=v1", `destination = "local/tag"`),
		artifact(source, `destination = "local/commit"`, fmt.Sprintf("options {\n ref = %q\n depth = 1\n}", git("rev-parse", "v2"))))

	message := refused(t, c, "noref", artifact(source+"?ref=v9"))
	h.Mentions(t, message, "v9")
	h.Equal(t, "the message shows the password", strings.Contains(message, "sesame"), false)

	git("-c", "protocol.file.allow=always", "submodule", "add", repository, "self")
	git("commit", "-m", "a submodule on the node's disk")
	h.Mentions(t, refused(t, c, "submodule", artifact(source)), "'file' not allowed")
}

func TestDroverFetchesAnArtifactFromS3(t *testing.T) {
	t.Parallel()
	program := h.NeedProgram(t, "moto_server", "install moto from conda-forge")
	c, _ := oneNode(t)
	port := strconv.Itoa(h.FreePort(t))
	moto := exec.Command(program, "-H", "127.0.0.1", "-p", port)
	moto.Env = h.Environ("AWS_EC2_METADATA_DISABLED=true")
	h.Background(t, moto)
	address := "http://127.0.0.1:" + port
	// Until it is told to check signatures, moto reads only the service's name from one.
	call := func(service, method, path, body string) (reply string) {
		h.Eventually(t, func() error {
			request, err := http.NewRequest(method, address+path, strings.NewReader(body))
			h.Must(t, err)
			request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=x/20260101/us-east-1/"+service+"/aws4_request, SignedHeaders=host, Signature=x")
			if service == "iam" {
				request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			}
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return err
			}
			reply, err = h.ReadAll(response.Body, nil)
			h.Equal(t, path+" "+reply, response.StatusCode, http.StatusOK)
			return err
		})
		return reply
	}
	call("s3", "PUT", "/shop", "")
	call("s3", "PUT", "/shop/note.txt", "note ")
	call("s3", "PUT", "/shop/site/index", "index ")
	call("s3", "PUT", "/shop/site/css/main", "main ")
	call("s3", "PUT", "/shop/site-old/index", "old ")
	call("s3", "PUT", "/shop/app.tgz", string(tarball(t, fstest.MapFS{"run": {Data: []byte("unpacked"), Mode: 0o644}})))
	call("iam", "POST", "/", "Action=CreateUser&UserName=node")
	call("iam", "POST", "/", "Action=PutUserPolicy&UserName=node&PolicyName=read&PolicyDocument="+
		url.QueryEscape(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:*","Resource":"*"}]}`))
	var key struct {
		ID     string `xml:"CreateAccessKeyResult>AccessKey>AccessKeyId"`
		Secret string `xml:"CreateAccessKeyResult>AccessKey>SecretAccessKey"`
	}
	h.Must(t, xml.Unmarshal([]byte(call("iam", "POST", "/", "Action=CreateAccessKey&UserName=node")), &key))
	signed := func(secret string) string {
		return fmt.Sprintf("options {\n aws_access_key_id = %q\n aws_access_key_secret = %q\n}", key.ID, secret)
	}
	bucket := "s3::" + address + "/shop"

	fetched(t, c, "folder", "cat local/index local/css/main; ls local", "index main css\nindex\n", artifact(bucket+"/site", signed(key.Secret)))
	h.Mentions(t, refused(t, c, "absent", artifact(bucket+"/none", signed(key.Secret))), `no object or folder "none"`)

	call("s3", "POST", "/moto-api/reset-auth", "0")
	fetched(t, c, "objects", "cat local/note.txt local/run", "note unpacked", artifact(bucket+"/note.txt", signed(key.Secret)), artifact(bucket+"/app.tgz", signed(key.Secret)))
	h.Mentions(t, refused(t, c, "wrong", artifact(bucket+"/note.txt", signed("wrong"))), "SignatureDoesNotMatch")
}

func TestAnArtifactIsRetriedUntilItComesAndThenFetchedNoMore(t *testing.T) {
	t.Parallel()
	c, _ := oneNode(t)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && requests.Add(1) == 1 {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprintln(w, `{{ env "NOMAD_TASK_NAME" }}`)
	}))
	t.Cleanup(server.Close)
	launch(t, c, job("batch", "retried", task("t", "cat local/out; exit 1", artifact(server.URL+"/in"),
		"template {\n source = \"local/in\"\n destination = \"local/out\"\n}", "restart {\n attempts = 2\n delay = \"10ms\"\n}",
	))).wait("failed").waitOutput("t", "t\nt\n")
	h.Equal(t, "requests", requests.Load(), 2)
}

func TestDroverGivesFilesToTheOwnerThatTheJobNames(t *testing.T) {
	t.Parallel()
	h.NeedRoot(t)
	c, _ := oneNode(t)
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{"app.tgz": {Data: tarball(t, fstest.MapFS{"bin/run": {Mode: 0o755}})}}))
	t.Cleanup(server.Close)
	fetched(t, c, "owned", "stat -c %U secrets/app/bin secrets/app/bin/run local/bin/run; stat -c %u:%g local/out", "nobody\nnobody\nroot\n12:34\n", `user = "nobody"`,
		artifact(server.URL+"/app.tgz", `destination = "secrets/app"`, "chown = true"), artifact(server.URL+"/app.tgz"),
		template("local/out", "x", "uid = 12", "gid = 34"))
}
