//go:build linux

// Package surface checks that Drover has every route, command and flag on the lists of Nomad's that it promises.
package surface

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

var folder = flag.String("folder", "../shared/compat", "where routes.txt and commands.txt are, from the module's root")

func TestMain(m *testing.M) {
	os.Unsetenv(h.CallsVariable) // these tests check no effect, so their calls do not count
	h.Main(m)
}

// listed returns the lines of a list, without its comments.
func listed(t *testing.T, name string) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(h.NeedFolder(t, *folder, "the lists of routes and commands"), name))
	h.Must(t, err)
	lines := slices.DeleteFunc(strings.Split(strings.ReplaceAll(string(text), "\r", ""), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#")
	})
	if len(lines) == 0 {
		t.Fatalf("%s is empty", name)
	}
	return lines
}

// unserved returns the routes, of lines such as "GET,PUT /v1/jobs", that an agent does not serve.
func unserved(t *testing.T, lines ...string) (missing []string) {
	// Without a token nothing is done, but the request log says which route took each request.
	c := h.Start(t, h.ACLsOn)
	variable := regexp.MustCompile(`:\w+`)
	for _, line := range lines {
		methods, pattern, _ := strings.Cut(line, " ")
		path := variable.ReplaceAllString(pattern, "00000000-0000-0000-0000-000000000001")
		for method := range strings.SplitSeq(methods, ",") {
			h.Must(t, h.Open(t, c.Agent, method, path, "no JSON").Body.Close())
			// A job's ID may hold slashes, so /v1/job/:job_id would take what is meant for a longer route.
			if !slices.ContainsFunc(c.Answers(), func(a h.Answer) bool {
				return a.Path == path && strings.HasPrefix(a.Route, method+" ") && strings.Count(a.Route, "/") == strings.Count(pattern, "/")
			}) {
				missing = append(missing, method+" "+pattern)
			}
		}
	}
	return missing
}

// undeclared returns the commands and flags, of lines such as "job stop\t-purge -yes", that the program lacks.
func undeclared(t *testing.T, lines ...string) (missing []string) {
	for _, line := range lines {
		name, flags, _ := strings.Cut(line, "\t")
		cmd := exec.Command(h.Binary(t), append(strings.Fields(name), "-help")...)
		cmd.Env = h.Environ()
		out, err := cmd.CombinedOutput()
		usage, _, _ := strings.Cut(string(out), "\n")
		if err != nil || !strings.Contains(usage, " "+name+" [flags]") {
			missing = append(missing, name)
			continue
		}
		// The help lists the flags that are declared, and after its example.
		_, declared, _ := strings.Cut(string(out), "\nExample:\n")
		_, declared, _ = strings.Cut(declared, "\n")
		for flag := range strings.FieldsSeq(flags) {
			if !regexp.MustCompile(`(?m)^ (?: -\S+)* ` + flag + `( |$)`).MatchString(declared) {
				missing = append(missing, name+" "+flag)
			}
		}
	}
	return missing
}

func TestDroverServesEveryListedRoute(t *testing.T) {
	t.Parallel()
	for _, route := range unserved(t, listed(t, "routes.txt")...) {
		t.Errorf("%s is not served", route)
	}
}

func TestDroverHasEveryListedCommandAndFlag(t *testing.T) {
	t.Parallel()
	for _, name := range undeclared(t, listed(t, "commands.txt")...) {
		t.Errorf("there is no %q", name)
	}
}

func TestDroverSurfaceChecksFindWhatIsMissing(t *testing.T) {
	t.Parallel()
	h.Equal(t, "routes", unserved(t, "DELETE,GET /v1/jobs", "GET /v1/absent", "GET /v1/job/:job_id/absent"),
		[]string{"DELETE /v1/jobs", "GET /v1/absent", "GET /v1/job/:job_id/absent"})
	h.Equal(t, "commands", undeclared(t, "job stop\t-purge -pur", "job absent", "job status absent", "job"),
		[]string{"job stop -pur", "job absent", "job status absent", "job"})
}

func TestDroverCompatibilityPageNamesEveryCommandThatIsNotListed(t *testing.T) {
	t.Parallel()
	lines := listed(t, "commands.txt")
	page := func(name string) string {
		text, err := os.ReadFile(filepath.Join(h.ModuleRoot(t), "docs", name))
		h.Must(t, err)
		return string(text)
	}
	differences, commands := page("compatibility.md"), regexp.MustCompile("(?m)^## `(.+)`").FindAllStringSubmatch(page("cli.md"), -1)
	h.Equal(t, "the reference names commands", len(commands) > 0, true)
	for _, found := range commands {
		name := found[1]
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line+"\t", name+"\t") }) && !strings.Contains(differences, "`"+name+"`") {
			t.Errorf("docs/compatibility.md does not say that %q is Drover's own", name)
		}
	}
}
