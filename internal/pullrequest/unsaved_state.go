package pullrequest

import (
	"maps"
	"slices"

	"terrace/internal/command"
	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// findUnsavedStates returns the unsaved states that block units of this rollout. A moved unit passes its own to its
// entry in moveTargets, which uses the same state.
func (s *State) findUnsavedStates(moveTargets map[unit.ID]unit.ID) map[unit.ID]rollout.UnsavedState {
	if s.Mode != ModePullRequest || len(s.UnsavedStates) == 0 {
		return nil
	}
	unsavedStates := maps.Clone(s.UnsavedStates)
	for removedID, targetID := range moveTargets {
		if unsaved := s.UnsavedStates[removedID]; unsaved.Run > unsavedStates[targetID].Run {
			unsavedStates[targetID] = unsaved
		}
	}
	return unsavedStates
}

// syncUnsavedStates evaluates the rollout only if a unit has or had an unsaved state, which is rare.
func (s *State) syncUnsavedStates() {
	isRelevant := len(s.UnsavedStates) > 0
	for _, record := range s.Records {
		isRelevant = isRelevant || record.HasUnsavedState
	}
	if isRelevant {
		s.Records.SyncUnsavedStates(s.Evaluate())
	}
}

// bindUnsavedState sets the unsaved state that the operation in options recovers in unitID, or rejects the operation.
func (s *State) bindUnsavedState(unitID unit.ID, options *rollout.PlanOptions) error {
	unsaved, units := s.findUnsavedStates(s.findMoveTargets())[unitID], []unit.ID{unitID}
	switch {
	case !options.Operation.IsRecovery() && unsaved.Permits(*options):
		return nil
	case !options.Operation.IsRecovery():
		return rejectionError{newUnsavedStateReason(unitID, unsaved)}
	case !unsaved.Exists():
		return rejectionError{{Kind: NoUnsavedState, Units: units}}
	case options.Operation == command.StateRestore && !unsaved.HasCopy:
		return rejectionError{{Kind: StateLost, Units: units}}
	}
	options.UnsavedState = unsaved
	return nil
}

// excludeUnsavedUnits returns statuses without the units that an unsaved state blocks. If there are any, it rejects the
// apply, unless that executes an operation, which may be the recovery of another unit.
func excludeUnsavedUnits(statuses []*rollout.UnitStatus) ([]*rollout.UnitStatus, error) {
	var reasons rejectionError
	remaining := slices.DeleteFunc(slices.Clone(statuses), func(status *rollout.UnitStatus) bool {
		if status.IsBlockedByUnsavedState() {
			reasons = append(reasons, newUnsavedStateReason(status.ID, status.UnsavedState))
		}
		return status.IsBlockedByUnsavedState()
	})
	hasOperation := slices.ContainsFunc(remaining, func(status *rollout.UnitStatus) bool { return status.Record.Options.Operation != "" })
	if len(reasons) > 0 && !hasOperation {
		return nil, reasons
	}
	return remaining, nil
}

func newUnsavedStateReason(unitID unit.ID, unsaved rollout.UnsavedState) Reason {
	if unsaved.HasCopy {
		return Reason{Kind: StateUnsaved, Units: []unit.ID{unitID}}
	}
	return Reason{Kind: StateLost, Units: []unit.ID{unitID}}
}
