package store

import (
	"cmp"
	"context"
	"math"
	"time"

	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store/internal/query"
	"terrace/internal/unit"
)

// SearchQuery selects a page of history, newest first.
type SearchQuery struct {
	// Unit is a case-insensitive substring of the unit's ID with a slash appended.
	Unit string
	// BeforeID is the ID of the last row of the previous page, or 0.
	BeforeID int64
	Limit    int
	// ActiveOnly selects the runs that are queued or running. It does not apply to the audit log.
	ActiveOnly bool
}

func (s SearchQuery) getBeforeID() int64 { return cmp.Or(s.BeforeID, math.MaxInt64) }

// RunRow is a run as lists show it.
type RunRow struct {
	ID            rollout.RunID
	Repo          int64
	PullRequestID pullrequest.ID
	Number        int
	Unit          unit.ID
	Kind          rollout.RunKind
	Head          gitid.Commit
	State         RunState
	QueuedAt      time.Time
	// Cancelled means that cancellation was requested. The run may still be active.
	Cancelled bool
	// Duration is the elapsed time so far if the run is in progress.
	Duration time.Duration
}

// IsActive reports whether the run is queued or running.
func (r RunRow) IsActive() bool { return r.State == Queued || r.State == Running }

func convertRunRow(row query.RunRow) RunRow {
	return RunRow{
		ID: rollout.RunID(row.ID), Repo: row.RepoID, PullRequestID: row.PullRequestID, Number: row.Number, Unit: row.Unit,
		Kind: rollout.RunKind(row.Kind), Head: row.Head, State: RunState(row.State), QueuedAt: row.CreatedAt,
		Cancelled: row.Cancelled, Duration: convertSeconds(row.DurationSeconds),
	}
}

func convertRunRows(rows []query.RunRow, err error) ([]RunRow, error) {
	result := make([]RunRow, len(rows))
	for i, row := range rows {
		result[i] = convertRunRow(row)
	}
	return result, err
}

// Get returns the run with id, or ErrNotFound.
func (s Runs) Get(ctx context.Context, id rollout.RunID) (RunRow, error) {
	row, err := s.queries.GetRun(ctx, int64(id))
	return convertRunRow(row), mapNotFound(err)
}

// Search returns the plan and apply runs of repoKeys that match search.
func (s Runs) Search(ctx context.Context, repoKeys []int64, search SearchQuery) ([]RunRow, error) {
	return convertRunRows(s.queries.SearchRuns(ctx, query.SearchRunsParams{
		RepoIDs: repoKeys, Unit: sanitizeText(search.Unit), BeforeID: search.getBeforeID(), RowLimit: int32(search.Limit),
		ActiveOnly: search.ActiveOnly,
	}))
}

// ListByUnit returns the latest limit runs of unitID in a pull request.
func (s Runs) ListByUnit(ctx context.Context, id pullrequest.ID, unitID unit.ID, limit int) ([]RunRow, error) {
	return convertRunRows(s.queries.ListUnitRuns(ctx, query.ListUnitRunsParams{PullRequestID: id, Unit: unitID, RowLimit: int32(limit)}))
}
