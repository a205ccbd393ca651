package planner

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"terrace/internal/git"
	"terrace/internal/unit"
	"terrace/planner/internal/treefs"
)

const (
	excludesFile = ".terragrunt-excludes"
	filtersFile  = ".terragrunt-filters"
)

// exclusions holds the patterns from Terragrunt's excludes and filters files.
type exclusions []string

func (patterns exclusions) covers(dir unit.Dir) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := doublestar.Match(pattern, string(dir))
		return matched
	})
}

// readExclusions parses exclusionFiles. It returns a warning for each unsupported filter.
func readExclusions(view *treefs.View, exclusionFiles []git.Entry) (patterns exclusions, warnings []unit.Problem) {
	for _, file := range exclusionFiles {
		text, _ := view.ReadText(view.Stat(file.Path).Entry)
		dir := string(unit.EscapeGlob(unit.Dir(treefs.Dir(file.Path))))
		for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
			pattern, isSupported := strings.TrimSpace(line), true
			switch {
			case pattern == "" || pattern[0] == '#':
				continue
			case path.Base(file.Path) == filtersFile:
				pattern, isSupported = parseExclusionFilter(pattern)
			default:
				pattern = convertPathPattern(pattern)
			}
			if !isSupported {
				cause := "Terrace supports only filters that exclude a path or a name, so this filter is ignored"
				warnings = append(warnings, unit.Problem{File: file.Path, Line: i + 1, Cause: cause})
				continue
			}
			patterns = append(patterns, path.Join(dir, pattern))
		}
	}
	return patterns, warnings
}

// parseExclusionFilter converts a filter such as "!./old/**", "!{old}" or "!name=old" to a pattern.
func parseExclusionFilter(filter string) (pattern string, ok bool) {
	filter, negated := strings.CutPrefix(filter, "!")
	filter = strings.TrimSpace(filter)
	isName := !strings.Contains(filter, "/") && filter != "."
	if pattern = strings.TrimPrefix(filter, "name="); strings.HasPrefix(filter, "{") && strings.HasSuffix(filter, "}") {
		pattern, isName = filter[1:len(filter)-1], false
	}
	ok = negated && filter != "" && !strings.ContainsAny(pattern, "!|={}[]()^") && !strings.Contains(pattern, "...")
	if isName {
		return "**/" + pattern, ok
	}
	return convertPathPattern(pattern), ok
}

// convertPathPattern converts a Terragrunt pattern, in which a leading or trailing "**" matches at least one directory,
// to doublestar syntax.
func convertPathPattern(pattern string) string {
	if pattern = path.Clean(pattern); strings.HasPrefix(pattern, "**/") {
		pattern = "*/" + pattern
	}
	if path.Base(pattern) == "**" {
		pattern = path.Join(path.Dir(pattern), "*", "**")
	}
	return pattern
}
