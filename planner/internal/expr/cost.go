package expr

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
)

// Cost is measured in visited value nodes.
const (
	// maxExpressionCost limits the calls, conditionals and comparisons of one expression. Beyond it, their
	// results are unknown.
	maxExpressionCost = 1_000_000
	costPerStep       = 20
	// comparisonsPerNode is the number of type comparisons that take as long as a visit of one node.
	comparisonsPerNode = 20
	// setElementCost reflects that cty sorts a set on every iteration.
	setElementCost = 20
	// maxUnifiedLength is the length up to which the cost of unifying a tuple's or object's types is negligible.
	maxUnifiedLength = 100
)

// costBudget is the cost of the expression in evaluation. It is per expression so that a value does not depend on what
// was evaluated before it, because units share cached values.
type costBudget struct {
	cost int
	// marks are those of all measured values. An unknown result inherits them.
	marks cty.ValueMarks
}

func (b *costBudget) isExceeded() bool { return b.cost > maxExpressionCost }

// addValue adds the cost of visiting value. If isUnified is true, it also adds that of unifying the types in each tuple
// and object, for which cty compares every pair.
func (b *costBudget) addValue(value cty.Value, isUnified bool) {
	value, marks := value.Unmark()
	if len(marks) > 0 {
		b.marks = cty.NewValueMarks(b.marks, marks)
	}
	b.cost++
	switch kind := value.Type(); {
	case b.isExceeded() || !value.IsKnown() || value.IsNull():
	case kind == cty.String:
		b.cost += len(value.AsString()) / (4 * bytesPerNode)
	case value.CanIterateElements():
		length := value.LengthInt()
		if kind.IsSetType() {
			b.cost += length * setElementCost
		}
		if isUnified && (!kind.IsCollectionType() || !kind.ElementType().IsPrimitiveType()) {
			b.cost += length * length / comparisonsPerNode
		}
		if b.isExceeded() {
			return
		}
		for it := value.ElementIterator(); !b.isExceeded() && it.Next(); {
			_, element := it.Element()
			b.addValue(element, isUnified)
		}
	}
}

// admitValue charges the run for one operation on value, and returns the operand to use: value, an equal collection
// that is cheaper to convert, or an unknown value if the budget is exceeded.
func (r *Run) admitValue(value cty.Value, isUnified bool) cty.Value {
	if isUnified && !r.budget.isExceeded() {
		value = convertUniformToCollection(value)
	}
	previousCost := min(r.budget.cost, maxExpressionCost)
	r.budget.addValue(value, isUnified)
	if !r.ConsumeSteps((min(r.budget.cost, maxExpressionCost)-previousCost)/costPerStep) || r.budget.isExceeded() {
		return cty.DynamicVal.WithMarks(r.budget.marks)
	}
	return value
}

// IsCheapToConvert reports whether converting value to another type stays within the cost limit of an expression.
func IsCheapToConvert(value cty.Value) bool {
	var budget costBudget
	budget.addValue(value, true)
	return !budget.isExceeded()
}

// convertUniformToCollection converts a long tuple or object of known values of one primitive type to a list or map, in
// linear time. It returns any other value unchanged.
func convertUniformToCollection(value cty.Value) cty.Value {
	unmarkedValue, marks := value.Unmark()
	kind := value.Type()
	if !value.IsKnown() || value.IsNull() || !kind.IsTupleType() && !kind.IsObjectType() || unmarkedValue.LengthInt() <= maxUnifiedLength {
		return value
	}
	elements := unmarkedValue.AsValueSlice()
	elementType := elements[0].Type()
	isIrregular := func(element cty.Value) bool { return !element.IsKnown() || element.Type() != elementType }
	if !elementType.IsPrimitiveType() || slices.ContainsFunc(elements, isIrregular) {
		return value
	}
	if kind.IsTupleType() {
		return cty.ListVal(elements).WithMarks(marks)
	}
	return cty.MapVal(maps.Collect(IterateFields(unmarkedValue))).WithMarks(marks)
}

// newMeteredFunc returns the pure function name, whose calls are charged to the budget of the current expression.
func (s *Scope) newMeteredFunc(name string) Func {
	pureFunction := getPureFunctions()[name]
	params, varParam := pureFunction.Params(), pureFunction.VarParam()
	unifiesArgs := slices.Contains([]string{"tolist", "toset", "tomap", "setproduct"}, name)
	return func(args []Arg) (cty.Value, error) {
		values, err := evalAllArgs(args)
		if err != nil {
			return cty.NilVal, err
		}
		paramTypes := make([]cty.Type, len(values))
		for i := range values {
			paramTypes[i] = getParamType(params, varParam, i)
			values[i] = s.admitValue(values[i], unifiesArgs || paramTypes[i].IsCollectionType())
		}
		if s.budget.isExceeded() || s.LimitErr() != nil {
			return cty.DynamicVal.WithMarks(s.budget.marks), nil //nolint:nilerr // The scope reports LimitErr.
		}
		for i := range values {
			if values[i], err = convert.Convert(values[i], paramTypes[i]); err != nil {
				return cty.NilVal, fmt.Errorf("argument %d is invalid: %w", i+1, err)
			}
		}
		return pureFunction.Call(values)
	}
}

func getParamType(params []function.Parameter, varParam *function.Parameter, index int) cty.Type {
	switch {
	case index < len(params):
		return params[index].Type
	case varParam != nil:
		return varParam.Type
	default:
		return cty.DynamicPseudoType
	}
}

// evalAllArgs is like [EvalArgs] but continues after an error, so that the reads of every argument are recorded.
func evalAllArgs(args []Arg) ([]cty.Value, error) {
	values := make([]cty.Value, len(args))
	var allDiags hcl.Diagnostics
	for i, arg := range args {
		var diags hcl.Diagnostics
		values[i], diags = arg.Value()
		allDiags = append(allDiags, diags...)
	}
	if allDiags.HasErrors() {
		return nil, allDiags
	}
	return values, nil
}

// meteredOperand is an operand that HCL visits in full: a result of a conditional, or a side of an equality test.
type meteredOperand struct {
	*hclsyntax.ParenthesesExpr

	isUnified bool
}

// instrumentOperands makes the operands of node, if it is a conditional or an equality test, count their cost.
func instrumentOperands(node hclsyntax.Node) {
	instrument := func(operand hclsyntax.Expression, isUnified bool) hclsyntax.Expression {
		switch operand.(type) {
		case *hclsyntax.LiteralValueExpr, *hclsyntax.TemplateExpr:
			return operand
		default:
			return &meteredOperand{&hclsyntax.ParenthesesExpr{Expression: operand, SrcRange: operand.Range()}, isUnified}
		}
	}
	switch node := node.(type) {
	case *hclsyntax.ConditionalExpr:
		node.TrueResult, node.FalseResult = instrument(node.TrueResult, true), instrument(node.FalseResult, true)
	case *hclsyntax.BinaryOpExpr:
		if node.Op == hclsyntax.OpEqual || node.Op == hclsyntax.OpNotEqual {
			node.LHS, node.RHS = instrument(node.LHS, false), instrument(node.RHS, false)
		}
	}
}

func (m *meteredOperand) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := m.Expression.Value(ctx)
	if value.Type() == cty.NilType || value.Type().IsPrimitiveType() {
		return value, diags
	}
	run := findRun(ctx)
	if run == nil { // The expression is a constant.
		run = &Run{}
	}
	return run.admitValue(value, m.isUnified), diags
}
