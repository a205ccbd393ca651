// Package reconcile synchronizes pull requests with the forge: one at a time when an event arrives, and periodically
// for the events that were missed.
package reconcile

import (
	"cmp"
	"context"
	"errors"

	"terrace/internal/analysis"
	"terrace/internal/pullrequest"
	"terrace/internal/repository"
	"terrace/internal/service"
	"terrace/internal/store"
	"terrace/vcs"
)

// Reconciler synchronizes one pull request with the forge. It is safe for concurrent use.
type Reconciler struct {
	Store        *store.Store
	Service      *service.Service
	Repositories *repository.Opener
	Analyzer     *analysis.Analyzer
}

// Reconcile reads the pull request from the forge, updates its state, and handles the commands received before the
// read. A webhook event only triggers it.
func (r *Reconciler) Reconcile(ctx context.Context, task *store.Task) error {
	comments, err := r.Store.Inbox.ListPendingCommands(ctx, task.PullRequestID)
	if err != nil {
		return err
	}
	state, err := r.Store.PullRequests.Load(ctx, task.PullRequestID)
	if err != nil {
		return err
	}
	repo, err := r.Repositories.Open(ctx, state.Repo)
	if err != nil {
		return err
	}
	pr, next, err := r.fetchPullRequestState(ctx, repo, state)
	if err != nil {
		return err
	}
	snapshot := pullrequest.ForgeSnapshot{PullRequest: pr}
	resolver := &permissionResolver{forge: repo.Forge, repo: state.Repo.Repo, analysis: cmp.Or(next, state.Analysis)}
	if pr.State == vcs.Open && len(resolver.analysis.Units) > 0 && state.Mode != pullrequest.ModeDrift {
		if err := resolver.addReviews(ctx, &snapshot); err != nil {
			return err
		}
		if err := addContributions(ctx, repo, resolver.analysis.Source.Base, &snapshot, state.Snapshot); err != nil {
			return err
		}
	}
	if err := resolver.readComments(ctx, pr, comments); err != nil {
		return err
	}

	return r.Service.UpdatePullRequest(ctx, task.PullRequestID, func(tx *store.Tx) error {
		if err := tx.CheckTaskLease(ctx, task); err != nil {
			return err
		}
		for i, review := range snapshot.Reviews {
			if snapshot.Reviews[i].CoveredRevision, err = tx.RecordReview(ctx, review.Review); err != nil {
				return err
			}
		}
		tx.State.Observe(snapshot, next)
		return service.HandleComments(ctx, tx, comments)
	})
}

// ReportSyncError records on the pull request that it cannot be synchronized, and rejects its pending commands.
// message is the user-visible form of cause.
func (r *Reconciler) ReportSyncError(ctx context.Context, task *store.Task, cause error, message string) error {
	comments, err := r.Store.Inbox.ListPendingCommands(ctx, task.PullRequestID)
	if err != nil {
		return err
	}
	// The forge has not confirmed the authors, so the audit log must not name them.
	for i := range comments {
		comments[i].Author = vcs.User{}
	}
	return r.Service.UpdatePullRequest(ctx, task.PullRequestID, func(tx *store.Tx) error {
		if err := tx.CheckTaskLease(ctx, task); err != nil {
			return err
		}
		tx.State.RecordSyncError(message)
		if errors.Is(cause, errPullRequestNotFound) {
			tx.State.RecordNotFound()
		}
		tx.SchedulePublish(store.PublishImmediately)
		return service.HandleComments(ctx, tx, comments)
	})
}
