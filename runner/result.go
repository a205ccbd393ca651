package runner

import (
	"encoding/json"

	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner/bundle"
)

// Result is the output of a run. It is serializable as JSON, except for the blobs of Bundle, and contains secrets. Close
// it once those blobs are stored.
//
// A run that fails sets the fields that it has reached, but a failed plan sets neither Text, Lineage nor Plan.
type Result struct {
	// Text is the masked, human-readable output of the plan, apply or operation.
	Text  string       `json:"text,omitempty"`
	Hooks []HookOutput `json:"hooks,omitempty"`
	// Warnings name the tools of a plan that are newer than any tested, and explain a change of the checkout's path.
	Warnings []string `json:"warnings,omitempty"`
	// Lineage is the lineage of the state before a PlanRun or LineageRun, or "" if there was no state.
	Lineage string `json:"lineage,omitempty"`
	// HasResources is true if the state that a LineageRun read has a managed resource.
	HasResources bool `json:"hasResources,omitempty"`
	// FailedChecks lists the failures of `check` blocks in the plan or apply, with masked messages.
	FailedChecks []tfplan.FailedCheck `json:"failedChecks,omitempty"`

	// StateLocation identifies the state of a PlanRun that reached the plan, even if that failed.
	StateLocation unit.StateLocation `json:"stateLocation,omitempty"`

	// DeclaredMocks are the mocks that upstreams declare in `outputs` blocks. It is nil unless OutputsResponse.ProbeMocks
	// caused a probe.
	DeclaredMocks map[unit.ID]unit.DeclaredMocks `json:"declaredMocks,omitzero"`
	// DependencyBlocks are the blocks that requested outputs, as Terragrunt evaluated them, possibly including those of
	// upstreams. It is nil unless RunSpec.ReportBlocks is set and the blocks were determined.
	DependencyBlocks []unit.Dependency `json:"dependencyBlocks,omitzero"`

	Secrets SecretReport `json:"secrets,omitzero"`

	Plan  PlanResult  `json:"plan,omitzero"`
	Apply ApplyResult `json:"apply,omitzero"`
}

// Close frees the blobs of the plan's bundle.
func (r Result) Close() error {
	if r.Plan.spool == nil {
		return nil
	}
	return r.Plan.spool.Close()
}

// PlanResult is the plan that a PlanRun created.
type PlanResult struct {
	// IsEmpty means that the plan changes no resource and no output, and does not rewrite the state.
	IsEmpty bool `json:"empty,omitempty"`
	// RewritesState means that the plan's only effect is to store the state with new encryption or backend settings. Its
	// ApplyRun needs RunSpec.RewriteState.
	RewritesState bool `json:"rewritesState,omitempty"`
	// JSON is the output of `show -json`, unmasked. It is nil for an empty plan.
	JSON   json.RawMessage `json:"json,omitempty"`
	Bundle bundle.Bundle   `json:"bundle"`
	// Secrets and Paths are what was removed from Result.Text, and is still present in JSON.
	Secrets []string `json:"secrets,omitempty"`
	Paths   RunPaths `json:"paths"`

	spool *bundle.Spool
}

// ApplyResult is the effect of an ApplyRun.
type ApplyResult struct {
	// IsComplete means that the whole plan was applied. Any error occurred afterwards.
	IsComplete bool `json:"complete,omitempty"`
	// Outputs are read immediately after the apply.
	Outputs tfplan.Outputs `json:"outputs,omitzero"`
	// ErroredState is the state that could not be written to the backend. It is the only copy. If the run wrote
	// several such states, they are concatenated.
	ErroredState []byte `json:"erroredState,omitempty"`
	// IsStateUnsaved means that the backend may lack changes that the apply made. ErroredState may be empty even then.
	IsStateUnsaved bool `json:"stateUnsaved,omitempty"`
	// BackendSerial is the serial of the backend's state after an apply with an ErroredState, or nil if it is unknown.
	BackendSerial *int64 `json:"backendSerial,omitempty"`
}

// HookOutput is the masked output of a hook.
type HookOutput struct {
	Name   string `json:"name"`
	Output string `json:"output"`
}
