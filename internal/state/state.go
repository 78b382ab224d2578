// Package state holds a cluster's records in copy-on-write tables under one root.
//
// A Root never changes, so a reader needs no lock. A transaction makes the next
// root and lists the rows that it changed; that list is all that is replicated.
// The package uses no network, disk or clock.
package state

import "time"

// Root is the whole state at one revision.
type Root struct {
	revision uint64
	trees    [maxTrees]*tree
}

// Empty returns the state of a new cluster.
func Empty() *Root { return &Root{} }

// Revision counts the transactions that led to this root.
func (r *Root) Revision() uint64 { return r.revision }

// Kind says what a transaction was for. Kinds are stored in the log.
type Kind string

// The kinds of transaction.
const (
	KindCluster         Kind = "ClusterInit"
	KindJobRegister     Kind = "JobRegistered"
	KindJobDeregister   Kind = "JobDeregistered"
	KindEvaluate        Kind = "EvaluationUpdated"
	KindPlan            Kind = "PlanResult"
	KindAllocDesired    Kind = "AllocationUpdateDesiredStatus"
	KindAllocReport     Kind = "AllocationUpdated"
	KindNodeRegister    Kind = "NodeRegistration"
	KindNodeStatus      Kind = "NodeEvent"
	KindNodePool        Kind = "NodePoolUpserted"
	KindNodePoolDelete  Kind = "NodePoolDeleted"
	KindSchedulerConfig Kind = "SchedulerConfig"
	KindAutopilotConfig Kind = "AutopilotConfig"
	KindDeployment      Kind = "DeploymentStatusUpdate"
	KindPromotion       Kind = "DeploymentPromotion"
	KindAllocHealth     Kind = "DeploymentAllocHealth"
	KindNodeDrain       Kind = "NodeDrain"
	KindNodeEligibility Kind = "NodeEligibility"
	KindNodeDeregister  Kind = "NodeDeregistration"
	KindCollect         Kind = "GarbageCollected"
)

// Tx is a transaction. While it is open, its Root shows its own writes. Once it
// has ended it is a record of what changed, and its Root is the state after it.
type Tx struct {
	*Root
	Kind Kind
	Now  time.Time

	changes []tableChanges // in the order of the tables' IDs
}

// tableChanges is what a transaction did to one table.
type tableChanges struct {
	table uint8
	list  any // *[]Change of the table's row type
}

func (r *Root) begin(kind Kind, now time.Time) *Tx {
	next := *r
	next.revision++
	return &Tx{Root: &next, Kind: kind, Now: now}
}

// Transact runs write against r, and leaves r as it was. The result is nil if
// write failed or changed nothing.
func (r *Root) Transact(kind Kind, now time.Time, write func(*Tx) error) (*Tx, error) {
	tx := r.begin(kind, now)
	if err := write(tx); err != nil || !tx.Changed() {
		return nil, err
	}
	deriveHostVolumes(tx)
	deriveServices(tx)
	deriveCSIPlugins(tx)
	deriveJobStates(tx)
	deriveRemoteRuns(tx)
	return tx, nil
}

// Attempt runs write, and takes back all that it wrote if it returns false. For that, nothing may have been written before it.
func (tx *Tx) Attempt(write func() (keep bool)) (kept bool) {
	before, fresh := *tx.Root, !tx.Changed()
	if write() {
		return true
	} else if !fresh {
		panic("an attempt cannot be taken back, since it may have changed in place what the transaction wrote before")
	}
	*tx.Root, tx.changes = before, nil
	return false
}

// Changed reports whether the transaction has put or deleted any row.
func (tx *Tx) Changed() bool { return tx.changes != nil }

// EmptyTables lists the IDs of the tables that have no row.
func (r *Root) EmptyTables() (ids []int) {
	for id, table := range tables {
		if table != nil && table.Len(r) == 0 {
			ids = append(ids, id)
		}
	}
	return ids
}
