package unit

import "slices"

// Change is the reason why a unit is in a rollout.
type Change string

// Kinds of change.
const (
	Direct    Change = "direct"
	Dependent Change = "dependent"
	Removed   Change = "removed"
)

// Fingerprint is a hash of everything that a unit reads. A plan is valid only while its unit's fingerprint is
// unchanged.
type Fingerprint string

// Affected is a unit of a rollout.
type Affected struct {
	Spec

	// BaseSpec is the unit's spec in the base tree, if that differs. The unit's state contains the inputs of that spec.
	BaseSpec *Spec  `json:"former,omitempty"`
	Change   Change `json:"change"`
	// Layer is 0, or one more than the highest affected unit upstream.
	Layer int `json:"layer"`
	// Reasons are chains such as "tags.yaml → root.hcl → live/env1/app1".
	Reasons []string `json:"reasons"`
	// Upstreams lists the nearest affected upstreams, including those reached through unaffected units. They form no
	// cycle. For a removed unit it lists removed units.
	Upstreams   []ID        `json:"upstreams,omitempty"`
	Fingerprint Fingerprint `json:"fingerprint"`
	// FormerDependents lists the retained affected units that depended on this removed unit.
	FormerDependents []ID `json:"formerDependents,omitempty"`
	// Problems prevent planning the unit.
	Problems []Problem `json:"problems,omitempty"`
	// Warnings do not prevent planning.
	Warnings []string `json:"warnings,omitempty"`
	// MoveWarning is the element of Warnings that no longer applies if the unit has a state.
	MoveWarning string `json:"moveWarning,omitempty"`
}

// IsIncomplete reports whether the unit may have dependency blocks that its spec does not describe. A warning indicates
// something that the planner could not analyze.
func (a Affected) IsIncomplete() bool {
	return a.HasUnreadFiles || slices.ContainsFunc(a.Dependencies, func(d Dependency) bool { return d.Observed }) ||
		slices.ContainsFunc(a.Warnings, func(warning string) bool { return warning != a.MoveWarning })
}
