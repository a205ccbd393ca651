// Package service implements the use cases that comments, the web UI and the CLI share. A command updates a pull request
// and schedules its next runs in one transaction. A query returns only what its actor may read.
package service

import (
	"context"
	"crypto/rand"
	"log/slog"

	"terrace/internal/notification"
	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/store"
	"terrace/internal/view"
	"terrace/vcs"
)

// maxRunsPerPullRequest prevents a large pull request from filling the queue ahead of all others.
const maxRunsPerPullRequest = 32

// Service executes commands and queries. It is safe for concurrent use.
type Service struct {
	// ReadersMayViewLogs lowers the access that ReadRunLog requires from write to read. Set it before first use.
	ReadersMayViewLogs bool

	store      *store.Store
	authorizer *authorizer
}

// New returns a Service backed by db. It reads users' access levels from forges, which may be nil if every actor is an
// operator.
func New(db *store.Store, forges vcs.Forges, log *slog.Logger) *Service {
	return &Service{store: db, authorizer: newAuthorizer(forges, log)}
}

// UpdatePullRequest calls mutate in a transaction, then reconciles the pull request's locks, cancels its obsolete runs
// and enqueues those that are due.
func (s *Service) UpdatePullRequest(ctx context.Context, id pullrequest.ID, mutate func(*store.Tx) error) error {
	return s.store.PullRequests.Update(ctx, id, func(tx *store.Tx) error {
		if err := mutate(tx); err != nil {
			return err
		}
		tx.SchedulePublish(store.PublishDebounced)
		if err := NewScheduler(tx).Schedule(ctx); err != nil {
			return err
		}
		return renderEffects(ctx, tx)
	})
}

// NewScheduler returns the scheduler of the pull request in tx.
func NewScheduler(tx *store.Tx) pullrequest.Scheduler {
	return pullrequest.Scheduler{State: tx.State, Backend: schedulerBackend{tx}, MaxRuns: maxRunsPerPullRequest}
}

// renderEffects turns the notices and apply outcomes of the transaction into replies, and describes the reasons of its
// audit entries and failure events.
func renderEffects(ctx context.Context, tx *store.Tx) (err error) {
	effects := &tx.State.Effects
	if len(effects.Notices)+len(effects.Outcomes) == 0 {
		return nil
	}
	var runOutputs pullrequest.RunOutputs
	if len(effects.Outcomes) > 0 {
		if runOutputs, err = tx.LoadRunOutputs(ctx); err != nil {
			return err
		}
	}
	rolloutView := view.Build(tx.State, runOutputs)
	describeReasons(rolloutView, effects)
	for _, reply := range render.FormatReplies(rolloutView, effects.Notices, effects.Outcomes) {
		if err := tx.AddReply(ctx, render.FormatReplyMarker(rand.Text()), reply); err != nil {
			return err
		}
	}
	return nil
}

func describeReasons(rolloutView view.Rollout, effects *pullrequest.Effects) {
	for i, entry := range effects.Audit {
		if entry.Action == pullrequest.AuditRejected {
			effects.Audit[i].Detail = rolloutView.DescribeReason(entry.Rejection)[0]
		}
	}
	for i, event := range effects.Events {
		// A transaction finishes at most one apply request, and only that adds a failure event.
		if event.Kind == notification.Failed {
			effects.Events[i].Reason = render.DescribeApplyFailure(rolloutView, effects.Outcomes[0], event.Units)
		}
	}
}

// BeginApply records that the leased run begins to apply, if its pull request still meets every requirement and holds
// its locks.
func (s *Service) BeginApply(ctx context.Context, lease *store.Lease) error {
	return s.UpdatePullRequest(ctx, lease.PullRequestID, func(tx *store.Tx) error {
		if _, err := tx.GetLeasedRun(lease); err != nil {
			return err
		}
		// From here until the transaction commits, no other pull request's locks can change.
		if err := NewScheduler(tx).ReconcileLocks(ctx); err != nil {
			return err
		}
		if err := tx.State.BeginApply(lease.Request.Unit); err != nil {
			return err
		}
		return tx.BeginApply(ctx, lease)
	})
}
