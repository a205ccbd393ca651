package conformance

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/giteatest"
	"terrace/vcs"
)

// pushAs pushes change with a new file, waits for the forge to process it, and returns the push that it should record.
func (f *fixture) pushAs(pusher forgetest.User, change forgetest.Change) vcs.Push {
	f.t.Helper()
	change.Pusher, change.Files = pusher, forgetest.Files{forgetest.GenerateName("file"): "text\n"}
	head := must(f.server.PushCommit(f.ctx, f.repo, change))(f.t)
	f.waitForEvent("the push", func(e vcs.Event) bool { return e.Kind == vcs.BranchPushed && e.Branch == change.Branch })
	return vcs.Push{Pusher: f.server.Account(pusher), Head: head}
}

func (f *fixture) waitForPushes(pr vcs.PullRequest, expected ...vcs.Push) {
	f.t.Helper()
	require.EventuallyWithT(f.t, func(t *assert.CollectT) {
		actual, err := f.forge.GetHistory(f.ctx, pr)
		require.NoError(t, err)
		assert.Equal(t, expected, actual.Pushes)
	}, 20*time.Second, 10*pollInterval)
}

func TestGetHistory_ReportsPushersAndAuthors(t *testing.T) {
	t.Parallel()
	runOnAllForges(t, func(t *testing.T, f *fixture) {
		t.Helper()
		const branch = "feature/db"
		beforeOpening := f.pushAs(forgetest.Reviewer, forgetest.Change{Branch: branch})
		unlinked := f.pushAs(forgetest.Author, forgetest.Change{Branch: branch, Author: "no-account"})
		prRef, err := f.server.OpenPullRequest(f.ctx, f.repo, forgetest.PullRequestSpec{Branch: branch})
		f.waitForChange(prRef, err)
		f.pushAs(forgetest.Reviewer, forgetest.Change{Branch: "release"})
		forged := f.pushAs(forgetest.SecondReviewer, forgetest.Change{Branch: branch, Author: forgetest.Reviewer})
		pr := f.waitForChange(prRef, nil)
		f.waitForPushes(pr, beforeOpening, unlinked, forged)
		assert.ElementsMatch(t, []vcs.AuthoredCommit{
			{Author: f.server.Account(forgetest.Author), Commit: beforeOpening.Head},
			{Commit: unlinked.Head},
			{Author: f.server.Account(forgetest.Reviewer), Commit: forged.Head},
		}, must(f.forge.GetHistory(f.ctx, pr))(t).Commits)

		rewrite := f.pushAs(forgetest.Author, forgetest.Change{Branch: branch, Force: true})
		f.waitForChange(prRef, nil)
		f.waitForChange(prRef, f.server.SetBaseBranch(f.ctx, prRef, "release"))
		head, err := f.server.UpdateBranchAs(f.ctx, prRef, forgetest.Reviewer)
		update := vcs.Push{Pusher: f.server.Account(forgetest.Reviewer), Head: head}
		f.waitForPushes(f.waitForChange(prRef, err), beforeOpening, unlinked, forged, rewrite, update)

		_, forkPR := f.openPullRequest(forgetest.PullRequestSpec{Branch: "idea", Fork: must(f.server.ForkRepo(f.ctx, f.repo))(t)})
		f.waitForPushes(forkPR, vcs.Push{Pusher: f.server.Account(forgetest.Reader), Head: forkPR.Head})
	})
}

func TestGitea_HistoryIncludesUserWithPrivateActivity(t *testing.T) {
	t.Parallel()
	f := newFixture(t, startGitea)
	server := f.server.(*giteatest.Server)
	prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
	require.NoError(t, server.CallAPI(f.ctx, forgetest.Renovate, http.MethodPatch, "/user/settings", giteatest.Object{"hide_activity": true}, nil))
	hidden := f.pushAs(forgetest.Renovate, forgetest.Change{Branch: "a"})
	f.waitForPushes(f.waitForChange(prRef, nil), vcs.Push{Pusher: pr.Author, Head: pr.Head}, hidden)
}

// GitLab records no event per branch for a push to more than three branches.
func TestGitLab_HistoryIncludesPushWithoutEvent(t *testing.T) {
	t.Parallel()
	f, server := newGitLabFixture(t, fakegitlab.Options{})
	prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
	bulkPush := f.pushAs(forgetest.Reviewer, forgetest.Change{Branch: "a"})
	require.NoError(t, server.WithRepo(f.repo, func(repo *fakeforge.Repo) error {
		repo.Pushes = nil
		return nil
	}))
	must(server.CreateComment(f.ctx, prRef, forgetest.Author, "added 1 commit\n\n[Compare](/diffs?diff_id=1)"))(t)
	f.waitForPushes(f.waitForChange(prRef, nil), vcs.Push{Pusher: pr.Author, Head: pr.Head}, bulkPush)
}

func TestGetComment_ReportsCurrentState(t *testing.T) {
	t.Parallel()
	runOnAllForges(t, func(t *testing.T, f *fixture) {
		t.Helper()
		prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
		_, otherPR := f.openPullRequest(forgetest.PullRequestSpec{Branch: "b"})
		start := time.Now()
		id := must(f.server.CreateComment(f.ctx, prRef, forgetest.Reviewer, "terrace plan"))(t)
		getComment := func() vcs.PostedComment { return must(f.forge.GetComment(f.ctx, pr, id))(t) }
		require.Eventually(t, func() bool { return getComment().MinAge > 0 }, timeout, 10*pollInterval)
		require.NoError(t, f.forge.AddReaction(f.ctx, pr, id))
		actual := getComment()
		assert.Equal(t, vcs.Comment{ID: id, Author: f.server.Account(forgetest.Reviewer), Body: "terrace plan"}, actual.Comment)
		assert.LessOrEqual(t, actual.MinAge, time.Since(start))
		assert.False(t, actual.IsEdited, "a reaction is not an edit")

		require.NoError(t, f.server.EditComment(f.ctx, prRef, id, "terrace apply"))
		actual = getComment()
		assert.Equal(t, "terrace apply", actual.Body)
		assert.True(t, actual.IsEdited)

		_, err := f.forge.GetComment(f.ctx, otherPR, id)
		require.ErrorIs(t, err, vcs.ErrNotFound, "the comment is on another pull request")
		require.NoError(t, f.server.DeleteComment(f.ctx, prRef, id))
		// On Gitea the preceding ID belongs to a timeline event or to another test's repository.
		for _, missingID := range []vcs.CommentID{id, id - 1} {
			_, err = f.forge.GetComment(f.ctx, pr, missingID)
			require.ErrorIs(t, err, vcs.ErrNotFound)
		}
	})
}

func TestListReviews_MarksApprovalsOfBots(t *testing.T) {
	t.Parallel()
	runOnAllForges(t, func(t *testing.T, f *fixture) {
		t.Helper()
		prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
		expected, actual := map[vcs.User]bool{}, map[vcs.User]bool{}
		// Gitea does not distinguish an automated account from a person's.
		for user, isBot := range map[forgetest.User]bool{
			forgetest.Reviewer: false, forgetest.Bot: true, forgetest.Renovate: f.server.Kind() != vcs.Gitea,
		} {
			require.NoError(t, f.server.SubmitApproval(f.ctx, prRef, user))
			expected[f.server.Account(user)] = isBot
		}
		for _, review := range must(f.forge.ListReviews(f.ctx, pr))(t) {
			actual[review.User] = review.IsBot
		}
		assert.Equal(t, expected, actual)
	})
}

func TestGitLab_ChangeRequestOutlivesReviewerState(t *testing.T) {
	t.Parallel()
	for _, isLegacy := range []bool{false, true} {
		f, server := newGitLabFixture(t, fakegitlab.Options{LegacyAPI: isLegacy, MaxPageSize: 2})
		prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
		assertStates := func(stepErr error, expected ...vcs.ReviewState) {
			t.Helper()
			require.NoError(t, stepErr)
			var actual []vcs.ReviewState
			for _, review := range must(f.forge.ListReviews(f.ctx, pr))(t) {
				actual = append(actual, review.State)
			}
			assert.Equal(t, expected, actual)
		}
		const reviewer = forgetest.Reviewer
		assertStates(server.RequestChanges(f.ctx, prRef, reviewer), vcs.ChangesRequested)
		assertStates(server.RequestReviewAgain(prRef, reviewer), vcs.ChangesRequested)
		assertStates(server.SubmitPlainReview(prRef, reviewer), vcs.ChangesRequested)
		assertStates(server.RemoveReviewer(prRef, reviewer, forgetest.Author), vcs.ChangesRequested)
		_, err := server.CreateComment(f.ctx, prRef, reviewer, "approved this merge request")
		assertStates(err, vcs.ChangesRequested)
		assertStates(server.RemoveReviewer(prRef, reviewer, forgetest.SecondReviewer))

		assertStates(server.RequestChanges(f.ctx, prRef, reviewer), vcs.ChangesRequested)
		server.DeferNotes(!isLegacy)
		assertStates(server.SubmitApproval(f.ctx, prRef, reviewer), vcs.Approved)
		server.DeferNotes(false)
		assertStates(server.DismissReview(f.ctx, prRef, reviewer))
	}
}
