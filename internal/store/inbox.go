package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"terrace/internal/pullrequest"
	"terrace/internal/store/internal/query"
	"terrace/vcs"
)

// Inbox stores webhook deliveries and the commands that they contain.
type Inbox struct{ *database }

// SaveEvent stores event and enqueues the work that it triggers. A duplicate delivery or comment has no effect. The
// caller must filter out comments that are not commands.
func (s Inbox) SaveEvent(ctx context.Context, host string, event vcs.Event) error {
	return s.withTx(ctx, func(tx pgx.Tx, queries *query.Queries) error {
		if event.DeliveryID != "" {
			rowCount, err := queries.RecordDelivery(ctx, query.RecordDeliveryParams{Forge: event.Forge, ID: event.DeliveryID})
			if err != nil || rowCount == 0 {
				return err
			}
		}
		repo, err := queries.FindRepo(ctx, query.FindRepoParams{Forge: event.Forge, ForgeID: event.Repo.ID})
		if errors.Is(err, pgx.ErrNoRows) || (err == nil && hasRepoChanged(repo, host, event.Repo)) {
			repo, err = saveRepo(ctx, queries, repo, event.Forge, host, event.Repo)
		}
		if err != nil {
			return err
		}

		switch event.Kind {
		case vcs.BranchPushed:
			ids, err := queries.ListPullRequestsByBaseBranch(ctx, query.ListPullRequestsByBaseBranchParams{
				RepoID: repo.ID, BaseBranch: event.Branch,
			})
			if err != nil {
				return err
			}
			return s.enqueueTasks(ctx, tx, TaskReconcile, 0, ids...)
		case vcs.MergeQueued:
			return s.enqueueJobs(ctx, tx, MergeQueueJob{Repo: repo.ID, Commit: event.Commit})
		default:
			return s.savePullRequestEvent(ctx, tx, repo.ID, event)
		}
	})
}

func (s Inbox) savePullRequestEvent(ctx context.Context, tx pgx.Tx, repoKey int64, event vcs.Event) error {
	queries := s.queries.WithTx(tx)
	id, err := ensurePullRequest(ctx, queries, repoKey, event.Number)
	if err != nil {
		return err
	}
	if event.Kind != vcs.Commented {
		return s.enqueueTasks(ctx, tx, TaskReconcile, 0, id)
	}
	rowCount, err := queries.AddCommand(ctx, query.AddCommandParams{
		ID: id, CommentID: event.Comment.ID, Author: event.Comment.Author, Body: sanitizeText(event.Comment.Body),
	})
	if err != nil || rowCount == 0 {
		return err
	}
	if err := s.enqueueTasks(ctx, tx, TaskReconcile, 0, id); err != nil {
		return err
	}
	return s.enqueueTasks(ctx, tx, TaskPublish, 0, id)
}

// ListPendingCommands returns the unhandled commands of a pull request, oldest first.
func (s Inbox) ListPendingCommands(ctx context.Context, id pullrequest.ID) ([]pullrequest.Comment, error) {
	rows, err := s.queries.ListPendingCommands(ctx, id)
	comments := make([]pullrequest.Comment, len(rows))
	for i, row := range rows {
		comments[i] = pullrequest.Comment{
			ID: row.ID, ForgeID: row.CommentID, Author: row.Author, Body: row.Body,
			Revision: row.Revision, Head: row.Head, ReceivedAt: row.ReceivedAt,
		}
	}
	return comments, err
}

// MarkCommandHandled marks comment as handled, and reports whether it was still pending.
func (t *Tx) MarkCommandHandled(ctx context.Context, comment pullrequest.Comment) (bool, error) {
	rowCount, err := t.queries.MarkCommandHandled(ctx, comment.ID)
	return rowCount > 0, err
}

// ClaimPendingReactions returns the commands that have no reaction yet, without their bodies. Each is returned only
// once.
func (s Inbox) ClaimPendingReactions(ctx context.Context, id pullrequest.ID) ([]vcs.Comment, error) {
	rows, err := s.queries.ClaimPendingReactions(ctx, id)
	commands := make([]vcs.Comment, len(rows))
	for i, row := range rows {
		commands[i] = vcs.Comment{ID: row.CommentID, Author: row.Author}
	}
	return commands, err
}
