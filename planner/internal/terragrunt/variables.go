package terragrunt

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/expr"
)

// mergeVariablesBlocks adds the inputs of the `variables` blocks in c to its `inputs` attribute.
func (f *frame) mergeVariablesBlocks(c *config) {
	for _, b := range c.blocks {
		if inputs := b.fields.findField("inputs"); b.kind == "variables" && inputs.expr != nil {
			c.secretInputs = append(c.secretInputs, f.listSecretInputs(inputs.expr, inputs.value)...)
			merged := field{name: "inputs", value: expr.Merge(c.getAttribute("inputs"), inputs.value, false)}
			c.attributes = append(c.attributes, inputs, merged)
		}
	}
}

// referencesVariable reports whether body references the root variable name. A loop variable of that name does not count.
func referencesVariable(body *hclsyntax.Body, name string) bool {
	for _, attribute := range body.Attributes {
		if slices.ContainsFunc(attribute.Expr.Variables(), func(traversal hcl.Traversal) bool { return traversal.RootName() == name }) {
			return true
		}
	}
	return slices.ContainsFunc(body.Blocks, func(child *hclsyntax.Block) bool { return referencesVariable(child.Body, name) })
}

// buildPathVariable returns Terragrunt's `path` variable for the file at name.
func (f *frame) buildPathVariable(name string) cty.Value {
	f.trace.IsUnitSpecific = true
	workdir := cty.StringVal(f.MakeAbsolute(f.Workdir))
	attributes := map[string]cty.Value{"unit": workdir, "download": cty.UnknownVal(cty.String)}
	if f.isStack {
		attributes = map[string]cty.Value{"stack": workdir}
	}
	if f.includedBy != nil {
		attributes["include"] = cty.StringVal(f.MakeAbsolute(name))
	}
	if depth := len(f.readStack); depth > 1 {
		attributes["read"] = cty.StringVal(f.MakeAbsolute(f.readStack[depth-1]))
	}
	return cty.ObjectVal(attributes)
}

// buildCommandsVariable returns Terragrunt's `commands` variable.
func buildCommandsVariable() cty.Value {
	attributes := map[string]cty.Value{}
	for _, flags := range []string{"vars", "locking", "input", "parallelism"} {
		attributes["accept_"+flags], _ = findConstantFunction("get_terraform_commands_that_need_" + flags)(nil)
	}
	return cty.ObjectVal(attributes)
}
