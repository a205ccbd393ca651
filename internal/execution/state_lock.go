package execution

import (
	"context"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/unit"
)

// lockState locks the state of the recorded plan of unitID. If another pull request has locked it for another unit, it
// records that conflict in the plan.
func lockState(ctx context.Context, tx *store.Tx, unitID unit.ID) error {
	state, plan := tx.State, *tx.State.Records[unitID].Plan
	if state.Mode != pullrequest.ModePullRequest || plan.StateLocation == "" {
		return nil
	}
	holder, err := tx.LockState(ctx, unitID, plan.StateLocation)
	// The pull request waits for the unit lock of the same unit, and of a unit that it removes.
	if _, isRemoved := state.Analysis.Sources[holder.Unit]; err != nil || holder.Unit == "" || holder.Unit == unitID || isRemoved {
		return err
	}
	plan.StateConflict = rollout.StateOwner{Unit: holder.Unit, PullRequest: holder.PullRequest}
	state.Records.Update(unitID, func(record *rollout.UnitRecord) { record.Plan = &plan })
	return nil
}
