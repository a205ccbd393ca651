package render

import (
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/internal/view"
)

const (
	// maxNoticeBytes keeps a new comment short, and far below any forge's limit.
	maxNoticeBytes = 16 << 10
	// maxIssueBytes is GitHub's limit, the lowest of the forges.
	maxIssueBytes = 64_000
)

// FormatApplyResult renders the comment that reports outcome. r is the rollout after the apply.
func FormatApplyResult(v view.Rollout, outcome pullrequest.ApplyOutcome) string {
	r := renderer{v}
	wasApplied := map[unit.ID]bool{}
	for _, unitID := range outcome.AppliedUnits {
		wasApplied[unitID] = true
	}
	appliedUnits := r.filterUnits(func(u *view.Unit) bool { return wasApplied[u.ID] })
	for i, u := range appliedUnits {
		if operation, hasOperation := outcome.Operations[u.ID]; hasOperation {
			appliedUnits[i] = &view.Unit{ID: u.ID, URL: u.URL, Stage: u.Stage, State: rollout.Applied, Operation: &operation}
		}
	}

	r.Applying = false
	summary := Summarize(r.Rollout)
	if failureSummary, ok := r.summarizeApplyFailure(); ok && !r.hasEnded() {
		summary = failureSummary
		if missingBackend, ok := r.summarizeMissingBackend(); ok {
			summary = missingBackend
		}
	}
	summary.Severity, summary.Headline = r.formatResultHeadline(summary, len(outcome.AppliedUnits), appliedUnits)

	var (
		abortReason   = ParseSentence(r.DescribeReason(outcome.AbortReason)[0])
		intro         = newParagraphSection("", formatRequester(outcome), terminateSentence(abortReason))
		nextStep      = newParagraphSection("", formatNextStep(summary))
		details       = newListSection("line", summary.Details)
		errorNotes    = newErrorsSection(r.listErrors())
		table         = newAppliedTable(appliedUnits, outcome.AppliedUnits)
		unappliedList = newListSection("line", r.listUnappliedUnits(wasApplied))
		footer        = r.newFooterSection()
	)
	d := document{
		headline:        formatHeading(summary),
		fullViewLink:    r.formatFullViewLink(),
		sections:        []*section{intro, nextStep, details, errorNotes, table, unappliedList, footer},
		truncationOrder: []*section{details, errorNotes, unappliedList, table, footer, nextStep, intro},
	}
	return d.render(maxNoticeBytes)
}

func (r *renderer) formatResultHeadline(summary Summary, appliedCount int, appliedUnits []*view.Unit) (Severity, Text) {
	appliedText := formatText("Applied %s", formatCount(appliedCount, "unit"))
	switch {
	case len(r.filterByState(rollout.ApplyFailed, rollout.Interrupted, rollout.Stopped)) > 0 && summary.Severity != SeverityInProgress:
		return summary.Severity, summary.Headline
	case appliedCount == 0 && r.isFinished():
		return SeveritySuccess, formatText("Nothing was left to apply")
	case appliedCount == 0:
		return SeverityWarning, formatText("Nothing was applied")
	case r.isFinished():
		return SeveritySuccess, joinTexts(": ", appliedText, FormatCounts(sumCounts(appliedUnits), true))
	default:
		return SeverityNeutral, formatText("%s, but the rollout is incomplete", appliedText)
	}
}

func formatRequester(outcome pullrequest.ApplyOutcome) Text {
	var requester Text
	if outcome.Actor != "" {
		requester = formatText(" by %s", User(outcome.Actor))
	}
	switch {
	case outcome.EmergencyReason != "":
		return terminateSentence(formatText("🚨 %s%s, without approval: %s", formatBold("Emergency apply"), requester, outcome.EmergencyReason))
	case requester.IsZero():
		return requester
	default:
		return formatText("Requested%s.", requester)
	}
}

func newAppliedTable(appliedUnits []*view.Unit, unitIDs []unit.ID) *section {
	s := &section{itemName: "row", header: formatTableHeader(formatText("Applied"), formatText("Changes"), formatText("Plan")), footer: "\n"}
	var groups multimap[string, *view.Unit]
	isListed := map[unit.ID]bool{}
	for _, u := range appliedUnits {
		key := string(u.ID)
		if len(appliedUnits) > maxUngroupedRows {
			key = formatTableRow(FormatChanges(u), describeAppliedPlan(u))
		}
		groups.add(key, u)
		isListed[u.ID] = true
	}
	for _, units := range groups.all() {
		row := Row{Units: units, Changes: FormatChanges(units[0])}
		row.setLabels()
		s.items = append(s.items, newFixedItem(formatTableRow(row.Name, row.Changes, describeAppliedPlan(units[0]))))
	}
	for _, unitID := range unitIDs {
		if !isListed[unitID] { // A push has since removed the unit from the rollout.
			s.items = append(s.items, newFixedItem(formatTableRow(formatText("%s", unitID), Text{}, Text{})))
		}
	}
	return s
}

func describeAppliedPlan(u *view.Unit) Text {
	if u.Operation != nil {
		return formatText("the previewed operation")
	}
	plan := formatText("the stored plan")
	if u.Replanned {
		plan = formatText("a matching new plan")
	}
	if u.Commit != "" {
		plan = formatText("%s of %s", plan, abbreviateCommit(u.Commit))
	}
	if u.PlanOptions.Partial {
		plan = formatText("%s, %s", plan, formatBold("partial"))
	}
	return plan
}

func (r *renderer) listUnappliedUnits(wasApplied map[unit.ID]bool) []Text {
	isUnapplied := func(u *view.Unit) bool { return !wasApplied[u.ID] && (!u.State.IsDone() || u.State == rollout.Skipped) }
	var byState multimap[rollout.UnitState, unit.ID]
	for _, u := range r.filterUnits(isUnapplied) {
		byState.add(u.State, u.ID)
	}
	var lines []Text
	for state, unitIDs := range byState.all() {
		lines = append(lines, formatText("Not applied (%s): %s", FormatStateLabel(state), unitIDs))
	}
	return lines
}

// FormatClosingNotice renders the warning for a pull request that is merged, closed or unlocked, according to
// r.Suspension, while the base branch differs from the applied infrastructure. It returns "" if they match.
func FormatClosingNotice(v view.Rollout) string {
	r := renderer{v}
	modifiedUnits := r.filterByState(rollout.Applied, rollout.Applying, rollout.ApplyFailed, rollout.Interrupted)
	unappliedUnits := r.filterUnits(func(u *view.Unit) bool { return !u.IsDone() && u.State != rollout.Applying })
	switch {
	case r.Suspension.Kind == pullrequest.SuspensionMerged && len(unappliedUnits) > 0:
		return FormatReply("⚠️ %s The base branch has unapplied changes to %s. To apply them, open a pull request that modifies those units.",
			formatBold("Merged with changes not applied."), listUnitIDs(unappliedUnits))
	case r.Suspension.Kind == pullrequest.SuspensionClosed && len(modifiedUnits) > 0:
		return FormatClosedNotice(listUnitIDs(modifiedUnits))
	case r.Suspension.Kind == pullrequest.SuspensionUnlocked && len(modifiedUnits) > 0:
		return FormatUnlockedNotice(listUnitIDs(modifiedUnits))
	}
	return ""
}

const aheadOfBaseWarning = "The changes applied to %s are not on the base branch, " +
	"so the next apply from another pull request will revert them."

// FormatClosedNotice warns that a pull request was closed after it began to apply appliedUnits.
func FormatClosedNotice(appliedUnits []unit.ID) string {
	return FormatReply("⚠️ %s "+aheadOfBaseWarning+" To keep them, reopen and merge this pull request.",
		formatBold("Closed with changes applied."), appliedUnits)
}

// FormatUnlockedNotice warns that a pull request was unlocked after it began to apply appliedUnits.
func FormatUnlockedNotice(appliedUnits []unit.ID) string {
	return FormatReply("⚠️ %s "+aheadOfBaseWarning+" To keep them, merge this pull request.",
		formatBold("Unlocked with changes applied."), appliedUnits)
}

// DriftMarker starts the body of the drift issue.
const DriftMarker = markerPrefix + ":drift -->"

// Issue is the forge issue that shows the latest drift check.
type Issue struct {
	Title, Body string
	// Open is true if a unit has drifted, has a failed check or could not be checked.
	Open bool
}

// HasDrifted reports whether the unit's plan in a drift check has changes.
func HasDrifted(u *view.Unit) bool { return u.IsAwaitingApply() && !FormatChanges(u).IsZero() }

func (r *renderer) summarizeDrift() Summary {
	driftedUnits := r.filterUnits(HasDrifted)
	uncheckedUnits := r.filterByState(rollout.Failed, rollout.Blocked, rollout.Cancelled, rollout.Waiting)
	failedCheckUnits := r.filterUnits(func(u *view.Unit) bool { return len(u.FailedChecks) > 0 })

	unchangedCount := len(r.filterByState(rollout.NoChanges, rollout.InputsUnchanged))
	summary := Summary{Severity: SeveritySuccess, Headline: formatText("No drift in %s", formatCount(unchangedCount, "checked unit"))}
	switch activeCount := len(r.filterByState(rollout.Queued, rollout.Planning)); {
	case r.Discovering:
		summary = Summary{Severity: SeverityInProgress, Headline: formatText("Discovering units")}
	case activeCount > 0:
		summary = Summary{
			Severity: SeverityInProgress,
			Headline: formatText("Checking: %d of %s done", len(r.Units)-activeCount, formatCount(len(r.Units), "unit")),
		}
	case len(driftedUnits)+len(r.StillDrifted) > 0:
		summary = Summary{
			Severity: SeverityWarning, Headline: formatText("Drift in %s", formatCount(len(driftedUnits)+len(r.StillDrifted), "unit")),
			NextStep: formatText("Open a pull request that modifies each unit. " +
				"Apply it to revert the drift, or update the code to match. A drift check never applies changes."),
		}
	case len(uncheckedUnits)+len(r.Problems) > 0:
		summary = Summary{
			Severity: SeverityError,
			Headline: formatText("The drift check is incomplete"),
			NextStep: formatText("Fix the cause on the default branch."),
		}
	case len(failedCheckUnits) > 0:
		summary = Summary{
			Severity: SeverityWarning, Headline: formatText("No drift, but failed checks in %s", formatCount(len(failedCheckUnits), "unit")),
			NextStep: formatText("Fix the cause of each failed check."),
		}
	}
	if len(r.StillDrifted) > 0 {
		summary.Details = append(summary.Details, formatText("Drifted when last checked: %s", r.StillDrifted))
	}
	if len(r.LockedUnits) > 0 {
		summary.Details = append(summary.Details, formatText("Not checked, because a pull request holds their locks: %s", r.LockedUnits))
	}
	return summary
}

// FormatDriftIssue renders a finished drift check.
func FormatDriftIssue(v view.Rollout) Issue {
	r := renderer{v}
	r.Mode = pullrequest.ModeDrift
	overview := BuildOverview(r.Rollout)
	return Issue{
		Title: "Terrace: " + overview.Summary.Headline.String(),
		Body:  r.buildDocument(DriftMarker, &overview).render(maxIssueBytes),
		Open:  overview.Summary.Severity != SeveritySuccess,
	}
}
