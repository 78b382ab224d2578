//go:build linux

package operator

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDroverJobLogsMergesAllocationsAsTheyCome(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	later := h.NewGate(t)
	job := h.Spec{ID: "web", Count: 2, Script: "echo old; echo out-$NOMAD_ALLOC_INDEX; echo err-$NOMAD_ALLOC_INDEX >&2; " +
		later.Wait() + "; while :; do echo tick; sleep 0.5; done"}
	c.Submit(job.HCL())
	first := c.WaitAllocs("web", "running", 2)
	awaitLines := func(read func() string, lines ...string) {
		t.Helper()
		for _, line := range lines {
			h.Eventually(t, func() error {
				out := read()
				return h.Differs(line+" is in:\n"+out, strings.Contains(out, line+"\n"), true)
			})
		}
	}
	awaitLines(func() string { return h.CLI(t, c, 0, "job", "logs", "web") }, "g[0]/t | out-0", "g[0]/t | err-0", "g[1]/t | out-1", "g[1]/t | err-1")
	h.Equal(t, "lines of -stderr", strings.Count(h.CLI(t, c, 0, "job", "logs", "-stderr", "web"), "\n"), 2)
	h.Mentions(t, h.CLI(t, c, 1, "job", "logs", "-task", "x", "web"), "g/t")
	crowded := h.StartOnTerminal(t, c.Command("job", "logs", "-f", "-max-streams", "1", "web"), 24, 200)
	crowded.Await("raise -max-streams")
	crowded.Await("\x1b[36m") // a label's colour

	path := filepath.Join(t.TempDir(), "out")
	file, err := os.Create(path)
	h.Must(t, err)
	defer file.Close()
	follower := c.Command("job", "logs", "-f", "-n", "1", "web")
	follower.Stdout, follower.Stderr = file, file
	h.Must(t, follower.Start())
	printed := func() string { return h.Peek(path) }
	awaitLines(printed, first[0].ID[:8]+" "+strings.TrimPrefix(first[0].Name, "web.")+"/t | out-"+first[0].Name[6:7], "out-0", "out-1", "err-0", "err-1")

	job.Count = 3
	c.Submit(job.HCL())
	awaitLines(printed, "g[2]/t | old", "g[2]/t | out-2", "g[2]/t | err-2")

	c.Nodes[0].Kill()
	h.Await(t, "all 7 streams could have been refused", true, func() bool { return strings.Count(c.Log(), "/logs/:alloc_id status=404") >= 7 })
	c.Nodes[0].Start()
	later.Open(t)
	awaitLines(printed, "g[0]/t | tick", "g[1]/t | tick", "g[2]/t | tick")

	c.StopJob("web")
	if err := follower.Wait(); err != nil {
		t.Errorf("%v:\n%s", err, printed())
	}
	h.Equal(t, "lines from before the first tick", len(regexp.MustCompile(`(?m)\| (old|out-.|err-.)$`).FindAllString(printed(), -1)), 7)
	h.Equal(t, "colour off a terminal", strings.Contains(printed(), "\x1b"), false)
}

func TestDroverColoursOnlyWhereItIsWanted(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	for _, tc := range []struct {
		env, flag          string
		terminal, coloured bool
	}{
		{"", "", true, true}, {"", "", false, false},
		{"NO_COLOR=1", "", true, false}, {"NOMAD_CLI_NO_COLOR=1", "", true, false}, {"TERM=dumb", "", true, false}, {"", "-no-color", true, false},
		{"NOMAD_CLI_FORCE_COLOR=1", "", false, true}, {"", "-force-color", false, true}, {"NO_COLOR=1", "-force-color", false, false},
	} {
		lines := []string{"job status " + tc.flag + " absent"}
		if tc.flag == "" {
			lines = append(lines, "absent") // which fails before any flag is read
		}
		for _, line := range lines {
			cmd := c.Command(strings.Fields(line)...)
			cmd.Env = append(cmd.Env, append([]string{"TERM=xterm", "NO_COLOR="}, strings.Fields(tc.env)...)...)
			var out string
			if tc.terminal {
				term := h.StartOnTerminal(t, cmd, 24, 80)
				term.Await("absent")
				out, _ = term.Screen, cmd.Wait()
			} else {
				text, _ := cmd.CombinedOutput()
				out = string(text)
			}
			h.Mentions(t, out, "Error:")
			h.Equal(t, "colour of "+tc.env+" "+line, strings.Contains(out, "\x1b["), tc.coloured)
		}
	}
}
