package pullrequest

import (
	"slices"

	"terrace/internal/requirements"
	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// handleSkip excludes units from the rollout. It requires the same approval as an apply.
func (h *commandHandler) handleSkip() error {
	if err := h.verifyHeadPublished(); err != nil {
		return err
	}
	statuses, err := h.filterAffected(h.state.Evaluate())
	if err != nil {
		return err
	}
	statuses = slices.DeleteFunc(statuses, (*rollout.UnitStatus).IsDone)
	if len(statuses) == 0 {
		return rejectionError{{Kind: NothingToSkip, Units: h.selectedIDs}}
	}
	units := make([]requirements.Unit, len(statuses))
	for i, status := range statuses {
		units[i] = newRequirementsUnit(status)
		units[i].Policy = requirements.PolicyPassed
		if !status.HasChanges() {
			units[i].PublishedRevision = 0
		}
	}
	decision := h.state.evaluateUnitRequirements(h.newRequest(), units)
	if !decision.AllowsAll() {
		return rejectionError{{Kind: RequirementsUnmet, Requirements: decision}}
	}
	for _, status := range statuses {
		skip := rollout.Skip{Actor: h.comment.Author.Login, Reason: h.cmd.Reason, Fingerprint: status.Fingerprint}
		h.state.Records.Update(status.ID, func(record *rollout.UnitRecord) { record.Skip = skip })
		h.state.addAuditEntry(AuditEntry{
			Action: AuditSkipped, Unit: status.ID, Actor: skip.Actor, Approvers: listApproverLogins(decision), Detail: h.cmd.Reason,
		})
	}
	h.acknowledge(NoticeSkipped, listUnitIDs(statuses))
	return nil
}

// handleWaive waives the policy violations of the current plans.
func (h *commandHandler) handleWaive() error {
	if err := h.verifyHeadPublished(); err != nil {
		return err
	}
	statuses, err := h.filterAffected(h.state.Evaluate())
	if err != nil {
		return err
	}
	statuses = slices.DeleteFunc(
		filterWithChanges(statuses),
		func(status *rollout.UnitStatus) bool { return status.Plan.Policy == requirements.PolicyPassed },
	)
	if len(statuses) == 0 {
		return rejectionError{{Kind: NothingToWaive, Units: h.selectedIDs}}
	}
	for _, status := range statuses {
		if !requirements.MayWaive(h.state.Analysis.Rules, h.comment.Author, h.comment.Teams, status.Plan.ViolatedPolicies...) {
			return rejectionError{{Kind: NotPolicyOwner, Actor: h.comment.Author.Login, Units: []unit.ID{status.ID}}}
		}
		if !status.Record.Changeset.IsCoveredBy(h.comment.Revision) {
			return rejectionError{{Kind: PlanChanged, Units: []unit.ID{status.ID}}}
		}
	}
	waiver := rollout.Decision{Actor: h.comment.Author.Login, Reason: h.cmd.Reason}
	for _, status := range statuses {
		h.state.Records.Update(status.ID, func(record *rollout.UnitRecord) { record.Changeset.Waiver = waiver })
		h.state.addAuditEntry(AuditEntry{Action: AuditWaived, Unit: status.ID, Actor: waiver.Actor, Run: status.Plan.ID, Detail: h.cmd.Reason})
	}
	h.acknowledge(NoticeWaived, listUnitIDs(statuses))
	return nil
}
