package state

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
)

const (
	maxTables = 40 // one more than the highest table ID
	maxTrees  = 64 // tables and indexes together
)

// The declarations in schema.go fill this, and nothing changes it afterwards.
var tables [maxTables]anyTable

// anyTable is what the log, snapshots and watches need of a table, whatever its rows.
type anyTable interface {
	encodeChanges(*Tx, *bytes.Buffer) error
	decodeChanges([]byte) (apply func(*Tx), rest []byte, _ error)
	encodeRows(*Root, func(chunk any) error) error
	decodeRows([]byte) (load func(*Tx) error, _ error)
	topics(*Tx, func(Topic))
	Len(*Root) int
}

// Table is a set of rows of type R, ordered by a key of type K.
type Table[K comparable, R any] struct {
	shelf[K, *R]
	id    uint8 // names the table in the log and in snapshots
	key   func(*R) K
	stamp func(tx *Tx, old, row *R) // sets a row's indexes and times

	// What follows from the rows, and is not stored.
	derived []func(tx *Tx, old, row *R) // each follows a write; either row may be nil
	groups  []func(*R) (Topic, bool)    // a row's topic in each index, if it is in it
}

// Change is a row before and after a write. Old is nil for a new row, and New for a deleted one.
type Change[R any] struct{ Old, New *R }

// Row is the row's latest form.
func (c Change[R]) Row() *R {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

func newTable[K comparable, R any](id uint8, key func(*R) K, compare func(a, b K) int, stamp func(*Tx, *R, *R)) *Table[K, R] {
	t := &Table[K, R]{shelf: newShelf[K, *R](compare), id: id, key: key, stamp: stamp}
	tables[id] = t
	return t
}

// Key returns the key of a row.
func (t *Table[K, R]) Key(row *R) K { return t.key(row) }

// Get returns the row with a key, or nil.
func (t *Table[K, R]) Get(r *Root, key K) *R { return t.get(r, key) }

// Len is the number of rows.
func (t *Table[K, R]) Len(r *Root) int { return t.tree(r).len }

// All yields every row in order. The table must not be written to meanwhile.
func (t *Table[K, R]) All(r *Root) iter.Seq[*R] {
	return func(yield func(*R) bool) {
		t.ascend(t.top(r), nil, func(_ K, row *R) bool { return yield(row) })
	}
}

// From is All, starting at the first key that is not below the given one.
func (t *Table[K, R]) From(r *Root, key K) iter.Seq[*R] {
	return func(yield func(*R) bool) {
		t.ascend(t.top(r), &key, func(_ K, row *R) bool { return yield(row) })
	}
}

// while is From, up to the first row that is not within.
func (t *Table[K, R]) while(r *Root, key K, within func(*R) bool) iter.Seq[*R] {
	return func(yield func(*R) bool) {
		t.ascend(t.top(r), &key, func(_ K, row *R) bool { return within(row) && yield(row) })
	}
}

// Put stores a row and stamps it with the transaction's revision. The row now
// belongs to the table, and must not be changed again.
func (t *Table[K, R]) Put(tx *Tx, row *R) {
	old := t.store(tx, row)
	if t.stamp != nil {
		t.stamp(tx, old, row)
	}
	t.record(tx, old, row)
}

// Update stores a copy of a row that edit has changed, and returns the copy.
func (t *Table[K, R]) Update(tx *Tx, row *R, edit func(*R)) *R {
	next := new(*row)
	edit(next)
	t.Put(tx, next)
	return next
}

// Delete removes the row with a key, if there is one.
func (t *Table[K, R]) Delete(tx *Tx, key K) {
	old := t.Get(tx.Root, key)
	if old == nil {
		return
	}
	t.remove(tx, key)
	for _, follow := range t.derived {
		follow(tx, old, nil)
	}
	t.record(tx, old, nil)
}

// Changes lists a transaction's writes to the table, in order.
func (t *Table[K, R]) Changes(tx *Tx) []Change[R] {
	if _, list := t.changesIn(tx); list != nil {
		return *list
	}
	return nil
}

// changesIn finds the table's list in a transaction, or else where that belongs.
func (t *Table[K, R]) changesIn(tx *Tx) (at int, list *[]Change[R]) {
	for at < len(tx.changes) && tx.changes[at].table < t.id {
		at++
	}
	if at < len(tx.changes) && tx.changes[at].table == t.id {
		list = tx.changes[at].list.(*[]Change[R])
	}
	return at, list
}

// Single is a table of at most one row.
type Single[R any] struct{ *Table[uint8, R] }

func newSingle[R any](id uint8, stamp func(*Tx, *R, *R)) Single[R] {
	return Single[R]{newTable(id, func(*R) uint8 { return 0 }, cmp.Compare[uint8], stamp)}
}

// Get returns the row, or nil.
func (s Single[R]) Get(r *Root) *R { return s.Table.Get(r, 0) }

func (t *Table[K, R]) store(tx *Tx, row *R) (old *R) {
	old = t.set(tx, t.key(row), row)
	for _, follow := range t.derived {
		follow(tx, old, row)
	}
	return old
}

func (t *Table[K, R]) record(tx *Tx, old, row *R) {
	at, list := t.changesIn(tx)
	if list == nil {
		list = new([]Change[R])
		tx.changes = slices.Insert(tx.changes, at, tableChanges{t.id, list})
	}
	// A row that is written twice running is logged once.
	if last := len(*list) - 1; last >= 0 && old != nil && row != nil && (*list)[last].New == old {
		(*list)[last].New = row
		return
	}
	*list = append(*list, Change[R]{old, row})
}
