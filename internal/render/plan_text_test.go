package render_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/view"
)

func TestFormatPlan_SeparatesOutputs(t *testing.T) {
	t.Parallel()
	const resources, heading, outputs = "  + resource \"t\" \"a\" {}\n\nPlan: 1 to add.", "Changes to Outputs:\n", "  + a = <<-EOT\n\n    EOT"
	for text, expected := range map[string]render.PlanText{
		resources:                                {Text: resources},
		heading + outputs:                        {Text: heading + outputs},
		resources + "\n\n" + heading + outputs:   {Text: resources, Outputs: outputs},
		"  a\rChanges to Outputs:\n" + resources: {Text: "  a\n" + heading + resources},
		resources + "\n\n" + heading + outputs + "\n\nWarning: Deprecated\n  on main.tf": {
			Text: resources + "\n\nWarning: Deprecated\n  on main.tf", Outputs: outputs,
		},
	} {
		assert.Equal(t, expected, render.FormatPlan(&view.Unit{Text: text}), text)
	}

	summary := tfplan.Summary{
		Resources: []tfplan.Resource{{Address: "t.a", Action: tfplan.Add}}, Outputs: []tfplan.OutputChange{{Name: "id", Action: tfplan.Add}},
	}
	assert.Equal(t, render.PlanText{Text: "  + t.a (add)", Outputs: "  + output.id (add)"}, render.FormatPlan(&view.Unit{Summary: &summary}))
	summary.Resources = nil
	assert.Equal(t, render.PlanText{Text: "  + output.id (add)"}, render.FormatPlan(&view.Unit{Summary: &summary}))
}

func TestFormatComment_OmitsOutputsBeforeResources(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("  + resource\n", 400) + "Plan: 400 to add.\n\nChanges to Outputs:\n" + strings.Repeat("  + output = []\n", 400)
	comment := render.FormatComment(newRollout(view.Unit{ID: "vpc", State: rollout.Planned, Text: text}), 8000)
	assert.Contains(t, comment, "Plan: 400 to add.\n```\n\n*Outputs omitted.*")
}
