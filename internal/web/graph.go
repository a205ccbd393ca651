package web

import (
	"fmt"
	"html"
	"html/template"
	"path"
	"slices"
	"strings"

	"terrace/internal/render"
	"terrace/internal/rollout"
)

// svgBuilder writes SVG directly, which is several times faster than a template. All text must pass through escapeText.
type svgBuilder struct {
	strings.Builder

	rows []unitRow
}

// drawGraph renders the dependency graph as SVG. rows[i] must describe statuses[i].
func drawGraph(statuses []*rollout.UnitStatus, rows []unitRow) template.HTML {
	g, svg := computeLayout(statuses), &svgBuilder{rows: rows}
	boxes := slices.Concat(g.columns...)
	fmt.Fprintf(svg, `<svg class="graph" width="%d" height="%d" role="group" aria-label="The units in apply order">`, g.width, g.height)
	for step, column := range g.columns {
		firstIndex := column[0].units[0]
		caption := fmt.Sprint("Step ", step+1)
		switch {
		case statuses[firstIndex].IsDestroy():
			caption += " · destroy"
		case rows[firstIndex].Stage != "":
			caption += " · " + rows[firstIndex].Stage
		case len(g.columns) == 1:
			caption = "No dependencies"
		}
		fmt.Fprintf(svg, `<text class="caption" x="%d" y="14">%s</text>`, column[0].x, escapeText(caption))
	}
	for _, b := range boxes {
		for _, from := range b.upstreams {
			svg.drawEdge(from, b)
		}
	}
	for _, b := range boxes {
		if len(b.units) == 1 {
			svg.drawNode(b)
		} else {
			svg.drawCluster(b)
		}
	}
	svg.WriteString("</svg>")
	return template.HTML(svg.String()) //nolint:gosec // See svgBuilder.
}

func escapeText(text string) string { return html.EscapeString(render.SanitizeText(text)) }

func (svg *svgBuilder) drawEdge(from, to *box) {
	x1, y1, x2, y2 := from.x+from.w, from.y+boxHeight/2, to.x-1, to.y+boxHeight/2
	controlX := x2 - columnGap/2
	fmt.Fprintf(svg, `<path class="edge" data-endpoints="%d %d" d="M%d %dH%dC%d %d %d %d %d %dh6m-5 -4l5 4l-5 4"/>`,
		from.id, to.id, x1, y1, x2-columnGap+1, controlX, y1, controlX, y2, x2-6, y2)
}

func (svg *svgBuilder) openLink(row *unitRow, class, attributes string) {
	if row.HasDestroys {
		class += " destroys"
	}
	fmt.Fprintf(svg, `<a class="%s %s" href="%s" %s><title>%s</title>`,
		class, row.CSSClass, escapeText(row.URL), attributes, escapeText(string(row.ID)+": "+row.formatSummary()))
}

func (r *unitRow) formatSummary() string {
	if r.Changes.IsZero() {
		return r.State
	}
	return r.State + " · " + r.Changes.String()
}

// Maximum numbers of characters that fit in a box.
const (
	maxNameLength    = 26
	maxSummaryLength = 34
)

func (svg *svgBuilder) drawNode(b *box) {
	row := &svg.rows[b.units[0]]
	svg.openLink(row, "node", fmt.Sprintf(`data-box="%d"`, b.id))
	fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%d" height="%d" rx="8"/><circle cx="%d" cy="%d" r="4"/>`, b.x, b.y, b.w, b.h, b.x+16, b.y+18)
	fmt.Fprintf(svg, `<text class="name" x="%d" y="%d">%s</text>`, b.x+27, b.y+22, escapeText(truncateStart(string(row.ID), maxNameLength)))
	fmt.Fprintf(svg, `<text class="summary" x="%d" y="%d">%s</text></a>`, b.x+boxPadding, b.y+40,
		escapeText(truncateEnd(row.formatSummary(), maxSummaryLength)))
}

// drawCluster draws a box of several units. Its cells are excluded from the tab order, since the table has the same
// links.
func (svg *svgBuilder) drawCluster(b *box) {
	name := formatCount(len(b.units), "unit")
	dir := path.Dir(string(svg.rows[b.units[0]].ID))
	if dir != "." && !slices.ContainsFunc(b.units, func(i int) bool { return path.Dir(string(svg.rows[i].ID)) != dir }) {
		name += " in " + truncateStart(dir, maxNameLength-len(name)-len(" in "))
	}
	fmt.Fprintf(svg, `<g class="cluster" data-box="%d"><rect x="%d" y="%d" width="%d" height="%d" rx="8"/>`, b.id, b.x, b.y, b.w, b.h)
	fmt.Fprintf(svg, `<text class="name" x="%d" y="%d">%s</text>`, b.x+boxPadding, b.y+22, escapeText(name))
	for n, i := range b.units {
		svg.openLink(&svg.rows[i], "cell", `tabindex="-1"`)
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%d" height="%[3]d" rx="3"/></a>`,
			b.x+boxPadding+n%b.cellsPerRow*cellPitch, b.y+boxHeaderHeight+n/b.cellsPerRow*cellPitch, cellSize)
	}
	svg.WriteString("</g>")
}

func truncateEnd(text string, maxLength int) string {
	if runes := []rune(text); len(runes) > maxLength {
		return string(runes[:maxLength-1]) + "…"
	}
	return text
}

func truncateStart(text string, maxLength int) string {
	if runes := []rune(text); len(runes) > maxLength {
		return "…" + string(runes[len(runes)-maxLength+1:])
	}
	return text
}
