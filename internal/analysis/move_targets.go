package analysis

import (
	"context"

	"terrace/internal/pullrequest"
	"terrace/internal/unit"
)

// findMoveTargets sets result.MoveTargets and result.ExcludedUnits. A move target is a retained unit that has the
// backend settings of a removed unit, which must then not be destroyed. It reads b.Repo only if a unit is removed.
func (b Builder) findMoveTargets(ctx context.Context, result *pullrequest.Analysis) error {
	if len(result.Sources) == 0 {
		return nil
	}
	inventory, err := b.Planner.BuildInventory(ctx, b.Repo, result.Commit)
	if err != nil {
		return err
	}
	result.MoveTargets, result.ExcludedUnits = map[unit.ID]unit.ID{}, inventory.ListExcludedUnits()
	for _, affected := range result.Units {
		if affected.Change != unit.Removed || affected.BackendHash == "" {
			continue
		}
		if sameStateUnits := inventory.FindUnitsByState(affected.BackendHash); len(sameStateUnits) > 0 {
			result.MoveTargets[affected.ID] = sameStateUnits[0]
		}
	}
	return nil
}
