package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

func TestStatuses_SupersededHeadFailsWithoutDelayingNewHead(t *testing.T) {
	t.Parallel()
	env := newFaultEnv(t, testenv.Options{})
	pr := env.OpenPullRequest(newGatedUnits("a"))
	pr.WaitForPlanSuccess()
	plannedVersion := *pr

	release := env.blockRuns("plan-b")
	pushAndWaitForPending := func(files forgetest.Files) {
		pr.Push(files)
		env.WaitUntil("the plan status", func() (bool, string) {
			plan, _ := pr.GetStatuses()
			return plan.State == vcs.Pending, fmt.Sprint(plan)
		})
	}
	pushAndWaitForPending(newGatedUnits("b"))
	unplannedVersion := *pr
	pushAndWaitForPending(forgetest.Files{"README.md": "Words.\n"})
	unplannedVersion.WaitForPlanStatus(vcs.Failure)
	_, apply := plannedVersion.GetStatuses()
	assert.Equal(t, vcs.Pending, apply.State, "the new head's plans go first")

	release()
	pr.WaitForPlanSuccess()
	for _, oldVersion := range []testenv.PullRequest{plannedVersion, unplannedVersion} {
		assert.Equal(t, "Not applied: superseded by "+pr.Head.Short(), oldVersion.WaitForApplyStatus(vcs.Failure).Description)
	}
	plannedVersion.WaitForPlanSuccess()
	pr.WaitForApplyStatus(vcs.Pending)
}
