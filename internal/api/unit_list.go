package api

import "terrace/internal/unit"

// UnitList is the output of `terrace affected --json` and `terrace graph --json`.
type UnitList[T AffectedUnit | GraphUnit] struct {
	Units    []T            `json:"units"`
	Problems []unit.Problem `json:"problems,omitempty"`
}

// AffectedUnit is one entry of `terrace affected --json`.
type AffectedUnit struct {
	ID       unit.ID        `json:"path"`
	Change   unit.Change    `json:"change"`
	Layer    int            `json:"layer"`
	Reasons  []string       `json:"reasons"`
	Problems []unit.Problem `json:"problems,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
}

// GraphUnit is one entry of `terrace graph --json`.
type GraphUnit struct {
	ID           unit.ID        `json:"path"`
	Dependencies []unit.ID      `json:"dependencies"`
	Reads        []string       `json:"reads"`
	Problems     []unit.Problem `json:"problems,omitempty"`
	Warnings     []string       `json:"warnings,omitempty"`
}

// NewAffectedList converts the affected units of a change to their JSON format.
func NewAffectedList(units []unit.Affected, problems []unit.Problem) UnitList[AffectedUnit] {
	newAffectedUnit := func(u unit.Affected) AffectedUnit {
		return AffectedUnit{u.ID, u.Change, u.Layer, u.Reasons, u.Problems, u.Warnings}
	}
	return UnitList[AffectedUnit]{Units: convertAll(units, newAffectedUnit), Problems: problems}
}
