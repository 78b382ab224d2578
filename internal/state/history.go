package state

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/model"
)

// The reasons for which a Follower can go no further.
var (
	ErrTooSlow  = errors.New("the reader fell too far behind, and the events that it missed are gone")
	ErrReplaced = errors.New("the server has loaded a snapshot, and has no events of what that changed")
)

// Weights are estimates, in bytes, of what an entry keeps from being freed.
const (
	// weightPerSlot is what a history may hold for each transaction of its size.
	weightPerSlot = 32 << 10
	// maxBacklog is held on top of that while a follower has yet to read it.
	maxBacklog = 128 << 20

	entryWeight = 1 << 10
	rowWeight   = 512
	pathWeight  = 4 << 10 // the nodes of a tree that one write replaces
)

// followed lists the tables of which there are events.
var followed = [...]followedTable{
	follow(Jobs, func(*model.JobState) int { return pathWeight }),
	follow(Versions, weighJob),
	follow(Allocs, weighAlloc),
	follow(Nodes, func(n *model.Node) int { return weighPairs(n.Attributes) + weighPairs(n.Meta) }),
	follow(Policies, func(p *model.ACLPolicy) int { return len(p.Rules) }),
	follow(Evals, nil), follow(Deployments, nil), follow(Services, nil), follow(NodePools, nil),
	follow(CSIPlugins, nil),
	follow(CSIVolumes, func(v *model.CSIVolume) int {
		return weighPairs(v.Secrets) + weighPairs(v.Parameters) + weighPairs(v.Context)
	}),
	follow(Roles, nil), follow(Tokens, nil), follow(AuthMethods, nil), follow(BindingRules, nil),
	follow(HostVolumes, nil), follow(Quotas, nil),
}

type followedTable struct {
	id    uint8
	weigh func(*Tx) int
}

// follow takes what a row weighs beyond rowWeight, or nil.
func follow[K comparable, R any](t *Table[K, R], extra func(*R) int) followedTable {
	return followedTable{t.id, func(tx *Tx) (weight int) {
		for _, change := range t.Changes(tx) {
			if weight += rowWeight; extra != nil {
				// The new row is the state's until a later change makes it an old one.
				weight += extra(cmp.Or(change.Old, change.New))
			}
		}
		return weight
	}}
}

func weighPairs(pairs map[string]string) (weight int) {
	for key, value := range pairs {
		weight += 64 + len(key) + len(value)
	}
	return weight
}

func weighJob(job *model.Job) int {
	weight := pathWeight + len(job.Payload) + weighPairs(job.Meta)
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			weight += 4*rowWeight + len(task.Config) + weighPairs(task.Env) + weighPairs(task.Meta)
			for _, template := range task.Templates {
				weight += rowWeight + len(template.EmbeddedTmpl)
			}
		}
	}
	return weight
}

func weighAlloc(alloc *model.Allocation) (weight int) {
	for i := range alloc.Observed.Tasks {
		weight += rowWeight/2 + len(alloc.Observed.Tasks[i].Events)
	}
	return weight
}

// entry is a transaction without its root, which would pin every part of every tree that
// has been replaced since. It keeps only the two trees that the other rows refer to.
type entry struct {
	kind           Kind
	now            time.Time
	revision       uint64
	weight         int
	jobs, versions *tree
	changes        []tableChanges // of the followed tables
}

func (e *entry) transaction() *Tx {
	tx := &Tx{Root: &Root{revision: e.revision}, Kind: e.kind, Now: e.now, changes: e.changes}
	tx.trees[Jobs.slot], tx.trees[Versions.slot] = e.jobs, e.versions
	return tx
}

// History holds the latest committed transactions, from which events are made. A write
// never waits for a follower: one that falls too far behind is cut off.
type History struct {
	mu        sync.Mutex
	on        bool
	size      int
	entries   []entry
	weight    int
	latest    uint64 // the revision of the committed root
	forgotten uint64 // nothing is known up to this revision
	followers []*Follower
	grown     chan struct{} // nil unless a follower waits
}

// Keep begins to hold up to size transactions for those who come later.
func (h *History) Keep(size int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.on, h.size, h.forgotten = true, size, h.latest
}

func (h *History) add(txs []*Tx) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.latest = txs[len(txs)-1].revision; !h.on {
		return
	}
	if surplus := len(txs) - h.size; surplus > 0 && len(h.followers) == 0 {
		h.forget(len(h.entries))
		h.forgotten, txs = txs[surplus-1].revision, txs[surplus:]
	}
	for _, tx := range txs {
		e := entry{kind: tx.Kind, now: tx.Now, revision: tx.revision, jobs: tx.trees[Jobs.slot], versions: tx.trees[Versions.slot]}
		e.changes = make([]tableChanges, 0, len(tx.changes))
		for _, changed := range tx.changes {
			if at := slices.IndexFunc(followed[:], func(t followedTable) bool { return t.id == changed.table }); at >= 0 {
				e.changes, e.weight = append(e.changes, changed), e.weight+followed[at].weigh(tx)
			}
		}
		if e.weight > 0 {
			e.weight += entryWeight
			h.entries, h.weight = append(h.entries, e), h.weight+e.weight
		}
	}
	h.trim()
	h.wake()
}

func (h *History) restart(revision uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.forget(len(h.entries))
	h.latest, h.forgotten = revision, revision
	for _, f := range h.followers {
		f.err = ErrReplaced
	}
	h.followers = nil
	h.wake()
}

func (h *History) wake() {
	if h.grown != nil {
		close(h.grown)
		h.grown = nil
	}
}

// trim drops the oldest entries that are over the limits, and the followers who needed them.
func (h *History) trim() {
	unread := uint64(math.MaxUint64)
	for _, f := range h.followers {
		unread = min(unread, f.next)
	}
	for len(h.entries) > h.size || h.weight/weightPerSlot > h.size {
		if h.entries[0].revision < unread {
			h.forget(1)
		} else if (h.weight-maxBacklog)/weightPerSlot > h.size && len(h.entries) > 1 {
			h.cutOff(h.entries[0].revision)
			h.trim()
			return
		} else {
			return
		}
	}
}

func (h *History) cutOff(unread uint64) {
	h.followers = slices.DeleteFunc(h.followers, func(f *Follower) bool {
		if f.next <= unread {
			f.err = ErrTooSlow
		}
		return f.err != nil
	})
}

func (h *History) forget(n int) {
	for i := range h.entries[:n] {
		h.forgotten, h.weight = h.entries[i].revision, h.weight-h.entries[i].weight
	}
	clear(h.entries[:n])
	h.entries = h.entries[n:]
}

// Follower reads a history in order.
type Follower struct {
	history *History
	next    uint64 // the lowest revision that it has yet to read
	err     error
}

// Follow begins at a revision, or at the nearest that it can: the oldest that is held, or the
// next to come. It returns that revision. The caller must close the follower.
func (h *History) Follow(from uint64) (*Follower, uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := &Follower{history: h, next: min(max(from, h.forgotten+1), h.latest+1)}
	h.followers = append(h.followers, f)
	return f, f.next
}

// Next returns the next transaction, whose Root holds only Jobs and Versions. If there
// is none yet, it returns a channel that is closed when it is worth asking again.
func (f *Follower) Next() (*Tx, <-chan struct{}, error) {
	h := f.history
	h.mu.Lock()
	defer h.mu.Unlock()
	if f.err != nil {
		return nil, nil, f.err
	}
	at, _ := slices.BinarySearchFunc(h.entries, f.next, func(e entry, revision uint64) int { return cmp.Compare(e.revision, revision) })
	if at < len(h.entries) {
		f.next = h.entries[at].revision + 1
		return h.entries[at].transaction(), nil, nil
	}
	if h.trim(); h.grown == nil {
		h.grown = make(chan struct{})
	}
	return nil, h.grown, nil
}

// Close frees what was held for the follower.
func (f *Follower) Close() {
	h := f.history
	h.mu.Lock()
	defer h.mu.Unlock()
	h.followers = slices.DeleteFunc(h.followers, func(other *Follower) bool { return other == f })
	h.trim()
}

// NetChanges is Changes with one for each row: from before the transaction to after it.
func (t *Table[K, R]) NetChanges(tx *Tx) []Change[R] {
	changes := t.Changes(tx)
	if len(changes) < 2 {
		return changes
	}
	net, places := make([]Change[R], 0, len(changes)), make(map[K]int, len(changes))
	for _, change := range changes {
		key := t.key(change.Row())
		if at, seen := places[key]; seen {
			net[at].New = change.New
		} else {
			places[key], net = len(net), append(net, change)
		}
	}
	return slices.DeleteFunc(net, func(change Change[R]) bool { return change.Row() == nil })
}
