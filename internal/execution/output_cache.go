package execution

import (
	"context"
	"time"

	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner"
)

// outputCacheKey identifies an upstream within one generation of plans.
type outputCacheKey struct {
	pullRequestID pullrequest.ID
	generation    int
	unit          unit.ID
	// commit differs for a removed unit, in whose tree the upstream may have a different state.
	commit gitid.Commit
	// hasLock prevents outputs read while waiting for locks from being reused after the previous holder has applied.
	hasLock bool
}

// outputCacheEntry lets the first run that needs an upstream's outputs read them for all the others.
type outputCacheEntry struct {
	semaphore chan struct{}
	outputs   tfplan.Outputs
	readAt    time.Time
}

const (
	outputCacheSize = 4096
	outputCacheTTL  = 10 * time.Minute
)

func (c *Coordinator) readCachedOutputs(ctx context.Context, key outputCacheKey, read runner.OutputReader) (tfplan.Outputs, error) {
	entry := &outputCacheEntry{semaphore: make(chan struct{}, 1)}
	if existing, found, _ := c.outputCache.PeekOrAdd(key, entry); found {
		entry = existing
	}
	select {
	case entry.semaphore <- struct{}{}:
		defer func() { <-entry.semaphore }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if time.Since(entry.readAt) > outputCacheTTL {
		actual, err := read(ctx)
		if err != nil {
			return nil, err
		}
		entry.outputs, entry.readAt = actual, time.Now()
	}
	return entry.outputs, nil
}
