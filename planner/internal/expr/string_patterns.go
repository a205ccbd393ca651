package expr

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/treefs"
)

// StringSet holds the possible values of a string, or of the strings in a list. Each unknown part is a
// [treefs.Wildcard].
type StringSet struct {
	Values []string
	// IsKnown is true if the value was wholly known.
	IsKnown bool
	// FromEnv is true if the value depends on an environment variable.
	FromEnv bool
	Range   hcl.Range
}

// ResolveStrings returns the possible strings of e, which evaluated to value.
func (s *Scope) ResolveStrings(e hcl.Expression, value cty.Value) StringSet {
	return s.resolveStrings(e, s.Context, value)
}

// ResolveAttributeStrings evaluates the attribute name of body, which may be absent.
func (s *Scope) ResolveAttributeStrings(body *hclsyntax.Body, name string) StringSet {
	attribute := body.Attributes[name]
	if attribute == nil {
		return StringSet{IsKnown: true}
	}
	return s.ResolveStrings(attribute.Expr, s.Eval(attribute.Expr))
}

// ResolveArgStrings evaluates the first of args.
func (s *Scope) ResolveArgStrings(args []Arg) (StringSet, error) {
	values, err := EvalArgs(args[:min(len(args), 1)], 1)
	if err != nil {
		return StringSet{}, err
	}
	return s.resolveStrings(args[0].Expression, args[0].EvalContext, values[0]), nil
}

func (s *Scope) resolveStrings(e hcl.Expression, ctx *hcl.EvalContext, value cty.Value) StringSet {
	texts := StringSet{IsKnown: value.IsWhollyKnown(), FromEnv: HasMark(value, FromEnv), Range: e.Range()}
	switch {
	case texts.IsKnown:
		texts.Values = extractStrings(value)
	case !s.isResolvingPattern:
		// Pattern resolution evaluates subexpressions again. Their paths are already recorded, and resolving them could
		// recurse infinitely.
		outerBudget := s.budget
		s.isResolvingPattern, s.budget = true, costBudget{}
		defer func() { s.isResolvingPattern, s.budget = false, outerBudget }()
		texts.Values = (&patternResolver{scope: s, ctx: ctx, remainingSteps: 64}).resolveExpression(e, value)
	}
	return texts
}

// patternResolver derives the known parts of an unknown string from its syntax.
type patternResolver struct {
	scope          *Scope
	ctx            *hcl.EvalContext
	remainingSteps int
}

const maxAlternatives = 16

func (r *patternResolver) resolveAll(expressions ...hclsyntax.Expression) []string {
	var texts []string
	for _, e := range expressions {
		value, diags := evalRecovering(e, r.ctx)
		if diags.HasErrors() {
			value = cty.DynamicVal
		}
		texts = append(texts, r.resolveExpression(e, value)...)
	}
	return texts
}

func (r *patternResolver) resolveExpression(e hcl.Expression, value cty.Value) []string {
	if r.remainingSteps--; value.IsWhollyKnown() || r.remainingSteps < 0 {
		return extractStrings(value)
	}
	switch e := e.(type) {
	case *hclsyntax.ParenthesesExpr:
		return r.resolveExpression(e.Expression, value)
	case *meteredOperand:
		return r.resolveExpression(e.Expression, value)
	case *hclsyntax.TemplateWrapExpr:
		return r.resolveExpression(e.Wrapped, value)
	case *hclsyntax.TemplateExpr:
		return r.concatenateParts(e.Parts)
	case *hclsyntax.TupleConsExpr:
		return r.resolveAll(e.Exprs...)
	case *hclsyntax.ForExpr:
		return r.resolveAll(e.ValExpr)
	case *hclsyntax.TemplateJoinExpr:
		return append(r.resolveAll(e.Tuple), treefs.Wildcard)
	case *hclsyntax.ConditionalExpr:
		condition, _ := evalRecovering(e.Condition, r.ctx)
		if IsBool(condition, true) {
			return r.resolveAll(e.TrueResult)
		} else if IsBool(condition, false) {
			return r.resolveAll(e.FalseResult)
		}
		return r.resolveAll(e.TrueResult, e.FalseResult)
	case *hclsyntax.ScopeTraversalExpr:
		if local := r.scope.Locals[GetStepName(e.Traversal, 1)]; local != nil && len(e.Traversal) == 2 && e.Traversal.RootName() == "local" {
			return r.resolveAll(local)
		} else if isModuleOutputFile(e, e.Traversal) {
			return nil
		}
	case *hclsyntax.RelativeTraversalExpr:
		if isModuleOutputFile(e, e.Traversal) {
			return nil
		}
	case *hclsyntax.FunctionCallExpr:
		return r.resolveCall(e)
	}
	return extractStrings(value)
}

// isModuleOutputFile reports whether e is the path of an archive or local file that the module declares. The reads are
// recorded for that file's block.
func isModuleOutputFile(e hclsyntax.Expression, steps hcl.Traversal) bool {
	variables := e.Variables()
	if len(variables) == 0 {
		return false
	}
	kind := variables[0].RootName()
	if kind == "data" {
		kind = GetStepName(variables[0], 1)
	}
	switch kind + " " + GetStepName(steps, len(steps)-1) {
	case "archive_file output_path", "local_file filename", "local_sensitive_file filename":
		return true
	default:
		return false
	}
}

func (r *patternResolver) resolveCall(e *hclsyntax.FunctionCallExpr) []string {
	switch e.Name {
	case "try", "coalesce", "concat", "flatten", "compact", "distinct", "tolist", "toset", "tostring", "pathexpand":
		return r.resolveAll(e.Args...)
	case "abspath":
		// A relative path would resolve against a different base directory than that of the function that opens it.
		texts := r.resolveAll(e.Args...)
		if !slices.ContainsFunc(texts, func(text string) bool { return !path.IsAbs(text) && !strings.HasPrefix(text, treefs.Wildcard) }) {
			return texts
		}
	case "get_working_dir":
		return []string{"."}
	case "join":
		return r.resolveJoin(e.Args)
	case "find_in_parent_folders":
		var texts []string
		for _, name := range r.resolveAll(e.Args...) {
			texts = append(texts, treefs.Wildcard+"/"+name)
		}
		return texts
	case "templatefile":
		return r.resolveTemplateFile(e.Args)
	case "format":
		if format := r.resolveAll(e.Args[:min(len(e.Args), 1)]...); len(format) == 1 && !e.ExpandFinal {
			return r.resolveFormat(format[0], e.Args[1:])
		}
	}
	return []string{treefs.Wildcard}
}

// resolveTemplateFile resolves a templatefile call through its template.
func (r *patternResolver) resolveTemplateFile(args []hclsyntax.Expression) []string {
	if len(args) != 2 {
		return []string{treefs.Wildcard}
	}
	name, _ := evalRecovering(args[0], r.ctx)
	variables, _ := evalRecovering(args[1], r.ctx)
	text, known := AsString(name)
	if !known {
		return []string{treefs.Wildcard}
	}
	tmpl, _ := r.scope.loadTemplate(r.scope.View.Stat(r.scope.ResolvePath(r.scope.BaseDir, text).Path), variables)
	if tmpl == nil {
		return []string{treefs.Wildcard}
	}
	templateResolver := patternResolver{scope: tmpl.scope, ctx: tmpl.ctx, remainingSteps: r.remainingSteps}
	texts := templateResolver.resolveAll(tmpl.body)
	r.remainingSteps = templateResolver.remainingSteps
	return texts
}

// resolveJoin resolves a join call whose list is a tuple literal.
func (r *patternResolver) resolveJoin(args []hclsyntax.Expression) []string {
	if len(args) != 2 {
		return []string{treefs.Wildcard}
	}
	list, ok := args[1].(*hclsyntax.TupleConsExpr)
	if !ok || len(list.Exprs) == 0 {
		return []string{treefs.Wildcard}
	}
	var parts []hclsyntax.Expression
	for _, element := range list.Exprs {
		parts = append(parts, args[0], element)
	}
	return r.concatenateParts(parts[1:])
}

func (r *patternResolver) resolveFormat(format string, args []hclsyntax.Expression) []string {
	literals := strings.Split(strings.NewReplacer("%v", "%s", "%d", "%s").Replace(format), "%s")
	if len(literals) != len(args)+1 || strings.Count(format, "%") != len(args) {
		return []string{treefs.Wildcard}
	}
	var parts []hclsyntax.Expression
	for i, literal := range literals {
		parts = append(parts, &hclsyntax.LiteralValueExpr{Val: cty.StringVal(literal)})
		parts = append(parts, args[i:min(i+1, len(args))]...)
	}
	return r.concatenateParts(parts)
}

func (r *patternResolver) concatenateParts(parts []hclsyntax.Expression) []string {
	texts := []string{""}
	for _, part := range parts {
		suffixes := r.resolveAll(part)
		if len(suffixes) == 0 || len(texts)*len(suffixes) > maxAlternatives {
			suffixes = []string{treefs.Wildcard}
		}
		var extendedTexts []string
		for _, text := range texts {
			for _, suffix := range suffixes {
				extendedTexts = append(extendedTexts, text+suffix)
			}
		}
		texts = extendedTexts
	}
	return texts
}

func extractStrings(value cty.Value) []string {
	value, _ = value.Unmark()
	if text, ok := AsString(value); ok {
		return []string{strings.ReplaceAll(text, treefs.Wildcard, "")}
	}
	elements, known := GetElements(value)
	if !known && value.Type() == cty.String {
		return []string{value.Range().StringPrefix() + treefs.Wildcard}
	} else if !known {
		return []string{treefs.Wildcard}
	}
	var texts []string
	for _, element := range elements {
		texts = append(texts, extractStrings(element)...)
	}
	return texts
}
