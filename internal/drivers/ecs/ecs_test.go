package ecs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
)

// These are the answers that moto cannot give. e2e/remote has the rest.

const testARN = "arn:aws:ecs:us-east-1:1:task/c/1"

// isolate leaves the SDK no account and no host to find. It returns how often a stand-in for the instance metadata has been asked.
func isolate(t *testing.T) *atomic.Int32 {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	asked := new(atomic.Int32)
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(metadata.Close)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	t.Setenv("AWS_CONFIG_FILE", "/nonexistent")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", "/nonexistent")
	return asked
}

// standInSetup is that of a driver whose ECS is a function. An answer with a __type is a refusal.
func standInSetup(t *testing.T, poll string, answer func(call, body string) string) driver.Setup {
	isolate(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "x")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "x")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		reply := answer(path.Ext(r.Header.Get("X-Amz-Target"))[1:], string(body))
		if strings.Contains(reply, "__type") {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprint(w, reply)
	}))
	t.Cleanup(server.Close)
	config := fmt.Appendf(nil, `{"enabled":true,"cluster":"c","region":"us-east-1","endpoint":%q,"poll_interval":%q}`, server.URL, cmp.Or(poll, "10ms"))
	return driver.Setup{Config: config, Logger: slog.New(slog.DiscardHandler)}
}

func standIn(t *testing.T, poll string, answer func(call, body string) string) *ecsDriver {
	d, err := newDriver(standInSetup(t, poll, answer))
	assert.NoError(t, err)
	return d.(*ecsDriver)
}

func tasks(fields string) string {
	return fmt.Sprintf(`{"tasks":[{"taskArn":%q,%s}]}`, testARN, fields)
}

func testSpec() *driver.TaskSpec {
	return &driver.TaskSpec{RunID: "run", Config: []byte(`{"task":{"task_definition":"app"}}`)}
}

func TestItIsOffUnlessEnabled(t *testing.T) {
	d, err := newDriver(driver.Setup{})
	if err != nil || d.Fingerprint(t.Context()).Detected {
		t.Fatalf("it is detected, or fails: %v", err)
	}
	if _, err := d.Start(t.Context(), testSpec()); !errors.Is(err, errDisabled) {
		t.Errorf("a start: %v", err)
	}
}

func TestOnlyAMachineOfAmazonsIsAskedForMetadata(t *testing.T) {
	for _, onEC2 := range []bool{false, true} {
		asked := isolate(t)
		t.Setenv("AWS_DEFAULTS_MODE", "auto")
		client, err := newClient(settings{Region: "us-east-1", Endpoint: os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")}, onEC2)
		if err != nil || asked.Load() != 0 {
			t.Fatalf("setting up asked %d times: %v", asked.Load(), err)
		}
		_, err = (&ecsDriver{client: client}).Start(t.Context(), testSpec())
		if !strings.Contains(fmt.Sprint(err), "no AWS credentials") || asked.Load() > 0 != onEC2 {
			t.Errorf("on EC2 %v: asked %d times: %v", onEC2, asked.Load(), err)
		}
	}
}

func TestWhatECSWouldRefuseIsNotSent(t *testing.T) {
	d := standIn(t, "", func(call, _ string) string {
		t.Errorf("%s was called", call)
		return `{}`
	})
	const vpc = `"network_configuration":{"aws_vpc_configuration":{%s}}`
	for says, fields := range map[string]string{
		`launch_type is "fargate"`:      `"launch_type":"fargate"`,
		"default capacity provider":     `"launch_type":"MANAGED_INSTANCES"`,
		`assign_public_ip is "yes"`:     fmt.Sprintf(vpc, `"subnets":["s"],"assign_public_ip":"yes"`),
		"subnets has 0 entries":         fmt.Sprintf(vpc, `"subnets":[]`),
		"subnets has 17 entries":        fmt.Sprintf(vpc, `"subnets":["s"`+strings.Repeat(`,"s"`, 16)+`]`),
		"security_groups has 6 entries": fmt.Sprintf(vpc, `"subnets":["s"],"security_groups":["g"`+strings.Repeat(`,"g"`, 5)+`]`),
	} {
		_, err := d.Start(t.Context(), &driver.TaskSpec{RunID: "run", Config: []byte(`{"task":{"task_definition":"app",` + fields + `}}`)})
		if !strings.Contains(fmt.Sprint(err), says) || driver.IsRecoverable(err) {
			t.Errorf("%s: %v", fields, err)
		}
	}
}

func TestAFailedStartSaysWhyAndWhetherToRetry(t *testing.T) {
	for _, c := range []struct {
		reply, says string
		recoverable bool
	}{
		{`{"failures":[{"reason":"RESOURCE:MEMORY"}]}`, "RESOURCE:MEMORY", true},
		{`{"__type":"ClientException","message":"too many tasks"}`, "too many tasks", true},
		{`{"__type":"InvalidParameterException","message":"no such subnet"}`, "no such subnet", false},
		{`{"__type":"ClusterNotFoundException"}`, "ClusterNotFound", false},
	} {
		_, err := standIn(t, "", func(_, _ string) string { return c.reply }).Start(t.Context(), testSpec())
		if err == nil || !strings.Contains(err.Error(), c.says) || driver.IsRecoverable(err) != c.recoverable {
			t.Errorf("%s: %v, recoverable %v", c.reply, err, driver.IsRecoverable(err))
		}
	}
}

func TestAStartWaitsForATaskThatItsTokenAlreadyMade(t *testing.T) {
	var looks atomic.Int32
	script := []string{`{"failures":[{"reason":"MISSING"}]}`, `{"__type":"AccessDeniedException"}`, tasks(`"lastStatus":"PENDING"`), tasks(`"lastStatus":"RUNNING"`)}
	d := standIn(t, "", func(call, _ string) string {
		if call == "RunTask" {
			return fmt.Sprintf(`{"__type":"ConflictException","resourceIds":[%q]}`, testARN)
		}
		return script[min(int(looks.Add(1)), len(script))-1]
	})
	started, err := d.Start(t.Context(), testSpec())
	if err != nil || !strings.Contains(string(started.Handle()), testARN) || int(looks.Load()) != len(script) {
		t.Fatalf("after %d looks: %v, %v", looks.Load(), started, err)
	}
}

func TestATaskFoundWithoutItsHandleIsAwaitedUnlessItIsToBeStopped(t *testing.T) {
	var looks atomic.Int32
	d := standIn(t, "", func(call, _ string) string {
		if call == "ListTasks" {
			return fmt.Sprintf(`{"taskArns":[%q]}`, testARN)
		} else if looks.Add(1) < 3 {
			return tasks(`"lastStatus":"PROVISIONING"`)
		}
		return tasks(`"lastStatus":"RUNNING"`)
	})
	if _, err := d.Reattach(t.Context(), &driver.TaskSpec{RunID: "run"}, nil); err != nil || looks.Load() != 0 {
		t.Errorf("with no config, after %d looks: %v", looks.Load(), err)
	}
	if _, err := d.Reattach(t.Context(), testSpec(), nil); err != nil || looks.Load() != 3 {
		t.Errorf("with one, after %d looks: %v", looks.Load(), err)
	}
}

func oldTask(d *ecsDriver) *task {
	old := d.handleOf(testARN)
	old.StartedAt = old.StartedAt.Add(-time.Hour)
	return d.newTask(old)
}

func TestATaskIsNotGivenUpOnDoubtfulAnswers(t *testing.T) {
	failure := func(reason string) string {
		return fmt.Sprintf(`{"failures":[{"arn":%q,"reason":%q}]}`, testARN, reason)
	}
	missing, other := failure("MISSING"), failure("INTERNAL")
	script := []string{
		missing, missing, tasks(`"lastStatus":"RUNNING"`), missing, other, other, other,
		tasks(`"lastStatus":"STOPPED","stopCode":"EssentialContainerExited","containers":[{"exitCode":0}]`),
	}
	var looks atomic.Int32
	d := standIn(t, "", func(_, _ string) string { return script[min(int(looks.Add(1)), len(script))-1] })
	if exit, err := oldTask(d).Wait(t.Context()); err != nil || !exit.Successful() {
		t.Errorf("after %d looks: %+v, %v", looks.Load(), exit, err)
	}
}

func TestOnlyEssentialContainersDecideHowATaskEnded(t *testing.T) {
	for _, c := range []struct{ app, helper, want int }{{0, 1, 0}, {137, 0, 137}, {2, 1, 2}} {
		d := standIn(t, "", func(call, _ string) string {
			if call == "DescribeTaskDefinition" {
				return `{"taskDefinition":{"containerDefinitions":[{"name":"helper","essential":false},{"name":"app"}]}}`
			}
			return tasks(fmt.Sprintf(`"lastStatus":"STOPPED","taskDefinitionArn":"app:1",
				"containers":[{"name":"helper","exitCode":%d},{"name":"app","exitCode":%d}]`, c.helper, c.app))
		})
		if exit, err := oldTask(d).Wait(t.Context()); err != nil || exit.Code != c.want {
			t.Errorf("%+v: %+v, %v", c, exit, err)
		}
	}
}

func TestHowATaskEnded(t *testing.T) {
	const exited = `"lastStatus":"STOPPED","stopCode":"EssentialContainerExited","stoppedReason":"why",`
	for reply, want := range map[string]driver.Exit{
		tasks(exited + `"containers":[{"exitCode":143},{"exitCode":0}]`):                            {},
		tasks(exited + `"containers":[{"exitCode":137},{"exitCode":3}]`):                            {Code: 3, Error: "why"},
		tasks(exited + `"containers":[{"exitCode":137,"reason":"OutOfMemoryError: killed"}]`):       {Code: 137, OOMKilled: true, Error: "why"},
		tasks(`"lastStatus":"STOPPED","stopCode":"TaskFailedToStart","stoppedReason":"no image"`):   {Code: -1, Error: "no image"},
		tasks(`"lastStatus":"STOPPED","stopCode":"SpotInterruption","containers":[{"exitCode":0}]`): {Error: "ECS has stopped the task"},
		`{"failures":[{"reason":"MISSING"}]}`:                                                       {Code: -1, Error: "ECS no longer knows the task, so its exit code is unknown"},
	} {
		d := standIn(t, "", func(_, _ string) string { return reply })
		if got, err := oldTask(d).Wait(t.Context()); err != nil || got != want {
			t.Errorf("%s: %+v, %v; want %+v", reply, got, err, want)
		}
	}
}

func TestAStopOutlastsANewTaskNotBeingVisible(t *testing.T) {
	var stops atomic.Int32
	d := standIn(t, "", func(call, _ string) string {
		switch {
		case call == "StopTask" && stops.Add(1) < 3:
			return `{"__type":"InvalidParameterException","message":"The referenced task was not found."}`
		case call == "StopTask":
			return tasks(`"lastStatus":"RUNNING"`)
		case stops.Load() < 3:
			return `{}`
		}
		return tasks(`"lastStatus":"STOPPED"`)
	})
	if err := d.newTask(d.handleOf(testARN)).Stop(t.Context(), driver.StopOptions{}); err != nil || stops.Load() != 3 {
		t.Fatalf("after %d calls: %v", stops.Load(), err)
	}
}

func TestAStopThatECSKeepsRefusingSaysWhy(t *testing.T) {
	for _, code := range []string{"AccessDeniedException", "InvalidParameterException"} {
		d := standIn(t, "", func(call, _ string) string {
			if call == "StopTask" {
				return fmt.Sprintf(`{"__type":%q}`, code)
			}
			return tasks(`"lastStatus":"RUNNING"`)
		})
		if err := oldTask(d).Stop(t.Context(), driver.StopOptions{}); !strings.Contains(fmt.Sprint(err), code) {
			t.Errorf("%s: %v", code, err)
		}
	}
}

func TestTasksShareCallsUpToTheLimit(t *testing.T) {
	var mu sync.Mutex
	var calls, largest int
	d := standIn(t, "1s", func(_, body string) string {
		var request struct{ Tasks []string }
		_ = json.Unmarshal([]byte(body), &request)
		mu.Lock()
		defer mu.Unlock()
		calls, largest = calls+1, max(largest, len(request.Tasks))
		return `{}`
	})
	var rounds []*round
	for i := range 250 {
		rounds = append(rounds, d.join(d.handleOf(fmt.Sprint(testARN, i))))
	}
	for _, r := range rounds {
		<-r.done
	}
	if calls != 3 || largest != tasksPerDescribe {
		t.Errorf("%d calls, the largest for %d tasks", calls, largest)
	}
}
