package locks

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"terrace/internal/unit"
	"terrace/locks/internal/query"
)

// StateClaim requests the state that a unit of a pull request uses.
type StateClaim struct {
	// RepoID and PullRequestID are database IDs.
	RepoID, PullRequestID int64
	Unit                  unit.ID
	Location              unit.StateLocation
}

// StateHolder is the unit that has locked a state, and the number of its pull request.
type StateHolder struct {
	Unit        unit.ID
	PullRequest int
}

// LockState locks claim.Location in place of the unit's previous state, if the pull request holds the unit's lock. The
// state is released with that lock. If another pull request holds the state, LockState returns that holder, and
// otherwise the zero value. It has the same requirements on tx as [Reconcile].
func LockState(ctx context.Context, tx pgx.Tx, claim StateClaim) (StateHolder, error) {
	q, unitID, location := query.New(tx), string(claim.Unit), string(claim.Location)
	if err := q.LockRepo(ctx, claim.RepoID); err != nil {
		return StateHolder{}, fmt.Errorf("serialize lock changes in repository %d: %w", claim.RepoID, err)
	}
	if err := q.ReleaseStateLock(ctx, query.ReleaseStateLockParams{PullRequestID: claim.PullRequestID, Unit: unitID}); err != nil {
		return StateHolder{}, fmt.Errorf("release the state lock of %s: %w", claim.Unit, err)
	}
	holders, err := q.ListStateHolders(ctx, query.ListStateHoldersParams{RepoID: claim.RepoID, Location: location})
	if err != nil {
		return StateHolder{}, fmt.Errorf("read the holder of the state of %s: %w", claim.Unit, err)
	}
	if len(holders) > 0 && holders[0].PullRequestID != claim.PullRequestID {
		return StateHolder{Unit: unit.ID(holders[0].Unit), PullRequest: int(holders[0].Number)}, nil
	}
	params := query.AcquireStateLockParams{PullRequestID: claim.PullRequestID, Unit: unitID, Location: location}
	if err := q.AcquireStateLock(ctx, params); err != nil {
		return StateHolder{}, fmt.Errorf("lock the state of %s: %w", claim.Unit, err)
	}
	return StateHolder{}, nil
}
