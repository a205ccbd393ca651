package store

import (
	"context"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jackc/pgx/v5"

	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/store/internal/query"
	"terrace/vcs"
)

// PullRequests stores the state of pull requests and drift checks.
type PullRequests struct {
	*database

	serverInfo pullrequest.ServerInfo
	// analysisCache avoids repeated decoding of analyses, which are large and immutable once stored. It must contain only
	// committed rows: after a crash, PostgreSQL may reuse an ID that a rolled-back transaction was given.
	analysisCache *lru.Cache[int64, *pullrequest.Analysis]
}

// Ensure returns the ID of a pull request, inserting its row if necessary.
func (s PullRequests) Ensure(ctx context.Context, repoKey int64, number int) (pullrequest.ID, error) {
	return ensurePullRequest(ctx, s.queries, repoKey, number)
}

// ensurePullRequest reads first, since a write would block on a transaction that is updating the pull request.
func ensurePullRequest(ctx context.Context, queries *query.Queries, repoKey int64, number int) (pullrequest.ID, error) {
	id, err := queries.FindPullRequest(ctx, query.FindPullRequestParams{RepoID: repoKey, Number: number})
	if errors.Is(err, pgx.ErrNoRows) {
		return queries.AddPullRequest(ctx, query.AddPullRequestParams{RepoID: repoKey, Number: number})
	}
	return id, err
}

// Find returns the ID of a stored pull request, or ErrNotFound.
func (s PullRequests) Find(ctx context.Context, repoKey int64, number int) (pullrequest.ID, error) {
	id, err := s.queries.FindPullRequest(ctx, query.FindPullRequestParams{RepoID: repoKey, Number: number})
	return id, mapNotFound(err)
}

// PullRequestRow is a list entry for an open pull request or a drift check.
type PullRequestRow struct {
	ID          pullrequest.ID
	Repo        int64
	Number      int
	PullRequest vcs.PullRequest
	ActiveAt    time.Time
	Published   pullrequest.Publication
}

// ListOpen returns the open pull requests and drift checks of repoKeys, most recently active first.
func (s PullRequests) ListOpen(ctx context.Context, repoKeys []int64) ([]PullRequestRow, error) {
	rows, err := s.queries.ListOpenPullRequests(ctx, repoKeys)
	result := make([]PullRequestRow, len(rows))
	for i, row := range rows {
		result[i] = PullRequestRow{
			ID: row.ID, Repo: row.RepoID, Number: row.Number, PullRequest: row.Snapshot.PullRequest, ActiveAt: row.ActiveAt,
			Published: row.Publication,
		}
	}
	return result, err
}

// ListAtHead returns the open pull requests with the commit head: first those into the default branch, then
// those that are not from forks, then the oldest.
func (s PullRequests) ListAtHead(ctx context.Context, repoKey int64, head gitid.Commit) ([]pullrequest.ID, error) {
	return s.queries.ListPullRequestsAtHead(ctx, query.ListPullRequestsAtHeadParams{RepoID: repoKey, Head: string(head)})
}

// PullRequestSummary is the last stored state of a pull request.
type PullRequestSummary struct {
	pullrequest.ForgeSnapshot

	ID     pullrequest.ID
	Number int
	// HasLocks is true if it holds a lock, as any pull request with changes to apply does.
	HasLocks bool
	// Base is the base branch commit of its latest analysis.
	Base          gitid.Commit
	Ended         bool
	HasActiveRuns bool
	// IdleDuration is the time since the last push or command.
	IdleDuration time.Duration
}

// ListForResync returns a repository's open pull requests, its drift check, and the first pull request for
// which it sent an event.
func (s PullRequests) ListForResync(ctx context.Context, repoKey int64) ([]PullRequestSummary, error) {
	rows, err := s.queries.ListPullRequestsForResync(ctx, repoKey)
	summaries := make([]PullRequestSummary, len(rows))
	for i, row := range rows {
		summaries[i] = PullRequestSummary{
			ID: row.ID, Number: row.Number, ForgeSnapshot: row.Snapshot, HasLocks: len(row.Workflow.Locks.Held) > 0,
			Base:  gitid.Commit(row.AnalysisBase),
			Ended: row.Ended, HasActiveRuns: row.HasActiveRuns, IdleDuration: row.Now.Sub(row.ActiveAt),
		}
	}
	return summaries, err
}

// GetLatestEndTime returns when a pull request last ended, or the Unix epoch if none has.
func (s PullRequests) GetLatestEndTime(ctx context.Context) (time.Time, error) {
	return s.queries.GetLatestEndTime(ctx)
}
