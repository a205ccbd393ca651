package worker

import (
	"context"
	"errors"
	"strings"
	"time"

	"terrace/internal/pullrequest"
	"terrace/internal/store"
	"terrace/vcs"
)

const (
	// failuresBeforeReport is the number of consecutive failures at which the error is shown on the pull request.
	failuresBeforeReport = 3
	// maxNotFoundFailures is the failure count at which a task for a deleted object is dropped until it is enqueued
	// again.
	maxNotFoundFailures = 20
	maxRetryDelay       = 5 * time.Minute
)

// runTask claims and runs a task while it is due and no other worker holds it. After maxPasses it leaves the task to a
// later job, so that a busy pull request cannot monopolize a worker.
func (w *Worker) runTask(ctx context.Context, kind store.TaskKind, id pullrequest.ID) error {
	const maxPasses = 3
	for range maxPasses {
		task, err := w.Store.Tasks.Claim(ctx, kind, id, w.settings.LeaseDuration)
		if err != nil || task == nil {
			return err
		}
		leaseCtx, _, stopRenewal := w.startLeaseRenewal(ctx, func(ctx context.Context) error {
			return w.Store.Tasks.Renew(ctx, task, w.settings.LeaseDuration)
		})
		if kind == store.TaskReconcile {
			err = w.Reconciler.Reconcile(leaseCtx, task)
		} else {
			err = w.Publisher.Publish(leaseCtx, task)
		}
		stopRenewal()
		saveResult := func(retryCtx context.Context) error { return w.finishTask(retryCtx, *task, err, ctx.Err() != nil) }
		if err := retryWithBackoff(ctx, w.settings.LeaseDuration, saveResult); err != nil {
			return err
		}
	}
	return nil
}

// finishTask releases task according to cause: nil completes it, a rate limit defers it, and any other error retries it
// with backoff.
func (w *Worker) finishTask(ctx context.Context, task store.Task, cause error, interrupted bool) error {
	rateLimit, isRateLimited := errors.AsType[*vcs.RateLimitError](cause)
	switch {
	case cause == nil:
		return w.Store.Tasks.Finish(ctx, &task)
	case interrupted:
		return w.Store.Tasks.Defer(ctx, &task, 0)
	case isRateLimited:
		w.Log.InfoContext(ctx, "waiting for the forge's rate limit",
			"chore", task.Kind, "pull_id", task.PullRequestID, "wait", rateLimit.RetryAfter)
		task.FailureCount = 0
		return w.Store.Tasks.Defer(ctx, &task, rateLimit.RetryAfter)
	}

	task.FailureCount++
	log := w.Log
	if state, err := w.Store.PullRequests.Load(ctx, task.PullRequestID); err == nil {
		log = log.With("repo", state.Repo.FullName(), "pull", state.Number)
	}
	log.WarnContext(ctx, "task failed", "chore", task.Kind, "failures", task.FailureCount, "error", cause)
	if task.Kind == store.TaskReconcile && task.FailureCount >= failuresBeforeReport {
		if err := w.Reconciler.ReportSyncError(ctx, &task, cause, w.sanitizeError(cause)); err != nil {
			return err
		}
	}
	if task.FailureCount >= maxNotFoundFailures && errors.Is(cause, vcs.ErrNotFound) {
		return w.Store.Tasks.Finish(ctx, &task)
	}
	const maxBackoffExponent = 9
	return w.Store.Tasks.Defer(ctx, &task, min(time.Second<<min(task.FailureCount-1, maxBackoffExponent), maxRetryDelay))
}

// errForgeUnavailable prevents an apply from beginning.
var errForgeUnavailable = errors.New("could not verify with the forge that the approval is still valid")

// reconcileNow blocks until the pull request has been reconciled with forge data read after the call began.
func (w *Worker) reconcileNow(ctx context.Context, id pullrequest.ID) error {
	generation, err := w.Store.Tasks.Request(ctx, store.TaskReconcile, id)
	if err != nil {
		return err
	}
	for {
		if err := w.runTask(ctx, store.TaskReconcile, id); err != nil {
			return err
		}
		progress, err := w.Store.Tasks.GetProgress(ctx, generation)
		switch {
		case err != nil, progress.Done:
			return err
		case progress.RetryDelay > 0 && !progress.Failed:
			return &vcs.RateLimitError{RetryAfter: progress.RetryDelay}
		case progress.RetryDelay > 0:
			return errForgeUnavailable
		}
		const pollInterval = 20 * time.Millisecond
		if err := sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// sanitizeError formats an internal error for a comment: one line of limited length, without the data directory's path.
func (w *Worker) sanitizeError(err error) string {
	const maxLength = 400
	text := []rune(strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), w.settings.DataDir, "…")), " "))
	if len(text) > maxLength {
		text = append(text[:maxLength], '…')
	}
	return string(text)
}
