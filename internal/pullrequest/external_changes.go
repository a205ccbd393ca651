package pullrequest

import (
	"maps"
	"slices"

	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// ReadsStateOf reports whether a plan of the pull request may read the state of the unit unitID.
func (s *State) ReadsStateOf(unitID unit.ID) bool {
	if s.Analysis == nil {
		return false
	}
	_, isUpstream := s.Analysis.Upstream[unitID]
	return isUpstream || slices.ContainsFunc(s.Analysis.Units, func(affected unit.Affected) bool {
		return affected.ID == unitID || slices.Contains(s.listUpstreams(affected), unitID)
	})
}

// RecordExternalApply records that another pull request has applied the unit unitID, completely or in part.
func (s *State) RecordExternalApply(unitID unit.ID) {
	if s.Analysis == nil {
		return
	}
	s.Workflow.OutputsGeneration++
	if record := s.Records[unitID]; s.hasUnverifiedInputs(unitID) {
		s.Records.RequestPlan(unitID, record.Options)
	}
	s.replanDependents([]unit.ID{unitID})
}

// ListUnverifiedUpstreams returns the upstreams whose outputs can change without a later apply detecting it.
func (s *State) ListUnverifiedUpstreams() []unit.ID {
	var upstreams []unit.ID
	for _, affected := range s.Analysis.Units {
		upstreams = append(upstreams, s.listUnverifiedUpstreamsOf(affected)...)
	}
	slices.Sort(upstreams)
	return slices.Compact(upstreams)
}

// replanDependents requests a new plan for each unit with unverified inputs from one of changedUpstreams.
func (s *State) replanDependents(changedUpstreams []unit.ID) {
	isChanged := func(unitID unit.ID) bool { return slices.Contains(changedUpstreams, unitID) }
	for _, affected := range s.Analysis.Units {
		if slices.ContainsFunc(s.listUnverifiedUpstreamsOf(affected), isChanged) {
			s.Records.RequestPlan(affected.ID, s.Records[affected.ID].Options)
		}
	}
}

// listUnverifiedUpstreamsOf returns the upstreams of affected whose change no later apply of it detects. An apply compares
// only dependency outputs, so a stored plan keeps what it read from an ordering-only upstream, as with
// terraform_remote_state.
func (s *State) listUnverifiedUpstreamsOf(affected unit.Affected) []unit.ID {
	upstreams := s.listUpstreams(affected)
	if s.hasUnverifiedInputs(affected.ID) {
		return upstreams
	}
	record := s.Records[affected.ID]
	if record.Plan == nil || record.Plan.Status != rollout.PlanCreated || record.Options.Operation != "" {
		return nil
	}
	return slices.DeleteFunc(upstreams, func(upstream unit.ID) bool {
		return !slices.ContainsFunc(affected.Dependencies, func(d unit.Dependency) bool { return d.ID == upstream && d.OrderingOnly })
	})
}

// hasUnverifiedInputs reports whether the unit's result may rest on a state that no later apply reads again. That holds
// for an applied, empty or blocked plan, and for a run in progress, which may end as one of those.
func (s *State) hasUnverifiedInputs(unitID unit.ID) bool {
	if _, isActive := s.Runs[unitID]; isActive {
		return true
	}
	plan := s.Records[unitID].Plan
	return plan != nil && (plan.Status == rollout.PlanApplied || plan.Empty || len(plan.OutputsRecord.Blockers) > 0)
}

// listUpstreams returns the units whose state can determine the desired state of affected, possibly with duplicates. It
// includes ordering-only dependencies, which the unit may read by other means than outputs.
func (s *State) listUpstreams(affected unit.Affected) []unit.ID {
	record := s.Records[affected.ID]
	if affected.Change == unit.Removed || record.Options.Destroy {
		return nil
	}
	var upstreams []unit.ID
	for _, dependency := range affected.Dependencies {
		if !dependency.Disabled {
			upstreams = append(upstreams, dependency.ID)
		}
	}
	if record.Plan != nil {
		upstreams = slices.AppendSeq(upstreams, maps.Keys(record.Plan.OutputsRecord.Upstreams))
	}
	return upstreams
}
