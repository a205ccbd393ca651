package planner

import (
	"slices"

	"terrace/internal/git"
	"terrace/internal/unit"
	"terrace/planner/internal/treefs"
)

// findUnreadSubmodules returns a warning for each submodule that no unit reads, because it may contain units.
func (inv *Inventory) findUnreadSubmodules() []unit.Problem {
	var warnings []unit.Problem
	for _, entry := range inv.view.Tree().Entries() {
		if entry.Mode == git.ModeSubmodule && !inv.repoConfig.Ignores(unit.Dir(entry.Path)) && !inv.hasReadsInDir(entry.Path) {
			cause := "Terrace does not plan units in a submodule, and no unit reads this one"
			warnings = append(warnings, unit.Problem{File: entry.Path, Cause: cause})
		}
	}
	return warnings
}

func (inv *Inventory) hasReadsInDir(dir string) bool {
	isInDir := func(read treefs.TracedRead) bool { return treefs.IsWithin(read.Path, dir) }
	return slices.ContainsFunc(inv.nodes, func(n *node) bool {
		return n.role.isUnit() &&
			(slices.ContainsFunc(n.listReads(), isInDir) || n.origin != nil && slices.ContainsFunc(n.origin.Trace.Reads, isInDir))
	})
}
