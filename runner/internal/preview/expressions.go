package preview

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terrace/internal/tfplan"
	"terrace/internal/tfplan/tfvalue"
)

// unknownValue is an expression of any type that is unknown during a plan, because the result of uuid is.
const unknownValue = "[null][length(uuid())]"

// maskDepth is the number of nested collections in which a placeholder can be made unknown.
const maskDepth = 3

// generator generates the HCL expressions that detect placeholders at plan time. Each is a single line. They select by
// index or with try, since a conditional expression would convert both of its results to one type.
type generator struct {
	// pattern matches any placeholder, and exactPattern a string that is one.
	pattern, exactPattern *regexp.Regexp
}

func newGenerator(placeholders []tfplan.Placeholder) generator {
	var texts []string
	for _, placeholder := range placeholders {
		for _, value := range (tfplan.Output{Value: placeholder.Value}).ParseValue().All() {
			if value.IsScalar() && tfplan.IsSynthetic(value) {
				texts = append(texts, value.Text)
			}
		}
	}
	// One placeholder may be a prefix of another.
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	alternatives := []string{tfplan.DerivedPattern}
	for _, text := range slices.Compact(texts) {
		alternatives = append(alternatives, regexp.QuoteMeta(text))
	}
	pattern := "(?:" + strings.Join(alternatives, "|") + ")"
	return generator{regexp.MustCompile(pattern), regexp.MustCompile("^" + pattern + "$")}
}

// quoteString returns text as an HCL string literal.
func quoteString(text string) string {
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(string(tfvalue.Value{Kind: tfvalue.String, Text: text}.JSON()))
}

func formatMatch(pattern, value string) string {
	return fmt.Sprintf("can(regex(%s, %s))", quoteString(pattern), value)
}

// formatContains returns the condition that any part of value contains a placeholder.
func (g generator) formatContains(value string) string {
	return formatMatch(g.pattern.String(), "jsonencode("+value+")")
}

// formatIsPlaceholder returns the condition that value is a string that consists of one placeholder.
func (g generator) formatIsPlaceholder(value string) string {
	return formatMatch(g.exactPattern.String(), value)
}

// formatDerived returns a derived placeholder. Different seeds give different ones, so that they stay distinct in a set.
func formatDerived(prefix, seed string) string {
	return fmt.Sprintf(`"%s${substr(sha1(jsonencode([%s])), 0, %d)}"`, prefix, seed, tfplan.DerivedDigitCount)
}

// formatDerivedList returns a list of derived placeholders, whose size is the expression length.
func formatDerivedList(length, seed string) string {
	return fmt.Sprintf("[for terrace_index in range(%s) : %s]", length, formatDerived(tfplan.DerivedPrefix, seed+", terrace_index"))
}

// formatSelection returns replacement if condition is true, and otherwise original.
func formatSelection(condition, replacement, original string) string {
	return fmt.Sprintf("try([%s][%s ? 0 : 1], %s)", replacement, condition, original)
}

// formatMask returns value with an unknown value in place of each string that matches stringPattern.
func (g generator) formatMask(value, stringPattern string, depth int) string {
	if depth == 0 {
		return fmt.Sprintf("[%s, %s][%s ? 1 : 0]", value, unknownValue, formatMatch(stringPattern, value))
	}
	element := fmt.Sprint("terrace_element", depth)
	maskedElement := g.formatMask(element, stringPattern, depth-1)
	list := fmt.Sprintf("[for %s in try([for e in %s : e], []) : %s]", element, value, maskedElement)
	object := fmt.Sprintf("{for terrace_key, %s in try({for k, e in %s : k => e}, {}) : terrace_key => %s}", element, value, maskedElement)
	index := fmt.Sprintf("!%s ? 0 : can(tostring(%s)) ? (%s ? 1 : 0) : can(keys(%[2]s)) ? 3 : 2",
		g.formatContains(value), value, formatMatch(stringPattern, value))
	return fmt.Sprintf("[%s, %s, %s, %s][%s]", value, unknownValue, list, object, index)
}

// formatIdentifierPattern matches a string such as "ARN/*", but not a document that embeds a placeholder.
func (g generator) formatIdentifierPattern() string {
	return `^[^\s{]*` + g.pattern.String() + `[^\s}]*$`
}
