package locks

import (
	"cmp"
	"maps"
	"slices"

	"terrace/internal/unit"
	"terrace/locks/internal/query"
)

// claimTable holds the claims of one repository.
type claimTable []*claim

func newClaimTable(rows []query.LockState) claimTable {
	t := make(claimTable, len(rows))
	for i, row := range rows {
		t[i] = newClaimFromRow(row)
	}
	return t
}

// findClaim returns an empty claim if the pull request has none.
func (t claimTable) findClaim(pullRequestID int64) *claim {
	for _, c := range t {
		if c.id == pullRequestID {
			return c
		}
	}
	return &claim{id: pullRequestID}
}

// withClaim returns a copy of t that contains ownClaim, with its locks granted if it is next in the queue. Other claims
// can only lose locks here: each acquires them in its own Reconcile.
func (t claimTable) withClaim(ownClaim *claim, token int64) claimTable {
	result := claimTable{ownClaim}
	for _, c := range t {
		if c.id != ownClaim.id {
			clone := *c
			clone.heldTokens = maps.Clone(c.heldTokens)
			result = append(result, &clone)
		}
	}
	switch {
	case ownClaim.isComplete():
	case result.computeWaitStatuses()[ownClaim.id].isNext():
		result.grantLocks(ownClaim, token)
	default:
		ownClaim.releaseUnstarted()
	}
	return result
}

func (t claimTable) grantLocks(ownClaim *claim, token int64) {
	for _, other := range t {
		if other == ownClaim {
			continue
		}
		maps.DeleteFunc(other.heldTokens, func(unitID unit.ID, _ int64) bool { return ownClaim.requested[unitID] })
		if !other.isComplete() {
			other.releaseUnstarted()
		}
	}
	for unitID := range ownClaim.requested {
		ownClaim.heldTokens[unitID] = cmp.Or(ownClaim.heldTokens[unitID], token)
	}
}

func (t claimTable) indexHolders() map[unit.ID]*claim {
	holders := map[unit.ID]*claim{}
	for _, c := range t {
		for unitID := range c.heldTokens {
			holders[unitID] = c
		}
	}
	return holders
}

// buildWaitQueue returns the incomplete claims in queue order.
func (t claimTable) buildWaitQueue() claimTable {
	queue := slices.DeleteFunc(slices.Clone(t), (*claim).isComplete)
	slices.SortFunc(queue, func(a, b *claim) int {
		return cmp.Or(comparePriority(a, b), cmp.Compare(a.queueSequence, b.queueSequence))
	})
	return queue
}
