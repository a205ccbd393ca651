package store

import (
	"context"
	"errors"
	"time"
)

// Retention deletes expired data.
type Retention struct{ *database }

// Prune deletes data that is older than retention or no longer needed.
func (s Retention) Prune(ctx context.Context, retention time.Duration) error {
	return errors.Join(
		s.queries.PruneDeliveries(ctx),
		s.queries.PruneSessions(ctx),
		s.queries.PruneBundles(ctx),
		s.queries.PrunePullRequests(ctx, retention.Seconds()),
		s.queries.PruneRuns(ctx, retention.Seconds()),
		s.queries.PruneAudit(ctx, retention.Seconds()),
		s.PruneBlobs(ctx),
	)
}

// PruneBlobs deletes the blobs that no run references.
func (s Retention) PruneBlobs(ctx context.Context) error { return s.queries.PruneBlobs(ctx) }
