package analysis

import (
	"context"
	"slices"

	"terrace/internal/pullrequest"
	"terrace/internal/unit"
	"terrace/planner"
)

// findChangedUpstreams records in analysis the unverified upstreams that have changed on the base branch since the
// previous analysis.
func (b Builder) findChangedUpstreams(ctx context.Context, state *pullrequest.State, analysis *pullrequest.Analysis) error {
	previous := state.Analysis
	if previous == nil || previous.LastUnmergedBase == analysis.LastUnmergedBase {
		return nil
	}
	analysis.ChangedUpstreams = state.ListUnverifiedUpstreams()
	if len(analysis.ChangedUpstreams) == 0 {
		return nil
	}
	baseChanges, err := b.Planner.FindAffected(ctx, b.Repo, planner.Query{Base: previous.LastUnmergedBase, Head: analysis.LastUnmergedBase})
	if err != nil {
		return ctx.Err() // A force push may have removed the old base. Then every upstream counts as changed.
	}
	analysis.ChangedUpstreams = slices.DeleteFunc(analysis.ChangedUpstreams, func(unitID unit.ID) bool {
		return !slices.ContainsFunc(baseChanges.Units, func(affected unit.Affected) bool { return affected.ID == unitID })
	})
	return nil
}
