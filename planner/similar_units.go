package planner

import (
	"path"
	"slices"
	"strings"

	"terrace/internal/unit"
)

// FindSimilarUnits returns the planned units that may be a copy of the unit with id in other: those with the same module
// in any version, directory name or files.
func (inv *Inventory) FindSimilarUnits(other *Inventory, id unit.ID) []unit.ID {
	original := other.findUnit(id)
	if original == nil {
		return nil
	}
	similarityKeys := other.buildSimilarityKeys(original)
	return inv.filterIDs(func(n *node) bool {
		return n.role == rolePlanned && len(n.problems) == 0 && (n.Source != "" && n.getModuleAddress() == original.getModuleAddress() ||
			path.Base(string(n.dir)) == path.Base(string(original.dir)) ||
			slices.ContainsFunc(inv.buildSimilarityKeys(n), func(key string) bool { return slices.Contains(similarityKeys, key) }))
	})
}

// getModuleAddress returns the unit's source without its ref or version.
func (n *node) getModuleAddress() string {
	address, _, _ := strings.Cut(n.Source, "?")
	return address
}

// ListExcludedUnits returns the sorted units that are defined but not planned.
func (inv *Inventory) ListExcludedUnits() []unit.ID {
	return inv.filterIDs(func(n *node) bool { return n.role.isUnit() && n.role != rolePlanned })
}
