package pullrequest

import (
	"slices"

	"terrace/internal/unit"
)

// includePossibleDependents adds to the scope each unit with unknown dependencies that may read an output that the pull
// request changes. Only its plan can discover whether it does.
func (s *State) includePossibleDependents() {
	if s.Mode == ModeDrift {
		return
	}
	for _, candidate := range s.Analysis.PossibleDependents {
		if slices.ContainsFunc(s.Analysis.Units, func(affected unit.Affected) bool {
			return affected.ID != candidate.ID && candidate.MayDependOn(affected.Spec) && s.changesOutputs(affected)
		}) {
			s.includeUnit(candidate.ID)
		}
	}
}

// changesOutputs reports whether the pull request changes or has changed an output in an existing state of affected.
func (s *State) changesOutputs(affected unit.Affected) bool {
	record := s.Records[affected.ID]
	plan := record.Plan
	return plan != nil && plan.Lineage != "" && len(plan.ChangedOutputs)+len(record.ModifiedOutputs) > 0
}
