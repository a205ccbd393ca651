package execution

import (
	"fmt"

	"terrace/internal/outputs"
	"terrace/internal/unit"
)

// MissedDependencyError means that Terragrunt requested outputs of Upstream that the planner did not detect as a
// dependency.
type MissedDependencyError struct {
	Upstream unit.ID
}

func (e *MissedDependencyError) Error() string {
	return fmt.Sprintf("it reads the outputs of %s, and Terrace cannot order the two units", e.Upstream)
}

// needsOrdering reports whether an edge to the upstream unitID affects the run order. A removed unit is ordered only
// against units that are also destroyed.
func (s *planServer) needsOrdering(unitID unit.ID) bool {
	_, isRemoved := s.task.State.Analysis.Sources[unitID]
	return s.affected.Change != unit.Removed || isRemoved || s.task.State.Records[unitID].Options.Destroy
}

// completeSpec extends the unit's incomplete spec with the dependency blocks that the run reported.
func (s *planServer) completeSpec(blocks []unit.Dependency) {
	for i, block := range blocks {
		blocks[i] = block.InheritMocks(s.upstreams[block.ID].DeclaredMocks)
	}
	s.completedSpec = new(outputs.AddDiscoveredDependencies(s.affected.Spec, blocks))
}

// getSpec returns the unit's spec with the dependencies known so far. Until the blocks of an incomplete spec are
// reported, it is assumed to read every resolved output.
func (s *planServer) getSpec() unit.Spec {
	if s.completedSpec != nil {
		return *s.completedSpec
	}
	var blocks []unit.Dependency
	if s.affected.IsIncomplete() {
		for _, input := range s.inputs {
			blocks = append(blocks, unit.Dependency{ID: input.Upstream, UsesAll: true})
		}
	}
	return outputs.AddDiscoveredDependencies(s.affected.Spec, blocks)
}

// checkMissedDependencies returns a MissedDependencyError if the unit may read outputs that the rollout does not track,
// since a change to them would not trigger a replan.
func (s *planServer) checkMissedDependencies() error {
	if s.completedSpec != nil && s.affected.Change != unit.Removed {
		if unitID, found := outputs.FindUndeclaredUpstream(s.affected.Spec, *s.completedSpec); found {
			return &MissedDependencyError{Upstream: unitID}
		}
	}
	return nil
}
