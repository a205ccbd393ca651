package terragrunt

import (
	"maps"
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

func findNestedBlock(parent *hclsyntax.Block, kind string) *hclsyntax.Block {
	if index := slices.IndexFunc(parent.Body.Blocks, func(b *hclsyntax.Block) bool { return b.Type == kind }); index >= 0 {
		return parent.Body.Blocks[index]
	}
	return nil
}

// evaluateBlock adds the block syntax to c, once per iteration if it has an expansion block.
func (f *frame) evaluateBlock(c *config, syntax *hclsyntax.Block) {
	expansion := findNestedBlock(syntax, "expansion")
	if expansion == nil {
		f.evaluateBlockInstance(c, syntax)
		return
	}
	name, iterations := "each", expr.ExpandForEach(f.scope.EvalAttribute(expansion.Body, "for_each"))
	if count := f.scope.EvalAttribute(expansion.Body, "count"); !count.IsNull() {
		name, iterations = "count", expr.ExpandCount(count)
	}
	variables := f.scope.Context.Variables
	for i := 0; i < len(iterations) && f.ConsumeSteps(1); i++ {
		variables[name] = iterations[i]
		f.evaluateBlockInstance(c, syntax)
	}
	delete(variables, name)
}

func (f *frame) evaluateBlockInstance(c *config, syntax *hclsyntax.Block) {
	b := block{kind: syntax.Type, label: expr.GetLabel(syntax), syntax: syntax, scope: f.scope}
	settings := f.syntax.settings[syntax.Body]
	b.fields = make(fields, len(settings))
	for i, setting := range settings {
		b.fields[i] = f.evaluateSetting(setting)
		b.fields[i].value = f.markSecrets(setting.Expr, b.fields[i].value)
	}
	if autoinclude := findNestedBlock(syntax, "autoinclude"); autoinclude != nil {
		b.autoinclude = f.evaluateAutoinclude(autoinclude)
	}
	if syntax.Type == "dependency" {
		b.unknownSyntax = findUnknownSyntax(f.scope.File, syntax.Type, syntax.Body)
	} else if syntax.Type == "outputs" || !isKnownTopLevelName(syntax.Type) {
		var nested config
		for _, child := range syntax.Body.Blocks {
			f.evaluateBlockInstance(&nested, child)
		}
		b.children = nested.blocks
	}
	c.blocks = append(c.blocks, b)
	if syntax.Type == "terraform" {
		for _, nestedBlock := range syntax.Body.Blocks {
			f.evaluateBlockInstance(c, nestedBlock)
		}
	}
}

// convertAttributeToBlock returns the block for one that is written in attribute syntax.
func (f *frame) convertAttributeToBlock(attribute *hclsyntax.Attribute, label string, value cty.Value) block {
	b := block{kind: attribute.Name, label: label, scope: f.scope}
	values, _ := expr.GetFields(value)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		b.fields = append(b.fields, newLiteralField(name, values[name], attribute.Range(), f.scope))
	}
	return b
}

// bindComponents defines unit.NAME.path and stack.NAME.path, the directories that a stack file generates.
func (f *frame) bindComponents() {
	components := map[string]map[string]cty.Value{"unit": {}, "stack": {}}
	for _, syntax := range f.syntax.Body.Blocks {
		if components[syntax.Type] == nil {
			continue
		}
		value := cty.DynamicVal
		if findNestedBlock(syntax, "expansion") == nil {
			if target, known := expr.AsString(f.scope.EvalAttribute(syntax.Body, "path")); known {
				dir := getGeneratedDir(f.dir, target, f.scope.EvalAttribute(syntax.Body, "no_dot_terragrunt_stack"))
				value = cty.ObjectVal(map[string]cty.Value{"path": cty.StringVal(f.MakeAbsolute(dir)), "name": cty.StringVal(expr.GetLabel(syntax))})
			}
		}
		components[syntax.Type][expr.GetLabel(syntax)] = value
	}
	for kind, valuesByLabel := range components {
		f.scope.Context.Variables[kind] = cty.ObjectVal(valuesByLabel)
	}
}

func getGeneratedDir(stackDir, target string, noStackDir cty.Value) string {
	if expr.IsBool(noStackDir, true) {
		return path.Join(stackDir, target)
	}
	return path.Join(stackDir, treefs.StackDir, target)
}
