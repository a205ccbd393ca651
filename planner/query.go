package planner

import (
	"terrace/internal/gitid"
	"terrace/internal/unit"
)

// Query specifies a change to analyze.
type Query struct {
	// Head is the result of merging the change into Base.
	Base, Head gitid.Commit
	// Include lists units to treat as directly affected, regardless of the change.
	Include []unit.ID
	// All treats every unit as directly affected.
	All bool
	// ExtraEdges maps a unit to the dependencies discovered at run time.
	ExtraEdges map[unit.ID][]unit.ID
}

// Result is the result of a [Query].
type Result struct {
	// Units are sorted by layer, then ID.
	Units []unit.Affected
	// UpstreamSpecs holds the unaffected transitive dependencies of Units, in either tree.
	UpstreamSpecs map[unit.ID]unit.Spec
	// PossibleDependents lists the units of Head, affected or not, that may have dependencies without an edge.
	PossibleDependents []unit.PossibleDependent
	// MissingUnits lists the entries of Include that exist in neither tree.
	MissingUnits []unit.ID
	// Problems holds the repository-level errors.
	Problems []unit.Problem
	// Warnings identifies the changed files that Terrace does not follow.
	Warnings []unit.Problem
	// UnitIDs lists every unit in Head.
	UnitIDs []unit.ID
	// ChangedFiles lists the files that differ between the trees.
	ChangedFiles []string
}
