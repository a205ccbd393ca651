package render

import (
	"strconv"
	"strings"

	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/view"
)

func sumCounts(units []*view.Unit) tfplan.Counts {
	var sum tfplan.Counts
	for _, u := range units {
		c := u.GetPlanSummary().Counts
		sum.Add += c.Add
		sum.Change += c.Change
		sum.Replace += c.Replace
		sum.Destroy += c.Destroy
		sum.Import += c.Import
		sum.Move += c.Move
		sum.Forget += c.Forget
		sum.Invoke += c.Invoke
		sum.Outputs += c.Outputs
		sum.StateRewrites += c.StateRewrites
	}
	return sum
}

// FormatCounts formats c as in "1 to destroy, 2 to add", or in the past tense if isApplied. Outputs are counted only if
// nothing else changes.
func FormatCounts(c tfplan.Counts, isApplied bool) Text {
	stateNoun := pluralize(c.StateRewrites, "state", "states")
	kinds := []struct {
		count                  int
		futureLabel, pastLabel string
		isDestructive          bool
	}{
		{c.Destroy, "to destroy", "destroyed", true},
		{c.Replace, "to replace", "replaced", true},
		{c.Add, "to add", "added", false},
		{c.Change, "to change", "changed", false},
		{c.Import, "to import", "imported", false},
		{c.Move, "to move", "moved", false},
		{c.Forget, "to forget", "forgotten", false},
		{c.Invoke, "to invoke", "invoked", false},
		{c.StateRewrites, stateNoun + " to rewrite", stateNoun + " rewritten", false},
	}
	var parts []Text
	for _, kind := range kinds {
		label := kind.futureLabel
		if isApplied {
			label = kind.pastLabel
		}
		switch label = strconv.Itoa(kind.count) + " " + label; {
		case kind.count > 0 && kind.isDestructive:
			parts = append(parts, formatBold(label))
		case kind.count > 0:
			parts = append(parts, formatText(label))
		}
	}
	switch {
	case len(parts) > 0 || c.Outputs == 0:
		return joinTexts(", ", parts...)
	case isApplied:
		return formatText("%s changed", formatCount(c.Outputs, "output"))
	default:
		return formatText("%s to change", formatCount(c.Outputs, "output"))
	}
}

// FormatChanges summarizes the unit's plan or operation in one phrase.
func FormatChanges(u *view.Unit) Text {
	var operation Text
	if u.Operation != nil {
		operation = formatText("%s", Code(strings.Join(append([]string{u.Operation.Verb}, u.Operation.Args...), " ")))
	}
	if u.State == rollout.Moved {
		return operation
	}
	return joinTexts(", ", operation, FormatCounts(u.GetPlanSummary().Counts, u.State == rollout.Applied))
}
