package outputs

import (
	"slices"

	"terrace/internal/unit"
)

// ListUnknownSensitivity lists the transitive upstreams whose outputs must be read to find which are sensitive: the
// module is remote, a secret could reach the unit's state unmarked, and the plan will not request the outputs. The
// search begins at start, which is current or an earlier spec. hasRecord reports whether an upstream has a Record,
// which also covers its own upstreams.
func ListUnknownSensitivity(current, start unit.Spec, upstreamSpecs map[unit.ID]unit.Spec, hasRecord func(unit.ID) bool) []unit.ID {
	var unknownIDs []unit.ID
	visited := map[unit.ID]bool{}
	for queue := []unit.Spec{start}; len(queue) > 0; queue = queue[1:] {
		for _, dependency := range queue[0].Dependencies {
			unitID := dependency.ID
			if visited[unitID] || !mayExpose(dependency, queue[0].Module) {
				continue
			}
			visited[unitID] = true
			isRequested := alwaysRequestsOutputs(current, unitID)
			if !isRequested && upstreamSpecs[unitID].Module == nil {
				unknownIDs = append(unknownIDs, unitID)
			}
			if !isRequested || !hasRecord(unitID) {
				queue = append(queue, upstreamSpecs[unitID])
			}
		}
	}
	return unknownIDs
}

func alwaysRequestsOutputs(spec unit.Spec, upstream unit.ID) bool {
	return slices.ContainsFunc(spec.Dependencies, func(d unit.Dependency) bool {
		return d.ID == upstream && d.RequestsOutputs() && !d.Speculative && !d.Observed
	})
}

// mayExpose reports whether a secret from dependency could lose its sensitive mark in module.
func mayExpose(dependency unit.Dependency, module *unit.Module) bool {
	isNonSensitive := func(input string) bool { return module == nil || slices.Contains(module.NonSensitiveVariables, input) }
	exposes := dependency.UsesAll
	for _, use := range dependency.Uses {
		exposes = exposes || use.OutsideInputs || slices.ContainsFunc(use.Inputs, isNonSensitive)
	}
	return exposes && dependency.RequestsOutputs()
}
