//go:build long

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

func TestAppliedUnit_ReplannedWhenUpstreamChanges(t *testing.T) {
	t.Parallel()
	upstream := inlineUnit{name: "up", inputs: `in = "first"`, module: passthroughModule}
	dependent := newPassthroughUnit("down", "up", "out")
	env := testenv.New(t, testenv.Options{Files: renderUnits(upstream)})
	env.ApplyDirectly(nil, getUnitPath("up"))
	dependentPR := env.OpenPullRequest(renderUnits(dependent))
	dependentPR.WaitForPlanSuccess()
	dependentPR.Approve()
	dependentPR.Apply()

	// Another pull request applies the upstream, and has not merged yet.
	upstreamPR := env.OpenPullRequest(renderUnits(upstream.withInputs(`in = "second"`)))
	upstreamPR.WaitForPlanSuccess()
	upstreamPR.Approve()
	upstreamPR.Apply()
	dependentPR.WaitForComment(`"first" -> "second"`)
	dependentPR.WaitForApplyStatus(vcs.Pending)
	assert.Contains(t, dependentPR.RunCommand("terrace apply"), "Not applied", "the approval predates the new plan")
	upstreamPR.Merge()
	dependentPR.Approve()
	dependentPR.Apply()
	assert.Equal(t, "second", env.GetOutput(getUnitPath("down"), "out"))

	// The upstream is applied without Terrace, and pushed to the base branch.
	edits := renderUnits(upstream.withInputs(`in = "third"`))
	env.ApplyDirectly(edits, getUnitPath("up"))
	env.PushMain(edits)
	dependentPR.WaitForComment(`"second" -> "third"`)
	dependentPR.WaitForApplyStatus(vcs.Pending)
}
