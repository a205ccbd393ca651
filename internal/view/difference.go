package view

import (
	"cmp"
	"slices"
	"strings"

	"terrace/internal/pullrequest"
	"terrace/internal/tfplan"
)

// differenceTemplates has a predicate for each kind of difference. describeDifference defines the variables.
var differenceTemplates = map[tfplan.DifferenceKind]string{
	tfplan.UnreviewedResource:   "is {action}, which the reviewed plan did not show",
	tfplan.DifferentAction:      "is {action}, and in the reviewed plan it was {reviewedAction}",
	tfplan.DifferentProvider:    "has a different provider than in the reviewed plan",
	tfplan.DifferentMoveSource:  "is moved from an address that the reviewed plan did not show",
	tfplan.DifferentImportID:    "is imported from an object that the reviewed plan did not show",
	tfplan.DifferentObject:      "is no longer the object that was reviewed",
	tfplan.DifferentSensitivity: "differs from the reviewed plan in whether it is sensitive",
	tfplan.UnreviewedChange:     "changes, which the reviewed plan did not show",
	tfplan.DifferentValue:       "has a different planned value than in the reviewed plan",
	tfplan.DifferentPriorValue:  "has a different prior value than in the reviewed plan",
	tfplan.DifferentArgument:    "is read with a value that differs from the reviewed plan",
	tfplan.NewlyUnknown:         "is now known only after apply",
	tfplan.PlaceholderMismatch:  "does not match the reviewed value with its placeholders replaced by the actual outputs",
}

// describeDifferences returns a sentence for each difference in output, or for each of its values if it has several.
func describeDifferences(output pullrequest.RunOutput) []string {
	sentences := slices.Clone(output.LegacyDifferences)
	for _, difference := range output.Differences {
		if len(difference.Values) == 0 {
			sentences = append(sentences, describeDifference(difference, tfplan.ValuePair{}))
		}
		for _, pair := range difference.Values {
			sentences = append(sentences, describeDifference(difference, pair))
		}
	}
	return slices.Compact(sentences)
}

func describeDifference(difference tfplan.Difference, pair tfplan.ValuePair) string {
	subject := QuoteCode(difference.Address + pair.Subpath)
	if difference.Attribute != "" {
		subject = QuoteCode(difference.Address) + ", " + QuoteCode(difference.Attribute+pair.Subpath)
	}
	// A later release may store a kind that this one does not know.
	template := cmp.Or(differenceTemplates[difference.Kind], "differs from the reviewed plan")
	sentence := subject + ": " + strings.NewReplacer(
		"{action}", describeAction(difference.Action), "{reviewedAction}", describeAction(difference.ReviewedAction),
	).Replace(template)
	switch {
	case pair.Reviewed.Text != pair.Actual.Text:
		return sentence + ". Reviewed: " + quoteValue(pair.Reviewed) + ". Now: " + quoteValue(pair.Actual)
	case pair.Actual.Kind == tfplan.Sensitive:
		return sentence + ". The values are sensitive"
	case pair.Actual.Kind == tfplan.Redacted:
		return sentence + ". The values are redacted"
	default:
		return sentence
	}
}

// quoteValue returns value as a code span. A backtick occurs only in a quoted string, where an escape is equivalent.
func quoteValue(value tfplan.Value) string {
	return QuoteCode(strings.ReplaceAll(cmp.Or(value.Text, "null"), "`", `\u0060`))
}

func describeAction(detail tfplan.ActionDetail) string {
	switch {
	case detail.ForgetsOld:
		return "replaced without destroying the old object"
	case detail.CreateBeforeDestroy:
		return "replaced with create_before_destroy"
	case detail.Action == tfplan.NoOp && detail.Imported:
		return "imported"
	}
	return map[tfplan.Action]string{
		tfplan.NoOp: "moved", tfplan.Add: "created", tfplan.Change: "updated", tfplan.Replace: "replaced",
		tfplan.Destroy: "destroyed", tfplan.Forget: "forgotten", tfplan.Invoke: "invoked",
	}[detail.Action]
}
