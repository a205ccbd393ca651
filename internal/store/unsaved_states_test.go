package store_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/unit"
)

func finishApply(t *testing.T, db *store.Store, state store.RunState) rollout.RunID {
	t.Helper()
	lease := claimApply(t, db, time.Hour)
	require.NoError(t, db.PullRequests.Update(t.Context(), firstPullRequestID, func(tx *store.Tx) error {
		return tx.FinishRun(t.Context(), lease, state)
	}))
	return lease.Run
}

func loadUnsavedStates(t *testing.T, db *store.Store) map[unit.ID]rollout.UnsavedState {
	t.Helper()
	state, err := db.PullRequests.Load(t.Context(), firstPullRequestID)
	require.NoError(t, err)
	return state.UnsavedStates
}

func TestUnsavedState_LateCopyBlocksAgain(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	db := openWithPullRequest(t, pgtest.NewPool(t))
	resolve := func(unsaved rollout.UnsavedState) {
		require.NoError(t, db.PullRequests.Update(ctx, firstPullRequestID, func(tx *store.Tx) error { return tx.ResolveUnsavedState(ctx, unsaved) }))
	}
	run := finishApply(t, db, store.Interrupted)
	require.NoError(t, db.PullRequests.Update(ctx, firstPullRequestID, func(tx *store.Tx) error { return tx.AddUnsavedState(ctx, run, nil) }))
	require.NoError(t, db.Retention.Prune(ctx, 0))
	withoutCopy := loadUnsavedStates(t, db)["app"]
	require.Equal(t, run, withoutCopy.Run)
	resolve(withoutCopy)
	assert.Empty(t, loadUnsavedStates(t, db))

	require.NoError(t, db.Artifacts.SaveErroredState(ctx, run, []byte("state")))
	resolve(withoutCopy)
	withCopy := loadUnsavedStates(t, db)["app"]
	require.True(t, withCopy.HasCopy)
	resolve(withCopy)
	require.NoError(t, db.Artifacts.SaveErroredState(ctx, run, []byte("state")))
	assert.Empty(t, loadUnsavedStates(t, db), "the copy on disk is stored a second time")
}

func TestUnsavedState_MigrationBlocksOnlyUnrecoveredUnits(t *testing.T) {
	t.Parallel()
	pool := pgtest.NewPool(t)
	db := openWithPullRequest(t, pool)
	execSQL(t, pool, "DROP TABLE unsaved_states; DROP FUNCTION record_state_copy CASCADE")
	execSQL(t, pool, `INSERT INTO runs (repo_id, pull_id, unit, kind, head, step, state, applies_plan, finished_at)
		SELECT 1, 1, unit, 'apply', '', '{}', state, plan, now() FROM (VALUES
			('errored', 'failed', 1), ('recovered', 'failed', 2), ('recovered', 'succeeded', 3), ('lost', 'interrupted', 4), ('saved', 'failed', 5)
		) AS applies (unit, state, plan) ORDER BY plan;
		INSERT INTO blobs VALUES ('state', 'key', '');
		INSERT INTO artifacts SELECT id, 'errored_state', 'state' FROM runs WHERE applies_plan IN (1, 2)`)
	migration, err := os.ReadFile("../../migrations/00005_unsaved_states.sql")
	require.NoError(t, err)
	execSQL(t, pool, string(migration))

	actual := map[unit.ID]bool{}
	for unitID, unsaved := range loadUnsavedStates(t, db) {
		actual[unitID] = unsaved.HasCopy
	}
	assert.Equal(t, map[unit.ID]bool{"errored": true, "lost": false}, actual)
}
