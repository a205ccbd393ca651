package preview

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terrace/internal/tfplan"
)

// functionKind describes what a function does to a placeholder in its arguments.
type functionKind int

const (
	// preserving functions, such as merge and jsonencode, copy it unchanged.
	preserving functionKind = iota
	// transforming functions compute a value, such as a hash or an address, that contains none of their input's text.
	transforming
	// converting functions return their input's text in another encoding, or a part of it.
	converting
	// editing functions change parts of their first argument, and copy the rest.
	editing
	// splitting functions return a list of strings.
	splitting
	// inspecting functions return a fact about a string.
	inspecting
	// decoding functions return a value of any type.
	decoding
)

// maxSplitParts is the number of elements that a splitting function returns if the code selects one by index.
const maxSplitParts = 16

const argumentsName = "terrace_arguments"

func classifyCall(call *hclsyntax.FunctionCallExpr, parent hclsyntax.Expression) functionKind {
	switch name := strings.TrimPrefix(call.Name, "core::"); name {
	case "regex":
		if isCallTo(parent, "can") {
			return inspecting
		} else if isIndexed(call, parent) {
			return splitting
		}
		return converting
	case "base64sha256", "base64sha512", "cidrhost", "cidrnetmask", "cidrsubnet", "formatdate", "md5", "rsadecrypt", "sha1", "sha256",
		"sha512", "timeadd", "uuidv5":
		return transforming
	case "base64decode", "base64encode", "base64gunzip", "base64gzip", "basename", "dirname", "strrev", "substr", "textdecodebase64",
		"textencodebase64":
		return converting
	case "lower", "replace", "title", "trim", "trimprefix", "trimsuffix", "upper", "urldecode", "urlencode":
		return editing
	case "cidrsubnets", "split":
		return splitting
	case "cidrcontains", "endswith", "length", "regexall", "startswith", "strcontains", "timecmp":
		return inspecting
	case "csvdecode", "jsondecode", "parseint", "tobool", "tonumber", "yamldecode":
		return decoding
	default:
		if strings.HasPrefix(name, "provider::") {
			return decoding
		}
		return preserving
	}
}

// rewriteCall makes call return a derived placeholder or an unknown value if its arguments contain a placeholder. With
// other arguments it returns what it did before.
func (g generator) rewriteCall(file *sourceFile, call *hclsyntax.FunctionCallExpr, parent hclsyntax.Expression, use usage) {
	if len(call.Args) == 0 {
		return
	}
	arguments := make([]string, len(call.Args))
	for i := range arguments {
		arguments[i] = fmt.Sprintf("%s[%d]", argumentsName, i)
	}
	closeStart := call.CloseParenRange.Start.Byte
	if call.ExpandFinal {
		arguments[len(arguments)-1] += "..."
	}
	condition, replacement := g.formatReplacement(call, parent, arguments, use)
	if replacement == "" {
		return
	}
	if call.ExpandFinal {
		ellipsisStart := strings.LastIndex(string(file.content[:closeStart]), "...")
		file.replace(ellipsisStart, ellipsisStart+len("..."), "")
	}
	file.replace(call.NameRange.Start.Byte, call.OpenParenRange.End.Byte, "[for "+argumentsName+" in [[")
	selection := formatSelection(condition, replacement, formatCall(call, arguments))
	file.replace(closeStart, call.CloseParenRange.End.Byte, "]] : "+selection+"][0]")
}

func formatCall(call *hclsyntax.FunctionCallExpr, arguments []string) string {
	return call.Name + "(" + strings.Join(arguments, ", ") + ")"
}

// formatReplacement returns the expression that replaces call if condition is true, or "" to leave call unchanged.
func (g generator) formatReplacement(call *hclsyntax.FunctionCallExpr, parent hclsyntax.Expression, arguments []string, use usage,
) (condition, replacement string) {
	seed, firstArgument := quoteString(call.Name)+", "+argumentsName, argumentsName+"[0]"
	condition, derived := g.formatContains(argumentsName), formatDerived(tfplan.DerivedPrefix, seed)
	switch classifyCall(call, parent) {
	case transforming:
		condition = fmt.Sprintf("(%s || %s)", condition, g.formatContains("base64decode("+firstArgument+")"))
		replacement = derived
	case converting:
		// Any value matches a derived placeholder, so text around a placeholder is computed literally and stays enforced.
		condition, replacement = g.formatIsPlaceholder(formatTextArgument(call)), derived
	case editing:
		if call.Name == "lower" && use&selectsInstances != 0 {
			// A derived placeholder never matches as an instance key, whereas most IDs are in lowercase already.
			break
		}
		// A derived placeholder is alphanumeric and case-insensitive, so it survives the edit, and so does the known text.
		marked := fmt.Sprintf("replace(%s, %s, %s)", firstArgument, quoteString("/"+g.pattern.String()+"/"), derived)
		replacement = formatCall(call, slices.Concat([]string{marked}, arguments[1:]))
	case splitting:
		if !isCallTo(call, "cidrsubnets", "core::cidrsubnets") {
			condition = g.formatIsPlaceholder(formatTextArgument(call))
		}
		replacement = formatSplitResult(call, parent, seed, use)
	case inspecting:
		if call.Name == "length" {
			condition = formatMatch(g.pattern.String(), firstArgument)
		}
		if use == 0 {
			replacement = unknownValue
		}
	case decoding:
		if condition = g.formatIsPlaceholder(firstArgument); use&inTerragrunt != 0 {
			replacement = derived
		} else if use == 0 {
			replacement = unknownValue
		}
	case preserving:
	}
	return condition, replacement
}

// formatTextArgument returns the argument that holds the text which call processes.
func formatTextArgument(call *hclsyntax.FunctionCallExpr) string {
	if isCallTo(call, "regex", "core::regex", "split", "core::split") {
		return argumentsName + "[1]"
	}
	return argumentsName + "[0]"
}

func formatSplitResult(call *hclsyntax.FunctionCallExpr, parent hclsyntax.Expression, seed string, use usage) string {
	switch {
	case call.Name == "cidrsubnets" && call.ExpandFinal:
		return formatDerivedList(fmt.Sprintf("%d + length(%s[%d])", len(call.Args)-2, argumentsName, len(call.Args)-1), seed)
	case call.Name == "cidrsubnets":
		return formatDerivedList(strconv.Itoa(len(call.Args)-1), seed)
	case isIndexed(call, parent):
		return formatDerivedList(strconv.Itoa(maxSplitParts), seed)
	case use == 0:
		return unknownValue
	case use&selectsInstances != 0:
		return ""
	default:
		return "[" + formatDerived(tfplan.DerivedListPrefix, seed) + "]"
	}
}
