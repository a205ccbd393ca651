package terragrunt

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/git"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/module"
	"terrace/planner/internal/treefs"
)

// run is the evaluation of one unit or stack.
type run struct {
	*Evaluator
	*expr.Run

	// readStack is the stack of files that read_terragrunt_config is evaluating.
	readStack []string
	// unitReadCache caches the read results that are specific to this unit.
	unitReadCache map[string]*readResult
	// featureFlags holds the unit's merged feature blocks, once they are known.
	featureFlags []block
	// featureLabels lists the label of each feature block evaluated so far, in any file.
	featureLabels []string
	// isStack means that the run evaluates a stack file.
	isStack bool
}

// evalMetadata holds the results of an evaluation other than its values.
type evalMetadata struct {
	trace treefs.Trace
	// edges holds the dependencies of files that are read rather than merged.
	edges []Edge
	// hasUnreadFile is true if Terragrunt may load a file that the evaluator could not.
	hasUnreadFile bool
	// hasUnknownConfig is true if there are not even candidates for such a file.
	hasUnknownConfig bool
	// hasBrokenStack is true if a value is unknown because of a problem of the stack that provides it.
	hasBrokenStack bool
	// hasSecrets is true if a value may be a secret. secretKeys holds the keys of the sops files, and hasUnknownSecretKeys
	// is true if a map of secrets may have other keys.
	hasSecrets, hasUnknownSecretKeys bool
	secretKeys                       []string
	// hasUntracedSecret is true if a secret goes to a command whose output Terragrunt logs, or is in an unresolved include.
	hasUntracedSecret bool
	// secretEnv and unsetEnv become the Env and UnsetEnv of a unit.SecretFlow.
	secretEnv, unsetEnv []string
	// environment holds the variables that were looked up and are set.
	environment []envVariable
}

type envVariable struct{ name, value string }

func (m *evalMetadata) mergeMetadata(other *evalMetadata, chain string) {
	m.trace.Merge(&other.trace, chain)
	m.hasBrokenStack = m.hasBrokenStack || other.hasBrokenStack
	m.edges = appendUnique(m.edges, other.edges, func(a, b Edge) bool { return a.File == b.File && a.Line == b.Line && a.ID == b.ID })
	m.secretKeys = mergeUnique(m.secretKeys, other.secretKeys)
	m.secretEnv, m.unsetEnv = mergeUnique(m.secretEnv, other.secretEnv), mergeUnique(m.unsetEnv, other.unsetEnv)
	m.hasUnknownSecretKeys = m.hasUnknownSecretKeys || other.hasUnknownSecretKeys
	m.hasUntracedSecret = m.hasUntracedSecret || other.hasUntracedSecret
	m.environment = appendUnique(m.environment, other.environment, func(a, b envVariable) bool { return a == b })
	m.hasSecrets, m.hasUnreadFile = m.hasSecrets || other.hasSecrets, m.hasUnreadFile || other.hasUnreadFile
	m.hasUnknownConfig = m.hasUnknownConfig || other.hasUnknownConfig
}

func appendUnique[T any](list, items []T, isEqual func(a, b T) bool) []T {
	for _, item := range items {
		if !slices.ContainsFunc(list, func(existingItem T) bool { return isEqual(existingItem, item) }) {
			list = append(list, item)
		}
	}
	return list
}

func mergeUnique(first, second []string) []string {
	items := slices.Concat(first, second)
	slices.Sort(items)
	return slices.Compact(items)
}

// loader evaluates one file with its includes.
type loader struct {
	*run
	evalMetadata

	// dir is the result of get_terragrunt_dir, relative to the repository root.
	dir      string
	includes []*include
	// needsValues is true if the file references `values`, but no stack or values file provides them.
	needsValues bool
	// usesDefaultValues means that there is no values file, and the `values` block has a default for every value.
	usesDefaultValues bool
	valueDeclarations valueDeclarations
	// stackLocals are the locals of a stack file, which the files that it includes can reference.
	stackLocals map[string]cty.Value
}

// frame is one file of a loader.
type frame struct {
	*loader

	scope  *expr.Scope
	syntax *parsedFile
	// includedBy is the include block that loaded this file, or nil for the including file.
	includedBy *include
	// isUnitSpecific is set once a value depends on the unit. Later values are then not shared.
	isUnitSpecific bool
}

func (l *loader) openFrame(name string, entry git.Entry, chain string, inc *include) *frame {
	f := &frame{loader: l, syntax: parseFile(l.View, entry), includedBy: inc}
	f.scope = &expr.Scope{
		Run: l.Run, Trace: &l.trace, File: entry.Path, ReadChain: chain, BaseDir: treefs.Dir(name),
		Locals: f.syntax.definitions, FindExtraFunction: f.findFunction,
	}
	if problem := f.syntax.Problem; problem != nil {
		f.scope.AddProblem(hcl.Range{Start: hcl.Pos{Line: problem.Line}}, expr.Errorf("%s", problem.Cause))
	}
	// Check the syntax, because HCL skips a call that has an unknown argument.
	if slices.Contains(f.syntax.Calls, "run_cmd") {
		l.trace.HasUntrackedReads, l.trace.RunsCommands = true, true
	}
	l.hasUnreadFile = l.hasUnreadFile || len(f.syntax.readLoops) > 0
	l.hasSecrets = l.hasSecrets || slices.Contains(f.syntax.Calls, "sops_decrypt_file")

	variables := f.scope.BindFunctions(f.syntax.Calls).Context.Variables
	maps.Copy(variables, unknownOutputs.Variables)
	if inc == nil && len(f.syntax.valueDeclarations) > 0 {
		l.valueDeclarations = f.syntax.valueDeclarations
	}
	if f.syntax.usesValues {
		variables["values"] = f.findValues()
	}
	if f.syntax.usesPath {
		variables["path"] = f.buildPathVariable(name)
	}
	if f.syntax.usesCommands {
		variables["commands"] = buildCommandsVariable()
	}
	return f
}

// findValues returns the `values` of the file's directory or, if it has none, those of the unit that reads the file.
func (f *frame) findValues() cty.Value {
	for _, dir := range []string{f.dir, f.Workdir} {
		f.trace.IsUnitSpecific = f.trace.IsUnitSpecific || dir != f.dir
		node := f.scope.Stat(treefs.Content, treefs.Join(dir, treefs.ValuesFile))
		declarations := f.valueDeclarations
		if component := f.componentsByDir[dir]; component != nil {
			f.mergeMetadata(&component.metadata, "")
			return declarations.resolveValues(component.values)
		} else if node.Status == treefs.File {
			return declarations.resolveValues(module.ReadVarFile(f.View, node.Entry))
		} else if len(declarations) > 0 {
			f.usesDefaultValues = declarations.hasDefaultsOnly()
			f.needsValues = !f.usesDefaultValues
			return declarations.resolveValues(cty.EmptyObjectVal)
		}
	}
	f.trace.IsUnitSpecific, f.needsValues = true, true
	return cty.EmptyObjectVal
}

// loadConfig evaluates the file entry and merges its includes.
func (l *loader) loadConfig(name string, entry git.Entry, chain string) (*config, *frame) {
	f := l.openFrame(name, entry, chain, nil)
	var result *config
	if l.isStack && len(l.readStack) == 1 {
		// A stack file is evaluated first, because its includes can reference its locals.
		result = f.evaluate()
		l.stackLocals = result.locals
		f.loadIncludes()
	} else {
		f.loadIncludes()
		result = f.evaluate()
	}
	ownReferences := result.references
	for _, inc := range slices.Backward(l.includes) {
		result = inc.mergeUnder(result, ownReferences, f)
	}
	return result, f
}

func (f *frame) evaluate() *config {
	defer f.checkReadLoops()
	c := &config{blocks: make([]block, 0, len(f.syntax.Body.Blocks)), references: f.syntax.references}
	f.evaluateFeatures(c)
	f.evaluateLocals(c)
	if f.syntax.usesComponents {
		f.bindComponents()
	}
	f.evaluateBody(c, f.syntax.Body)
	return c
}

func (f *frame) evaluateBody(c *config, body *hclsyntax.Body) {
	c.unknownSyntax = findUnknownSyntax(f.scope.File, "", body)
	for _, syntax := range body.Blocks {
		if !isKnownTopLevelName(syntax.Type) {
			f.evaluateUnknownBlock(c, syntax)
		} else if syntax.Type != "locals" && syntax.Type != "include" && syntax.Type != "feature" && syntax.Type != "values" {
			f.evaluateBlock(c, syntax)
		}
	}
	for _, setting := range f.syntax.settings[body] {
		attribute, evaluatedField := setting.Attribute, f.evaluateSetting(setting)
		value := f.markSecrets(attribute.Expr, evaluatedField.value)
		evaluatedField.value = value
		switch attribute.Name {
		case "remote_state":
			c.blocks = append(c.blocks, f.convertAttributeToBlock(attribute, "", value))
		case "generate":
			blocks, _ := expr.GetFields(value)
			for _, label := range slices.Sorted(maps.Keys(blocks)) {
				c.blocks = append(c.blocks, f.convertAttributeToBlock(attribute, label, blocks[label]))
			}
		case "inputs":
			c.secretInputs = f.listSecretInputs(attribute.Expr, value)
			c.attributes = append(c.attributes, evaluatedField)
		default:
			c.attributes = append(c.attributes, evaluatedField)
		}
	}
	f.mergeVariablesBlocks(c)
}

func (f *frame) evaluateFeatures(c *config) {
	features := map[string]cty.Value{}
	addFeatures := func(blocks []block) {
		for _, b := range blocks {
			if b.kind == "feature" {
				features[b.label] = cty.ObjectVal(map[string]cty.Value{"value": f.resolveFeatureValue(b)})
			}
		}
	}
	for _, inc := range f.includes {
		if f.includedBy == nil && inc.config != nil && inc.strategy != noMerge {
			addFeatures(inc.config.blocks)
		}
	}
	for _, syntax := range f.syntax.Body.Blocks {
		if syntax.Type == "feature" {
			f.evaluateBlock(c, syntax)
		}
	}
	for _, b := range c.blocks {
		addFeatures([]block{f.mergeIncludedFeature(b)})
		// Terragrunt before 1.1.2 gives a flag the unit's value in every file.
		f.trace.IsUnitSpecific, f.featureLabels = true, append(f.featureLabels, b.label)
		addFeatures(slices.DeleteFunc(slices.Clone(f.featureFlags), func(flag block) bool { return flag.label != b.label }))
	}
	f.scope.Context.Variables["feature"] = expr.NewObject(features)
}

func (f *frame) resolveFeatureValue(b block) cty.Value {
	for _, name := range []string{"TG_FEATURE", "TERRAGRUNT_FEATURE"} {
		flagList, _ := f.env(name)
		for flag := range strings.SplitSeq(flagList, ",") {
			text, ok := strings.CutPrefix(strings.TrimSpace(flag), b.label+"=")
			if !ok {
				continue
			}
			value := cty.StringVal(text)
			if b.getValue("default").Type() != cty.String {
				value, _ = f.Decode("jsondecode", text)
			}
			return value.Mark(expr.FromEnv)
		}
	}
	return b.getValue("default")
}

func (f *frame) evaluateLocals(c *config) {
	c.locals = make(map[string]cty.Value, len(f.syntax.locals))
	maps.Copy(c.locals, f.stackLocals)
	for _, local := range f.syntax.locals {
		c.locals[local.Name] = f.evaluateShared(local.Expr, func() cty.Value { return f.evaluateLocal(local, c.locals) })
	}
	variables := f.scope.Context.Variables
	variables["local"] = expr.NewObject(c.locals)
	c.atlantisSkip = c.locals["atlantis_skip"]
	if value, ok := c.locals["extra_atlantis_dependencies"]; ok {
		c.atlantisDependencies = []field{{value: value, expr: f.syntax.definitions["extra_atlantis_dependencies"], scope: f.scope}}
	}
}

func (f *frame) evaluateLocal(local local, evaluatedLocals map[string]cty.Value) cty.Value {
	referencedLocals := make(map[string]cty.Value, len(local.referencedNames))
	for _, name := range local.referencedNames {
		value, ok := evaluatedLocals[name]
		if !ok && name != "" {
			f.scope.AddProblem(local.Range(), expr.Errorf("local.%s is not defined, or is part of a reference cycle", name))
			value = cty.DynamicVal
		}
		referencedLocals[name] = defaultToNull(value)
	}
	variables := f.scope.Context.Variables
	if variables["local"] = expr.NewObject(referencedLocals); slices.Contains(local.referencedNames, "") {
		variables["local"] = cty.DynamicVal
	}
	if f.LimitErr() != nil {
		return cty.DynamicVal
	} else if local.mayGrow {
		return f.markSecrets(local.Expr, f.scope.EvalBounded(local.Expr))
	}
	return f.markSecrets(local.Expr, f.scope.Eval(local.Expr))
}
