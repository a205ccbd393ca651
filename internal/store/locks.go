package store

import (
	"context"

	"terrace/internal/pullrequest"
	"terrace/internal/unit"
	"terrace/locks"
)

// Locks reads the unit locks and their wait queues.
type Locks struct{ *database }

// List returns the locks of one repository or of AllRepos, sorted by repository and unit.
func (s Locks) List(ctx context.Context, repoKey int64) ([]locks.Lock, error) {
	return locks.List(ctx, s.pool, repoKey)
}

// ListGrantable returns the waiting pull requests that can now acquire their locks.
func (s Locks) ListGrantable(ctx context.Context) ([]pullrequest.ID, error) {
	keys, err := locks.ListGrantable(ctx, s.pool)
	ids := make([]pullrequest.ID, len(keys))
	for i, key := range keys {
		ids[i] = pullrequest.ID(key)
	}
	return ids, err
}

// SaveLockClaim stores claim with locks.Reconcile. Until the transaction ends, no other lock in the repository can change.
func (t *Tx) SaveLockClaim(ctx context.Context, claim locks.Claim) (locks.Status, error) {
	return locks.Reconcile(ctx, t.tx, claim)
}

// LockState locks the state at location for unitID with locks.LockState.
func (t *Tx) LockState(ctx context.Context, unitID unit.ID, location unit.StateLocation) (locks.StateHolder, error) {
	claim := locks.StateClaim{RepoID: t.State.Repo.Key, PullRequestID: int64(t.State.ID), Unit: unitID, Location: location}
	return locks.LockState(ctx, t.tx, claim)
}
