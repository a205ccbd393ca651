package render

import "terrace/internal/view"

// BuildRow returns an ungrouped table row for u.
func BuildRow(v view.Rollout, u *view.Unit) Row {
	r := renderer{v}
	row := Row{Units: []*view.Unit{u}, Severity: getUnitSeverity(u), Changes: FormatChanges(u), State: r.formatState(u)}
	row.setLabels()
	return row
}

// BuildOutline returns the summary, destroys, errors and notes of [BuildOverview], for a page that renders its own
// table.
func BuildOutline(v view.Rollout) Overview {
	r := renderer{v}
	return Overview{Summary: Summarize(r.Rollout), Destroys: r.listDestroys(), Errors: r.listErrors(), Notes: r.listNotes()}
}
