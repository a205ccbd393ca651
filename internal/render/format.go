package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/internal/view"
)

// Maximum numbers of items that a list names before it counts the rest.
const (
	shortListLimit = 3
	longListLimit  = 24
	fullListLimit  = 100
)

func formatCount(n int, noun string) string {
	return strconv.Itoa(n) + " " + pluralize(n, noun, noun+"s")
}

func pluralize(n int, singular, plural string) string {
	if n == 1 {
		return singular
	}
	return plural
}

func abbreviateCommit(sha string) Code {
	const digits = 7
	return Code(takePrefix(sha, digits))
}

func appendOmittedCount(list Text, omittedCount int) Text {
	if omittedCount <= 0 {
		return list
	}
	return formatText("%s and %d more", list, omittedCount)
}

// formatCodeList lists up to limit items as code, and counts the rest.
func formatCodeList[S ~string](items []S, limit int) Text {
	args := make([]any, min(len(items), limit))
	for i := range args {
		args[i] = Code(items[i])
	}
	return formatText(view.FormatList(slices.Repeat([]string{"%s"}, len(items)), limit, ", "), args...)
}

func listUnitIDs(units []*view.Unit) []unit.ID {
	unitIDs := make([]unit.ID, len(units))
	for i, u := range units {
		unitIDs[i] = u.ID
	}
	return unitIDs
}

// formatCommand returns a comment command, such as `terrace plan`.
func (r *renderer) formatCommand(args string) Code {
	return Code(cmp.Or(r.CommandPrefix, "terrace") + " " + args)
}

// formatUnitCommand returns a command for unitID, such as `terrace skip -d live/app REASON`.
func (r *renderer) formatUnitCommand(verb string, unitID unit.ID, extraArgs ...string) Code {
	dir := string(unitID)
	if strings.ContainsAny(dir, ` "'=`) || strings.HasPrefix(dir, "-") {
		dir = `"` + strings.ReplaceAll(dir, `"`, `\"`) + `"`
	}
	return r.formatCommand(strings.Join(append([]string{verb, "-d", dir}, extraArgs...), " "))
}

// newReference returns a reference to another pull request in the rollout's repository.
func (r *renderer) newReference(number int) PullRequestRef {
	return PullRequestRef{Prefix: r.ReferencePrefix, Number: number}
}

func (r *renderer) filterUnits(predicate func(*view.Unit) bool) []*view.Unit {
	var units []*view.Unit
	for i := range r.Units {
		if predicate(&r.Units[i]) {
			units = append(units, &r.Units[i])
		}
	}
	return units
}

func (r *renderer) filterByState(states ...rollout.UnitState) []*view.Unit {
	return r.filterUnits(func(u *view.Unit) bool { return u.State.IsOneOf(states...) })
}

// describeUnits returns the ID of a single unit, or else the number of units.
func describeUnits(units []*view.Unit) Text {
	if len(units) == 1 {
		return formatText("%s", units[0].ID)
	}
	return formatText("%s", formatCount(len(units), "unit"))
}

// terminateSentence appends a period to t, unless it is empty or ends with sentence punctuation.
func terminateSentence(t Text) Text {
	if t.IsZero() {
		return t
	}
	if last := t.spans[len(t.spans)-1]; last.kind == spanPlain && strings.ContainsAny(last.text[len(last.text)-1:], ".?!") {
		return t
	}
	return formatText("%s.", t)
}
