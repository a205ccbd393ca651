package render

import (
	"fmt"
	"html"
	"strconv"
	"strings"

	"terrace/internal/unit"
)

// Text is a line that can be rendered as Markdown, HTML or plain text. Untrusted content is escaped in each.
type Text struct{ spans []span } //nolint:recvcheck // It is mutated only during construction, within this package.

type span struct {
	kind spanKind
	text string
	url  string
}

type spanKind int

const (
	// spanPlain is trusted text, or words that neither Markdown nor a forge interprets.
	spanPlain spanKind = iota
	spanCode
	spanBold
)

// Code is an argument that is rendered as code, like a [unit.ID].
type Code string

// User is a login that is rendered as a mention, which notifies the user.
type User string

// PullRequestRef is an intentional reference to a pull request.
type PullRequestRef struct {
	// Prefix is as [view.Rollout.ReferencePrefix].
	Prefix string
	Number int
}

func (p PullRequestRef) String() string {
	if p.Prefix == "!" {
		return "!" + strconv.Itoa(p.Number)
	}
	return "#" + strconv.Itoa(p.Number)
}

// Link is an argument that is rendered as a hyperlink, or as Label alone if URL is empty.
type Link struct{ Label, URL string }

// formatText builds a Text from a trusted format. See [FormatReply].
func formatText(format string, args ...any) Text {
	var t Text
	for i, segment := range strings.Split(format, "`") {
		var formatted Text
		args = formatted.appendFormat(segment, args, i%2 == 1)
		if i%2 == 1 {
			t.addSpan(spanCode, formatted.stripMarkup())
		} else {
			t.spans = append(t.spans, formatted.spans...)
		}
	}
	return t
}

// appendFormat appends format with its verbs replaced by args, and returns the unused arguments.
func (t *Text) appendFormat(format string, args []any, verbatim bool) []any {
	for {
		before, after, _ := strings.Cut(format, "%")
		t.addSpan(spanPlain, before)
		switch {
		case after == "":
			return args
		case after[0] == '%' || len(args) == 0:
			t.addSpan(spanPlain, "%")
		case verbatim:
			t.addSpan(spanCode, fmt.Sprintf("%"+after[:1], args[0]))
			args = args[1:]
		default:
			t.addArgument("%"+after[:1], args[0])
			args = args[1:]
		}
		format = after[1:]
	}
}

func (t *Text) addArgument(verb string, arg any) {
	switch arg := arg.(type) {
	case Text:
		t.spans = append(t.spans, arg.spans...)
	case Code:
		t.addSpan(spanCode, string(arg))
	case unit.ID:
		t.addSpan(spanCode, string(arg))
	case []unit.ID:
		t.spans = append(t.spans, formatUnitList(arg, longListLimit).spans...)
	case int:
		t.addSpan(spanPlain, strconv.Itoa(arg))
	case PullRequestRef:
		t.addSpan(spanPlain, arg.String())
	case User:
		if isLogin(string(arg)) {
			t.addSpan(spanPlain, "@"+string(arg))
		} else {
			t.addSpan(spanCode, string(arg))
		}
	case Link:
		t.spans = append(t.spans, ParseSentence(arg.Label).withLink(arg.URL).spans...)
	default:
		t.spans = append(t.spans, ParseSentence(fmt.Sprintf(verb, arg)).spans...)
	}
}

func (t *Text) addSpan(kind spanKind, text string) {
	if kind == spanCode {
		text = sanitizeLine(text)
	}
	if text != "" {
		t.spans = append(t.spans, span{kind: kind, text: text})
	}
}

// formatBold returns trusted text in bold.
func formatBold(text string) Text { return Text{[]span{{kind: spanBold, text: text}}} }

func (t Text) withLink(url string) Text {
	var out Text
	for _, s := range t.spans {
		s.url = sanitizeURL(url)
		out.spans = append(out.spans, s)
	}
	return out
}

// joinTexts concatenates the non-empty texts with separator.
func joinTexts(separator string, texts ...Text) Text {
	var out Text
	for _, t := range texts {
		if !out.IsZero() && !t.IsZero() {
			out.addSpan(spanPlain, separator)
		}
		out.spans = append(out.spans, t.spans...)
	}
	return out
}

// IsZero reports whether the text is empty.
func (t Text) IsZero() bool { return len(t.spans) == 0 }

// stripMarkup returns the text without any markup.
func (t Text) stripMarkup() string {
	var b strings.Builder
	for _, s := range t.spans {
		b.WriteString(s.text)
	}
	return b.String()
}

// String renders the text for a terminal or a status. Only code that contains a space, such as a command, is enclosed
// in backticks.
func (t Text) String() string {
	var b strings.Builder
	for _, s := range t.spans {
		if s.kind == spanCode && strings.Contains(s.text, " ") {
			s.text = "`" + s.text + "`"
		}
		b.WriteString(s.text)
	}
	return b.String()
}

// Markdown renders the text for a comment.
func (t Text) Markdown() string {
	var b strings.Builder
	for i, s := range t.spans {
		switch s.kind {
		case spanCode:
			if i > 0 && t.spans[i-1].kind == spanCode {
				b.WriteByte(' ') // Adjacent backticks would merge.
			}
			s.text = formatCodeSpan(s.text)
		case spanBold:
			s.text = "**" + s.text + "**"
		case spanPlain:
		}
		if s.url != "" {
			s.text = "[" + s.text + "](" + s.url + ")"
		}
		b.WriteString(s.text)
	}
	return b.String()
}

// HTML renders the text as escaped HTML, which is safe to convert to template.HTML.
func (t Text) HTML() string {
	var b strings.Builder
	for _, s := range t.spans {
		s.text = html.EscapeString(s.text)
		switch s.kind {
		case spanCode:
			s.text = "<code>" + s.text + "</code>"
		case spanBold:
			s.text = "<b>" + s.text + "</b>"
		case spanPlain:
		}
		if s.url != "" {
			s.text = `<a href="` + html.EscapeString(s.url) + `">` + s.text + "</a>"
		}
		b.WriteString(s.text)
	}
	return b.String()
}
