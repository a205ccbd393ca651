package store_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/testutil/pgtest"
	"terrace/vcs"
)

func TestEnqueueTask_DeduplicatesJobs(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), pgtest.NewPool(t)
	db := openWithPullRequest(t, pool)
	sendPullRequestEvent(t, db)
	require.NoError(t, db.Tasks.EnqueueDue(ctx, time.Hour))
	assert.Equal(t, 1, countRows(t, pool, "river_job"))
	require.NoError(t, db.Tasks.EnqueueDue(ctx, 0))
	assert.Equal(t, 2, countRows(t, pool, "river_job"), "an overdue job is replaced")

	task, err := db.Tasks.Claim(ctx, store.TaskReconcile, firstPullRequestID, time.Hour)
	require.NoError(t, err)
	sendPullRequestEvent(t, db)
	require.NoError(t, db.Tasks.EnqueueDue(ctx, 0))
	assert.Equal(t, 2, countRows(t, pool, "river_job"), "a claimed task gets no new job")

	require.NoError(t, db.Tasks.Finish(ctx, task))
	require.NoError(t, db.Tasks.EnqueueDue(ctx, time.Hour))
	assert.Equal(t, 3, countRows(t, pool, "river_job"), "a request made during the claim is not lost")
}

func TestClaimTask_TakesOverExpiredLease(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), pgtest.NewPool(t)
	db := openWithPullRequest(t, pool)
	expiredTask, err := db.Tasks.Claim(ctx, store.TaskReconcile, firstPullRequestID, 0)
	require.NoError(t, err)
	require.NoError(t, db.Tasks.EnqueueDue(ctx, time.Hour))
	assert.Equal(t, 2, countRows(t, pool, "river_job"))
	reclaimedTask, err := db.Tasks.Claim(ctx, store.TaskReconcile, firstPullRequestID, time.Hour)
	require.NoError(t, err)
	require.NotNil(t, reclaimedTask)

	require.ErrorIs(t, db.Tasks.Renew(ctx, expiredTask, time.Hour), store.ErrLeaseLost)
	require.ErrorIs(t, db.PullRequests.Update(ctx, firstPullRequestID, func(tx *store.Tx) error {
		return tx.CheckTaskLease(ctx, expiredTask)
	}), store.ErrLeaseLost)
	require.NoError(t, db.Tasks.Finish(ctx, expiredTask))
	require.NoError(t, db.Tasks.Renew(ctx, reclaimedTask, time.Hour))
}

// claimApply queues and claims an apply of the plan with id 99.
func claimApply(t *testing.T, db *store.Store, leaseDuration time.Duration) *store.Lease {
	t.Helper()
	var id rollout.RunID
	require.NoError(t, db.PullRequests.Update(t.Context(), firstPullRequestID, func(tx *store.Tx) error {
		err := tx.StartRuns(t.Context(), []rollout.RunRequest{{Kind: rollout.ApplyRun, Unit: "app", PlanID: 99}})
		id = tx.State.Runs["app"].ID
		return err
	}))
	lease, err := db.Runs.Claim(t.Context(), id, 0, leaseDuration)
	require.NoError(t, err)
	duplicateLease, err := db.Runs.Claim(t.Context(), id, 0, leaseDuration)
	require.NoError(t, err)
	require.Nil(t, duplicateLease)
	return lease
}

func TestBeginApply_OncePerPlanAndRequiresLease(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), pgtest.NewPool(t)
	db := openWithPullRequest(t, pool)
	beginApply := func(lease *store.Lease) error {
		return db.PullRequests.Update(ctx, firstPullRequestID, func(tx *store.Tx) error { return tx.BeginApply(ctx, lease) })
	}
	renewLease := func(lease *store.Lease, leaseDuration time.Duration) error {
		_, err := db.Runs.Renew(ctx, lease, leaseDuration)
		return err
	}
	claimExpired := func(gracePeriod time.Duration) []*store.Lease {
		expiredLeases, err := db.Runs.ClaimExpired(ctx, time.Hour, gracePeriod)
		require.NoError(t, err)
		return expiredLeases
	}

	lease := claimApply(t, db, 0)
	require.ErrorIs(t, beginApply(lease), store.ErrLeaseLost)
	require.NoError(t, renewLease(lease, time.Hour))
	require.NoError(t, beginApply(lease))
	require.ErrorIs(t, beginApply(lease), store.ErrLeaseLost)

	require.NoError(t, renewLease(lease, 0))
	assert.Empty(t, claimExpired(time.Hour), "the grace period has not passed")
	expiredLeases := claimExpired(0)
	require.Len(t, expiredLeases, 1)
	assert.Empty(t, claimExpired(0), "the new holder's lease has not expired")
	require.ErrorIs(t, renewLease(lease, time.Hour), store.ErrLeaseLost)
	require.ErrorIs(t, db.PullRequests.Update(ctx, firstPullRequestID, func(tx *store.Tx) error {
		return tx.RequeueRun(ctx, expiredLeases[0], 0, 0)
	}), store.ErrLeaseLost)
	require.NoError(t, db.PullRequests.Update(ctx, firstPullRequestID, func(tx *store.Tx) error {
		return tx.FinishRun(ctx, expiredLeases[0], store.Interrupted)
	}))

	require.ErrorContains(t, beginApply(claimApply(t, db, time.Hour)), "runs_applies_plan_key")
}

func TestRequeueOrphanedRuns_ReplacesLostJob(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), pgtest.NewPool(t)
	db := openWithPullRequest(t, pool)
	require.NoError(t, db.PullRequests.Update(ctx, firstPullRequestID, func(tx *store.Tx) error {
		return tx.StartRuns(ctx, []rollout.RunRequest{{Kind: rollout.PlanRun, Unit: "app"}})
	}))
	const availableRunJobs = "river_job WHERE queue = 'runs' AND state = 'available'"
	require.NoError(t, db.Runs.RequeueOrphaned(ctx, 0))
	assert.Equal(t, 1, countRows(t, pool, availableRunJobs))
	execSQL(t, pool, "UPDATE river_job SET state = 'running'")
	require.NoError(t, db.Runs.RequeueOrphaned(ctx, 0))
	assert.Equal(t, 1, countRows(t, pool, availableRunJobs))
}

func TestPrune_RetainsErroredStateAndOpenPullRequestData(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), pgtest.NewPool(t)
	db := openWithPullRequest(t, pool)
	var lastLease *store.Lease
	for range 2 {
		lastLease = claimApply(t, db, time.Hour)
		require.NoError(t, db.Logs.Append(ctx, lastLease.Run, []byte("output")))
		require.NoError(t, db.PullRequests.Update(ctx, firstPullRequestID, func(tx *store.Tx) error {
			tx.State.Effects.Audit = append(tx.State.Effects.Audit, pullrequest.AuditEntry{Action: pullrequest.AuditPlanned, Unit: "app"})
			return errors.Join(tx.SavePlanArtifact(ctx, lastLease.Run, []byte("replaced")), tx.FinishRun(ctx, lastLease, store.Failed))
		}))
	}
	require.NoError(t, db.Artifacts.SaveErroredState(ctx, lastLease.Run, []byte("state")))
	execSQL(t, pool, `UPDATE runs SET finished_at = now() - interval '2 hours';
		INSERT INTO deliveries VALUES ('gitea', 'old', now() - interval '9 days'), ('gitea', 'new', now())`)
	pruneAndCount := func(retention time.Duration) map[string]int {
		require.NoError(t, db.Retention.Prune(ctx, retention))
		rowCounts := map[string]int{}
		for _, table := range []string{"deliveries", "runs", "logs", "blobs", "audit"} {
			rowCounts[table] = countRows(t, pool, table)
		}
		return rowCounts
	}

	assert.Equal(t, map[string]int{"deliveries": 1, "runs": 2, "logs": 2, "blobs": 1, "audit": 2}, pruneAndCount(24*time.Hour))
	assert.Equal(t, map[string]int{"deliveries": 1, "runs": 1, "logs": 1, "blobs": 1, "audit": 2}, pruneAndCount(0))
	execSQL(t, pool, "UPDATE pulls SET closed_at = now()")
	assert.Equal(t, map[string]int{"deliveries": 1, "runs": 1, "logs": 1, "blobs": 1, "audit": 0}, pruneAndCount(0))
	state, err := db.Artifacts.LoadErroredState(ctx, lastLease.Run)
	require.NoError(t, err)
	assert.Equal(t, "state", string(state))
}

// firstPullRequestID is the first ID that a new database assigns.
const firstPullRequestID pullrequest.ID = 1

// openWithPullRequest returns a store that has received one event for firstPullRequestID.
func openWithPullRequest(t *testing.T, pool *pgxpool.Pool) *store.Store {
	t.Helper()
	db, err := openWithKeys(t, pool, strings.Repeat("store-key", 4))
	require.NoError(t, err)
	sendPullRequestEvent(t, db)
	return db
}

func sendPullRequestEvent(t *testing.T, db *store.Store) {
	t.Helper()
	event := vcs.Event{Forge: vcs.Gitea, Kind: vcs.PullRequestChanged, Repo: vcs.Repo{ID: 1, Name: "acme/live"}, Number: 1}
	require.NoError(t, db.Inbox.SaveEvent(t.Context(), "forge.test", event))
}

func countRows(t *testing.T, pool *pgxpool.Pool, fromClause string) (rowCount int) {
	t.Helper()
	require.NoError(t, pool.QueryRow(t.Context(), "SELECT count(*) FROM "+fromClause).Scan(&rowCount))
	return rowCount
}

func execSQL(t *testing.T, pool *pgxpool.Pool, statements string) {
	t.Helper()
	_, err := pool.Exec(t.Context(), statements)
	require.NoError(t, err)
}
