package state

import "slices"

// A node holds at most this many entries, and is merged with a neighbour if both fit in half of that.
const fanout = 32

// tree is a copy-on-write B+ tree in a Root. It is ours because a library's, compiled
// once for each table, made this the slowest package to build by far.
type tree struct {
	owner uint64 // as in a node
	top   any    // nil, or a *node of the shelf's own types
	len   int
}

// node is a leaf, with a value for each key, or else has a child for each. Every key
// under a child is at least the child's own, and below that of the next.
type node[K, V any] struct {
	owner    uint64 // the revision that made it, whose transaction alone may change it
	borrowed bool   // the keys are still those of the node that it was copied from
	keys     []K
	values   []V
	children []*node[K, V]
}

// shelf is the place of one tree in every root.
type shelf[K, V any] struct {
	slot    int
	compare func(a, b K) int
}

var shelves int // declared so far

func newShelf[K, V any](compare func(a, b K) int) shelf[K, V] {
	shelves++
	return shelf[K, V]{shelves - 1, compare}
}

// tree returns the shelf's tree. Most of a root's are empty, and have never been made.
func (s shelf[K, V]) tree(r *Root) tree {
	if t := r.trees[s.slot]; t != nil {
		return *t
	}
	return tree{}
}

// own returns the tree in a form that a transaction may change.
func (s shelf[K, V]) own(tx *Tx) *tree {
	if t := tx.trees[s.slot]; t == nil || t.owner != tx.revision {
		was := s.tree(tx.Root)
		tx.trees[s.slot] = &tree{tx.revision, was.top, was.len}
	}
	return tx.trees[s.slot]
}

func (s shelf[K, V]) top(r *Root) *node[K, V] {
	n, _ := s.tree(r).top.(*node[K, V])
	return n
}

// find returns where a key is or belongs in a leaf, or the child that would hold it.
func (s shelf[K, V]) find(n *node[K, V], key K) (at int, found bool) {
	low, high := 0, len(n.keys)
	if n.children != nil {
		low = 1 // the first child also takes what is below its key
	}
	for low < high {
		middle := (low + high) / 2
		if order := s.compare(n.keys[middle], key); order == 0 {
			return middle, true
		} else if order < 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if n.children != nil {
		return low - 1, false
	}
	return low, false
}

func (s shelf[K, V]) get(r *Root, key K) (value V) {
	for n := s.top(r); n != nil; {
		at, found := s.find(n, key)
		if n.children != nil {
			n = n.children[at]
		} else if found {
			return n.values[at]
		} else {
			break
		}
	}
	return value
}

// ascend yields a node's entries in order, from a key unless that is nil, and reports whether it reached the end.
func (s shelf[K, V]) ascend(n *node[K, V], from *K, yield func(K, V) bool) bool {
	if n == nil {
		return true
	}
	at := 0
	if from != nil {
		at, _ = s.find(n, *from)
	}
	for ; at < len(n.keys); at, from = at+1, nil {
		if n.children == nil && !yield(n.keys[at], n.values[at]) || n.children != nil && !s.ascend(n.children[at], from, yield) {
			return false
		}
	}
	return true
}

// own returns the node in a form that a transaction may change, but for its keys.
// They are most of its size, and most writes leave them as they are.
func (n *node[K, V]) own(owner uint64) *node[K, V] {
	if n.owner == owner {
		return n
	}
	return &node[K, V]{owner: owner, borrowed: true, keys: n.keys, values: roomy(n.values), children: roomy(n.children)}
}

// ownKeys returns an owned node's keys in a form that may be changed.
func (n *node[K, V]) ownKeys() []K {
	if n.borrowed {
		n.keys, n.borrowed = roomy(n.keys), false
	}
	return n.keys
}

// roomy copies a list, with room for one more. Nil stays nil.
func roomy[T any](list []T) []T {
	if list == nil {
		return nil
	}
	return append(make([]T, 0, len(list)+1), list...)
}

// insertAt grows a full list by a little, where slices.Insert would double it.
func insertAt[T any](list []T, at int, item T) []T {
	if len(list) == cap(list) {
		list = append(make([]T, 0, min(len(list)+fanout/4, fanout+1)), list...)
	}
	return slices.Insert(list, at, item)
}

func (n *node[K, V]) part(owner uint64, from, to int) *node[K, V] {
	part := &node[K, V]{owner: owner, keys: roomy(n.keys[from:to])}
	if n.children == nil {
		part.values = roomy(n.values[from:to])
	} else {
		part.children = roomy(n.children[from:to])
	}
	return part
}

// set stores a value, and returns the one that it replaces.
func (s shelf[K, V]) set(tx *Tx, key K, value V) (old V) {
	t, top := s.own(tx), s.top(tx.Root)
	if top == nil {
		top = &node[K, V]{owner: tx.revision}
	}
	if top = top.own(tx.revision); len(top.keys) >= fanout {
		// A node above the top lets that split like any other.
		top = &node[K, V]{owner: tx.revision, keys: []K{key}, children: []*node[K, V]{top}}
	}
	old, replaced := s.insert(top, key, value)
	if t.top = top; len(top.children) == 1 {
		t.top = top.children[0]
	}
	if !replaced {
		t.len++
	}
	return old
}

func (s shelf[K, V]) insert(n *node[K, V], key K, value V) (old V, replaced bool) {
	at, found := s.find(n, key)
	if n.children == nil && found {
		old, n.values[at] = n.values[at], value
		return old, true
	} else if n.children == nil {
		n.keys, n.values = insertAt(n.ownKeys(), at, key), insertAt(n.values, at, value)
		return old, false
	}
	child := n.children[at].own(n.owner)
	old, replaced = s.insert(child, key, value)
	if n.children[at] = child; len(child.keys) > fanout {
		middle := fanout / 2
		if at == len(n.keys)-1 && s.compare(key, child.keys[fanout]) >= 0 {
			middle = fanout - 2 // keys that come in order leave full nodes behind
		}
		n.children[at] = child.part(n.owner, 0, middle)
		n.keys, n.children = insertAt(n.ownKeys(), at+1, child.keys[middle]), insertAt(n.children, at+1, child.part(n.owner, middle, fanout+1))
	}
	return old, replaced
}

// remove deletes a key, which must be there.
func (s shelf[K, V]) remove(tx *Tx, key K) {
	top := s.top(tx.Root).own(tx.revision)
	for s.removeFrom(top, key); len(top.children) == 1; {
		top = top.children[0]
	}
	t := s.own(tx)
	if t.top, t.len = top, t.len-1; t.len == 0 {
		t.top = nil
	}
}

func (s shelf[K, V]) removeFrom(n *node[K, V], key K) {
	at, _ := s.find(n, key)
	if n.children == nil {
		n.keys, n.values = slices.Delete(n.ownKeys(), at, at+1), slices.Delete(n.values, at, at+1)
		return
	}
	child := n.children[at].own(n.owner)
	n.children[at] = child
	s.removeFrom(child, key)
	if len(child.keys) > 0 {
		// Merge the second of a small pair into the first.
		if at = max(at, 1); at == len(n.keys) || len(n.children[at-1].keys)+len(n.children[at].keys) > fanout/2 {
			return
		}
		first, second := n.children[at-1].own(n.owner), n.children[at]
		n.children[at-1] = first
		first.keys = append(first.ownKeys(), second.keys...)
		if first.values = append(first.values, second.values...); second.children != nil {
			first.keys[len(first.children)] = n.keys[at]
			first.children = append(first.children, second.children...)
		}
	}
	n.keys, n.children = slices.Delete(n.ownKeys(), at, at+1), slices.Delete(n.children, at, at+1)
}
