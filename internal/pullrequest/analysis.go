package pullrequest

import (
	"slices"

	"terrace/internal/gitid"
	"terrace/internal/rollout"
	"terrace/internal/rules"
	"terrace/internal/unit"
)

// Analysis is the result of statically analyzing one commit.
type Analysis struct {
	Source rollout.Source `json:"source"`
	// Commit is the result of merging Source.
	Commit gitid.Commit `json:"commit,omitempty"`
	// LastUnmergedBase is the last base commit that did not contain the pull request's changes.
	LastUnmergedBase gitid.Commit `json:"unmerged,omitempty"`
	// ServerRulesHash is a hash of the server rules.
	ServerRulesHash string `json:"server,omitempty"`
	// ScopeGeneration is the Scope.Generation that was analyzed.
	ScopeGeneration int    `json:"scope,omitempty"`
	Diff            string `json:"diff,omitempty"`

	Units []unit.Affected `json:"units,omitempty"`
	// Upstream holds the unaffected upstreams of Units.
	Upstream map[unit.ID]unit.Spec `json:"upstream,omitempty"`
	// ChangedUpstreams lists the unverified upstreams that changed on the base branch since the previous analysis.
	ChangedUpstreams []unit.ID `json:"moved,omitempty"`
	// PossibleDependents lists the units whose dependencies only a plan can discover.
	PossibleDependents []unit.PossibleDependent `json:"possibleDependents,omitempty"`
	// UnitIDs lists every unit of the commit, sorted.
	UnitIDs  []unit.ID      `json:"paths,omitempty"`
	Problems []unit.Problem `json:"problems,omitempty"`
	// Warnings name the changed files that the planner does not follow.
	Warnings []unit.Problem `json:"warnings,omitempty"`
	// LockedUnits lists the units that a drift check skips because a pull request has locked them.
	LockedUnits []unit.ID `json:"locked,omitempty"`
	// Sources holds the source tree of each removed unit.
	Sources map[unit.ID]rollout.Source `json:"sources,omitempty"`
	// MoveTargets maps a removed unit to a retained one with the same backend settings.
	MoveTargets map[unit.ID]unit.ID `json:"heirs,omitempty"`
	// ExcludedUnits lists, sorted, the units that are retained but not planned. It is set only if a unit is removed.
	ExcludedUnits []unit.ID `json:"dormant,omitempty"`

	// Rules, Codeowners and Projects come from the server and the base branch.
	Rules      rules.Rules        `json:"rules"`
	Codeowners string             `json:"codeowners,omitempty"`
	Projects   map[string]unit.ID `json:"projects,omitempty"`
}

// GetSource returns the source tree in which the unit unitID runs.
func (a *Analysis) GetSource(unitID unit.ID) rollout.Source {
	if source, isRemoved := a.Sources[unitID]; isRemoved {
		return source
	}
	return a.Source
}

// SetPlannerResult stores the planner's result. A removed unit runs in the base tree.
func (a *Analysis) SetPlannerResult(
	units []unit.Affected, upstream map[unit.ID]unit.Spec, unitIDs []unit.ID, problems, warnings []unit.Problem,
) {
	a.Units, a.Upstream, a.UnitIDs = slices.Clone(units), upstream, slices.Sorted(slices.Values(unitIDs))
	a.Problems, a.Warnings = problems, warnings
	a.Sources = map[unit.ID]rollout.Source{}
	for _, affected := range units {
		if affected.Change == unit.Removed {
			a.Sources[affected.ID] = rollout.Source{Base: a.Source.Base}
		}
	}
}

func (a *Analysis) isRetained(unitID unit.ID) bool {
	_, isPlanned := slices.BinarySearch(a.UnitIDs, unitID)
	_, isExcluded := slices.BinarySearch(a.ExcludedUnits, unitID)
	return isPlanned || isExcluded
}
