package execution

import (
	"context"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/unit"
)

// Result is the result of a run. Only the field for the run's kind is used.
type Result struct {
	Plan  PlanResult
	Apply ApplyResult
}

// Record saves r as the result of activeRun, and returns the state in which the run ends.
func (r Result) Record(ctx context.Context, tx *store.Tx, activeRun rollout.Run) (store.RunState, error) {
	if activeRun.Request.Kind == rollout.ApplyRun {
		if err := r.Apply.recordUnsavedState(ctx, tx, activeRun); err != nil {
			return store.Failed, err
		}
		tx.State.RecordApplyResult(activeRun, r.Apply.Outcome)
		outcome := store.Failed
		switch r.Apply.Outcome.Status {
		case rollout.PlanApplied:
			outcome = store.Succeeded
		case rollout.PlanStale:
			outcome = store.Cancelled
		default:
		}
		return outcome, tx.SaveRunOutput(ctx, activeRun.ID, r.Apply.Output)
	}

	tx.State.RecordPlan(activeRun, r.Plan.Plan)
	if err := excludeIfAppliedConcurrently(ctx, tx, activeRun.Request.Unit); err != nil {
		return store.Failed, err
	}
	if err := tx.SaveRunOutput(ctx, activeRun.ID, r.Plan.Output); err != nil || r.Plan.Plan.Status != rollout.PlanCreated {
		return store.Failed, err
	}
	if err := tx.SaveLineage(ctx, activeRun.Request.Unit, r.Plan.Plan.Lineage); err != nil {
		return store.Failed, err
	}
	if err := lockState(ctx, tx, activeRun.Request.Unit); err != nil {
		return store.Failed, err
	}
	return store.Succeeded, tx.SavePlanArtifact(ctx, activeRun.ID, r.Plan.Artifact)
}

// excludeIfAppliedConcurrently excludes unitID from a drift check if a pull request applied it during the check, so that
// the change is not reported as drift.
func excludeIfAppliedConcurrently(ctx context.Context, tx *store.Tx, unitID unit.ID) error {
	if tx.State.Mode != pullrequest.ModeDrift || tx.State.Records[unitID].Plan.Empty {
		return nil
	}
	wasApplied, err := tx.WasAppliedDuringCheck(ctx, unitID)
	if wasApplied {
		tx.State.ExcludeUnit(unitID)
	}
	return err
}
