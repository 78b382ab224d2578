//go:build linux

package operator

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

// A user runs one program's commands against a cluster.
type user struct {
	*h.Cluster
	t       *testing.T
	program string
	env     []string
}

// withBothPrograms holds Drover's command line and Nomad's own to the same script, each on a cluster of Drover's.
func withBothPrograms(t *testing.T, script func(t *testing.T, program string)) {
	t.Parallel()
	for name, find := range map[string]func(*testing.T) string{"drover": h.Binary, "nomad": h.NeedNomad} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script(t, find(t))
		})
	}
}

// exits runs the words of a line, followed by arguments that may hold spaces.
func (u user) exits(code int, line string, args ...string) string {
	u.t.Helper()
	return h.Run(u.t, u.Agent, code, "env", slices.Concat(u.env, []string{"NOMAD_CLI_SHOW_HINTS=false", u.program}, strings.Fields(line), args)...)
}

func (u user) run(line string, args ...string) string {
	u.t.Helper()
	return u.exits(0, line, args...)
}

// value is run for a command that prints one word.
func (u user) value(line string, args ...string) string {
	u.t.Helper()
	return strings.TrimSpace(u.run(line, args...))
}

func (u user) sees(line string, words ...string) {
	u.t.Helper()
	h.Mentions(u.t, u.run(line), words...)
}

func (u user) misses(line, word string) {
	u.t.Helper()
	if out := u.run(line); strings.Contains(out, word) {
		u.t.Errorf("%s still shows %q:\n%s", line, word, out)
	}
}

func (u user) awaits(line, word string) {
	u.t.Helper()
	h.Eventually(u.t, func() error {
		if out := u.run(line); !strings.Contains(out, word) {
			return fmt.Errorf("%s shows no %q:\n%s", line, word, out)
		}
		return nil
	})
}
