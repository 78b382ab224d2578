package runner

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	consulapi "github.com/hashicorp/consul/api"

	"github.com/drover-project/drover/driver"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/consul"
	"github.com/drover-project/drover/internal/model"
)

// silentConsul notes when it is called.
type silentConsul struct{ calls []time.Time }

func (s *silentConsul) RoundTrip(*http.Request) (*http.Response, error) {
	s.calls = append(s.calls, time.Now())
	return nil, errors.New("nobody is home")
}

func TestBootstrappingBacksOffForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, silent := newAlloc(t), &silentConsul{}
		client, err := consulapi.NewClient(&consulapi.Config{Address: "consul.invalid", HttpClient: &http.Client{Transport: silent}})
		assert.NoError(t, err)
		a.host.Consul = &consul.Client{Client: client, Settings: &a.host.Config.Consul}
		began := time.Now()
		err = a.tasks[0].prepareEnvoy(t.Context(), &model.Service{}, "")
		if took := time.Since(began); took != time.Minute || !driver.IsRecoverable(err) || !strings.Contains(err.Error(), "nobody is home") {
			t.Fatalf("after %v: %v; want a minute, and the cause as an error that the restart policy retries", took, err)
		}
		calls := silent.calls
		if n := len(calls); n < 8 || n > 25 || calls[1].Sub(calls[0]) > time.Second || calls[n-1].Sub(calls[n-2]) < 3*time.Second {
			t.Errorf("the pauses do not grow between %v", calls)
		}
	})
}
