package render

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/view"
)

// Group is the plan of one unit, or of several units that make the same changes to the same attributes of the same
// resources.
type Group struct {
	Units []*view.Unit
	Title Text
	// Plan is the first unit's plan.
	Plan PlanText
	// Differences contain every value in which the units differ. HiddenAttributes names the attributes that differ but
	// are sensitive or too long for a table.
	Differences      []Table
	HiddenAttributes []string
}

// Table has as many cells in each row as in Header.
type Table struct {
	Header []Text
	Rows   [][]Text
}

func (r *renderer) buildGroups() []Group {
	var unitsByKey multimap[string, *view.Unit]
	for _, u := range r.filterUnits(hasPlanToShow) {
		unitsByKey.add(computeGroupKey(u), u)
	}
	var groups []Group
	for _, units := range unitsByKey.all() {
		g := Group{Units: units, Title: formatGroupTitle(units), Plan: FormatPlan(units[0])}
		g.Differences, g.HiddenAttributes = buildDifferenceTables(units)
		groups = append(groups, g)
	}
	return groups
}

func hasPlanToShow(u *view.Unit) bool {
	if u.IsNoOp() || u.State == rollout.Moved {
		return false
	}
	return redactOutput(u, u.Text) != "" || u.Operation != nil || len(u.GetPlanSummary().Resources)+len(u.GetPlanSummary().Outputs) > 0
}

func formatGroupTitle(units []*view.Unit) Text {
	first := units[0]
	name, changes := formatText("%s", first.ID), FormatChanges(first)
	if len(units) > 1 {
		name = formatText("%s and %s", name, formatBold(formatCount(len(units)-1, "similar unit")))
		if !changes.IsZero() {
			changes = formatText("%s each", changes)
		}
	}
	title := joinTexts(": ", name, changes)
	if first.State != rollout.Planned {
		title = formatText("%s (%s)", title, FormatStateLabel(first.State))
	}
	return title
}

// computeGroupKey returns a hash that is equal for units whose plans differ only in values that [buildDifferenceTables]
// reports.
func computeGroupKey(u *view.Unit) string {
	h := sha256.New()
	s := u.GetPlanSummary()
	fmt.Fprintf(h, "%#v %#v %#v %#v %t %d\n", u.State, u.PlanOptions, u.Operation, s.Counts, u.IsRedacted(), len(s.Drift))

	isSummaryComplete := len(s.Resources)+len(s.Outputs) > 0
	for _, resource := range flattenSummary(s) {
		for _, a := range resource.Attributes {
			fmt.Fprintf(h, "%q %t %q %q\n", a.Path, a.ForcesReplacement, a.Before.Kind, a.After.Kind)
			for _, v := range listTruncatedValues(a) {
				fmt.Fprintf(h, "%#v\n", v)
				isSummaryComplete = isSummaryComplete && v.Hash != ""
			}
		}
		isSummaryComplete = isSummaryComplete && (resource.OmittedCount == 0 || resource.Hash != "")
		resource.Attributes, resource.ImportID = nil, tfplan.Value{}
		fmt.Fprintf(h, "%#v\n", resource)
	}

	for line := range strings.Lines(u.Text) {
		// Headings also cover data sources, which a summary omits. If the summary is incomplete, only identical texts are
		// grouped.
		if !isSummaryComplete || strings.HasPrefix(line, "  # ") {
			_, _ = io.WriteString(h, line)
		}
	}
	return string(h.Sum(nil))
}

// listTruncatedValues returns the truncated values of a whose full content matters: all except an old value that is
// discarded.
func listTruncatedValues(a tfplan.Attribute) []tfplan.Value {
	var values []tfplan.Value
	if a.Before.Truncated && a.After.Kind != tfplan.Absent && a.After.Kind != tfplan.Unknown {
		values = append(values, a.Before)
	}
	if a.After.Truncated {
		values = append(values, a.After)
	}
	return values
}

// flattenSummary returns the resources, outputs and drift of s as one list of resources.
func flattenSummary(s *tfplan.Summary) []tfplan.Resource {
	resources := append([]tfplan.Resource(nil), s.Resources...)
	for _, o := range s.Outputs {
		resources = append(resources, tfplan.Resource{
			Address: "output." + o.Name, Action: o.Action, Attributes: o.Attributes, OmittedCount: o.OmittedCount, Hash: o.Hash,
		})
	}
	for _, resource := range s.Drift {
		resource.Address = "drift of " + resource.Address
		resources = append(resources, resource)
	}
	return resources
}

// FormatMembers returns lines that list the group's other units and introduce its Differences.
func (g *Group) FormatMembers() []Text {
	var lines []Text
	intro := formatText("This is the plan for %s. The same changes are planned in", g.Units[0].ID)
	for unitIDs := range slices.Chunk(listUnitIDs(g.Units[1:]), longListLimit) {
		lines, intro = append(lines, formatText("%s %s.", intro, formatCodeList(unitIDs, longListLimit))), formatText("Also in")
	}
	for attributes := range slices.Chunk(g.HiddenAttributes, longListLimit) {
		lines = append(lines,
			formatText("%s %s", formatBold("Values that differ but are redacted or too long to show:"), formatCodeList(attributes, longListLimit)))
	}
	if len(g.Differences) > 0 {
		lines = append(lines, formatBold("These values differ:"))
	}
	return lines
}
