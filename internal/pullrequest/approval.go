package pullrequest

import (
	"maps"
	"math"
	"slices"

	"terrace/internal/requirements"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/vcs"
)

// ListRelevantTeams returns the teams whose membership can affect decisions on the analyzed units.
func (a *Analysis) ListRelevantTeams(forge vcs.Kind) []string {
	units := make([]requirements.Unit, len(a.Units))
	for i, affected := range a.Units {
		units[i] = requirements.Unit{ID: affected.ID, Dir: affected.Dir(), Kind: affected.Kind, Destroys: true}
	}
	return requirements.ListRelevantTeams(a.Rules, forge, a.Codeowners, units)
}

// EvaluatePendingApply returns the requirements that applying the units with changes in evaluation does not meet now.
func (s *State) EvaluatePendingApply(evaluation *rollout.Evaluation) requirements.Decision {
	pendingUnits := filterWithChanges(evaluation.Units)
	if len(pendingUnits) == 0 || s.Mode != ModePullRequest || s.Workflow.ApplyRequest != nil {
		return requirements.Decision{}
	}
	return s.evaluateRequirements(requirements.Request{}, pendingUnits)
}

func (s *State) evaluateRequirements(request requirements.Request, statuses []*rollout.UnitStatus) requirements.Decision {
	units := make([]requirements.Unit, len(statuses))
	for i, status := range statuses {
		units[i] = newRequirementsUnit(status)
	}
	return s.evaluateUnitRequirements(request, units)
}

func (s *State) evaluateUnitRequirements(request requirements.Request, units []requirements.Unit) requirements.Decision {
	return requirements.Evaluate(s.Analysis.Rules, requirements.Snapshot{
		PullRequest: s.Snapshot.PullRequest, Reviews: s.Snapshot.Reviews, MergeBlockers: s.Snapshot.MergeBlockers,
		CodeRevision: getRequiredRevision(s.Workflow.DiffVersion.PublishedRevision), FreezeReason: s.Freeze,
		Codeowners: s.Analysis.Codeowners, Forge: s.Repo.Forge,
	}, request, units)
}

func newRequirementsUnit(status *rollout.UnitStatus) requirements.Unit {
	changeset := status.Record.Changeset
	result := requirements.Unit{
		ID: status.ID, Dir: status.Dir(), Kind: status.Kind, PublishedRevision: getRequiredRevision(changeset.PublishedRevision),
	}
	if plan := status.Record.Plan; plan != nil {
		result.Destroys, result.Policy = plan.HasDestroys() || status.IsDestroy(), plan.Policy
	}
	if result.Policy != requirements.PolicyPassed && changeset.Waiver.Actor != "" {
		result.Policy = requirements.PolicyWaived
	}
	return result
}

// getRequiredRevision returns the lowest revision that an approval must cover. If publishedRevision is 0 (not
// published), it returns math.MaxInt64, which no approval covers.
func getRequiredRevision(publishedRevision rollout.Revision) int64 {
	if publishedRevision == 0 {
		return math.MaxInt64
	}
	return int64(publishedRevision)
}

func filterWithChanges(statuses []*rollout.UnitStatus) []*rollout.UnitStatus {
	return slices.DeleteFunc(slices.Clone(statuses), func(status *rollout.UnitStatus) bool { return !status.HasChanges() })
}

// listBlockers returns the reasons why request may not apply statuses.
func (s *State) listBlockers(request *ApplyRequest, statuses []*rollout.UnitStatus) []Reason {
	var reasons []Reason
	if decision := s.evaluateRequirements(request.Request, statuses); !decision.AllowsAll() {
		reasons = append(reasons, Reason{Kind: RequirementsUnmet, Requirements: decision})
	}
	if s.Workflow.Locks.Waiting && !request.Request.Emergency {
		reasons = append(reasons, s.Workflow.Locks.getWaitReason())
	}
	var unreviewedUnits []unit.ID
	for _, status := range statuses {
		if !status.Record.Changeset.IsCoveredBy(request.CoveredRevision) {
			unreviewedUnits = append(unreviewedUnits, status.ID)
		}
	}
	if len(reasons) == 0 && len(unreviewedUnits) > 0 {
		reasons = append(reasons, Reason{Kind: PlanChanged, Units: unreviewedUnits})
	}
	return reasons
}

// getWaitReason names the holder of the first missing lock, and all units that it has locked.
func (l LockStatus) getWaitReason() Reason {
	if len(l.Holders) == 0 {
		return Reason{Kind: LockQueued}
	}
	unitIDs := slices.Sorted(maps.Keys(l.Holders))
	holder := l.Holders[unitIDs[0]]
	heldUnits := slices.DeleteFunc(unitIDs, func(unitID unit.ID) bool { return l.Holders[unitID] != holder })
	return Reason{Kind: LockHeld, Holder: holder, Units: heldUnits}
}

func listApproverLogins(decision requirements.Decision) []string {
	logins := make([]string, len(decision.Approvers))
	for i, user := range decision.Approvers {
		logins[i] = user.Login
	}
	return logins
}
