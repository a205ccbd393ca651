package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/render"
	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

// dnsRoot is a root module without Terragrunt.
const dnsRoot = "infra/dns"

// runOnAllForges runs test on each forge, in a repository without units.
func runOnAllForges(t *testing.T, test func(*testing.T, *testenv.Env)) {
	t.Helper()
	for name, start := range map[string]func(*testing.T) forgetest.Forge{
		"github": func(t *testing.T) forgetest.Forge {
			t.Helper()
			return testenv.StartGitHub(t, fakegithub.Options{App: true})
		},
		"gitlab": func(t *testing.T) forgetest.Forge { t.Helper(); return testenv.StartGitLab(t, fakegitlab.Options{}) },
		"gitea":  func(t *testing.T) forgetest.Forge { t.Helper(); return testenv.GetGitea(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, testenv.New(t, testenv.Options{Forge: start(t), Omit: []string{"live"}}))
		})
	}
}

func TestForges_OneServerServesAllThree(t *testing.T) {
	t.Parallel()
	github := testenv.StartGitHub(t, fakegithub.Options{MaxPageSize: 2})
	gitlab := testenv.StartGitLab(t, fakegitlab.Options{SubPath: "/code", MaxPageSize: 2})
	giteaEnv := testenv.New(t, testenv.Options{Omit: []string{"live"}, Env: slices.Concat(github.Env(), gitlab.Env())})
	// The fakes assign the same IDs to their first repositories and pull requests.
	envs := []*testenv.Env{giteaEnv, giteaEnv.AddRepo(github, "live"), giteaEnv.AddRepo(gitlab, "platform/aws/live")}

	var prs []*testenv.PullRequest
	for _, env := range envs {
		prs = append(prs, env.OpenPullRequest(env.SelectFiles("live")))
	}
	for i, pr := range prs {
		env := envs[i]
		assert.Contains(t, pr.WaitForPlanSuccess(), "db-small.env1.internal")
		assert.Contains(t, pr.RunCommand("terrace apply"), "Not applied")
		require.Empty(t, env.Backend.Writes())

		pr.Approve()
		pr.Apply()
		assert.Equal(t, []string{network, database}, env.ListWrittenUnits(0))
		assert.Equal(t, env.GetOutput(network, "id"), env.GetOutput(database, "network_id"))
	}
}

func TestForges_PullRequestLifecycle(t *testing.T) {
	t.Parallel()
	runOnAllForges(t, func(t *testing.T, env *testenv.Env) {
		t.Helper()
		ctx := t.Context()
		_, err := env.Forge.PushCommit(ctx, env.Repo, forgetest.Change{Branch: "release", Files: forgetest.Files{"NOTES.md": "Soon.\n"}})
		require.NoError(t, err)

		pr := env.OpenPullRequestWith(forgetest.Change{Files: env.NewRootModule(dnsRoot, dnsRoot, "first")}, forgetest.PullRequestSpec{Author: forgetest.Renovate, Draft: true})
		assert.Contains(t, pr.WaitForPlanSuccess(), "The plans of a draft cannot be applied")
		assert.Contains(t, pr.RunCommand("terrace apply"), "draft")

		require.NoError(t, env.Forge.SetBaseBranch(ctx, pr.PullRequest, "release"))
		require.NoError(t, env.Forge.MarkReady(ctx, pr.PullRequest))
		pr.WaitForComment("applies are not enabled for `release`")
		pr.Approve()
		assert.Contains(t, pr.RunCommand("terrace apply"), "Not applied")

		require.NoError(t, env.Forge.SetBaseBranch(ctx, pr.PullRequest, forgetest.DefaultBranch))
		pr.WaitForComment("into `main`", "Plan for")
		assert.Contains(t, pr.RunCommand("terrace apply"), "Not applied", "the approval was for another base branch")

		pr.PushChange(forgetest.Change{Force: true, Files: env.NewRootModule(dnsRoot, dnsRoot, "second")})
		assert.Contains(t, pr.WaitForPlanSuccess(), `"second"`)

		pr.Close()
		pr.WaitForComment("Closed")
		env.Repo, err = env.Forge.RenameRepo(ctx, env.Repo, forgetest.GenerateName("renamed"))
		require.NoError(t, err)
		pr.Repo = env.Repo
		require.NoError(t, env.Forge.ReopenPullRequest(ctx, pr.PullRequest))
		pr.WaitForComment("Plan for", `"second"`)
		pr.WaitForPlanSuccess()

		assertEditsAndBotCommandsIgnored(t, env, pr)
		assertDeletedCommentRecreated(t, env, pr)
		require.Empty(t, env.Backend.Writes())

		require.NoError(t, env.Forge.SubmitApproval(ctx, pr.PullRequest, forgetest.SecondReviewer))
		pr.Apply()
		assert.Equal(t, "second", env.GetOutput(dnsRoot, "value"))
	})
}

func assertEditsAndBotCommandsIgnored(t *testing.T, env *testenv.Env, pr *testenv.PullRequest) {
	t.Helper()
	listReactions := func(id vcs.CommentID) []forgetest.User {
		users, err := env.Forge.ListReactions(t.Context(), pr.PullRequest, id)
		require.NoError(t, err)
		return users
	}
	editedID := pr.PostComment(forgetest.Author, "Looks fine.")
	require.NoError(t, env.Forge.EditComment(t.Context(), pr.PullRequest, editedID, "terrace unlock"))
	botCommentID := pr.PostComment(forgetest.Bot, "terrace unlock")
	replyCount := len(pr.ListReplies())

	// Commands are handled in order, so this reply follows any reply to the comments above.
	commandID := pr.PostComment(forgetest.Reader, "terrace cancel")
	assert.Contains(t, pr.WaitForReply(replyCount), "need write access")
	assert.Equal(t, []forgetest.User{forgetest.Bot}, listReactions(commandID))
	assert.Empty(t, listReactions(editedID))
	assert.Empty(t, listReactions(botCommentID))
}

func assertDeletedCommentRecreated(t *testing.T, env *testenv.Env, pr *testenv.PullRequest) {
	t.Helper()
	// Anyone can paste the marker, and the bot must not edit such a comment.
	pastedBody := render.CommentMarker + "\nMine."
	pr.PostComment(forgetest.Author, pastedBody)
	comments, err := env.Forge.ListComments(t.Context(), pr.PullRequest)
	require.NoError(t, err)
	require.Equal(t, forgetest.Bot, comments[0].Author)
	require.NoError(t, env.Forge.DeleteComment(t.Context(), pr.PullRequest, comments[0].ID))
	require.Empty(t, pr.GetComment())

	pr.RunCommand("terrace plan")
	assert.Contains(t, pr.WaitForPlanSuccess(), "Plan for")
	comments, err = env.Forge.ListComments(t.Context(), pr.PullRequest)
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(comments, func(comment forgetest.Comment) bool { return comment.Body == pastedBody }))
}

func TestFork_RunsOnlyAuthorizedCommit(t *testing.T) {
	t.Parallel()
	runOnAllForges(t, func(t *testing.T, env *testenv.Env) {
		t.Helper()
		fork, err := env.Forge.ForkRepo(t.Context(), env.Repo)
		require.NoError(t, err)
		pr := env.OpenPullRequestWith(forgetest.Change{Files: env.NewRootModule(dnsRoot, dnsRoot, "read")}, forgetest.PullRequestSpec{Fork: fork})
		// The full hash is required, because a commit with the same prefix is cheap to generate.
		formatPlanCommand := func() string { return fmt.Sprint("terrace plan --commit ", pr.Head) }
		firstCommand := formatPlanCommand()
		pr.WaitForComment(firstCommand)
		assert.Contains(t, pr.RunCommand("terrace plan"), firstCommand)
		assert.Contains(t, pr.RunCommandAs(forgetest.Reader, firstCommand), "need write access")

		pr.Push(env.NewRootModule(dnsRoot, dnsRoot, "swapped"))
		assert.Contains(t, pr.RunCommand(firstCommand), "The head is now")
		assert.NotContains(t, env.Server.ReadLog(), "run started")

		pr.RunCommand(formatPlanCommand())
		assert.Contains(t, pr.WaitForPlanSuccess(), `"swapped"`)
		pr.Approve()
		pr.Apply()
		assert.Equal(t, "swapped", env.GetOutput(dnsRoot, "value"))

		pr.Push(env.NewRootModule(dnsRoot, dnsRoot, "later"))
		assert.NotContains(t, pr.WaitForComment(formatPlanCommand()), `"later"`)
		assert.Contains(t, pr.RunCommand("terrace apply"), "comes from a fork")
	})
}
