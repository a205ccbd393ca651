package store_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/command"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/testutil/pgtest"
)

func TestUpdatePullRequest_AppliedBootstrapEnqueuesJobAtomically(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), pgtest.NewPool(t)
	db, err := openWithKeys(t, pool, oldKey)
	require.NoError(t, err)
	id := createPullRequest(t, db)
	listJobs := func() []store.BootstrapJob {
		rows, _ := pool.Query(ctx, "SELECT args FROM river_job WHERE kind = 'bootstrap'")
		jobs, err := pgx.CollectRows(rows, pgx.RowTo[store.BootstrapJob])
		require.NoError(t, err)
		return jobs
	}
	var expected store.BootstrapJob
	recordResult := func(status rollout.PlanStatus, txErr error) error {
		return db.PullRequests.Update(ctx, id, func(tx *store.Tx) error {
			expected = store.BootstrapJob{Repo: tx.State.Repo.Key, PullRequestID: id}
			var run rollout.Run
			run.Request.Unit, run.Request.Options.Operation = "app", command.Bootstrap
			tx.State.Records["app"] = rollout.UnitRecord{Plan: &rollout.Plan{}}
			tx.State.RecordApplyResult(run, rollout.ApplyResult{Status: status})
			return txErr
		})
	}

	require.NoError(t, recordResult(rollout.PlanApplyFailed, nil))
	require.ErrorIs(t, recordResult(rollout.PlanApplied, assert.AnError), assert.AnError)
	require.Empty(t, listJobs())

	require.NoError(t, recordResult(rollout.PlanApplied, nil))
	assert.Equal(t, []store.BootstrapJob{expected}, listJobs())

	// The pull requests that the job updates must not enqueue it again.
	require.NoError(t, db.PullRequests.Update(ctx, id, func(tx *store.Tx) error {
		tx.State.RecordBootstrap()
		return nil
	}))
	assert.Len(t, listJobs(), 1)
}
