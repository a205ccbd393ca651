package worker

import (
	"context"
	"errors"
	"time"

	"terrace/internal/execution"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/vcs"
)

// maxAttempts limits the attempts at a run that fails for a reason outside the repository.
const maxAttempts = 3

// errReplicaLost ends a run whose replica missed its lease renewal.
var errReplicaLost = errors.New("the server that ran it was lost")

// finish saves the result of an attempt. It retries for as long as this replica may still hold the lease.
func (r *runAttempt) finish(ctx context.Context, cause error) (outcome store.RunState, err error) {
	timeout := r.worker.settings.LeaseDuration + r.worker.settings.GracePeriod
	if state := r.result.Apply.ErroredState; len(state) > 0 {
		// If this fails, cleanCheckouts stores the copy on disk later. That disk may be deleted with the replica, so the
		// timeout is long.
		err := retryWithBackoff(ctx, max(timeout, time.Hour), func(ctx context.Context) error {
			return r.worker.Store.Artifacts.SaveErroredState(ctx, r.lease.Run, state)
		})
		r.log.ErrorContext(ctx, "OpenTofu or Terraform could not write its state", "kept", err == nil, "error", err)
	}
	if r.lease.Request.Kind == rollout.ApplyRun && errors.Is(cause, errReplicaLost) {
		r.result.Apply.IsStateUnsaved = true // Only the lost replica knows how the apply ended.
	}
	err = retryWithBackoff(ctx, timeout, func(ctx context.Context) error {
		r.addCreations(ctx)
		return r.worker.Service.UpdatePullRequest(ctx, r.lease.PullRequestID, func(tx *store.Tx) error {
			activeRun, err := tx.GetLeasedRun(r.lease)
			if err != nil {
				return err
			}
			if outcome, err = r.recordAttempt(ctx, tx, activeRun, cause); err != nil || outcome == store.Queued {
				return err
			}
			return tx.FinishRun(ctx, r.lease, outcome)
		})
	})
	r.log.InfoContext(ctx, "run ended", "outcome", outcome, "cause", cause)
	if err != nil || outcome == store.Queued {
		outcome = store.Cancelled
	}
	return outcome, err
}

// addCreations lists in the output of an apply with an unsaved state what its log shows was created.
func (r *runAttempt) addCreations(ctx context.Context) {
	if !r.result.Apply.IsStateUnsaved {
		return
	}
	var err error
	output := &r.result.Apply.Output
	if output.CreatedResources, output.StartedResources, err = r.worker.Execution.ReadCreations(ctx, r.lease.Run); err != nil {
		r.log.WarnContext(ctx, "could not read the log of an apply whose state is unsaved", "error", err)
	}
}

// recordAttempt finishes, cancels or requeues activeRun according to cause. An apply that has begun is never retried.
func (r *runAttempt) recordAttempt(ctx context.Context, tx *store.Tx, activeRun rollout.Run, cause error) (store.RunState, error) {
	missedErr, isMissedDependency := errors.AsType[*execution.MissedDependencyError](cause)
	rateLimit, isRateLimited := errors.AsType[*vcs.RateLimitError](cause)
	attempt := r.lease.Attempt
	switch {
	case cause == nil:
		return r.result.Record(ctx, tx, activeRun)
	case activeRun.ApplyStarted:
		r.result.Apply.Outcome = rollout.ApplyResult{
			Status: rollout.PlanInterrupted, Cause: "The apply was interrupted: " + r.worker.sanitizeError(cause) + ".",
		}
		_, err := r.result.Record(ctx, tx, activeRun)
		return store.Interrupted, err
	case activeRun.Cancelled, errors.Is(cause, errCancelled), errors.Is(cause, pullrequest.ErrSuperseded),
		isMissedDependency && tx.State.AddEdge(activeRun.Request.Unit, missedErr.Upstream):
		tx.State.DiscardRun(activeRun)
		return store.Cancelled, nil
	case errors.Is(cause, errShuttingDown), errors.Is(cause, errPreempted):
		return store.Queued, tx.RequeueRun(ctx, r.lease, attempt-1, 0)
	case isRateLimited:
		return store.Queued, tx.RequeueRun(ctx, r.lease, attempt-1, rateLimit.RetryAfter)
	case attempt < maxAttempts && errors.Is(cause, errReplicaLost):
		return store.Queued, tx.RequeueRun(ctx, r.lease, attempt, 0)
	case attempt < maxAttempts && !isMissedDependency && !errors.Is(cause, errTimedOut):
		return store.Queued, tx.RequeueRun(ctx, r.lease, attempt, time.Duration(attempt)*time.Second)
	}

	message := r.worker.sanitizeError(cause) + "."
	r.result.Plan = execution.PlanResult{
		Plan: rollout.Plan{Status: rollout.PlanFailed, Head: tx.State.Snapshot.PullRequest.Head, Cause: "Not planned: " + message},
	}
	r.result.Apply.Outcome = rollout.ApplyResult{Status: rollout.PlanApplyFailed, Cause: "Nothing was applied: " + message}
	return r.result.Record(ctx, tx, activeRun)
}
