package rollout

import "terrace/internal/command"

// UnsavedState identifies an apply whose state may not have reached the backend. The zero value means none.
type UnsavedState struct {
	Run RunID `json:"run"`
	// PullRequest is the number of the run's pull request.
	PullRequest int `json:"pull"`
	// HasCopy is true if Terrace stores the state that the apply produced.
	HasCopy bool `json:"hasCopy,omitempty"`
}

// Exists reports whether u identifies an apply.
func (u UnsavedState) Exists() bool { return u.Run != 0 }

// Permits reports whether a unit whose unsaved state is u may be planned and applied with options.
func (u UnsavedState) Permits(options PlanOptions) bool {
	switch {
	case options.Operation.IsRecovery():
		return options.UnsavedState == u
	case !u.Exists(), options.Operation == command.ForceUnlock, options.Operation == command.Bootstrap:
		return true
	default:
		// Any write to the state would prevent restoring the copy. Without a copy, the state is repaired with operations.
		return options.Operation != "" && !u.HasCopy
	}
}

// IsBlockedByUnsavedState reports whether the unit waits for `state restore` or `state discard`.
func (s *UnitStatus) IsBlockedByUnsavedState() bool {
	return s.UnsavedState.Exists() && !s.UnsavedState.Permits(s.Record.Options) && !s.State.IsDone()
}

// computeUnsavedUnitState returns the state of a unit that its unsaved state blocks. The apply that caused the block stays
// visible while its plan is valid.
func (e *Evaluation) computeUnsavedUnitState(s *UnitStatus) UnitState {
	if !e.isPlanValid(s) || s.Record.Plan.ApplyRunID != s.UnsavedState.Run {
		return Blocked
	}
	s.Plan = s.Record.Plan
	return computePlanState(s)
}

// SyncUnsavedStates updates the records after a unit's unsaved state has appeared, changed or been resolved.
func (r Records) SyncUnsavedStates(evaluation *Evaluation) {
	for _, s := range evaluation.Units {
		options, exists := s.Record.Options, s.UnsavedState.Exists()
		if options.Operation != "" && !s.UnsavedState.Permits(options) {
			options = PlanOptions{}
			r.RequestPlan(s.ID, options)
		}
		if s.Record.HasUnsavedState && !exists {
			// Earlier approvals did not consider what the apply created, so even an identical plan needs a new one.
			r.RequestPlan(s.ID, options)
			r.Update(s.ID, func(record *UnitRecord) { record.Changeset = Changeset{} })
		}
		if s.Record.HasUnsavedState != exists {
			r.Update(s.ID, func(record *UnitRecord) { record.HasUnsavedState = exists })
		}
	}
}
