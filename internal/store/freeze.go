package store

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/jackc/pgx/v5"

	"terrace/internal/notification"
	"terrace/internal/pullrequest"
	"terrace/internal/store/internal/query"
)

// Freezes stores the server-wide freeze of applies.
type Freezes struct{ *database }

// Begin blocks new applies in every repository.
func (s Freezes) Begin(ctx context.Context, actor, reason string) error {
	return s.withTx(ctx, func(tx pgx.Tx, queries *query.Queries) error {
		if err := queries.SaveFreeze(ctx, sanitizeText(reason)); err != nil {
			return err
		}
		return s.recordFreezeChange(ctx, tx, notification.Frozen, pullrequest.AuditEntry{
			Action: pullrequest.AuditFrozen, Actor: actor, Detail: reason,
		})
	})
}

// End ends a freeze. It returns ErrNotFound if there is none.
func (s Freezes) End(ctx context.Context, actor string) error {
	return s.withTx(ctx, func(tx pgx.Tx, queries *query.Queries) error {
		if rowCount, err := queries.DeleteFreeze(ctx); err != nil {
			return err
		} else if rowCount == 0 {
			return ErrNotFound
		}
		return s.recordFreezeChange(ctx, tx, notification.Unfrozen, pullrequest.AuditEntry{Action: pullrequest.AuditUnfrozen, Actor: actor})
	})
}

func (s Freezes) recordFreezeChange(ctx context.Context, tx pgx.Tx, kind notification.Kind, entry pullrequest.AuditEntry) error {
	queries := s.queries.WithTx(tx)
	if err := addAudit(ctx, queries, 0, 0, entry); err != nil {
		return err
	}
	ids, err := queries.ListOpenPullRequestIDs(ctx)
	if err != nil {
		return err
	}
	if err := s.enqueueTasks(ctx, tx, TaskPublish, 0, ids...); err != nil {
		return err
	}
	event := notification.Event{ID: rand.Text(), Kind: kind, Timestamp: time.Now(), Actor: entry.Actor, Reason: entry.Detail}
	return s.enqueueJobs(ctx, tx, NotifyJob{Repo: AllRepos, Event: event})
}

// AllRepos is the repository key of an event that concerns every repository.
const AllRepos int64 = 0

// GetReason returns the reason for the freeze, or "" if applies are not frozen.
func (s Freezes) GetReason(ctx context.Context) (string, error) {
	return s.queries.GetFreezeReason(ctx)
}
