package render

import (
	"fmt"
	"strings"
	"unicode"

	"terrace/internal/unit"
)

// A graph is drawn only if it shows more than the table's order and is small enough to read.
const (
	minEdges      = 2
	maxNodes      = 12
	maxLabelBytes = 60
)

// formatMermaid returns a flowchart of the dependencies among rows, or "" if it is outside these limits.
func formatMermaid(rows []Row) string {
	if len(rows) > maxNodes {
		return ""
	}
	var edges []string
	hasEdge := make([]bool, len(rows))
	for to, upstreams := range reduceEdges(rows) {
		for _, from := range upstreams {
			edges = append(edges, fmt.Sprintf("  u%d --> u%d\n", from, to))
			hasEdge[from], hasEdge[to] = true, true
		}
	}
	if len(edges) < minEdges {
		return ""
	}

	var b strings.Builder
	b.WriteString("flowchart LR\n")
	for i, row := range rows {
		if hasEdge[i] {
			fmt.Fprintf(&b, "  u%d[\"%s\"]\n", i, formatNodeLabel(row))
		}
	}
	return b.String() + strings.Join(edges, "")
}

// reduceEdges returns the upstream indexes of each row after transitive reduction.
func reduceEdges(rows []Row) [][]int {
	rowIndexByID := map[unit.ID]int{}
	edges := make([][]int, len(rows))
	ancestors := make([]uint, len(rows)) // One bit for each upstream row.
	for to, row := range rows {
		var directMask, transitiveMask uint
		for _, u := range row.Units {
			for _, upstream := range u.Upstreams {
				if from, ok := rowIndexByID[upstream]; ok {
					directMask, transitiveMask = directMask|1<<from, transitiveMask|ancestors[from]
				}
			}
		}
		for _, u := range row.Units {
			rowIndexByID[u.ID] = to
		}
		for from := range to {
			if directMask&^transitiveMask&(1<<from) != 0 {
				edges[to] = append(edges[to], from)
			}
		}
		ancestors[to] = directMask | transitiveMask
	}
	return edges
}

func formatNodeLabel(row Row) string {
	var b strings.Builder
	for _, r := range truncate(sanitizeLine(string(row.Units[0].ID)), maxLabelBytes) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("/.-", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	if omittedCount := len(row.Units) - 1; omittedCount > 0 {
		fmt.Fprintf(&b, " and %d more", omittedCount)
	}
	return b.String()
}
