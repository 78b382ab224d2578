package gossip

import (
	"fmt"
	"log/slog"
	"net"
	"sync"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

// start takes another port if the one that it found is in use by then, or for UDP.
func start(t *testing.T, name string) (p *Pool) {
	t.Helper()
	var err error
	for range 10 {
		var free net.Listener
		if free, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			break
		}
		address := free.Addr().String()
		_ = free.Close()
		p, err = Start(Options{Name: name, Bind: address, Advertise: address, Dir: t.TempDir(), Tags: Tags{ID: name}, Logger: slog.New(slog.DiscardHandler)})
		if err == nil {
			t.Cleanup(func() { _ = p.Close() })
			return p
		}
	}
	t.Fatal(err)
	return nil
}

// The race detector sees it if a request reads what such a change writes.
func TestAServerAnswersWhileItsTagsChange(t *testing.T) {
	asker, other := start(t, "asker"), start(t, "other")
	if _, err := asker.Join([]string{other.opts.Advertise}); err != nil {
		t.Fatal(err)
	}
	var changes sync.WaitGroup
	defer changes.Wait()
	changes.Go(func() {
		for i := range 50 {
			other.Update(func(tags *Tags) { tags.Version = fmt.Sprint(i) })
			if _, err := other.Join([]string{asker.opts.Advertise}); err != nil {
				t.Error(err)
			}
		}
	})
	if _, err := other.Join([]string{asker.opts.Advertise}); err != nil { // so that it knows whom to answer
		t.Fatal(err)
	}
	for range 50 {
		if replies := asker.ask(t.Context(), request{GiveUp: "nobody"}); len(replies) != 2 || replies[0].Error+replies[1].Error != "" {
			t.Fatalf("the replies are %+v", replies)
		}
	}
}

func TestAServerThatLeavesIsNotTakenForFailedThoughItsTagsNeverSaidSo(t *testing.T) {
	leaver, other := start(t, "leaver"), start(t, "other")
	for _, pair := range [][2]*Pool{{leaver, other}, {other, leaver}} {
		if _, err := pair[0].Join([]string{pair[1].opts.Advertise}); err != nil {
			t.Fatal(err)
		}
	}
	assert.NoError(t, leaver.Leave(true))
	if seen := other.Members()[0]; seen.Name != "leaver" || seen.Status != Left {
		t.Errorf("%s is %s, want leaver to have left", seen.Name, seen.Status)
	}
}
