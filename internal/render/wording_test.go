package render_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
)

func TestFormatComment_CountsAndNamesInvokedActions(t *testing.T) {
	t.Parallel()
	r := newRolloutInStates(rollout.Planned)
	r.Units[0].Summary = &tfplan.Summary{
		Counts:    tfplan.Counts{Invoke: 1},
		Resources: []tfplan.Resource{{Address: "action.aws_lambda_invoke.migrate", Action: tfplan.Invoke}},
	}
	comment := render.FormatComment(r, 0)
	assert.Contains(t, comment, "### Plan for `live/u0`: 1 to invoke\n")
	assert.Contains(t, comment, "**invokes** `action.aws_lambda_invoke.migrate`")
}

func TestFormatReason_OmitsUnitPath(t *testing.T) {
	t.Parallel()
	r := newRolloutInStates(rollout.Planned, rollout.Planned)
	r.Units[0].Reasons = []string{"live/u0 is new"}
	r.Units[1].Reasons = []string{"live/u1 is no longer excluded"}
	rows := render.BuildOverview(r).Rows
	assert.Equal(t, "new", rows[0].Reason.String())
	assert.Equal(t, "no longer excluded", rows[1].Reason.String())
}

func TestSummarizeDrift_ShowsProgressWhileRunning(t *testing.T) {
	t.Parallel()
	r := newRolloutInStates(rollout.NoChanges, rollout.Queued)
	r.Mode = pullrequest.ModeDrift
	summary := render.Summarize(r)
	assert.Equal(t, "Checking: 1 of 2 units done", summary.Headline.String())
}
