package locks_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/unit"
	"terrace/locks"
)

func TestLockState_HasOneHolderWhileUnitIsLocked(t *testing.T) {
	t.Parallel()
	repo := newRepoFixture(t, 3)
	lockState := func(number int, unitID unit.ID, location unit.StateLocation) (holder locks.StateHolder) {
		require.NoError(t, pgx.BeginFunc(t.Context(), repo.pool, func(tx pgx.Tx) (err error) {
			claim := locks.StateClaim{RepoID: repo.id, PullRequestID: repo.getPullRequestID(number), Unit: unitID, Location: location}
			holder, err = locks.LockState(t.Context(), tx, claim)
			return err
		}))
		return holder
	}
	repo.requestLocks(1, "a")
	repo.requestLocks(2, "b")
	assert.Zero(t, lockState(3, "c", "x"), "without the unit's lock, the state is not locked")
	assert.Zero(t, lockState(1, "a", "x"))
	assert.Equal(t, locks.StateHolder{Unit: "a", PullRequest: 1}, lockState(2, "b", "x"))

	assert.Zero(t, lockState(1, "a", "y"))
	assert.Zero(t, lockState(2, "b", "x"))
	assert.Equal(t, locks.StateHolder{Unit: "b", PullRequest: 2}, lockState(1, "a", "x"))

	repo.requestLocks(2, "")
	assert.Zero(t, lockState(1, "a", "x"))
}
