package outputs

import (
	"slices"

	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

// Record describes the dependency outputs that a plan was created with, and their consequences. It may be stored
// unencrypted.
type Record struct {
	Upstreams map[unit.ID]UpstreamRecord `json:"fed,omitempty"`
	// Pending names the placeholders that the unit may read, such as "network.id", including inherited ones. If it is not
	// empty, the plan is a preview.
	Pending []string `json:"pending,omitempty"`
	// Placeholders holds their values, for tfplan.SummaryOptions. They are mocks from the repository or generated, so
	// they are not secret.
	Placeholders []tfplan.Placeholder `json:"standIns,omitempty"`
	Blockers     []Blocker            `json:"blocked,omitempty"`
	Mocks        []AllowedMock        `json:"mocks,omitempty"`

	// Redacted is true if a secret reaches the plan unmarked, so that its values, log and errors must not be shown.
	Redacted bool `json:"withheld,omitempty"`
	// UnmarkedVariables lists the variables that the author can mark sensitive to avoid the redaction.
	UnmarkedVariables []string `json:"markSensitive,omitempty"`
	// SecretOutputs is true if dependents must treat all the unit's outputs as secret.
	SecretOutputs bool `json:"secretOutputs,omitempty"`
	// Exposure describes the secrets that applying the plan writes to the state unmarked.
	Exposure Exposure `json:"exposure,omitzero"`
}

// IsNeverApplied reports whether the plan is blocked because upstream is not known to be applied.
func (r *Record) IsNeverApplied(upstream unit.ID) bool {
	return slices.ContainsFunc(r.Blockers, func(blocker Blocker) bool { return blocker.Upstream == upstream && blocker.NeverApplied })
}

// Exposure describes how secrets reach a unit without a sensitive mark. It is zero if none does.
type Exposure struct {
	// Inputs lists the variables that receive a secret and are not known to be sensitive.
	Inputs []string `json:"inputs,omitempty"`
	// OutsideInputs is true if a secret arrives by another or an unknown route.
	OutsideInputs bool `json:"elsewhere,omitempty"`
}

// IsExposed reports whether a secret reaches the unit unmarked.
func (e Exposure) IsExposed() bool { return e.OutsideInputs || len(e.Inputs) > 0 }

// UpstreamRecord describes the outputs that were resolved for one upstream.
type UpstreamRecord struct {
	// Hashes covers the planned outputs if they came from a plan, otherwise the actual ones.
	Hashes tfplan.OutputHashes `json:"marks,omitempty"`
	// PlannedChanges lists the outputs that the upstream's plan adds, changes or deletes.
	PlannedChanges []string `json:"planned,omitempty"`
	// IsProvisional is true if the outputs contained a placeholder or a value derived from one.
	IsProvisional bool `json:"unreal,omitempty"`
}

// Blocker records that a mock may have been used or an output is missing, and that nothing in the rollout creates that
// output.
type Blocker struct {
	Upstream unit.ID `json:"upstream"`
	// Keys is empty if the affected outputs are unknown.
	Keys []string `json:"keys,omitempty"`
	// NeverApplied means that the upstream has no outputs and no plan, and that nothing proves that it is applied.
	NeverApplied bool `json:"neverApplied,omitempty"`
	// UnknownSyntax, if set, is the block or attribute that may have supplied a mock, which the planner does not know.
	UnknownSyntax unit.SyntaxElement `json:"unknownSyntax,omitzero"`
}

// AllowedMock is a use of mocks that the author explicitly allowed for apply.
type AllowedMock struct {
	Upstream unit.ID    `json:"upstream"`
	Keys     []string   `json:"keys,omitempty"`
	Reason   MockReason `json:"reason"`
}

// MockReason is the setting that allows a mock.
type MockReason string

// Mock reasons, worded as in the unit's configuration.
const (
	SkipOutputs     MockReason = "skip_outputs = true"
	Disabled        MockReason = "enabled = false"
	AllowedForApply MockReason = "mock_outputs_allowed_terraform_commands names apply"
)
