package docker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/drover-project/drover/internal/loop"
)

// sweepOrphans removes, until the driver closes, the containers that Drover made and has
// since lost, as when a data folder is wiped. Those of Nomad or of another agent stay.
func (d *docker) sweepOrphans() {
	for config := d.config.GC.Orphans; config.Enabled && loop.Sleep(d.life, config.Period); {
		if err := d.sweep(config); err != nil && d.life.Err() == nil {
			d.logger.Warn("removing orphaned containers failed", "error", err)
		}
	}
}

func (d *docker) sweep(config orphanConfig) error {
	ctx, cancel := context.WithTimeout(d.life, enginePatience)
	defer cancel()
	// Where ended containers are kept on purpose, only those that run are orphans.
	list, err := d.engine().ContainerList(ctx, client.ContainerListOptions{All: d.config.GC.Container, Filters: client.Filters{}.Add("label", folderLabel)})
	failures := []error{err}
	for _, c := range list.Items {
		dir := c.Labels[folderLabel]
		if _, watched := d.watched.Load(c.ID); watched || dir == "" || time.Since(time.Unix(c.Created, 0)) < config.CreationGrace {
			continue
		}
		// One that some agent keeps on purpose has no folder either.
		kept := slices.ContainsFunc(c.Names, func(name string) bool { return strings.HasSuffix(name, keptSuffix(c.ID)) })
		if _, err := os.Stat(dir); kept || !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		d.logger.Info("found an orphaned container", "container", c.ID, "alloc", c.Labels[allocLabel], "dry_run", config.DryRun)
		if !config.DryRun {
			failures = append(failures, d.remove(ctx, c.ID))
		}
	}
	return errors.Join(failures...)
}
