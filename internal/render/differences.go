package render

import (
	"slices"
	"strings"

	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/internal/view"
)

// maxColumns keeps a difference table within the width of a comment.
const maxColumns = 3

// column is one attribute, with its change in each unit of a group.
type column struct {
	name    string
	changes []tfplan.Attribute
}

// buildDifferenceTables returns tables of the values that differ among units, which must have the same group key, and
// the names of attributes that differ but cannot be shown.
func buildDifferenceTables(units []*view.Unit) (tables []Table, hiddenAttributes []string) {
	if len(units) == 1 {
		return nil, nil
	}
	// Old values of recomputed attributes, such as IDs, differ in every unit. Separate tables keep them from obscuring
	// the other differences.
	var significantColumns, recomputedColumns []renderedColumn
	for _, col := range buildColumns(units) {
		beforeDiffers, afterDiffers, hiddenDiffers := col.compareValues(units[0].IsRedacted())
		if hiddenDiffers {
			hiddenAttributes = append(hiddenAttributes, col.name)
		}
		switch {
		case beforeDiffers && col.changes[0].After.Kind == tfplan.Unknown:
			recomputedColumns = append(recomputedColumns, col.render(beforeDiffers, afterDiffers))
		case beforeDiffers || afterDiffers:
			significantColumns = append(significantColumns, col.render(beforeDiffers, afterDiffers))
		}
	}
	return append(buildTables(units, significantColumns), buildTables(units, recomputedColumns)...), hiddenAttributes
}

// renderedColumn has one cell for each unit of a group.
type renderedColumn struct {
	header Text
	cells  []Text
}

// buildTables splits cols into tables of at most maxColumns. Attributes with identical cells share a column.
func buildTables(units []*view.Unit, cols []renderedColumn) []Table {
	var columnsByContent multimap[string, renderedColumn]
	for _, col := range cols {
		columnsByContent.add(joinTexts("\n", col.cells...).Markdown(), col)
	}
	var tables []Table
	for keys := range slices.Chunk(columnsByContent.keys, maxColumns) {
		headerRow := []Text{formatText("Unit")}
		var cells [][]Text
		for _, key := range keys {
			var headers []Text
			for _, col := range columnsByContent.values[key] {
				headers = append(headers, col.header)
			}
			headerRow, cells = append(headerRow, joinTexts(", ", headers...)), append(cells, columnsByContent.values[key][0].cells)
		}
		tables = append(tables, Table{Header: headerRow, Rows: buildVariantRows(units, cells)})
	}
	return tables
}

// buildColumns returns one column per attribute. All units must have the same group key, so that their attributes
// align.
func buildColumns(units []*view.Unit) []column {
	var cols []column
	for unitIndex, u := range units {
		i := 0
		for _, resource := range flattenSummary(u.GetPlanSummary()) {
			importID := tfplan.Attribute{Path: "(import id)", After: resource.ImportID}
			for _, a := range append([]tfplan.Attribute{importID}, resource.Attributes...) {
				if unitIndex == 0 {
					cols = append(cols, column{name: formatAttributeName(&resource, a.Path)})
				}
				cols[i].changes = append(cols[i].changes, a)
				i++
			}
		}
	}
	return cols
}

func formatAttributeName(resource *tfplan.Resource, path string) string {
	if resource.Type == "" && strings.HasPrefix(resource.Address, "output.") {
		return "output." + path
	}
	return resource.Address + "." + path
}

// compareValues reports whether the old values differ visibly, whether the new values do, and whether any differ in a
// redacted or truncated part.
func (c column) compareValues(redacted bool) (beforeDiffers, afterDiffers, hiddenDiffers bool) {
	first := c.changes[0]
	differsVisibly := func(a, b tfplan.Value) bool {
		isHidden := redacted || a.Truncated || b.Truncated || a.Text == b.Text
		hiddenDiffers = hiddenDiffers || a != b && isHidden
		return a != b && !isHidden
	}
	for _, other := range c.changes[1:] {
		beforeDiffers = differsVisibly(first.Before, other.Before) || beforeDiffers
		afterDiffers = differsVisibly(first.After, other.After) || afterDiffers
	}
	return beforeDiffers, afterDiffers, hiddenDiffers
}

func (c column) render(beforeDiffers, afterDiffers bool) renderedColumn {
	var oldValues, newValues []string
	for _, a := range c.changes {
		oldValues, newValues = append(oldValues, a.Before.Text), append(newValues, a.After.Text)
	}
	switch {
	case !afterDiffers:
		return renderedColumn{formatText("old %s", Code(c.name)), formatValueCells(oldValues)}
	case !beforeDiffers:
		return renderedColumn{formatText("new %s", Code(c.name)), formatValueCells(newValues)}
	}
	cells := formatValueCells(oldValues)
	for i, cell := range formatValueCells(newValues) {
		cells[i] = joinTexts(" → ", cells[i], cell)
	}
	return renderedColumn{formatText("%s", Code(c.name)), cells}
}

// formatValueCells returns a cell for each value, eliding a long common prefix or suffix.
func formatValueCells(values []string) []Text {
	const minElidedLength = 16
	prefix, suffix := findCommonAffixes(values, func(c byte) bool { return c == ',' })
	cells := make([]Text, len(values))
	for i, value := range values {
		if len(suffix) >= minElidedLength {
			value = strings.TrimSuffix(value, suffix) + ellipsis
		}
		if len(prefix) >= minElidedLength {
			value = ellipsis + strings.TrimPrefix(value, prefix)
		}
		cells[i] = formatText("%s", Code(value))
	}
	return cells
}

// buildVariantRows returns one row for each distinct set of values, with the units that have it.
func buildVariantRows(units []*view.Unit, columns [][]Text) [][]Text {
	var groups multimap[string, unit.ID]
	cellsByKey := map[string][]Text{}
	for i, u := range units {
		var cells []Text
		for _, col := range columns {
			cells = append(cells, col[i])
		}
		key := joinTexts("\n", cells...).Markdown()
		groups.add(key, u.ID)
		cellsByKey[key] = cells
	}
	var rows [][]Text
	for key, unitIDs := range groups.all() {
		for chunk := range slices.Chunk(unitIDs, fullListLimit) {
			rows = append(rows, append([]Text{formatUnitList(chunk, fullListLimit)}, cellsByKey[key]...))
		}
	}
	return rows
}
