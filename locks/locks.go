// Package locks manages unit locks and their wait queue.
//
// A pull request acquires all its requested locks or none. While it waits, it keeps only the locks of units that it has
// started to apply. Pull requests that request the same unit are served first come, first served, but none queues
// behind one that waits for it.
package locks

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"terrace/internal/unit"
	"terrace/locks/internal/query"
)

// Claim is the complete set of locks that a pull request currently requests.
type Claim struct {
	// RepoID and PullRequestID are database IDs.
	RepoID, PullRequestID int64
	// Units is the complete set. Any other lock is released, unless it is in Applying.
	Units []unit.ID
	// Started is the subset of Units that the pull request has started to apply. It keeps these locks while it waits, and
	// only an emergency can preempt them.
	Started []unit.ID
	// Applying lists the units with an apply in progress, whose locks cannot be preempted. Claim them in the transaction
	// that starts the apply.
	Applying []unit.ID
	// Emergency moves the claim to the front of the queue. It preempts any lock, except during an apply or from a later
	// emergency.
	Emergency bool
}

// Status is the lock status of a pull request after Reconcile.
type Status struct {
	// Held maps each held lock to its token, which changes each time the lock is acquired.
	Held map[unit.ID]int64
	// Complete is true if the pull request holds all its requested locks.
	Complete bool
	// Holders maps each blocking unit to the number of the pull request that holds it.
	Holders map[unit.ID]int
	// Ahead holds the numbers of the pull requests ahead in the queue, in order.
	Ahead []int
	// QueuePosition is 1 for the next in the queue, and 0 if Complete.
	QueuePosition int
	// Deadlocked holds the numbers of the pull requests that wait for units this one has applied and have applied units
	// it waits for, directly or transitively.
	Deadlocked []int
	// ChangedIDs holds the IDs of the other pull requests whose status this call changed. Each change is reported only
	// once, so enqueue their jobs in the same transaction.
	ChangedIDs []int64
}

// Reconcile stores request and acquires its locks if the pull request is next in the queue. It is idempotent: a
// repeated call changes nothing and returns no ChangedIDs.
//
// tx must be READ COMMITTED and hold the pull request's row FOR NO KEY UPDATE. Until tx ends, it blocks every other
// Reconcile in the repository. Therefore call it before writing any row that enqueueing a job for this pull request
// would also write.
func Reconcile(ctx context.Context, tx pgx.Tx, request Claim) (Status, error) {
	q := query.New(tx)
	if err := q.LockRepo(ctx, request.RepoID); err != nil {
		return Status{}, fmt.Errorf("serialize lock changes in repository %d: %w", request.RepoID, err)
	}
	rows, err := q.GetPullRequestState(ctx, request.PullRequestID)
	if err != nil {
		return Status{}, fmt.Errorf("read the locks of pull request %d: %w", request.PullRequestID, err)
	}
	storedClaim, nextClaim := newClaimTable(rows).findClaim(request.PullRequestID), newClaim(request)
	if storedClaim.hasSameRequest(nextClaim) && storedClaim.isComplete() {
		return Status{Held: storedClaim.heldTokens, Complete: true}, nil
	}

	before, err := loadClaims(ctx, q, request.RepoID)
	if err != nil {
		return Status{}, err
	}
	statusesBefore := before.computeWaitStatuses()
	if storedClaim.hasSameRequest(nextClaim) && !statusesBefore[request.PullRequestID].isNext() {
		return statusesBefore[request.PullRequestID].toStatus(storedClaim), nil
	}

	sequenceRow, err := q.GetNextSequence(ctx, query.GetNextSequenceParams{PullRequestID: request.PullRequestID, RepoID: request.RepoID})
	if err != nil {
		return Status{}, fmt.Errorf("find pull request %d in repository %d: %w", request.PullRequestID, request.RepoID, err)
	}
	nextClaim.number, nextClaim.activeAt, nextClaim.inactive = int(sequenceRow.Number), sequenceRow.ActiveAt, sequenceRow.Inactive
	nextClaim.inheritFrom(storedClaim, sequenceRow.Sequence)
	after := before.withClaim(nextClaim, sequenceRow.Sequence)
	if err := saveChanges(ctx, q, request.RepoID, before, after, nextClaim, sequenceRow.Sequence); err != nil {
		return Status{}, err
	}

	statusesAfter := after.computeWaitStatuses()
	status := statusesAfter[request.PullRequestID].toStatus(nextClaim)
	for _, other := range before {
		if other.id != request.PullRequestID && !statusesBefore[other.id].equal(statusesAfter[other.id]) {
			status.ChangedIDs = append(status.ChangedIDs, other.id)
		}
	}
	return status, nil
}

func loadClaims(ctx context.Context, q *query.Queries, repo int64) (claimTable, error) {
	rows, err := q.ListRepoStates(ctx, repo)
	if err != nil {
		return nil, fmt.Errorf("read the locks of repository %d: %w", repo, err)
	}
	return newClaimTable(rows), nil
}

// saveChanges writes the difference between before and after, in which only ownClaim can have acquired locks.
func saveChanges(ctx context.Context, q *query.Queries, repo int64, before, after claimTable, ownClaim *claim, token int64) error {
	var releasedUnits []string
	for _, previous := range before {
		releasedUnits = append(releasedUnits, previous.listLocksNotHeldBy(after.findClaim(previous.id))...)
	}
	if len(releasedUnits) > 0 {
		if err := q.ReleaseLocks(ctx, query.ReleaseLocksParams{RepoID: repo, Units: releasedUnits}); err != nil {
			return fmt.Errorf("release the locks of %v in repository %d: %w", releasedUnits, repo, err)
		}
	}
	if err := saveClaim(ctx, q, repo, ownClaim); err != nil {
		return fmt.Errorf("save the lock claim of pull request %d: %w", ownClaim.id, err)
	}
	if acquiredUnits := ownClaim.listLocksNotHeldBy(before.findClaim(ownClaim.id)); len(acquiredUnits) > 0 {
		params := query.AcquireLocksParams{RepoID: repo, PullRequestID: ownClaim.id, Units: acquiredUnits, Token: token}
		if err := q.AcquireLocks(ctx, params); err != nil {
			return fmt.Errorf("acquire the locks of %v for pull request %d: %w", acquiredUnits, ownClaim.id, err)
		}
	}
	return nil
}

func saveClaim(ctx context.Context, q *query.Queries, repo int64, c *claim) error {
	if len(c.requested) == 0 {
		return q.DeleteClaim(ctx, c.id)
	}
	return q.SaveClaim(ctx, query.SaveClaimParams{
		PullRequestID: c.id, RepoID: repo, QueueSequence: c.queueSequence, EmergencySequence: c.emergencySequence,
		Requested: c.requested.toSortedSlice(), Started: c.started.toSortedSlice(), Applying: c.applying.toSortedSlice(),
	})
}
