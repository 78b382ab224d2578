//go:build unix

package artifact

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/config"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/node/allocdir"
	"github.com/drover-project/drover/internal/node/taskenv"
)

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want an error with %q and no secret", err, want)
	}
}

func input(t *testing.T, a model.Artifact) Input {
	dir := allocdir.Dir(filepath.Join(t.TempDir(), "a"))
	assert.NoError(t, dir.Build())
	assert.NoError(t, dir.BuildTask("t"))
	task := &model.Task{Name: "t", Artifacts: []*model.Artifact{&a}}
	job := &model.Job{ID: "j", TaskGroups: []*model.TaskGroup{{Name: "g", Tasks: []*model.Task{task}}}}
	job.Canonicalize()
	env := taskenv.Build(taskenv.Input{Node: &model.Node{}, Alloc: &model.Allocation{Group: "g"}, Job: job, Task: task, Dirs: dir.Task("t")})
	return Input{Artifact: &a, Settings: &config.Default().Client.Artifact, Files: allocdir.TaskFiles{Dir: dir, Task: "t"}, Env: env, HostEnv: env, Owner: allocdir.AgentOwned}
}

// listing gives every file and link in the allocation's folder, with its mode and content.
func listing(t *testing.T, in Input) string {
	var lines []string
	all := os.DirFS(string(in.Files.Dir))
	assert.NoError(t, fs.WalkDir(all, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			info, _ := fs.Stat(all, name)
			content, _ := fs.ReadFile(all, name)
			lines = append(lines, fmt.Sprintf("%s %o %s", name, info.Mode(), content))
		}
		return err
	}))
	return strings.Join(lines, "; ")
}

// tarOf gives each regular file its name as its content.
func tarOf(t *testing.T, entries ...tar.Header) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, header := range entries {
		if header.Typeflag == 0 {
			header.Size = int64(len(header.Name))
		}
		assert.NoError(t, archive.WriteHeader(&header))
		_, err := io.WriteString(archive, header.Name[:header.Size])
		assert.NoError(t, err)
	}
	assert.NoError(t, archive.Close())
	return packed.Bytes()
}

func zipOf(t *testing.T, name string) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	file, err := archive.Create(name)
	assert.NoError(t, err)
	_, err = io.WriteString(file, "zipped")
	assert.NoError(t, err)
	assert.NoError(t, archive.Close())
	return packed.Bytes()
}

func squeeze(t *testing.T, format string, data []byte) []byte {
	var packed bytes.Buffer
	var writer io.WriteCloser = gzip.NewWriter(&packed)
	switch format {
	case "xz":
		writer, _ = xz.NewWriter(&packed)
	case "zst":
		writer, _ = zstd.NewWriter(&packed)
	}
	_, err := writer.Write(data)
	assert.NoError(t, err)
	assert.NoError(t, writer.Close())
	return packed.Bytes()
}

func link(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestSources(t *testing.T) {
	for text, want := range map[string]string{
		"https://h.test/a.tgz?b=%2f&archive=false&a=1": "http https://h.test/a.tgz?b=%2f&a=1  ",
		"https://h.test/a.tar.gz//*/bin":               "http https://h.test/a.tar.gz */bin tar.gz",
		"http://[::1]:80/get?archive=zip":              "http http://[::1]:80/get  zip",
		"git::https://h.test/r.git//sub/?ref=v1":       "git https://h.test/r.git?ref=v1 sub ",
		"github.com/o/r/sub/dir":                       "git https://github.com/o/r.git sub/dir ",
		"git@h.test:o/r.git":                           "git ssh://git@h.test/o/r.git  ",
		"git::ssh://me@h.test:2222/r":                  "git ssh://me@h.test:2222/r  ",
		"b.s3-eu-west-1.amazonaws.com/k.zip":           "s3 https://b.s3-eu-west-1.amazonaws.com/k.zip  zip",
	} {
		s, err := parseSource(text, nil)
		assert.NoError(t, err)
		assert.Equal(t, text, fmt.Sprint(s.protocol, " ", s.url, " ", s.subdir, " ", s.archive), want)
	}
	for text, want := range map[string]string{
		"/etc/passwd": "files on the node", "file:///etc/passwd": "not supported", "git::file:///repo": "needs a host", "gcs::https://h.test/b": "not supported",
		"https://h.test/a//../b": "leads out", "https://h.test/a?archive=rar": "archive option", "https://h.test/a?checksum=md5:12": "checksum must",
		"https://me:hunter2^@h.test/a": "not a valid URL",
	} {
		_, err := parseSource(text, nil)
		failsWith(t, err, want)
	}
}

func TestS3Addresses(t *testing.T) {
	for text, want := range map[string]string{
		"https://s3.amazonaws.com/b/k":                 "true https://b.s3.us-east-1.amazonaws.com/k",
		"https://s3-eu-west-1.amazonaws.com/b.c/d/k+1": "true https://s3.eu-west-1.amazonaws.com/b.c/d/k%2B1",
		"s3://b.s3.us-gov-west-1.amazonaws.com/k":      "true https://b.s3.us-gov-west-1.amazonaws.com/k",
		"s3://b/k":                         "true https://b.s3.us-east-1.amazonaws.com/k",
		"http://store.test:9000/b/k":       "false http://store.test:9000/b/k",
		"https://s3.elb.amazonaws.com/b/k": "false https://s3.elb.amazonaws.com/b/k",
	} {
		u, err := url.Parse(text)
		assert.NoError(t, err)
		b, key := locateObject(u, "")
		assert.Equal(t, text, fmt.Sprint(b.amazon != nil, " ", b.url(key)), want)
	}
}

func TestTheInstancesRoleIsAskedForOnlyOnEC2AndForAmazon(t *testing.T) {
	var asked atomic.Int32
	m := machine{dmiDir: t.TempDir(), metadataURL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		fmt.Fprint(w, map[string]string{
			"PUT /latest/api/token ":                                   "pass",
			"GET /latest/meta-data/iam/security-credentials/ pass":     "node",
			"GET /latest/meta-data/iam/security-credentials/node pass": `{"AccessKeyId":"role","SecretAccessKey":"s","Token":"t"}`,
		}[r.Method+" "+r.URL.Path+" "+r.Header.Get("X-Aws-Ec2-Metadata-Token")])
	}))}
	t.Setenv("AWS_ACCESS_KEY_ID", "agent")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	key := func(vendor string, amazon *awsName, passed string) string {
		assert.NoError(t, os.WriteFile(filepath.Join(m.dmiDir, "sys_vendor"), []byte(vendor), 0o644))
		b := &bucket{amazon: amazon, fetch: &fetch{Input: Input{Settings: &config.Artifact{SetEnvironmentVariables: passed}}}}
		assert.NoError(t, b.findCredentials(t.Context(), m))
		return b.credentials.AccessKeyID
	}
	assert.Equal(t, "elsewhere", key("QEMU", &awsName{}, ""), "")
	assert.Equal(t, "for another service", key("Amazon EC2", nil, ""), "")
	assert.Equal(t, "passed on", key("Amazon EC2", &awsName{}, "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY"), "agent")
	assert.Equal(t, "requests", asked.Load(), 0)
	assert.Equal(t, "on EC2", key("Amazon EC2", &awsName{}, ""), "role")
}

func TestDownloads(t *testing.T) {
	app := tarOf(t, tar.Header{Name: "app-1/run", Mode: 0o4755}, link("app-1/start", "run"))
	bzipped, _ := hex.DecodeString("425a6839314159265359f304d7570000008180020184002000219a68334d133c5dc914e14243cc135d5c")
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("note")))
	address := serve(t, http.FileServerFS(fstest.MapFS{
		"note": {Data: []byte("note")}, "note.gz": {Data: squeeze(t, "gz", []byte("note"))}, "note.bz2": {Data: bzipped},
		"a.tar": {Data: app}, "a.txz": {Data: squeeze(t, "xz", app)}, "a.tar.zst": {Data: squeeze(t, "zst", app)}, "a.zip": {Data: zipOf(t, "d/z")},
		"SUMS": {Data: []byte("00  other\r\n" + sum + " *note\r\n")},
	}))
	const unpacked = "t/local/app-1/run 755 app-1/run; t/local/app-1/start 755 app-1/run"
	for _, c := range []struct{ source, mode, destination, want string }{
		{"/note?checksum=" + sum, "", "", "t/local/note 644 note"},
		{"/note?checksum=file:" + address + "/SUMS&filename=named", "", "${NOMAD_ALLOC_DIR}/data", "alloc/data/named 644 note"},
		{"/note.gz", "", "", "t/local/note 644 note"},
		{"/note.bz2", "file", "secrets/deep/n", "t/secrets/deep/n 644 note"},
		{"/a.tar", "", "", unpacked},
		{"/a.txz", "dir", "", unpacked},
		{"/a.tar.zst//*", "", "local/x", "t/local/x/run 755 app-1/run; t/local/x/start 755 app-1/run"},
		{"/a.tar//app-1/run", "", "", "t/local/run 755 app-1/run"},
		{"/a.zip", "", "/", "t/d/z 644 zipped"},
		{"/a.zip", "file", "local/one", "t/local/one 644 zipped"},
	} {
		in := input(t, model.Artifact{GetterSource: address + c.source, GetterMode: c.mode, RelativeDest: c.destination})
		for range 2 { // the second time, over its own files
			assert.NoError(t, Fetch(t.Context(), in))
			assert.Equal(t, c.source, listing(t, in), c.want)
		}
	}
}

func TestHeadersPasswordsAndCertificates(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		fmt.Fprint(w, r.Header.Get("X-Job"), " ", password, " ", r.URL.RawQuery)
	}))
	defer server.Close()
	in := input(t, model.Artifact{
		GetterSource:  strings.Replace(server.URL, "//", "//me:hunter2@", 1) + "/f?sig=hunter2",
		GetterHeaders: map[string]string{"X-Job": "${NOMAD_JOB_ID}"}, GetterOptions: map[string]string{"task": "${NOMAD_TASK_NAME}"},
	})
	failsWith(t, Fetch(t.Context(), in), "certificate")
	in.Artifact.GetterInsecure = true
	assert.NoError(t, Fetch(t.Context(), in))
	assert.Equal(t, "files", listing(t, in), "t/local/f 644 j hunter2 sig=hunter2&task=t")
}

func TestARefusedArtifactLeavesNothing(t *testing.T) {
	outside := t.TempDir()
	good := tar.Header{Name: "good", Mode: 0o644}
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(fstest.MapFS{
		"up.tar":      {Data: tarOf(t, good, tar.Header{Name: "../../../x"})},
		"up.zip":      {Data: zipOf(t, "../x")},
		"through.tar": {Data: tarOf(t, link("l", outside), tar.Header{Name: "l/x"})},
		"link.tar":    {Data: tarOf(t, good, link("l", outside))},
		"chain.tar":   {Data: tarOf(t, link("here", "."), link("l", "here/../x"))},
		"hard.tar":    {Data: tarOf(t, tar.Header{Typeflag: tar.TypeLink, Name: "h", Linkname: "../download"})},
		"device.tar":  {Data: tarOf(t, tar.Header{Typeflag: tar.TypeChar, Name: "null"})},
		"many.tar":    {Data: tarOf(t, good, good, good, good)},
		"bomb.gz":     {Data: squeeze(t, "gz", make([]byte, 1<<20))},
		"big":         {Data: make([]byte, 20001)},
		"text.zip":    {Data: []byte("text")},
	}))
	mux.HandleFunc("/endless", func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			_, _ = w.Write(make([]byte, 4096))
		}
	})
	mux.HandleFunc("/stalled", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	address := serve(t, mux)
	for source, want := range map[string]string{
		"/up.tar": "escapes", "/up.zip": "escapes", "/through.tar": "escapes", "/link.tar": "escapes", "/chain.tar": "escapes", "/hard.tar": "escapes",
		"/device.tar": "not a file", "/many.tar": "decompression_file_count_limit", "/bomb.gz": "decompression_size_limit",
		"/big": "http_max_size", "/endless": "http_max_size", "/stalled": "http_read_timeout", "/text.zip": "unpacking it as zip",
		"/none?token=hunter2": "404", "/text.zip?checksum=" + strings.Repeat("0", 32): "did not match",
	} {
		in := input(t, model.Artifact{GetterSource: address + source})
		in.Settings = &config.Artifact{HTTPMaxSize: 20000, DecompressionSizeLimit: 1000, DecompressionFileCountLimit: 3}
		if source == "/stalled" {
			in.Settings.HTTPReadTimeout = 50 * time.Millisecond
		}
		failsWith(t, Fetch(t.Context(), in), want)
		assert.Equal(t, "files after "+source, listing(t, in), "")
	}

	for _, a := range []model.Artifact{{RelativeDest: "local/planted"}, {RelativeDest: "local/planted/x", GetterMode: "file"}, {RelativeDest: "../other"}} {
		a.GetterSource = address + "/big"
		in := input(t, a)
		assert.NoError(t, os.Symlink(outside, filepath.Join(in.Files.Dir.Task("t").Local, "planted")))
		failsWith(t, Fetch(t.Context(), in), "escapes")
	}
	entries, err := os.ReadDir(outside)
	assert.NoError(t, err)
	assert.Equal(t, "files outside", len(entries), 0)
}

func TestAStalledCloneIsStopped(t *testing.T) {
	_, err := exec.LookPath("git")
	assert.Need(t, "git", err)
	address := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	in := input(t, model.Artifact{GetterSource: "git::" + address + "/repo"})
	in.Settings.GitTimeout = 300 * time.Millisecond
	failsWith(t, Fetch(t.Context(), in), "git_timeout")
	assert.Equal(t, "files", listing(t, in), "")
}
