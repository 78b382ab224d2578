package model

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

func TestValidateRefuses(t *testing.T) {
	const batch, check = "'Type': 'batch', ", "'Interval': 5000000000, 'Timeout': 1000000000"
	for cause, parts := range map[string][3]string{
		"Job ID contains a space":                  {"'ID': 'a b'"},
		`(did you mean "service"?)`:                {"'Type': 'servcie'"},
		"priority must be between [1, 100]":        {"'Priority': 101"},
		"Missing job task groups":                  {"'TaskGroups': [null]"},
		`redefines "g"`:                            {"'TaskGroups': [{'Name': 'g'}, {'Name': 'g'}]"},
		"Periodic can only be used":                {"'Periodic': {'Specs': ['@daily']}"},
		`Invalid cron spec "x"`:                    {batch + "'Periodic': {'Specs': ['x']}"},
		`Invalid cron spec "0 0 1 5-1 *"`:          {batch + "'Periodic': {'Specs': ['0 0 1 5-1 *']}"},
		"Invalid time zone":                        {batch + "'Periodic': {'Specs': ['@daily'], 'TimeZone': 'Mars'}"},
		"should be disjoint":                       {batch + "'ParameterizedJob': {'MetaRequired': ['a'], 'MetaOptional': ['a']}"},
		"does not allow update block":              {batch + "'Update': {'MaxParallel': 0}"},
		"should not have a reschedule policy":      {"'Type': 'system', 'Reschedule': {'Attempts': 1}"},
		"Count cannot exceed 1":                    {"'Type': 'system'", "'Count': 2"},
		"Unknown constraint type":                  {"'Constraints': [{'LTarget': 'a', 'Operand': '~', 'RTarget': 'b'}]"},
		"Regular expression failed to compile":     {"'Constraints': [{'LTarget': 'a', 'Operand': 'regexp', 'RTarget': '('}]"},
		"Semver constraint is invalid":             {"'Constraints': [{'LTarget': 'a', 'Operand': 'semver', 'RTarget': '~> 1'}]"},
		`(did you mean "${node.class}"?)`:          {"'Constraints': [{'LTarget': '${node.clas}', 'RTarget': 'b'}]"},
		"Affinity weight cannot be zero":           {"'Affinities': [{'LTarget': 'a', 'RTarget': 'b', 'Weight': 0}]"},
		"greater than 100%":                        {"'Spreads': [{'SpreadTarget': [{'Value': 'a', 'Percent': 60}, {'Percent': 60}]}]"},
		`group "g": Task group count can't`:        {1: "'Count': -1"},
		"job_max_count":                            {1: "'Count': 9223372036854775807"},
		"total canary count":                       {1: "'Update': {'Canary': 2000000000}"},
		"Missing tasks":                            {1: "'Tasks': []"},
		"log storage (100 MB)":                     {1: "'EphemeralDisk': {'SizeMB': 50}"},
		"can't restart the TaskGroup 999 times":    {1: "'RestartPolicy': {'Attempts': 999}"},
		"Unlimited cannot also be set":             {1: "'ReschedulePolicy': {'Attempts': 1}"},
		"Set the interval to at least 8m0s":        {1: "'ReschedulePolicy': {'Attempts': 5, 'Unlimited': false, 'Interval': 100000000000}"},
		"Auto Promote requires":                    {1: "'Update': {'AutoPromote': true}"},
		"Port label a already in use":              {1: "'Networks': [{'DynamicPorts': [{'Label': 'a'}, {'Label': 'a'}]}]"},
		"Static port 80 already reserved":          {1: "'Networks': [{'ReservedPorts': [{'Label': 'a', 'Value': 80}]}]", 2: "'Resources': {'Networks': [{'ReservedPorts': [{'Label': 'b', 'Value': 80}]}]}"},
		"invalid network mode":                     {1: "'Networks': [{'Mode': 'brigde'}]"},
		"volumes must be read-only":                {1: "'Volumes': {'v': {'Type': 'host', 'Source': 's', 'AccessMode': 'single-node-reader-only'}}"},
		"CSI volumes must have an access mode":     {1: "'Volumes': {'v': {'Type': 'csi', 'Source': 's', 'AccessMode': 'any'}}"},
		"RFC 1123":                                 {1: "'Services': [{'Name': 'a_b'}]"},
		`port label "x" does not exist`:            {1: "'Services': [{'PortLabel': 'x'}]"},
		"http type must have http path":            {1: "'Services': [{'PortLabel': '80', 'Checks': [{'Type': 'http', " + check + "}]}]"},
		"exactly one network":                      {1: "'Services': [{'Connect': {'SidecarService': {}}}]"},
		`group "g", task "t": Missing task driver`: {2: "'Driver': ''"},
		"cannot include slashes":                   {2: "'Name': 'a/b'"},
		`cannot be named ".."`:                     {2: "'Name': '..'"},
		"null character":                           {2: `'Env': {'A': '\u0000'}`},
		`task "t", resources: cores must be`:       {2: "'Resources': {'Cores': -2}"},
		"not both":                                 {2: "'Resources': {'Cores': 1, 'CPU': 1}"},
		"maximum MemoryMB":                         {2: "'Resources': {'MemoryMB': 9223372036854775807}"},
		"no main task":                             {2: "'Lifecycle': {'Hook': 'prestart'}"},
		`(did you mean "SIGTERM"?)`:                {2: "'KillSignal': 'term'"},
		"dispatch_payload: destination escapes":    {2: "'DispatchPayload': {'File': '../../../a'}"},
		"template 1: destination escapes":          {2: "'Templates': [{'EmbeddedTmpl': 'x', 'DestPath': 'local/../../../a'}]"},
		"invalid md5 checksum":                     {2: "'Artifacts': [{'GetterSource': 'a', 'GetterOptions': {'checksum': 'md5:12'}}]"},
		"undefined volume":                         {2: "'VolumeMounts': [{'Volume': 'v'}]"},
		"disallowed Operand distinct_hosts":        {2: "'Constraints': [{'Operand': 'distinct_hosts'}]"},
	} {
		if problems, _ := jobWith(t, parts[0], parts[1], parts[2]).Validate(ValidationRules{}); !strings.Contains(fmt.Sprint(problems), cause) {
			t.Errorf("%v: got %v, want %q", parts, problems, cause)
		}
	}
}

func TestValidateAccepts(t *testing.T) {
	for _, parts := range [][3]string{
		{"'ID': 'parent/dispatch-1', 'Update': {'MaxParallel': 0}"},
		{"'Type': 'batch', 'Periodic': {'Specs': ['0 0 L * * 2090'], 'TimeZone': 'Asia/Tokyo'}", "'ReschedulePolicy': {'Attempts': 0}"},
		{1: "'Count': 0, 'Networks': [{'ReservedPorts': [{'Label': 'a', 'Value': 80}, {'Label': 'b', 'Value': 80, 'HostNetwork': 'lan'}]}]"},
		{2: "'KillSignal': 'sigint', 'Resources': {'Cores': 1, 'MemoryMaxMB': -1}, 'DispatchPayload': {'File': '../../alloc/a'}"},
	} {
		problems, warnings := jobWith(t, parts[0], parts[1], parts[2]).Validate(ValidationRules{})
		assert.Equal(t, fmt.Sprint(parts), fmt.Sprint(problems, warnings), "[] []")
	}
}

func TestValidateFollowsTheRulesAndReportsEverything(t *testing.T) {
	problems, warnings := jobWith(t, "'Priority': 150", "'Count': 3", "'Config': {'argz': 1}, 'Resources': {'IOPS': 1}").Validate(ValidationRules{
		MaxPriority: 200, MaxCount: 2,
		CheckConfig: func(driver string, config DriverConfig) []error { return []error{errors.New(driver + string(config))} },
	})
	assert.Equal(t, "problems", fmt.Sprint(problems), `[group "g", task "t", config: d{"argz":1} `+
		`total count was greater than configured job_max_count: 3 > 2; lower the counts or raise that server setting]`)
	assert.Equal(t, "warnings", warnings, []string{`group "g", task "t", resources: IOPS has been deprecated and has no effect; remove iops`})
}

func TestEveryInactiveBlockWarns(t *testing.T) {
	job := fullJob()
	job.TaskGroups[0].Services[0].Provider = ProviderNomad
	job.Canonicalize()
	_, warnings := job.Validate(ValidationRules{})
	count := strings.Count(fmt.Sprint(warnings), "has no effect in this version")
	assert.Equal(t, "warnings", count, len(inactiveInJob)+len(inactiveInTask)+len(inactiveInService))
}

func TestWhatDoesNotReachAnECSTaskWarns(t *testing.T) {
	problems, warnings := jobWith(t, "", "", "'Driver': 'ecs', 'Env': {'A': 'b'}").Validate(ValidationRules{})
	assert.Equal(t, "findings", fmt.Sprint(problems, warnings),
		`[] [group "g", task "t": env does not reach an ECS task; put what it needs in the task definition]`)
}

func TestAScheduleThatNeverMatchesWarns(t *testing.T) {
	problems, warnings := jobWith(t, "'Type': 'batch', 'Periodic': {'Specs': ['0 0 30 2 *']}", "", "").Validate(ValidationRules{})
	assert.Equal(t, "findings", fmt.Sprint(problems, warnings),
		`[] [periodic: "0 0 30 2 *" matches no time at all, so it launches nothing; check its days and ranges]`)
}

func TestASettingThatCanHaveNoEffectWarns(t *testing.T) {
	const template = "'Templates': [{'DestPath': 'x', 'EmbeddedTmpl': 'x', %s}]"
	for task, want := range map[string]string{
		"'Affinities': [{'LTarget': 'meta.rack', 'Operand': '=', 'RTarget': 'a'}]":     `"meta.rack" is plain text`,
		"'Constraints': [{'LTarget': 'meta.rack', 'Operand': 'distinct_property'}]":    `"meta.rack" is plain text`,
		"'Constraints': [{'LTarget': 'a', 'Operand': '=', 'RTarget': '${meta.rack}'}]": "",
		fmt.Sprintf(template, "'ChangeSignal': 'SIGHUP'"):                              `change_signal has no effect, as change_mode is "restart"`,
		fmt.Sprintf(template, "'ChangeScript': {'Command': 'x'}"):                      "change_script has no effect",
		fmt.Sprintf(template, "'ChangeMode': 'signal'"):                                "",
	} {
		_, warnings := jobWith(t, "", "", task).Validate(ValidationRules{})
		if !strings.Contains(fmt.Sprint(warnings), want) || (len(warnings) == 0) != (want == "") {
			t.Errorf("%s: got %q, want %q", task, warnings, want)
		}
	}
	_, warnings := jobWith(t, "'Spreads': [{'Attribute': 'meta.rack'}]", "", "").Validate(ValidationRules{})
	assert.Equal(t, "a spread is warned of", strings.Contains(fmt.Sprint(warnings), "is plain text"), true)
}
