package command

import (
	"errors"
	"strings"
	"unicode"
)

// MaxLength is the maximum length of a command in bytes.
const MaxLength = 8192

// Parse parses the command in comment. A command starts with prefix, such as "terrace". The error is [ErrNotACommand]
// or an [*Error].
func Parse(prefix, comment string) (Command, error) {
	lines, hasOtherText := extractTextLines(normalizeText(comment))

	var (
		commandCount int
		cmd          Command
		cmdErr       error
		commandLine  string
	)
	for _, line := range lines {
		parsedCmd, err := parseLine(prefix, line)
		if errors.Is(err, ErrNotACommand) {
			hasOtherText = true
			continue
		}
		if commandCount++; commandCount > 1 {
			return Command{}, newMultipleCommandsError()
		}
		cmd, cmdErr, commandLine = parsedCmd, err, line
	}

	switch {
	case commandCount == 0:
		return Command{}, ErrNotACommand
	case cmdErr != nil:
		return Command{}, cmdErr
	case hasOtherText && !cmd.isHarmless():
		// The other text may be "never type this:", or a -d option that wrapped to the next line.
		return Command{}, newErrorf("Nothing was run, because this comment also holds other text. "+
			"To run `%s`, put it in a comment of its own.", commandLine)
	}
	return cmd, nil
}

func newMultipleCommandsError() *Error {
	return newErrorf("This comment holds several commands, so none was run: " +
		"each needs the result of the one before. Put each in a comment of its own.")
}

// isHarmless reports whether running the command by accident has no effect beyond wasted time.
func (c Command) isHarmless() bool {
	return c.Verb == Help || c.Verb == Plan && c.Commit == "" && !c.Destroy
}

// normalizeText reverts the character substitutions of keyboards, editors and mail clients.
func normalizeText(comment string) string {
	comment = strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t':
			return r
		case r == '\r':
			return '\n'
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Cf, r):
			return -1
		case strings.ContainsRune("“”„‟", r):
			return '"'
		case strings.ContainsRune("‘’‚‛", r):
			return '\''
		}
		return r
	}, strings.ReplaceAll(comment, "\r\n", "\n"))
	return strings.NewReplacer("&nbsp;", " ", " \\\n", " ").Replace(comment)
}

// extractTextLines returns the lines of comment that are outside quotes and code blocks, and whether it has any code or
// HTML block.
func extractTextLines(comment string) (lines []string, hasCodeBlocks bool) {
	var unquotedLines []string
	for line := range strings.SplitSeq(comment, "\n") {
		if trimmedLine := strings.TrimSpace(line); trimmedLine != "" && trimmedLine[0] != '>' {
			unquotedLines = append(unquotedLines, line)
		}
	}
	unquotedLines = stripCodeFence(unquotedLines)
	if len(unquotedLines) == 1 {
		return []string{stripCodeSpan(strings.TrimSpace(unquotedLines[0]))}, false
	}

	terminator := ""
	for i, line := range unquotedLines {
		trimmedLine := strings.TrimSpace(line)
		switch {
		case terminator != "":
			if strings.Contains(trimmedLine, terminator) {
				terminator = ""
			}
		case findBlockTerminator(trimmedLine) != "":
			terminator, hasCodeBlocks = findBlockTerminator(trimmedLine), true
		case i > 0 && (strings.HasPrefix(line, "    ") || line[0] == '\t'):
			hasCodeBlocks = true
		default:
			lines = append(lines, trimmedLine)
		}
	}
	return lines, hasCodeBlocks
}

// findBlockTerminator returns the terminator of the block that line opens, or "" if it opens none.
func findBlockTerminator(line string) string {
	for _, pair := range [][2]string{{"<!--", "-->"}, {"<pre", "</pre>"}, {"<blockquote", "</blockquote>"}} {
		if strings.HasPrefix(line, pair[0]) && !strings.Contains(line, pair[1]) {
			return pair[1]
		}
	}
	for _, fenceChar := range []string{"`", "~"} {
		rest := strings.TrimLeft(line, fenceChar)
		if n := len(line) - len(rest); n >= len("```") && !strings.Contains(rest, "`") {
			return line[:n]
		}
	}
	return ""
}

// stripCodeFence removes a code fence that encloses all of lines.
func stripCodeFence(lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	fence := findBlockTerminator(strings.TrimSpace(lines[0]))
	if fence == "" || strings.Contains(fence, ">") {
		return lines
	}
	for i, line := range lines[1:] {
		if strings.Contains(line, fence) {
			if i+2 == len(lines) && strings.TrimSpace(line) == fence {
				return lines[1 : i+1]
			}
			break
		}
	}
	return lines
}

// stripCodeSpan removes backticks that enclose the whole line.
func stripCodeSpan(line string) string {
	backticks := line[:len(line)-len(strings.TrimLeft(line, "`"))]
	content, isClosed := strings.CutSuffix(line[len(backticks):], backticks)
	if backticks == "" || !isClosed || strings.Contains(content, backticks) {
		return line
	}
	return strings.TrimSpace(content)
}
