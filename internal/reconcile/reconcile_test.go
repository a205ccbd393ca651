package reconcile_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/testutil/apptest"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/unit"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestReconcile_ReplansOnlyAfterChange(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, "")
	pr := app.OpenPullRequest(apptest.ChangeUnits("app"))
	opened := app.LoadState(pr.ID)
	require.Equal(t, rollout.PlanRun, opened.Runs["app"].Request.Kind)

	unchanged := app.Reconcile(pr.ID)
	assert.Equal(t, opened.Workflow, unchanged.Workflow)
	assert.Equal(t, opened.Runs, unchanged.Runs)

	head := app.Push(pr.Branch, apptest.ChangeUnits("app"))
	pushed := app.Reconcile(pr.ID)
	assert.Equal(t, head, pushed.Analysis.Source.Head)
	assert.Greater(t, pushed.Runs["app"].ID, opened.Runs["app"].ID)
}

func TestReconcile_CommandRequiresAnotherUserWithWriteAccess(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, "")
	pr := app.OpenPullRequest(apptest.ChangeUnits("app"))
	for _, user := range []forgetest.User{forgetest.Reader, forgetest.Bot} {
		app.PostComment(pr, user, "terrace unlock")
		assert.Contains(t, app.Reconcile(pr.ID).Workflow.Locks.Held, unit.ID("app"), user)
	}
	app.PostComment(pr, forgetest.Author, "terrace unlock")
	assert.Empty(t, app.Reconcile(pr.ID).Workflow.Locks.Held)

	app.Reconcile(pr.ID)
	_, replies, err := app.Store.PullRequests.LoadWithReplies(t.Context(), pr.ID)
	require.NoError(t, err)
	assert.Len(t, replies, 2, "the reader and the author get one reply each")
}

func TestReconcile_LostLeaseSavesNothing(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, "")
	pr := app.OpenPullRequest(apptest.ChangeUnits("app"))
	expiredTask := app.ClaimReconcile(pr.ID, 0)
	app.ClaimReconcile(pr.ID, time.Hour)
	head := app.Push(pr.Branch, apptest.ChangeUnits("app"))

	require.ErrorIs(t, app.Reconciler.Reconcile(t.Context(), expiredTask), store.ErrLeaseLost)
	assert.NotEqual(t, head, app.LoadState(pr.ID).Snapshot.PullRequest.Head)
}

func TestResyncRepositories_EnqueuesMissedChanges(t *testing.T) {
	t.Parallel()
	ctx, app := t.Context(), apptest.New(t, "")
	openWithoutEvent := func(branch string) int {
		app.Push(branch, forgetest.Files{"notes.md": branch})
		pr, err := app.Forge.OpenPullRequest(ctx, app.Repo, forgetest.PullRequestSpec{Branch: branch})
		require.NoError(t, err)
		return pr.Number
	}
	openWithoutEvent("before-installation")
	app.OpenPullRequest(forgetest.Files{"unchanged.md": "text"})
	pushed, closed := app.OpenPullRequest(forgetest.Files{"pushed.md": "text"}), app.OpenPullRequest(forgetest.Files{"closed.md": "text"})
	approved := app.OpenPullRequest(apptest.ChangeUnits("app"))
	require.Empty(t, app.ListDueReconciles())

	app.Push(pushed.Branch, forgetest.Files{"pushed.md": "new text"})
	require.NoError(t, app.Forge.ClosePullRequest(ctx, closed.PullRequest))
	require.NoError(t, app.Forge.SubmitApproval(ctx, approved.PullRequest, forgetest.Reviewer))
	missedNumber := openWithoutEvent("missed")
	resyncNow(t, app)
	assert.Equal(t, []int{pushed.Number, closed.Number, approved.Number, missedNumber}, app.ListDueReconciles())
}

func TestResyncRepositories_SchedulesDriftCheckOncePerInterval(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, "repos:\n  - repo: '**'\n    drift_every: 24h\n")
	app.OpenPullRequest(apptest.ChangeUnits("app", "dns"))
	resyncNow(t, app)
	require.Equal(t, []int{pullrequest.DriftNumber}, app.ListDueReconciles())

	app.Reconcile(app.EnsurePullRequest(pullrequest.DriftNumber))
	resyncNow(t, app)
	assert.Empty(t, app.ListDueReconciles())

	app.ExecSQL("UPDATE pulls SET active_at = now() - interval '25 hours' WHERE number = $1", pullrequest.DriftNumber)
	resyncNow(t, app)
	assert.Equal(t, []int{pullrequest.DriftNumber}, app.ListDueReconciles())
}

func resyncNow(t *testing.T, app *apptest.App) {
	t.Helper()
	app.ExecSQL("UPDATE repos SET swept_at = now() - interval '1 day'")
	require.NoError(t, app.Resyncer.ResyncRepositories(t.Context()))
}
