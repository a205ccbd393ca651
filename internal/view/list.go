package view

import (
	"fmt"
	"strings"

	"terrace/internal/unit"
)

// maxListedNames is the number of names that a sentence lists before it counts the rest.
const maxListedNames = 5

// FormatList joins up to limit items with commas, and counts the rest. If none is omitted, lastSeparator precedes the
// last item.
func FormatList(items []string, limit int, lastSeparator string) string {
	switch lastIndex := len(items) - 1; {
	case len(items) > limit:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
	case lastIndex > 0:
		return strings.Join(items[:lastIndex], ", ") + lastSeparator + items[lastIndex]
	default:
		return strings.Join(items, "")
	}
}

// QuoteCode returns name as a code span for use in a sentence. It replaces backticks, which would terminate the span.
func QuoteCode(name string) string { return "`" + strings.ReplaceAll(name, "`", "'") + "`" }

func formatUnitList(unitIDs []unit.ID) string {
	spans := make([]string, len(unitIDs))
	for i, unitID := range SortNatural(unitIDs) {
		spans[i] = QuoteCode(string(unitID))
	}
	return FormatList(spans, maxListedNames, ", ")
}
