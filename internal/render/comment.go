package render

import (
	"net/url"
	"slices"
	"strings"

	"terrace/internal/pullrequest"
	"terrace/internal/view"
)

const markerPrefix = "<!-- terrace"

// CommentMarker starts the summary comment, and appears nowhere else in rendered text.
const CommentMarker = markerPrefix + ":comment -->"

// FormatReplyMarker returns the marker that identifies the reply with key. It must be on its own line.
func FormatReplyMarker(key string) string {
	return markerPrefix + ":reply " + url.QueryEscape(key) + " -->"
}

// FormatComment renders the pull request's summary comment in at most maxBytes. A maxBytes of 0 means no limit.
func FormatComment(v view.Rollout, maxBytes int) string {
	r := renderer{v}
	overview := BuildOverview(r.Rollout)
	if r.Mode != pullrequest.ModePullRequest {
		overview.Summary.NextStep = Text{}
	}
	return r.buildDocument(CommentMarker, &overview).render(maxBytes)
}

func (r *renderer) buildDocument(marker string, o *Overview) *document {
	var (
		nextStep   = newParagraphSection("", formatNextStep(o.Summary))
		details    = newListSection("line", o.Summary.Details)
		destroys   = newDestroysSection(o.Destroys)
		errorNotes = newErrorsSection(o.Errors)
		table      = newTableSection(o.Rows)
		unitLists  = newParagraphSection("line", o.UnitLists...)
		notes      = newListSection("note", o.Notes)
		graph      = newGraphSection(o.Rows)
		plans      = newPlansSection(o.Plans)
		hooks      = newHooksSection(o.Hooks)
		footer     = r.newFooterSection()
	)
	return &document{
		marker:          marker + "\n",
		headline:        formatHeading(o.Summary),
		fullViewLink:    r.formatFullViewLink(),
		sections:        []*section{nextStep, details, destroys, errorNotes, table, unitLists, notes, graph, plans, hooks, footer},
		truncationOrder: []*section{graph, hooks, plans, unitLists, table, notes, errorNotes, details, footer, destroys, nextStep},
	}
}

func (r *renderer) formatFullViewLink() Text {
	if sanitizeURL(r.URL) == "" {
		return formatText("For the full output, run `terrace plan` in a checkout.")
	}
	return formatText("%s.", formatText("View the full rollout").withLink(r.URL))
}

func getIcon(severity Severity) string {
	return map[Severity]string{SeverityInProgress: "⏳ ", SeveritySuccess: "✅ ", SeverityWarning: "⚠️ ", SeverityError: "❌ "}[severity]
}

func formatHeading(summary Summary) string {
	// Headings are already bold.
	headline := Text{slices.Clone(summary.Headline.spans)}
	for i, s := range headline.spans {
		if s.kind == spanBold {
			headline.spans[i].kind = spanPlain
		}
	}
	return "### " + getIcon(summary.Severity) + headline.Markdown() + "\n\n"
}

func formatNextStep(summary Summary) Text {
	if summary.NextStep.IsZero() || summary.Severity == SeverityInProgress {
		return summary.NextStep
	}
	return formatText("%s %s", formatBold("Next:"), summary.NextStep)
}

func newParagraphSection(itemName string, lines ...Text) *section {
	s := &section{itemName: itemName}
	for _, line := range lines {
		if !line.IsZero() {
			s.items = append(s.items, newFixedItem(line.Markdown()+"\n\n"))
		}
	}
	return s
}

func formatBullet(line Text) string { return "- " + line.Markdown() + "\n" }

func newListSection(itemName string, lines []Text) *section {
	s := &section{itemName: itemName, footer: "\n"}
	for _, line := range lines {
		s.items = append(s.items, newFixedItem(formatBullet(line)))
	}
	return s
}

func newDestroysSection(lines []Text) *section {
	s := &section{itemName: "more destroy or replacement line", header: "> [!CAUTION]\n", footer: "\n"}
	for _, line := range lines {
		s.items = append(s.items, newFixedItem("> "+formatBullet(line)))
	}
	return s
}

func newErrorsSection(errorNotes []Note) *section {
	s := &section{itemName: "error"}
	for _, errorNote := range errorNotes {
		severity := SeverityError
		if errorNote.IsWarning {
			severity = SeverityWarning
		}
		block := newFixedItem(getIcon(severity) + errorNote.Line.Markdown() + "\n\n")
		if len(errorNote.Details) > 0 {
			var list strings.Builder
			for _, detail := range errorNote.Details {
				list.WriteString(formatBullet(detail))
			}
			block = append(block, newLinePart("", list.String()))
		}
		if errorNote.Output != "" {
			block = append(block, newCodeBlock("text", errorNote.Output))
		}
		s.items = append(s.items, block)
	}
	return s
}

// newLinePart returns a part that can be truncated after any line of body.
func newLinePart(header, body string) part {
	return part{prefix: header, body: strings.TrimRight(body, "\n"), suffix: "\n\n"}
}

func newTableSection(rows []Row) *section {
	s := &section{
		itemName: "row",
		header:   formatTableHeader(formatText("Unit"), formatText("Changes"), formatText("State"), formatText("Reason")),
		footer:   "\n",
	}
	for _, row := range rows {
		s.items = append(s.items,
			newFixedItem(formatTableRow(row.Name, row.Changes, formatText(getIcon(row.Severity)+"%s", row.State), row.Reason)))
	}
	return s
}

func newGraphSection(rows []Row) *section {
	s := &section{}
	if graph := formatMermaid(rows); graph != "" {
		s.items = []item{newFixedItem("```mermaid\n" + graph + "```\n\n")}
	}
	return s
}

func newCollapsibleItem(title Text, parts ...part) item {
	return slices.Concat(newFixedItem("<details><summary>"+title.HTML()+"</summary>\n\n"), parts, newFixedItem("</details>\n\n"))
}

func newPlansSection(groups []Group) *section {
	s := &section{itemName: "plan", header: "#### Plans\n\n"}
	for _, g := range groups {
		var parts []part
		if g.Plan.Text != "" {
			parts = append(parts, newCodeBlock("diff", FormatDiff(g.Plan.Text)))
		}
		if g.Plan.Outputs != "" {
			parts = append(parts, newOutputsPart(g.Plan.Outputs))
		}
		if len(g.Units) > 1 {
			parts = append(parts, formatGroupDifferences(&g)...)
		}
		s.items = append(s.items, newCollapsibleItem(g.Title, parts...))
	}
	return s
}

func newOutputsPart(outputs string) part {
	block := newCodeBlock("diff", FormatDiff(outputs))
	block.prefix = "<details><summary>" + outputsTitle + "</summary>\n\n" + block.prefix
	block.suffix += "</details>\n\n"
	block.fallback = "*Outputs omitted.*\n\n"
	return block
}

func formatGroupDifferences(g *Group) []part {
	var body strings.Builder
	for _, line := range g.FormatMembers() {
		body.WriteString(line.Markdown() + "\n\n")
	}
	parts := []part{newLinePart("", body.String())}
	for _, table := range g.Differences {
		body.Reset()
		for _, row := range table.Rows {
			body.WriteString(formatTableRow(row...))
		}
		parts = append(parts, newLinePart(formatTableHeader(table.Header...), body.String()))
	}
	return parts
}

func newHooksSection(hooks []Note) *section {
	s := &section{itemName: "hook output"}
	for _, hook := range hooks {
		s.items = append(s.items, newCollapsibleItem(hook.Line, newCodeBlock("text", hook.Output)))
	}
	return s
}

func (r *renderer) newFooterSection() *section {
	var parts []Text
	switch {
	case r.Head != "" && r.BaseBranch != "":
		parts = append(parts, formatText("%s into %s", abbreviateCommit(r.Head), Code(r.BaseBranch)))
	case r.Head != "":
		parts = append(parts, formatText("Commit %s", abbreviateCommit(r.Head)))
	}
	if sanitizeURL(r.URL) != "" {
		parts = append(parts, formatText("Plans and logs").withLink(r.URL))
	}
	if r.Mode == pullrequest.ModePullRequest {
		parts = append(parts, formatText("%s", r.formatCommand("help")))
	}
	if len(parts) == 0 {
		return &section{}
	}
	return newParagraphSection("", formatText("<sub>%s</sub>", joinTexts(" · ", parts...)))
}
