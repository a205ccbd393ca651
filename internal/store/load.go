package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store/internal/query"
	"terrace/internal/unit"
)

var snapshotTxOptions = pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}

// Load returns a consistent snapshot of a pull request's state.
func (s PullRequests) Load(ctx context.Context, id pullrequest.ID) (state *pullrequest.State, err error) {
	err = pgx.BeginTxFunc(ctx, s.pool, snapshotTxOptions, func(tx pgx.Tx) error {
		state, err = s.loadPullRequest(ctx, s.queries.WithTx(tx), id)
		return err
	})
	return state, err
}

func (s PullRequests) loadPullRequest(ctx context.Context, queries *query.Queries, id pullrequest.ID) (*pullrequest.State, error) {
	row, err := queries.GetPullRequest(ctx, id)
	if err != nil {
		return nil, mapNotFound(err)
	}
	state := &pullrequest.State{
		ID: id, Repo: convertRepo(row.Repo), Number: row.Number, Mode: pullrequest.GetMode(row.Number), Ended: row.Ended,
		Snapshot: row.Snapshot, Workflow: row.Workflow, Freeze: row.FreezeReason, Published: row.Publication, Server: s.serverInfo, Now: row.Now,
		Records: rollout.Records{}, Runs: map[unit.ID]rollout.Run{}, Diffs: map[gitid.Commit]string{},
	}
	if err := loadUnsavedStates(ctx, queries, state); err != nil {
		return nil, err
	}
	if row.AnalysisID == 0 {
		return state, nil
	}
	if state.Analysis, err = s.loadAnalysis(ctx, queries, row.AnalysisID); err != nil {
		return nil, err
	}

	records, err := queries.ListRecords(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		state.Records[record.Unit] = record.Record
	}
	runs, err := queries.ListActiveRuns(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		state.Runs[run.Unit] = rollout.Run{
			ID: run.ID, Request: run.Request, Running: run.Running, ApplyStarted: run.ApplyStarted, Cancelled: run.Cancelled,
		}
	}
	heads, err := queries.ListHeads(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, head := range heads {
		state.Diffs[head.Head] = head.DiffID
	}
	return state, loadLineages(ctx, queries, state)
}

func (s PullRequests) loadAnalysis(ctx context.Context, queries *query.Queries, id int64) (*pullrequest.Analysis, error) {
	if analysis, isCached := s.analysisCache.Get(id); isCached {
		return analysis, nil
	}
	analysis, err := queries.GetAnalysis(ctx, id)
	if err == nil {
		s.analysisCache.Add(id, analysis)
	}
	return analysis, err
}

func loadLineages(ctx context.Context, queries *query.Queries, state *pullrequest.State) error {
	var lineages []string
	for removedID := range state.Analysis.Sources {
		if plan := state.Records[removedID].Plan; plan != nil && plan.Lineage != "" {
			lineages = append(lineages, plan.Lineage)
		}
	}
	if len(lineages) == 0 {
		return nil
	}
	rows, err := queries.ListUnitsByLineage(ctx, query.ListUnitsByLineageParams{RepoID: state.Repo.Key, Lineages: lineages})
	state.Lineages = map[string][]unit.ID{}
	for _, row := range rows {
		state.Lineages[row.Lineage] = append(state.Lineages[row.Lineage], row.Unit)
	}
	return err
}

// LoadWithReplies returns a consistent snapshot of a pull request's state and its pending replies, oldest first.
func (s PullRequests) LoadWithReplies(ctx context.Context, id pullrequest.ID) (state *pullrequest.State, replies []Reply, err error) {
	err = pgx.BeginTxFunc(ctx, s.pool, snapshotTxOptions, func(tx pgx.Tx) error {
		queries := s.queries.WithTx(tx)
		if state, err = s.loadPullRequest(ctx, queries, id); err != nil {
			return err
		}
		rows, err := queries.ListPendingReplies(ctx, id)
		for _, row := range rows {
			replies = append(replies, Reply{ID: row.ID, Marker: row.Marker, Body: row.Body, Attempted: row.Attempted})
		}
		return err
	})
	return state, replies, err
}
