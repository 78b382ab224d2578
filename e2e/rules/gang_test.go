//go:build linux

package rules

import (
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

const gang = "gang = true\n"

func TestDroverHoldsRoomForAGangAcrossALeaderChange(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	for _, id := range []string{"one", "two", "three", "four", "older"} {
		start(t, c, h.Spec{ID: id, Type: "batch", CPU: 1000})
	}
	h.Mentions(t, h.CLI(t, c, 2, "job", "run", jobFile(t, h.Spec{ID: "train", Type: "batch", Job: gang, Count: 3, CPU: 1000})), "gang", "0 of the 3")
	for _, id := range []string{"one", "two"} {
		h.CLI(t, c, 0, "job", "stop", id)
		c.WaitAllocs(id, "complete", 1)
	}
	h.KillLeader(t, c)
	h.Mentions(t, h.CLI(t, c, 2, "job", "run", jobFile(t, h.Spec{ID: "newer", Type: "batch", CPU: 1000})), "held for a gang")
	h.Mentions(t, h.CLI(t, c, 0, "job", "status", "train"), "2 of the 3", "Room is held")
	h.Equal(t, "allocations", len(h.AllocsOf(t, c, "train"))+len(h.AllocsOf(t, c, "older")), 0)

	h.CLI(t, c, 0, "job", "stop", "three")
	members := c.WaitAllocs("train", "running", 3)
	h.Equal(t, "the transactions that placed it", []uint64{members[1].CreateIndex, members[2].CreateIndex}, []uint64{members[0].CreateIndex, members[0].CreateIndex})
	h.CLI(t, c, 0, "job", "stop", "train")
	h.Await(t, "older", 1, running(t, c, "older"))
	h.Await(t, "newer", 1, running(t, c, "newer"))
}

func TestDroverPreemptsForAWholeGangAndStopsOneThatIsBroken(t *testing.T) {
	t.Parallel()
	c := h.StartWithNode(t)
	h.CLI(t, c, 0, "job", "run", h.Example(t, "gang.nomad.hcl"))
	c.WaitAllocs("train", "complete", 4)
	h.Mentions(t, h.CLI(t, c, 1, "job", "validate", jobFile(t, h.Spec{ID: "bad", Type: "system", Job: gang})), "gang cannot be used in a system job")

	h.CLI(t, c, 0, "operator", "scheduler", "set-config", "-preempt-service-scheduler=true")
	h.CLI(t, c, 0, "job", "run", jobFile(t, h.Spec{ID: "low", Job: gang + "priority = 10", Count: 3, CPU: 1000}))
	h.Await(t, "low", 3, running(t, c, "low"))
	h.Mentions(t, h.CLI(t, c, 2, "job", "run", jobFile(t, h.Spec{ID: "high", Job: gang, Count: 5, CPU: 1000})), "4 of the 5", "no room is held")
	h.Equal(t, "low, beside a gang that cannot fit", running(t, c, "low")(), 3)

	h.CLI(t, c, 0, "job", "scale", "high", "2")
	h.Await(t, "high", 2, running(t, c, "high"))
	c.WaitAllocs("low", "complete", 3)
	h.CLI(t, c, 0, "job", "stop", "high")
	h.Await(t, "low", 3, running(t, c, "low"))
}
