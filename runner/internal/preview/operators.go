package preview

import (
	"bytes"
	"fmt"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terrace/internal/tfplan"
)

// rewriteArithmetic makes operation return a derived placeholder if an operand is one, as a pending number is on its way
// into a string. It returns the function that completes the edit after those of the operands.
func rewriteArithmetic(file *sourceFile, operation *hclsyntax.BinaryOpExpr) (onExit func()) {
	left, right := operation.LHS.Range(), operation.RHS.Range()
	operator := bytes.TrimSpace(file.content[left.End.Byte:right.Start.Byte])
	if len(operator) != 1 || !bytes.ContainsAny(operator, "+-*/%") || left.End.Line != right.Start.Line {
		return nil
	}
	original := fmt.Sprintf("%s[0] %s %[1]s[1]", argumentsName, operator)
	derived := formatDerived(tfplan.DerivedPrefix, quoteString(original)+", "+argumentsName)
	condition := formatMatch(tfplan.DerivedPattern, "jsonencode("+argumentsName+")")
	file.replace(left.Start.Byte, left.Start.Byte, "[for "+argumentsName+" in [[")
	return func() {
		// The operator's edit starts after the last byte of the left operand, so it must follow that operand's edits.
		file.replace(left.End.Byte, right.Start.Byte, ", ")
		file.replace(right.End.Byte, right.End.Byte, "]] : "+formatSelection(condition, derived, original)+"][0]")
	}
}

// rewriteLookup makes lookup return a derived placeholder or an unknown value if it fails because its key is a placeholder.
func (g generator) rewriteLookup(file *sourceFile, lookup *hclsyntax.IndexExpr, use usage) (onExit func()) {
	key, isReference := lookup.Key.(*hclsyntax.ScopeTraversalExpr)
	if !isReference || key.Range().Start.Line != key.Range().End.Line {
		return nil
	}
	keyText, replacement := string(key.Range().SliceBytes(file.content)), unknownValue
	start, end := lookup.Collection.Range().Start.Byte, lookup.BracketRange.End.Byte
	if use != 0 {
		replacement = formatDerived(tfplan.DerivedPrefix, fmt.Sprint(start, ", ", keyText))
	}
	file.replace(start, start, "try(")
	return func() {
		file.replace(end, end, fmt.Sprintf(", [%s][%s ? 0 : 1])", replacement, g.formatContains(keyText)))
	}
}
