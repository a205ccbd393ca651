package conformance

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

func TestPullRequest_Lifecycle(t *testing.T) {
	t.Parallel()
	runOnAllForges(t, func(t *testing.T, f *fixture) {
		t.Helper()
		prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "vpc", Title: "Widen the VPC", Draft: true})
		assert.Equal(t, f.repo.Name, pr.Repo.Name)
		assert.Equal(t, forgetest.DefaultBranch, pr.Repo.DefaultBranch)
		assert.Equal(t, f.server.Account(forgetest.Author), pr.Author)
		assert.Equal(t, vcs.Open, pr.State)
		assert.Equal(t, forgetest.DefaultBranch, pr.BaseBranch)
		assert.Contains(t, pr.URL, f.server.URL()+"/"+f.repo.Name+"/")
		assert.True(t, pr.Draft)
		assert.False(t, pr.Fork)
		assert.Equal(t, pr.Head, f.fetchRef(pr.HeadRef))

		pr = f.waitForChange(prRef, f.server.MarkReady(f.ctx, prRef))
		assert.False(t, pr.Draft)
		assert.Equal(t, "Widen the VPC", pr.Title)

		forcePushedHead, err := f.server.PushCommit(f.ctx, f.repo, forgetest.Change{Branch: "vpc", Force: true, Files: forgetest.Files{"other.hcl": ""}})
		assert.Equal(t, forcePushedHead, f.waitForChange(prRef, err).Head)

		f.pushCommit(f.repo, "release")
		f.waitForEvent("the push", func(e vcs.Event) bool { return e.Kind == vcs.BranchPushed && e.Branch == "release" })
		assert.Equal(t, "release", f.waitForChange(prRef, f.server.SetBaseBranch(f.ctx, prRef, "release")).BaseBranch)

		updatedHead, err := f.server.UpdateBranch(f.ctx, prRef)
		assert.NotEqual(t, forcePushedHead, updatedHead)
		assert.Equal(t, updatedHead, f.waitForChange(prRef, err).Head)

		assert.Equal(t, vcs.Closed, f.waitForChange(prRef, f.server.ClosePullRequest(f.ctx, prRef)).State)
		assert.Empty(t, must(f.forge.ListOpenPullRequests(f.ctx, f.repo))(t))
		pr = f.waitForChange(prRef, f.server.ReopenPullRequest(f.ctx, prRef))
		assert.Equal(t, []vcs.PullRequest{pr}, must(f.forge.ListOpenPullRequests(f.ctx, pr.Repo))(t))

		pr = f.waitForChange(prRef, f.server.MergePullRequest(f.ctx, prRef))
		assert.Equal(t, vcs.Merged, pr.State)
		assert.Equal(t, updatedHead, pr.Head)

		_, err = f.forge.GetPullRequest(f.ctx, f.repo, 999)
		require.ErrorIs(t, err, vcs.ErrNotFound)
	})
}

func TestPullRequest_ForksBotsAndRenames(t *testing.T) {
	t.Parallel()
	runOnAllForges(t, func(t *testing.T, f *fixture) {
		t.Helper()
		_, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "idea", Fork: must(f.server.ForkRepo(f.ctx, f.repo))(t)})
		assert.True(t, pr.Fork)
		assert.Equal(t, f.server.Account(forgetest.Reader), pr.Author)
		assert.Equal(t, f.repo.ID, pr.Repo.ID)
		status := vcs.Status{Name: "terrace/plan", State: vcs.Pending, Description: "Waiting for a maintainer"}
		require.NoError(t, f.forge.SetStatus(f.ctx, pr, pr.Head, status))
		assert.Equal(t, status, must(f.server.GetStatuses(f.ctx, f.repo, pr.Head))(t)[status.Name])

		_, botPR := f.openPullRequest(forgetest.PullRequestSpec{Branch: "bump", Author: forgetest.Renovate})
		assert.False(t, botPR.Fork)
		assert.Equal(t, f.server.Account(forgetest.Renovate), botPR.Author)

		// Another repository reuses the old name, and must not be confused with this one.
		renamedRepo := must(f.server.RenameRepo(f.ctx, f.repo, forgetest.GenerateName("renamed")))(t)
		replacementRepo := must(f.server.CreateRepo(f.ctx, forgetest.RepoSpec{Name: f.repo.Name[len("acme/"):], Public: true}))(t)
		assert.Equal(t, renamedRepo.Name, must(f.forge.GetRepo(f.ctx, f.repo))(t).Name)
		reloadedPR := must(f.forge.GetPullRequest(f.ctx, f.repo, pr.Number))(t)
		assert.Equal(t, renamedRepo.Name, reloadedPR.Repo.Name)
		assert.Equal(t, pr.Head, reloadedPR.Head)
		assert.Equal(t, pr.Head, f.fetchRef(pr.HeadRef))
		assert.Len(t, must(f.forge.ListOpenPullRequests(f.ctx, f.repo))(t), 2)

		nonMember := f.server.Account(forgetest.NonMember)
		assert.Equal(t, vcs.NoAccess, must(f.forge.GetAccess(f.ctx, f.repo, nonMember))(t))
		assert.Equal(t, vcs.Read, must(f.forge.GetAccess(f.ctx, replacementRepo, nonMember))(t), "a public repository")
	})
}

func TestPullRequest_ReviewsAndMerge(t *testing.T) {
	t.Parallel()
	runOnAllForges(t, func(t *testing.T, f *fixture) {
		t.Helper()
		ownStatuses := []string{"terrace/plan", "terrace/apply"}
		require.NoError(t, f.server.ProtectBranch(f.ctx, f.repo, forgetest.Protection{Approvals: 1, Statuses: []string{"ci", "terrace/apply"}}))
		prRef, firstPR := f.openPullRequest(forgetest.PullRequestSpec{Branch: "db"})
		listReviews := func() []vcs.Review { return must(f.forge.ListReviews(f.ctx, firstPR))(t) }
		assert.Empty(t, listReviews())
		assert.Contains(t, must(f.forge.ListMergeBlockers(f.ctx, firstPR, ownStatuses))(t), "it lacks a required approval")

		f.waitForChange(prRef, f.server.SubmitApproval(f.ctx, prRef, forgetest.Reviewer))
		require.Len(t, listReviews(), 1)
		approval := listReviews()[0]
		assert.Equal(t, vcs.Review{ID: approval.ID, User: f.server.Account(forgetest.Reviewer), State: vcs.Approved, Commit: firstPR.Head}, approval)

		f.pushCommit(f.repo, "db")
		pr := f.waitForChange(prRef, nil)
		assert.Equal(t, []vcs.Review{approval}, listReviews(), "a push changes neither an approval's id nor its commit")

		require.NoError(t, f.server.DismissReview(f.ctx, prRef, forgetest.Reviewer))
		assert.Empty(t, listReviews())

		require.NoError(t, f.server.SubmitApproval(f.ctx, prRef, forgetest.SecondReviewer))
		require.NoError(t, f.server.RequestChanges(f.ctx, prRef, forgetest.SecondReviewer))
		require.Len(t, listReviews(), 1)
		assert.Equal(t, vcs.ChangesRequested, listReviews()[0].State)
		require.NoError(t, f.server.DismissReview(f.ctx, prRef, forgetest.SecondReviewer))
		assert.Empty(t, listReviews(), "an older approval is not restored")

		require.NoError(t, f.server.SubmitApproval(f.ctx, prRef, forgetest.Reviewer))
		require.Len(t, listReviews(), 1)
		assert.NotEqual(t, approval.ID, listReviews()[0].ID)
		assert.Equal(t, pr.Head, listReviews()[0].Commit)

		setStatus := func(name string, state vcs.StatusState) {
			require.NoError(t, f.forge.SetStatus(f.ctx, pr, pr.Head, vcs.Status{Name: name, State: state}))
		}
		waitForBlockers := func(expected ...string) {
			require.EventuallyWithT(t, func(t *assert.CollectT) {
				blockers, err := f.forge.ListMergeBlockers(f.ctx, pr, ownStatuses)
				require.NoError(t, err)
				assert.ElementsMatch(t, expected, blockers)
			}, timeout, pollInterval)
		}
		setStatus("terrace/apply", vcs.Pending)
		setStatus("ci", vcs.Failure)
		waitForBlockers(`the required check "ci" has not passed`)
		setStatus("ci", vcs.Success)
		waitForBlockers()
		require.ErrorIs(t, f.forge.MergePullRequest(f.ctx, pr), vcs.ErrNotMergeable, "terrace/apply is pending")

		setStatus("terrace/apply", vcs.Success)
		require.ErrorIs(t, f.forge.MergePullRequest(f.ctx, firstPR), vcs.ErrNotMergeable, "the head has moved")
		prWithoutHead := pr
		prWithoutHead.Head = ""
		require.Error(t, f.forge.MergePullRequest(f.ctx, prWithoutHead))
		require.Eventually(t, func() bool { return !errors.Is(f.forge.MergePullRequest(f.ctx, pr), vcs.ErrNotMergeable) }, timeout, pollInterval)
		assert.Equal(t, vcs.Merged, must(f.server.GetState(f.ctx, prRef))(t))
	})
}
