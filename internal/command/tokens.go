package command

import (
	"strings"
	"unicode"
)

// token is one argument of a command, without its quotes.
type token struct {
	text string
	// quoted is true if the token started with a quote, and so is not an option.
	quoted bool
}

// tokenizeLine splits line like a shell, with two differences: an apostrophe inside a word is literal, and the quotes in
// a["b c"] are kept.
func tokenizeLine(line string) ([]token, *Error) {
	var tokens []token
	for line = strings.TrimSpace(line); line != ""; line = strings.TrimSpace(line) {
		text, rest, err := cutToken(line)
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, token{text: text, quoted: isQuote(line[0])})
		line = rest
	}
	return tokens, nil
}

func cutToken(s string) (text, rest string, err *Error) {
	var out strings.Builder
	depth := 0
	for i := 0; i < len(s); i++ {
		c := s[i]
		switch {
		case c == ' ' || c == '\t':
			return out.String(), s[i:], nil
		case c == '\\' && i+1 < len(s) && strings.IndexByte(`"' []`, s[i+1]) >= 0:
			i++
			out.WriteByte(s[i])
		case c == '"' && depth > 0, isQuote(c) && (i == 0 || s[i-1] == '='):
			end := findClosingQuote(s, i)
			if end < 0 {
				return "", "", newErrorf("A quote is not closed: `%s`.", s[i:])
			}
			out.WriteString(unquoteLiteral(s[i:end+1], depth > 0))
			i = end
		default:
			depth += getBracketDelta(c)
			out.WriteByte(c)
		}
	}
	return out.String(), "", nil
}

func getBracketDelta(c byte) int {
	switch c {
	case '[', '{':
		return 1
	case ']', '}':
		return -1
	}
	return 0
}

func findClosingQuote(s string, openIndex int) int {
	for i := openIndex + 1; i < len(s); i++ {
		switch {
		case s[i] == s[openIndex]:
			return i
		case s[i] == '\\' && s[openIndex] == '"':
			i++
		}
	}
	return -1
}

func unquoteLiteral(literal string, inBrackets bool) string {
	content := literal[1 : len(literal)-1]
	switch {
	case inBrackets:
		return literal
	case literal[0] == '"':
		return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(content)
	}
	return content
}

func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }

func isDash(r rune) bool { return r == '−' || unicode.Is(unicode.Pd, r) }

func normalizeDashes(s string) string {
	return strings.Map(func(r rune) rune {
		if isDash(r) {
			return '-'
		}
		return r
	}, s)
}

// parseOptionName returns "dir" for "--DIR=x", and "" if arg is not an option. It ignores the number and kind of
// dashes, since phones replace two hyphens with an em dash.
func parseOptionName(arg string) string {
	name := strings.TrimLeftFunc(arg, isDash)
	if name == arg || name == "" || !unicode.IsLetter([]rune(name)[0]) {
		return ""
	}
	name, _, _ = strings.Cut(name, "=")
	return normalizeDashes(strings.ToLower(name))
}

func isHelpFlag(arg string) bool {
	name := parseOptionName(arg)
	return name == "h" || name == "help"
}

// tokenQueue holds the unconsumed tokens of a command.
type tokenQueue []token

func (q *tokenQueue) pop() (token, bool) {
	if len(*q) == 0 {
		return token{}, false
	}
	t := (*q)[0]
	*q = (*q)[1:]
	return t, true
}

// popValue returns the value of option, which follows "=" or is the next token.
func (q *tokenQueue) popValue(option token) (string, *Error) {
	_, value, hasInlineValue := strings.Cut(option.text, "=")
	if !hasInlineValue {
		if t, ok := q.pop(); ok && t.getOptionName() == "" && !t.isSeparator() {
			value = t.text
		}
	}
	if strings.TrimSpace(value) == "" {
		return "", newErrorf("`%s` needs a value.", option.text)
	}
	return value, nil
}

func (t token) getOptionName() string {
	if t.quoted {
		return ""
	}
	return parseOptionName(t.text)
}

func (t token) isSeparator() bool {
	return !t.quoted && strings.TrimLeftFunc(t.text, isDash) == ""
}
