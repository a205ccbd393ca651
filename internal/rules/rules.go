// Package rules computes the effective rules of a repository. A repository can tighten the server's rules but not
// loosen them.
//
// The JSON encodings of Policy, Principals and Hook are hashed into fingerprints, so reordering their fields
// invalidates stored plans.
package rules

import (
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"terrace/internal/unit"
)

// Rules holds the effective rules of one repository at one commit of a base branch. It contains no secret.
type Rules struct {
	Approvals int  `json:"approvals"`
	Mergeable bool `json:"mergeable,omitempty"`
	PlanOnly  bool `json:"planOnly,omitempty"`
	Automerge bool `json:"automerge,omitempty"`
	// MaxApplies limits the concurrent applies of a pull request. 0 means unlimited.
	MaxApplies int `json:"maxApplies,omitempty"`

	Owners   []Owners `json:"owners,omitempty"`
	Policies []Policy `json:"policies,omitempty"`
	// Hooks is in execution order.
	Hooks []Hook `json:"hooks,omitempty"`

	// Use AllowsApply and FindStage to evaluate ApplyBranches and Stages.
	ApplyBranches Layers[string] `json:"applyBranches,omitzero"`
	Stages        Layers[Stage]  `json:"stages,omitzero"`

	// EmergencyTeam is empty if emergency applies are disabled.
	EmergencyTeam string `json:"emergencyTeam,omitempty"`
	// VolatileAttributes holds patterns that tfplan.ParseVolatilePattern accepts.
	VolatileAttributes []string `json:"volatile,omitempty"`
	// DriftInterval is 0 if drift detection is disabled.
	DriftInterval time.Duration `json:"driftEvery,omitempty"`
}

// Layers keeps the server's and the repository's lists separate, because concatenation would let the repository
// override the server.
type Layers[T any] struct {
	Server []T `json:"server,omitempty"`
	Repo   []T `json:"repo,omitempty"`
}

// StagePosition is a unit's position in the apply order.
type StagePosition struct {
	// Order is lower for earlier stages, and may have gaps. It is 0 for units in no stage, which are applied first.
	Order  int
	Name   string
	Manual bool
}

// FindStage returns the first stage that covers dir. The repository's stages order the units within each of the
// server's stages.
func (r Rules) FindStage(dir unit.Dir) StagePosition {
	serverStage, repoStage := findFirstStage(r.Stages.Server, dir), findFirstStage(r.Stages.Repo, dir)
	name := serverStage.Name + repoStage.Name
	switch {
	case serverStage.Name == repoStage.Name:
		name = serverStage.Name
	case serverStage.Name != "" && repoStage.Name != "":
		name = serverStage.Name + "/" + repoStage.Name
	}
	order := serverStage.Order*(len(r.Stages.Repo)+1) + repoStage.Order
	return StagePosition{Order: order, Name: name, Manual: serverStage.Manual || repoStage.Manual}
}

func findFirstStage(stages []Stage, dir unit.Dir) StagePosition {
	for i, stage := range stages {
		if stage.Units.Covers(dir) {
			return StagePosition{Order: i + 1, Name: stage.Name, Manual: stage.Manual}
		}
	}
	return StagePosition{}
}

// AllowsApply reports whether pull requests into baseBranch may lock and apply. It is false in plan-only mode.
func (r Rules) AllowsApply(baseBranch, defaultBranch string) bool {
	if r.PlanOnly || baseBranch == "" {
		return false
	}
	matchesBranch := func(globs []string) bool {
		return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, baseBranch) })
	}
	branches := r.ApplyBranches
	return baseBranch == defaultBranch || matchesBranch(branches.Server) && (len(branches.Repo) == 0 || matchesBranch(branches.Repo))
}

// ListHooks returns the hooks of phase in execution order.
func (r Rules) ListHooks(phase HookPhase) []Hook {
	return slices.DeleteFunc(slices.Clone(r.Hooks), func(hook Hook) bool { return hook.Phase != phase })
}
