package terragrunt

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/taint"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

// evalSopsDecryptFile implements sops_decrypt_file without decrypting. It records the file's keys, which sops stores in
// plaintext.
func (f *frame) evalSopsDecryptFile(args []expr.Arg) (cty.Value, error) {
	f.hasSecrets = true
	_, err := f.scope.NewFileFunc(f.dir, func(text string) (cty.Value, error) {
		document, _ := f.Decode("yamldecode", text)
		fields, _ := expr.GetFields(document)
		delete(fields, "sops")
		f.secretKeys = mergeUnique(f.secretKeys, collectKeys(fields))
		return cty.DynamicVal, nil
	})(args)
	return cty.UnknownVal(cty.String).Mark(expr.Secret), err
}

func collectKeys(fields map[string]cty.Value) []string {
	var keys []string
	for key, value := range fields {
		nestedFields, _ := expr.GetFields(value)
		keys = append(append(keys, key), collectKeys(nestedFields)...)
	}
	return keys
}

// classifyEnv reports whether get_env returns a secret for the variable name, and records it. A variable that the
// planner's environment lacks may come from the unit's credentials.
func (f *frame) classifyEnv(name string, hasDefault bool) bool {
	value, isSet := f.env(name)
	mayBeSecret := !isSet && !taint.IsSettingName(name)
	if taint.IsSecretEnv(name, value) || mayBeSecret && !hasDefault {
		f.hasSecrets, f.hasUnknownSecretKeys, f.secretEnv = true, true, mergeUnique(f.secretEnv, []string{name})
		return true
	}
	if mayBeSecret {
		f.unsetEnv = mergeUnique(f.unsetEnv, []string{name})
	}
	return false
}

// classifyCommand reports whether run_cmd returns a secret, and records it. args are evaluated in ctx.
func (f *frame) classifyCommand(args []hcl.Expression, ctx *hcl.EvalContext) bool {
	texts, hasSecretArg := make([]string, len(args)), false
	for i, arg := range args {
		value := expr.EvalOrUnknown(arg, ctx)
		texts[i], _ = expr.AsString(value)
		hasSecretArg = hasSecretArg || expr.HasMark(value, expr.Secret)
	}
	// Terragrunt logs the output of a command that is not quiet.
	f.hasUntracedSecret = f.hasUntracedSecret || hasSecretArg && !slices.Contains(texts, "--terragrunt-quiet")
	if hasSecretArg || len(args) > 0 && !f.syntax.getIdentifierCommands()[args[0]] && taint.IsSecretCommand(texts) {
		f.hasSecrets, f.hasUnknownSecretKeys = true, true
		return true
	}
	return false
}

// findIdentifierCommands returns the first argument of each run_cmd call whose result is the path of a file, or is
// assigned to a name such as account_id.
func (s *parsedFile) findIdentifierCommands() map[hcl.Expression]bool {
	firstArgs := map[hcl.Expression]bool{}
	recordAssignment := func(name string, e hclsyntax.Expression) {
		if name != "path" && !taint.IsIdentifierName(name) {
			return
		}
		hasObject := false
		expr.Visit(e, func(node hclsyntax.Node) {
			_, isObject := node.(*hclsyntax.ObjectConsExpr)
			hasObject = hasObject || isObject
			if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && call.Name == "run_cmd" && len(call.Args) > 0 && !hasObject {
				firstArgs[call.Args[0]] = true
			}
		})
	}
	expr.Visit(s.Body, func(node hclsyntax.Node) {
		switch node := node.(type) {
		case *hclsyntax.Attribute:
			recordAssignment(node.Name, node.Expr)
		case *hclsyntax.ObjectConsExpr:
			visitInputs(node, recordAssignment)
		case *hclsyntax.FunctionCallExpr:
			if node.Name == "read_terragrunt_config" && len(node.Args) > 0 {
				recordAssignment("path", node.Args[0])
			}
		}
	})
	return firstArgs
}

// isSecretCall reports whether call returns a secret. An argument that refers to a loop variable is unknown.
func (f *frame) isSecretCall(call *hclsyntax.FunctionCallExpr) bool {
	switch {
	case len(call.Args) == 0:
		return false
	case call.Name == "get_env":
		name, isKnown := expr.AsString(expr.EvalOrUnknown(call.Args[0], f.scope.Context))
		return !isKnown || f.classifyEnv(name, len(call.Args) > 1)
	case call.Name == "run_cmd":
		args := make([]hcl.Expression, len(call.Args))
		for i, arg := range call.Args {
			args[i] = arg
		}
		return f.classifyCommand(args, f.scope.Context)
	case call.Name == "read_terragrunt_config" && f.hasSecrets:
		config := expr.EvalOrUnknown(call, f.scope.Context)
		return !config.IsKnown() || expr.HasMark(config, expr.Secret)
	default:
		return call.Name == "sops_decrypt_file"
	}
}

// referencesSecret reports whether e references a secret. It inspects the syntax, because HCL drops the marks of some
// unknown values, and skips the body of a loop over one.
func (f *frame) referencesSecret(e hclsyntax.Expression) bool {
	isFound := false
	expr.Visit(e, func(node hclsyntax.Node) {
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			isFound = f.isSecretCall(node) || isFound
		case *hclsyntax.ScopeTraversalExpr:
			isFound = isFound || f.hasSecrets && expr.HasMark(expr.EvalOrUnknown(node, f.scope.Context), expr.Secret)
		}
	})
	f.hasSecrets = f.hasSecrets || isFound
	return isFound
}

// markSecrets marks the unknown parts of value, the result of e, that may derive from a secret. Known parts keep their
// marks during evaluation.
func (f *frame) markSecrets(e hclsyntax.Expression, value cty.Value) cty.Value {
	if !f.hasSecrets && !f.syntax.callsSecretSource || value.IsWhollyKnown() || preservesMarks(e, value) || !f.referencesSecret(e) {
		return value
	}
	f.hasUnknownSecretKeys = f.hasUnknownSecretKeys || computesKeys(e)
	fields, isKnown := expr.GetFields(value)
	isPerField := isKnown && len(fields) > 0 && !value.IsMarked()
	visitInputs(e, func(name string, part hclsyntax.Expression) {
		if field, exists := fields[name]; exists && name != "" {
			fields[name] = f.markSecrets(part, field)
		} else if !preservesMarks(part, value) && f.referencesSecret(part) {
			isPerField = false
		}
	})
	if isPerField {
		return cty.ObjectVal(fields)
	}
	markedValue, _ := cty.Transform(value, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if !part.IsKnown() {
			part = part.Mark(expr.Secret)
		}
		return part, nil
	})
	return markedValue
}

// preservesMarks reports whether e only selects a part of a value that is already marked, and its result is known.
func preservesMarks(e hclsyntax.Expression, result cty.Value) bool {
	switch e := e.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return result.IsKnown()
	case *hclsyntax.RelativeTraversalExpr:
		return preservesMarks(e.Source, result)
	case *hclsyntax.FunctionCallExpr:
		return e.Name == "read_terragrunt_config" && result.IsKnown()
	default:
		return false
	}
}

// computesKeys reports whether e may give a secret a key that no sops file has.
func computesKeys(e hclsyntax.Expression) bool {
	isFound := expr.HasCall(e, func(name string) bool { return name == "zipmap" })
	expr.Visit(e, func(node hclsyntax.Node) {
		switch node := node.(type) {
		case *hclsyntax.ForExpr:
			isFound = isFound || node.KeyExpr != nil
		case *hclsyntax.ObjectConsKeyExpr:
			isFound = isFound || len(node.Variables()) > 0
		}
	})
	return isFound
}

// listSecretInputs returns the names of the inputs that may contain a secret.
func (f *frame) listSecretInputs(inputs hclsyntax.Expression, inputsValue cty.Value) []string {
	if !f.hasSecrets && !f.syntax.callsSecretSource {
		return nil
	}
	if inputsValue.IsKnown() {
		return listSecretFields(f.markSecrets(inputs, inputsValue))
	}
	var names []string
	visitInputs(inputs, func(name string, e hclsyntax.Expression) {
		switch value := f.markSecrets(e, expr.EvalOrUnknown(e, f.scope.Context)); {
		case !expr.HasMark(value, expr.Secret):
		case name != "":
			names = append(names, name)
		case value.IsKnown() && !value.Type().IsPrimitiveType():
			names = append(names, listSecretFields(value)...)
		default:
			names = append(append(append(names, unknownInputName), f.secretKeys...), f.listObjectKeys(e, map[string]bool{})...)
		}
	})
	return names
}

// listObjectKeys returns the literal keys of secrets in e and in the locals that it references. visitedLocals is updated.
func (f *frame) listObjectKeys(e hclsyntax.Expression, visitedLocals map[string]bool) []string {
	var keys []string
	expr.Visit(e, func(node hclsyntax.Node) {
		switch node := node.(type) {
		case *hclsyntax.ObjectConsExpr:
			visitInputs(node, func(key string, item hclsyntax.Expression) {
				if key != "" && f.referencesSecret(item) {
					keys = append(keys, key)
				}
			})
		case *hclsyntax.ScopeTraversalExpr:
			name := expr.GetStepName(node.Traversal, 1)
			if definition := f.syntax.definitions[name]; node.Traversal.RootName() == "local" && definition != nil && !visitedLocals[name] {
				visitedLocals[name] = true
				keys = append(keys, f.listObjectKeys(definition, visitedLocals)...)
			}
		}
	})
	return keys
}

// listSecretFields returns the keys of the fields of value that contain a secret. If value is a secret as a whole, its
// keys may be unknown, or be secrets from the environment.
func listSecretFields(value cty.Value) []string {
	var names []string
	if value.HasMark(expr.Secret) {
		if names = append(names, unknownInputName); value.HasMark(expr.FromEnv) {
			return names
		}
	}
	for name, field := range expr.IterateFields(value) {
		if expr.HasMark(field, expr.Secret) {
			names = append(names, name)
		}
	}
	return names
}

// unknownInputName in a list of secret inputs means that some of their names are unknown.
const unknownInputName = treefs.Wildcard

// redact replaces the value of each environment variable with its name in problems and warnings, which are stored and
// published. If one is a secret, it also removes each cause's details, which may quote a value derived from it.
func (m *evalMetadata) redact() {
	const minValueLength = 3
	slices.SortStableFunc(m.environment, func(a, b envVariable) int { return len(b.value) - len(a.value) })
	hasSecretValue := slices.ContainsFunc(m.environment, func(v envVariable) bool { return slices.Contains(m.secretEnv, v.name) })
	redactCause := func(cause string) string {
		for _, variable := range m.environment {
			if len(variable.value) >= minValueLength {
				cause = strings.ReplaceAll(cause, variable.value, "$"+variable.name)
			}
		}
		if summary, detail, _ := strings.Cut(cause, ": "); hasSecretValue && strings.Contains(detail, `"`) {
			return summary
		}
		return cause
	}
	for i := range m.trace.Problems {
		m.trace.Problems[i].Cause = redactCause(m.trace.Problems[i].Cause)
	}
	for i := range m.trace.Warnings {
		m.trace.Warnings[i].Cause = redactCause(m.trace.Warnings[i].Cause)
	}
}
