package render

import (
	"fmt"
	"strings"

	"terrace/internal/tfplan"
	"terrace/internal/view"
)

// PlanText is a unit's plan as text.
type PlanText struct {
	// Text is the plan without Outputs.
	Text string
	// Outputs holds the changes to outputs, which are collapsed below Text. It is empty if the plan has no other changes.
	Outputs string
}

// outputsTitle is the heading of the outputs in the text of OpenTofu and Terraform.
const outputsTitle = "Changes to Outputs"

// FormatPlan returns the unit's plan as OpenTofu or Terraform renders it, without the legend. If that text is missing
// or redacted, it formats the plan summary instead.
func FormatPlan(u *view.Unit) PlanText {
	plan := splitOutputs(redactOutput(u, u.Text))
	if plan.Text = stripLegend(SanitizeText(plan.Text)); plan.Text == "" {
		summary := u.GetPlanSummary()
		plan.Text = formatPlanSummary(&tfplan.Summary{Resources: summary.Resources, Drift: summary.Drift}, u.IsRedacted())
		plan.Outputs = formatPlanSummary(&tfplan.Summary{Outputs: summary.Outputs}, u.IsRedacted())
		if plan.Text == "" {
			plan = PlanText{Text: plan.Outputs}
		}
	}
	if u.Operation != nil {
		plan.Text = redactOutput(u, u.Operation.Text) + "\n\n" + plan.Text
	}
	return PlanText{Text: strings.Trim(SanitizeText(plan.Text), "\n"), Outputs: strings.Trim(SanitizeText(plan.Outputs), "\n")}
}

// splitOutputs separates the indented lines below the outputs' heading from text, unless nothing precedes them. text
// must not be sanitized yet, since that could turn a carriage return in a value into a line that equals the heading.
func splitOutputs(text string) PlanText {
	before, after, found := strings.Cut(text, "\n"+outputsTitle+":\n")
	if !found || strings.TrimSpace(before) == "" {
		return PlanText{Text: text}
	}
	end := 0
	for line := range strings.Lines(after) {
		if line != "\n" && line[0] != ' ' {
			break
		}
		end += len(line)
	}
	return PlanText{Text: strings.TrimRight(before, "\n") + "\n\n" + after[end:], Outputs: after[:end]}
}

func stripLegend(text string) string {
	for _, tool := range []string{"OpenTofu", "Terraform"} {
		before, legend, hasStart := strings.Cut("\n"+text, "\n"+tool+" used the selected providers")
		_, after, hasEnd := strings.Cut(legend, "\n"+tool+" will perform the following actions:\n")
		if hasStart && hasEnd {
			return before + after
		}
	}
	return text
}

func formatPlanSummary(s *tfplan.Summary, redacted bool) string {
	symbols := map[tfplan.Action]string{
		tfplan.Add: "  +", tfplan.Change: "  ~", tfplan.Replace: "-/+", tfplan.Destroy: "  -",
		tfplan.Forget: "  .", tfplan.Invoke: "  >", tfplan.NoOp: "   ",
	}
	var b strings.Builder
	for _, resource := range flattenSummary(s) {
		fmt.Fprintf(&b, "%s %s (%s)\n", symbols[resource.Action], sanitizeLine(resource.Address), resource.Action)
		for _, a := range resource.Attributes {
			b.WriteString("      " + formatAttribute(a, redacted) + "\n")
		}
		if resource.OmittedCount > 0 {
			fmt.Fprintf(&b, "        # (%s)\n", formatCount(resource.OmittedCount, "more attribute"))
		}
	}
	return b.String()
}

func formatAttribute(a tfplan.Attribute, redacted bool) string {
	symbol, values := "~ ", a.Before.Text+" -> "+a.After.Text
	switch {
	case a.Before.Kind == tfplan.Absent:
		symbol, values = "+ ", a.After.Text
	case a.After.Kind == tfplan.Absent:
		symbol, values = "- ", a.Before.Text
	}
	line := symbol + a.Path
	if !redacted || a.Before.Public || a.After.Public {
		line += " = " + values
	}
	if a.ForcesReplacement {
		line += " # forces replacement"
	}
	return sanitizeLine(line)
}

// FormatDiff moves each line's change symbol to the first column, where syntax highlighters expect it, and replaces "~"
// with "!". A dash in heredoc content is not moved.
func FormatDiff(plan string) string {
	const symbolWidth = len("+ ")
	var b strings.Builder
	heredocColumn := -1 // The column of the attribute whose heredoc is open.
	for line := range strings.Lines(plan) {
		rest := strings.TrimLeft(line, " ")
		column := len(line) - len(rest)
		hasSymbol := len(rest) > 1 && strings.IndexByte("+-~", rest[0]) >= 0 && (rest[1] == ' ' || rest[1] == '\n')

		switch {
		case heredocColumn >= 0 && column <= heredocColumn && strings.HasPrefix(rest, "EOT"):
			heredocColumn = -1
		case heredocColumn >= 0:
			hasSymbol = hasSymbol && column == heredocColumn+symbolWidth
		case strings.HasSuffix(strings.TrimSuffix(strings.TrimSpace(rest), " # forces replacement"), "<<-EOT"):
			if heredocColumn = column; hasSymbol {
				heredocColumn += symbolWidth
			}
		}

		switch {
		case hasSymbol:
			b.WriteString(strings.Replace(rest[:1], "~", "!", 1) + line[:column] + rest[1:])
		case strings.HasPrefix(line, "+/-"):
			b.WriteString("- " + line) // A replacement must not be highlighted as an addition.
		default:
			b.WriteString(line)
		}
	}
	return b.String()
}
