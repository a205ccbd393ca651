package conformance

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

func newGitHubFixture(t *testing.T, options fakegithub.Options) (*fixture, *fakegithub.Server) {
	t.Helper()
	options.App = true
	f := newFixture(t, newGitHubFactory(options))
	return f, f.server.(*fakegithub.Server)
}

func TestGitHub_AppTokens(t *testing.T) {
	t.Parallel()
	f, server := newGitHubFixture(t, fakegithub.Options{})
	_, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "bump", Author: forgetest.Renovate})
	assert.Equal(t, vcs.NoAccess, must(f.forge.GetAccess(f.ctx, pr.Repo, pr.Author))(t), "an App has no permission of its own")

	login := must(f.forge.GetModuleLogin(f.ctx, pr.Repo))(t)
	assert.Equal(t, map[string]string{"contents": "read", "metadata": "read"}, server.GetTokenPermissions(login.Token))
	assert.Equal(t, login, must(f.forge.GetModuleLogin(f.ctx, pr.Repo))(t))
	assert.Equal(t, 2, server.CountCalls("access_tokens"))

	server.RevokeTokens()
	id := must(f.forge.CreateComment(f.ctx, pr, marker))(t)
	assert.Equal(t, id, must(f.forge.FindComment(f.ctx, pr, marker))(t))
	assert.NotEqual(t, login, must(f.forge.GetModuleLogin(f.ctx, pr.Repo))(t))

	pr.Repo.Installation++
	must(f.server.RenameRepo(f.ctx, f.repo, "renamed"))(t)
	require.NoError(t, f.forge.EditComment(f.ctx, pr, id, "After a new installation and a new name"))
}

func TestGitHub_SendsNoRequestsDuringRateLimit(t *testing.T) {
	t.Parallel()
	f, server := newGitHubFixture(t, fakegithub.Options{})
	_, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
	server.InjectFault(fakeforge.Fault{Match: createCommentPattern, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3600"}}})
	for range 3 {
		_, err := f.forge.CreateComment(f.ctx, pr, marker)
		limitErr, ok := errors.AsType[*vcs.RateLimitError](err)
		require.True(t, ok, err)
		assert.Greater(t, limitErr.RetryAfter, 30*time.Minute)
	}
	assert.Equal(t, 1, server.CountWrites())
}

func TestGitHub_RetriesPullRequestNotYetVisible(t *testing.T) {
	t.Parallel()
	f, server := newGitHubFixture(t, fakegithub.Options{})
	server.InjectFault(fakeforge.Fault{Match: "/pulls/1$", Times: 2, Status: http.StatusNotFound})
	_, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
	assert.Equal(t, vcs.Open, pr.State)
}

func TestGitHub_MergeQueue(t *testing.T) {
	t.Parallel()
	f, _ := newGitHubFixture(t, fakegithub.Options{Rules: []fakeforge.Object{{"type": "merge_queue"}}})
	_, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
	require.NoError(t, f.forge.MergePullRequest(f.ctx, pr))
	event := f.waitForEvent("the merge group", func(e vcs.Event) bool { return e.Kind == vcs.MergeQueued })
	status := vcs.Status{Name: "terrace/apply", State: vcs.Success}
	require.NoError(t, f.forge.SetStatus(f.ctx, vcs.PullRequest{Repo: event.Repo}, event.Commit, status))
	assert.True(t, must(f.forge.IsMergeQueueCommit(f.ctx, event.Repo, event.Commit))(t))
	assert.False(t, must(f.forge.IsMergeQueueCommit(f.ctx, event.Repo, pr.Head))(t))
	assert.NotEqual(t, pr.Head, event.Commit)
	assert.Equal(t, status, must(f.server.GetStatuses(f.ctx, f.repo, event.Commit))(t)[status.Name])
}

func TestGitHub_RulesetsAndCheckRuns(t *testing.T) {
	t.Parallel()
	f, server := newGitHubFixture(t, fakegithub.Options{MaxPageSize: 2, Rules: []fakeforge.Object{
		{"type": "required_linear_history"},
		{"type": "pull_request", "parameters": fakeforge.Object{"required_approving_review_count": 1}},
		{"type": "required_status_checks", "parameters": fakeforge.Object{"required_status_checks": []fakeforge.Object{{"context": "Lint"}}}},
	}})
	ownStatuses := []string{"terrace/apply"}
	require.NoError(t, server.ProtectBranch(f.ctx, f.repo, forgetest.Protection{Statuses: ownStatuses}))
	prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
	require.NoError(t, server.FinishCheckRun(prRef, "optional", "failure"))
	require.NoError(t, server.FinishCheckRun(prRef, "lint", "failure"))
	assert.Equal(t, []string{"it lacks a required approval", `the required check "Lint" has not passed`},
		must(f.forge.ListMergeBlockers(f.ctx, pr, ownStatuses))(t))

	require.NoError(t, server.SubmitApproval(f.ctx, prRef, forgetest.Reviewer))
	require.NoError(t, server.FinishCheckRun(prRef, "lint", "skipped"))
	assert.Empty(t, must(f.forge.ListMergeBlockers(f.ctx, pr, ownStatuses))(t))

	require.NoError(t, f.forge.SetStatus(f.ctx, pr, pr.Head, vcs.Status{Name: ownStatuses[0], State: vcs.Success}))
	require.NoError(t, f.forge.MergePullRequest(f.ctx, pr), "a linear history must not use a merge commit")
}

func TestGitHub_ReportsMissingAppPermissions(t *testing.T) {
	t.Parallel()
	f, _ := newGitHubFixture(t, fakegithub.Options{Permissions: map[string]string{
		"checks": "read", "contents": "write", "issues": "write", "members": "read", "metadata": "read", "pull_requests": "write", "statuses": "read",
	}})
	findings := must(f.forge.CheckCredentials(f.ctx))(t)
	require.Len(t, findings, 2)
	assert.Equal(t, "An installation lacks permission merge_queues: read, permission statuses: write, event merge_group.", findings[1].Text)
	assert.Contains(t, findings[1].Fix, "/settings/installations/77")

	_, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
	require.ErrorIs(t, f.forge.SetStatus(f.ctx, pr, pr.Head, vcs.Status{Name: "terrace/plan", State: vcs.Success}), vcs.ErrForbidden)
}
