//go:build linux

package services

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestTemplatesFollowTheInstancesOfAService(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.AddNode("n1", promptTemplates)
	proxy := launch(t, c, job("proxy", realTask(template(`upstreams {{ range nomadService "api" }}{{ .Address }}:{{ .Port }} {{ end }}`))))
	upstreams := func() ([]string, error) {
		text, err := rendered(c, proxy)()
		return slices.Sorted(strings.FieldsSeq(strings.TrimPrefix(text, "upstreams"))), err
	}

	for _, count := range []int{1, 3, 0} {
		submit(t, c, job("api", fmt.Sprint("count = ", count), dynamicPort, quickUpdate, service("api"), mockTask()))
		var want []string
		for _, instance := range waitInstances(t, c, "api", count) {
			want = append(want, fmt.Sprintf("%s:%d", instance.Address, instance.Port))
		}
		slices.Sort(want)
		h.Eventually(t, h.Is("upstreams", upstreams, want))
	}
}

func TestChoosePicksAStableSubsetOfInstances(t *testing.T) {
	t.Parallel()
	c := h.Start(t)
	c.AddNode("n1")
	submit(t, c, job("cache", "count = 5", dynamicPort, service("cache"), mockTask()))
	waitInstances(t, c, "cache", 5)
	query := func(choose string) *api.QueryOptions {
		return &api.QueryOptions{Params: map[string]string{"choose": choose}}
	}
	chosen := func(t *testing.T, n int, key string) (ids []string) {
		instances, _, err := c.API.Services().Get("cache", query(fmt.Sprintf("%d|%s", n, key)))
		h.Must(t, err)
		for _, instance := range instances {
			ids = append(ids, instance.ID)
		}
		slices.Sort(ids)
		return slices.Compact(ids)
	}

	c.Case("a key always gets the same instances", func(t *testing.T) {
		first := chosen(t, 2, "key")
		h.Equal(t, "count", len(first), 2)
		for range 5 {
			h.Equal(t, "instances", chosen(t, 2, "key"), first)
		}
	})

	c.Case("different keys spread over the instances", func(t *testing.T) {
		seen := map[string]bool{}
		for key := range 200 {
			seen[strings.Join(chosen(t, 1, fmt.Sprint(key)), ",")] = true
		}
		h.Equal(t, "instances chosen", len(seen), 5)
	})

	c.Case("asking for more than exist gives all", func(t *testing.T) {
		h.Equal(t, "count", len(chosen(t, 9, "key")), 5)
	})

	c.Case("a malformed choice is refused", func(t *testing.T) {
		_, _, err := c.API.Services().Get("cache", query("many|key"))
		h.Refused(t, err, "choose")
	})
}
