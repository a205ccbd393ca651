package execution

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"terrace/internal/config/serverrules"
	"terrace/internal/store"
	"terrace/internal/unit"
	"terrace/runner"
)

const maxConcurrentLineageReads = 4

// findMoveTargets records the state lineage of each retained unit that resembles the removed unit and has no known
// lineage. The state may have been moved to one of them manually, or before Terrace was installed.
func (r *runAttempt) findMoveTargets(ctx context.Context, task Task) error {
	commit, err := r.repo.MergeSource(ctx, r.state.Analysis.Source)
	if err != nil {
		return err
	}
	oldInventory, err := r.dispatcher.Planner.BuildInventory(ctx, r.repo.Repo(), task.BaseSpec.Commit)
	if err != nil {
		return err
	}
	newInventory, err := r.dispatcher.Planner.BuildInventory(ctx, r.repo.Repo(), commit)
	if err != nil {
		return err
	}
	knownUnits, err := r.dispatcher.Store.Repos.ListUnitsWithLineage(ctx, task.State.Repo.Key)
	if err != nil {
		return err
	}

	task.BaseSpec.Commit, task.Server = commit, r.newServer(nil)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentLineageReads)
	for _, unitID := range newInventory.FindSimilarUnits(oldInventory, task.Request.Unit) {
		if spec, found := newInventory.GetSpec(unitID); found && !slices.Contains(knownUnits, unitID) {
			group.Go(func() error { return r.recordLineage(ctx, task, spec) })
		}
	}
	return group.Wait()
}

func (r *runAttempt) recordLineage(ctx context.Context, task Task, spec unit.Spec) (err error) {
	if task.BaseSpec.Credentials, err = r.loadCredentials(ctx, spec.Dir(), serverrules.PlanPhase); err != nil {
		return err
	}
	state, err := r.dispatcher.Coordinator.inspectState(ctx, task, spec)
	if failure, isFailure := errors.AsType[*runner.Failure](err); isFailure && ctx.Err() == nil {
		// A broken unit that the pull request does not affect must not fail it.
		r.Log.WarnContext(ctx, "could not read the state of a possible move target", "other", spec.ID, "cause", failure.Summary)
		return nil
	}
	if err != nil || state.Lineage == "" {
		return err
	}
	return r.dispatcher.Store.PullRequests.Update(ctx, r.Lease.PullRequestID, func(tx *store.Tx) error {
		return tx.SaveLineage(ctx, spec.ID, state.Lineage)
	})
}
