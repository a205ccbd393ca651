package expr

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// runVariable passes the [Run] to the loops of a shared syntax tree. Its name is not a valid HCL identifier.
const runVariable = "%run"

var runType = cty.Capsule("run", reflect.TypeFor[Run]())

// instrumentLoop makes loop count its steps, and evaluate its body once where HCL would skip it because of an unknown
// value. Otherwise the reads in the body would be missed.
func instrumentLoop(loop *hclsyntax.ForExpr) {
	wrap := func(e hclsyntax.Expression) *hclsyntax.ParenthesesExpr {
		return &hclsyntax.ParenthesesExpr{Expression: e, SrcRange: e.Range()}
	}
	original := *loop
	loop.CollExpr = &instrumentedCollection{wrap(loop.CollExpr), &original}
	if loop.CondExpr != nil {
		loop.CondExpr = &instrumentedCondition{wrap(loop.CondExpr), &original}
	}
}

type instrumentedCollection struct {
	*hclsyntax.ParenthesesExpr

	loop *hclsyntax.ForExpr
}

func (c *instrumentedCollection) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := c.Expression.Value(ctx)
	if diags.HasErrors() {
		return value, diags
	}
	elements, known := GetElements(value)
	if run := findRun(ctx); run != nil && !run.ConsumeSteps(1+len(elements)) {
		return cty.DynamicVal, diags
	}
	for _, element := range elements {
		known = known && (c.loop.CondExpr == nil || !isDynamic(element))
	}
	if !known {
		bodyCtx := ctx.NewChild()
		bodyCtx.Variables = map[string]cty.Value{c.loop.KeyVar: cty.DynamicVal, c.loop.ValVar: cty.DynamicVal}
		evaluateAll(bodyCtx, c.loop.CondExpr, c.loop.KeyExpr, c.loop.ValExpr)
	}
	return value, diags
}

type instrumentedCondition struct {
	*hclsyntax.ParenthesesExpr

	loop *hclsyntax.ForExpr
}

func (c *instrumentedCondition) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	// HCL first evaluates the condition without an element, to check its type. That must not record reads.
	if isDynamic(ctx.Variables[c.loop.ValVar]) {
		return cty.DynamicVal, nil
	}
	value, diags := c.Expression.Value(ctx)
	if !value.IsKnown() && !diags.HasErrors() {
		evaluateAll(ctx, c.loop.KeyExpr, c.loop.ValExpr)
	}
	return value, diags
}

func evaluateAll(ctx *hcl.EvalContext, expressions ...hclsyntax.Expression) {
	for _, e := range expressions {
		if e != nil {
			_, _ = e.Value(ctx)
		}
	}
}

func findRun(ctx *hcl.EvalContext) *Run {
	for ; ctx != nil; ctx = ctx.Parent() {
		if value, ok := ctx.Variables[runVariable]; ok {
			run, _ := value.EncapsulatedValue().(*Run)
			return run
		}
	}
	return nil
}

// ExpandForEach returns the value of `each` for every iteration over collection. An unknown collection yields one
// unknown iteration.
func ExpandForEach(collection cty.Value) []cty.Value {
	elements, known := GetElements(collection)
	if !known {
		return []cty.Value{cty.DynamicVal}
	}
	fields, _ := GetFields(collection)
	names := slices.Sorted(maps.Keys(fields))
	iterations := make([]cty.Value, len(elements))
	for i, element := range elements {
		key := element
		if len(names) > 0 {
			key, element = cty.StringVal(names[i]), fields[names[i]]
		}
		iterations[i] = cty.ObjectVal(map[string]cty.Value{"key": key, "value": element}).WithSameMarks(collection)
	}
	return iterations
}

// ExpandCount is like [ExpandForEach] for `count`.
func ExpandCount(count cty.Value) []cty.Value {
	text, _ := AsString(count)
	iterationCount, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return []cty.Value{cty.DynamicVal}
	}
	iterations := make([]cty.Value, iterationCount)
	for i := range iterations {
		iterations[i] = cty.ObjectVal(map[string]cty.Value{"index": cty.NumberIntVal(int64(i))})
	}
	return iterations
}
