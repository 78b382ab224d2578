package cli

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"github.com/drover-project/drover/internal/loop"
	"github.com/drover-project/drover/internal/model"
)

func get[T any](s *session, path string, query url.Values) (out T, err error) {
	_, err = s.api.Do(s.ctx, http.MethodGet, path, query, nil, &out)
	return out, err
}

func put[T any](s *session, path string, query url.Values, in any) (out T, err error) {
	_, err = s.api.Do(s.ctx, http.MethodPut, path, query, in, &out)
	return out, err
}

// send makes a request whose answer does not matter.
func (s *session) send(method, path string, in any) error {
	_, err := s.api.Do(s.ctx, method, path, nil, in, nil)
	return err
}

// watch reads a path, and again each time that it changes, until done says so.
func watch[T any](s *session, path string, done func(T) bool) (T, error) {
	query := url.Values{}
	for {
		var out T
		reply, err := s.api.Do(s.ctx, http.MethodGet, path, query, nil, &out)
		if err != nil || done(out) {
			return out, err
		}
		query.Set("index", strconv.FormatUint(max(reply.Index, 1), 10))
	}
}

// changes watches some paths until the session ends, and returns what waits until one may have changed.
func (s *session) changes(workers *sync.WaitGroup, paths ...string) (next func() error) {
	changed, broken := make(chan struct{}, 1), make(chan error, len(paths))
	for _, path := range paths {
		workers.Go(func() {
			_, err := watch(s, path, func(json.RawMessage) bool {
				loop.Wake(changed)
				return false
			})
			broken <- err
		})
	}
	return func() error {
		select {
		case err := <-broken:
			return err
		case <-changed:
			return nil
		}
	}
}

func jobPath(id, below string) string { return "/v1/job/" + url.PathEscape(id) + below }

func allocPath(id model.AllocID) string { return "/v1/allocation/" + id.String() }

func evalPath(id model.EvalID) string { return "/v1/evaluation/" + id.String() }

func nodePath(id model.NodeID) string { return "/v1/node/" + id.String() }

// runningPath is where an allocation's node is asked about it.
func runningPath(id model.AllocID) string { return "/v1/client/allocation/" + id.String() }
