package rollout

import (
	"slices"

	"terrace/internal/unit"
)

// LockClaim lists the locks that a pull request needs.
type LockClaim struct {
	// Units is the complete set.
	Units []unit.ID
	// Pinned locks are kept while the pull request waits. Applying locks are always kept.
	Pinned, Applying []unit.ID
}

// GetLockClaim returns the locks that the pull request needs.
func (e *Evaluation) GetLockClaim() LockClaim {
	var claim LockClaim
	for unitID, record := range e.rollout.Records {
		if record.LockPinned {
			claim.Pinned = append(claim.Pinned, unitID)
		}
	}
	for unitID, run := range e.rollout.Runs {
		if run.ApplyStarted {
			claim.Applying = append(claim.Applying, unitID)
		}
	}
	claim.Units = slices.Concat(claim.Pinned, claim.Applying)
	if e.rollout.UsesLocks {
		for _, s := range e.Units {
			if !s.needsNoLock() {
				claim.Units = append(claim.Units, s.ID)
			}
		}
	}
	slices.Sort(claim.Units)
	claim.Units = slices.Compact(claim.Units)
	return claim
}

// RecordReleasedLocks sets LockReleased for the units that need no lock according to evaluation, so that planning them
// again does not request their locks.
func (r Records) RecordReleasedLocks(evaluation *Evaluation) {
	if !evaluation.rollout.UsesLocks {
		return
	}
	for _, s := range evaluation.Units {
		if isReleased := s.needsNoLock(); isReleased != s.Record.LockReleased {
			r.Update(s.ID, func(record *UnitRecord) { record.LockReleased = isReleased })
		}
	}
}

func (s *UnitStatus) needsNoLock() bool {
	switch s.State {
	case InputsUnchanged, NoChanges, Skipped, Excluded:
		return true
	case Queued, Planning:
		// An invalidated plan does not predict the next one, but an upstream's plan may show that none is needed.
		return s.Record.LockReleased && !s.isDecided
	case Blocked, Waiting, Cancelled:
		return s.Record.LockReleased && s.Plan == nil
	default:
		return false
	}
}
