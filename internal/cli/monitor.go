package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"strconv"
)

var monitorCommand = command{
	name:    "monitor",
	summary: "Follow the log of any agent, at any level",
	details: "The level is the monitor's own: the agent's log_level does not limit it, and does not change.",
	example: "monitor -server-id leader -log-level debug",
	setup: func(s *session, f flags) action {
		choose := f.agentChoice()
		level := f.String("log-level", "info", "the `LEVEL`: trace, debug, info, warn or error")
		asJSON := f.Bool("json", false, "print each line as JSON")
		location := f.Bool("log-include-location", false, "add the source line of each message")
		return func([]string) error {
			query, err := choose()
			if err != nil {
				return err
			}
			if query.Get("node_id")+query.Get("server_id") == "" {
				f.warnOfRegion("add -server-id leader or -node-id")
			}
			maps.Copy(query, monitorQuery(*level, *location))
			query.Set("log_json", strconv.FormatBool(*asJSON))
			body, err := s.api.Stream(s.ctx, "/v1/agent/monitor", query)
			if err != nil {
				return err
			}
			defer body.Close()
			for lines := bufio.NewReader(body); ; {
				line, err := lines.ReadString('\n')
				if errors.Is(err, io.EOF) {
					return errors.New("the agent has ended the stream")
				} else if err != nil {
					return fmt.Errorf("following the agent's log: %w", err)
				}
				if _, err := io.WriteString(s.stdout, line); err != nil { // both formats quote control characters
					return err
				}
			}
		}
	},
}

func monitorQuery(level string, location bool) url.Values {
	return url.Values{"plain": {"true"}, "log_level": {level}, "log_include_location": {strconv.FormatBool(location)}}
}

// agentChoice declares -node-id and -server-id, and returns what turns them into a query.
func (f flags) agentChoice() func() (url.Values, error) {
	node := f.nodeID()
	server := f.String("server-id", "", "the `SERVER`, by name or ID, or leader")
	return func() (url.Values, error) {
		if err := f.exclusive("node-id", "server-id"); err != nil {
			return nil, err
		}
		id, err := node()
		return url.Values{"node_id": {id}, "server_id": {*server}}, err
	}
}
