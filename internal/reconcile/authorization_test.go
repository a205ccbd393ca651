package reconcile_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/requirements"
	"terrace/internal/testutil/apptest"
	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/unit"
	"terrace/vcs"
)

const reviewer = forgetest.Reviewer

func pushChange(t *testing.T, app *apptest.App, change forgetest.Change) {
	t.Helper()
	_, err := app.Forge.PushCommit(t.Context(), app.Repo, change)
	require.NoError(t, err)
}

func approveAndReconcile(t *testing.T, app *apptest.App, pr apptest.PullRequest) requirements.Contribution {
	t.Helper()
	require.NoError(t, app.Forge.SubmitApproval(t.Context(), pr.PullRequest, reviewer))
	return app.Reconcile(pr.ID).Snapshot.Reviews[0].Contribution
}

func TestReconcile_FindsContributionOfReviewer(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, "")
	original, extra := apptest.ChangeUnits("app"), forgetest.Files{"app/extra.tf": "locals {}\n"}
	combined := forgetest.Files{"app/main.tf": original["app/main.tf"], "app/extra.tf": extra["app/extra.tf"]}
	for _, test := range []struct {
		name     string
		changes  []forgetest.Change
		expected requirements.Contribution
	}{
		{"no push", nil, requirements.ContributedNothing},
		{"empty commit", []forgetest.Change{{Pusher: reviewer, Author: reviewer}}, requirements.ContributedNothing},
		{"clean rebase", []forgetest.Change{{Pusher: reviewer, Force: true, Files: original}}, requirements.ContributedNothing},
		{"push by another reviewer", []forgetest.Change{{Pusher: forgetest.SecondReviewer, Files: extra}}, requirements.ContributedNothing},
		{"push with a forged author", []forgetest.Change{{Pusher: reviewer, Files: extra}}, requirements.ContributedCode},
		{"push with an unlinked author", []forgetest.Change{{Pusher: reviewer, Author: "nobody", Files: extra}}, requirements.ContributedCode},
		{"commit that the author pushes", []forgetest.Change{{Author: reviewer, Files: extra}}, requirements.ContributedCode},
		{"rebase with an edit", []forgetest.Change{{Pusher: reviewer, Force: true, Files: combined}}, requirements.ContributedCode},
		{
			"push that the author squashes",
			[]forgetest.Change{{Pusher: reviewer, Files: extra}, {Force: true, Files: combined}},
			requirements.ContributedCode,
		},
	} {
		pr := app.OpenPullRequest(original)
		app.Push(forgetest.DefaultBranch, forgetest.Files{"README.md": test.name})
		for _, change := range test.changes {
			change.Branch = pr.Branch
			pushChange(t, app, change)
		}
		assert.Equal(t, test.expected, approveAndReconcile(t, app, pr), test.name)

		app.Push(forgetest.DefaultBranch, forgetest.Files{"README.md": test.name + ", updated"})
		_, err := app.Forge.UpdateBranchAs(t.Context(), pr.PullRequest, reviewer)
		require.NoError(t, err)
		app.Push(forgetest.DefaultBranch, forgetest.Files{"README.md": test.name + ", updated again"})
		assert.Equal(t, test.expected, app.Reconcile(pr.ID).Snapshot.Reviews[0].Contribution, "%s, then a branch update", test.name)
	}
}

func TestReconcile_CachesOnlyDefiniteContribution(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, "")
	pr := app.OpenPullRequest(apptest.ChangeUnits("app"))
	pushChange(t, app, forgetest.Change{Branch: pr.Branch, Pusher: reviewer, Files: apptest.ChangeUnits("app")})
	resizePushLog := func(delta int) {
		require.NoError(t, app.Forge.WithRepo(app.Repo, func(repo *fakeforge.Repo) error {
			repo.Pushes = repo.Pushes[:len(repo.Pushes)+delta]
			return nil
		}))
	}
	resizePushLog(-1)
	assert.Equal(t, requirements.ContributionUnknown, approveAndReconcile(t, app, pr), "the forge has not recorded the push yet")
	resizePushLog(1)
	assert.Equal(t, requirements.ContributedCode, app.Reconcile(pr.ID).Snapshot.Reviews[0].Contribution)

	app.Forge.InjectFault(fakeforge.Fault{Match: "/activity$", Status: http.StatusBadGateway})
	assert.Equal(t, requirements.ContributedCode, app.Reconcile(pr.ID).Snapshot.Reviews[0].Contribution)
	app.Push(pr.Branch, apptest.ChangeUnits("app"))
	require.ErrorContains(t, app.Reconciler.Reconcile(t.Context(), app.ClaimReconcile(pr.ID, time.Hour)), "list the pushes")
}

func TestReconcile_ReadsCommandFromForge(t *testing.T) {
	t.Parallel()
	ctx, app := t.Context(), apptest.New(t, "")
	pr, otherPR := app.OpenPullRequest(apptest.ChangeUnits("app")), app.OpenPullRequest(apptest.ChangeUnits("dns"))
	const unlock = "terrace unlock"
	createComment := func(pr apptest.PullRequest, author forgetest.User, body string) vcs.CommentID {
		id, err := app.Forge.CreateComment(ctx, pr.PullRequest, author, body)
		require.NoError(t, err)
		return id
	}
	replyCount := 0
	// deliver delivers an unlock by the author as comment id, and returns the new state and the new replies.
	deliver := func(id vcs.CommentID) (state *pullrequest.State, text string) {
		app.DeliverComment(pr, vcs.Comment{ID: id, Author: app.Forge.Account(forgetest.Author), Body: unlock})
		app.Reconcile(pr.ID)
		state, replies, err := app.Store.PullRequests.LoadWithReplies(ctx, pr.ID)
		require.NoError(t, err)
		for _, reply := range replies[replyCount:] {
			text += reply.Body
		}
		replyCount = len(replies)
		return state, text
	}
	assertRejected := func(name string, id vcs.CommentID, expectedReply string) {
		state, actualReply := deliver(id)
		require.Contains(t, state.Workflow.Locks.Held, unit.ID("app"), name)
		assert.Contains(t, actualReply, expectedReply, name)
		assert.Equal(t, expectedReply == "", actualReply == "", "%s: %s", name, actualReply)
	}

	deletedID := createComment(pr, forgetest.Author, unlock)
	require.NoError(t, app.Forge.DeleteComment(ctx, pr.PullRequest, deletedID))
	assertRejected("deleted", deletedID, "")
	assertRejected("on another pull request", createComment(otherPR, forgetest.Author, unlock), "")
	assertRejected("other text", createComment(pr, forgetest.Author, "Looks good."), "")
	assertRejected("by the bot", createComment(pr, forgetest.Bot, unlock), "")
	assertRejected("other author", createComment(pr, forgetest.Reader, unlock), "which `reader` does not have")
	assertRejected("other command", createComment(pr, forgetest.Author, "terrace cancel"), "was edited")

	editedID := createComment(pr, forgetest.Author, "Looks good.")
	app.Forge.AdvanceClock(time.Minute)
	require.NoError(t, app.Forge.EditComment(ctx, pr.PullRequest, editedID, unlock))
	assertRejected("edited", editedID, "was edited")

	oldID := createComment(pr, forgetest.Author, unlock)
	app.Forge.AdvanceClock(11 * time.Minute)
	assertRejected("old", oldID, "expired")

	state, _ := deliver(createComment(pr, forgetest.Author, unlock))
	assert.Empty(t, state.Workflow.Locks.Held, "the forge's clock is ahead, which must not matter")
}
