package tfplan

import (
	"slices"
	"strings"

	"terrace/internal/tfplan/tfvalue"
)

// ListPreviousSecrets returns the old values that the plan replaces with one of secrets, or with a value that it marks
// sensitive elsewhere. A rotated password is live until the apply.
func (p *Plan) ListPreviousSecrets(secrets []string) []string {
	p = p.getOrEmpty()
	redactor := newRedactor(false, secrets, p)
	// A short secret equals too many unrelated values.
	redactor.shortSecrets, redactor.compoundSecrets = nil, nil
	var previous []string
	for _, resource := range slices.Concat(p.resources, p.drift) {
		previous = append(previous, redactor.listReplacedTexts(resource.before, resource.after)...)
	}
	for _, drift := range p.drift { // A secret was changed outside of the code.
		previous = append(previous, redactor.listReplacedTexts(drift.after, drift.before)...)
	}
	for _, output := range p.outputs {
		previous = append(previous, redactor.listReplacedTexts(output.Before, output.After)...)
	}
	slices.Sort(previous)
	return slices.Compact(previous)
}

// listReplacedTexts returns the texts of before at whose position after has a secret.
func (r redactor) listReplacedTexts(before, after tfvalue.Value) []string {
	if before.Kind == tfvalue.Null || before.Equal(after) || !r.mustRedactAnyPart(after) {
		return nil
	}
	var texts []string
	switch before, after = decodeJSONPair(before, after); {
	case before.Kind == tfvalue.Object && after.Kind == tfvalue.Object:
		for key, field := range before.Fields {
			texts = append(texts, r.listReplacedTexts(field, after.Fields[key])...)
		}
	case before.Kind == tfvalue.List && after.Kind == tfvalue.List:
		// A set is reordered by a new value, so any removed item may be the predecessor.
		removedItems := subtractItems(before, after)
		isOrdinary := func(item tfvalue.Value) bool { return !r.mustRedactAnyPart(item) }
		for _, newItem := range slices.DeleteFunc(subtractItems(after, before), isOrdinary) {
			for _, oldItem := range removedItems {
				texts = append(texts, r.listReplacedTexts(oldItem, newItem)...)
			}
			slices.Sort(texts)
			texts = slices.Compact(texts)
		}
	case before.Kind == tfvalue.String && after.Kind == tfvalue.String:
		newLines := strings.Split(after.Text, "\n")
		texts = slices.DeleteFunc(strings.Split(before.Text, "\n"), func(line string) bool {
			return strings.TrimSpace(line) == "" || slices.Contains(newLines, line)
		})
	default:
		texts = ExtractSecrets(before)
	}
	return texts
}

// subtractItems returns the items of list that other lacks.
func subtractItems(list, other tfvalue.Value) []tfvalue.Value {
	otherItems := map[string]bool{}
	for _, item := range other.Items {
		otherItems[string(item.JSON())] = true
	}
	return slices.DeleteFunc(slices.Clone(list.Items), func(item tfvalue.Value) bool { return otherItems[string(item.JSON())] })
}

// ChangesUnmarkedSecret reports whether the plan changes a value and marks it sensitive at once. Attributes that a provider
// derived from the old value are then unmarked.
func (p *Plan) ChangesUnmarkedSecret() bool {
	return slices.ContainsFunc(p.getOrEmpty().resources, func(resource resourceChange) bool {
		for path, after := range resource.after.All() {
			before, exists := resource.before.Lookup(path)
			if exists && after.Sensitive && before.Kind != tfvalue.Null && !before.Sensitive && !before.Equal(after) {
				return true
			}
		}
		return false
	})
}
