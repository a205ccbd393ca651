package rollout

import "terrace/internal/unit"

// StateOwner is a unit that uses a state.
type StateOwner struct {
	Unit unit.ID `json:"unit"`
	// PullRequest is the number of the pull request that has locked the state, or 0 for a unit of the same rollout.
	PullRequest int `json:"pullRequest,omitempty"`
}

// indexStateLocations returns the retained units by the state location that a plan of their current code reported.
func (r Rollout) indexStateLocations() map[unit.StateLocation][]unit.ID {
	unitsByLocation := map[unit.StateLocation][]unit.ID{}
	for i := range r.Units {
		affected := &r.Units[i]
		plan := r.Records[affected.ID].Plan
		if plan != nil && plan.StateLocation != "" && plan.Inputs.Fingerprint == affected.Fingerprint && affected.Change != unit.Removed {
			unitsByLocation[plan.StateLocation] = append(unitsByLocation[plan.StateLocation], affected.ID)
		}
	}
	return unitsByLocation
}

// findStateConflict returns another unit that uses the state of the plan of s, or the zero value. A removed unit has no
// conflict, because it moves to the unit that has its state.
func (e *Evaluation) findStateConflict(s *UnitStatus) StateOwner {
	if s.Change == unit.Removed {
		return StateOwner{}
	}
	for _, unitID := range e.unitsByLocation[s.Record.Plan.StateLocation] {
		if unitID != s.ID {
			return StateOwner{Unit: unitID}
		}
	}
	return s.Record.Plan.StateConflict
}
