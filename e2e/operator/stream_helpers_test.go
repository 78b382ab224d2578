//go:build linux

package operator

import (
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	h "github.com/drover-project/drover/e2e/harness"
)

// oldestIndex has a stream replay every event that the server still holds.
const oldestIndex = 1

type topics = map[api.Topic][]string

// A stream is a subscription to events that keeps those it has read.
type stream struct {
	t       *testing.T
	batches <-chan *api.Events
	seen    []api.Event
}

func subscribe(t *testing.T, agent *h.Agent, wanted topics, index uint64, query *api.QueryOptions) *stream {
	t.Helper()
	batches, err := agent.API.EventStream().Stream(t.Context(), wanted, index, query)
	h.Must(t, err)
	return &stream{t: t, batches: batches}
}

// await returns the first event that matches, reading on until there is one.
func (s *stream) await(what string, matches func(api.Event) bool) api.Event {
	s.t.Helper()
	timeout := time.After(h.Patience)
	for {
		if i := slices.IndexFunc(s.seen, matches); i >= 0 {
			return s.seen[i]
		}
		select {
		case batch := <-s.batches:
			if batch == nil {
				s.t.Fatalf("the stream ended with no event for %s among %d", what, len(s.seen))
			}
			h.Must(s.t, batch.Err)
			s.seen = append(s.seen, batch.Events...)
		case <-timeout:
			s.t.Fatalf("no event for %s among %d", what, len(s.seen))
		}
	}
}

// awaitType is await for an event of one topic, type and key.
func (s *stream) awaitType(topic api.Topic, eventType, key string) api.Event {
	s.t.Helper()
	return s.await(eventType+" of "+key, func(e api.Event) bool {
		return e.Topic == topic && e.Type == eventType && e.Key == key
	})
}

// keys lists the keys of the events read so far, each once, in order of first appearance.
func (s *stream) keys() (keys []string) {
	for _, event := range s.seen {
		if !slices.Contains(keys, event.Key) {
			keys = append(keys, event.Key)
		}
	}
	return keys
}

// payload decodes the object that an event carries under the name of its topic.
func payload[T any](t *testing.T, event api.Event) T {
	t.Helper()
	return h.Decode[T](t, encode(t, event.Payload[string(event.Topic)]))
}
