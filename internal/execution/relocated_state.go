package execution

import (
	"context"
	"errors"
	"slices"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/runner"
)

// rejectRelocatedState fails the plan of affected, which starts from an empty state, if the unit's resources are in the
// state that its previous backend settings locate. An apply would create them again and leave the existing ones
// unmanaged.
func (r *runAttempt) rejectRelocatedState(ctx context.Context, task Task, affected unit.Affected) error {
	previousSource := rollout.Source{Base: r.state.Analysis.Source.Base}
	if record := r.state.Records[affected.ID]; record.HasStartedApply() {
		previousSource = record.AppliedFrom
	}
	previousCommit, err := r.repo.MergeSource(ctx, previousSource)
	if err != nil || previousCommit == task.BaseSpec.Commit {
		return err
	}
	previousInventory, err := r.dispatcher.Planner.BuildInventory(ctx, r.repo.Repo(), previousCommit)
	if err != nil {
		return err
	}
	previous, exists := previousInventory.DescribeUnit(affected.ID, unit.Direct)
	if !exists || previous.Fingerprint == affected.Fingerprint || r.isStateInUse(previous.BackendHash) {
		return nil
	}

	task.BaseSpec.Commit, task.Server = previousCommit, r.newServer(nil)
	state, err := r.dispatcher.Coordinator.inspectState(ctx, task, previous.Spec)
	if failure, isFailure := errors.AsType[*runner.Failure](err); isFailure && ctx.Err() == nil {
		// The pull request may be the one that repairs the unit.
		r.Log.WarnContext(ctx, "could not read the state of the previous backend settings", "cause", failure.Summary)
		return nil
	}
	plan := r.result.Plan.Plan
	if err != nil || !state.HasResources || state.Lineage == plan.Lineage {
		return err
	}
	plan.OutputsRecord.Pending = nil
	r.result.Plan = PlanResult{
		Plan: rollout.Plan{Status: rollout.PlanFailed, Head: plan.Head, OutputsRecord: plan.OutputsRecord},
		Output: pullrequest.RunOutput{Failure: &pullrequest.Failure{
			Summary: "The new backend settings locate an empty state, so an apply would create the unit's resources a second time. " +
				"Copy the state to the new location, for example with `init -migrate-state`, or restore the settings.",
		}},
	}
	return nil
}

// isStateInUse reports whether a retained unit of the rollout has the state that backendHash identifies.
func (r *runAttempt) isStateInUse(backendHash string) bool {
	return backendHash != "" && slices.ContainsFunc(r.state.Analysis.Units, func(affected unit.Affected) bool {
		return affected.Change != unit.Removed && affected.BackendHash == backendHash
	})
}
