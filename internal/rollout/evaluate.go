package rollout

import (
	"slices"

	"terrace/internal/command"
	"terrace/internal/unit"
)

// Evaluation holds the status of each unit of a rollout.
type Evaluation struct {
	// Units is in apply order: retained units by layer, then units to destroy, dependents first.
	Units []*UnitStatus

	rollout         Rollout
	statusByID      map[unit.ID]*UnitStatus
	unitsByLocation map[unit.StateLocation][]unit.ID
}

// UnitStatus is the evaluated status of one unit.
type UnitStatus struct {
	*unit.Affected

	Record UnitRecord
	State  UnitState
	// Plan is the unit's plan, if it is still valid.
	Plan *Plan
	// Skip is the decision that skips this unit or one of its upstreams.
	Skip Decision
	// MoveTarget is the retained unit that uses this removed unit's state.
	MoveTarget unit.ID
	Stage      int
	// StateConflict is another unit that uses the same state, which makes this one fail.
	StateConflict StateOwner
	// UnsavedState is from any pull request of the repository.
	UnsavedState UnsavedState

	run *Run
	// predecessors must be done before this unit is applied.
	predecessors []*UnitStatus
	// isDecided is true if it is known whether the unit has to be planned.
	isDecided bool
	// needsPlan is true if a plan run should start, and isReplan if that run replaces a reviewed plan.
	needsPlan, isReplan bool
	// predecessorsDone is true if all predecessors are done, and isDone if this unit is too.
	predecessorsDone, isDone bool
}

// Evaluate computes the status of each unit.
func (r Rollout) Evaluate() *Evaluation {
	evaluation := &Evaluation{rollout: r, statusByID: make(map[unit.ID]*UnitStatus, len(r.Units))}
	evaluation.unitsByLocation = r.indexStateLocations()
	var destroyUnits []*UnitStatus
	for i := range r.Units {
		affected := &r.Units[i]
		status := &UnitStatus{Affected: affected, Record: r.Records[affected.ID], Stage: r.Stages[affected.ID]}
		status.UnsavedState = r.UnsavedStates[affected.ID]
		if run, isActive := r.Runs[affected.ID]; isActive {
			status.run = &run
		}
		evaluation.statusByID[affected.ID] = status
		if status.IsDestroy() {
			destroyUnits = append(destroyUnits, status)
		} else {
			evaluation.Units = append(evaluation.Units, status)
		}
	}
	retainedDone := evaluation.evaluateRetainedUnits()
	evaluation.evaluateDestroyUnits(destroyUnits, retainedDone)
	return evaluation
}

// GetStatus returns the status of the unit unitID, or nil if it is not in the rollout.
func (e *Evaluation) GetStatus(unitID unit.ID) *UnitStatus { return e.statusByID[unitID] }

// IsDestroy reports whether the unit's plan destroys the whole unit.
func (s *UnitStatus) IsDestroy() bool { return s.Change == unit.Removed || s.Record.Options.Destroy }

// IsDone reports whether no work remains for the unit or its predecessors.
func (s *UnitStatus) IsDone() bool { return s.isDone }

// NeedsPlan reports whether the unit must be planned. It may still have a plan to display.
func (s *UnitStatus) NeedsPlan() bool { return s.needsPlan }

// Predecessors returns the units that are applied directly before this one.
func (s *UnitStatus) Predecessors() []*UnitStatus { return s.predecessors }

// HasChanges reports whether the unit has a plan with something left to apply.
func (s *UnitStatus) HasChanges() bool {
	switch s.State {
	case Planned, Preview, Stopped, Applying, ApplyFailed, Interrupted:
		return s.Plan != nil && !s.Plan.Empty
	default:
		return false
	}
}

// GetBootstrapTarget returns the unit to bootstrap in order to fix the failure of Plan, or "" if there is none.
func (s *UnitStatus) GetBootstrapTarget() unit.ID {
	if s.Plan == nil {
		return ""
	}
	target := s.Plan.MissingBackend
	if target == s.ID && (s.Kind == unit.RootModule || s.Record.Options.Operation == command.Bootstrap) {
		return ""
	}
	return target
}

func (e *Evaluation) evaluateRetainedUnits() (allDone bool) {
	allDone = true
	for _, status := range e.Units {
		if !e.rollout.Isolated && status.Record.Options.Operation == "" {
			for _, unitID := range status.Upstreams {
				if upstream := e.statusByID[unitID]; upstream != nil {
					status.predecessors = append(status.predecessors, upstream)
					status.Stage = max(status.Stage, upstream.Stage)
				}
			}
		}
		status.predecessorsDone = allMatch(status.predecessors, (*UnitStatus).IsDone)
		e.evaluateUnit(status)
		allDone = allDone && status.isDone
	}
	return allDone
}

// evaluateDestroyUnits appends destroyUnits after all others, each after its dependents.
func (e *Evaluation) evaluateDestroyUnits(destroyUnits []*UnitStatus, retainedDone bool) {
	for _, status := range destroyUnits {
		for _, unitID := range status.FormerDependents {
			if dependent := e.statusByID[unitID]; dependent != nil {
				status.predecessors = append(status.predecessors, dependent)
			}
		}
		upstreams := slices.Clone(status.Upstreams)
		for _, dependency := range status.Dependencies {
			if !dependency.Disabled {
				upstreams = append(upstreams, dependency.ID)
			}
		}
		for _, unitID := range upstreams {
			if upstream := e.statusByID[unitID]; upstream != nil && upstream.IsDestroy() {
				upstream.predecessors = append(upstream.predecessors, status)
			}
		}
	}
	visited := make(map[unit.ID]bool, len(destroyUnits))
	var visit func(*UnitStatus)
	visit = func(status *UnitStatus) {
		if visited[status.ID] || !status.IsDestroy() {
			return
		}
		visited[status.ID] = true
		for _, dependent := range status.predecessors {
			visit(dependent)
			status.Stage = max(status.Stage, dependent.Stage)
		}
		status.predecessorsDone = retainedDone && allMatch(status.predecessors, (*UnitStatus).IsDone)
		e.evaluateUnit(status)
		e.Units = append(e.Units, status)
	}
	for _, status := range destroyUnits {
		visit(status)
	}
}

func (e *Evaluation) evaluateUnit(s *UnitStatus) {
	s.State = e.computeState(s)
	if s.State == Skipped {
		s.needsPlan, s.isDecided, s.isDone = false, true, true
		return
	}
	if s.needsPlan && s.Plan == nil {
		s.State = e.getUnplannedState(s)
	}
	// A destroyed unit counts as done for ordering, although its code remains.
	isPartial := s.Record.Options.IsPartial() && !s.IsDestroy() && s.State != InputsUnchanged
	s.isDone = s.predecessorsDone && s.State.IsDone() && !s.needsPlan && !isPartial
}

func (e *Evaluation) computeState(s *UnitStatus) UnitState {
	if s.run != nil && s.run.Request.Kind == ApplyRun {
		s.Plan, s.isDecided = s.Record.Plan, true
		return Applying
	}
	if s.Record.Skip.Fingerprint == s.Fingerprint && s.Record.Skip.Actor != "" {
		s.Skip = s.Record.Skip.Decision
		return Skipped
	}
	state := e.computeOwnState(s)
	if i := slices.IndexFunc(s.predecessors, func(other *UnitStatus) bool { return other.State == Skipped }); i >= 0 {
		// A finished unit keeps its state. Any other would be applied out of order.
		if (state != Applied && state != Moved) || s.needsPlan {
			s.Skip, s.Plan = s.predecessors[i].Skip, nil
			return Skipped
		}
	}
	return state
}

func (e *Evaluation) computeOwnState(s *UnitStatus) UnitState {
	s.MoveTarget = e.rollout.MoveTargets[s.ID]
	switch {
	case s.MoveTarget != "":
		s.isDecided = true
		return Moved
	case len(s.Problems) > 0 && s.Change != unit.Dependent:
		return Failed
	case s.IsDestroy() && s.PreventDestroy:
		return Protected
	}
	if state, isWaiting := e.findUpstreamWaitState(s); isWaiting {
		return state
	}
	s.isDecided = true
	switch {
	case !e.requiresPlan(s):
		return InputsUnchanged
	case len(s.Problems) > 0:
		return Failed
	case s.UnsavedState.Exists() && !s.UnsavedState.Permits(s.Record.Options):
		return e.computeUnsavedUnitState(s)
	case !e.isPlanValid(s):
		s.needsPlan = true
		return Queued
	}
	if s.StateConflict = e.findStateConflict(s); s.StateConflict.Unit != "" {
		return Failed
	}
	s.Plan = s.Record.Plan
	s.isReplan = s.predecessorsDone && !e.usedActualOutputs(s)
	s.needsPlan = s.isReplan
	return computePlanState(s)
}

// findUpstreamWaitState returns the state of a unit whose upstreams have no plans to provide its inputs, and whether s
// is such a unit.
func (e *Evaluation) findUpstreamWaitState(s *UnitStatus) (state UnitState, isWaiting bool) {
	if s.IsDestroy() {
		return "", false
	}
	for _, upstream := range s.predecessors {
		switch {
		case upstream.IsDestroy():
			return Blocked, true
		case upstream.Record.Options.Operation != "" && upstream.State != Skipped:
			state = Waiting
		case upstream.State == Failed, upstream.State == Blocked:
			return Blocked, true
		case upstream.State == Waiting:
			state = Waiting
		case upstream.State == Queued, upstream.State == Planning, upstream.State == Cancelled:
			if state == "" {
				state = e.getUnplannedState(&UnitStatus{})
			}
		}
	}
	return state, state != ""
}

func (e *Evaluation) getUnplannedState(s *UnitStatus) UnitState {
	switch {
	case e.rollout.Paused:
		return Cancelled
	case s.run != nil && s.run.Running:
		return Planning
	default:
		return Queued
	}
}

func computePlanState(s *UnitStatus) UnitState {
	plan := s.Plan
	switch {
	case plan.Status == PlanApplied:
		return Applied
	case plan.Status == PlanApplyFailed:
		return ApplyFailed
	case plan.Status == PlanInterrupted:
		return Interrupted
	case plan.Status == PlanCreated && plan.Empty && s.IsDestroy():
		return NoChanges
	case len(plan.OutputsRecord.Blockers) > 0:
		return Blocked
	case plan.Status == PlanFailed && plan.IsPreview() && !plan.HasIndependentError:
		return Waiting
	case plan.Status == PlanFailed:
		return Failed
	case s.ExcludedFromApply:
		return Excluded
	case plan.IsPreview():
		return Preview
	case plan.Empty:
		return NoChanges
	case plan.IsReplan && plan.DiffersFromReviewed && s.Record.Changeset.FirstPlanID == plan.ID:
		return Stopped
	default:
		return Planned
	}
}

func allMatch[T any](items []T, predicate func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !predicate(item) })
}
