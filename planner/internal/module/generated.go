package module

import (
	"slices"
	"strings"

	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

// ReadGenerated analyzes code, which originFile generates as the file name in workdir.
func (r *Reader) ReadGenerated(run *expr.Run, originFile, name, code, workdir string, variables VariableLookup) *Info {
	// Most generated files only configure a provider, and need not be parsed.
	keywords := []string{
		"module", "resource", "output", "variable", "backend", "cloud", "file", "external", "terraform_remote_state",
	}
	isRelevant := strings.Contains(code, run.Root) ||
		slices.ContainsFunc(keywords, func(keyword string) bool { return hasKeyword(code, keyword) })
	if !treefs.IsCode(name) || !isRelevant {
		return &Info{}
	}
	_, parse := selectParser(name)
	fileSummary := parse(replaceWildcards(code))
	if problem := fileSummary.problem; problem != nil && !expr.IsLimitMessage(problem.Cause) {
		fileSummary.problem = nil // A replaced wildcard may have caused the syntax error.
	}
	in := newInstance(r, run, moduleDirs{workdir, workdir, workdir}, variables, nil)
	in.sources = []sourceFile{{originFile, fileSummary}}
	return in.analyze()
}

// hasKeyword reports whether code contains keyword. "profile" does not count as "file".
func hasKeyword(code, keyword string) bool {
	return strings.Count(code, keyword) > strings.Count(code, "pro"+keyword)
}

// MayHideBlocks reports whether code has a [treefs.Wildcard] at a position where it may expand to whole blocks or
// attributes.
func MayHideBlocks(code string) bool {
	return strings.HasPrefix(code, treefs.Wildcard) || strings.HasSuffix(code, treefs.Wildcard) || strings.Contains(code, "\n"+treefs.Wildcard)
}

// replaceWildcards replaces each wildcard in code with an unknown variable, so that the rest can be parsed.
func replaceWildcards(code string) []byte {
	var result []byte
	for line := range strings.Lines(code) {
		line = strings.TrimLeft(line, " \t"+treefs.Wildcard)
		// A label must be literal.
		isBlockHeader := strings.HasSuffix(strings.TrimSpace(line), "{") && !strings.ContainsAny(line, "=:")
		inString := false
		for i, text := range strings.Split(line, treefs.Wildcard) {
			if i > 0 && inString && !isBlockHeader {
				result = append(result, "${unknown}"...)
			} else if i > 0 {
				result = append(result, "unknown"...)
			}
			result = append(result, text...)
			inString = inString != ((strings.Count(text, `"`)-strings.Count(text, `\"`))%2 == 1)
		}
	}
	return result
}
