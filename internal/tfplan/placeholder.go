package tfplan

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"terrace/internal/tfplan/tfvalue"
)

// Placeholder is a value given to a unit as input instead of a pending output.
type Placeholder struct {
	// Name is the name of the pending output, such as "network.id".
	Name string `json:"name"`
	// Part is the path within the output, such as ".subnets[0]", if the rest of it is known.
	Part  string          `json:"part,omitempty"`
	Value json.RawMessage `json:"value"`
	// Inputs lists the unit's variables that receive the placeholder. If it is empty, a plausible value such as 5432 is
	// never treated as the placeholder.
	Inputs []string `json:"inputs,omitempty"`
}

// Substitution pairs a placeholder with its actual value.
type Substitution struct {
	Placeholder Placeholder
	// Actual is nil if there is no actual value, in which case no value matches the placeholder.
	Actual json.RawMessage
}

// fragment is a placeholder or a nested part of one, since a unit may use a single item of a list.
type fragment struct {
	placeholder Placeholder
	subpath     string
	value       tfvalue.Value
	// isSynthetic is true if value is recognizably artificial, so that every occurrence of it is the placeholder.
	isSynthetic bool
	// isDerived is true for a derived placeholder, which any value matches.
	isDerived  bool
	isResolved bool
	actual     tfvalue.Value
	// skipsBase64 is true while a sensitive value is matched, since it must not be decoded.
	skipsBase64 bool
}

// fragments locates placeholders in a plan. Summarize and Compare both use it, so an actual value is accepted only
// where the summary showed "pending".
type fragments []fragment

// minSubstringLength is the length below which text occurs inside other text by chance.
const minSubstringLength = 4

var syntheticPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)mock|fake|dummy|placeholder|temporary|terrace-pending|known.after|` +
		`^[a-z].*[-:/_](?:0?1234|0000|1111|2222|3333|9999)|^0?123456|^0{8}|x{5}`)
})

// IsSynthetic reports whether value contains a recognizably artificial string.
func IsSynthetic(value tfvalue.Value) bool {
	return value.Any(func(part tfvalue.Value) bool {
		return part.Kind == tfvalue.String && syntheticPattern().MatchString(part.Text)
	})
}

func newFragments(substitutions []Substitution) fragments {
	var result fragments
	for _, substitution := range substitutions {
		rootValue, err := tfvalue.Parse(substitution.Placeholder.Value)
		if err != nil {
			continue
		}
		actual, err := tfvalue.Parse(substitution.Actual)
		if rootValue.Kind == tfvalue.String && actual.Kind == tfvalue.List {
			// A preview passes the placeholder of an output whose type was unknown to a list variable as its only element.
			result = append(result, fragment{
				placeholder: substitution.Placeholder, value: wrapInList(rootValue), isSynthetic: IsSynthetic(rootValue),
				isResolved: true, actual: actual,
			})
		}
		for path, value := range rootValue.All() {
			if value.Kind == tfvalue.Null {
				continue
			}
			actualPart, found := actual.Lookup(path)
			result = append(result, fragment{
				placeholder: substitution.Placeholder, subpath: path.String(), value: value, isSynthetic: IsSynthetic(value),
				isResolved: found && err == nil, actual: actualPart,
			})
		}
	}
	return result
}

func newUnresolvedFragments(placeholders []Placeholder) fragments {
	substitutions := make([]Substitution, len(placeholders))
	for i, placeholder := range placeholders {
		substitutions[i].Placeholder = placeholder
	}
	return newFragments(substitutions)
}

func (fs fragments) filter(predicate func(fragment) bool) fragments {
	var matches fragments
	for _, f := range fs {
		if predicate(f) {
			matches = append(matches, f)
		}
	}
	return matches
}

func (fs fragments) filterSynthetic() fragments {
	return fs.filter(func(f fragment) bool { return f.isSynthetic })
}

// findCandidates returns the fragments that count as placeholders in the attribute value. A fragment that is not
// synthetic must occur exactly once, and expr must show that it derives only from the input that received it.
func (fs fragments) findCandidates(plan *Plan, expr expression, value tfvalue.Value) fragments {
	if expr.isConstant() {
		return nil
	}
	getSources := sync.OnceValue(expr.traceSources)
	return fs.filter(func(f fragment) bool {
		if f.isSynthetic {
			return true
		}
		if len(f.placeholder.Inputs) == 0 || f.countOccurrences(value) != 1 ||
			getSources().isOpaque || getSources().usesData || getSources().usesResources {
			return false
		}
		totalCount, inputCount := 0, 0
		for name := range getSources().variables {
			count := f.countOccurrences(plan.variables[name])
			totalCount += count
			if slices.Contains(f.placeholder.Inputs, name) {
				inputCount += count
			}
		}
		return totalCount == 1 && inputCount == 1
	})
}

// findPossibleCandidates returns the scalar fragments that are not synthetic, and from which expr may derive.
func (fs fragments) findPossibleCandidates(expr expression) fragments {
	if expr.isConstant() || expr.body.Kind == tfvalue.Null {
		return nil
	}
	getSources := sync.OnceValue(expr.traceSources)
	return fs.filter(func(f fragment) bool {
		return !f.isSynthetic && f.value.IsScalar() && (getSources().isOpaque || len(f.placeholder.Inputs) == 0 ||
			slices.ContainsFunc(f.placeholder.Inputs, func(name string) bool { return getSources().variables[name] }))
	})
}

func (f fragment) countOccurrences(value tfvalue.Value) int {
	if isEquivalent(f.value, value) {
		return 1
	}
	if decodedValue, ok := value.DecodeJSONString(); ok {
		return f.countOccurrences(decodedValue)
	}
	count := 0
	for _, segment := range (fragments{f}).splitText(value.Text) {
		count += len(segment.fragments)
	}
	for _, step := range tfvalue.ListSteps(value) {
		count += f.countOccurrences(value.Child(step))
	}
	return count
}

// isEquivalent reports whether a and b are equal after the implicit conversions of number to string and list to set.
func isEquivalent(a, b tfvalue.Value) bool {
	switch {
	case a.IsScalar() && b.IsScalar():
		return a.Text == b.Text
	case a.Kind != b.Kind || a.Kind == tfvalue.Unknown || len(a.Items) != len(b.Items):
		return false
	case a.Kind == tfvalue.List:
		return slices.EqualFunc(a.Items, b.Items, isEquivalent) || slices.Equal(sortItemsAsJSON(a), sortItemsAsJSON(b))
	default:
		return maps.EqualFunc(a.Fields, b.Fields, isEquivalent)
	}
}

func sortItemsAsJSON(list tfvalue.Value) []string {
	items := make([]string, len(list.Items))
	for i, item := range list.Items {
		items[i] = string(item.JSON())
	}
	slices.Sort(items)
	return items
}

// findExactMatches returns the fragments that are equivalent to value. Identical mocks yield several.
func (fs fragments) findExactMatches(value tfvalue.Value) fragments {
	return fs.filter(func(f fragment) bool { return isEquivalent(f.value, value) })
}

// occurIn reports whether value contains any of the fragments.
func (fs fragments) occurIn(value tfvalue.Value) bool {
	return slices.ContainsFunc(fs, func(f fragment) bool { return f.countOccurrences(value) > 0 }) || value.Any(fs.occurInKeys)
}

func (fs fragments) occurInKeys(object tfvalue.Value) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(object.Fields)), fs.filterSynthetic().occurInText)
}

func (fs fragments) occurInText(text string) bool {
	return slices.ContainsFunc(fs.splitText(text), func(s segment) bool { return len(s.fragments) > 0 })
}

// segment is a span of literal text or a placeholder.
type segment struct {
	text      string
	fragments fragments
	// isBase64 is true if text is a base64 document, which may contain placeholders.
	isBase64 bool
}

// splitText splits text at its placeholders, preferring the longest match. Only a derived placeholder starts or
// ends inside a word.
func (fs fragments) splitText(text string) []segment {
	candidates := fs.filter(func(f fragment) bool {
		return f.value.Kind != tfvalue.Bool && len(f.value.Text) >= minSubstringLength && strings.Contains(text, f.value.Text)
	})
	var segments []segment
	literalStart := 0
	for offset := 0; len(candidates) > 0 && offset < len(text); {
		longestMatch := ""
		for _, f := range candidates {
			if candidate := f.value.Text; len(candidate) > len(longestMatch) && strings.HasPrefix(text[offset:], candidate) &&
				(f.isDerived || !isInsideWord(text, offset) && !isInsideWord(text, offset+len(candidate))) {
				longestMatch = candidate
			}
		}
		if longestMatch == "" {
			offset++
			continue
		}
		segments = append(segments, segment{text: text[literalStart:offset]},
			segment{text: longestMatch, fragments: candidates.filter(func(f fragment) bool { return f.value.Text == longestMatch })})
		offset += len(longestMatch)
		literalStart = offset
	}
	return append(segments, segment{text: text[literalStart:]})
}

func isInsideWord(text string, offset int) bool {
	previousRune, _ := utf8.DecodeLastRuneInString(text[:offset])
	nextRune, _ := utf8.DecodeRuneInString(text[offset:])
	return (unicode.IsLetter(previousRune) || unicode.IsDigit(previousRune)) && (unicode.IsLetter(nextRune) || unicode.IsDigit(nextRune))
}

// formatLabel returns the label that is shown instead of these identical fragments.
func (fs fragments) formatLabel() string {
	if fs.isDerived() {
		return unknownText
	}
	names := make([]string, len(fs))
	for i, f := range fs {
		names[i] = f.placeholder.Name + f.placeholder.Part + f.subpath
	}
	slices.Sort(names)
	return "(pending " + strings.Join(slices.Compact(names), " or ") + ")"
}

// labelText replaces each placeholder in text with its label.
func (fs fragments) labelText(text string) string {
	var builder strings.Builder
	for _, segment := range fs.splitText(text) {
		if len(segment.fragments) > 0 {
			segment.text = segment.fragments.formatLabel()
		}
		builder.WriteString(segment.text)
	}
	return builder.String()
}

// listActualTexts returns the distinct scalar values that may replace the fragments.
func (fs fragments) listActualTexts() []string {
	var texts []string
	for _, f := range fs {
		if f.isResolved && f.actual.IsScalar() {
			texts = append(texts, f.actual.Text)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// resolveKey substitutes the actual values into key. It returns false if one is missing or ambiguous.
func (fs fragments) resolveKey(key string) (string, bool) {
	var builder strings.Builder
	for _, segment := range fs.filterSynthetic().splitText(key) {
		if len(segment.fragments) > 0 {
			texts := segment.fragments.listActualTexts()
			if len(texts) != 1 {
				return "", false
			}
			segment.text = texts[0]
		}
		builder.WriteString(segment.text)
	}
	return builder.String(), true
}

// LabelPlaceholders replaces each placeholder in the plan text with its label. It returns false if a placeholder is
// indistinguishable from an actual value, so that only a Summary can locate it.
func LabelPlaceholders(text string, placeholders []Placeholder) (string, bool) {
	scalars := newUnresolvedFragments(placeholders).filter(func(f fragment) bool { return f.value.IsScalar() })
	text = findDerivedFragments([]byte(text)).labelText(text)
	text = strings.NewReplacer(`= "`+unknownText+`"`, "= "+unknownText, `-> "`+unknownText+`"`, "-> "+unknownText).Replace(text)
	return scalars.filterSynthetic().labelText(text), len(scalars.filterSynthetic()) == len(scalars)
}
