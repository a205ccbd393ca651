package outputs

import (
	"slices"

	"terrace/internal/unit"
)

// AddDiscoveredDependencies returns spec with the dependency blocks that a run discovered. A block that the planner
// also found keeps the planner's output uses.
func AddDiscoveredDependencies(spec unit.Spec, blocks []unit.Dependency) unit.Spec {
	staticDependencies := spec.Dependencies
	spec.Dependencies = slices.Clone(staticDependencies)
	for _, block := range blocks {
		isSameBlock := func(d unit.Dependency) bool {
			return block.Name != "" && d.Name == block.Name && d.ID == block.ID && d.RequestsOutputs()
		}
		if i := slices.IndexFunc(staticDependencies, isSameBlock); i >= 0 {
			block.Uses, block.UsesAll = staticDependencies[i].Uses, staticDependencies[i].UsesAll
		}
		if block.MockMerge == unit.NoMerge && block.UsesAll {
			// Its mocks apply only if there are no outputs at all, which blocks the unit anyway.
			block.Mocks = nil
		}
		spec.Dependencies = append(spec.Dependencies, block)
	}
	return spec
}

// FindUndeclaredUpstream returns an upstream from which completedSpec may read more outputs than staticSpec, the
// planner's result.
func FindUndeclaredUpstream(staticSpec, completedSpec unit.Spec) (unit.ID, bool) {
	for _, block := range completedSpec.Dependencies {
		readsAllOutputs := func(d unit.Dependency) bool { return d.ID == block.ID && d.UsesAll && d.RequestsOutputs() }
		if readsAllOutputs(block) && !slices.ContainsFunc(staticSpec.Dependencies, readsAllOutputs) {
			return block.ID, true
		}
	}
	return "", false
}
