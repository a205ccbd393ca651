package store

import (
	"context"

	"terrace/internal/metrics"
)

// ReadGauges returns the current values of the gauge metrics.
func (s *Store) ReadGauges(ctx context.Context) (metrics.State, error) {
	row, err := s.queries.ReadGauges(ctx)
	if err != nil {
		return metrics.State{}, err
	}
	state := metrics.State{
		RunsQueued: row.Queued, OldestQueuedAge: convertSeconds(row.OldestQueuedSeconds),
		DriftedUnits: row.Drifted, InterruptedApplies: row.Interrupted,
	}
	unitLocks, err := s.Locks.List(ctx, AllRepos)
	waitingPRs := map[[2]int64]bool{}
	for _, lock := range unitLocks {
		if lock.Holder != 0 {
			state.LocksHeld++
		}
		for _, number := range lock.Queue {
			waitingPRs[[2]int64{lock.RepoID, int64(number)}] = true
		}
	}
	state.PullRequestsWaiting = int64(len(waitingPRs))
	return state, err
}
