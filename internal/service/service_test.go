package service_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/command"
	"terrace/internal/service"
	"terrace/internal/store"
	"terrace/internal/testutil/apptest"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/unit"
	"terrace/vcs"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var unlockCommand = command.Command{Verb: command.Unlock}

func newActor(app *apptest.App, user forgetest.User) service.Actor {
	return service.Actor{Forge: vcs.GitHub, User: app.Forge.Account(user)}
}

func TestExecuteCommand_RequiresWriteAccessAndOpenPullRequest(t *testing.T) {
	t.Parallel()
	ctx, app := t.Context(), apptest.New(t, "")
	pr, author := app.OpenPullRequest(apptest.ChangeUnits("app")), newActor(app, forgetest.Author)

	for _, actor := range []service.Actor{{}, newActor(app, forgetest.NonMember), {Forge: vcs.GitLab, User: author.User}} {
		require.ErrorIs(t, app.Service.ExecuteCommand(ctx, actor, pr.ID, unlockCommand), service.ErrNotFound, actor)
	}
	err := app.Service.ExecuteCommand(ctx, newActor(app, forgetest.Reader), pr.ID, unlockCommand)
	assert.Equal(t, &service.ForbiddenError{Repo: app.Repo.Name}, err)
	require.ErrorContains(t, app.Service.ExecuteCommand(ctx, author, pr.ID, command.Command{Verb: command.Apply}), "in a comment")
	assert.NotEmpty(t, app.LoadState(pr.ID).Workflow.Locks.Held)

	require.NoError(t, app.Forge.ClosePullRequest(ctx, pr.PullRequest))
	app.Reconcile(pr.ID)
	require.ErrorIs(t, app.Service.ExecuteCommand(ctx, author, pr.ID, unlockCommand), service.ErrNotOpen)
}

func TestExecuteCommand_UnlockEnqueuesNextWaiter(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, "")
	holder, waiter := app.OpenPullRequest(apptest.ChangeUnits("app")), app.OpenPullRequest(apptest.ChangeUnits("app"))
	require.Equal(t, map[unit.ID]int{"app": holder.Number}, app.LoadState(waiter.ID).Workflow.Locks.Holders)

	require.NoError(t, app.Service.ExecuteCommand(t.Context(), service.NewOperator("operator"), holder.ID, unlockCommand))
	assert.Empty(t, app.LoadState(holder.ID).Runs)
	assert.Equal(t, []int{waiter.Number}, app.ListDueReconciles())
	assert.Contains(t, app.Reconcile(waiter.ID).Workflow.Locks.Held, unit.ID("app"))
}

func TestQueries_ReturnOnlyRowsInScope(t *testing.T) {
	t.Parallel()
	ctx, app := t.Context(), apptest.New(t, "")
	app.OpenPullRequest(apptest.ChangeUnits("app"))
	require.NoError(t, app.Service.Freeze(ctx, service.NewOperator("operator"), "release"))

	for user, expectedCount := range map[forgetest.User]int{forgetest.Reader: 1, forgetest.NonMember: 0} {
		scope, err := app.Service.GetScope(ctx, newActor(app, user))
		require.NoError(t, err)
		pullRequests, pullRequestsErr := app.Service.ListOpenPullRequests(ctx, scope)
		unitLocks, locksErr := app.Service.ListLocks(ctx, scope)
		runs, runsErr := app.Service.SearchRuns(ctx, scope, store.SearchQuery{ActiveOnly: true, Limit: 10})
		audit, auditErr := app.Service.SearchAudit(ctx, scope, store.SearchQuery{Limit: 10})
		reason, freezeErr := app.Service.GetFreezeReason(ctx, scope)
		require.NoError(t, errors.Join(pullRequestsErr, locksErr, runsErr, auditErr, freezeErr))
		assert.Len(t, pullRequests, expectedCount, user)
		assert.Len(t, unitLocks, expectedCount, user)
		assert.Len(t, runs, expectedCount, user)
		assert.Len(t, audit, expectedCount, user)
		assert.Equal(t, expectedCount > 0, reason == "release", user)
	}
}

func TestOperatorCommands_RejectOtherActors(t *testing.T) {
	t.Parallel()
	ctx, app := t.Context(), apptest.New(t, "")
	writer := newActor(app, forgetest.Author)
	_, rotateErr := app.Service.RotateKey(ctx, writer)
	_, stateErr := app.Service.GetErroredState(ctx, writer, 1)
	for _, err := range []error{app.Service.Freeze(ctx, writer, "release"), app.Service.Unfreeze(ctx, writer), rotateErr, stateErr} {
		assert.ErrorIs(t, err, service.ErrNotOperator)
	}
}
