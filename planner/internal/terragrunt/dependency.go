package terragrunt

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"terrace/internal/unit"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

// Edge is a dependency as declared in a file. Its upstream may not exist.
type Edge struct {
	unit.Dependency

	File string
	Line int
	// Pattern is set if the path is unresolved. The upstream is then any matching unit below Path.
	Pattern string
	// IsUncertain is true if the edge may be inactive, in which case its upstream need not exist.
	IsUncertain bool
	// FromEnv is true if the path depends on the environment, and so must not be displayed unless it is a unit's path.
	FromEnv bool
}

// GetTargetDir returns the directory that the edge's config_path refers to. It need not contain a unit.
func (e Edge) GetTargetDir() string { return string(e.ID.DefaultDir()) }

// listOpaqueEdges returns the edges of c, assuming that any of their outputs may be used anywhere.
func (l *loader) listOpaqueEdges(c *config, withOrderingOnly bool) []Edge {
	edges := l.listDeclaredEdges(c, withOrderingOnly)
	for i := range edges {
		edges[i].Uses, edges[i].UsesAll = nil, !edges[i].OrderingOnly
		edges[i].UnknownSyntax = slices.Concat(edges[i].UnknownSyntax, c.unknownSyntax)
	}
	return edges
}

func (l *loader) listDeclaredEdges(c *config, withOrderingOnly bool) []Edge {
	var edges []Edge
	for _, b := range c.blocks {
		switch {
		case b.kind == "dependencies" && withOrderingOnly:
			edges = append(edges, l.resolveEdges(b.fields.findField("paths"), Edge{OrderingOnly: true})...)
		case b.kind == "dependency":
			edge := Edge{Dependency: describeDependency(b), IsUncertain: !b.getValue("enabled").IsKnown()}
			readsInputs := recordUses(&edge.Dependency, c.references)
			if b.getValue("config_path").IsNull() && !edge.Disabled {
				b.scope.AddProblem(b.syntax.TypeRange, expr.Errorf("the dependency %q has no config_path", b.label))
			}
			blockEdges := l.resolveEdges(b.fields.findField("config_path"), edge)
			if edges = append(edges, blockEdges...); readsInputs && len(blockEdges) == 1 && blockEdges[0].Pattern == "" {
				l.readUpstreamInputs(b.scope, blockEdges[0].GetTargetDir())
			}
		}
	}
	return edges
}

// readUpstreamInputs records the reads behind dependency.NAME.inputs, which can change without a change of outputs.
func (l *loader) readUpstreamInputs(scope *expr.Scope, dir string) {
	name := l.View.FindUnitConfig(dir)
	if node := scope.Stat(treefs.Content, name); node.Status == treefs.File {
		if result, err := l.readCached(name, node); err == nil {
			l.trace.Merge(&result.trace, scope.ReadChain)
		}
	}
}

func (l *loader) resolveEdges(paths field, edge Edge) []Edge {
	texts := paths.resolveStrings()
	var edges []Edge
	for _, text := range texts.Values {
		target := l.ResolvePath(l.dir, text)
		edge.File, edge.Line, edge.FromEnv = paths.scope.File, texts.Range.Start.Line, texts.FromEnv
		edge.Pattern, edge.IsUncertain = strings.TrimSuffix(target.Pattern, "/"+treefs.UnitFile), edge.IsUncertain || !texts.IsKnown
		if target.IsOutside {
			if !edge.Disabled && !edge.IsUncertain {
				paths.scope.AddProblem(texts.Range, l.NewEscapeError(text))
			}
			continue
		}
		if edge.ID = unit.Dir(target.Path).DefaultID(); target.Pattern == "" && !edge.Disabled {
			edge.ID = unit.Dir(l.resolveUpstreamDir(paths.scope, target.Path)).DefaultID()
		}
		edges = append(edges, l.inheritConfigFileMocks(paths.scope, edge, target.Path))
	}
	return edges
}

// resolveUpstreamDir returns the unit directory for name, which may be a unit file or traverse a symbolic link.
func (l *loader) resolveUpstreamDir(scope *expr.Scope, name string) string {
	node := l.View.Stat(name)
	if base := path.Base(name); node.Status == treefs.File || base == treefs.UnitFile || base == treefs.StackFile {
		name = treefs.Dir(name)
		node = l.View.Stat(name)
	}
	scope.RecordPath(treefs.Existence, name)
	if len(node.Links) > 0 && node.Status == treefs.Directory && l.componentsByDir[name] == nil {
		return node.Path
	}
	return name
}

func describeDependency(b block) unit.Dependency {
	dependency := unit.Dependency{
		Name:                 b.label,
		SkipOutputs:          expr.IsBool(b.getValue("skip_outputs"), true),
		Disabled:             expr.IsBool(b.getValue("enabled"), false),
		MocksAllowedForApply: slices.Contains(expr.GetStrings(b.getValue("mock_outputs_allowed_terraform_commands")), "apply"),
		MockMerge:            getMockMergeStrategy(b),
		UnknownSyntax:        b.unknownSyntax,
	}
	strategy, _ := expr.AsString(b.getValue("mock_outputs_merge_strategy_with_state"))
	dependency.MockMergeDisabled = strategy == noMerge && !b.mergedByField
	// Before 1.3, Terragrunt keeps the included strategy in a deep merge, so any of the merged values may apply.
	for i := range b.fields {
		if b.mergedByField {
			dependency.MockMerge = unit.MaxMockMerge(dependency.MockMerge, getMockMergeStrategy(block{fields: b.fields[i : i+1]}))
		}
	}
	var outputs mockSet
	if mockOutputs := b.fields.findField("mock_outputs"); mockOutputs.constant != nil {
		outputs = mockOutputs.constant.getMocks()
	} else {
		outputs = encodeMocks(defaultToNull(mockOutputs.value))
	}
	dependency.Mocks, dependency.MocksUnresolved = outputs.values, outputs.isUnresolved
	return dependency
}

// mockSet holds the mock outputs of a dependency. A value is nil if it is unknown or must not be stored.
type mockSet struct {
	values       map[string]json.RawMessage
	isUnresolved bool
}

func encodeMocks(mockOutputs cty.Value) mockSet {
	values, known := expr.GetFields(mockOutputs)
	// If the whole map is marked, its keys may come from the environment.
	if isUnresolved := !known || mockOutputs.IsMarked(); isUnresolved || len(values) == 0 {
		return mockSet{isUnresolved: isUnresolved}
	}
	encodedValues := make(map[string]json.RawMessage, len(values))
	for name, value := range values {
		encodedValues[name] = nil
		if value.IsWhollyKnown() && !value.ContainsMarked() {
			encodedValues[name], _ = ctyjson.SimpleJSONValue{Value: replaceDynamicNulls(value)}.MarshalJSON()
		}
	}
	return mockSet{values: encodedValues}
}

// replaceDynamicNulls gives each untyped null a type. Otherwise cty would encode a type annotation with it.
func replaceDynamicNulls(value cty.Value) cty.Value {
	if !value.Type().HasDynamicTypes() {
		return value
	}
	typedValue, _ := cty.Transform(value, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if part.IsNull() && part.Type() == cty.DynamicPseudoType {
			part = cty.NullVal(cty.String)
		}
		return part, nil
	})
	return typedValue
}

// getMockMergeStrategy returns the merge strategy of b. An unknown strategy is treated as the most permissive one.
func getMockMergeStrategy(b block) unit.MockMerge {
	strategy, legacySetting := b.getValue("mock_outputs_merge_strategy_with_state"), b.getValue("mock_outputs_merge_with_state")
	name, _ := expr.AsString(strategy)
	switch {
	case !strategy.IsKnown() || name == string(unit.DeepMerge):
		return unit.DeepMerge
	case name == string(unit.ShallowMerge), name == "" && (!legacySetting.IsKnown() || expr.IsBool(legacySetting, true)):
		return unit.ShallowMerge
	default:
		return unit.NoMerge
	}
}

func newDependencyReference(rest hcl.Traversal) reference {
	return reference{Traversal: append(hcl.Traversal{hcl.TraverseRoot{Name: "dependency"}}, rest...)}
}

// recordUses sets the output uses of dependency from references, and reports whether they read its inputs.
func recordUses(dependency *unit.Dependency, references []reference) (readsInputs bool) {
	for _, r := range references {
		label, part, output := expr.GetStepName(r.Traversal, 1), expr.GetStepName(r.Traversal, 2), expr.GetStepName(r.Traversal, 3)
		if r.RootName() != "dependency" || label != "" && label != dependency.Name {
			continue
		}
		readsInputs = readsInputs || part == "inputs"
		if label == "" || part != "outputs" || output == "" {
			dependency.UsesAll = true
			continue
		}
		if dependency.Uses == nil {
			dependency.Uses = map[string]unit.OutputUse{}
		}
		use := dependency.Uses[output]
		if use.OutsideInputs = use.OutsideInputs || r.input == ""; r.input != "" {
			use.Inputs = mergeUnique(use.Inputs, []string{r.input})
		}
		dependency.Uses[output] = use
	}
	return readsInputs
}
