package unit

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// Kind determines which program runs in a unit's directory.
type Kind string

// The kinds of unit.
const (
	Terragrunt Kind = "terragrunt"
	RootModule Kind = "root"
)

// Spec is the result of statically analyzing a unit. It is stored unencrypted, so it contains only data from the
// repository.
type Spec struct {
	ID ID `json:"path"`
	// ExplicitDir is the unit's directory if ID is not that directory's default ID, and otherwise empty. Read [Spec.Dir].
	ExplicitDir Dir  `json:"dir,omitempty"`
	Kind        Kind `json:"kind"`
	// Stack is the directory of the outermost stack file that generates the unit.
	Stack Dir `json:"stack,omitempty"`
	// Binary is the unit's terraform_binary attribute.
	Binary       string       `json:"binary,omitempty"`
	Versions     Versions     `json:"versions,omitzero"`
	Dependencies []Dependency `json:"dependencies,omitempty"`
	// HasUnreadFiles is true if Terragrunt may load a file that the planner could not, which may have more dependency
	// blocks.
	HasUnreadFiles bool `json:"unread,omitempty"`
	// DeclaredMocks are the mocks that the unit's `outputs` block gives to its dependents.
	DeclaredMocks DeclaredMocks `json:"declaredMocks,omitzero"`
	// UnknownSyntax lists what the planner does not know at the top level of the unit's files and in its `outputs` block.
	UnknownSyntax []SyntaxElement `json:"unknownSyntax,omitempty"`
	// Workspace and VarFiles are set only for root modules without Terragrunt. VarFiles are relative to the repository
	// root.
	Workspace string   `json:"workspace,omitempty"`
	VarFiles  []string `json:"varFiles,omitempty"`

	// LFSPaths are the Git LFS files and the paths in submodules that the unit or its upstreams may read, sorted.
	LFSPaths []string `json:"lfsPaths,omitempty"`

	// BackendHash identifies the location of the state. It is empty if that is unresolved.
	BackendHash string `json:"state,omitempty"`
	// StorageHash identifies the backend settings that take effect only when the state is written, such as `kms_key_id`.
	StorageHash string `json:"storage,omitempty"`

	PreventDestroy    bool `json:"preventDestroy,omitempty"`
	ExcludedFromApply bool `json:"excludedFromApply,omitempty"`

	// SecretInputs names the inputs that derive from a secret.
	SecretInputs []string   `json:"secretInputs,omitempty"`
	Secrets      SecretFlow `json:"secretFlow,omitzero"`
	// Module is nil unless the unit's module is in the repository.
	Module *Module `json:"module,omitempty"`
}

// Dir returns the directory that contains the unit's configuration.
func (s Spec) Dir() Dir { return cmp.Or(s.ExplicitDir, s.ID.DefaultDir()) }

// Versions are the tool versions that files such as .tool-versions pin.
type Versions struct {
	Terragrunt string `json:"terragrunt,omitempty"`
	OpenTofu   string `json:"opentofu,omitempty"`
	Terraform  string `json:"terraform,omitempty"`
}

// Module is what a unit's root module declares.
type Module struct {
	NonSensitiveVariables []string `json:"plainVariables,omitempty"`
	SensitiveOutputs      []string `json:"sensitiveOutputs,omitempty"`
	// RemoteStateOutputs names the outputs, other than identifiers, that it reads unmarked through terraform_remote_state.
	RemoteStateOutputs []string `json:"remoteStateOutputs,omitempty"`
}

// Dependency is one edge to an upstream, or a disabled dependency block.
type Dependency struct {
	// Name is the block's label.
	Name string `json:"name,omitempty"`
	ID   ID     `json:"path"`
	// OrderingOnly marks an edge that provides no outputs, as in a `dependencies` block.
	OrderingOnly bool `json:"bare,omitempty"`
	SkipOutputs  bool `json:"skipOutputs,omitempty"`
	// Disabled marks `enabled = false`, which is no edge but still yields mocks.
	Disabled bool `json:"disabled,omitempty"`

	// Speculative marks one of the units that an unresolved config_path may refer to.
	Speculative bool `json:"guessed,omitempty"`
	// Observed marks an edge that was discovered only at run time, possibly on an earlier commit.
	Observed bool `json:"observed,omitempty"`

	// Mocks maps each mocked output to its value, or to nil if that is unresolved.
	Mocks map[string]json.RawMessage `json:"mocks,omitempty"`
	// MocksUnresolved means that even the mocks' keys are unknown.
	MocksUnresolved bool      `json:"mocksUnresolved,omitempty"`
	MockMerge       MockMerge `json:"mockMerge,omitempty"`
	// MockMergeDisabled means that the block sets no_merge explicitly, which overrides the upstream's strategy.
	MockMergeDisabled bool `json:"mockMergeDisabled,omitempty"`
	// UnknownSyntax lists what the planner does not know in the block, or in the read file that contains it.
	UnknownSyntax []SyntaxElement `json:"unknownSyntax,omitempty"`
	// MocksAllowedForApply is true if the allowed commands explicitly include "apply".
	MocksAllowedForApply bool `json:"mocksMeantForApply,omitempty"`

	// Uses has an entry for each output that the unit references by name.
	Uses map[string]OutputUse `json:"uses,omitempty"`
	// UsesAll means that the unit may read any output, and pass it anywhere.
	UsesAll bool `json:"usesAll,omitempty"`
}

// RequestsOutputs reports whether Terragrunt requests the upstream's outputs.
func (d Dependency) RequestsOutputs() bool { return !d.OrderingOnly && !d.SkipOutputs && !d.Disabled }

// MayRead reports whether the unit may read the upstream's output.
func (d Dependency) MayRead(output string) bool {
	_, isUsed := d.Uses[output]
	return d.RequestsOutputs() && (isUsed || d.UsesAll)
}

// MockMerge is a mock_outputs_merge_strategy_with_state.
type MockMerge string

// Strategies by which Terragrunt merges mocks into actual outputs.
const (
	NoMerge      MockMerge = ""
	ShallowMerge MockMerge = "shallow"
	DeepMerge    MockMerge = "deep_map_only"
)

// OutputUse describes where an upstream's output is used.
type OutputUse struct {
	Inputs []string `json:"inputs,omitempty"`
	// OutsideInputs is true if the output is also used elsewhere, such as in a generate block or a hook.
	OutsideInputs bool `json:"elsewhere,omitempty"`
}

// Problem is an error in a repository that its author can fix.
type Problem struct {
	// File is relative to the repository root. File and Line may be unset.
	File  string `json:"file,omitempty"`
	Line  int    `json:"line,omitempty"`
	Cause string `json:"cause"`
}

func (p Problem) String() string {
	switch {
	case p.File == "":
		return p.Cause
	case p.Line == 0:
		return p.File + ": " + p.Cause
	default:
		return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Cause)
	}
}
