//go:build long

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
)

func TestApproval_ExcludesContributorsOnGitea(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Omit: []string{"live"}})
	ctx := t.Context()
	pr := env.OpenPullRequest(env.NewRootModule("web", "web", "first"))
	pr.WaitForPlanSuccess()

	// The commit names the pull request's author as its own.
	pr.PushChange(forgetest.Change{Pusher: forgetest.Reviewer, Files: env.NewRootModule("web", "web", "second")})
	pr.WaitForPlanSuccess()
	pr.Approve()
	assert.Contains(t, pr.RunCommandAs(forgetest.Reviewer, "terrace apply"), "`@reviewer` contributed code to this pull request")

	pr.PushChange(forgetest.Change{Force: true, Files: env.NewRootModule("web", "web", "second")})
	env.PushMain(forgetest.Files{"README.md": "Words.\n"})
	var err error
	pr.Head, err = env.Forge.UpdateBranchAs(ctx, pr.PullRequest, forgetest.SecondReviewer)
	require.NoError(t, err)
	pr.WaitForPlanSuccess()
	pr.Approve()
	require.NoError(t, env.Forge.SubmitApproval(ctx, pr.PullRequest, forgetest.Bot))
	pr.AssertApplyRejected("`@reviewer` contributed code to this pull request, so their approval does not count. `@terrace` is a bot")

	require.NoError(t, env.Forge.SubmitApproval(ctx, pr.PullRequest, forgetest.SecondReviewer))
	pr.Apply()
	assert.Equal(t, "second", env.GetOutput("web", "value"))
}

// The approval is withdrawn, without a webhook, while the apply waits for the only worker.
func TestApply_RunsNoHookAfterApprovalIsWithdrawn(t *testing.T) {
	t.Parallel()
	forge, pause := testenv.StartGitHub(t, fakegithub.Options{}), testenv.NewPause(t)
	markerFile := filepath.Join(pause.Dir, "hook-ran")
	env := testenv.New(t, testenv.Options{
		Forge: forge, Omit: []string{"live"}, Env: []string{"TERRACE_SANDBOX_WRITABLE=" + pause.Dir, "TERRACE_PARALLELISM=1"},
		Rules: fmt.Sprintf("repos: [{repo: '**', hooks: [{name: Pause, when: before_plan, command: %q}, {name: Mark, when: before_apply, command: %q}]}]",
			pause.Command(), "touch "+markerFile),
	})
	pr := env.OpenPullRequest(env.NewRootModule("web", "web", "first"))
	pr.WaitForPlanSuccess()
	pr.Approve()

	release := pause.Block()
	env.OpenPullRequest(env.NewRootModule("dns", "dns", "first"))
	env.WaitForPause(pause)
	pr.PostComment(forgetest.Author, "terrace apply")
	env.WaitUntil("the apply to be queued", func() (bool, string) {
		return len(env.QueryColumn("SELECT unit FROM runs WHERE kind = 'apply'")) > 0, ""
	})
	forge.DropDeliveries(true)
	require.NoError(t, forge.DismissReview(t.Context(), pr.PullRequest, forgetest.Reviewer))
	forge.DropDeliveries(false)
	release()
	assert.Contains(t, pr.WaitForReply(0), "needs an approval")
	assert.NoFileExists(t, markerFile)

	pr.Approve()
	pr.Apply()
	assert.FileExists(t, markerFile)
}
