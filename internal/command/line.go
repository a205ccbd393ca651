package command

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
)

// parseLine parses one normalized line.
func parseLine(prefix, line string) (Command, error) {
	trimmedLine := strings.TrimLeft(line, "/@")
	firstWord, rest := cutWord(trimmedLine)
	firstWord = strings.TrimRight(firstWord, ":,")
	verb, args := cutVerb(rest)
	_, isKnown := getGrammars()[verb]

	if !strings.EqualFold(firstWord, prefix) {
		if isKnown && len(line) <= MaxLength && !isProse(verb, args) && findClosestMatch(firstWord, []string{prefix}) != "" {
			return Command{}, newErrorf("Nothing was run: commands start with `%s`.", prefix).withSuggestion(prefix + " " + rest)
		}
		return Command{}, ErrNotACommand
	}

	switch {
	case rest == "", isHelpFlag(rest):
		return Command{Verb: Help}, nil
	case isChain(prefix, rest):
		return Command{}, newMultipleCommandsError()
	case trimmedLine == line && isProse(verb, args):
		return Command{}, ErrNotACommand
	case len(line) > MaxLength:
		return Command{}, newErrorf("The command has %d bytes, and the limit is %d.", len(line), MaxLength)
	case !isKnown:
		return Command{}, newUnknownVerbError(prefix, verb, args)
	}

	cmd, err := parseArguments(prefix, verb, args)
	if err != nil {
		return Command{}, err
	}
	return cmd, nil
}

// isChain reports whether a second command follows "&&" or ";", as in a shell.
func isChain(prefix, rest string) bool {
	rest, prefix = strings.ToLower(rest), strings.ToLower(prefix)
	return strings.Contains(rest, "&& "+prefix+" ") || strings.Contains(rest, "; "+prefix+" ")
}

func cutWord(s string) (firstWord, rest string) {
	end := strings.IndexFunc(s, unicode.IsSpace)
	if end < 0 {
		return s, ""
	}
	return s[:end], strings.TrimSpace(s[end:])
}

// cutVerb splits s into the verb, which may be unknown, and its arguments.
func cutVerb(s string) (Verb, string) {
	verb, rest := cutWord(s)
	if strings.EqualFold(verb, "state") {
		var action string
		action, rest = cutWord(rest)
		verb = strings.TrimSpace(verb + " " + action)
	}
	return Verb(normalizeDashes(strings.ToLower(verb))), rest
}

// isProse distinguishes "Terrace is slow today" and "terrace apply failed for me" from a mistyped command. Neither
// runs: the result only decides whether to reply.
func isProse(verb Verb, args string) bool {
	words := strings.Fields(args)
	if slices.ContainsFunc(words, func(w string) bool { return parseOptionName(w) != "" }) {
		return false
	}
	verbGrammar, isKnown := getGrammars()[verb]
	switch {
	case isKnown:
		isPath := len(words) > 0 && strings.Contains(words[0], "/")
		return len(words) > 1 && !isPath && !verbGrammar.requiresReason && !verb.IsOperation()
	case len(words) > 0:
		return !strings.Contains(words[0], "/")
	default:
		return findClosestVerb(verb) == "" && strings.ContainsAny(string(verb), ".!?")
	}
}

func newUnknownVerbError(prefix string, verb Verb, args string) *Error {
	suggestion := findClosestVerb(verb)
	if suggestion == "" {
		return newErrorf("`%s` is not a command. Comment `%s help` for the list.", verb, prefix)
	}
	return newErrorf("`%s` is not a command.", verb).withSuggestion(strings.TrimSpace(prefix + " " + suggestion + " " + args))
}

func findClosestVerb(input Verb) string {
	// Equivalent commands in other tools.
	synonyms := map[Verb]string{
		"destroy": "plan --destroy", "replan": "plan", "deploy": "apply", "stop": "cancel", "abort": "cancel",
		"approve_policies": "waive", "rm": "state rm", "mv": "state mv", "state remove": "state rm", "state move": "state mv",
	}
	if suggestion, ok := synonyms[input]; ok {
		return suggestion
	}
	return string(findClosestMatch(string(input), slices.Sorted(maps.Keys(getGrammars()))))
}

// findClosestMatch returns the candidate with the smallest edit distance to input, or "" if none is close enough.
func findClosestMatch[S ~string](input string, candidates []S) S {
	const (
		maxDistance     = 2 // A transposition counts as two edits.
		shortWordLength = 3
	)
	var bestMatch S
	input = strings.ToLower(input)
	bestDistance := maxDistance + 1
	for _, candidate := range candidates {
		if len(input) > len(candidate)+maxDistance || len(candidate) > len(input)+maxDistance {
			continue
		}
		distance := levenshtein.Distance(input, strings.ToLower(string(candidate)), nil)
		if distance < bestDistance && (len(candidate) > shortWordLength || distance < maxDistance) {
			bestMatch, bestDistance = candidate, distance
		}
	}
	return bestMatch
}
