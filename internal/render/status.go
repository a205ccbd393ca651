package render

import (
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/view"
)

// Status is a commit status without its name and URL.
type Status struct {
	State       StatusState `json:"state"`
	Description string      `json:"description"`
}

// StatusState is the state of a commit status. Its values match the forges'.
type StatusState string

// Commit status states.
const (
	StatusPending StatusState = "pending"
	StatusSuccess StatusState = "success"
	StatusFailure StatusState = "failure"
)

// maxDescriptionBytes is GitHub's limit, the lowest of the forges.
const maxDescriptionBytes = 140

// BuildStatuses returns the plan and apply statuses of r.
//
// A rollout that is Discovering or suspended as a fork never succeeds. Nor does an unlocked or cancelled one without
// units, since its units may be unknown.
func BuildStatuses(v view.Rollout) (plan, apply Status) {
	r := renderer{v}
	summary := Summarize(r.Rollout)
	return r.buildPlanStatus(summary), r.buildApplyStatus(summary)
}

func newStatus(state StatusState, description Text) Status {
	return Status{State: state, Description: truncate(description.String(), maxDescriptionBytes)}
}

func (r *renderer) buildPlanStatus(summary Summary) Status {
	failedUnits := r.filterByState(rollout.Failed, rollout.Blocked)
	isActive := !r.hasEnded() && !r.isHalted()
	switch {
	case len(r.Problems) > 0:
		return newStatus(StatusFailure, formatText("Cannot plan: %s", r.Problems[0]))
	case r.Suspension.Kind == pullrequest.SuspensionFork:
		return newStatus(StatusPending,
			formatText("From a fork: a user with write access must comment %s", r.formatCommand("plan --commit "+r.Head)))
	case isActive && (r.Discovering || len(r.filterByState(rollout.Queued, rollout.Planning)) > 0):
		return newStatus(StatusPending, summary.Headline)
	case len(failedUnits) > 0:
		return newStatus(StatusFailure,
			formatText("%s failed or blocked: %s", formatCount(len(failedUnits), "unit"), formatUnitList(listUnitIDs(failedUnits), shortListLimit)))
	case !r.isPlanned():
		return newStatus(StatusFailure, formatBriefSummary(summary))
	case r.isFinished():
		return newStatus(StatusSuccess, summary.Headline)
	default:
		return newStatus(StatusSuccess, r.formatPlanHeadline(r.listRemainingUnits()))
	}
}

func (r *renderer) buildApplyStatus(summary Summary) Status {
	var skippedText Text
	if units := r.filterByState(rollout.Skipped); len(units) > 0 {
		skippedText = formatText("Skipped %s.", formatUnitList(listUnitIDs(units), shortListLimit))
	}
	switch {
	case r.isFinished():
		return newStatus(StatusSuccess, joinTexts(" ", skippedText, summary.Headline))
	case r.isApplying():
		return newStatus(StatusPending, summary.Headline)
	case len(r.filterByState(rollout.ApplyFailed, rollout.Interrupted)) > 0:
		if failureSummary, _ := r.summarizeApplyFailure(); !r.hasEnded() {
			summary = failureSummary
		}
		return newStatus(StatusFailure, formatBriefSummary(summary))
	case r.hasEnded():
		// The status can no longer change.
		return newStatus(StatusFailure, summary.Headline)
	case summary.Severity == SeverityInProgress:
		return newStatus(StatusPending, formatText("Waiting for the plans"))
	case r.Suspension.Kind == pullrequest.SuspensionFork:
		return newStatus(StatusPending, summary.Headline)
	case len(summary.Details) > 0 && len(r.LockWait.Holders) == 0:
		return newStatus(StatusPending, r.formatFirstBlocker(r.suggestNextCommand(r.listRemainingUnits())))
	case r.isPlanned() && summary.Severity != SeverityError:
		return newStatus(StatusPending, summary.NextStep)
	default:
		return newStatus(StatusPending, formatBriefSummary(summary))
	}
}

func formatBriefSummary(summary Summary) Text {
	return joinTexts(" ", terminateSentence(summary.Headline), summary.NextStep)
}
