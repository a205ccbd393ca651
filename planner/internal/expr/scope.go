package expr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"terrace/internal/unit"
	"terrace/planner/internal/cache"
	"terrace/planner/internal/treefs"
)

// EvalContext is the state shared by all evaluations in one view.
type EvalContext struct {
	View *treefs.View
	// Root is the absolute directory at which the repository appears.
	Root string

	decodeCache cache.Map[document, decodeResult]
}

// Run is the evaluation of one unit or stack. It is not safe for concurrent use.
type Run struct {
	*EvalContext

	// Workdir is the working directory of Terragrunt, OpenTofu or Terraform.
	Workdir string

	stepCount, templateDepth int
	budget                   costBudget
	// limitErr is the error for the first limit that was exceeded.
	limitErr error
}

// ConsumeSteps adds stepCount to the run's total, and reports whether the run is still within its limits.
func (r *Run) ConsumeSteps(stepCount int) bool {
	if r.stepCount += stepCount; r.stepCount > maxSteps && r.limitErr == nil {
		r.limitErr = errTooManySteps
	}
	return r.limitErr == nil
}

// LimitErr returns the error for the limit that the run exceeded, or nil. If it is not nil, the results are incomplete.
func (r *Run) LimitErr() error { return r.limitErr }

// Scope evaluates the expressions of one file.
type Scope struct {
	*Run

	Trace *treefs.Trace
	// File is the file's path in the tree, and ReadChain is the chain recorded with its reads.
	File, ReadChain string
	// BaseDir is the directory against which file() and similar functions resolve paths.
	BaseDir string
	// IgnoreErrors drops errors, for code that may be unreachable.
	IgnoreErrors bool
	// Locals holds the definitions of locals, for resolving partially known paths.
	Locals map[string]hclsyntax.Expression
	// FindExtraFunction looks up the functions that are not common to Terragrunt and OpenTofu.
	FindExtraFunction func(name string) Func

	Context *hcl.EvalContext

	// isResolvingPattern is true while a patternResolver is running.
	isResolvingPattern bool
}

// Arg is an unevaluated argument.
type Arg = *customdecode.ExpressionClosure

// Func is a function that receives unevaluated arguments, so it is called even if they are unknown.
type Func func(args []Arg) (cty.Value, error)

// BindFunctions prepares the scope for expressions that call the functions in calls. Binding only those makes
// evaluation much cheaper.
func (s *Scope) BindFunctions(calls []string) *Scope {
	s.Context = &hcl.EvalContext{
		Variables: map[string]cty.Value{runVariable: cty.CapsuleVal(runType, s.Run)}, Functions: s.buildFunctions(calls),
	}
	return s
}

func (s *Scope) buildFunctions(calls []string) map[string]function.Function {
	functions := map[string]function.Function{}
	for _, name := range calls {
		functions[name] = s.adaptFunction(s.findFunction(name))
	}
	return functions
}

// IsPure reports whether the result of the function name depends only on its arguments.
func IsPure(name string) bool {
	_, ok := getPureFunctions()[name]
	return ok
}

func (s *Scope) findFunction(name string) Func {
	if IsPure(name) {
		return s.newMeteredFunc(name)
	}
	if fn := s.findCommonFunction(name); fn != nil {
		return fn
	}
	if s.FindExtraFunction != nil {
		if fn := s.FindExtraFunction(name); fn != nil {
			return fn
		}
	}
	return func(args []Arg) (cty.Value, error) {
		if !s.IgnoreErrors {
			s.Trace.HasUntrackedReads = true
			s.Trace.Warnings = append(s.Trace.Warnings, unit.Problem{File: s.File, Cause: "Terrace does not support the function " + name})
		}
		return EvalUnknown(args)
	}
}

var lazyParameter = &function.Parameter{Name: "arguments", Type: customdecode.ExpressionClosureType}

func (s *Scope) adaptFunction(call Func) function.Function {
	return function.New(&function.Spec{
		VarParam: lazyParameter,
		Type:     func([]cty.Value) (cty.Type, error) { return cty.DynamicPseudoType, nil },
		Impl: func(values []cty.Value, _ cty.Type) (cty.Value, error) {
			if !s.ConsumeSteps(1) {
				return cty.DynamicVal, nil
			}
			args := make([]Arg, len(values))
			for i, value := range values {
				args[i] = customdecode.ExpressionClosureFromVal(value)
			}
			return call(args)
		},
	})
}

// EvalArgs evaluates args. It returns an error if there are fewer than minArgs.
func EvalArgs(args []Arg, minArgs int) ([]cty.Value, error) {
	if len(args) < minArgs {
		return nil, errTooFewArguments
	}
	values := make([]cty.Value, len(args))
	for i, arg := range args {
		var diags hcl.Diagnostics
		if values[i], diags = arg.Value(); diags.HasErrors() {
			return nil, diags //nolint:wrapcheck // The diagnostics include the file and line.
		}
	}
	return values, nil
}

var errTooFewArguments = errors.New("too few arguments")

// EvalUnknown implements any function whose result is known only at run time.
func EvalUnknown(args []Arg) (cty.Value, error) {
	values, err := EvalArgs(args, 0)
	return cty.DynamicVal.WithSameMarks(values...), err
}

// EvalError is an error that Terragrunt would also report, or a violation of Terrace's limits. Other errors are only
// warnings, because they may be specific to Terrace's evaluator.
type EvalError struct {
	unit.Problem

	// IsNotFound is true if a lookup found nothing.
	IsNotFound bool
	// mayBeGenerated is true for a missing file, which a command may create first.
	mayBeGenerated bool
}

func (e *EvalError) Error() string { return e.Cause }

// Errorf returns an EvalError that is reported at the location of the failing expression.
func Errorf(format string, args ...any) *EvalError {
	return &EvalError{Cause: fmt.Sprintf(format, args...)}
}

// NotFoundErrorf is like [Errorf] but sets IsNotFound.
func NotFoundErrorf(format string, args ...any) *EvalError {
	evalErr := Errorf(format, args...)
	evalErr.IsNotFound = true
	return evalErr
}

// Eval evaluates e. It records errors in the trace, and the failed parts are unknown.
func (s *Scope) Eval(e hcl.Expression) cty.Value {
	outerBudget := s.budget
	s.budget = costBudget{}
	value, diags := evalRecovering(e, s.Context)
	s.budget = outerBudget
	for _, diag := range diags {
		s.reportDiagnostic(diag)
	}
	if diags.HasErrors() && !isMapping(value) {
		return cty.DynamicVal
	}
	return value
}

// IsUnknown reports whether e evaluates to an unknown value without errors. It reports no diagnostics.
func (s *Scope) IsUnknown(e hcl.Expression) bool {
	value, diags := evalRecovering(e, s.Context)
	return !diags.HasErrors() && !value.IsKnown()
}

// EvalAttribute evaluates the attribute name of body. It returns null if the attribute is absent.
func (s *Scope) EvalAttribute(body *hclsyntax.Body, name string) cty.Value {
	if attribute := body.Attributes[name]; attribute != nil {
		return s.Eval(attribute.Expr)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

// EvalBounded is like [Scope.Eval] but enforces the size limit, for an expression whose value may be much larger than
// its operands.
func (s *Scope) EvalBounded(e hcl.Expression) cty.Value {
	// Count size as steps, so that many values within the size limit cannot together exhaust memory.
	const nodesPerStep = 50
	value := s.Eval(e)
	nodeCount := countNodes(value)
	if nodeCount > maxValueNodes {
		s.AddProblem(e.Range(), Errorf("%s", ErrTooLarge))
		return cty.DynamicVal
	}
	s.ConsumeSteps(nodeCount / nodesPerStep)
	return value
}

// EvalConstant evaluates e if it has no calls, no loops, and no variables other than those of ctx.
func EvalConstant(e hclsyntax.Expression, ctx *hcl.EvalContext) (cty.Value, bool) {
	isConstant := true
	Visit(e, func(node hclsyntax.Node) {
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr, *hclsyntax.ForExpr:
			isConstant = false
		case *hclsyntax.ScopeTraversalExpr:
			_, isDefined := ctx.Variables[node.Traversal.RootName()]
			isConstant = isConstant && isDefined
		}
	})
	if !isConstant {
		return cty.NilVal, false
	}
	value, diags := evalRecovering(e, ctx)
	return value, len(diags) == 0
}

// EvalOrUnknown evaluates e in ctx without reporting errors. The result is unknown if evaluation fails.
func EvalOrUnknown(e hcl.Expression, ctx *hcl.EvalContext) cty.Value {
	value, diags := evalRecovering(e, ctx)
	if diags.HasErrors() && !isMapping(value) {
		return cty.DynamicVal
	}
	return value
}

// evalRecovering evaluates e and converts a panic to a diagnostic, because cty panics on some operands.
func evalRecovering(e hcl.Expression, ctx *hcl.EvalContext) (value cty.Value, diags hcl.Diagnostics) {
	defer func() {
		if recover() != nil {
			value = cty.DynamicVal
			diags = hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Invalid expression", Subject: e.Range().Ptr()}}
		}
	}()
	return e.Value(ctx)
}

func (s *Scope) reportDiagnostic(diag *hcl.Diagnostic) {
	if IsLimitMessage(diag.Detail) {
		s.RecordUnreadable(s.File)
	}
	if s.IgnoreErrors || diag.Severity != hcl.DiagError {
		return
	}
	if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag); ok && call.FunctionCallError() != nil {
		if innerDiags, ok := errors.AsType[hcl.Diagnostics](call.FunctionCallError()); ok {
			for _, diag := range innerDiags {
				s.reportDiagnostic(diag)
			}
			return
		}
		if evalErr, ok := errors.AsType[*EvalError](call.FunctionCallError()); ok && (!evalErr.mayBeGenerated || !s.Trace.RunsCommands) {
			s.AddProblem(*diag.Subject, evalErr)
			return
		}
	}
	s.Trace.HasErrors, s.Trace.HasUntrackedReads = true, true
	s.Trace.Warnings = append(s.Trace.Warnings, convertDiagnostic(s.File, diag))
}

// AddProblem records err as a problem. If err has no location, it uses rng.
func (s *Scope) AddProblem(rng hcl.Range, err error) {
	evalErr, ok := errors.AsType[*EvalError](err)
	if !ok {
		evalErr = Errorf("%s", err)
	}
	problem := evalErr.Problem
	if problem.File == "" {
		problem.File, problem.Line = s.File, rng.Start.Line
	}
	if IsLimitMessage(problem.Cause) {
		s.RecordUnreadable(problem.File)
	}
	s.Trace.Problems = append(s.Trace.Problems, problem)
	s.Trace.HasErrors = true
	s.Trace.HasMissingFile = s.Trace.HasMissingFile || evalErr.IsNotFound
}

// AddWarning records a construct that Terrace cannot analyze, and marks the trace as having untracked reads.
func (s *Scope) AddWarning(rng hcl.Range, cause string) {
	s.Trace.HasUntrackedReads = true
	s.Trace.Warnings = append(s.Trace.Warnings, unit.Problem{File: s.File, Line: rng.Start.Line, Cause: cause})
}

func convertDiagnostic(file string, diag *hcl.Diagnostic) unit.Problem {
	const maxDetailLength = 400
	problem := unit.Problem{File: file, Cause: diag.Summary}
	if detail, _, _ := strings.Cut(diag.Detail, "\n"); detail != "" {
		problem.Cause += ": " + strings.ToValidUTF8(detail[:min(len(detail), maxDetailLength)], "")
	}
	if diag.Subject != nil {
		problem.Line = diag.Subject.Start.Line
	}
	return problem
}
