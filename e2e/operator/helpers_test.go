//go:build linux

package operator

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

const quickExit = `run_for = "10ms"`

// submitAll registers one plain service for each ID.
func submitAll(c *h.Cluster, ids ...string) {
	for _, id := range ids {
		c.Submit(h.Spec{ID: id}.HCL())
	}
}

func constraint(attribute, value string) string {
	return fmt.Sprintf("constraint {\n attribute = %q\n value = %q\n}\n", attribute, value)
}

// list reads one page of any list endpoint: a text field of each entry, and the token of the next page.
func list(t *testing.T, c *h.Cluster, path, field string, query *api.QueryOptions) (values []string, next string) {
	t.Helper()
	var entries []map[string]any
	meta, err := c.API.Raw().Query(path, &entries, query)
	h.Must(t, err)
	for _, entry := range entries {
		values = append(values, fmt.Sprint(entry[field]))
	}
	return values, meta.NextToken
}

// filtered is list for one field of all the entries that pass a filter, sorted.
func filtered(t *testing.T, c *h.Cluster, path, field, filter string) []string {
	t.Helper()
	values, _ := list(t, c, path, field, &api.QueryOptions{Filter: filter})
	return slices.Sorted(slices.Values(values))
}

// pages is list for every page.
func pages(t *testing.T, c *h.Cluster, path, field string, query api.QueryOptions) (all [][]string) {
	t.Helper()
	for range 100 {
		page, next := list(t, c, path, field, &query)
		if all = append(all, page); next == "" {
			return all
		}
		query.NextToken = next
	}
	t.Fatalf("the pages of %s do not end", path)
	return nil
}

func get(t *testing.T, agent *h.Agent, path string) (int, string) {
	t.Helper()
	return h.Ask(t, agent, "GET", path, "")
}

func encode(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	h.Must(t, err)
	return string(text)
}
