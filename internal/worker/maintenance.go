package worker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"terrace/internal/rollout"
)

// recoverLostRuns finishes or requeues the runs whose lease has expired.
func (w *Worker) recoverLostRuns(ctx context.Context) error {
	queryCtx, cancel := context.WithTimeout(ctx, w.settings.LeaseDuration)
	defer cancel()
	leases, err := w.Store.Runs.ClaimExpired(queryCtx, w.settings.LeaseDuration, w.settings.GracePeriod)
	for _, lease := range leases {
		r := w.newRunAttempt(lease)
		_, _ = r.loadPullRequest(queryCtx) // It is loaded only for the log's attributes.
		_, finishErr := r.finish(ctx, errReplicaLost)
		err = errors.Join(err, finishErr)
	}
	return err
}

// enqueueDueWork enqueues a job for each due task or run that has none.
func (w *Worker) enqueueDueWork(ctx context.Context) error {
	// After a database failover, a connection may never respond.
	ctx, cancel := context.WithTimeout(ctx, w.settings.LeaseDuration)
	defer cancel()
	const checksPerLease = 3
	tolerance := w.settings.LeaseDuration / checksPerLease
	return errors.Join(w.Store.Tasks.EnqueueDue(ctx, tolerance), w.Store.Runs.RequeueOrphaned(ctx, tolerance))
}

// cleanCheckouts removes the checkouts that no run needs from this replica's disk, and stores any errored state that it
// finds.
func (w *Worker) cleanCheckouts(ctx context.Context) error {
	return w.Runner.CleanCheckouts(func(name string, state []byte) error {
		id, err := strconv.ParseInt(name, 10, 64)
		if err != nil {
			return fmt.Errorf("parse the run ID of an errored state: %w", err)
		}
		w.Log.WarnContext(ctx, "storing an errored state found on disk", "run", id)
		return w.Store.Artifacts.SaveErroredState(ctx, rollout.RunID(id), state)
	})
}

// pruneEndedBundles prunes the unreferenced blobs if a pull request has ended since the previous call.
func (w *Worker) pruneEndedBundles(ctx context.Context) error {
	endTime, err := w.Store.PullRequests.GetLatestEndTime(ctx)
	if err != nil || endTime.Equal(w.prunedEndTime) {
		return err
	}
	if err := w.Store.Retention.PruneBlobs(ctx); err != nil {
		return err
	}
	w.prunedEndTime = endTime
	return nil
}

// cacheMaxIdle is how long the disk caches retain an unused entry.
const cacheMaxIdle = 14 * 24 * time.Hour

func (w *Worker) pruneExpired(ctx context.Context) error {
	return errors.Join(w.Store.Retention.Prune(ctx, w.settings.Retention), w.Repositories.Mirrors.Prune(ctx, cacheMaxIdle),
		w.Runner.Prune(ctx, cacheMaxIdle))
}
