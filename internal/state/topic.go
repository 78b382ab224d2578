package state

import "github.com/drover-project/drover/internal/model"

// Topic is something that a blocking query can wait on: a table, a row, or a
// group of an index. Keys are hashed into a fixed number of topics, so nothing
// grows with the keys ever used and a delete is remembered like any write. The
// price is a rare early return, which clients of blocking queries must allow for.
type Topic uint16

const topicCount = 1 << 16

// The first topics stand for whole tables, and no key shares them.
func keyTopic[K comparable](slot int, key K) Topic {
	return Topic(maxTrees + (hashOf(key)+uint64(slot))%(topicCount-maxTrees))
}

// AnyRow is the topic of every write to the table.
func (t *Table[K, R]) AnyRow() Topic { return Topic(t.slot) }

// Topic is the topic of the row with a key.
func (t *Table[K, R]) Topic(key K) Topic { return keyTopic(t.slot, key) }

// Topic is the topic of every row in a group.
func (x *Index[G, K, R]) Topic(group G) Topic { return keyTopic(x.slot, group) }

// JobTopic is the topic of a job's versions and status. Unlike Jobs.Topic, it
// leaves out the counts of its allocations.
func JobTopic(key model.JobKey) Topic { return keyTopic(maxTrees, key) }

func (x *Index[G, K, R]) topic(row *R) (Topic, bool) {
	var none G
	group := x.group(row)
	return x.Topic(group), group != none
}

func (t *Table[K, R]) topics(tx *Tx, touch func(Topic)) {
	touch(t.AnyRow())
	for _, change := range t.Changes(tx) {
		touch(t.Topic(t.key(change.Row())))
		for _, group := range t.groups {
			if topic, ok := group(change.Row()); ok {
				touch(topic)
			}
		}
	}
}

// topics names all that a transaction touched, some of it more than once.
func (tx *Tx) topics(touch func(Topic)) {
	for _, changed := range tx.changes {
		tables[changed.table].topics(tx, touch)
	}
	for _, change := range Services.Changes(tx) {
		touch(ServiceTopic(change.Row().Job.Namespace, change.Row().Instance.Name))
	}
	for _, change := range Versions.Changes(tx) {
		touch(JobTopic(change.Row().Key()))
	}
	for _, change := range Jobs.Changes(tx) {
		if change.New == nil || change.New.ModifyIndex == tx.revision {
			touch(JobTopic(change.Row().Key()))
		}
		// A purge hides allocations without writing to them.
		if change.New != nil && change.New.Purged && change.Old != nil && !change.Old.Purged {
			touch(Allocs.AnyRow())
			for alloc := range AllocsByJob.Rows(tx.Root, change.New.Key()) {
				touch(Allocs.Topic(alloc.ID))
				touch(AllocsByJob.Topic(alloc.Job.Key()))
				touch(AllocsByNode.Topic(alloc.NodeID))
			}
		}
	}
}
