package render

import (
	"slices"
	"strings"

	"terrace/internal/unit"
	"terrace/internal/view"
)

// Row is a row of the unit table: one unit or, in a long table, several with identical changes and state.
type Row struct {
	Units    []*view.Unit
	Severity Severity

	Name, Changes, State, Reason Text
}

// maxUngroupedRows is the maximum number of units for which each has its own row.
const maxUngroupedRows = 12

func (r *renderer) buildRows() []Row {
	units := r.filterUnits(func(u *view.Unit) bool { return !u.IsNoOp() })
	var rows []Row
	rowIndexByID, rowIndexByKey := map[unit.ID]int{}, map[string]int{}
	for _, u := range units {
		row := Row{Severity: getUnitSeverity(u), Changes: FormatChanges(u), State: r.formatState(u)}
		key := strings.Join([]string{row.Changes.stripMarkup(), row.State.stripMarkup(), string(u.Change), u.Stage}, "\n")
		index, hasMatch := rowIndexByKey[key]
		// A unit joins an earlier row only if the table stays in apply order.
		outOfOrder := u.Change == unit.Removed && index != len(rows)-1 || slices.ContainsFunc(u.Upstreams, func(p unit.ID) bool {
			upstream, found := rowIndexByID[p]
			return found && upstream >= index
		})
		if !hasMatch || outOfOrder || len(units) <= maxUngroupedRows {
			index = len(rows)
			rows = append(rows, row)
		}
		rows[index].Units = append(rows[index].Units, u)
		rowIndexByID[u.ID], rowIndexByKey[key] = index, index
	}
	for i := range rows {
		rows[i].setLabels()
	}
	return rows
}

func (row *Row) setLabels() {
	first := row.Units[0]
	row.Name, row.Reason = formatText("%s", first.ID).withLink(first.URL), formatReason(row.Units)
	if len(row.Units) > 1 {
		row.Name = formatText("%s %s", formatBold(formatCount(len(row.Units), "unit")+":"), listUnitIDs(row.Units))
		if !row.Changes.IsZero() {
			row.Changes = formatText("%s each", row.Changes)
		}
	}
	if first.Stage != "" {
		row.Name = formatText("%s (stage %s)", row.Name, Code(first.Stage))
	}
}

func getUnitSeverity(u *view.Unit) Severity {
	if !u.IsDone() && u.Policy.IsBlocking() {
		return SeverityError
	}
	return GetStateSeverity(u.State)
}

func (r *renderer) formatState(u *view.Unit) Text {
	cell := []Text{ParseSentence(FormatStateLabel(u.State))}
	if u.PlanOptions.Partial {
		cell = append(cell, formatText("partial"))
	}
	if !u.IsDone() && u.Policy.IsBlocking() {
		cell = append(cell, formatText("denied"))
	}
	if u.LockedBy != 0 {
		cell = append(cell, formatText("locked by %s", r.newReference(u.LockedBy)))
	}
	return joinTexts(", ", cell...)
}

// formatReason formats the first dependency chain that reaches units, without the unit itself.
func formatReason(units []*view.Unit) Text {
	const arrow = " → "
	if units[0].Change == unit.Removed {
		return formatText("removed")
	}
	var chains multimap[string, *view.Unit]
	for _, u := range units {
		for _, reason := range u.Reasons {
			chain := strings.TrimSuffix(reason, arrow+string(u.ID))
			if relativePath, isInside := strings.CutPrefix(chain, string(u.ID)+"/"); isInside && !strings.Contains(relativePath, arrow) {
				chain = "its " + relativePath
			}
			if state, found := strings.CutPrefix(chain, string(u.ID)+" is "); found {
				chain = state
			}
			chains.add(chain, u)
		}
	}
	if len(chains.keys) == 0 {
		return ParseSentence(string(units[0].Change))
	}
	segments := strings.Split(chains.keys[0], arrow)
	if len(segments) > shortListLimit {
		segments = []string{segments[0], ellipsis, segments[len(segments)-1]}
	}
	chain := ParseSentence(strings.Join(segments, arrow))
	if units[0].Change == unit.Dependent && len(segments) == 1 && !strings.Contains(segments[0], " ") {
		chain = formatText("depends on %s", Code(segments[0]))
	}
	return appendOmittedCount(chain, len(chains.keys)-1)
}
