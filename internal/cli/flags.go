package cli

import (
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/spelling"
)

// flags is a command's flag set, with the flags that several commands share.
// A flag whose usage is empty is one of Nomad's that Drover does not act on.
type flags struct {
	*flag.FlagSet
	s *session
}

func (f flags) names() (names []string) {
	f.VisitAll(func(one *flag.Flag) { names = append(names, one.Name) })
	return names
}

// given reports whether the user set a flag.
func (f flags) given(name string) (found bool) {
	f.Visit(func(one *flag.Flag) { found = found || one.Name == name })
	return found
}

// exclusive refuses two or more of the flags at once.
func (f flags) exclusive(names ...string) error {
	var set []string
	for _, name := range names {
		if f.given(name) && f.Lookup(name).Value.String() != "false" {
			set = append(set, "-"+name)
		}
	}
	if len(set) > 1 {
		return fmt.Errorf("%s cannot be used together", strings.Join(set, " and "))
	}
	return nil
}

func (f flags) parse(args []string) error {
	err := f.Parse(args)
	if err == nil {
		return nil
	}
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return err
	}
	if nearest, ok := spelling.Nearest(name, f.names()); ok {
		return fmt.Errorf("there is no flag -%s; did you mean -%s?", name, nearest)
	}
	return fmt.Errorf("there is no flag -%s", name)
}

// common declares the flags that all commands take, and reads their variables.
func (f flags) common(local bool) error {
	s := f.s
	f.BoolVar(&s.noColor, "no-color", s.noColor, "never use colour (NO_COLOR, NOMAD_CLI_NO_COLOR)")
	f.BoolVar(&s.forceColor, "force-color", s.forceColor, "use colour even off a terminal (NOMAD_CLI_FORCE_COLOR)")
	if local {
		return nil
	}
	text := func(target *string, name, variable, usage string) {
		f.StringVar(target, name, os.Getenv(variable), usage+" ("+variable+")")
	}
	text(&s.api.Address, "address", "NOMAD_ADDR", "the agent's `URL`, by default http://127.0.0.1:4646")
	text(&s.api.Region, "region", "NOMAD_REGION", "the region's `NAME`")
	text(&s.api.Namespace, "namespace", "NOMAD_NAMESPACE", "the namespace's `NAME`, or * for all")
	text(&s.api.Token, "token", "NOMAD_TOKEN", "an ACL token's `SECRET`")
	text(&s.api.TLS.CACert, "ca-cert", "NOMAD_CACERT", "a PEM `FILE` of the CA to trust")
	text(&s.api.TLS.CAPath, "ca-path", "NOMAD_CAPATH", "a `FOLDER` of such files")
	text(&s.api.TLS.ClientCert, "client-cert", "NOMAD_CLIENT_CERT", "a PEM `FILE` of the certificate to show")
	text(&s.api.TLS.ClientKey, "client-key", "NOMAD_CLIENT_KEY", "a PEM `FILE` of its key")
	text(&s.api.TLS.ServerName, "tls-server-name", "NOMAD_TLS_SERVER_NAME", "the `NAME` to expect in the agent's certificate")
	f.BoolVar(&s.api.TLS.SkipVerify, "tls-skip-verify", false, "trust any certificate (NOMAD_SKIP_VERIFY)")
	s.api.BasicAuth = os.Getenv("NOMAD_HTTP_AUTH")
	if value := os.Getenv("NOMAD_SKIP_VERIFY"); value != "" {
		var err error
		if s.api.TLS.SkipVerify, err = strconv.ParseBool(value); err != nil {
			return fmt.Errorf("NOMAD_SKIP_VERIFY must be true or false, not %q", value)
		}
	}
	return nil
}

// warnOfRegion is for a command that the agent answers itself, and never passes on to another region.
func (f flags) warnOfRegion(instead string) {
	if f.given("region") {
		f.s.warn("-region has no effect, as this is about the agent that is called; %s", instead)
	}
}

func (f flags) verbose() { f.BoolVar(&f.s.verbose, "verbose", false, "show whole IDs and more detail") }

func (f flags) detach() *bool {
	return f.Bool("detach", false, "print the evaluation's ID and exit, without following it")
}

// duration is a flag's value. The flag package's own refuses "7d" with no more than "parse error".
type duration time.Duration

func (d *duration) String() string { return time.Duration(*d).String() }

func (d *duration) Set(text string) error {
	value, err := time.ParseDuration(text)
	if err != nil {
		return errors.New("give a number with the unit s, m or h, such as 90s or 168h")
	}
	*d = duration(value)
	return nil
}

// DurationVar takes the place of the flag package's.
func (f flags) DurationVar(target *time.Duration, name string, initial time.Duration, usage string) {
	*target = initial
	f.Var((*duration)(target), name, usage)
}

// Duration takes the place of the flag package's.
func (f flags) Duration(name string, initial time.Duration, usage string) *time.Duration {
	f.DurationVar(&initial, name, initial, usage)
	return &initial
}

// repeated declares a flag that may be given many times.
func (f flags) repeated(name, usage string) *[]string {
	var values []string
	f.Func(name, usage+"; may be repeated", func(value string) error {
		values = append(values, value)
		return nil
	})
	return &values
}

// pairs declares a repeated flag whose values are KEY=VALUE.
func (f flags) pairs(name, usage string) map[string]string {
	pairs := map[string]string{}
	f.Func(name, usage+"; may be repeated", func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return errors.New("write it as KEY=VALUE")
		}
		pairs[key] = value
		return nil
	})
	return pairs
}

// idleSwitch declares a flag without a value that only earns a warning.
func (f flags) idleSwitch(name, why string) { f.BoolFunc(name, "", f.warner(name, why)) }

// idleValue is idleSwitch for a flag that takes a value.
func (f flags) idleValue(name, why string) { f.Func(name, "", f.warner(name, why)) }

func (f flags) warner(name, why string) func(string) error {
	return func(string) error {
		f.s.warn("-%s has no effect: %s", name, why)
		return nil
	}
}

// paging declares the flags that select part of a list, and returns the query that they fill.
func (f flags) paging() url.Values {
	query := url.Values{}
	f.Func("per-page", "show at most `N` entries", func(value string) error {
		if n, err := strconv.Atoi(value); err != nil || n < 0 {
			return errors.New("it must be a whole number")
		}
		query.Set("per_page", value)
		return nil
	})
	f.parameter(query, "page-token", "next_token", "start at the page of this `TOKEN`")
	f.parameter(query, "filter", "filter", "have the server keep only the entries that match an `EXPRESSION`")
	return query
}

// parameter declares a flag whose value goes straight into a query.
func (f flags) parameter(query url.Values, name, key, usage string) {
	f.Func(name, usage, func(value string) error {
		query.Set(key, value)
		return nil
	})
}

func commaList(text string) []string {
	return strings.Fields(strings.ReplaceAll(text, ",", " "))
}
