package render

import (
	"strings"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/internal/view"
)

// Summary is the overall status of a rollout and its next step.
type Summary struct {
	Severity Severity
	Headline Text
	// NextStep is empty if no action is needed.
	NextStep Text
	// Details list the blockers or lock holders to which NextStep refers.
	Details []Text
}

// Summarize returns the summary that the comment, the statuses and the web UI show for r.
func Summarize(v view.Rollout) Summary {
	r := renderer{v}
	if r.Mode == pullrequest.ModeDrift {
		return r.summarizeDrift()
	}
	for _, rule := range []func() (Summary, bool){
		r.summarizeEnded, r.summarizeUnplanned, r.summarizeInProgress, r.summarizeMissingBackend,
		r.summarizeApplyFailure, r.summarizePlanFailure, r.summarizeFinished,
	} {
		if summary, ok := rule(); ok {
			return summary
		}
	}
	return r.summarizeAwaitingApply()
}

func (r *renderer) listRemainingUnits() []*view.Unit {
	return r.filterUnits(func(u *view.Unit) bool { return !u.IsDone() })
}

func (r *renderer) hasEnded() bool {
	return r.Suspension.Kind == pullrequest.SuspensionClosed || r.Suspension.Kind == pullrequest.SuspensionMerged
}

// isHalted reports whether plans start only on an explicit command.
func (r *renderer) isHalted() bool {
	return r.Suspension.Kind == pullrequest.SuspensionUnlocked || r.Suspension.Kind == pullrequest.SuspensionCancelled
}

func (r *renderer) isApplying() bool { return r.Applying || len(r.filterByState(rollout.Applying)) > 0 }

// isPlanned reports whether the affected units are known and none is queued, planning or cancelled.
func (r *renderer) isPlanned() bool {
	return !r.Discovering && len(r.Problems) == 0 && r.Suspension.Kind != pullrequest.SuspensionFork &&
		len(r.filterByState(rollout.Queued, rollout.Planning, rollout.Cancelled)) == 0 && (len(r.Units) > 0 || !r.isHalted())
}

// isFinished reports whether it is certain that nothing is left to apply.
func (r *renderer) isFinished() bool {
	return r.isPlanned() && !r.isApplying() && len(r.listRemainingUnits()) == 0
}

func (r *renderer) summarizeEnded() (Summary, bool) {
	switch remaining := r.listRemainingUnits(); {
	case !r.hasEnded() || r.isApplying() || r.isFinished():
		return Summary{}, false
	case r.Suspension.Kind == pullrequest.SuspensionMerged && len(remaining) == 0:
		return Summary{
			Severity: SeverityWarning, Headline: formatText("Merged before it was planned"), NextStep: formatText(afterMergeWarning),
		}, true
	case r.Suspension.Kind == pullrequest.SuspensionMerged:
		return Summary{
			Severity: SeverityWarning,
			Headline: formatText("Merged with %s not applied", describeUnits(remaining)),
			NextStep: formatText(afterMergeWarning),
		}, true
	default:
		return Summary{
			Severity: SeverityNeutral,
			Headline: formatText("Closed"),
			NextStep: formatText("The plans were discarded. Reopen the pull request to plan again."),
		}, true
	}
}

const afterMergeWarning = "The base branch may differ from the deployed infrastructure. " +
	"To apply the changes, open a pull request that modifies those units."

func (r *renderer) summarizeUnplanned() (Summary, bool) {
	switch {
	case r.isApplying():
		return Summary{}, false
	case len(r.Problems) > 0:
		return Summary{Severity: SeverityError, Headline: formatText("Cannot plan"), NextStep: r.formatFixAndPlan()}, true
	case r.Suspension.Kind == pullrequest.SuspensionFork:
		// Use the full SHA, since the fork's author could forge a commit with the same short SHA.
		nextStep := formatText("A user with write access must review the code, then comment %s. "+
			"Planning runs that code with the server's cloud credentials.",
			r.formatCommand("plan --commit "+r.Head))
		return Summary{Severity: SeverityWarning, Headline: formatText("Not planned: the pull request is from a fork"), NextStep: nextStep}, true
	}
	return Summary{}, false
}

func (r *renderer) formatFixAndPlan() Text {
	return formatText("Fix the cause and push, or comment %s to try again.", r.formatCommand("plan"))
}

func (r *renderer) summarizeInProgress() (Summary, bool) {
	activeCount := len(r.filterByState(rollout.Queued, rollout.Planning))
	switch {
	case r.isApplying():
		return Summary{
			Severity: SeverityInProgress,
			Headline: r.formatApplyProgress(),
			NextStep: formatText("The result will be posted in a new comment. To interrupt the apply, comment %s.", r.formatCommand("cancel")),
		}, true
	case r.isHalted():
		return Summary{}, false
	case r.Discovering:
		return Summary{Severity: SeverityInProgress, Headline: formatText("Finding the affected units")}, true
	case activeCount > 0:
		return Summary{
			Severity: SeverityInProgress,
			Headline: formatText("Planning: %d of %s done", len(r.Units)-activeCount, formatCount(len(r.Units), "unit")),
			NextStep: formatText("Wait for the plans before you approve."),
		}, true
	}
	return Summary{}, false
}

func (r *renderer) summarizeApplyFailure() (Summary, bool) {
	if summary, ok := r.summarizeUnsavedState(); ok {
		return summary, true
	}
	retryCommand := r.formatCommand("apply")
	if r.Suspension.Kind == pullrequest.SuspensionUnlocked {
		retryCommand = r.formatCommand("plan")
	}
	if units := r.filterByState(rollout.Interrupted); len(units) > 0 {
		nextStep := formatText("Check for partially applied changes, then comment %s to continue.", retryCommand)
		return Summary{Severity: SeverityError, Headline: formatText("Apply interrupted in %s", describeUnits(units)), NextStep: nextStep}, true
	}
	if units := r.filterByState(rollout.ApplyFailed); len(units) > 0 {
		nextStep := formatText("Fix the cause, then comment %s to continue.", retryCommand)
		if u := units[0]; u.Failure != nil && u.Failure.StateLockID != "" {
			nextStep = formatText("The state of %s is locked. Wait for the lock's holder to finish, then comment %s. "+
				"If it is no longer running, comment %s.",
				u.ID, retryCommand, r.formatUnitCommand("force-unlock", u.ID, u.Failure.StateLockID))
		}
		return Summary{Severity: SeverityError, Headline: formatText("Apply failed in %s", describeUnits(units)), NextStep: nextStep}, true
	}
	return Summary{}, false
}

func (r *renderer) summarizePlanFailure() (Summary, bool) {
	retryStep := formatText("Comment %s to plan again.", r.formatCommand("plan"))
	if r.Suspension.Kind == pullrequest.SuspensionUnlocked && !r.isFinished() {
		return Summary{Severity: SeverityNeutral, Headline: formatText("Unlocked%s", formatActor(r.Suspension.Actor)), NextStep: retryStep}, true
	}
	if units := r.filterByState(rollout.Failed); len(units) > 0 {
		return Summary{
			Severity: SeverityError, Headline: formatText("Plan failed in %s", describeUnits(units)), NextStep: r.formatFixAndPlan(),
		}, true
	}
	if units := r.filterByState(rollout.Blocked); len(units) > 0 {
		headline := formatText("%s %s blocked by an upstream unit", describeUnits(units), pluralize(len(units), "is", "are"))
		return Summary{Severity: SeverityError, Headline: headline, NextStep: r.formatUnblockStep(units)}, true
	}
	if !r.isPlanned() {
		return Summary{Severity: SeverityWarning, Headline: formatText("Cancelled%s", formatActor(r.Suspension.Actor)), NextStep: retryStep}, true
	}
	return Summary{}, false
}

// formatActor formats " by login" without a mention, since every edit of the comment could notify the user again.
func formatActor(login string) Text {
	if login == "" {
		return Text{}
	}
	return formatText(" by %s", Code(login))
}

func (r *renderer) formatUnblockStep(blockedUnits []*view.Unit) Text {
	for _, u := range blockedUnits {
		for _, block := range u.Blocked {
			if block.NeverApplied {
				return formatText("Comment %s to add the upstream unit to the rollout.", r.formatUnitCommand("plan", block.Upstream))
			}
		}
	}
	return r.formatFixAndPlan()
}

func (r *renderer) summarizeFinished() (Summary, bool) {
	if !r.isFinished() {
		return Summary{}, false
	}
	summary := Summary{Severity: SeveritySuccess}
	appliedUnits, excludedUnits := r.filterByState(rollout.Applied), r.filterByState(rollout.Skipped, rollout.Excluded)
	switch {
	case len(r.Units) == 0:
		summary.Headline = formatText("No units are affected")
	case len(appliedUnits) > 0:
		summary.Headline = joinTexts(": ", formatText("Applied %s", describeUnits(appliedUnits)), FormatCounts(sumCounts(appliedUnits), true))
	case len(excludedUnits) > 0:
		summary.Headline = formatText("Nothing to apply")
	default:
		summary.Headline = formatText("No changes in %s", formatCount(len(r.Units), "affected unit"))
	}
	if len(appliedUnits) > 0 && !r.hasEnded() {
		summary.NextStep = formatText("Merge the pull request, so that the base branch matches the deployed infrastructure.")
	}
	return summary, true
}

func (r *renderer) summarizeAwaitingApply() Summary {
	remaining := r.listRemainingUnits()
	summary := Summary{Severity: SeverityNeutral, Headline: r.formatPlanHeadline(remaining)}
	if stoppedUnits := r.filterByState(rollout.Stopped); len(stoppedUnits) > 0 {
		summary.Severity, summary.Headline = SeverityWarning, formatText("Stopped before %s: the new plan differs from the reviewed plan",
			describeUnits(stoppedUnits))
	}
	if totals := sumCounts(r.filterUnits((*view.Unit).IsAwaitingApply)); totals.Destroy+totals.Replace > 0 {
		summary.Severity = SeverityWarning
	}

	if summary.NextStep = r.formatSuspensionStep(); !summary.NextStep.IsZero() {
		return summary
	}
	if summary.NextStep, summary.Details = r.formatWaitStep(); !summary.NextStep.IsZero() {
		return summary
	}
	summary.NextStep, summary.Details = r.formatApplyStep(remaining)
	return summary
}

func (r *renderer) formatPlanHeadline(remaining []*view.Unit) Text {
	plannedUnits := r.filterUnits(func(u *view.Unit) bool { return u.IsAwaitingApply() && !FormatChanges(u).IsZero() })
	counts := FormatCounts(sumCounts(plannedUnits), false)
	var headline Text
	switch {
	case len(remaining) == 1 && remaining[0].Operation != nil:
		headline = formatText("Plan for %s: %s", describeUnits(remaining), FormatChanges(remaining[0]))
	case counts.IsZero():
		headline = formatText("%s %s not fully applied", describeUnits(remaining), pluralize(len(remaining), "is", "are"))
	default:
		headline = formatText("Plan for %s: %s", describeUnits(plannedUnits), counts)
	}
	if waitingCount := len(r.filterByState(rollout.Waiting)); waitingCount > 0 && !counts.IsZero() {
		headline = formatText("%s, and %s to plan later", headline, formatCount(waitingCount, "unit"))
	}
	if appliedCount := len(r.filterByState(rollout.Applied)); appliedCount > 0 {
		headline = formatText("%s (%d applied)", headline, appliedCount)
	}
	return headline
}

func (r *renderer) formatSuspensionStep() Text {
	switch r.Suspension.Kind {
	case pullrequest.SuspensionDraft:
		return formatText("The plans of a draft cannot be applied. Mark the pull request as ready for review to continue.")
	case pullrequest.SuspensionUnlistedBase:
		return formatText("The plans cannot be applied, because applies are not enabled for %s. Change the base branch to continue.",
			Code(r.BaseBranch))
	case pullrequest.SuspensionPlanOnly:
		return formatText("Plan-only mode is enabled, so the plans cannot be applied.")
	case pullrequest.SuspensionFrozen:
		freezeText := joinTexts(": ", formatText("Applies are frozen%s", formatActor(r.Suspension.Actor)), ParseSentence(r.Suspension.Reason))
		return formatText("%s Comment %s after the freeze ends.", terminateSentence(freezeText), r.formatCommand("apply"))
	default:
		return Text{}
	}
}

func (r *renderer) formatWaitStep() (Text, []Text) {
	var holders []Text
	for _, holder := range r.LockWait.Holders {
		holders = append(holders, formatText("%s holds %s", r.newReference(holder.PullRequest), holder.Units))
	}
	switch {
	case r.LockWait.DeadlockedWith != 0:
		return formatText("This pull request and %s have each applied a unit that the other needs. Comment %s on one of them.",
			r.newReference(r.LockWait.DeadlockedWith), r.formatCommand("unlock")), holders
	case r.LockWait.QueuePosition > 0:
		return formatText("Waiting for locks, at queue position %d. %s", r.LockWait.QueuePosition, formatText(lockWaitExplanation)), holders
	case len(holders) > 0:
		return formatText("Waiting for locks. %s", formatText(lockWaitExplanation)), holders
	}
	return Text{}, nil
}

const lockWaitExplanation = "These plans cannot be applied. The units are planned again once the locks are acquired."

func (r *renderer) formatApplyStep(remaining []*view.Unit) (Text, []Text) {
	if deniedUnits := r.filterUnits(func(u *view.Unit) bool { return !u.IsDone() && u.Policy.IsBlocking() }); len(deniedUnits) > 0 {
		return formatText("A policy blocks %s. Fix the violation and push, or ask a policy owner to comment %s.",
			describeUnits(deniedUnits), r.formatUnitCommand("waive", deniedUnits[0].ID, "REASON")), nil
	}

	command := r.suggestNextCommand(remaining)
	if len(r.Blockers) == 0 {
		if len(r.filterByState(rollout.Stopped)) > 0 {
			return formatText("Review the new plan, then comment %s.", command), nil
		}
		return formatText("Comment %s.", command), nil
	}
	if len(r.Blockers) > 1 {
		return formatText("Resolve the following, then comment %s.", command), formatListItems(r.FormatBlockers(r.Blockers))
	}
	return r.formatFirstBlocker(command), nil
}

func (r *renderer) formatFirstBlocker(command Text) Text {
	blocker := r.Blockers[0]
	text := ParseSentence(blocker.Text)
	switch {
	case blocker.IsInstruction:
		return formatText("%s, then comment %s.", text, command)
	case strings.Contains(blocker.Text, command.stripMarkup()):
		return terminateSentence(text)
	default:
		return formatText("%s Then comment %s.", terminateSentence(text), command)
	}
}

// suggestNextCommand returns the command that advances the rollout furthest without implicitly destroying a unit.
func (r *renderer) suggestNextCommand(remaining []*view.Unit) Text {
	var removedUnit, protectedUnit, partialUnit *view.Unit
	for _, u := range remaining {
		switch {
		case u.State == rollout.Protected:
			protectedUnit = u
		case u.State.IsDone() && u.Operation == nil:
			partialUnit = u
		case u.Change == unit.Removed:
			removedUnit = u
		default:
			return formatText("%s", r.formatCommand("apply"))
		}
	}
	switch {
	case removedUnit != nil:
		return formatText("%s, or %s to keep its resources",
			r.formatCommand("apply --destroy-removed"), r.formatUnitCommand("skip", removedUnit.ID, "REASON"))
	case protectedUnit != nil:
		return formatText("%s to keep the protected unit's resources", r.formatUnitCommand("skip", protectedUnit.ID, "REASON"))
	case partialUnit.PlanOptions.Destroy:
		return formatText("%s to recreate the destroyed unit, or remove its directory and push", r.formatUnitCommand("plan", partialUnit.ID))
	default:
		return formatText("%s for a full plan, because the last plan was partial", r.formatUnitCommand("plan", partialUnit.ID))
	}
}
