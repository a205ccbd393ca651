package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/internal/view"
)

func TestFormatComment_TwentyIdenticalPlansFitIn8kB(t *testing.T) {
	t.Parallel()
	r := newModuleChange(t, 2, 10)
	comment := render.FormatComment(r, 0)
	assert.Less(t, len(comment), 8000)
	assert.Equal(t, 2, strings.Count(comment, "```diff"), "one plan and its outputs")
	for _, u := range r.Units {
		assert.Contains(t, comment, "`"+u.ID+"`")
	}
}

func TestGrouping_ShowsEveryDifference(t *testing.T) {
	t.Parallel()
	getAttribute := func(u *view.Unit) *tfplan.Attribute { return &u.Summary.Resources[0].Attributes[0] }
	newTruncatedValue := func(valueHash tfplan.ValueHash) tfplan.Value {
		return tfplan.Value{Kind: tfplan.Known, Text: `"aa…"`, Truncated: true, Hash: valueHash}
	}
	for name, test := range map[string]struct {
		mutate       func(u *view.Unit, suffix string)
		groupCount   int
		expectedText string
	}{
		"new value": {func(u *view.Unit, suffix string) { getAttribute(u).After.Text = "size" + suffix }, 1, "`size2`"},
		"old value": {func(u *view.Unit, suffix string) { getAttribute(u).Before.Text = "size" + suffix }, 1, "`size2`"},
		"output":    {func(u *view.Unit, suffix string) { u.Summary.Outputs[0].Attributes[0].After.Text = "out" + suffix }, 1, "`out2`"},
		"import id": {func(u *view.Unit, suffix string) { u.Summary.Resources[0].ImportID.Text = "i-" + suffix }, 1, "`i-2`"},
		"secret": {func(u *view.Unit, suffix string) {
			getAttribute(u).After = tfplan.Value{Kind: tfplan.Sensitive, Text: "(sensitive)", Hash: tfplan.ValueHash(suffix)}
		}, 1, "too long to show:** `terraform_data.app[0].input.cidr`"},
		"attribute": {func(u *view.Unit, suffix string) { getAttribute(u).Path += suffix }, 2, ""},
		"address":   {func(u *view.Unit, suffix string) { u.Summary.Resources[0].Address += suffix }, 2, ""},
		"differs after truncation": {func(u *view.Unit, suffix string) {
			getAttribute(u).After = newTruncatedValue(tfplan.ValueHash(suffix))
		}, 2, ""},
		"truncated without a hash": {func(u *view.Unit, _ string) { getAttribute(u).After = newTruncatedValue("") }, 2, ""},
		"omitted attributes":       {func(u *view.Unit, suffix string) { u.Summary.Resources[0].Hash = tfplan.ValueHash(suffix) }, 2, ""},
		"data source": {func(u *view.Unit, suffix string) {
			u.Text += "  # data.a.b" + suffix + " will be read during apply\n"
		}, 2, ""},
		"flags":               {func(u *view.Unit, suffix string) { u.PlanOptions.Flags = []string{"-var=a=" + suffix} }, 2, ""},
		"text and no summary": {func(u *view.Unit, _ string) { u.Summary = nil }, 2, ""},
	} {
		r := newRollout(newAppUnit(t, "env1", 1), newPlannedUnit(t, "live/env1/app2", "app", "60fada4a", "2"))
		test.mutate(&r.Units[0], "1")
		test.mutate(&r.Units[1], "2")
		assert.Len(t, render.BuildOverview(r).Plans, test.groupCount, name)
		assert.Contains(t, render.FormatComment(r, 0), test.expectedText, name)
	}
}

func TestRedactedUnit_ShowsNoValues(t *testing.T) {
	t.Parallel()
	r := newModuleChange(t, 1, 2)
	for i := range r.Units {
		u := &r.Units[i]
		u.Redacted, u.Failure = true, &pullrequest.Failure{Summary: "Failed", Detail: "10.1.0.0"}
		u.Hooks = []pullrequest.Hook{{Name: "a", Output: "10.1.0.0"}, {Name: "b", Output: "10.1.0.0"}}
	}
	for _, text := range []string{render.FormatComment(r, 0), render.FormatTerminal(r)} {
		assert.Contains(t, text, "input.cidr")
		assert.NotContains(t, text, "10.1.0.0")
		assert.NotContains(t, text, "env1-app")
	}
}

func TestBuildRows_GroupingPreservesApplyOrder(t *testing.T) {
	t.Parallel()
	r := newRolloutInStates(slices.Repeat([]rollout.UnitState{rollout.Planned}, 20)...)
	r.Units[10].Upstreams = []unit.ID{r.Units[9].ID}
	rows := render.BuildOverview(r).Rows
	require.Len(t, rows, 2)
	assert.Equal(t, r.Units[10].ID, rows[1].Units[0].ID)
}

func TestFormatComment_TruncationOrder(t *testing.T) {
	t.Parallel()
	r := newNetworkChange(t, 1, 3)
	r.Units[0].Hooks = []pullrequest.Hook{{Name: "cost", Output: strings.Repeat("twelve dollars\n", 20)}}
	r.Units[2].Policy.Denials = []string{"no tags"}
	truncationOrder := []string{"```mermaid", "twelve dollars", "```diff", "| Unit | Changes", "placeholder", "no tags", "**Replace**"}

	fullComment := render.FormatComment(r, 0)
	assert.Equal(t, fullComment, render.FormatComment(r, len(fullComment)+2))
	droppedCount := 0
	for limit := len(fullComment) - 1; limit > 0; limit -= 7 {
		comment := render.FormatComment(r, limit)
		require.LessOrEqual(t, len(comment), limit)
		for droppedCount < len(truncationOrder) && !strings.Contains(comment, truncationOrder[droppedCount]) {
			droppedCount++
		}
		for _, retainedText := range truncationOrder[droppedCount:] {
			require.Contains(t, comment, retainedText, "at %d bytes", limit)
		}
		if limit > 200 {
			require.Contains(t, comment, "**Truncated to fit the size limit.** [View the full rollout](https://terrace.example/r/7)")
		}
	}
	assert.Equal(t, len(truncationOrder), droppedCount)
}

func TestFormatComment_TruncatesLargestPlanFirst(t *testing.T) {
	t.Parallel()
	r := newNetworkChange(t, 1, 1)
	r.Units[0].Text = strings.Repeat("      + line = \"é\"\n", 20_000)
	comment := render.FormatComment(r, 65536)
	assert.InDelta(t, 65400, len(comment), 136)
	assert.Contains(t, comment, "```\n\n*Truncated.*")
	assert.Contains(t, comment, "allowed_cidr")
}

func TestFormatDiff_PreservesHeredocContent(t *testing.T) {
	t.Parallel()
	assert.Equal(t, `!   input  = <<-EOT
        - kept
-       - dropped
    EOT
-   next = 1
`, render.FormatDiff(`  ~ input  = <<-EOT
        - kept
      - - dropped
    EOT
  - next = 1
`))
}

func BenchmarkFormatComment(b *testing.B) {
	for _, envCount := range []int{5, 50, 500} {
		r := newNetworkChange(b, envCount, 18)
		b.Run(fmt.Sprintf("%d identical plans", len(r.Units)), func(b *testing.B) { benchmarkComment(b, r) })
		for i := range r.Units {
			r.Units[i].Summary.Resources[0].Address += fmt.Sprintf("_%d", i)
		}
		b.Run(fmt.Sprintf("%d distinct plans", len(r.Units)), func(b *testing.B) { benchmarkComment(b, r) })
	}
}

func benchmarkComment(b *testing.B, r view.Rollout) {
	b.Helper()
	b.ReportAllocs()
	for b.Loop() {
		render.FormatComment(r, 65536)
	}
}

func TestSummarize_BlockerEndsWithNextCommand(t *testing.T) {
	t.Parallel()
	for blocker, expected := range map[view.Blocker]string{
		{Text: "Ask for a new approval", IsInstruction: true}: "Ask for a new approval, then comment ",
		{Text: "Applies are frozen."}:                         "Applies are frozen. Then comment ",
	} {
		r := newRolloutInStates(rollout.Planned)
		r.Units[0].Change, r.Blockers = unit.Removed, []view.Blocker{blocker}
		assert.Regexp(t, "^"+expected+"`?terrace apply --destroy-removed", render.Summarize(r).NextStep.String())
	}
}
