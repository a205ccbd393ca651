// Package analysis builds the pullrequest.Analysis of two commits. Builder finds the affected units, for the server and
// the CLI. Analyzer adds what only the server has: the merge, the rules and the locks.
package analysis

import (
	"context"

	"terrace/internal/git"
	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/planner"
)

// Builder finds the affected units in one git repository.
type Builder struct {
	Planner *planner.Planner
	Repo    git.Repo
	// MergeSource returns the merge commit of a source. It is called only for units that the pull request has applied.
	MergeSource func(context.Context, rollout.Source) (gitid.Commit, error)
}

// AddUnits adds to next the units that query selects, ordered also by the dependency edges that the runs of state have
// discovered, and the move targets of those that are removed.
func (b Builder) AddUnits(ctx context.Context, state *pullrequest.State, query planner.Query, next *pullrequest.Analysis) error {
	query.ExtraEdges = state.Workflow.Scope.Edges
	result, err := b.Planner.FindAffected(ctx, b.Repo, query)
	if err != nil {
		return err
	}
	next.SetPlannerResult(result.Units, result.UpstreamSpecs, result.UnitIDs, result.Problems, result.Warnings)
	next.PossibleDependents = result.PossibleDependents
	if err := b.addOrphanedUnits(ctx, state, next, result.MissingUnits); err != nil {
		return err
	}
	return b.findMoveTargets(ctx, next)
}

// addOrphanedUnits adds, as removed units, those of missingIDs that this pull request applied and that exist in
// neither tree. Each is read from the source that applied it.
func (b Builder) addOrphanedUnits(
	ctx context.Context, state *pullrequest.State, analysis *pullrequest.Analysis, missingIDs []unit.ID,
) error {
	for _, unitID := range missingIDs {
		record := state.Records[unitID]
		source := record.AppliedFrom
		if !record.HasStartedApply() {
			if state.Runs[unitID].Request.Kind != rollout.ApplyRun {
				continue
			}
			source = state.Analysis.GetSource(unitID)
		}
		commit, err := b.MergeSource(ctx, source)
		if err != nil {
			return err
		}
		inventory, err := b.Planner.BuildInventory(ctx, b.Repo, commit)
		if err != nil {
			return err
		}
		if affected, found := inventory.DescribeUnit(unitID, unit.Removed); found {
			affected.Reasons = []string{"applied by this pull request, then removed from it"}
			analysis.Units = append(analysis.Units, affected)
			analysis.Sources[unitID] = source
		}
	}
	return nil
}
