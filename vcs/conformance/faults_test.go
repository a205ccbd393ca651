package conformance

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// runOnFakeForges runs test on the forges that support fault injection.
func runOnFakeForges(t *testing.T, test func(t *testing.T, f *fixture, core *fakeforge.Core)) {
	t.Helper()
	t.Run("github", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t, newGitHubFactory(fakegithub.Options{App: true, MaxPageSize: 2}))
		test(t, f, f.server.(*fakegithub.Server).Core)
	})
	t.Run("gitlab", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t, newGitLabFactory(fakegitlab.Options{MaxPageSize: 2}))
		test(t, f, f.server.(*fakegitlab.Server).Core)
	})
}

const createCommentPattern = `^POST .*/(comments|notes)$`

func TestCreateComment_DoesNotRetryAfterLostResponse(t *testing.T) {
	t.Parallel()
	runOnFakeForges(t, func(t *testing.T, f *fixture, core *fakeforge.Core) {
		t.Helper()
		prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
		for i, fault := range []fakeforge.Fault{{}, {Status: http.StatusBadGateway}, {Hang: true}} {
			fault.Match, fault.AfterEffect = createCommentPattern, true
			core.InjectFault(fault)
			ctx, cancel := context.WithCancel(f.ctx)
			marker, errs := forgetest.GenerateName("marker")+":", make(chan error)
			go func() {
				_, err := f.forge.CreateComment(ctx, pr, marker)
				errs <- err
			}()
			id := f.waitForEvent("the comment", func(e vcs.Event) bool { return e.Comment.Body == marker }).Comment.ID
			if fault.Hang {
				cancel()
			}
			require.Error(t, <-errs)
			cancel()
			assert.Equal(t, id, must(f.forge.FindComment(f.ctx, pr, marker))(t))
			assert.Len(t, must(f.server.ListComments(f.ctx, prRef))(t), i+1)
		}
		assert.Equal(t, 3, core.CountWrites())
	})
}

func TestCreateComment_RateLimitDoesNotBlockReads(t *testing.T) {
	t.Parallel()
	runOnFakeForges(t, func(t *testing.T, f *fixture, core *fakeforge.Core) {
		t.Helper()
		prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
		core.DropDeliveries(true)
		var err error
		commentCount := -1
		for ; err == nil && commentCount < 500; commentCount++ {
			_, err = f.forge.CreateComment(f.ctx, pr, "again")
		}
		limitErr, ok := errors.AsType[*vcs.RateLimitError](err)
		require.True(t, ok, err)
		assert.LessOrEqual(t, limitErr.RetryAfter, 61*time.Second)
		assert.Equal(t, commentCount+1, core.CountCalls(createCommentPattern))
		assert.Len(t, must(f.server.ListComments(f.ctx, prRef))(t), commentCount)
		assert.Equal(t, pr, must(f.forge.GetPullRequest(f.ctx, pr.Repo, pr.Number))(t))
	})
}

func TestReader_ReturnsErrorOnServerFailure(t *testing.T) {
	t.Parallel()
	runOnFakeForges(t, func(t *testing.T, f *fixture, core *fakeforge.Core) {
		t.Helper()
		prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
		for _, user := range []forgetest.User{forgetest.Reader, forgetest.Reviewer, forgetest.SecondReviewer} {
			require.NoError(t, f.server.RequestChanges(f.ctx, prRef, user))
			f.openPullRequest(forgetest.PullRequestSpec{Branch: string(user)})
		}
		assert.Len(t, must(f.forge.ListReviews(f.ctx, pr))(t), 3)
		assert.Len(t, must(f.forge.ListOpenPullRequests(f.ctx, f.repo))(t), 4)

		core.InjectFault(fakeforge.Fault{Match: `/(reviews|reviewers|comments|notes|permission|members\w*/.*)$`, Times: 99, Status: http.StatusInternalServerError})
		_, reviewsErr := f.forge.ListReviews(f.ctx, pr)
		_, accessErr := f.forge.GetAccess(f.ctx, f.repo, pr.Author)
		_, teamErr := f.forge.IsTeamMember(f.ctx, f.repo, "acme/dba", pr.Author)
		_, commentErr := f.forge.FindComment(f.ctx, pr, marker)
		for _, err := range []error{reviewsErr, accessErr, teamErr, commentErr} {
			require.ErrorContains(t, err, "500")
			require.NotErrorIs(t, err, vcs.ErrNotFound)
		}

		core.InjectFault(fakeforge.Fault{Match: ".", Times: 99, Status: http.StatusUnauthorized})
		assert.NotEmpty(t, must(f.forge.CheckCredentials(f.ctx))(t)[0].Fix)
		_, err := f.forge.GetPullRequest(f.ctx, f.repo, pr.Number)
		require.ErrorIs(t, err, vcs.ErrForbidden)
	})
}

func TestForge_StableDeliveryIDsAndRequestCount(t *testing.T) {
	t.Parallel()
	runOnFakeForges(t, func(t *testing.T, f *fixture, core *fakeforge.Core) {
		t.Helper()
		_, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
		isPush := func(e vcs.Event) bool { return e.Kind == vcs.BranchPushed }
		firstEvent := f.waitForEvent("the push", isPush)
		core.RedeliverAll()
		assert.Equal(t, firstEvent, f.waitForEvent("the redelivered push", isPush))

		must(f.forge.GetCurrentUser(f.ctx))(t)
		callsBefore := core.CountCalls(".")
		must(f.forge.GetCurrentUser(f.ctx))(t)
		must(f.forge.GetPullRequest(f.ctx, pr.Repo, pr.Number))(t)
		assert.Equal(t, map[vcs.Kind]int{vcs.GitHub: 1, vcs.GitLab: 2}[f.server.Kind()], core.CountCalls(".")-callsBefore)
	})
}

func TestListMergeBlockers_ReportsDraftAndConflict(t *testing.T) {
	t.Parallel()
	runOnFakeForges(t, func(t *testing.T, f *fixture, _ *fakeforge.Core) {
		t.Helper()
		prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a", Draft: true})
		assert.Equal(t, []string{"it is a draft"}, must(f.forge.ListMergeBlockers(f.ctx, pr, nil))(t))
		require.NoError(t, f.server.MarkReady(f.ctx, prRef))
		assert.Empty(t, must(f.forge.ListMergeBlockers(f.ctx, pr, nil))(t))
		must(f.server.PushCommit(f.ctx, f.repo, forgetest.Change{Files: forgetest.Files{"a.hcl": "other"}}))(t)
		assert.Equal(t, []string{"it has conflicts"}, must(f.forge.ListMergeBlockers(f.ctx, pr, nil))(t))
	})
}
