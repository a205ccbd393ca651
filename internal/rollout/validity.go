package rollout

import (
	"maps"
	"slices"

	"terrace/internal/outputs"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

// usesPlannedOutputs reports whether s is planned against its upstreams' planned outputs.
func (e *Evaluation) usesPlannedOutputs(s *UnitStatus) bool {
	return !e.rollout.Isolated && !s.IsDestroy() && s.Record.Options.Operation == ""
}

// requiresPlan reports whether s has to be planned. A dependent has to be only if an output that it may read changes.
func (e *Evaluation) requiresPlan(s *UnitStatus) bool {
	if s.Change != unit.Dependent || s.Record.HasStartedApply() {
		return true
	}
	return slices.ContainsFunc(s.Dependencies, func(dependency unit.Dependency) bool {
		upstream := e.statusByID[dependency.ID]
		if upstream == nil || dependency.Disabled {
			return false
		}
		changedOutputs := upstream.Record.ModifiedOutputs
		if upstream.HasChanges() {
			changedOutputs = slices.Concat(changedOutputs, upstream.Plan.ChangedOutputs)
		}
		return slices.ContainsFunc(changedOutputs, func(output string) bool { return dependency.OrderingOnly || dependency.MayRead(output) })
	})
}

// isPlanValid reports whether the latest plan of s is still valid.
func (e *Evaluation) isPlanValid(s *UnitStatus) bool {
	plan := s.Record.Plan
	if plan == nil || !e.hasSameInputs(s, plan.Inputs) || e.hasLockChanged(s, plan) {
		return false
	}
	if plan.MissingBackend != "" && plan.Inputs.BootstrapCount != e.rollout.BootstrapCount {
		return false
	}
	if !e.usesPlannedOutputs(s) {
		return true
	}
	return allMatch(s.Dependencies, func(dependency unit.Dependency) bool { return e.areOutputsCurrent(plan, dependency) })
}

func (e *Evaluation) hasSameInputs(s *UnitStatus, inputs PlanInputs) bool {
	return inputs.Fingerprint == s.Fingerprint && inputs.PlanGeneration == s.Record.PlanGeneration
}

// hasLockChanged reports whether another pull request may have applied the unit since plan was created.
func (e *Evaluation) hasLockChanged(s *UnitStatus, plan *Plan) bool {
	// An empty plan releases its lock, unless this pull request has applied the unit.
	if !e.rollout.UsesLocks || (plan.Empty && plan.Status == PlanCreated && !s.Record.LockPinned) {
		return false
	}
	token := e.rollout.Locks[s.ID]
	return token != plan.Inputs.Lock && (token != 0 || plan.Status == PlanApplied || plan.Empty)
}

// getBasePlanID identifies the plan of the upstream unitID across replans. It returns 0 if there is none.
func (e *Evaluation) getBasePlanID(unitID unit.ID) RunID {
	if upstream := e.statusByID[unitID]; upstream != nil && upstream.Plan != nil {
		return upstream.Record.Changeset.BasePlanID
	}
	return 0
}

// areOutputsCurrent reports whether the outputs of dependency that the unit may read would resolve as they did for
// plan.
func (e *Evaluation) areOutputsCurrent(plan *Plan, dependency unit.Dependency) bool {
	if plan.Inputs.BasePlanIDs[dependency.ID] == e.getBasePlanID(dependency.ID) || dependency.Disabled || dependency.SkipOutputs {
		return true
	}
	upstream := e.statusByID[dependency.ID]
	hasChanges := upstream != nil && upstream.HasChanges()
	if dependency.OrderingOnly {
		return hasChanges == slices.Contains(plan.Inputs.UnappliedUpstreams, dependency.ID)
	}
	recorded, wasRequested := plan.OutputsRecord.Upstreams[dependency.ID]
	switch {
	case !wasRequested, plan.OutputsRecord.IsNeverApplied(dependency.ID):
		return false
	case hasChanges:
		return matchUsedOutputs(recorded.Hashes, upstream.Plan.PlannedOutputs, dependency)
	case upstream != nil && upstream.Record.AppliedOutputs != nil:
		appliedOutputs := upstream.Record.AppliedOutputs
		return matchUsedOutputs(recorded.Hashes, appliedOutputs.ActualOutputs, dependency) ||
			matchUsedOutputs(recorded.Hashes, appliedOutputs.PlannedOutputs, dependency)
	case upstream != nil && upstream.Record.HasStartedApply():
		return false
	default:
		return !slices.ContainsFunc(recorded.PlannedChanges, dependency.MayRead)
	}
}

func matchUsedOutputs(recorded, current tfplan.OutputHashes, dependency unit.Dependency) bool {
	for _, hashes := range []tfplan.OutputHashes{recorded, current} {
		for output := range hashes {
			if recorded[output] != current[output] && dependency.MayRead(output) {
				return false
			}
		}
	}
	return true
}

// usedActualOutputs reports whether the plan of s, whose predecessors are done, was created with the upstreams' current
// values of all outputs, used or not.
func (e *Evaluation) usedActualOutputs(s *UnitStatus) bool {
	plan := s.Plan
	if !e.usesPlannedOutputs(s) {
		return true
	}
	isUnchanged := allMatch(s.Dependencies, func(dependency unit.Dependency) bool {
		// A disabled dependency imposes no order, so its unit may not be evaluated yet.
		return dependency.Disabled || plan.Inputs.BasePlanIDs[dependency.ID] == e.getBasePlanID(dependency.ID)
	})
	if plan.Inputs.PredecessorsDone && isUnchanged {
		return true
	}
	if plan.IsPreview() {
		return false
	}
	for unitID, recorded := range plan.OutputsRecord.Upstreams {
		if !e.matchesActualOutputs(unitID, recorded) {
			return false
		}
	}
	return true
}

func (e *Evaluation) matchesActualOutputs(unitID unit.ID, recorded outputs.UpstreamRecord) bool {
	record := e.rollout.Records[unitID]
	if record.AppliedOutputs != nil {
		return maps.Equal(recorded.Hashes, record.AppliedOutputs.ActualOutputs)
	}
	return len(recorded.PlannedChanges) == 0 && !record.HasStartedApply()
}
