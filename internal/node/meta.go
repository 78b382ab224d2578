package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/model"
)

// maxDynamicMeta is in bytes of keys and values. Every server holds every node's metadata in memory.
const maxDynamicMeta = 256 << 10

// ErrInvalidMeta is a caller's mistake.
var ErrInvalidMeta = errors.New("invalid metadata")

// metaKey matches what can follow "meta." in a job file.
var metaKey = sync.OnceValue(func() *regexp.Regexp { // slow to compile
	return regexp.MustCompile(`^[\pL_][\pL\pM\pN_-]*(\.[\pL_][\pL\pM\pN_-]*)*$`)
})

// Meta returns the node's metadata.
func (n *Node) Meta() api.NodeMeta {
	n.fingerprinting.Lock()
	defer n.fingerprinting.Unlock()
	return n.meta()
}

// meta needs n.fingerprinting. None of its maps is ever changed.
func (n *Node) meta() api.NodeMeta {
	meta := api.NodeMeta{Meta: map[string]string{}, Dynamic: map[string]*string{}, Static: n.machine.Meta}
	maps.Copy(meta.Meta, meta.Static)
	maps.Copy(meta.Dynamic, n.dynamicMeta)
	for key, value := range meta.Dynamic {
		if value == nil {
			delete(meta.Meta, key)
		} else {
			meta.Meta[key] = *value
		}
	}
	return meta
}

// ApplyMeta sets keys, or unsets those whose value is nil, all or none. It returns once they are on disk.
func (n *Node) ApplyMeta(ctx context.Context, changes map[string]*string) (api.NodeMeta, error) {
	ctx, cancel := n.whileOpen(ctx)
	defer cancel()
	n.fingerprinting.Lock()
	dynamic, err := changeMeta(n.meta(), changes)
	if err != nil {
		n.fingerprinting.Unlock()
		return api.NodeMeta{}, err
	}
	n.dynamicMeta = dynamic
	saved, meta, self := n.host.Store.SaveMeta(dynamic), n.meta(), n.self.Load()
	fingerprint := self.Fingerprint
	fingerprint.Meta = meta.Meta
	n.self.Store(&model.Node{ID: self.ID, Fingerprint: fingerprint})
	n.config.Uplink.UpdateNode(fingerprint)
	n.fingerprinting.Unlock()

	if err := saved.Wait(ctx); err != nil {
		return meta, fmt.Errorf("the metadata applies, but is not on disk yet: %w", errors.Join(n.host.Store.Failure(), err))
	}
	return meta, nil
}

func changeMeta(meta api.NodeMeta, changes map[string]*string) (dynamic map[string]*string, _ error) {
	dynamic = meta.Dynamic
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		_, static := meta.Static[key]
		switch value := changes[key]; {
		case value == nil && static:
			dynamic[key] = nil
		case !metaKey().MatchString(key):
			return nil, fmt.Errorf("%w: %.100q: metadata keys must be valid dotted hcl identifiers, such as rack or disk.kind", ErrInvalidMeta, key)
		case value == nil:
			delete(dynamic, key)
		default:
			dynamic[key] = value
		}
	}
	size := 0
	for key, value := range dynamic {
		if size += len(key); value != nil {
			size += len(*value)
		}
	}
	if size > maxDynamicMeta {
		return nil, fmt.Errorf("%w: it would take %d bytes, and the limit is %d KiB; unset some keys", ErrInvalidMeta, size, maxDynamicMeta>>10)
	}
	return dynamic, nil
}
