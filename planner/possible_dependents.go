package planner

import "terrace/internal/unit"

// listPossibleDependents returns the planned units that may have dependencies without an edge, not even a speculative
// one. A remote stack unit is written for its stack, and can reach a unit outside it only through its values.
func (inv *Inventory) listPossibleDependents() []unit.PossibleDependent {
	var dependents []unit.PossibleDependent
	for _, n := range inv.nodes {
		switch {
		case n.role != rolePlanned || n.isPlaceholder:
		case n.HasUnknownConfig:
			dependents = append(dependents, unit.PossibleDependent{ID: n.id})
		case n.IsRemote:
			dependents = append(dependents, unit.PossibleDependent{ID: n.id, Stack: n.buildSpec().Stack})
		}
	}
	return dependents
}
