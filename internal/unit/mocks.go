package unit

import (
	"encoding/json"
	"maps"
)

// DeclaredMocks is what the `outputs` block of a unit gives to every dependent.
type DeclaredMocks struct {
	// Values maps each output that has a mock_value to that value, or to nil if it is unresolved.
	Values map[string]json.RawMessage `json:"values,omitempty"`
	// Merge is the most permissive merge_with_state of any mock_strategy in the block.
	Merge MockMerge `json:"merge,omitempty"`
}

// IsZero reports whether the unit declares neither a mock value nor a merge strategy.
func (m DeclaredMocks) IsZero() bool { return len(m.Values) == 0 && m.Merge == NoMerge }

// SyntaxElement locates a block or attribute of a Terragrunt file.
type SyntaxElement struct {
	Kind SyntaxKind `json:"kind"`
	Name string     `json:"name"`
	// File is relative to the repository root. Line is 0 if it is unknown.
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

// SyntaxKind distinguishes blocks from attributes.
type SyntaxKind string

// The kinds of [SyntaxElement].
const (
	BlockSyntax     SyntaxKind = "block"
	AttributeSyntax SyntaxKind = "attribute"
)

// InheritMocks returns d with the mocks that its upstream declares. The mock_outputs of d override them key by key.
func (d Dependency) InheritMocks(declared DeclaredMocks) Dependency {
	if d.OrderingOnly || d.Disabled {
		return d
	}
	if len(declared.Values) > 0 {
		merged := maps.Clone(declared.Values)
		maps.Copy(merged, d.Mocks)
		d.Mocks = merged
	}
	if !d.MockMergeDisabled {
		d.MockMerge = MaxMockMerge(d.MockMerge, declared.Merge)
	}
	return d
}

// MaxMockMerge returns whichever of first and second merges more mock values into real outputs.
func MaxMockMerge(first, second MockMerge) MockMerge {
	if first == NoMerge || second == DeepMerge {
		return second
	}
	return first
}
