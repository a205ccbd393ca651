package locks

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"terrace/internal/unit"
	"terrace/locks/internal/query"
)

type unitSet map[unit.ID]bool

func newUnitSet[T ~string](unitIDs []T) unitSet {
	s := make(unitSet, len(unitIDs))
	for _, unitID := range unitIDs {
		s[unit.ID(unitID)] = true
	}
	return s
}

func (s unitSet) toSortedSlice() []string {
	unitIDs := make([]string, 0, len(s))
	for unitID := range s {
		unitIDs = append(unitIDs, string(unitID))
	}
	slices.Sort(unitIDs)
	return unitIDs
}

// claim is the lock request of a pull request and the locks that it holds. applying ⊆ started ⊆ requested, and the
// keys of heldTokens ⊆ requested.
type claim struct {
	id     int64
	number int
	// queueSequence is lower for a pull request that began to wait earlier.
	queueSequence int64
	// emergencySequence is 0 without an emergency, and higher for a later one.
	emergencySequence int64
	activeAt          time.Time
	// inactive is true if activeAt is more than a day ago.
	inactive bool

	requested, started, applying unitSet
	heldTokens                   map[unit.ID]int64
}

func newClaim(request Claim) *claim {
	c := &claim{
		id:         request.PullRequestID,
		requested:  newUnitSet(slices.Concat(request.Units, request.Applying)),
		started:    newUnitSet(slices.Concat(request.Started, request.Applying)),
		applying:   newUnitSet(request.Applying),
		heldTokens: map[unit.ID]int64{},
	}
	maps.DeleteFunc(c.started, func(unitID unit.ID, _ bool) bool { return !c.requested[unitID] })
	if request.Emergency && len(c.requested) > 0 {
		c.emergencySequence = 1 // inheritFrom assigns the actual sequence number.
	}
	return c
}

func newClaimFromRow(row query.LockState) *claim {
	c := &claim{
		id: row.PullRequestID, number: int(row.Number), queueSequence: row.QueueSequence, emergencySequence: row.EmergencySequence,
		activeAt: row.ActiveAt, inactive: row.Inactive,
		requested: newUnitSet(row.Requested), started: newUnitSet(row.Started), applying: newUnitSet(row.Applying),
		heldTokens: make(map[unit.ID]int64, len(row.Held)),
	}
	for i, unitID := range row.Held {
		c.heldTokens[unit.ID(unitID)] = row.Tokens[i]
	}
	return c
}

func (c *claim) hasSameRequest(other *claim) bool {
	return (c.emergencySequence == 0) == (other.emergencySequence == 0) &&
		maps.Equal(c.requested, other.requested) && maps.Equal(c.started, other.started) && maps.Equal(c.applying, other.applying)
}

// inheritFrom copies the locks and sequence numbers of previous that still apply to the new request. nextSequence is
// higher than any in use.
func (c *claim) inheritFrom(previous *claim, nextSequence int64) {
	for unitID, token := range previous.heldTokens {
		if c.requested[unitID] {
			c.heldTokens[unitID] = token
		}
	}
	c.queueSequence = previous.queueSequence
	if previous.isComplete() && !c.isComplete() {
		c.queueSequence = nextSequence
	}
	if c.emergencySequence != 0 {
		c.emergencySequence = cmp.Or(previous.emergencySequence, nextSequence)
	}
}

func (c *claim) isComplete() bool { return len(c.heldTokens) == len(c.requested) }

func (c *claim) holdsLock(unitID unit.ID) bool { return c.heldTokens[unitID] != 0 }

func (c *claim) listLocksNotHeldBy(other *claim) []string {
	var unitIDs []string
	for unitID := range c.heldTokens {
		if !other.holdsLock(unitID) {
			unitIDs = append(unitIDs, string(unitID))
		}
	}
	return unitIDs
}

// releaseUnstarted releases the locks that a waiting pull request may not keep.
func (c *claim) releaseUnstarted() {
	maps.DeleteFunc(c.heldTokens, func(unitID unit.ID, _ int64) bool { return !c.started[unitID] })
}

func (c *claim) isIdle() bool { return c.inactive && len(c.started) == 0 }

// comparePriority is negative if a may preempt the locks of b. Emergencies rank first and idle pull requests last, and
// within either group the more recent wins. Since this is a consistent ordering, two pull requests never preempt each
// other repeatedly.
func comparePriority(a, b *claim) int {
	switch {
	case a.isIdle() && b.isIdle():
		return b.activeAt.Compare(a.activeAt)
	case a.isIdle():
		return 1
	case b.isIdle():
		return -1
	default:
		return cmp.Compare(b.emergencySequence, a.emergencySequence)
	}
}

func (c *claim) canPreempt(other *claim) bool { return comparePriority(c, other) < 0 }
