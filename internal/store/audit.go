package store

import (
	"cmp"
	"context"
	"time"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store/internal/query"
)

// Audit is the log of applies and of users' decisions.
type Audit struct{ *database }

// AuditRow is an apply or a user's decision. PullRequestID and Run are 0 once those rows are pruned.
type AuditRow struct {
	pullrequest.AuditEntry

	ID            int64
	At            time.Time
	Repo          int64
	Number        int
	PullRequestID pullrequest.ID
	// Cause is the reason why an apply failed.
	Cause string
}

// Search returns the audit rows of repoKeys that match search, excluding plans. Each apply is one row, with its latest
// action. The key AllRepos matches freezes.
func (s Audit) Search(ctx context.Context, repoKeys []int64, search SearchQuery) ([]AuditRow, error) {
	rows, err := s.queries.SearchAudit(ctx, query.SearchAuditParams{
		RepoIDs: repoKeys, Unit: sanitizeText(search.Unit), BeforeID: search.getBeforeID(), RowLimit: int32(search.Limit),
	})
	result := make([]AuditRow, len(rows))
	for i, row := range rows {
		result[i] = AuditRow{
			ID: row.ID, At: row.At, Repo: row.RepoKey, Number: row.Number, PullRequestID: pullrequest.ID(row.PullRequestID), Cause: row.Cause,
			Action: cmp.Or(pullrequest.AuditAction(row.ResultAction), row.Action), Unit: row.Unit, Actor: row.Actor, Approvers: row.Approvers,
			Head: row.Head, Run: rollout.RunID(row.ExistingRunID), Detail: row.Detail,
		}
	}
	return result, err
}

func addAudit(ctx context.Context, queries *query.Queries, repoKey int64, number int, entry pullrequest.AuditEntry) error {
	return queries.AddAuditEntry(ctx, query.AddAuditEntryParams{
		RepoID: repoKey, Number: number, Unit: entry.Unit, Action: entry.Action, Actor: entry.Actor,
		Approvers: entry.Approvers, Head: entry.Head, RunID: entry.Run, Detail: sanitizeText(entry.Detail),
	})
}
