package render

import (
	"slices"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/internal/view"
)

// listNotes returns the notes in descending importance, since the last are truncated first.
func (r *renderer) listNotes() []Text {
	var lines []Text
	if r.Mode == pullrequest.ModeLocal && len(r.Units) > 0 {
		lines = append(lines, formatText("%s It cannot be approved or applied. It was created at a different path than the server's plans, "+
			"so values and archives that contain an absolute path may show false changes.", formatBold("Local plan.")))
	}
	for _, warning := range r.Warnings {
		lines = append(lines, formatText("%s %s", formatBold("Warning:"), warning))
	}
	for _, addNotes := range []func(*noteSet, *view.Unit){
		addWarningNotes, addCheckNotes, addPlanOptionNotes, r.addStateNotes, addPolicyNotes, addResourceNotes, addInputNotes,
	} {
		var notes noteSet
		for i := range r.Units {
			addNotes(&notes, &r.Units[i])
		}
		for _, note := range notes.list() {
			lines = append(lines, terminateSentence(note.Line))
		}
	}
	return lines
}

func addWarningNotes(notes *noteSet, u *view.Unit) {
	for _, warning := range u.Warnings {
		notes.addf(u, "%s %s", formatBold("warning:"), warning)
	}
}

func addCheckNotes(notes *noteSet, u *view.Unit) {
	for _, check := range u.FailedChecks[:min(len(u.FailedChecks), longListLimit)] {
		label := formatText("%s %s", formatBold("failed check"), Code(check.Address))
		notes.add(u, Note{Line: joinTexts(": ", label, ParseSentence(redactOutput(u, check.Message)))})
	}
	if omittedCount := len(u.FailedChecks) - longListLimit; omittedCount > 0 {
		notes.addf(u, "%s, which the log shows", formatCount(omittedCount, "more failed check"))
	}
}

func addPlanOptionNotes(notes *noteSet, u *view.Unit) {
	flags := formatCodeList(u.PlanOptions.Flags, longListLimit)
	if !flags.IsZero() {
		flags = formatText(" created with %s", flags)
	}
	switch {
	case u.PlanOptions.Partial:
		notes.addf(u, "a %s%s. The apply status stays pending until a full plan is applied", formatBold("partial plan"), flags)
	case !flags.IsZero():
		notes.addf(u, "a %s%s", formatBold("custom plan"), flags)
	}
	if u.PlanOptions.Destroy {
		notes.addf(u, "a %s, although the unit remains in the repository", formatBold("destroy plan"))
	}
}

func (r *renderer) addStateNotes(notes *noteSet, u *view.Unit) {
	switch {
	case u.State == rollout.Skipped:
		notes.add(u,
			Note{Line: joinTexts(": ", formatText("%s%s", formatBold("skipped"), formatActor(u.Skip.Actor)), ParseSentence(u.Skip.Reason))})
	case u.State == rollout.Excluded:
		notes.addf(u, "its configuration excludes it from apply")
	case u.State == rollout.Moved && u.MovedTo != "":
		notes.addf(u, "moved to %s with its state, so nothing is destroyed", u.MovedTo)
	case u.State == rollout.Moved:
		notes.addf(u, "another unit now uses its state, so nothing is destroyed")
	case u.State == rollout.Waiting:
		notes.addf(u, "can be planned only after its upstream unit is applied, and then needs a separate approval")
	case u.Change == unit.Removed && u.IsAwaitingApply():
		notes.addf(u, "%s. Only %s destroys it", formatBold("removed"), r.formatCommand("apply --destroy-removed"))
	}
	if u.Operation != nil {
		notes.addf(u, "%s has only been previewed. An apply runs it", Code(u.Operation.Verb))
	}
}

func addPolicyNotes(notes *noteSet, u *view.Unit) {
	if waiver := u.Policy.Waiver; waiver.Actor != "" {
		notes.add(u,
			Note{Line: joinTexts(": ", formatText("%s%s", formatBold("policies waived"), formatActor(waiver.Actor)), ParseSentence(waiver.Reason))})
		for _, denial := range formatListItems(u.Policy.Denials) {
			notes.addf(u, "waived denial: %s", denial)
		}
	}
	for _, warning := range formatListItems(u.Policy.Warnings) {
		notes.addf(u, "policy warning: %s", warning)
	}
}

func addResourceNotes(notes *noteSet, u *view.Unit) {
	if u.State.IsOneOf(rollout.Applied, rollout.Skipped, rollout.Moved) {
		return
	}
	if u.GetPlanSummary().Counts.StateRewrites > 0 {
		notes.addf(u, "no resource changes, but the state is stored with previous encryption or backend settings until it is applied")
	}
	var importedAddresses, movedAddresses, forgottenAddresses, invokedAddresses []string
	for _, resource := range u.GetPlanSummary().Resources {
		if resource.Imported {
			importedAddresses = append(importedAddresses, resource.Address)
		}
		if resource.MovedFrom != "" {
			movedAddresses = append(movedAddresses, resource.MovedFrom+" → "+resource.Address)
		}
		if resource.Action == tfplan.Forget {
			forgottenAddresses = append(forgottenAddresses, resource.Address)
		}
		if resource.Action == tfplan.Invoke {
			invokedAddresses = append(invokedAddresses, resource.Address)
		}
	}
	addNote := func(format, label string, addresses []string) {
		if len(addresses) > 0 {
			notes.addf(u, format, formatBold(label), formatCodeList(addresses, shortListLimit))
		}
	}
	addNote("%s %s, which is removed from the state but not destroyed", "forgets", forgottenAddresses)
	addNote("%s %s, whose effects are not shown in the plan", "invokes", invokedAddresses)
	addNote("%s %s", "imports", importedAddresses)
	addNote("%s %s", "moves", movedAddresses)
	if drift := u.GetPlanSummary().Drift; len(drift) > 0 {
		notes.addf(u, "%s %s", formatBold("changed outside OpenTofu or Terraform:"), formatDrift(drift))
	}
}

// formatDrift lists the first of resources, each with its changed attributes.
func formatDrift(resources []tfplan.Resource) Text {
	var items []Text
	for _, resource := range resources[:min(len(resources), shortListLimit)] {
		var paths []string
		for _, attribute := range resource.Attributes {
			paths = append(paths, attribute.Path)
		}
		switch {
		case resource.Action == tfplan.Destroy:
			items = append(items, formatText("%s (deleted)", Code(resource.Address)))
		case len(paths) > 0:
			items = append(items, formatText("%s (%s)", Code(resource.Address), formatCodeList(slices.Compact(paths), shortListLimit)))
		default:
			items = append(items, formatText("%s", Code(resource.Address)))
		}
	}
	return appendOmittedCount(joinTexts(", ", items...), len(resources)-len(items))
}

func addInputNotes(notes *noteSet, u *view.Unit) {
	switch {
	case u.State == rollout.Preview && len(u.PendingOutputs) > 0:
		notes.addf(u, "a %s with a placeholder for %s. %s",
			formatBold("preview"), formatCodeList(u.PendingOutputs, longListLimit), formatText(previewExplanation))
	case u.State == rollout.Preview:
		notes.addf(u, "a %s, because an upstream unit has changes. %s", formatBold("preview"), formatText(previewExplanation))
	}
	for _, mock := range u.Mocks {
		notes.addf(u, "%s of %s, as %s allows", joinTexts(" ", formatBold("applies mocks"), formatCodeList(mock.Keys, longListLimit)),
			mock.Upstream, Code(mock.Reason))
	}
	switch {
	case u.IsRedacted() && len(u.UnmarkedVariables) > 0:
		notes.addf(u, "values are redacted, because a secret is passed to a non-sensitive variable. "+
			"To show them, set `sensitive = true` on %s %s",
			pluralize(len(u.UnmarkedVariables), "the variable", "the variables"), formatCodeList(u.UnmarkedVariables, longListLimit))
	case u.IsRedacted():
		notes.addf(u, "values are redacted, because a secret may reach the plan without being marked sensitive. "+
			"To show them, pass secrets only to `sensitive` variables")
	}
	if len(u.IgnoredAttributes) > 0 {
		notes.addf(u, "excluded from the comparison before apply, because the value differs on every plan: %s",
			formatCodeList(u.IgnoredAttributes, longListLimit))
	}
}

const previewExplanation = "It is planned again before its apply, which stops if the new plan has unreviewed changes"

func (r *renderer) formatUnitLists() []Text {
	var lines []Text
	addLine := func(label string, units []*view.Unit) {
		if len(units) > 0 {
			lines = append(lines, formatText("%s %s.", formatBold(label), listUnitIDs(units)))
		}
	}
	addLine("Changed since the last push:", r.filterUnits(func(u *view.Unit) bool { return u.ChangedSincePush }))
	addLine("No changes:", r.filterUnits(func(u *view.Unit) bool { return u.IsNoOp() && u.State == rollout.NoChanges }))
	addLine("Not planned, because their dependency outputs are unchanged:", r.filterByState(rollout.InputsUnchanged))
	return lines
}
