package tfplan

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"terrace/internal/tfplan/tfvalue"
)

// Size limits of a Summary.
const (
	maxTextBytes    = 1000
	maxAttributes   = 500
	maxSummaryBytes = 4 << 20
	// attributeOverheadBytes is the approximate size of an attribute without its text.
	attributeOverheadBytes = 100
	// contextBytes is the number of bytes kept before the first difference between two long texts.
	contextBytes = 60
)

// attributeList flattens the changes of one resource or output.
type attributeList struct {
	*summarizer

	candidates fragments
	// possibleCandidates are the plausible values that may or may not be placeholders in the current attribute.
	possibleCandidates fragments
	replacePaths       []tfvalue.Path

	attributes   []Attribute
	omittedCount int
	// hiddenTexts holds all redacted or omitted text that has no hash of its own.
	hiddenTexts []string
}

func (l *attributeList) formatAddress(address string) string {
	return rewriteInstanceKeys(address, func(key string) string {
		displayText := l.redactor.redactKey(key)
		if displayText != key {
			l.hiddenTexts = append(l.hiddenTexts, key)
		}
		return displayText
	})
}

func (l *attributeList) addChange(path tfvalue.Path, before, after tfvalue.Value) {
	if before.Equal(after) && (before.Kind == tfvalue.Null || before.HasSensitive() == after.HasSensitive()) {
		return
	}
	if l.redactor.redactAll || l.redactor.mustRedact(before) || l.redactor.mustRedact(after) || len(l.candidates.findExactMatches(after)) > 0 {
		l.addAttribute(path, before, after)
		l.addPublicParts(path, before, after)
		return
	}
	before, after = decodeJSONPair(before, after)
	switch {
	case !after.IsEmpty() && before.Kind != after.Kind && before.Kind != tfvalue.Null:
		l.addAttribute(path, before, tfvalue.Value{})
		l.addChange(path, tfvalue.Value{}, after)
	case (before.IsEmpty() && after.IsEmpty()) || (before.Kind != after.Kind && before.Kind != tfvalue.Null && after.Kind != tfvalue.Null):
		l.addAttribute(path, before, after)
	default:
		initialCount := len(l.attributes) + l.omittedCount
		for _, step := range tfvalue.ListSteps(before, after) {
			l.addChange(path.Append(step), before.Child(step), after.Child(step))
		}
		if initialCount == len(l.attributes)+l.omittedCount && !before.Equal(after) {
			// Only null values were added or removed.
			l.addAttribute(path, before, after)
		}
	}
}

// decodeJSONPair decodes JSON strings, so that a change inside a document such as a policy is shown at its path.
func decodeJSONPair(before, after tfvalue.Value) (tfvalue.Value, tfvalue.Value) {
	beforeJSON, wasJSON := before.DecodeJSONString()
	afterJSON, isJSON := after.DecodeJSONString()
	if (wasJSON || before.Kind == tfvalue.Null) && (isJSON || after.Kind == tfvalue.Null) && !beforeJSON.Equal(afterJSON) {
		return beforeJSON, afterJSON
	}
	return before, after
}

func (l *attributeList) addAttribute(path tfvalue.Path, before, after tfvalue.Value) {
	if len(l.attributes) >= maxAttributes || l.remainingBytes <= 0 {
		l.omittedCount++
		l.hiddenTexts = append(l.hiddenTexts, path.String(), string(before.JSON()), string(after.JSON()))
		return
	}
	attribute := Attribute{Path: l.formatPath(path)}
	attribute.Before, attribute.After = l.formatValues(l.candidates, before, after)
	attribute.After = l.possibleCandidates.annotateValue(attribute.After, after)
	attribute.ForcesReplacement = slices.ContainsFunc(l.replacePaths, path.Overlaps)
	l.remainingBytes -= attributeOverheadBytes + len(attribute.Path) + len(attribute.Before.Text) + len(attribute.After.Text)
	l.attributes = append(l.attributes, attribute)
}

// annotateValue appends to displayValue, if it is shown as known, the label of those fragments that occur in value.
func (fs fragments) annotateValue(displayValue Value, value tfvalue.Value) Value {
	if displayValue.Kind != Known {
		return displayValue
	}
	if matches := fs.filter(func(f fragment) bool { return f.countOccurrences(value) > 0 }); len(matches) > 0 {
		displayValue.Text += " # may be a placeholder " + matches.formatLabel()
	}
	return displayValue
}

func (l *attributeList) formatPath(path tfvalue.Path) string {
	labelledPath := slices.Clone(path)
	for i := 1; i < len(path); i++ {
		if !l.redactor.containsSecret(path[i].Key) {
			labelledPath[i].Key = l.candidates.filterSynthetic().labelText(path[i].Key)
		}
	}
	displayText, _ := truncateText(l.redactor.redactPath(labelledPath), 0, maxTextBytes)
	if displayText != strings.TrimPrefix(labelledPath.String(), ".") {
		l.hiddenTexts = append(l.hiddenTexts, path.String())
	}
	return displayText
}

// formatValues redacts both before and after if either is secret, since the old value of a secret is also secret.
func (s *summarizer) formatValues(candidates fragments, before, after tfvalue.Value) (Value, Value) {
	if s.redactor.redactAll {
		return s.formatRedacted(nil, before), s.formatRedacted(candidates, after)
	}
	if s.redactor.mustRedactAnyPart(before) || s.redactor.mustRedactAnyPart(after) {
		return s.redactValue(before, Sensitive, sensitiveText), s.redactValue(after, Sensitive, sensitiveText)
	}
	oldValue, newValue := formatValue(nil, before), formatValue(candidates, after)
	if s.hidePaths != nil {
		oldValue.Text, newValue.Text = s.hidePaths(oldValue.Text), s.hidePaths(newValue.Text)
	}
	prefixLength := measureCommonPrefix(oldValue.Text, newValue.Text)
	return s.truncateValue(oldValue, prefixLength-contextBytes), s.truncateValue(newValue, prefixLength-contextBytes)
}

func measureCommonPrefix(a, b string) int {
	length := 0
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

func (s *summarizer) redactValue(value tfvalue.Value, kind ValueKind, text string) Value {
	if value.Kind == tfvalue.Null || value.Kind == tfvalue.Unknown {
		return formatValue(nil, value)
	}
	return Value{Kind: kind, Text: text, Hash: s.hashTexts(string(value.JSON()))}
}

func (s *summarizer) truncateValue(value Value, offset int) Value {
	if text, truncated := truncateText(value.Text, offset, maxTextBytes); truncated {
		return Value{Kind: value.Kind, Text: text, Truncated: true, Hash: s.hashTexts(value.Text)}
	}
	return value
}

func formatValue(candidates fragments, value tfvalue.Value) Value {
	if exactMatches := candidates.findExactMatches(value); exactMatches.isDerived() {
		return Value{Kind: Unknown, Text: unknownText}
	} else if len(exactMatches) > 0 {
		return Value{Kind: Pending, Text: exactMatches.formatLabel()}
	}
	switch {
	case value.Kind == tfvalue.Null:
		return Value{}
	case value.Kind == tfvalue.Unknown:
		return Value{Kind: Unknown, Text: unknownText}
	case value.Kind != tfvalue.String:
		return Value{Kind: Known, Text: string(value.JSON())}
	case candidates.occurInText(value.Text):
		return Value{Kind: Pending, Text: strconv.Quote(candidates.labelText(value.Text))}
	default:
		return Value{Kind: Known, Text: strconv.Quote(value.Text)}
	}
}

// truncateText returns at most maxBytes of text, starting at offset if text is too long, and whether it truncated.
func truncateText(text string, offset, maxBytes int) (string, bool) {
	if len(text) <= maxBytes {
		return text, false
	}
	findRuneStart := func(index int) int {
		for index > 0 && index < len(text) && !utf8.RuneStart(text[index]) {
			index--
		}
		return index
	}
	start := findRuneStart(max(offset, 0))
	end := findRuneStart(min(start+maxBytes, len(text)))
	displayText := text[start:end]
	if start > 0 {
		displayText = "…" + displayText
	}
	if end < len(text) {
		displayText += "…"
	}
	return displayText, true
}
