package cli

import (
	"errors"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/drover-project/drover/internal/api"
)

var agentInfo = command{
	name:    "agent-info",
	summary: "Show the state of the agent that is called: its roles, Raft, gossip and runtime",
	example: "agent-info -t '{{.stats.nomad.leader}}'",
	setup: func(s *session, f flags) action {
		out := f.format()
		return func([]string) error {
			f.warnOfRegion("give another with -address")
			self, err := get[api.AgentSelf](s, "/v1/agent/self", nil)
			if err != nil {
				return err
			} else if out.template != "" { // templates written for Nomad have these three with capitals
				return out.print(map[string]any{
					"config": self.Config, "member": self.Member, "stats": self.Stats,
					"Config": self.Config, "Member": self.Member, "Stats": self.Stats,
				})
			} else if out.json {
				return out.print(self)
			}
			for _, section := range slices.Sorted(maps.Keys(self.Stats)) {
				s.say(bold, "%s", section)
				for _, key := range slices.Sorted(maps.Keys(self.Stats[section])) {
					s.printf("  %s = %s", key, self.Stats[section][key])
				}
			}
			return nil
		}
	},
}

var operatorMetrics = command{
	name:    "operator metrics",
	summary: "Print the metrics of the agent that is called",
	example: "operator metrics -format prometheus",
	setup: func(s *session, f flags) action {
		format := f.String("format", "", "print in this `FORMAT`, and not as JSON: prometheus")
		pretty := f.Bool("pretty", false, "indent the JSON")
		out := f.format()
		return func([]string) error {
			if err := errors.Join(f.exclusive("format", "json"), f.exclusive("format", "t")); err != nil {
				return err
			}
			if out.chosen() {
				figures, err := get[api.Metrics](s, "/v1/metrics", nil)
				if err != nil {
					return err
				}
				return out.print(figures)
			}
			body, err := s.api.Stream(s.ctx, "/v1/metrics", url.Values{"format": {*format}, "pretty": {strconv.FormatBool(*pretty)}})
			if err != nil {
				return err
			}
			defer body.Close()
			if _, err = io.Copy(s.stdout, body); err == nil && *format == "" && !*pretty {
				s.printf("")
			}
			return err
		}
	},
}
