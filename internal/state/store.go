package state

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/drover-project/drover/internal/loop"
)

// Store holds the committed root, and wakes those who wait for it to change.
type Store struct {
	History History

	root    atomic.Pointer[Root]
	floor   atomic.Uint64 // of every topic: what happened before a snapshot is not known
	touched [topicCount]atomic.Uint64

	mu      sync.Mutex
	waiters map[Topic][]chan struct{}
}

// NewStore returns a store of the empty state.
func NewStore() *Store {
	s := &Store{waiters: map[Topic][]chan struct{}{}}
	s.Restore(Empty())
	return s
}

// Root returns the committed state.
func (s *Store) Root() *Root { return s.root.Load() }

// Publish commits consecutive transactions, the first of which began at Root.
func (s *Store) Publish(txs []*Tx) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The root goes first, so that an index never promises more than a reader finds.
	s.root.Store(txs[len(txs)-1].Root)
	s.History.add(txs)
	for _, tx := range txs {
		tx.topics(func(topic Topic) {
			s.touched[topic].Store(tx.revision)
			s.wake(topic)
		})
	}
}

// Restore replaces the state.
func (s *Store) Restore(root *Root) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.root.Store(root)
	s.History.restart(root.revision)
	s.floor.Store(max(1, root.revision)) // clients take an index of zero for "do not wait"
	for topic := range s.waiters {
		s.wake(topic)
	}
}

func (s *Store) wake(topic Topic) {
	for _, waiter := range s.waiters[topic] {
		loop.Wake(waiter)
	}
}

// Query is a blocking query. It waits until one of the topics has changed after
// the given index, or ctx ends, and then returns the state with the topics' index.
func (s *Store) Query(ctx context.Context, after uint64, topics ...Topic) (*Root, uint64) {
	if s.index(topics) <= after {
		s.await(ctx, after, topics)
	}
	index := s.index(topics)
	return s.Root(), index
}

func (s *Store) index(topics []Topic) uint64 {
	index := s.floor.Load()
	for _, topic := range topics {
		index = max(index, s.touched[topic].Load())
	}
	return index
}

func (s *Store) await(ctx context.Context, after uint64, topics []Topic) {
	woken := make(chan struct{}, 1)
	s.mu.Lock()
	for _, topic := range topics {
		s.waiters[topic] = append(s.waiters[topic], woken)
	}
	s.mu.Unlock()

	for s.index(topics) <= after && ctx.Err() == nil {
		select {
		case <-woken:
		case <-ctx.Done():
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, topic := range topics {
		if rest := slices.DeleteFunc(s.waiters[topic], func(c chan struct{}) bool { return c == woken }); len(rest) > 0 {
			s.waiters[topic] = rest
		} else {
			delete(s.waiters, topic)
		}
	}
}
