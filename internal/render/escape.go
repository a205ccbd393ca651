package render

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Backslashes do not stop a forge from interpreting @name or #12, so any text that might be interpreted is put in a
// code span, which every forge ignores.

// maxInlineBytes limits each untrusted string that is rendered within a line.
const maxInlineBytes = 1000

const (
	zeroWidthSpace = "\u200b"
	ellipsis       = "…"
)

var (
	colorCodePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`) })
	// wordPartsPattern splits a word from its trailing punctuation.
	wordPartsPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(.*?)([.,:;?]*)$`) })
	safeWordPattern  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[("']*(?:[[:alnum:][:^ascii:]]+(?:['-][[:alnum:][:^ascii:]]+)*[.,!]?)?[)"']*$`)
	})
	// referencePattern matches what forges autolink without a prefix character: issue keys and commit hashes.
	referencePattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:[A-Z]|\b(?i:gh))-\d|[[:xdigit:]]{7}`) })
	listMarkerPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d+[.)]$`) })
)

// SanitizeText removes color codes, and replaces control characters that could move the cursor or reorder a line. It
// also neutralizes any copy of Terrace's comment markers.
func SanitizeText(s string) string {
	if strings.Contains(s, "\x1b") {
		s = colorCodePattern().ReplaceAllString(s, "")
	}
	s = strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case r == '\r' || r == '\u2028' || r == '\u2029':
			return '\n'
		case unicode.IsControl(r) || r > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, r):
			return utf8.RuneError
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
	return strings.ReplaceAll(s, markerPrefix, "<!"+zeroWidthSpace+markerPrefix[len("<!"):])
}

func sanitizeLine(s string) string {
	s = strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' {
			return ' '
		}
		return r
	}, SanitizeText(truncate(s, maxInlineBytes)))
	return SanitizeText(s) // Replacing a line break with a space may have formed a marker.
}

// truncate shortens s to at most limit bytes, ending it with an ellipsis if it was longer.
func truncate(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return takePrefix(s, limit-len(ellipsis)) + ellipsis
}

// takePrefix returns the complete UTF-8 characters in the first maxBytes bytes of s.
func takePrefix(s string, maxBytes int) string {
	if maxBytes >= len(s) {
		return s
	}
	for maxBytes > 0 && !utf8.RuneStart(s[maxBytes]) {
		maxBytes--
	}
	return s[:max(maxBytes, 0)]
}

// ParseSentence converts an untrusted sentence, such as the result of [Text.String], to Text, preserving its code spans.
func ParseSentence(sentence string) Text {
	var t Text
	rest := strings.TrimSpace(sanitizeLine(sentence))
	for rest != "" {
		text, after, _ := strings.Cut(rest, "`")
		codeText, after, isClosed := strings.Cut(after, "`")
		if !isClosed || strings.TrimSpace(codeText) == "" {
			t.addWords(rest)
			break
		}
		t.addWords(text)
		t.addSpan(spanCode, codeText)
		rest = after
	}
	return t
}

func (t *Text) addWords(text string) {
	for i, word := range strings.Split(text, " ") {
		if i > 0 {
			t.addSpan(spanPlain, " ")
		}
		parts := wordPartsPattern().FindStringSubmatch(word)
		switch stem, punctuation := parts[1], parts[2]; {
		case t.IsZero() && listMarkerPattern().MatchString(word):
			t.addSpan(spanCode, word)
		case safeWordPattern().MatchString(stem) && !referencePattern().MatchString(stem):
			t.addSpan(spanPlain, word)
		default:
			t.addSpan(spanCode, stem)
			t.addSpan(spanPlain, punctuation)
		}
	}
}

func isLogin(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	})
}

// sanitizeURL percent-encodes the bytes of url that could terminate a Markdown link. It returns "" if url is too long
// or is not HTTP or HTTPS.
func sanitizeURL(url string) string {
	if len(url) > maxInlineBytes || !strings.HasPrefix(url, "https://") && !strings.HasPrefix(url, "http://") {
		return ""
	}
	var b strings.Builder
	for _, c := range []byte(url) {
		if c <= ' ' || c >= unicode.MaxASCII || strings.IndexByte("()<>[]|`\"'\\@", c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// buildFence returns a sequence of at least minLength backticks that is longer than any in s.
func buildFence(s string, minLength int) string {
	runLength := 0
	for _, c := range []byte(s) {
		if c != '`' {
			runLength = 0
			continue
		}
		runLength++
		minLength = max(minLength, runLength+1)
	}
	return strings.Repeat("`", minLength)
}

func formatCodeSpan(s string) string {
	fence := buildFence(s, 1)
	if len(fence) > 1 || s[0] == ' ' || s[len(s)-1] == ' ' {
		s = " " + s + " "
	}
	return fence + s + fence
}

// formatTableRow formats cells as a Markdown table row, escaping their pipes.
func formatTableRow(cells ...Text) string {
	var b strings.Builder
	for _, cell := range cells {
		// Parsers disagree on a backslash before an escaped pipe, so a zero-width space separates them.
		text := strings.ReplaceAll(cell.Markdown(), `\|`, `\`+zeroWidthSpace+"|")
		b.WriteString("| " + strings.ReplaceAll(text, "|", `\|`) + " ")
	}
	return b.String() + "|\n"
}

func formatTableHeader(cells ...Text) string {
	return formatTableRow(cells...) + strings.Repeat("|:--", len(cells)) + "|\n"
}

// newCodeBlock returns untrusted text in a fenced code block that it cannot terminate.
func newCodeBlock(language, text string) part {
	var b strings.Builder
	for line := range strings.Lines(strings.Trim(SanitizeText(text), "\n")) {
		// GitLab executes "/merge" as the bot user, and older versions misparse the end of a fence.
		if strings.HasPrefix(line, "/") || strings.HasPrefix(line, ">>>") {
			b.WriteByte(' ')
		}
		b.WriteString(line)
	}
	fence := buildFence(b.String(), len("```"))
	return part{prefix: fence + language + "\n", body: b.String(), suffix: "\n" + fence + "\n\n", canSplitLines: true}
}
