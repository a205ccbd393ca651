package store

import (
	"context"
	"errors"
	"maps"
	"reflect"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store/internal/query"
	"terrace/internal/unit"
	"terrace/vcs"
)

// Tx is a transaction that holds the row lock of a pull request. It must not span a network call or a child process.
type Tx struct {
	// State is saved when the transaction ends, with all its effects except the replies, which need AddReply.
	State *pullrequest.State

	db      *database
	tx      pgx.Tx
	queries *query.Queries
	// wasEnded and originalRecords are the values of State when it was loaded.
	wasEnded        bool
	originalRecords rollout.Records
	// reconcileIDs are the pull requests to reconcile after the transaction.
	reconcileIDs    []pullrequest.ID
	publishPriority PublishPriority
	// savedAnalysisID is 0 unless the transaction has saved a new analysis.
	savedAnalysisID int64
}

// PublishPriority is how soon the forge must show a change.
type PublishPriority int

// Publish priorities, in ascending order.
const (
	PublishNever PublishPriority = iota
	// PublishDebounced may be delayed, so that edits are coalesced.
	PublishDebounced
	PublishImmediately
)

// SchedulePublish enqueues a publish with at least priority when the transaction ends.
func (t *Tx) SchedulePublish(priority PublishPriority) {
	t.publishPriority = max(t.publishPriority, priority)
}

// ScheduleReconcile enqueues a reconcile of pull request id when the transaction ends.
func (t *Tx) ScheduleReconcile(id pullrequest.ID) { t.reconcileIDs = append(t.reconcileIDs, id) }

// Update locks and loads a pull request, calls mutate, and saves the changes.
func (s PullRequests) Update(ctx context.Context, id pullrequest.ID, mutate func(*Tx) error) error {
	var t *Tx
	err := s.withTx(ctx, func(tx pgx.Tx, queries *query.Queries) error {
		if err := queries.LockPullRequest(ctx, id); err != nil {
			return err
		}
		state, err := s.loadPullRequest(ctx, queries, id)
		if err != nil {
			return err
		}
		t = &Tx{State: state, db: s.database, tx: tx, queries: queries, wasEnded: state.Ended, originalRecords: maps.Clone(state.Records)}
		if err := mutate(t); err != nil {
			return err
		}
		for _, save := range []func(context.Context) error{t.savePullRequest, t.saveRecords, t.saveEffects, t.saveTasks} {
			if err := save(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && t.savedAnalysisID != 0 {
		s.analysisCache.Add(t.savedAnalysisID, t.State.Analysis)
	}
	return err
}

func (t *Tx) savePullRequest(ctx context.Context) error {
	state := t.State
	err := t.queries.SavePullRequest(ctx, query.SavePullRequestParams{
		ID: state.ID, Snapshot: state.Snapshot, Workflow: state.Workflow, BaseBranch: state.Snapshot.PullRequest.BaseBranch,
		HasUserActivity: state.Effects.HasUserActivity, Ended: state.Ended,
	})
	if err == nil && state.Ended && !t.wasEnded {
		err = t.queries.DeleteBundles(ctx, state.ID)
	}
	if err != nil || !state.Effects.HasNewAnalysis {
		return err
	}

	source := state.Analysis.Source
	t.savedAnalysisID, err = t.queries.SaveAnalysis(ctx, query.SaveAnalysisParams{
		PullRequestID: state.ID, Base: source.Base, Head: source.Head, Analysis: state.Analysis,
	})
	if err != nil || state.Mode == pullrequest.ModeDrift {
		return err
	}
	return t.queries.SaveHead(ctx, query.SaveHeadParams{PullRequestID: state.ID, Head: source.Head, DiffID: state.Analysis.Diff})
}

func (t *Tx) saveRecords(ctx context.Context) (err error) {
	var changedRecords []query.SaveRecordParams
	for unitID, record := range t.State.Records {
		if !reflect.DeepEqual(record, t.originalRecords[unitID]) {
			planIDs := convertIDs(append(record.ListVisibleRuns(), record.Changeset.LatestPlanID))
			changedRecords = append(changedRecords, query.SaveRecordParams{PullRequestID: t.State.ID, Unit: unitID, Record: record, Plans: planIDs})
		}
	}
	if len(changedRecords) > 0 {
		t.queries.SaveRecord(ctx, changedRecords).Exec(func(_ int, execErr error) { err = errors.Join(err, execErr) })
	}
	return err
}

func (t *Tx) saveEffects(ctx context.Context) error {
	state := t.State
	for _, entry := range state.Effects.Audit {
		if err := addAudit(ctx, t.queries, state.Repo.Key, state.Number, entry); err != nil {
			return err
		}
	}
	var jobs []river.JobArgs
	for _, event := range state.Effects.Events {
		jobs = append(jobs, NotifyJob{Repo: state.Repo.Key, Event: event})
	}
	if state.Effects.HasBootstrapped {
		jobs = append(jobs, BootstrapJob{Repo: state.Repo.Key, PullRequestID: state.ID})
	}
	for _, unitID := range state.Effects.ModifiedUnits {
		jobs = append(jobs, ApplyEndedJob{Repo: state.Repo.Key, PullRequestID: state.ID, Unit: unitID})
	}
	return t.db.enqueueJobs(ctx, t.tx, jobs...)
}

func (t *Tx) saveTasks(ctx context.Context) error {
	state := t.State
	if state.Effects.NeedsAnalysis {
		t.ScheduleReconcile(state.ID)
	}
	if err := t.db.enqueueTasks(ctx, t.tx, TaskReconcile, 0, t.reconcileIDs...); err != nil {
		return err
	}
	switch t.publishPriority {
	case PublishDebounced:
		return t.db.enqueueTasks(ctx, t.tx, TaskPublish, state.GetProgressDelay(), state.ID)
	case PublishImmediately:
		return t.db.enqueueTasks(ctx, t.tx, TaskPublish, 0, state.ID)
	default:
		return nil
	}
}

// RecordReview stores review if it is new, and returns the revision that it covers: the one that was published when it
// was first recorded.
func (t *Tx) RecordReview(ctx context.Context, review vcs.Review) (int64, error) {
	return t.queries.RecordReview(ctx, query.RecordReviewParams{
		PullRequestID: t.State.ID, ReviewID: review.ID, CoveredRevision: int64(t.State.Workflow.Revision),
	})
}

// WasAppliedDuringCheck reports whether a pull request has been applying unitID since this drift check
// started.
func (t *Tx) WasAppliedDuringCheck(ctx context.Context, unitID unit.ID) (bool, error) {
	return t.queries.WasAppliedDuringCheck(ctx, query.WasAppliedDuringCheckParams{ID: t.State.ID, Unit: unitID})
}

// SaveLineage records the state lineage of unitID. An empty lineage is ignored.
func (t *Tx) SaveLineage(ctx context.Context, unitID unit.ID, lineage string) error {
	if lineage == "" {
		return nil
	}
	if err := t.queries.SaveLineage(ctx, query.SaveLineageParams{RepoID: t.State.Repo.Key, Unit: unitID, Lineage: lineage}); err != nil {
		return err
	}
	return loadLineages(ctx, t.queries, t.State)
}
