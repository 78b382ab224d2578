// Package cli is Drover's command line. To add a command, write a [command], list it in commands.go,
// and run go generate for docs/cli.md.
package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/apiclient"
)

// A command is one thing that the program does.
type command struct {
	name    string // such as "job run"
	alias   string // its short form
	args    string // such as "JOB [FILE]" or "FILE...", which also says how many there may be
	summary string
	details string
	example string // without the program's name
	local   bool   // it calls no agent, so takes none of the flags for that
	failure int    // the exit code for an error, if not 1
	// flagsAnywhere lets flags follow the first argument, which Nomad's commands do not.
	flagsAnywhere bool
	// verbatim says that what looks like a flag after the first argument is another program's.
	verbatim bool

	// setup declares the command's flags, and returns what runs once they are parsed.
	setup func(s *session, f flags) action
}

type action func(args []string) error

// An exitCode ends a command that has already said all that it has to.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

const exitUnknownCommand = 127

// A session is one run of a command.
type session struct {
	ctx            context.Context
	program        string // the name by which it was called
	calledAs       string // that name with its folder, if it was given one
	stdin          io.Reader
	stdout, stderr io.Writer
	api            *apiclient.Client

	noColor, forceColor bool
	verbose             bool
	visits              bool   // -ui was given
	hint                string // the address of the command's page, if it was not
}

// programFlags are the flags that stand for a command.
var programFlags = map[string]string{
	"v": "version", "version": "version",
	"autocomplete-install": "completion -install", "autocomplete-uninstall": "completion -uninstall",
}

// Main runs the command line in argv, which starts with the program's name, and returns the exit code.
func Main(argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	s := &session{
		ctx:      context.Background(),
		program:  strings.TrimSuffix(filepath.Base(argv[0]), ".exe"),
		calledAs: argv[0],
		stdin:    stdin, stdout: stdout, stderr: stderr,
		api:        &apiclient.Client{},
		noColor:    os.Getenv("NO_COLOR")+os.Getenv("NOMAD_CLI_NO_COLOR") != "",
		forceColor: os.Getenv("NOMAD_CLI_FORCE_COLOR") != "",
	}
	words := argv[1:]
	if line := os.Getenv("COMP_LINE"); line != "" {
		s.complete(line, words)
		return 0
	}
	if len(words) == 1 && strings.HasPrefix(words[0], "-") {
		if command, ok := programFlags[strings.TrimLeft(words[0], "-")]; ok {
			words = strings.Fields(command)
		}
	}
	if len(words) > 0 && words[0] == "help" {
		words = slices.Concat(words[1:], []string{"-help"})
	}
	c, args := findCommand(words)
	if c == nil {
		if err := refuseAbsent(words); err != nil {
			s.report(err)
			return 1
		}
		return s.listCommands(words)
	}
	if err := s.run(c, args); err != nil {
		if code, ok := errors.AsType[exitCode](err); ok {
			return int(code)
		}
		s.report(err)
		return cmp.Or(c.failure, 1)
	}
	s.hintAtPage()
	return 0
}

// findCommand returns the command with the longest name that the words begin with.
func findCommand(words []string) (found *command, args []string) {
	for _, c := range commands {
		for _, name := range []string{c.name, c.alias} {
			if parts := strings.Fields(name); name != "" && len(parts) <= len(words) && slices.Equal(parts, words[:len(parts)]) {
				if rest := words[len(parts):]; found == nil || len(rest) < len(args) {
					found, args = c, rest
				}
			}
		}
	}
	return found, args
}

// declare returns a command's own flags, and what runs once they are parsed.
func (s *session) declare(c *command) (flags, action) {
	f := flags{flag.NewFlagSet(c.name, flag.ContinueOnError), s}
	f.SetOutput(io.Discard)
	return f, c.setup(s, f)
}

func (s *session) run(c *command, args []string) error {
	f, do := s.declare(c)
	own := f.names()
	envErr := f.common(c.local)

	err := f.parse(args)
	args = f.Args()
	if err == nil && c.flagsAnywhere && len(args) > 1 {
		err = f.parse(args[1:])
		args = slices.Concat(args[:1], f.Args())
	}
	if err == nil {
		err = c.checkArgs(f, args)
	}
	if errors.Is(err, flag.ErrHelp) {
		s.printHelp(c, f, own)
		return nil
	}
	if err != nil {
		return fmt.Errorf("%w\nUsage: %s\nFor more, run: %s %s -help", err, s.usage(c), s.program, c.name)
	}
	if envErr != nil {
		return envErr
	}
	return do(args)
}

func (c *command) checkArgs(f flags, args []string) error {
	names := strings.Fields(c.args)
	required := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.HasPrefix(name, "[") })
	if len(args) < len(required) {
		return fmt.Errorf("%s is missing", strings.TrimSuffix(required[len(args)], "..."))
	}
	// Taken for an argument, a late -purge or -namespace would be lost without a word.
	for _, arg := range args[min(1, len(args)):] {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if c.verbatim || !strings.HasPrefix(arg, "-") {
			continue
		}
		if isHelp(arg) {
			return flag.ErrHelp
		}
		if f.Lookup(name) != nil {
			return fmt.Errorf("put -%s before %q: flags come before arguments", name, args[0])
		}
	}
	if len(args) > len(names) && !strings.Contains(c.args, "...") {
		return fmt.Errorf("the argument %q is one too many", args[len(names)])
	}
	return nil
}

func (s *session) report(err error) {
	text := strings.TrimRight(err.Error(), "\n") + "\n" + s.advise(err)
	_ = s.write(s.stderr, red, "Error: "+strings.TrimRight(text, "\n")) // there is nowhere else to say it
}

// advise gives the fix for an error that comes of how the agent was called.
func (s *session) advise(err error) string {
	_, unreachable := errors.AsType[*apiclient.UnreachableError](err)
	switch status := apiclient.StatusOf(err); {
	case unreachable:
		return fmt.Sprintf("Start one with `%s agent -dev`, or set NOMAD_ADDR (or -address) to where yours listens.", s.program)
	case status == http.StatusBadRequest && strings.Contains(err.Error(), "HTTP request to an HTTPS server"):
		return "The agent uses TLS: set NOMAD_ADDR (or -address) to its address with https://."
	}
	return ""
}

// arg returns an optional argument, or "".
func arg(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
