package store

import (
	"context"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store/internal/query"
	"terrace/internal/unit"
)

// AddUnsavedState blocks the unit of run in every pull request. backendSerial is nil if it is unknown.
func (t *Tx) AddUnsavedState(ctx context.Context, run rollout.RunID, backendSerial *int64) error {
	if err := t.queries.AddUnsavedState(ctx, query.AddUnsavedStateParams{RunID: run, BackendSerial: backendSerial}); err != nil {
		return err
	}
	return t.propagateUnsavedStates(ctx, run)
}

// ResolveUnsavedState ends the block of unsaved, unless a copy has been stored since unsaved was loaded.
func (t *Tx) ResolveUnsavedState(ctx context.Context, unsaved rollout.UnsavedState) error {
	if err := t.queries.ResolveUnsavedState(ctx, query.ResolveUnsavedStateParams{RunID: unsaved.Run, HasCopy: unsaved.HasCopy}); err != nil {
		return err
	}
	return t.propagateUnsavedStates(ctx, unsaved.Run)
}

// propagateUnsavedStates reloads the unsaved states, and schedules a reconcile of each open pull request in the
// repository of run.
func (t *Tx) propagateUnsavedStates(ctx context.Context, run rollout.RunID) error {
	ids, err := t.queries.ListOpenPullRequestsOfRunRepo(ctx, run)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if id != t.State.ID {
			t.ScheduleReconcile(id)
		}
	}
	return loadUnsavedStates(ctx, t.queries, t.State)
}

// GetBackendSerial returns the serial that AddUnsavedState recorded for run, or nil if it is unknown.
func (s Artifacts) GetBackendSerial(ctx context.Context, run rollout.RunID) (*int64, error) {
	serial, err := s.queries.GetBackendSerial(ctx, run)
	return serial, mapNotFound(err)
}

func loadUnsavedStates(ctx context.Context, queries *query.Queries, state *pullrequest.State) error {
	rows, err := queries.ListUnsavedStates(ctx, state.Repo.Key)
	state.UnsavedStates = make(map[unit.ID]rollout.UnsavedState, len(rows))
	for _, row := range rows {
		state.UnsavedStates[row.Unit] = rollout.UnsavedState{Run: row.RunID, PullRequest: row.Number, HasCopy: row.HasCopy}
	}
	return err
}
