package runner

import (
	"terrace/internal/gitid"
	"terrace/internal/unit"
	"terrace/runner/bundle"
	"terrace/runner/modules"
)

// RunKind is what a run does to its unit.
type RunKind string

// The kinds of run.
const (
	// PlanRun plans the unit without locking its state.
	PlanRun RunKind = "plan"
	// ApplyRun applies a stored plan.
	ApplyRun RunKind = "apply"
	// LineageRun only reads the lineage of the unit's state, and whether it has resources.
	LineageRun RunKind = "lineage"
)

// RunSpec is the input of a run. It is serializable as JSON and refers to nothing on the server's disk: a run requests
// everything else from its [Server]. It contains credentials.
type RunSpec struct {
	// ID identifies the run's errored state to [Runner.CleanCheckouts]. It must be a valid file name, or empty.
	ID   string  `json:"id,omitempty"`
	Kind RunKind `json:"kind"`
	// Operation, if set, replaces the plan: a PlanRun describes its effect, and an ApplyRun executes it.
	Operation Operation `json:"operation,omitzero"`
	Recovery  Recovery  `json:"recovery,omitzero"`

	// Repository identifies the repository. Together with the unit's ID, it determines the path of the checkout, so it must
	// be the same for every pull request.
	Repository string `json:"repository"`
	// Commit may be newer for an apply than it was for the plan, if the unit's inputs are unchanged.
	Commit gitid.Commit `json:"commit"`
	// Origin is the URL that `git remote get-url origin` prints in the run. It may be empty, and must not contain
	// credentials.
	Origin string    `json:"origin,omitempty"`
	Unit   unit.Spec `json:"unit"`
	// UnitDirs are the directories of all units whose outputs Terragrunt may request.
	UnitDirs []unit.Dir `json:"unitDirs,omitempty"`

	Credentials Credentials `json:"credentials,omitzero"`
	// ModuleCredentials authenticate fetches of private git modules. They are not exposed to the run's processes.
	ModuleCredentials modules.Credentials `json:"moduleCredentials,omitzero"`

	// BeforeHooks and AfterHooks run around the plan or apply. A failing hook fails the run.
	BeforeHooks []Hook `json:"beforeHooks,omitempty"`
	AfterHooks  []Hook `json:"afterHooks,omitempty"`

	// Destroy and PlanFlags are passed to the `plan` command.
	Destroy   bool     `json:"destroy,omitempty"`
	PlanFlags []string `json:"planFlags,omitempty"`
	// Preview is set if the unit reads a pending output. The run then plans rewritten code, and returns no bundle.
	Preview *Preview `json:"preview,omitempty"`
	// RequirePersistentState fails a plan with changes if its apply would be refused for losing the state.
	RequirePersistentState bool `json:"requirePersistentState,omitempty"`
	// SensitivityProbes are the directories of upstreams whose outputs the server needs before the unit is evaluated,
	// although the unit may not request them. They cost one more Terragrunt invocation, which skips unreachable units.
	SensitivityProbes []unit.Dir `json:"sensitivityProbes,omitempty"`
	// ReportBlocks requests Result.DependencyBlocks, which costs one more Terragrunt invocation if outputs were
	// requested. The run fails if the blocks cannot be determined.
	ReportBlocks bool `json:"reportBlocks,omitempty"`

	// RewriteState means that the state is stored with outdated settings. A PlanRun then creates no empty plan, and an
	// ApplyRun writes the state even if it is unchanged.
	RewriteState bool `json:"rewriteState,omitempty"`

	// Manifest describes the bundle that an ApplyRun applies.
	Manifest bundle.Manifest `json:"manifest,omitzero"`
}

// Credentials give a unit's processes access to its state and providers.
type Credentials struct {
	// Env contains NAME=VALUE pairs.
	Env []string `json:"env,omitempty"`
	// IsExclusive removes the operator's credentials, both variables and files in the home directory.
	IsExclusive bool `json:"exclusive,omitempty"`
}

func (c Credentials) isZero() bool { return len(c.Env) == 0 && !c.IsExclusive }

// Hook is a shell command that runs in the sandbox, in the unit's directory.
type Hook struct {
	Name    string `json:"name"`
	Command string `json:"command"`
}
