package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

	"terrace/internal/execution"
	"terrace/internal/metrics"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
)

// Causes of a run's interruption.
var (
	errCancelled    = errors.New("it was cancelled")
	errShuttingDown = errors.New("the server is shutting down")
	errTimedOut     = errors.New("the run timed out")
	errPreempted    = errors.New("an apply of the unit needs its path")
)

// runAttempt is one attempt to execute a run.
type runAttempt struct {
	worker *Worker
	lease  *store.Lease
	log    *slog.Logger
	// applyStarting is set just before an apply may begin. From then on, a shutdown waits for the run.
	applyStarting atomic.Bool
	result        execution.Result
}

func (w *Worker) newRunAttempt(lease *store.Lease) *runAttempt {
	return &runAttempt{worker: w, lease: lease, log: w.Log.With("unit", lease.Request.Unit, "run", lease.Run, "kind", lease.Request.Kind)}
}

// loadPullRequest returns the run's pull request, and adds it to the log's attributes.
func (r *runAttempt) loadPullRequest(ctx context.Context) (*pullrequest.State, error) {
	state, err := r.worker.Store.PullRequests.Load(ctx, r.lease.PullRequestID)
	if err == nil {
		r.log = r.log.With("repo", state.Repo.FullName(), "pull", state.Number)
	}
	return state, err
}

// processRun claims a run, executes it under a lease, and saves its result. If the unit's path is busy on this replica,
// it leaves the run queued and snoozes the job, which frees the worker and lets any replica take the run.
func (w *Worker) processRun(ctx context.Context, id rollout.RunID, jobID int64) error {
	queuedRun, err := w.Store.Runs.GetQueued(ctx, id)
	if err != nil || queuedRun == nil {
		return err
	}
	runCtx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	releasePath, isReserved := w.paths.tryReserve(*queuedRun, w.Runner.IsCheckoutLocked, func() { interrupt(errPreempted) })
	if !isReserved {
		return river.JobSnooze(busyPathDelay)
	}
	defer releasePath()

	lease, err := w.Store.Runs.Claim(ctx, id, jobID, w.settings.LeaseDuration)
	if err != nil || lease == nil {
		return err
	}
	r := w.newRunAttempt(lease)
	recordMetrics := w.Metrics.RecordRunStart(metrics.Kind(lease.Request.Kind), lease.QueueDuration)

	runCtx, remaining, stopRenewal := w.startLeaseRenewal(runCtx, func(ctx context.Context) error {
		cancelled, err := w.Store.Runs.Renew(ctx, lease, w.settings.LeaseDuration)
		if cancelled {
			interrupt(errCancelled)
		}
		return err
	})
	defer stopRenewal()
	go func() {
		select {
		case <-w.draining:
			if !r.applyStarting.Load() {
				interrupt(errShuttingDown)
			}
		case <-runCtx.Done():
		}
	}()

	cause := r.executeWithTimeout(runCtx, remaining)
	releasePath() // Saving the result may enqueue the unit's next run.
	outcome, err := r.finish(ctx, cause)
	recordMetrics(metrics.Outcome(outcome))
	if err != nil {
		r.log.ErrorContext(ctx, "could not save the run result", "error", err)
	}
	return w.publishWhileDraining(ctx, lease.PullRequestID)
}

// executeWithTimeout executes the run under its plan or apply timeout. If the run is interrupted, it returns the cause
// instead of the resulting error.
func (r *runAttempt) executeWithTimeout(ctx context.Context, leaseRemaining func() time.Duration) error {
	timeout := r.worker.settings.PlanTimeout
	if r.lease.Request.Kind == rollout.ApplyRun {
		timeout = r.worker.settings.ApplyTimeout
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %s", errTimedOut, timeout))
	defer cancel()

	state, err := r.authorizeRun(ctx)
	if err == nil {
		attempt := execution.Attempt{Lease: r.lease, LeaseRemaining: leaseRemaining, BeginApply: r.beginApply, Log: r.log}
		r.result, err = r.worker.Execution.Execute(ctx, state, attempt)
	}
	switch cause := context.Cause(ctx); {
	case err == nil || cause == nil:
		return err
	case errors.Is(cause, river.ErrJobCancelledRemotely):
		return errCancelled
	default:
		return cause
	}
}

// authorizeRun returns the run's pull request. For an apply it first checks the requirements against the forge, because
// hooks, `run_cmd` and `init` get the apply's credentials before beginApply is called.
func (r *runAttempt) authorizeRun(ctx context.Context) (*pullrequest.State, error) {
	if r.lease.Request.Kind != rollout.ApplyRun {
		return r.loadPullRequest(ctx)
	}
	reconcileErr := r.worker.reconcileNow(ctx, r.lease.PullRequestID)
	state, err := r.loadPullRequest(ctx)
	if err = cmp.Or(reconcileErr, err); err != nil {
		return nil, err
	}
	if state.Runs[r.lease.Request.Unit].ID != r.lease.Run {
		return nil, pullrequest.ErrSuperseded
	}
	_, err = state.CheckApply(r.lease.Request.Unit)
	return state, err
}

// beginApply is the last check before an apply: it reconciles with the forge, and then records that the apply has
// begun.
func (r *runAttempt) beginApply(ctx context.Context) error {
	if err := r.worker.reconcileNow(ctx, r.lease.PullRequestID); err != nil {
		return err
	}
	r.applyStarting.Store(true)
	select {
	case <-r.worker.draining:
		return errShuttingDown
	default:
	}
	return r.worker.Service.BeginApply(ctx, r.lease)
}

// publishWhileDraining publishes a run's result directly during shutdown, when this replica accepts no more jobs and
// may be the last one.
func (w *Worker) publishWhileDraining(ctx context.Context, id pullrequest.ID) error {
	select {
	case <-w.draining:
		return w.runTask(context.WithoutCancel(ctx), store.TaskPublish, id)
	default:
		return nil
	}
}
