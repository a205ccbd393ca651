package render

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"terrace/internal/pullrequest"
	"terrace/internal/view"
)

// FormatTerminal renders r as plain text. The summary follows the plans, so that it stays on the screen.
func FormatTerminal(v view.Rollout) string {
	r := renderer{v}
	o := BuildOverview(r.Rollout)
	var blocks []string
	addBlock := func(block string) {
		if block = strings.TrimRight(block, "\n"); block != "" {
			blocks = append(blocks, block)
		}
	}

	for _, g := range o.Plans {
		addBlock("── " + g.Title.String())
		addBlock(g.Plan.Text)
		if g.Plan.Outputs != "" {
			addBlock(outputsTitle + ":\n" + g.Plan.Outputs)
		}
		addBlock(joinTexts("\n", g.FormatMembers()...).String())
		for _, table := range g.Differences {
			addBlock(formatPlainTable(table))
		}
	}
	for _, hook := range o.Hooks {
		addBlock("── " + formatPlainNote(hook))
	}
	addBlock(formatPlainTable(buildUnitTable(o.Rows)))
	addBlock(joinTexts("\n", o.UnitLists...).String())
	addBlock(formatPlainList(o.Notes))
	for _, errorNote := range o.Errors {
		addBlock("Error: " + formatPlainNote(errorNote))
	}
	addBlock(joinTexts("\n", o.Destroys...).String())
	addBlock(o.Summary.Headline.String())
	if r.Mode == pullrequest.ModePullRequest {
		addBlock(o.Summary.NextStep.String() + "\n" + formatPlainList(o.Summary.Details))
	}
	return strings.Join(blocks, "\n\n") + "\n"
}

func buildUnitTable(rows []Row) Table {
	table := Table{Header: []Text{formatText("UNIT"), formatText("CHANGES"), formatText("STATE"), formatText("REASON")}}
	for _, row := range rows {
		name := row.Name
		if len(row.Units) > 1 {
			name = formatUnitList(listUnitIDs(row.Units), 1) // A terminal does not wrap table cells.
		}
		table.Rows = append(table.Rows, []Text{name, row.Changes, row.State, row.Reason})
	}
	return table
}

func formatPlainTable(table Table) string {
	const padding = 2
	if len(table.Rows) == 0 {
		return ""
	}
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, padding, ' ', 0)
	for _, row := range append([][]Text{table.Header}, table.Rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cell.stripMarkup()
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // Writing to a strings.Builder cannot fail.
	return b.String()
}

func formatPlainList(lines []Text) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString("- " + line.String() + "\n")
	}
	return b.String()
}

func formatPlainNote(note Note) string {
	var b strings.Builder
	b.WriteString(note.Line.String() + "\n" + formatPlainList(note.Details))
	for line := range strings.Lines(SanitizeText(note.Output)) {
		b.WriteString("    " + line)
	}
	return b.String()
}
