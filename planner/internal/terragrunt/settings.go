package terragrunt

import (
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/expr"
)

// setting is an attribute of a file or block.
type setting struct {
	*hclsyntax.Attribute

	// constant is nil unless the value is independent of where the file is loaded.
	constant *constantValue
}

// constantValue is a value that is computed once per file, not per unit and tree.
type constantValue struct {
	value    cty.Value
	getMocks func() mockSet
}

func newSetting(attribute *hclsyntax.Attribute) setting {
	s := setting{Attribute: attribute}
	if value, ok := expr.EvalConstant(attribute.Expr, unknownOutputs); ok {
		s.constant = &constantValue{value: value, getMocks: sync.OnceValue(func() mockSet { return encodeMocks(value) })}
	}
	return s
}

// unknownOutputs defines `dependency` as unknown in every file.
var unknownOutputs = &hcl.EvalContext{Variables: map[string]cty.Value{"dependency": cty.DynamicVal}}

// field is an evaluated attribute. The zero field represents an absent attribute.
type field struct {
	name     string
	value    cty.Value
	expr     hclsyntax.Expression
	scope    *expr.Scope
	constant *constantValue
}

func (f *frame) evaluateSetting(s setting) field {
	result := field{name: s.Name, expr: s.Expr, scope: f.scope, constant: s.constant}
	if s.constant != nil {
		result.value = s.constant.value
	} else {
		result.value = f.evaluateShared(s.Expr, func() cty.Value { return f.scope.Eval(s.Expr) })
	}
	return result
}

// newLiteralField returns a field whose expression is the literal value.
func newLiteralField(name string, value cty.Value, rng hcl.Range, scope *expr.Scope) field {
	return field{name: name, value: value, expr: &hclsyntax.LiteralValueExpr{Val: value, SrcRange: rng}, scope: scope}
}

func (f field) resolveStrings() expr.StringSet {
	if f.scope == nil {
		return expr.StringSet{IsKnown: true}
	}
	return f.scope.ResolveStrings(f.expr, f.value)
}

// fields is a slice, which is cheaper than a map for so few entries. The last field with a name takes precedence.
type fields []field

func (fs fields) findField(name string) field {
	for i := range slices.Backward(fs) {
		if fs[i].name == name {
			return fs[i]
		}
	}
	return field{}
}

func (fs fields) getValue(name string) cty.Value { return defaultToNull(fs.findField(name).value) }

func defaultToNull(value cty.Value) cty.Value {
	if value.Type() == cty.NilType {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return value
}
