package render

import (
	"terrace/internal/rollout"
	"terrace/internal/view"
)

// needsRecovery reports whether the next step for u is `state restore` or `state discard`. A held state lock must be
// released first.
func needsRecovery(u *view.Unit) bool {
	return u.UnsavedState.Exists() && u.State.IsOneOf(rollout.Blocked, rollout.Failed, rollout.ApplyFailed, rollout.Interrupted) &&
		(u.Failure == nil || u.Failure.StateLockID == "" || u.Operation == nil)
}

func (r *renderer) summarizeUnsavedState() (Summary, bool) {
	units := r.filterUnits(needsRecovery)
	if len(units) == 0 {
		return Summary{}, false
	}
	first := units[0]
	summary := Summary{Severity: SeverityError, Headline: formatText("An unsaved state blocks %s", describeUnits(units))}
	switch {
	case first.Operation != nil:
		summary.Headline = formatText("%s failed in %s", Code(first.Operation.Verb), first.ID)
	case len(units) == 1 && first.State == rollout.Interrupted:
		summary.Headline = formatText("Apply interrupted in %s: the state is unsaved", first.ID)
	case len(units) == 1 && first.State == rollout.ApplyFailed:
		summary.Headline = formatText("Apply failed in %s: the state is unsaved", first.ID)
	}
	discardCommand := r.formatUnitCommand("state discard", first.ID)
	summary.NextStep = formatText("Import the resources that exist but are not in the state, then comment %s.", discardCommand)
	if first.UnsavedState.HasCopy {
		summary.NextStep = formatText("Fix the cause, then comment %s. To continue without the copy, comment %s.",
			r.formatUnitCommand("state restore", first.ID), discardCommand)
	}
	return summary, true
}

func (r *renderer) addUnsavedState(notes *noteSet, u *view.Unit) {
	unsaved := u.UnsavedState
	if !unsaved.Exists() || u.State.IsDone() {
		return
	}
	apply := formatText("run %d in %s", int(unsaved.Run), r.newReference(unsaved.PullRequest))
	const consequence = "Another apply could create its resources a second time, so the unit is blocked in every pull request."
	if unsaved.HasCopy {
		notes.addf(u, "%s so Terrace stored a copy from %s. %s %s",
			formatBold("the state could not be written,"), apply, consequence, u.ErroredState)
		return
	}
	cause := formatBold("the state may not have been saved")
	note := Note{Line: formatText("%s by %s, and Terrace has no copy. %s", cause, apply, consequence)}
	var lines []string
	for _, address := range u.CreatedResources {
		lines = append(lines, view.QuoteCode(address)+" was created")
	}
	for _, address := range u.StartedResources {
		lines = append(lines, view.QuoteCode(address)+" was being created")
	}
	if len(lines) > 0 {
		note.Line, note.Details = formatText("%s The run's log, which has the IDs, shows:", note.Line), formatListItems(lines)
	}
	notes.add(u, note)
}
