package template

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/consul-template/dependency"
	"github.com/hashicorp/consul-template/watch"

	"github.com/drover-project/drover/internal/assert"
)

// oneKey answers as Consul does for a key. Unlike the real one, it can restart between two requests at will.
type oneKey struct {
	dependency.Dependency
	stopped chan struct{}

	mu       sync.Mutex
	index    uint64
	value    string
	starts   int
	requests int
	changed  chan struct{}
}

func (k *oneKey) Stop() { close(k.stopped) }

func (k *oneKey) set(starts int, index uint64, value string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	close(k.changed)
	k.starts, k.index, k.value, k.changed = starts, index, value, make(chan struct{})
}

func (k *oneKey) Fetch(_ *dependency.ClientSet, options *dependency.QueryOptions) (any, *dependency.ResponseMetadata, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.requests++
	for starts := k.starts; k.index <= options.WaitIndex; {
		changed := k.changed
		k.mu.Unlock()
		select {
		case <-changed:
			k.mu.Lock()
		case <-k.stopped:
			k.mu.Lock()
			return nil, nil, dependency.ErrStopped
		}
		if k.starts != starts {
			return nil, nil, errors.New("connection reset")
		}
	}
	return k.value, &dependency.ResponseMetadata{LastIndex: k.index}, nil
}

func TestATemplateFollowsAConsulThatHasLostItsState(t *testing.T) {
	// The library pauses for a tenth of a second after an answer that came quickly.
	for _, after := range []time.Duration{50 * time.Millisecond, time.Second} {
		for _, index := range []uint64{1, 41, 42, 43} {
			t.Run(fmt.Sprintf("%v after index 42, at %d", after, index), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					query, err := dependency.NewKVGetQuery("color")
					assert.NoError(t, err)
					key := &oneKey{Dependency: query, index: 40, value: "green", changed: make(chan struct{}), stopped: make(chan struct{})}
					source := &ConsulSource{Patience: &Patience{Begun: func() bool { return true }, Outage: func(error) {}}}
					watcher := watch.NewWatcher(&watch.NewWatcherInput{Clients: dependency.NewClientSet()})
					defer watcher.Stop()
					if _, err := watcher.Add(Sources{Consul: source}.route(key)); err != nil {
						t.Fatal(err)
					}
					<-watcher.DataCh()
					for _, same := range []uint64{41, 42} {
						key.set(0, same, "green")
						synctest.Wait()
					}
					time.Sleep(after)
					key.set(1, index, "black")
					select {
					case view := <-watcher.DataCh():
						if view.Data() != "black" {
							t.Errorf("got %v, want black", view.Data())
						}
					case <-time.After(time.Minute):
						t.Error("the new value has not come")
					}
					time.Sleep(time.Minute)
					key.mu.Lock()
					defer key.mu.Unlock()
					if key.requests > 12 {
						t.Errorf("it has asked %d times", key.requests)
					}
				})
			})
		}
	}
}
