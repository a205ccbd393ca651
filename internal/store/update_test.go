package store_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/store"
	"terrace/internal/testutil/pgtest"
)

func TestUpdate_RolledBackAnalysisIsNotCached(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), pgtest.NewPool(t)
	db, otherReplica := openWithPullRequest(t, pool), openWithPullRequest(t, pool)
	saveAnalysis := func(db *store.Store, diff string, audit ...pullrequest.AuditEntry) error {
		return db.PullRequests.Update(ctx, firstPullRequestID, func(tx *store.Tx) error {
			tx.State.SetAnalysis(&pullrequest.Analysis{Diff: diff})
			tx.State.Effects.Audit = audit
			return nil
		})
	}

	// PostgreSQL rejects the NUL byte after the analysis has been written.
	require.Error(t, saveAnalysis(db, "rolled back", pullrequest.AuditEntry{Actor: "\x00"}))
	// A crash loses the sequence increments of uncommitted transactions.
	execSQL(t, pool, "SELECT setval(pg_get_serial_sequence('rollouts', 'id'), 1, false)")
	require.NoError(t, saveAnalysis(otherReplica, "committed"))

	state, err := db.PullRequests.Load(ctx, firstPullRequestID)
	require.NoError(t, err)
	assert.Equal(t, "committed", state.Analysis.Diff)
}
