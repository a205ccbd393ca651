package pullrequest

import (
	"maps"
	"slices"

	"terrace/internal/command"
	"terrace/internal/requirements"
	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// ApplyRequest is an apply command in progress.
type ApplyRequest struct {
	rollout.ApplyRequest

	Request         requirements.Request `json:"request"`
	EmergencyReason string               `json:"reason,omitempty"`
	AppliedUnits    []unit.ID            `json:"applied,omitempty"`
	// Operations holds the operations among AppliedUnits.
	Operations map[unit.ID]Operation `json:"operated,omitempty"`
	// AbortReason, if set, is why no further unit may start. Earlier releases stored a sentence instead of a kind.
	AbortReason ReasonKind `json:"halt,omitempty"`
	// AbortedBy is the login of the user who cancelled or unlocked.
	AbortedBy string `json:"abortedBy,omitempty"`
}

func (r *ApplyRequest) isAborted() bool { return r != nil && r.AbortReason != "" }

// hasBootstrapped reports whether the request has applied a bootstrap.
func (r *ApplyRequest) hasBootstrapped() bool {
	for _, operation := range r.Operations {
		if operation.Verb == string(command.Bootstrap) {
			return true
		}
	}
	return false
}

func (r *ApplyRequest) addAppliedUnit(unitID unit.ID, options rollout.PlanOptions) {
	r.AppliedUnits = append(slices.Clone(r.AppliedUnits), unitID)
	if options.Operation != "" {
		operations := map[unit.ID]Operation{unitID: {Verb: string(options.Operation), Args: options.Args}}
		maps.Copy(operations, r.Operations)
		r.Operations = operations
	}
}

// listUnappliedUnits returns the units that the request failed to apply, and the other selected units that still have
// changes.
func (r *ApplyRequest) listUnappliedUnits(evaluation *rollout.Evaluation) (failedUnits, remainingUnits []*rollout.UnitStatus) {
	for _, status := range evaluation.Units {
		switch plan := status.Record.Plan; {
		case r.Operations[status.ID].Verb != "":
		case plan != nil && plan.AttemptedBy == r.ID && plan.Status != rollout.PlanApplied,
			status.State == rollout.Stopped, status.ReplanFailed():
			failedUnits = append(failedUnits, status)
		case r.hasBootstrapped() && !status.Record.Changeset.IsCoveredBy(r.CoveredRevision):
			// The bootstrap made this plan possible, so the request was not expected to apply it.
		case evaluation.IsSelectedForApply(status) && status.HasChanges():
			remainingUnits = append(remainingUnits, status)
		}
	}
	return failedUnits, remainingUnits
}

// IsEmergency reports whether the pull request may preempt the locks of others.
func (s *State) IsEmergency() bool {
	applyRequest := s.Workflow.ApplyRequest
	return applyRequest != nil && applyRequest.AbortReason == "" && applyRequest.Request.Emergency
}

// abortApply prevents further applies of the current request, and lets started ones finish. actor may be empty.
func (s *State) abortApply(reason ReasonKind, actor string) {
	s.updateApplyRequest(func(applyRequest *ApplyRequest) {
		if !applyRequest.isAborted() {
			applyRequest.AbortReason, applyRequest.AbortedBy = reason, actor
		}
	})
}

func (s *State) updateApplyRequest(update func(*ApplyRequest)) {
	if s.Workflow.ApplyRequest != nil {
		applyRequest := *s.Workflow.ApplyRequest
		update(&applyRequest)
		s.Workflow.ApplyRequest = &applyRequest
	}
}
