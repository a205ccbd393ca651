package command

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"terrace/internal/unit"
)

// Glob matching backtracks on each alternative and wildcard, so their counts are limited.
const (
	maxAlternatives = 3
	maxWildcards    = 8
)

// Select returns the units that the command selects, in the order of units, or all if it has no selector. projects maps
// the names allowed for -unitID, and may be nil.
//
// The error is an [*Error] that names every pattern without a match: a command runs on all of its selectors or on none.
func (c Command) Select(units []unit.ID, projects map[string]unit.ID) ([]unit.ID, error) {
	if !c.HasSelector() {
		return units, nil
	}

	selectedUnits := map[unit.ID]bool{}
	var errorMessages []string
	for _, pattern := range c.Dirs {
		matches := matchUnits(pattern, units)
		if len(matches) == 0 {
			errorMessages = append(errorMessages, newErrorf("No unit matches `%s`.", pattern).withSuggestion(suggestPath(pattern, units)).Error())
		}
		for _, unitID := range matches {
			selectedUnits[unitID] = true
		}
	}
	for _, name := range c.Projects {
		unitID, err := resolveProject(name, units, projects)
		if err != nil {
			errorMessages = append(errorMessages, err.Error())
		}
		selectedUnits[unitID] = true
	}

	switch {
	case len(errorMessages) > 0:
		return nil, &Error{Message: strings.Join(errorMessages, " ")}
	case c.Verb.IsOperation() && len(selectedUnits) > 1:
		return nil, newErrorf("`%s` works on one unit, and the command matches %d.", c.Verb, len(selectedUnits))
	}
	return slices.DeleteFunc(slices.Clone(units), func(unitID unit.ID) bool { return !selectedUnits[unitID] }), nil
}

// matchUnits falls back to case-insensitive matching if there is no exact match and the result is unambiguous.
func matchUnits(pattern string, units []unit.ID) []unit.ID {
	if literalMatches := filterByDir(units, unit.Dir(pattern)); len(literalMatches) > 0 {
		return literalMatches
	}
	var exactMatches []unit.ID
	foldedMatches := map[string]unit.ID{}
	ambiguous := false
	for _, unitID := range units {
		if doublestar.MatchUnvalidated(pattern, string(unitID.DefaultDir())) {
			exactMatches = append(exactMatches, unitID)
		} else if lowerPath := strings.ToLower(string(unitID.DefaultDir())); doublestar.MatchUnvalidated(strings.ToLower(pattern), lowerPath) {
			ambiguous = ambiguous || foldedMatches[lowerPath] != ""
			foldedMatches[lowerPath] = unitID
		}
	}
	if len(exactMatches) > 0 || ambiguous {
		return exactMatches
	}
	return slices.Collect(maps.Values(foldedMatches))
}

func filterByDir(units []unit.ID, dir unit.Dir) []unit.ID {
	return slices.DeleteFunc(slices.Clone(units), func(id unit.ID) bool { return id.DefaultDir() != dir })
}

func suggestPath(pattern string, units []unit.ID) string {
	if subtreePattern := pattern + "/**"; len(matchUnits(subtreePattern, units)) > 0 {
		return subtreePattern
	}
	if parent := path.Dir(pattern); strings.Contains(path.Base(pattern), ".") && len(filterByDir(units, unit.Dir(parent))) > 0 {
		return parent
	}
	if suggestion := findClosestMatch(pattern, units); suggestion != "" {
		return string(suggestion)
	}
	if suffixMatches := matchUnits("**/"+pattern, units); len(suffixMatches) == 1 {
		return string(suffixMatches[0])
	}
	return ""
}

func resolveProject(name string, units []unit.ID, projects map[string]unit.ID) (unit.ID, *Error) {
	unitID, ok := projects[name]
	if !ok {
		suggestion := findClosestMatch(name, slices.Sorted(maps.Keys(projects)))
		if !strings.EqualFold(suggestion, name) {
			return "", newErrorf("No project is named `%s`.", name).withSuggestion(suggestion)
		}
		unitID = projects[suggestion]
	}
	if !slices.Contains(units, unitID) {
		return "", newErrorf("Project `%s` is `%s`, which is not among the units that this command can run on.", name, unitID)
	}
	return unitID, nil
}
