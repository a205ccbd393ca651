package service

import (
	"context"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/locks"
)

// schedulerBackend executes scheduling decisions in a transaction.
type schedulerBackend struct{ *store.Tx }

// ReconcileLocks acquires and releases the pull request's locks to match claim, and enqueues a reconcile for the pull
// requests that this affects.
func (b schedulerBackend) ReconcileLocks(ctx context.Context, claim rollout.LockClaim) error {
	state := b.State
	if state.Mode == pullrequest.ModeDrift {
		return nil
	}
	lockStatus, err := b.SaveLockClaim(ctx, locks.Claim{
		RepoID: state.Repo.Key, PullRequestID: int64(state.ID),
		Units: claim.Units, Started: claim.Pinned, Applying: claim.Applying, Emergency: state.IsEmergency(),
	})
	if err != nil {
		return err
	}
	state.Workflow.Locks = pullrequest.LockStatus{
		Held: make(rollout.Locks, len(lockStatus.Held)), Waiting: !lockStatus.Complete,
		Holders: lockStatus.Holders, Deadlocked: lockStatus.Deadlocked, QueuePosition: lockStatus.QueuePosition,
	}
	for unitID, token := range lockStatus.Held {
		state.Workflow.Locks.Held[unitID] = rollout.LockToken(token)
	}
	for _, id := range lockStatus.ChangedIDs {
		b.ScheduleReconcile(pullrequest.ID(id))
	}
	return nil
}
