package tfplan

import (
	"slices"
	"strings"

	"terrace/internal/taint"
	"terrace/internal/tfplan/tfvalue"
)

// ListPublicTexts returns the names, keys and strings of the non-sensitive variables that receive no secret: those other
// than secretVariables. If areAllSuspect is true, it considers only identifiers in a known format, such as a region.
func (p *Plan) ListPublicTexts(secretVariables []string, areAllSuspect bool) []string {
	var texts []string
	names, _ := p.ListNonSensitiveVariables()
	for _, name := range names {
		value := p.variables[name]
		isIdentifier := value.Kind == tfvalue.String && taint.IsSettingName(name) && !taint.IsSecretName(name) &&
			taint.IsOrdinaryValue(value.Text)
		if slices.Contains(secretVariables, name) || areAllSuspect && !isIdentifier {
			continue
		}
		texts = append(texts, name)
		for _, part := range value.All() {
			if part.Kind == tfvalue.String {
				texts = append(texts, part.Text)
			}
			for key := range part.Fields {
				texts = append(texts, key)
			}
		}
	}
	return texts
}

// isPublic reports whether a redacted summary may show value.
func (s *summarizer) isPublic(value tfvalue.Value) bool {
	return value.Kind == tfvalue.String && s.publicTexts[value.Text] && !s.redactor.mustRedact(value)
}

// formatRedacted returns value as a redacted summary shows it.
func (s *summarizer) formatRedacted(candidates fragments, value tfvalue.Value) Value {
	if !s.isPublic(value) {
		return s.redactValue(value, Redacted, redactedText)
	}
	displayValue := formatValue(candidates, value)
	if s.hidePaths != nil {
		displayValue.Text = s.hidePaths(displayValue.Text)
	}
	displayValue = s.truncateValue(displayValue, 0)
	displayValue.Public = true
	return displayValue
}

// addPublicParts adds the changed public strings that are nested in the redacted value after, at path.
func (l *attributeList) addPublicParts(path tfvalue.Path, before, after tfvalue.Value) {
	if !l.redactor.redactAll || before.Sensitive || after.Sensitive {
		return
	}
	for _, step := range tfvalue.ListSteps(after) {
		if step.IsKey && (!l.publicTexts[step.Key] && !taint.IsIdentifierName(step.Key) || l.redactor.containsSecret(step.Key)) {
			continue
		}
		childPath, oldChild, newChild := path.Append(step), before.Child(step), after.Child(step)
		if !l.isPublic(newChild) {
			l.addPublicParts(childPath, oldChild, newChild)
		} else if !oldChild.Equal(newChild) && len(l.attributes) < maxAttributes && l.remainingBytes > 0 {
			attribute := Attribute{Before: l.formatRedacted(nil, oldChild), After: l.formatRedacted(l.candidates, newChild)}
			attribute.Path, _ = truncateText(strings.TrimPrefix(childPath.String(), "."), 0, maxTextBytes)
			l.remainingBytes -= attributeOverheadBytes + len(attribute.Path) + len(attribute.Before.Text) + len(attribute.After.Text)
			l.attributes = append(l.attributes, attribute)
		}
	}
}
