package terragrunt

import (
	"path"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"terrace/internal/unit"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

// getDeclaredMocks reads the merged `outputs` block of c.
func (c *config) getDeclaredMocks() unit.DeclaredMocks {
	var declared unit.DeclaredMocks
	outputs := c.findBlock("outputs")
	inherited := parseMergeWithState(outputs, unit.NoMerge)
	values := map[string]cty.Value{}
	for _, output := range outputs.children {
		if output.kind != "output" {
			continue
		}
		declared.Merge = unit.MaxMockMerge(declared.Merge, parseMergeWithState(output, inherited))
		// After a deep merge the last declaration of an output replaces the earlier ones.
		if values[output.label] = output.getValue("mock_value"); output.fields.findField("mock_value").name == "" {
			delete(values, output.label)
		}
	}
	// The strategy of the whole block also applies to the mock_outputs of dependents.
	declared.Merge = unit.MaxMockMerge(declared.Merge, inherited)
	declared.Values = encodeMocks(expr.NewObject(values)).values
	return declared
}

// parseMergeWithState returns the merge_with_state in the mock_strategy of parent, or fallback if it is unset.
// An unknown or unrecognized value counts as the most permissive strategy.
func parseMergeWithState(parent block, fallback unit.MockMerge) unit.MockMerge {
	strategy := fallback
	for _, child := range parent.children {
		value := child.getValue("merge_with_state")
		if child.kind != "mock_strategy" || value.IsNull() {
			continue
		}
		switch name, _ := expr.AsString(value); name {
		case noMerge:
			strategy = unit.NoMerge
		case string(unit.ShallowMerge):
			strategy = unit.ShallowMerge
		default:
			strategy = unit.DeepMerge
		}
	}
	return strategy
}

// inheritConfigFileMocks returns edge with the mocks and unknown syntax of configPath, if that is a file other than the
// upstream's unit file. Terragrunt then reads the `outputs` block from that file.
func (l *loader) inheritConfigFileMocks(scope *expr.Scope, edge Edge, configPath string) Edge {
	node := l.View.Stat(configPath)
	if edge.OrderingOnly || edge.Disabled || node.Status != treefs.File ||
		configPath == l.View.FindUnitConfig(treefs.Dir(configPath)) || path.Base(configPath) == treefs.StackFile {
		return edge
	}
	result, err := l.readCached(configPath, node)
	if err != nil || result.declaredMocks.IsZero() && len(result.unknownSyntax) == 0 && !result.hasUnreadFile {
		return edge
	}
	if result.hasUnreadFile { // A file that only a run can resolve may declare any mock.
		edge.MocksUnresolved = true
		edge.Dependency = edge.InheritMocks(unit.DeclaredMocks{Merge: unit.DeepMerge})
	}
	scope.RecordPath(treefs.Content, configPath)
	l.trace.Merge(&result.trace, scope.ReadChain)
	edge.Dependency = edge.InheritMocks(result.declaredMocks)
	edge.UnknownSyntax = slices.Concat(edge.UnknownSyntax, result.unknownSyntax)
	return edge
}
