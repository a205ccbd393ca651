package locks_test

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/pgtest"
	"terrace/internal/unit"
	"terrace/locks"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// repoFixture is a repository with pull requests numbered from 1. Number n has the ID 1000*id+n, so that confusing the
// two fails a test.
type repoFixture struct {
	require.TestingT

	ctx  context.Context
	pool *pgxpool.Pool
	id   int64
}

func newRepoFixture(tb testing.TB, pullRequestCount int) repoFixture {
	tb.Helper()
	return repoFixture{TestingT: tb, ctx: tb.Context(), pool: pgtest.NewPool(tb)}.addRepo(pullRequestCount)
}

func (r repoFixture) addRepo(pullRequestCount int) repoFixture {
	r.id++
	r.execSQL(`INSERT INTO repos (id, forge, forge_id, host, name, default_branch, installation) OVERRIDING SYSTEM VALUE
		VALUES ($1::bigint, 'gitea', $1, 'forge.test', 'acme/r' || $1, 'main', 0)`, r.id)
	r.execSQL(`INSERT INTO pulls (id, repo_id, number) OVERRIDING SYSTEM VALUE
		SELECT 1000 * $1::bigint + n, $1, n FROM generate_series(1, $2::integer) n`, r.id, pullRequestCount)
	return r
}

func (r repoFixture) execSQL(sql string, args ...any) {
	_, err := r.pool.Exec(r.ctx, sql, args...)
	require.NoError(r, err)
}

func (r repoFixture) getPullRequestID(number int) int64 { return 1000*r.id + int64(number) }

func (r repoFixture) tryReconcile(number int, claim locks.Claim) (status locks.Status, err error) {
	claim.RepoID, claim.PullRequestID = r.id, r.getPullRequestID(number)
	err = pgx.BeginFunc(r.ctx, r.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(r.ctx, `SELECT FROM pulls WHERE id = $1 FOR NO KEY UPDATE`, claim.PullRequestID); err != nil {
			return err
		}
		status, err = locks.Reconcile(r.ctx, tx, claim)
		return err
	})
	return status, err
}

func (r repoFixture) reconcile(number int, claim locks.Claim) locks.Status {
	status, err := r.tryReconcile(number, claim)
	require.NoError(r, err)
	return status
}

// requestLocks claims units such as "a b+ c!", where + marks a started unit and ! one with an apply in progress.
func (r repoFixture) requestLocks(number int, units string) locks.Status {
	return r.reconcile(number, parseClaim(units))
}

func (r repoFixture) requestEmergencyLocks(number int, units string) locks.Status {
	claim := parseClaim(units)
	claim.Emergency = true
	return r.reconcile(number, claim)
}

func parseClaim(units string) (claim locks.Claim) {
	for field := range strings.FieldsSeq(units) {
		unitID := unit.ID(strings.TrimRight(field, "+!"))
		claim.Units = append(claim.Units, unitID)
		if strings.ContainsAny(field, "+!") {
			claim.Started = append(claim.Started, unitID)
		}
		if strings.HasSuffix(field, "!") {
			claim.Applying = append(claim.Applying, unitID)
		}
	}
	return claim
}

func (r repoFixture) setIdleHours(number, hours int) {
	r.execSQL(`UPDATE pulls SET active_at = now() - make_interval(hours => $2) WHERE id = $1`, r.getPullRequestID(number), hours)
}

func (r repoFixture) listGrantable() []int64 {
	ids, err := locks.ListGrantable(r.ctx, r.pool)
	require.NoError(r, err)
	return ids
}

func (r repoFixture) listLocks() []locks.Lock {
	result, err := locks.List(r.ctx, r.pool, r.id)
	require.NoError(r, err)
	return result
}
