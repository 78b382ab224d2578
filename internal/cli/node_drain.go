package cli

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/model"
)

// drainFlags is what node drain was asked.
type drainFlags struct {
	enable, disable, monitor, plan    bool
	self, yes, detach                 bool
	force, noDeadline, keepIneligible bool
	spec                              api.DrainSpec
	message                           string
	meta                              map[string]string
}

var nodeDrain = command{
	name:    "node drain",
	alias:   "node-drain",
	args:    "[NODE]",
	summary: "Move all work off a node, or see what that would do",
	details: `Give one of -enable, -disable, -monitor and -plan. A node that has been drained takes
no work until: node eligibility -enable. With -plan the exit code is 2 if something would not fit.`,
	example: "node drain -enable -deadline 10m 0a8f",
	setup: func(s *session, f flags) action {
		var d drainFlags
		f.BoolVar(&d.enable, "enable", false, "begin a drain, or change the one under way")
		f.BoolVar(&d.disable, "disable", false, "cancel the drain, and make the node eligible")
		f.BoolVar(&d.monitor, "monitor", false, "follow the drain under way")
		f.BoolVar(&d.plan, "plan", false, "change nothing, and show where each allocation would go")
		f.DurationVar(&d.spec.Deadline, "deadline", time.Hour, "stop what is left after this `DURATION`, by default 1h")
		f.BoolVar(&d.force, "force", false, "stop everything at once")
		f.BoolVar(&d.noDeadline, "no-deadline", false, "wait for as long as it takes")
		f.BoolVar(&d.spec.IgnoreSystemJobs, "ignore-system", false, "leave system jobs running")
		f.BoolVar(&d.keepIneligible, "keep-ineligible", false, "with -disable, leave the node ineligible")
		f.BoolVar(&d.detach, "detach", false, "do not follow the drain")
		f.BoolVar(&d.self, "self", false, "the node of the agent that is called")
		f.BoolVar(&d.yes, "yes", false, "do not ask, though given only the start of the node's ID")
		f.StringVar(&d.message, "m", "", "a `MESSAGE` to keep with the drain")
		d.meta = f.pairs("meta", "a `KEY=VALUE` to keep with the drain")
		f.verbose()
		return func(args []string) error {
			if err := d.check(f); err != nil {
				return err
			}
			node, err := s.chooseNode(args, d.self)
			switch {
			case err != nil:
				return err
			case d.plan:
				return s.planDrain(node, &d)
			case d.monitor && !node.Drain:
				s.printf("No drain strategy set")
				return nil
			case d.monitor:
				s.stamp("Monitoring node %q: Ctrl-C to detach monitoring", node.ID)
				return s.monitorDrain(node.ID, nil)
			}
			if !d.self && !d.yes && !strings.EqualFold(args[0], node.ID.String()) {
				verb := map[bool]string{true: "Drain", false: "Cancel the drain of"}[d.enable]
				if agreed, err := s.confirm(bufio.NewReader(s.stdin), fmt.Sprintf("%s node %q (%s)?", verb, node.Name, node.ID)); !agreed {
					s.printf("Nothing was changed.")
					return err
				}
			}
			return s.setDrain(node.ID, &d)
		}
	},
}

func (d *drainFlags) check(f flags) error {
	switch {
	case !d.enable && !d.disable && !d.monitor && !d.plan:
		return errors.New("give -enable, -disable, -monitor or -plan")
	case d.spec.Deadline <= 0:
		return errors.New("-deadline must be above zero; use -force for no wait, or -no-deadline for no limit")
	}
	// -plan may be added to a command line that would begin a drain.
	for _, names := range [][]string{
		{"enable", "disable", "monitor"}, {"plan", "disable", "monitor"}, {"enable", "keep-ineligible"},
		{"disable", "deadline", "force", "no-deadline"}, {"disable", "ignore-system"},
	} {
		if err := f.exclusive(names...); err != nil {
			return err
		}
	}
	if d.force {
		d.spec.Deadline = -time.Second
	} else if d.noDeadline {
		d.spec.Deadline = 0
	}
	return nil
}

func (s *session) setDrain(id model.NodeID, d *drainFlags) error {
	request, messageKey := api.NodeDrainRequest{NodeID: id.String(), MarkEligible: !d.keepIneligible, Meta: d.meta}, "cancel_message"
	if d.enable {
		request.DrainSpec, request.MarkEligible, messageKey = &d.spec, false, "message"
	}
	if d.message != "" {
		request.Meta[messageKey] = d.message
	}
	path := nodePath(id)
	var before []*api.AllocationStub
	if d.enable && !d.detach {
		var err error
		if before, err = get[[]*api.AllocationStub](s, path+"/allocations", nil); err != nil {
			return err
		}
	}
	if err := s.send(http.MethodPut, path+"/drain", request); err != nil {
		return fmt.Errorf("changing the drain of node %q: %w", id, err)
	}
	switch {
	case d.disable:
		s.printf("Node %q drain strategy unset", id)
	case d.detach:
		s.printf("Node %q drain strategy set", id)
	default:
		s.stamp("Ctrl-C to stop monitoring: will not cancel the node drain")
		s.stamp("Node %q drain strategy set", id)
		return s.monitorDrain(id, before)
	}
	return nil
}

func (s *session) planDrain(node *api.NodeStub, d *drainFlags) error {
	moves, err := get[[]model.DrainMove](s, nodePath(node.ID)+"/drain/plan", url.Values{"ignore_system": {strconv.FormatBool(d.spec.IgnoreSystemJobs)}})
	if err != nil {
		return err
	} else if len(moves) == 0 {
		s.printf("Node %q runs nothing", node.Name)
		return nil
	}
	t, stuck := newTable("Alloc ID", "Name", "Outcome"), 0
	var reasons []string // one for each group
	for _, move := range moves {
		if t.add(s.short(move.AllocID), move.Name, s.describeMove(move, d.force)); move.Fate != model.FateNoRoom {
			continue
		}
		if stuck++; move.Failure != nil && move.Failure.Explanation != nil {
			group := move.Name[:strings.LastIndex(move.Name, "[")]
			if reason := escape(group, "") + ":\n" + indent("  ", explain(move.Failure.Explanation)); !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
	}
	if s.printTable(t); stuck == 0 {
		return nil
	}
	s.heading("%s would not fit", plural(stuck, "allocation"))
	s.printf("%s", strings.Join(reasons, "\n"))
	return exitUnplaced
}

func (s *session) describeMove(move model.DrainMove, forced bool) string {
	switch move.Fate {
	case model.FateMoves:
		return fmt.Sprintf("moves to %s (%s)", move.NodeName, s.short(move.NodeID))
	case model.FateNoRoom:
		return "does not fit on any other node"
	case model.FateFinishes:
		if forced {
			return "stops at once, unfinished"
		}
		return "runs until it ends, or the deadline comes"
	case model.FateStops:
		return "stops, after the others"
	default:
		return string(move.Fate)
	}
}

// describeDrain is the Drain field of node status.
func describeDrain(drain *model.Drain) string {
	if drain == nil {
		return "false"
	}
	text := "true; " + timestamp(drain.ForceDeadline) + " deadline"
	if drain.Deadline == 0 {
		text = "true; no deadline"
	} else if drain.Deadline < 0 {
		text = "true; force drain"
	}
	if drain.IgnoreSystemJobs {
		text += "; ignoring system jobs"
	}
	return text
}

var nodeEligibility = command{
	name:    "node eligibility",
	args:    "[NODE]",
	summary: "Say whether a node takes new work; what it runs stays",
	example: "node eligibility -disable 0a8f",
	setup: func(s *session, f flags) action {
		enable := f.Bool("enable", false, "let it take new work")
		disable := f.Bool("disable", false, "keep new work from it")
		self := f.Bool("self", false, "the node of the agent that is called")
		return func(args []string) error {
			if *enable == *disable {
				return errors.New("give either -enable or -disable")
			}
			node, err := s.chooseNode(args, *self)
			if err != nil {
				return err
			}
			request := api.NodeEligibilityRequest{NodeID: node.ID.String(), Eligibility: api.Ineligible}
			if *enable {
				request.Eligibility = api.Eligible
			}
			if err := s.send(http.MethodPut, nodePath(node.ID)+"/eligibility", request); err != nil {
				return fmt.Errorf("making node %q %s: %w", node.Name, request.Eligibility, err)
			}
			s.printf("Node %q scheduling eligibility set: %s for scheduling", node.ID, request.Eligibility)
			return nil
		}
	},
}
