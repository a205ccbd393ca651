package render

import (
	"strconv"
	"strings"

	"terrace/internal/outputs"
	"terrace/internal/rollout"
	"terrace/internal/view"
)

// maxErrorLines limits the output shown for an error. The full log is in the web UI.
const maxErrorLines = 20

func (r *renderer) listErrors() []Note {
	var problemNotes []Note
	for _, problem := range r.Problems {
		problemNotes = append(problemNotes, newLocatedNote(problem.File, problem.Line, problem.Cause))
	}
	var notes noteSet
	for _, u := range r.filterUnits(func(u *view.Unit) bool { return u.State != rollout.Skipped }) {
		addErrors(&notes, u)
		r.addUnsavedState(&notes, u)
		r.addBlockers(&notes, u)
	}
	return append(problemNotes, notes.list()...)
}

// newLocatedNote returns a note whose Line is the first line of cause plus file and line, and whose Output is the rest
// of cause.
func newLocatedNote(file string, line int, cause string) Note {
	firstLine, rest, _ := strings.Cut(strings.TrimSpace(cause), "\n")
	note := Note{Line: ParseSentence(firstLine), Output: truncateLines(rest)}
	if file != "" && line > 0 {
		file += ":" + strconv.Itoa(line)
	}
	if file != "" {
		note.Line = formatText("%s (%s)", note.Line, Code(file))
	}
	return note
}

func truncateLines(output string) string {
	lines := strings.SplitN(strings.Trim(output, "\r\n"), "\n", maxErrorLines+1)
	if len(lines) > maxErrorLines {
		lines[maxErrorLines] = ellipsis
	}
	return strings.Join(lines, "\n")
}

// redactOutput returns output, or "" if the unit is redacted.
func redactOutput(u *view.Unit, output string) string {
	if u.IsRedacted() {
		return ""
	}
	return output
}

func addErrors(notes *noteSet, u *view.Unit) {
	for _, problem := range u.Problems {
		notes.add(u, newLocatedNote(problem.File, problem.Line, problem.Cause))
	}
	if f := u.Failure; f != nil {
		note := newLocatedNote(f.File, f.Line, f.Summary)
		note.Output = redactOutput(u, truncateLines(note.Output+"\n"+f.Detail))
		if u.State == rollout.Waiting {
			note.Line, note.IsWarning = formatText("the preview failed, which a pending upstream may explain: %s", note.Line), true
			note.Details = []Text{formatText("If a pending output has the wrong type here, add `mock_outputs` of the right shape. " +
				"Otherwise the unit needs the actual value, and is planned after its upstream is applied.")}
		}
		notes.add(u, note)
	}
	if u.State == rollout.Interrupted {
		notes.addf(u, "the apply was interrupted, so it may be partially applied. "+
			"Look for resources that exist but are not in the state, and for a state lock that was left behind.")
	}
}

func (r *renderer) addBlockers(notes *noteSet, u *view.Unit) {
	for _, block := range u.Blocked {
		notes.add(u, Note{Line: r.formatBlock(block)})
	}
	if u.State == rollout.Stopped {
		notes.add(u, Note{
			Line:    formatText("with the actual upstream outputs, the plan has changes that were not reviewed."),
			Details: formatListItems(u.Differences),
		})
	}
	if u.State == rollout.Protected {
		notes.addf(u, "`prevent_destroy` blocks its destruction. Skip the unit, or remove that setting on the base branch first.")
	}
	if !u.Policy.IsBlocking() {
		return
	}
	if len(u.Policy.Denials) > 0 {
		notes.add(u, Note{Line: formatText("denied by policy."), Details: formatListItems(u.Policy.Denials)})
	}
	if u.Policy.Failure != "" {
		notes.add(u, Note{
			Line:   formatText("the policies could not be evaluated, which blocks the apply."),
			Output: redactOutput(u, truncateLines(u.Policy.Failure)),
		})
	}
}

func (r *renderer) formatBlock(block outputs.Blocker) Text {
	switch {
	case block.UnknownSyntax.Name != "":
		unknown := block.UnknownSyntax
		return formatText("may read a mock instead of an output of %s: Terrace does not support the %s %s in %s. "+
			"Remove it or upgrade Terrace.",
			block.Upstream, string(unknown.Kind), Code(unknown.Name), Code(unknown.File))
	case block.NeverApplied:
		return formatText("needs %s, which was never applied or has an empty state. Comment %s to add it to the rollout.",
			block.Upstream, r.formatUnitCommand("plan", block.Upstream))
	case len(block.Keys) > 0:
		return formatText("needs %s from %s, which has no such output. A mock is never applied.",
			formatCodeList(block.Keys, longListLimit), block.Upstream)
	default:
		return formatText("may read a mock instead of an output of %s. A mock is never applied.", block.Upstream)
	}
}

func formatListItems(sentences []string) []Text {
	var items []Text
	for _, s := range sentences[:min(len(sentences), longListLimit)] {
		items = append(items, ParseSentence(s))
	}
	if omittedCount := len(sentences) - longListLimit; omittedCount > 0 {
		items = append(items, formatText("and %d more", omittedCount))
	}
	return items
}
