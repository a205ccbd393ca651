package module

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

type sourceFile struct {
	name string
	*moduleSummary
}

// instance is one call of a module. It evaluates only the expressions that a path depends on.
type instance struct {
	moduleDirs

	reader         *Reader
	scope          *expr.Scope
	info           *Info
	sources        []sourceFile
	lookupVariable VariableLookup
	callers        []string
	hasCycle       bool

	variableBlocks map[string]*hclsyntax.Body
	// values holds the variables and locals resolved so far, under the keys "var" and "local".
	values map[string]map[string]cty.Value
	// pathLocals caches whether each local depends on a path.* value.
	pathLocals map[string]bool
}

func newInstance(r *Reader, run *expr.Run, dirs moduleDirs, lookupVariable VariableLookup, callers []string) *instance {
	info := &Info{}
	return &instance{
		moduleDirs: dirs, reader: r, info: info, lookupVariable: lookupVariable, callers: callers,
		scope: &expr.Scope{
			Run: run, Trace: &info.Trace, BaseDir: dirs.workdir, IgnoreErrors: true, Locals: map[string]hclsyntax.Expression{},
		},
		variableBlocks: map[string]*hclsyntax.Body{},
		values:         map[string]map[string]cty.Value{"var": {}, "local": {}},
		pathLocals:     map[string]bool{},
	}
}

func (in *instance) analyze() *Info {
	in.collectDeclarations()
	in.scope.ReadChain = in.sourceDir
	for _, source := range in.sources {
		in.scope.File = source.name
		if source.problem != nil {
			// This is only a warning, because a newer OpenTofu or Terraform may accept the syntax.
			in.scope.AddWarning(hcl.Range{Start: hcl.Pos{Line: source.problem.Line}}, source.problem.Cause)
			in.scope.RecordUnreadable(source.name)
		}
		for _, local := range source.locals {
			if expr.HasCall(local.Expr, expr.IsFileFunction) {
				in.resolveReference("local", local.Name)
			}
		}
		for _, site := range source.sites {
			in.visitSite(site)
		}
		for _, call := range source.modules {
			in.visitModuleCall(call)
		}
		for _, block := range source.remoteStates {
			in.visitRemoteState(block)
		}
		if source.backend != nil {
			in.info.Backend = in.evalBackend(source.backend)
		}
	}
	in.info.Trace.Compact()
	in.info.ModuleDirs = sortUnique(in.info.ModuleDirs)
	return in.info
}

func (in *instance) collectDeclarations() {
	var calls []string
	for _, source := range in.sources {
		in.info.IsIncomplete = in.info.IsIncomplete || source.problem != nil
		in.info.HasCode, in.info.HasResources = true, in.info.HasResources || source.hasResources || in.info.IsIncomplete
		calls = append(calls, source.calls...)
		in.info.RemoteStateOutputs = append(in.info.RemoteStateOutputs, source.remoteStateOutputs...)
		for _, local := range source.locals {
			in.scope.Locals[local.Name] = local.Expr
		}
		for _, variable := range source.variables {
			name := expr.GetLabel(variable)
			in.info.Variables = append(in.info.Variables, name)
			if mayBeSensitive(variable) {
				in.info.SensitiveVariables = append(in.info.SensitiveVariables, name)
			}
			if existingBlock := in.variableBlocks[name]; existingBlock == nil || variable.Body.Attributes["default"] != nil {
				in.variableBlocks[name] = variable.Body
			}
		}
		for _, output := range source.outputs {
			if mayBeSensitive(output) {
				in.info.SensitiveOutputs = append(in.info.SensitiveOutputs, expr.GetLabel(output))
			}
		}
	}
	workdir := cty.StringVal(in.scope.MakeAbsolute(in.workdir))
	in.scope.BindFunctions(sortUnique(calls)).Context.Variables["path"] = cty.ObjectVal(map[string]cty.Value{
		"module": cty.StringVal(in.scope.MakeAbsolute(in.dir)), "root": workdir, "cwd": workdir,
	})
}

func mayBeSensitive(block *hclsyntax.Block) bool {
	for _, name := range []string{"sensitive", "ephemeral"} {
		if attribute := block.Body.Attributes[name]; attribute != nil {
			if value, _ := attribute.Expr.Value(nil); !expr.IsBool(value, false) {
				return true
			}
		}
	}
	return false
}

// evalExpression resolves the variables and locals that e references, then evaluates it.
func (in *instance) evalExpression(e hclsyntax.Expression) cty.Value {
	variables := in.scope.Context.Variables
	for _, traversal := range e.Variables() {
		root := traversal.RootName()
		if name := expr.GetStepName(traversal, 1); in.values[root] != nil && name != "" {
			in.resolveReference(root, name)
		} else if _, isSet := variables[root]; !isSet {
			variables[root] = cty.DynamicVal
		}
	}
	return in.scope.EvalBounded(e)
}

func (in *instance) resolveReference(root, name string) {
	values := in.values[root]
	if _, isResolved := values[name]; isResolved || !in.scope.ConsumeSteps(1+len(values)/8) {
		return
	}
	values[name] = cty.DynamicVal // Terminates a reference cycle.
	if local := in.scope.Locals[name]; root == "local" && local != nil {
		values[name] = in.evalExpression(local)
	} else if root == "var" {
		in.info.PathVariables = append(in.info.PathVariables, name)
		values[name] = in.evalVariable(name)
	}
	in.scope.Context.Variables[root] = cty.ObjectVal(values)
}

func (in *instance) evalVariable(name string) cty.Value {
	value, isSet := in.lookupVariable(name)
	if !isSet {
		value = cty.DynamicVal
	}
	declaration := in.variableBlocks[name]
	if declaration == nil {
		return value
	}
	if fallback := declaration.Attributes["default"]; fallback != nil {
		if !isSet || value.IsNull() && expr.IsBool(in.scope.EvalAttribute(declaration, "nullable"), false) {
			value = in.evalExpression(fallback.Expr)
		}
	}
	if typeSpec := declaration.Attributes["type"]; typeSpec != nil {
		return applyOptionalDefaults(value, typeSpec.Expr)
	}
	return value
}

// applyOptionalDefaults sets the missing optional attributes of value to their defaults in typeSpec, or to null.
func applyOptionalDefaults(value cty.Value, typeSpec hclsyntax.Expression) cty.Value {
	targetType, defaults, diags := typeexpr.TypeConstraintWithDefaults(typeSpec)
	if diags.HasErrors() || !expr.HasCall(typeSpec, func(name string) bool { return name == "optional" }) {
		return value
	}
	if !expr.IsCheapToConvert(value) {
		return cty.DynamicVal
	}
	if value, _ = value.UnmarkDeep(); defaults != nil {
		value = defaults.Apply(value)
	}
	if convertedValue, err := convert.Convert(value, targetType); err == nil {
		return convertedValue
	}
	return value
}

func (in *instance) dependsOnPath(e hclsyntax.Expression) bool {
	for _, traversal := range e.Variables() {
		name := expr.GetStepName(traversal, 1)
		if local := in.scope.Locals[name]; traversal.RootName() == "local" && local != nil {
			if _, seen := in.pathLocals[name]; !seen && in.scope.ConsumeSteps(1) {
				in.pathLocals[name] = false
				in.pathLocals[name] = in.dependsOnPath(local)
			}
		}
		if traversal.RootName() == "path" || traversal.RootName() == "local" && in.pathLocals[name] {
			return true
		}
	}
	return false
}

// iterateLoops calls visit for each iteration of loops. An unknown collection has one iteration.
func (in *instance) iterateLoops(loops []loop, visit func()) {
	if len(loops) == 0 {
		visit()
		return
	}
	variables := in.scope.Context.Variables
	defer delete(variables, loops[0].name)
	iterations := loops[0].expand(in.evalExpression(loops[0].collection))
	for i := 0; i < len(iterations) && in.scope.ConsumeSteps(1); i++ {
		variables[loops[0].name] = iterations[i]
		in.iterateLoops(loops[1:], visit)
	}
}

func (in *instance) visitSite(s readSite) {
	if s.kind == siteReference && !in.dependsOnPath(s.expr) {
		return
	}
	loops := s.loops
	if !slices.ContainsFunc(loops, func(l loop) bool { return refersTo(s.expr, l.name) }) {
		loops = nil
	}
	in.iterateLoops(loops, func() {
		value := in.evalExpression(s.expr)
		switch s.kind {
		case siteCommand:
			in.scope.RecordCommand(in.workdir, in.scope.ResolveStrings(s.expr, value))
			in.recordPathReferences(s.expr, value)
		case siteProviderPath, siteUpload:
			for _, text := range in.scope.ResolveStrings(s.expr, value).Values {
				if text != "" && (s.kind == siteProviderPath || !strings.HasPrefix(text, treefs.Wildcard)) {
					in.scope.RecordGlob(in.workdir, text, s.expr.Range())
				}
			}
		default:
			in.recordPathReferences(s.expr, value)
		}
	})
}

func (in *instance) recordPathReferences(e hclsyntax.Expression, value cty.Value) {
	in.scope.RecordPathReferences(value, in.dir)
	if value.IsKnown() || !in.dependsOnPath(e) {
		return
	}
	for _, text := range in.scope.ResolveStrings(e, value).Values {
		if target := in.scope.ResolvePath(in.workdir, text); path.IsAbs(text) && !target.IsOutside && !treefs.IsWithin(target.Path, in.dir) {
			in.scope.RecordFiles(treefs.Content, in.workdir, expr.StringSet{Values: []string{text}, Range: e.Range()})
		}
	}
}

func (in *instance) evalBackend(block *hclsyntax.Block) *Backend {
	backend := &Backend{Type: cmp.Or(expr.GetLabel(block), block.Type), Config: map[string]cty.Value{}}
	for _, body := range append(hclsyntax.Blocks{block}, block.Body.Blocks...) {
		for _, attribute := range expr.ListAttributes(body.Body) {
			backend.Config[attribute.Name] = in.evalExpression(attribute.Expr)
		}
	}
	return backend
}
