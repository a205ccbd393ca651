package render

import (
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/view"
)

// summarizeMissingBackend returns the summary for a rollout in which a plan or an apply failed because
// a state bucket or lock table does not exist. It returns false if none did, or if an apply
// failed for another reason, which takes precedence.
func (r *renderer) summarizeMissingBackend() (Summary, bool) {
	failedUnits := r.filterUnits(func(u *view.Unit) bool {
		return u.BootstrapTarget != "" && (u.State == rollout.Failed || u.State == rollout.ApplyFailed)
	})
	otherApplyFailures := r.filterUnits(func(u *view.Unit) bool {
		return u.State == rollout.Interrupted || (u.State == rollout.ApplyFailed && u.BootstrapTarget == "")
	})
	if len(failedUnits) == 0 || len(otherApplyFailures) > 0 || r.isHalted() || r.Mode != pullrequest.ModePullRequest {
		return Summary{}, false
	}
	bootstrapUnits := r.filterUnits(func(u *view.Unit) bool {
		return u.State == rollout.Planned && u.Operation != nil && u.Operation.Verb == "bootstrap"
	})
	if len(bootstrapUnits) > 0 {
		summary := r.summarizeAwaitingApply()
		summary.Headline = formatText("Plan for %s: create the state backend, then plan again", describeUnits(bootstrapUnits))
		return summary, true
	}
	return Summary{
		Severity: SeverityError,
		Headline: formatText("A missing state backend blocks %s", describeUnits(failedUnits)),
		NextStep: formatText("If the backend's settings are correct, comment %s to preview creating it. Otherwise fix them and push.",
			r.formatUnitCommand("bootstrap", failedUnits[0].BootstrapTarget)),
	}, true
}
