package execution

import (
	"slices"

	"terrace/internal/unit"
)

// needsMockProbe reports whether upstream may declare mocks for this unit in a file that the planner could not read.
func (s *planServer) needsMockProbe(upstream unit.ID) bool {
	spec, isKnown := s.upstreams[upstream]
	return (spec.HasUnreadFiles || !isKnown) && mayReadDirectly(s.affected, upstream)
}

// addDeclaredMocks adds the result of the run's mock probe to the specs of the upstreams and of the unit.
func (s *planServer) addDeclaredMocks(declaredMocks map[unit.ID]unit.DeclaredMocks) {
	for upstream, mocks := range declaredMocks {
		spec := s.upstreams[upstream]
		spec.DeclaredMocks = mocks
		s.upstreams[upstream] = spec
	}
	s.affected.Dependencies = slices.Clone(s.affected.Dependencies)
	for i, dependency := range s.affected.Dependencies {
		// An edge without a label only approximates one of the run's dependency blocks.
		if dependency.Name != "" {
			s.affected.Dependencies[i] = dependency.InheritMocks(declaredMocks[dependency.ID])
		}
	}
}
