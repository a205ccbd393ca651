package tfplan

import (
	"encoding/base64"
	"regexp"
	"slices"
	"sync"
	"unicode/utf8"

	"terrace/internal/tfplan/tfvalue"
)

// minBase64Length is the length below which a word of the reviewed text is not treated as a base64 document.
const minBase64Length = 12

var base64Pattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9+/]+={0,2}`) })

// decodeBase64 returns the string that text encodes, and false if text is not the canonical base64 of UTF-8 text.
func decodeBase64(text string) (tfvalue.Value, bool) {
	content, err := base64.StdEncoding.Strict().DecodeString(text)
	if err != nil || !utf8.Valid(content) {
		return tfvalue.Value{}, false
	}
	return tfvalue.Value{Kind: tfvalue.String, Text: string(content)}, true
}

// disableDecoding returns a copy of the fragments with which no base64 is decoded.
func (fs fragments) disableDecoding() fragments {
	result := slices.Clone(fs)
	for i := range result {
		result[i].skipsBase64 = true
	}
	return result
}

func (fs fragments) mayDecode() bool { return len(fs) > 0 && !fs[0].skipsBase64 }

// occurInBase64 reports whether value is not sensitive, and has a base64 string whose content has a synthetic fragment.
func (fs fragments) occurInBase64(value tfvalue.Value) bool {
	return !value.Any(func(part tfvalue.Value) bool { return part.Sensitive }) && value.Any(func(part tfvalue.Value) bool {
		content, ok := decodeBase64(part.Text)
		return ok && fs.filterSynthetic().occurIn(content)
	})
}

// splitBase64 gives each base64 document in the literal text of segments a segment of its own.
func (fs fragments) splitBase64(segments []segment) []segment {
	if !fs.mayDecode() {
		return segments
	}
	var result []segment
	for _, s := range segments {
		start := 0
		for _, span := range base64Pattern().FindAllStringIndex(s.text, -1) {
			word := s.text[span[0]:span[1]]
			if _, ok := decodeBase64(word); ok && len(word) >= minBase64Length && len(s.fragments) == 0 {
				result = append(result, segment{text: s.text[start:span[0]]}, segment{text: word, isBase64: true})
				start = span[1]
			}
		}
		result = append(result, segment{text: s.text[start:], fragments: s.fragments})
	}
	return result
}

// matchBase64 returns the end offset of each base64 document in actual that starts at one of the sorted offsets, and whose
// content matches that of reviewed. The content is only compared, and never displayed.
func (fs fragments) matchBase64(before, reviewed, actual string, offsets []int) []int {
	beforeContent, _ := decodeBase64(before)
	reviewedContent, _ := decodeBase64(reviewed)
	candidates := slices.Concat(fs.filterSynthetic(), findDerivedFragments([]byte(reviewedContent.Text)))
	var endOffsets []int
	for _, span := range base64Pattern().FindAllStringIndex(actual, -1) {
		if _, found := slices.BinarySearch(offsets, span[0]); !found {
			continue
		}
		if content, ok := decodeBase64(actual[span[0]:span[1]]); ok && candidates.matchValue(beforeContent, reviewedContent, content) {
			endOffsets = append(endOffsets, span[1])
		}
	}
	return endOffsets
}
