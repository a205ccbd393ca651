package conformance

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

func newGitLabFixture(t *testing.T, options fakegitlab.Options) (*fixture, *fakegitlab.Server) {
	t.Helper()
	f := newFixture(t, newGitLabFactory(options))
	return f, f.server.(*fakegitlab.Server)
}

// The fake reports any quick action on Close.
func TestGitLab_EscapesQuickActions(t *testing.T) {
	t.Parallel()
	f, _ := newGitLabFixture(t, fakegitlab.Options{})
	prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
	for _, body := range []string{
		"/approve", " \n\t/merge", "a\n/close", "a\r\n/Close", "a\n\r\r/close", "\x00/close", "```\n/merge\n/merge\n```",
		strings.Repeat("/\n", f.forge.Info().MaxCommentBytes/2),
	} {
		id := must(f.forge.CreateComment(f.ctx, pr, body))(t)
		require.NoError(t, f.forge.EditComment(f.ctx, pr, id, body))
		require.NoError(t, f.forge.UpsertIssue(f.ctx, f.repo, vcs.Issue{Marker: marker, Title: "Drift", Body: marker + "\n" + body, Open: true}))
	}
	assert.Equal(t, "a\n /close", must(f.server.ListComments(f.ctx, prRef))(t)[2].Body)
}

func TestGitLab_LegacyApprovalTimeIsConservative(t *testing.T) {
	t.Parallel()
	f, server := newGitLabFixture(t, fakegitlab.Options{LegacyAPI: true, MaxPageSize: 2})
	prRef, firstPR := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
	getApproval := func() vcs.Review {
		reviews := must(f.forge.ListReviews(f.ctx, firstPR))(t)
		require.Len(t, reviews, 1)
		return reviews[0]
	}
	server.DeferNotes(true)
	require.NoError(t, server.SubmitApproval(f.ctx, prRef, forgetest.Reviewer))
	initialApproval := getApproval()
	assert.Empty(t, initialApproval.Commit)

	secondCommit := f.pushCommit(f.repo, "a")
	server.DeferNotes(false)
	must(server.CreateComment(f.ctx, prRef, forgetest.Reviewer, "unapproved this merge request"))(t)
	assert.Equal(t, initialApproval.ID, getApproval().ID, "neither a delayed system note nor a user comment changes the ID")
	assert.Equal(t, firstPR.Head, getApproval().Commit, "the push preceded the system note")

	require.NoError(t, server.DismissReview(f.ctx, prRef, forgetest.Reviewer))
	server.AdvanceClock(time.Minute)
	require.NoError(t, server.SubmitApproval(f.ctx, prRef, forgetest.Reviewer))
	assert.NotEqual(t, initialApproval.ID, getApproval().ID)
	assert.Equal(t, secondCommit, getApproval().Commit)
}

func TestGitLab_SetStatusUpdatesPendingPipelines(t *testing.T) {
	t.Parallel()
	type jobStates = map[string]vcs.StatusState
	const name = "terrace/apply"
	for _, mergedResults := range []bool{false, true} {
		f, server := newGitLabFixture(t, fakegitlab.Options{})
		require.NoError(t, server.ProtectBranch(f.ctx, f.repo, forgetest.Protection{Statuses: []string{name}}))
		prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
		setStatus := func(state vcs.StatusState) []jobStates {
			require.NoError(t, f.forge.SetStatus(f.ctx, pr, pr.Head, vcs.Status{Name: name, State: state}))
			return server.ListPipelines(f.repo)
		}
		assert.Equal(t, []string{"it has no pipeline for its head commit"}, must(f.forge.ListMergeBlockers(f.ctx, pr, []string{name}))(t))
		assert.Equal(t, []jobStates{{name: vcs.Pending}}, setStatus(vcs.Pending))

		must(server.StartPipeline(f.ctx, prRef, mergedResults))(t)
		assert.Equal(t, []jobStates{{name: vcs.Pending}, {name: vcs.Pending}}, setStatus(vcs.Pending))
		assert.Empty(t, must(f.forge.ListMergeBlockers(f.ctx, pr, []string{name}))(t))
		assert.Equal(t, []jobStates{{name: vcs.Success}, {name: vcs.Success}}, setStatus(vcs.Success))
		writeCount := server.CountWrites()
		setStatus(vcs.Success)
		assert.Equal(t, writeCount, server.CountWrites(), "the same status again adds no job")

		pr.Head = f.pushCommit(f.repo, "a")
		assert.Equal(t, []jobStates{{name: vcs.Success}, {name: vcs.Success}, {name: vcs.Failure}}, setStatus(vcs.Failure), "the pipeline of an earlier push is unchanged")

		server.InjectFault(fakeforge.Fault{Match: "^POST .*/statuses/", Status: http.StatusConflict})
		_, isRateLimited := errors.AsType[*vcs.RateLimitError](f.forge.SetStatus(f.ctx, pr, pr.Head, vcs.Status{Name: name, State: vcs.Success}))
		assert.True(t, isRateLimited)
	}
}

func TestGitLab_NestedGroups(t *testing.T) {
	t.Parallel()
	f, server := newGitLabFixture(t, fakegitlab.Options{SubPath: "/gitlab"})
	must(server.RenameRepo(f.ctx, f.repo, "platform/aws/live"))(t)
	_, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "a"})
	assert.Equal(t, "acme/platform/aws/live", pr.Repo.Name)
	assert.Equal(t, pr.Head, f.fetchRef(pr.HeadRef))
	require.NoError(t, server.CreateTeam(f.ctx, "platform/on.call", forgetest.Author))
	assert.True(t, must(f.forge.IsTeamMember(f.ctx, pr.Repo, "acme/platform/on.call", pr.Author))(t))
}
