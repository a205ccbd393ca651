package render

import (
	"slices"

	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/internal/view"
)

// Overview is the content of a rollout in display order. The comment, the terminal and the web UI all render it.
type Overview struct {
	Summary Summary
	// Destroys has a line for each resource that is to be destroyed or replaced.
	Destroys []Text
	// Errors are the failures and blockers.
	Errors []Note
	// Rows are in apply order, and omit the units with nothing to apply.
	Rows []Row
	// UnitLists name the units with nothing to apply, and those that changed since the last push.
	UnitLists []Text
	Notes     []Text
	Plans     []Group
	Hooks     []Note
}

// Note is a line of text with optional details.
type Note struct {
	Line    Text
	Details []Text
	// Output is the output of a program.
	Output string
	// IsWarning marks an error that does not fail the plan status.
	IsWarning bool
}

// BuildOverview returns the overview of r.
func BuildOverview(v view.Rollout) Overview {
	r := renderer{v}
	return Overview{
		Summary:   Summarize(r.Rollout),
		Destroys:  r.listDestroys(),
		Errors:    r.listErrors(),
		Rows:      r.buildRows(),
		UnitLists: r.formatUnitLists(),
		Notes:     r.listNotes(),
		Plans:     r.buildGroups(),
		Hooks:     r.listHookOutputs(),
	}
}

// noteSet deduplicates notes, and records the units to which each applies.
type noteSet struct {
	notesByKey map[string]Note
	units      multimap[string, unit.ID]
}

func (s *noteSet) add(u *view.Unit, note Note) {
	key := note.Line.Markdown() + "\n" + joinTexts("\n", note.Details...).Markdown() + "\n\n" + note.Output
	if s.notesByKey == nil {
		s.notesByKey = map[string]Note{}
	}
	s.notesByKey[key] = note
	if unitIDs := s.units.values[key]; len(unitIDs) == 0 || unitIDs[len(unitIDs)-1] != u.ID {
		s.units.add(key, u.ID)
	}
}

func (s *noteSet) addf(u *view.Unit, format string, args ...any) {
	s.add(u, Note{Line: formatText(format, args...)})
}

// list returns the notes in insertion order, each prefixed with its units.
func (s *noteSet) list() []Note {
	var list []Note
	for key, unitIDs := range s.units.all() {
		note := s.notesByKey[key]
		note.Line = formatText("%s: %s", unitIDs, note.Line)
		list = append(list, note)
	}
	return list
}

func (r *renderer) listDestroys() []Text {
	var destroyNotes, replaceNotes noteSet
	for _, u := range r.filterUnits((*view.Unit).IsAwaitingApply) {
		for i := range u.GetPlanSummary().Resources {
			switch resource := &u.Summary.Resources[i]; resource.Action {
			case tfplan.Destroy:
				destroyNotes.add(u, newDestroyNote("Destroy", u, resource))
			case tfplan.Replace:
				replaceNotes.add(u, newDestroyNote("Replace", u, resource))
			default:
			}
		}
	}
	var lines []Text
	for _, notes := range []*noteSet{&destroyNotes, &replaceNotes} {
		for key, unitIDs := range notes.units.all() {
			for chunk := range slices.Chunk(unitIDs, fullListLimit) {
				unitList := formatUnitList(chunk, fullListLimit)
				if len(chunk) > shortListLimit {
					unitList = formatText("%d units (%s)", len(chunk), unitList)
				}
				note := notes.notesByKey[key]
				lines = append(lines, joinTexts(": ", formatText("%s in %s", note.Line, unitList), joinTexts("; ", note.Details...)))
			}
		}
	}
	return lines
}

func formatAddress(resource *tfplan.Resource) Text {
	if resource.Deposed != "" {
		return formatText("%s (deposed %s)", Code(resource.Address), Code(resource.Deposed))
	}
	return formatText("%s", Code(resource.Address))
}

func newDestroyNote(label string, u *view.Unit, resource *tfplan.Resource) Note {
	var cause, ordering Text
	switch {
	case len(resource.ForcedBy) > 0:
		cause = formatText("forced by %s", formatCodeList(resource.ForcedBy, longListLimit))
	case u.Change == unit.Removed:
		cause = formatText("its unit is removed")
	case u.PlanOptions.Destroy:
		cause = formatText("requested with `--destroy`")
	default:
		cause = ParseSentence(resource.Reason)
	}
	if resource.CreateBeforeDestroy {
		ordering = formatText("the replacement is created first")
	}
	return Note{Line: formatText("%s %s", formatBold(label), formatAddress(resource)), Details: []Text{cause, ordering}}
}

func (r *renderer) listHookOutputs() []Note {
	var notes noteSet
	for _, u := range r.filterUnits(func(u *view.Unit) bool { return !u.IsRedacted() }) {
		for _, hook := range u.Hooks {
			if hook.Output != "" {
				notes.add(u, Note{Line: formatText("hook %s", Code(hook.Name)), Output: hook.Output})
			}
		}
	}
	return notes.list()
}
