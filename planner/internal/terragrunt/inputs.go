package terragrunt

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/expr"
	"terrace/planner/internal/module"
	"terrace/planner/internal/treefs"
)

// listInputLayers returns the maps that form the inputs, lowest precedence first. There are several only if one is
// unknown, which would make the merged value unknown.
func (c *config) listInputLayers() []cty.Value {
	if inputs := c.getAttribute("inputs"); inputs.IsKnown() {
		return []cty.Value{inputs}
	}
	var layers []cty.Value
	for _, inputs := range c.attributes {
		if inputs.name == "inputs" && inputs.expr != nil {
			layers = append(layers, splitMergeCall(inputs.scope, inputs.expr, inputs.value)...)
		}
	}
	return layers
}

func splitMergeCall(scope *expr.Scope, e hclsyntax.Expression, value cty.Value) []cty.Value {
	call, ok := e.(*hclsyntax.FunctionCallExpr)
	if value.IsKnown() || !ok || call.Name != "merge" || call.ExpandFinal {
		return []cty.Value{value}
	}
	var layers []cty.Value
	for _, arg := range call.Args {
		layers = append(layers, splitMergeCall(scope, arg, scope.Eval(arg))...)
	}
	return layers
}

// newEnvVariableLookup returns a lookup for TF_VAR_ variables, with the precedence envVars, then the run's environment,
// then inputs.
func (l *loader) newEnvVariableLookup(inputs []cty.Value, envVars map[string]cty.Value) module.VariableLookup {
	return func(name string) (cty.Value, bool) {
		if value, ok := envVars["TF_VAR_"+name]; ok {
			return parseVariableText(value), true
		} else if text, ok := l.env("TF_VAR_" + name); ok {
			l.environment = append(l.environment, envVariable{"TF_VAR_" + name, text})
			return parseVariableText(cty.StringVal(text).Mark(expr.FromEnv)), true
		}
		for _, layer := range slices.Backward(inputs) {
			values, known := expr.GetFields(layer)
			value, ok := values[name]
			// In a deep merge, an unknown layer may add to a collection.
			if !known || ok && len(inputs) > 1 && !value.Type().IsPrimitiveType() {
				return cty.DynamicVal, true
			} else if ok {
				return value, true
			}
		}
		return cty.NilVal, false
	}
}

// parseVariableText returns the value of a variable that is passed as text. It is unknown if the text may encode a
// collection.
func parseVariableText(value cty.Value) cty.Value {
	if text, known := expr.AsString(value); !known || strings.ContainsAny(text, treefs.Wildcard+"[{") {
		return cty.DynamicVal
	}
	return value
}

// listGeneratedVarFiles returns the var files that the generate blocks of c write.
func listGeneratedVarFiles(c *config) []module.Assignment {
	var assignments []module.Assignment
	for _, b := range c.blocks {
		if b.kind != "generate" || expr.IsBool(b.getValue("disable"), true) {
			continue
		}
		if name, _ := expr.AsString(b.getValue("path")); strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfvars") {
			contents := b.fields.findField("contents").resolveStrings().Values
			assignments = append(assignments, module.Assignment{File: name, GeneratedContents: contents})
		}
	}
	return assignments
}
