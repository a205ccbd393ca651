package web

import (
	"html"
	"html/template"
	"strings"

	"terrace/internal/render"
)

// renderPlanHTML wraps each line of plan in an element whose class is the line's kind of change.
func renderPlanHTML(plan string) template.HTML {
	lines, diff := strings.Split(plan, "\n"), strings.Split(render.FormatDiff(plan), "\n")
	var b strings.Builder
	for i, line := range lines {
		b.WriteString("<span")
		if class := classifyLine(diff[i]); class != "" {
			b.WriteString(` class="` + class + `"`)
		}
		b.WriteString(">" + html.EscapeString(line) + "\n</span>")
	}
	return template.HTML(b.String()) //nolint:gosec // Each line is escaped above.
}

func classifyLine(diff string) string {
	switch {
	case strings.HasSuffix(diff, "# forces replacement"):
		return "forces-replacement"
	case strings.HasPrefix(diff, "  # "):
		return "heading"
	case strings.HasPrefix(diff, "+"):
		return "add"
	case strings.HasPrefix(diff, "-"):
		return "remove"
	case strings.HasPrefix(diff, "!"):
		return "update"
	case strings.HasPrefix(strings.TrimLeft(diff, " "), "# ("):
		return "comment"
	default:
		return ""
	}
}
