package terragrunt

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/taint"
	"terrace/internal/unit"
	"terrace/planner/internal/expr"
)

// describeSecrets records in spec where the secrets of c go. A route that Terrace cannot follow sets OutsideInputs.
func (l *loader) describeSecrets(spec *unit.Spec, c *config) {
	spec.Secrets = unit.SecretFlow{IsRead: l.hasSecrets, Env: l.secretEnv, UnsetEnv: l.unsetEnv, OutsideInputs: l.hasUntracedSecret}
	if spec.SecretInputs = append(spec.SecretInputs, l.listSecretVariables(spec.Module)...); !l.hasSecrets {
		return
	}
	inputs := slices.Concat(spec.SecretInputs, c.secretInputs)
	for _, b := range c.blocks {
		for _, f := range b.fields {
			if expr.HasMark(f.value, expr.Secret) && !traceSecretField(b, f, &spec.Secrets, &inputs) {
				spec.Secrets.OutsideInputs = true
			}
		}
	}
	if inputs = mergeUnique(inputs, nil); slices.Contains(inputs, unknownInputName) {
		inputs = slices.DeleteFunc(inputs, func(name string) bool { return name == unknownInputName })
		switch {
		case len(l.secretKeys) > 0 && !l.hasUnknownSecretKeys: // The sops files show the names.
		case spec.Module != nil:
			inputs = mergeUnique(inputs, spec.Module.NonSensitiveVariables)
		default:
			spec.Secrets.OutsideInputs = true
		}
	}
	spec.SecretInputs, spec.Secrets.Settings = mergeUnique(inputs, nil), mergeUnique(spec.Secrets.Settings, nil)
	spec.Secrets.Files = mergeUnique(spec.Secrets.Files, nil)
}

// listSecretVariables returns the non-sensitive variables of declarations that the environment sets to a secret.
func (l *loader) listSecretVariables(declarations *unit.Module) []string {
	if declarations == nil {
		return nil
	}
	var names []string
	for _, name := range declarations.NonSensitiveVariables {
		if value, isSet := l.env("TF_VAR_" + name); isSet && taint.IsSecretVariable(name, value) {
			names = append(names, name)
		}
	}
	return names
}

// traceSecretField adds the destination of the secret in the field f of b to flow or inputs. It returns false if the secret
// may reach a plan or a log by another route.
func traceSecretField(b block, f field, flow *unit.SecretFlow, inputs *[]string) bool {
	switch b.kind + "." + f.name {
	case "variables.inputs", "feature.default":
		return true // config.secretInputs covers the first, and the references to the second are marked.
	case "exclude.if", "generate.disable", "dependency.enabled", "dependency.skip_outputs", "dependency.config_path", "dependencies.paths":
		return true // Only Terragrunt uses the value.
	case "terraform.source":
		return f.value.IsKnown() // It is from the environment, which is masked.
	case "extra_arguments.env_vars":
		for _, name := range listSecretFields(f.value) {
			if input, isInput := strings.CutPrefix(name, "TF_VAR_"); isInput {
				*inputs = append(*inputs, input)
			} else if name == unknownInputName || strings.HasPrefix(name, "TF_CLI_ARGS") {
				return false
			} else {
				flow.Env = mergeUnique(flow.Env, []string{name})
			}
		}
		return true
	case "remote_state.config", "remote_state.encryption":
		names := listSecretFields(f.value)
		generate, _ := expr.GetFields(b.getValue("generate"))
		file, hasFile := expr.AsString(defaultToNull(generate["path"]))
		if flow.Settings = append(flow.Settings, names...); hasFile {
			flow.Files = append(flow.Files, file)
		}
		return !slices.Contains(names, unknownInputName) && (hasFile || b.getValue("generate").IsNull())
	case "generate.contents":
		file, _ := expr.AsString(b.getValue("path"))
		names, isConfined := findSecretSettings(f)
		if isConfined = isConfined && (strings.HasSuffix(file, ".tf") || strings.HasSuffix(file, ".tofu")); isConfined {
			flow.Settings, flow.Files = append(flow.Settings, names...), append(flow.Files, file)
		}
		return isConfined || expr.IsBool(b.getValue("disable"), true)
	default:
		return false
	}
}

// secretPlaceholder replaces each secret in a template.
const secretPlaceholder = "terrace_secret_placeholder"

// findSecretSettings returns the attributes to which the template contents assigns a secret. isConfined is true if each is
// a quoted string in a provider or terraform block, from where no expression can read it.
func findSecretSettings(contents field) (names []string, isConfined bool) {
	code := renderSecretTemplate(contents)
	file := expr.Parse([]byte(code))
	if file.Problem != nil {
		return nil, false
	}
	secretCount := 0
	for _, b := range file.Body.Blocks {
		if b.Type != "provider" && b.Type != "terraform" {
			continue
		}
		expr.Visit(b, func(node hclsyntax.Node) {
			attribute, ok := node.(*hclsyntax.Attribute)
			if !ok {
				return
			}
			text := string(attribute.Expr.Range().SliceBytes([]byte(code)))
			if count := strings.Count(text, secretPlaceholder); count > 0 && isStringLiteral(attribute.Expr, text) {
				names, secretCount = append(names, attribute.Name), secretCount+count
			}
		})
	}
	return names, secretCount > 0 && secretCount == strings.Count(code, secretPlaceholder)
}

func isStringLiteral(e hcl.Expression, text string) bool {
	template, ok := e.(*hclsyntax.TemplateExpr)
	return ok && template.IsStringLiteral() && strings.HasPrefix(text, `"`)
}

// renderSecretTemplate returns the text of contents with secretPlaceholder for each secret, or "" if it is not a template.
func renderSecretTemplate(contents field) string {
	template, ok := contents.expr.(*hclsyntax.TemplateExpr)
	if !ok {
		return ""
	}
	var code strings.Builder
	for _, part := range template.Parts {
		value := expr.EvalOrUnknown(part, contents.scope.Context)
		text, isKnown := expr.AsString(value)
		switch {
		case expr.HasMark(value, expr.Secret):
			text = secretPlaceholder
		case !isKnown && mayHaveDroppedMark(part, contents.scope.Context):
			text = secretPlaceholder
		case !isKnown:
			text = "unknown"
		}
		code.WriteString(text)
	}
	return code.String()
}

// mayHaveDroppedMark reports whether any subexpression of e has a secret value in ctx.
func mayHaveDroppedMark(e hclsyntax.Expression, ctx *hcl.EvalContext) bool {
	isFound := false
	expr.Visit(e, func(node hclsyntax.Node) {
		var value cty.Value
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			value = expr.EvalOrUnknown(node, ctx)
		case *hclsyntax.ScopeTraversalExpr:
			value = expr.EvalOrUnknown(node, ctx)
		default:
			return
		}
		isFound = isFound || expr.HasMark(value, expr.Secret)
	})
	return isFound
}
