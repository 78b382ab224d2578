package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/model"
)

var jobScale = command{
	name:    "job scale",
	args:    "JOB [GROUP] COUNT",
	summary: "Change the count of a job's group",
	details: "GROUP may be left out if the job has only one. The exit codes are those of job run.",
	example: "job scale shop web 5",
	setup: func(s *session, f flags) action {
		request := api.ScalingRequest{Message: "submitted using the Drover CLI"}
		f.Uint64Var(&request.JobModifyIndex, "check-index", 0, "scale only if the job is still at this `INDEX`")
		detach := f.detach()
		f.verbose()
		return func(args []string) error {
			count, err := strconv.ParseInt(args[len(args)-1], 10, 64)
			if err != nil {
				return fmt.Errorf("the last argument must be the count, a whole number, as in: %s job scale %s 3", s.program, shellWord(args[0]))
			}
			job, err := s.findJob(args[0])
			if err != nil {
				return err
			}
			group := args[1]
			if len(args) == 2 {
				if group, err = onlyGroup(job); err != nil {
					return err
				}
			}
			request.Count, request.Target = &count, map[string]string{model.TargetJob: job.ID, model.TargetGroup: group}
			reply, err := put[api.JobRegisterResponse](s, jobPath(job.ID, "/scale"), nil, request)
			if err != nil {
				return fmt.Errorf("scaling job %q: %w", job.ID, err)
			}
			if job.Stop {
				s.warn("the job is stopped, so nothing runs until: %s job start %s", s.program, shellWord(job.ID))
			}
			if *detach || reply.EvalID.IsZero() {
				s.printf("Job scale successful")
			}
			return s.followRollout(reply.EvalID, *detach)
		}
	},
}

func onlyGroup(job *model.Job) (string, error) {
	var names []string
	for _, group := range job.TaskGroups {
		names = append(names, group.Name)
	}
	if len(names) != 1 {
		return "", fmt.Errorf("group name required: job %q has %s", job.ID, strings.Join(names, ", "))
	}
	return names[0], nil
}

var jobScalingEvents = command{
	name:    "job scaling-events",
	args:    "JOB",
	summary: "List the latest changes of a job's counts, the newest first",
	example: "job scaling-events -verbose web",
	setup: func(s *session, f flags) action {
		out := f.format()
		f.verbose()
		return about(s.findJob, func(job *model.Job) error {
			status, err := get[api.JobScaleStatus](s, jobPath(job.ID, "/scale"), nil)
			if err != nil {
				return err
			}
			switch events := scalingEvents(status.TaskGroups); {
			case out.chosen():
				return out.print(events)
			case len(events) > 0:
				s.printTable(s.scalingEventTable(events))
			default:
				s.printf("No events found")
			}
			return nil
		})
	},
}

type groupEvent struct {
	TaskGroup string
	model.ScalingEvent
}

func scalingEvents(groups map[string]*api.GroupScaleStatus) []groupEvent {
	events := []groupEvent{}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		for _, event := range groups[name].Events {
			events = append(events, groupEvent{name, event})
		}
	}
	slices.SortStableFunc(events, func(a, b groupEvent) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
	return events
}

func (s *session) scalingEventTable(events []groupEvent) table {
	t := newTable("Task Group", "Count", "PrevCount", "Error", "Message", "Eval ID", "Date")
	for _, e := range events {
		t.add(e.TaskGroup, optional(e.Count), e.PreviousCount, e.Error, e.Message, e.EvalID, timestamp(time.Unix(0, e.Time)))
	}
	return t.without("Error", s.verbose).without("Message", s.verbose).without("Eval ID", s.verbose)
}

func optional(n *int64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(*n, 10)
}

var scalingPolicyList = command{
	name:    "scaling policy list",
	summary: "List the scaling policies that jobs declare",
	example: "scaling policy list -job web",
	setup: func(s *session, f flags) action {
		query := url.Values{}
		f.parameter(query, "job", "job", "list only those of this `JOB`")
		f.parameter(query, "type", "type", "list only those of this `TYPE`")
		out := f.format()
		f.verbose()
		return func([]string) error {
			return printList(out, "/v1/scaling/policies", query, "No policies found", s.policyTable)
		}
	},
}

var scalingPolicyInfo = command{
	name:    "scaling policy info",
	args:    "POLICY",
	summary: "Show a scaling policy",
	example: "scaling policy info e423",
	setup: func(s *session, f flags) action {
		out := f.format()
		f.verbose()
		return func(args []string) error {
			matches, err := get[[]*api.ScalingPolicyStub](s, "/v1/scaling/policies", url.Values{"prefix": {strings.ToLower(args[0])}})
			if err != nil {
				return err
			}
			match, err := only(matches, "scaling block", args[0], s.policyTable)
			if err != nil {
				return err
			}
			policy, err := get[model.ScalingPolicy](s, "/v1/scaling/policy/"+match.ID, nil)
			if err != nil {
				return err
			} else if out.chosen() {
				return out.print(policy)
			}
			var t table
			t.add("ID", s.short(policy.ID))
			t.add("Enabled", match.Enabled)
			t.add("Target", policyTarget(policy.Target))
			t.add("Min", optional(policy.Min))
			t.add("Max", optional(policy.Max))
			s.printFields(t)
			s.heading("Policy:")
			return s.printJSON(policy.Policy)
		}
	},
}

func (s *session) policyTable(policies []*api.ScalingPolicyStub) table {
	t := newTable("ID", "Enabled", "Type", "Target")
	for _, policy := range policies {
		t.add(s.short(policy.ID), policy.Enabled, policy.Type, policyTarget(policy.Target))
	}
	return t
}

func policyTarget(target map[string]string) string {
	var parts []string
	for _, key := range []string{model.TargetNamespace, model.TargetJob, model.TargetGroup, model.TargetTask} {
		if value, ok := target[key]; ok {
			parts = append(parts, key+":"+value)
		}
	}
	return strings.Join(parts, ",")
}
