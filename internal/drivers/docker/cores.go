package docker

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover-project/drover/internal/drivers/cgroup"
	"github.com/drover-project/drover/internal/loop"
)

// coresLabel marks a container that has no cores of its own.
const coresLabel = "drover.cores"

// sharedCores are those that no task has reserved.
type sharedCores struct {
	changed chan struct{}

	mu   sync.Mutex
	now  []uint16
	ever []uint16
}

// ShareCores does not wait for the engine, which may be down.
func (d *docker) ShareCores(_ context.Context, cores []uint16) error {
	s := &d.cores
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now, s.ever = slices.Clone(cores), slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.ever, cores))))
	s.wake()
	return nil
}

func (s *sharedCores) wake() {
	loop.Wake(s.changed)
}

// cpuset is what a sharing container should have. One that has none gets none
// until it must, but the engine cannot take a cpuset away again.
func (s *sharedCores) cpuset(engine *engineFacts, current string) string {
	if engine == nil {
		return current
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// The node's settings may name cores that the engine's machine lacks.
	usable := func(cores []uint16) []uint16 {
		return slices.DeleteFunc(slices.Clone(cores), func(core uint16) bool { return int(core) >= engine.cores })
	}
	cores := usable(s.now)
	if current == "" && (len(cores) == 0 || len(cores) == engine.cores) {
		return ""
	}
	if len(cores) == 0 {
		cores = usable(s.ever)
	}
	return cmp.Or(cgroup.FormatCores(cores), current)
}

// moveSharers keeps running containers on the shared cores, until the driver closes.
func (d *docker) moveSharers() {
	for {
		select {
		case <-d.cores.changed:
		case <-d.life.Done():
			return
		}
		for _, value := range d.watched.Range {
			t := value.(*task)
			cpuset := d.cores.cpuset(d.facts.Load(), t.cpuset)
			if !t.sharesCores || cpuset == t.cpuset || t.ended() {
				continue
			}
			_, err := d.engine().ContainerUpdate(d.life, t.id, client.ContainerUpdateOptions{Resources: &container.Resources{CpusetCpus: cpuset}})
			if err == nil {
				t.cpuset = cpuset
			} else if d.life.Err() == nil {
				d.logger.Warn("moving a container to the shared cores failed", "container", t.name, "error", err)
			}
		}
	}
}
