package worker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"terrace/internal/store"
)

// startLeaseRenewal calls renew periodically until stop is called. leaseCtx is cancelled with store.ErrLeaseLost no
// later than another worker can claim the lease, and survives a shorter database outage. remaining returns the time
// until the lease expires without a renewal.
func (w *Worker) startLeaseRenewal(
	ctx context.Context,
	renew func(context.Context) error,
) (leaseCtx context.Context, remaining func() time.Duration, stop func()) {
	duration := w.settings.LeaseDuration
	leaseCtx, cancel := context.WithCancelCause(ctx)
	renewalCtx, cancelRenewal := context.WithCancel(context.WithoutCancel(ctx))
	expiryTimer := time.AfterFunc(duration, func() { cancel(store.ErrLeaseLost) })
	var renewedAt atomic.Pointer[time.Time]
	renewedAt.Store(new(time.Now()))
	remaining = func() time.Duration { return duration - time.Since(*renewedAt.Load()) }
	done := make(chan struct{})
	go func() {
		defer close(done)
		const renewalsPerLease = 6
		ticker := time.NewTicker(duration / renewalsPerLease)
		defer ticker.Stop()
		for {
			select {
			case <-renewalCtx.Done():
				return
			case <-ticker.C:
			}
			requestedAt := time.Now()
			attemptCtx, cancelAttempt := context.WithTimeout(renewalCtx, duration/2)
			err := renew(attemptCtx)
			cancelAttempt()
			switch {
			case err == nil:
				renewedAt.Store(&requestedAt)
				expiryTimer.Reset(remaining())
			case errors.Is(err, store.ErrLeaseLost):
				cancel(err)
				return
			}
		}
	}()
	return leaseCtx, remaining, func() {
		cancelRenewal()
		<-done
		expiryTimer.Stop()
		cancel(nil)
	}
}

// retryWithBackoff calls operation until it returns nil or store.ErrLeaseLost, or until timeout expires, and returns
// its last error. It ignores the cancellation of ctx.
func retryWithBackoff(ctx context.Context, timeout time.Duration, operation func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	for delay := 100 * time.Millisecond; ; delay = min(2*delay, 2*time.Second) {
		err := operation(ctx)
		if err == nil || errors.Is(err, store.ErrLeaseLost) || sleep(ctx, delay) != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}
