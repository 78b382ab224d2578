package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

const (
	untidy = "job \"a\" {\ntype=\"batch\"\n\t  id = <<E\n  é = 1\nE\n}\n"
	tidy   = "job \"a\" {\n  type = \"batch\"\n  id   = <<E\n  é = 1\nE\n}\n"
)

func TestFmtRewritesOnlyWhatItShould(t *testing.T) {
	t.Chdir(t.TempDir())
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	files := map[string]string{
		"a.nomad": untidy, "neat.hcl": tidy, "notes.txt": untidy, "windows.hcl": windows(untidy),
		"below/b.hcl": untidy, "below/bad.hcl": "a = {", ".git/c.hcl": untidy,
	}
	for name, text := range files {
		assert.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		assert.NoError(t, os.WriteFile(name, []byte(text), 0o640))
	}
	step := func(line string, code int, wantOut string, changed map[string]string) (stderr string) {
		t.Helper()
		out, stderr := run(t, code, untidy, strings.Fields(line)...)
		equal(t, out, wantOut)
		for name, want := range files {
			if text, ok := changed[name]; ok {
				want, files[name] = text, text
			}
			got, _ := os.ReadFile(name)
			equal(t, name+": "+string(got), name+": "+want)
		}
		return stderr
	}
	step("fmt -", 0, tidy, nil)
	step("fmt -check -", 1, tidy, nil)
	step("fmt -check", 1, "a.nomad\nwindows.hcl\n", nil)
	step("fmt -write=false a.nomad", 0, "a.nomad\n", nil)
	step("fmt -write=false -list=false a.nomad", 0, tidy, nil)
	mentions(t, step("fmt notes.txt absent", 1, "", nil), "notes.txt: only", "no file or directory at absent")
	step("fmt", 0, "a.nomad\nwindows.hcl\n", map[string]string{"a.nomad": tidy, "windows.hcl": windows(tidy)})
	step("fmt -check", 0, "", nil)
	assert.NoError(t, os.Symlink("../notes.txt", "below/link.hcl"))
	mentions(t, step("fmt -recursive -list=false", 1, "", map[string]string{"below/b.hcl": tidy, "notes.txt": tidy}), "bad.hcl")
	info, _ := os.Stat("a.nomad")
	equal(t, info.Mode().Perm(), 0o640)

	_, stderr := run(t, 1, "a = "+strings.Repeat("[", 100_000), "fmt", "-")
	mentions(t, stderr, "Nested too deeply")
}
