// Package link connects agents through the servers' rpc port.
//
// A node holds one connection, to the leader, to which any other server sends it on.
// There the server pushes its allocations, whole at first and then by difference, and
// the node sends heartbeats and reports. Reconnecting is the only repair. All else
// between agents is plain HTTP, on connections that nodes dial.
package link

import (
	"time"

	"github.com/drover-project/drover/internal/codec"
	"github.com/drover-project/drover/internal/model"
)

// Protocol says what an agent understands. It rises when a message gains a meaning.
const Protocol = 1

// Hello opens a node's session.
type Hello struct {
	Protocol    int
	Region      string // empty for any
	Identity    model.NodeIdentity
	Fingerprint model.Fingerprint
	// Unreachable is a server that has just failed the node. If that is the leader,
	// a follower holds its answer until there is another.
	Unreachable string
	IntroToken  string // the servers look at it only if the node is new to them
}

// welcome answers a Hello.
type welcome struct {
	Protocol          int
	Refusal           string
	Leader            string // if set, the node is to go there
	Servers           []string
	HeartbeatInterval time.Duration
	AckTimeout        time.Duration
	RejoinAfter       time.Duration
}

// fromNode is any later message of a node. Each counts as a heartbeat, and the
// node sends the next only once the last has been acknowledged.
type fromNode struct {
	Reports     []model.AllocReport `cbor:"1,keyasint,omitempty"`
	Fingerprint *model.Fingerprint  `cbor:"2,keyasint,omitempty"`
}

// fromServer is any later message of a server.
type fromServer struct {
	Ack        bool        `cbor:"1,keyasint,omitempty"` // the node's last message is committed
	Assignment *assignment `cbor:"2,keyasint,omitempty"`
	DialBacks  []dialToken `cbor:"3,keyasint,omitempty"`
	Servers    []string    `cbor:"15,keyasint,omitempty"` // when they have changed
}

// assignment is a model.Assignment on the wire. It holds each job version that its
// allocations use, once: to remember what a node has would cost a server more than to repeat it.
type assignment struct {
	Cluster  model.ClusterID     `cbor:"1,keyasint,omitzero"` // in a complete one
	Position model.Position      `cbor:"2,keyasint"`
	Complete bool                `cbor:"3,keyasint,omitempty"`
	Jobs     []encodedJob        `cbor:"4,keyasint,omitempty"`
	Allocs   []*model.Allocation `cbor:"5,keyasint,omitempty"`
	Removed  []model.AllocID     `cbor:"6,keyasint,omitempty"`
}

// encodedJob is encoded once for all the nodes that get it, and decoded only by those that lack it.
type encodedJob struct {
	Ref  model.JobRef   `cbor:"1,keyasint"`
	Data codec.Borrowed `cbor:"2,keyasint"`
}

func (j encodedJob) decode() (*model.Job, error) {
	job := new(model.Job)
	return job, codec.Unmarshal(j.Data, job)
}
