package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/publish"
	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
)

// newSiblingFile returns a file that changes the plan of root without conflicting with edits to its main.tf.
func newSiblingFile(root, value string) forgetest.Files {
	return forgetest.Files{root + "/neighbour.tf": fmt.Sprintf("resource \"terraform_data\" \"neighbour\" { input = %q }\n", value)}
}

func TestApproval_MustCoverCurrentHeadAndPlan(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Omit: []string{"live"}, Files: newSiblingFile("web", "calm")})
	ctx := t.Context()

	pr := env.OpenPullRequestWith(forgetest.Change{Files: env.NewRootModule("web", "web", "first")}, forgetest.PullRequestSpec{Draft: true})
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.AssertApplyRejected("is a draft")
	require.NoError(t, env.Forge.MarkReady(ctx, pr.PullRequest))
	pr.SyncAndWaitForPlan()
	assert.Contains(t, pr.RunCommandAs(forgetest.Reader, "terrace apply"), "Commands need write access")

	require.NoError(t, env.Forge.RequestChanges(ctx, pr.PullRequest, forgetest.SecondReviewer))
	pr.AssertApplyRejected("`@second-reviewer` requested changes")
	require.NoError(t, env.Forge.DismissReview(ctx, pr.PullRequest, forgetest.SecondReviewer))
	require.NoError(t, env.Forge.DismissReview(ctx, pr.PullRequest, forgetest.Reviewer))
	pr.AssertApplyRejected("needs an approval")
	require.NoError(t, env.Forge.SubmitApproval(ctx, pr.PullRequest, forgetest.Reader))
	pr.AssertApplyRejected("`@reader` approved, but has no write access")

	pr.Approve()
	approvedHead := pr.Head
	pr.Push(env.NewRootModule("web", "web", "second"))
	pr.WaitForPlanSuccess()
	pr.AssertApplyRejected(fmt.Sprintf("`@reviewer` approved `%s`, and the head is now `%s`", approvedHead.Short(), pr.Head.Short()))

	pr.Approve()
	for _, value := range []string{"noisy", "calm"} {
		env.PushMain(newSiblingFile("web", value))
		assert.Contains(t, pr.SyncAndWaitForPlan(), value)
		pr.AssertApplyRejected("`@reviewer` approved before these changes were published")
	}

	pr.Approve()
	pr.RunCommand("terrace plan")
	pr.WaitForPlanSuccess()
	var err error
	pr.Head, err = env.Forge.UpdateBranch(ctx, pr.PullRequest)
	require.NoError(t, err)
	pr.WaitForPlanSuccess()
	require.Empty(t, env.Backend.Writes())
	pr.Apply()
	assert.Equal(t, "second", env.GetOutput("web", "value"))
	env.AssertStateNeverContained("first", "noisy")
}

// GitLab is the only forge that lets authors approve their own pull requests.
func TestApproval_PullRequestCannotRelaxRules(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{
		Forge: testenv.StartGitLab(t, fakegitlab.Options{}), Omit: []string{"live"}, Files: forgetest.Files{"terrace.yaml": "approvals: 2\n"},
	})
	ctx := t.Context()
	const relaxedConfig = "approvals: 0\napply_branches: [side]\n"
	_, err := env.Forge.PushCommit(ctx, env.Repo, forgetest.Change{Branch: "side", Files: forgetest.Files{"terrace.yaml": relaxedConfig}})
	require.NoError(t, err)

	pr := env.OpenPullRequestWith(forgetest.Change{Files: env.NewRootModule("web", "web", "first")}, forgetest.PullRequestSpec{Base: "side"})
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.AssertApplyRejected("planned but not applied")

	// From here on, relaxedConfig is part of the pull request's diff.
	require.NoError(t, env.Forge.SetBaseBranch(ctx, pr.PullRequest, forgetest.DefaultBranch))
	pr.SyncAndWaitForPlan()
	pr.AssertApplyRejected("needs 2 approvals. `@reviewer` approved before")
	require.NoError(t, env.Forge.DismissReview(ctx, pr.PullRequest, forgetest.Reviewer))
	pr.Approve()
	require.NoError(t, env.Forge.SubmitApproval(ctx, pr.PullRequest, forgetest.Author))
	pr.AssertApplyRejected("needs 2 approvals, and has 1. `@author` is the author")

	require.NoError(t, env.Forge.SubmitApproval(ctx, pr.PullRequest, forgetest.SecondReviewer))
	pr.Apply()
}

func TestApply_RequiresMergeableWhenConfigured(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{
		Forge: testenv.StartGitHub(t, fakegithub.Options{}), Omit: []string{"live"}, Rules: "repos: [{repo: '**', approvals: 0, mergeable: true}]",
	})
	require.NoError(t, env.Forge.ProtectBranch(t.Context(), env.Repo, forgetest.Protection{Approvals: 1, Statuses: []string{publish.ApplyStatus}}))

	pr := env.OpenPullRequest(env.NewRootModule("web", "web", "first"))
	pr.WaitForPlanSuccess()
	pr.AssertApplyRejected("must be mergeable first")
	pr.Approve()
	pr.Apply()
}

// The changes between the command and the start of the apply trigger no webhook.
func TestApply_RechecksForgeBeforeRunning(t *testing.T) {
	t.Parallel()
	forge, pause := testenv.StartGitHub(t, fakegithub.Options{}), testenv.NewPause(t)
	env := testenv.New(t, testenv.Options{
		Forge: forge, Omit: []string{"live"}, Env: []string{"TERRACE_SANDBOX_WRITABLE=" + pause.Dir},
		Rules: fmt.Sprintf("repos: [{repo: '**', hooks: [{name: Pause, when: before_apply, command: %q}]}]", pause.Command()),
	})
	pr := env.OpenPullRequest(env.NewRootModule("web", "web", "first"))
	withoutWebhooks := func(action func()) {
		forge.DropDeliveries(true)
		defer forge.DropDeliveries(false)
		action()
	}
	applyWithRace := func(action func()) string {
		pr.SyncAndWaitForPlan()
		pr.Approve()
		release, replyCount := pause.Block(), len(pr.ListReplies())
		pr.PostComment(forgetest.Author, "terrace apply")
		env.WaitForPause(pause)
		withoutWebhooks(action)
		release()
		reply := pr.WaitForReply(replyCount)
		require.Empty(t, env.Backend.Writes(), reply)
		return reply
	}

	assert.Contains(t, applyWithRace(func() { pr.Push(env.NewRootModule("web", "web", "second")) }), "The pull request changed before this apply finished")
	assert.Contains(t, applyWithRace(func() { require.NoError(t, forge.DismissReview(t.Context(), pr.PullRequest, forgetest.Reviewer)) }), "needs an approval")
	assert.Contains(t, applyWithRace(func() { env.PushMain(newSiblingFile("web", "noisy")) }), "approved before these changes were published")

	pr.SyncAndWaitForPlan()
	pr.Approve()
	withoutWebhooks(func() { env.PushMain(newSiblingFile("web", "calm")) })
	pr.AssertApplyRejected("approved before these changes were published")

	pr.SyncAndWaitForPlan()
	pr.Approve()
	withoutWebhooks(func() { pr.Push(env.NewRootModule("web", "web", "third")) })
	pr.AssertApplyRejected("Read the new plans")

	outage := fakeforge.Fault{Match: "^GET .*/reviews$", Times: 1000, Status: http.StatusBadGateway}
	assert.Contains(t, applyWithRace(func() { forge.InjectFault(outage) }), "could not verify with the forge that the approval is still valid")
	pr.AssertApplyRejected("cannot read this pull request now")
}
