package tfplan

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"terrace/internal/tfplan/tfvalue"
)

// A derived placeholder is the result of a function of a pending value. Like an unknown value it stands for any value,
// but it leaves the rest of a string known. It is a prefix followed by DerivedDigitCount hexadecimal digits, in any case.
const (
	DerivedPrefix = "terracederived"
	// DerivedListPrefix marks the only element of a list whose size is unknown.
	DerivedListPrefix = DerivedPrefix + "list"
	DerivedDigitCount = 8
	DerivedPattern    = `(?i:` + DerivedPrefix + `(?:list)?[0-9a-f]{8})`
)

const unknownText = "(known after apply)"

var derivedPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(DerivedPattern) })

// IsDerived reports whether value is a derived placeholder.
func IsDerived(value tfvalue.Value) bool {
	return value.Text != "" && derivedPattern().FindString(value.Text) == value.Text
}

// ContainsDerived reports whether any string or key in value contains a derived placeholder.
func ContainsDerived(value tfvalue.Value) bool { return derivedPattern().Match(value.JSON()) }

// findDerivedFragments returns a fragment for each derived placeholder in text.
func findDerivedFragments(text []byte) fragments {
	// A case-insensitive search of a large plan is slow.
	if !bytes.Contains(text, []byte(DerivedPrefix[1:])) && !bytes.Contains(text, []byte(strings.ToUpper(DerivedPrefix))) {
		return nil
	}
	var result fragments
	for _, match := range slices.Compact(slices.Sorted(slices.Values(derivedPattern().FindAllString(string(text), -1)))) {
		value := tfvalue.Value{Kind: tfvalue.String, Text: match}
		result = append(result, fragment{value: value, isSynthetic: true, isDerived: true})
		if strings.HasPrefix(match, DerivedListPrefix) {
			result = append(result, fragment{value: wrapInList(value), isSynthetic: true, isDerived: true})
		}
	}
	return result
}

func wrapInList(value tfvalue.Value) tfvalue.Value {
	return tfvalue.Value{Kind: tfvalue.List, Items: []tfvalue.Value{value}}
}

func (fs fragments) isDerived() bool {
	return slices.ContainsFunc(fs, func(f fragment) bool { return f.isDerived })
}
