package outputs

import (
	"slices"

	"terrace/internal/unit"
)

// evaluateUnknownSyntax blocks the unit if syntax that the planner does not know could have supplied a mock for
// dependency. That is ruled out only if every output that the unit may read is named, is in resolution, and is not an
// object, into which a mock could be merged.
func (r *Record) evaluateUnknownSyntax(spec, upstream unit.Spec, dependency unit.Dependency, resolution ResolvedOutputs) {
	unknown := slices.Concat(dependency.UnknownSyntax, spec.UnknownSyntax, upstream.UnknownSyntax)
	if len(unknown) == 0 {
		return
	}
	dependency.Mocks, dependency.MocksUnresolved, dependency.MockMerge = nil, true, unit.DeepMerge
	mockedKeys, _ := findUnavailableOutputs(dependency, resolution.Outputs)
	if dependency.UsesAll || len(mockedKeys) > 0 {
		r.addBlocker(Blocker{Upstream: dependency.ID, Keys: mockedKeys, UnknownSyntax: unknown[0]})
	}
}
