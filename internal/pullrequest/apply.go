package pullrequest

import (
	"math"
	"slices"

	"terrace/internal/notification"
	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// handleApply accepts the request only if every selected unit may be applied, so that a missing approval never leaves
// the infrastructure partly changed.
func (h *commandHandler) handleApply() error {
	if len(h.state.Analysis.Units) == 0 {
		return rejectionError{{Kind: NoAffectedUnits}}
	}
	if err := h.verifyHeadPublished(); err != nil {
		return err
	}
	evaluation := h.state.Evaluate()
	statuses, err := h.filterAffected(evaluation)
	if err != nil {
		return err
	}
	if statuses, err = excludeUnsavedUnits(statuses); err != nil {
		return err
	}
	applyRequest := &ApplyRequest{
		ID: rollout.ApplyRequestID(h.comment.ID), SelectedUnits: h.selectedIDs, DestroyRemoved: h.cmd.DestroyRemoved,
		CoveredRevision: h.comment.Revision, LastStage: h.findLastStage(evaluation),
		Request: h.newRequest(), EmergencyReason: h.cmd.Reason,
	}
	targets, err := selectUnitsToApply(applyRequest, statuses)
	if err != nil {
		return err
	}
	if err := validateApplyOrder(evaluation, targets, statuses); err != nil {
		return err
	}
	if blockedCount, reason := countBlockedByPartialPlan(evaluation, targets); blockedCount == len(targets) {
		return rejectionError{reason}
	}
	if reasons := h.state.listBlockers(applyRequest, targets); len(reasons) > 0 {
		return rejectionError(reasons)
	}

	h.state.Workflow.ApplyRequest, h.state.Workflow.Pause = applyRequest, Suspension{}
	h.state.Workflow.OutputsGeneration++
	if h.cmd.Emergency {
		h.state.addAuditEntry(AuditEntry{Action: AuditEmergency, Actor: h.comment.Author.Login, Detail: h.cmd.Reason})
		h.state.addEvent(notification.Emergency, applyRequest, listUnitIDs(targets), h.cmd.Reason)
		h.acknowledge(NoticeEmergencyAccepted, listUnitIDs(targets))
	}
	return nil
}

// findLastStage returns the last stage before a later manual stage, which requires its own command.
func (h *commandHandler) findLastStage(evaluation *rollout.Evaluation) int {
	currentStage, lastStage := evaluation.FindCurrentStage(), math.MaxInt32
	for _, status := range evaluation.Units {
		if stage := h.state.Analysis.Rules.FindStage(status.Dir()); stage.Manual && stage.Order > currentStage {
			lastStage = min(lastStage, stage.Order-1)
		}
	}
	return lastStage
}

// selectUnitsToApply returns the units that applyRequest would change, or a rejection if there are none.
func selectUnitsToApply(applyRequest *ApplyRequest, statuses []*rollout.UnitStatus) ([]*rollout.UnitStatus, error) {
	var targets []*rollout.UnitStatus
	var planningUnits, removedUnits, laterStageUnits, unplannedUnits, protectedUnits []unit.ID
	for _, status := range statuses {
		isUnplanned := status.State.IsOneOf(rollout.Queued, rollout.Planning, rollout.Cancelled)
		isPublished := status.Record.Changeset.PublishedRevision != 0
		switch protectors := listProtectingUnits(status); {
		case len(protectors) > 0:
			protectedUnits = append(protectedUnits, protectors...)
		case isUnplanned && status.Record.Changeset.LatestPlanID == 0 && status.Change != unit.Dependent:
			planningUnits = append(planningUnits, status.ID)
		case !status.HasChanges() && (!isPublished || (!isUnplanned && !status.ReplanFailed())):
			if !status.State.IsDone() {
				unplannedUnits = append(unplannedUnits, status.ID)
			}
		case status.Change == unit.Removed && !applyRequest.DestroyRemoved:
			removedUnits = append(removedUnits, status.ID)
		case status.Stage > applyRequest.LastStage:
			laterStageUnits = append(laterStageUnits, status.ID)
		default:
			targets = append(targets, status)
		}
	}
	switch {
	case len(planningUnits) > 0:
		return nil, rejectionError{{Kind: PlanPending, Units: planningUnits}}
	case len(targets) > 0:
		return targets, nil
	case len(laterStageUnits) > 0:
		return nil, rejectionError{{Kind: EarlierStagePending, Units: laterStageUnits}}
	case len(removedUnits) > 0:
		return nil, rejectionError{{Kind: NeedsDestroyRemoved, Units: removedUnits}}
	case len(protectedUnits) > 0:
		slices.Sort(protectedUnits)
		return nil, rejectionError{{Kind: DestroyPrevented, Units: slices.Compact(protectedUnits)}}
	case len(unplannedUnits) > 0:
		return nil, rejectionError{{Kind: PlanMissing, Units: unplannedUnits}}
	default:
		return nil, rejectionError{{Kind: NothingToApply}}
	}
}

// listProtectingUnits returns the protected units that prevent destroying the unit: itself and its dependents.
func listProtectingUnits(status *rollout.UnitStatus) []unit.ID {
	if !status.IsDestroy() || status.State.IsDone() {
		return nil
	}
	candidates := append(status.ListAllPredecessors(), status)
	return listUnitIDs(slices.DeleteFunc(candidates, func(other *rollout.UnitStatus) bool { return other.State != rollout.Protected }))
}

// validateApplyOrder rejects a request that omits a unit that must be applied before targets.
func validateApplyOrder(evaluation *rollout.Evaluation, targets, selectedUnits []*rollout.UnitStatus) error {
	if len(selectedUnits) == len(evaluation.Units) {
		return nil
	}
	var reasons rejectionError
	for _, status := range targets {
		predecessors := status.ListAllPredecessors()
		for _, other := range evaluation.Units {
			isEarlier := other.Stage < status.Stage
			if other.IsDestroy() != status.IsDestroy() {
				isEarlier = status.IsDestroy()
			}
			if isEarlier && !slices.Contains(predecessors, other) {
				predecessors = append(predecessors, other)
			}
		}
		predecessors = slices.DeleteFunc(predecessors, func(other *rollout.UnitStatus) bool {
			return slices.Contains(selectedUnits, other) || (other.State.IsDone() && !other.Record.Options.IsPartial())
		})
		if len(predecessors) > 0 {
			reasons = append(reasons, Reason{Kind: PredecessorsPending, Units: []unit.ID{status.ID}, Predecessors: listUnitIDs(predecessors)})
		}
	}
	if len(reasons) > 0 {
		return reasons
	}
	return nil
}

// countBlockedByPartialPlan counts the statuses that wait for a full plan of a partially applied unit, and returns the
// reason.
func countBlockedByPartialPlan(evaluation *rollout.Evaluation, statuses []*rollout.UnitStatus) (blockedCount int, reason Reason) {
	partialUnits := slices.DeleteFunc(slices.Clone(evaluation.Units), func(other *rollout.UnitStatus) bool {
		return other.IsDestroy() || !other.Record.Options.IsPartial() || !other.State.IsOneOf(rollout.Applied, rollout.NoChanges)
	})
	if len(partialUnits) == 0 {
		return 0, Reason{}
	}
	for _, status := range statuses {
		predecessors := status.ListAllPredecessors()
		if slices.ContainsFunc(partialUnits, func(other *rollout.UnitStatus) bool {
			return status.IsDestroy() || other.Stage < status.Stage || slices.Contains(predecessors, other)
		}) {
			blockedCount++
		}
	}
	return blockedCount, Reason{Kind: PlanPartial, Units: listUnitIDs(partialUnits)}
}

func listUnitIDs(statuses []*rollout.UnitStatus) []unit.ID {
	unitIDs := make([]unit.ID, len(statuses))
	for i, status := range statuses {
		unitIDs[i] = status.ID
	}
	return unitIDs
}
