package pullrequest

import (
	"maps"
	"slices"

	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// ListDriftedUnits returns the units that a finished drift check found drifted or could not verify.
func (s *State) ListDriftedUnits() []unit.ID {
	driftedUnits := slices.Concat(listUnitIDs(filterWithChanges(s.Evaluate().Units)), s.ListUnverifiedDrift())
	slices.Sort(driftedUnits)
	return driftedUnits
}

// ListUnverifiedDrift returns the previously drifted units that this check skipped or failed to plan.
func (s *State) ListUnverifiedDrift() []unit.ID {
	if len(s.Published.Drifted) == 0 || s.Analysis == nil {
		return nil
	}
	evaluation := s.Evaluate()
	return slices.DeleteFunc(slices.Clone(s.Published.Drifted), func(unitID unit.ID) bool {
		if status := evaluation.GetStatus(unitID); status != nil {
			return status.State != rollout.Failed && status.State != rollout.Blocked
		}
		return !slices.Contains(s.Analysis.LockedUnits, unitID) && len(s.Analysis.Problems) == 0
	})
}

// ExcludeUnits removes lockedUnits from a drift check. It does not modify data shared with other copies of a.
func (a *Analysis) ExcludeUnits(lockedUnits map[unit.ID]bool) {
	upstream := map[unit.ID]unit.Spec{}
	maps.Copy(upstream, a.Upstream)
	a.Upstream, a.LockedUnits = upstream, slices.Clone(a.LockedUnits)
	a.Units = slices.DeleteFunc(slices.Clone(a.Units), func(affected unit.Affected) bool {
		if lockedUnits[affected.ID] {
			a.Upstream[affected.ID] = affected.Spec
			a.LockedUnits = append(a.LockedUnits, affected.ID)
		}
		return lockedUnits[affected.ID]
	})
}

// ExcludeUnit removes the unit unitID from the drift check in progress.
func (s *State) ExcludeUnit(unitID unit.ID) {
	analysis := *s.Analysis
	analysis.ExcludeUnits(map[unit.ID]bool{unitID: true})
	s.SetAnalysis(&analysis)
}
