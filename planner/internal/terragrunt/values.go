package terragrunt

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"terrace/planner/internal/expr"
)

// valueDeclaration is a `value` block in the `values` block of a unit or stack.
type valueDeclaration struct {
	name             string
	valueType        cty.Type
	optionalDefaults *typeexpr.Defaults
	defaultValue     cty.Value
	required         bool
	nullable         bool
}

type valueDeclarations []valueDeclaration

func parseValueDeclarations(body *hclsyntax.Body) valueDeclarations {
	var declarations valueDeclarations
	for _, values := range body.Blocks {
		for _, value := range values.Body.Blocks {
			if values.Type == "values" && value.Type == "value" {
				declarations = append(declarations, parseValueDeclaration(value))
			}
		}
	}
	return declarations
}

func parseValueDeclaration(syntax *hclsyntax.Block) valueDeclaration {
	declaration := valueDeclaration{name: expr.GetLabel(syntax), valueType: cty.DynamicPseudoType, required: true}
	evaluateConstant := func(attribute *hclsyntax.Attribute) cty.Value {
		if value, constant := expr.EvalConstant(attribute.Expr, &hcl.EvalContext{}); constant {
			return value
		}
		return cty.DynamicVal
	}
	for name, attribute := range syntax.Body.Attributes {
		switch name {
		case "default":
			declaration.defaultValue, declaration.required = evaluateConstant(attribute), false
		case "nullable":
			declaration.nullable = expr.IsBool(evaluateConstant(attribute), true)
		case "type":
			if valueType, defaults, diags := typeexpr.TypeConstraintWithDefaults(attribute.Expr); !diags.HasErrors() {
				declaration.valueType, declaration.optionalDefaults = valueType, defaults
			}
		}
	}
	return declaration
}

// hasDefaultsOnly reports whether values are declared and none is required.
func (all valueDeclarations) hasDefaultsOnly() bool {
	return len(all) > 0 && !slices.ContainsFunc(all, func(declaration valueDeclaration) bool { return declaration.required })
}

// resolveValues applies the declared defaults and types to given. Validation is left to Terragrunt.
func (all valueDeclarations) resolveValues(given cty.Value) cty.Value {
	if len(all) == 0 || !given.IsKnown() {
		return given
	}
	resolved, _ := expr.GetFields(given)
	for _, declaration := range all {
		value, isSet := resolved[declaration.name]
		if !isSet || value.IsNull() && !declaration.nullable {
			if declaration.required {
				continue
			}
			value = declaration.defaultValue
		}
		resolved[declaration.name] = declaration.convertValue(value)
	}
	return expr.NewObject(resolved)
}

// convertValue returns value unchanged if it does not convert to the declared type.
func (d valueDeclaration) convertValue(value cty.Value) cty.Value {
	if expr.IsTooLarge(value) {
		return value
	}
	if d.optionalDefaults != nil {
		value = d.optionalDefaults.Apply(value)
	}
	// Converting an unknown value can drop the mark that identifies a secret.
	if value.IsWhollyKnown() {
		if converted, err := convert.Convert(value, d.valueType); err == nil {
			return converted
		}
	}
	return value
}
