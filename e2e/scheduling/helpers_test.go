//go:build linux

package scheduling

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

const (
	quickExit    = `run_for = "10ms"`
	distinctHost = "constraint { distinct_hosts = true }\n"
)

func startWithNodes(t *testing.T, names ...string) *h.Cluster {
	t.Helper()
	c := h.Start(t)
	for _, name := range names {
		c.AddNode(name)
	}
	return c
}

// client wraps settings in the client block of an agent config.
func client(lines ...string) string {
	return "client {\n" + strings.Join(lines, "\n") + "\n}\n"
}

func constraint(attribute, operator, value string) string {
	return fmt.Sprintf("constraint {\n attribute = %q\n operator = %q\n value = %q\n}\n", attribute, operator, value)
}

func onNode(name string) string {
	return constraint("${node.unique.name}", "=", name)
}

func priority(n int) string {
	return fmt.Sprintf("priority = %d\n", n)
}

// place registers a job and returns the nodes it was given, with its evaluation.
func place(t *testing.T, c *h.Cluster, job h.Spec) ([]string, *api.Evaluation) {
	t.Helper()
	eval := c.WaitEval(c.Submit(job.HCL()).EvalID)
	return nodeNames(h.AllocsOf(t, c, job.ID)), eval
}

// nodesFor is place for tests that need only the nodes.
func nodesFor(t *testing.T, c *h.Cluster, job h.Spec) []string {
	t.Helper()
	nodes, _ := place(t, c, job)
	return nodes
}

// failureOf returns the metrics that explain why group "g" was not placed in full.
func failureOf(t *testing.T, eval *api.Evaluation) *api.AllocationMetric {
	t.Helper()
	failure := eval.FailedTGAllocs["g"]
	if failure == nil {
		t.Fatalf("the evaluation of %s reports no failed placement", eval.JobID)
	}
	return failure
}

func nodeNames(allocs []*api.AllocationListStub) []string {
	var names []string
	for _, alloc := range allocs {
		names = append(names, alloc.NodeName)
	}
	return slices.Sorted(slices.Values(names))
}

// reevaluate has the scheduler look at a job again, and waits for it.
func reevaluate(t *testing.T, c *h.Cluster, id string) {
	t.Helper()
	evalID, _, err := c.API.Jobs().ForceEvaluate(id, nil)
	h.Must(t, err)
	c.WaitEval(evalID)
}

func childrenOf(t *testing.T, c *h.Cluster, parent string) []*api.JobListStub {
	t.Helper()
	children, _, err := c.API.Jobs().PrefixList(parent + "/")
	h.Must(t, err)
	return children
}

func configureScheduler(t *testing.T, c *h.Cluster, change func(*api.SchedulerConfiguration)) {
	t.Helper()
	current, _, err := c.API.Operator().SchedulerGetConfiguration(nil)
	h.Must(t, err)
	change(current.SchedulerConfig)
	_, _, err = c.API.Operator().SchedulerSetConfiguration(current.SchedulerConfig, nil)
	h.Must(t, err)
}
