package expr

import (
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/unit"
)

// These limits prevent a repository from exhausting the server's stack, memory or CPU time.
const (
	maxSyntaxBytes = 2 << 20
	maxNesting     = 200
	maxOperators   = 5000
	maxSteps       = 1_000_000
	maxValueNodes  = 1_000_000
	// bytesPerNode limits a value to 16 MB of text.
	bytesPerNode = 16

	maxTemplateDepth = 16

	fileTooLargeMessage     = "the file is larger than 2 MiB"
	tooManyOperatorsMessage = "the expression has more than 5,000 operators"
	numberTooLargeMessage   = "the number has more than 1,000 digits"
)

var (
	errTooDeep          = fmt.Errorf("brackets are nested more than %d deep", maxNesting)
	errTooManySteps     = errors.New("evaluation takes more than 1,000,000 steps")
	errTemplatesTooDeep = fmt.Errorf("templates are nested more than %d deep", maxTemplateDepth)
	// ErrReadsTooDeep is the error for a chain of files that exceeds the depth limit.
	ErrReadsTooDeep = errors.New("read_terragrunt_config is nested more than 32 deep")
	// ErrTooLarge is the error for a value for which [IsTooLarge] is true.
	ErrTooLarge = errors.New("the value has more than 1,000,000 elements or 16 MB of text")
)

type lexer func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// checkSyntaxLimits must run before the parser, whose recursion is unbounded.
func checkSyntaxLimits(content []byte, lex lexer) *unit.Problem {
	if len(content) > maxSyntaxBytes {
		return &unit.Problem{Cause: fileTooLargeMessage}
	}
	bracketCount := 0
	for _, c := range content {
		if c == '(' || c == '[' || c == '{' {
			bracketCount++
		}
	}
	if bracketCount <= maxNesting && len(content) <= 4*maxOperators {
		return nil
	}
	tokens, _ := lex(content, "", hcl.InitialPos)
	// operatorCounts holds the number of pending operators at each bracket depth.
	operatorCounts, total := []int{0}, 0
	for _, token := range tokens {
		top := len(operatorCounts) - 1
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			operatorCounts = append(operatorCounts, 0)
		case hclsyntax.TokenTemplateControl:
			operatorCounts[top], total = operatorCounts[top]+1, total+1
			operatorCounts = append(operatorCounts, 0)
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			if top > 0 {
				operatorCounts, total = operatorCounts[:top], total-operatorCounts[top]
			}
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			operatorCounts[top], total = 0, total-operatorCounts[top]
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash,
			hclsyntax.TokenPercent, hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp,
			hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan,
			hclsyntax.TokenGreaterThanEq:
			operatorCounts[top], total = operatorCounts[top]+1, total+1
		default:
		}
		if len(operatorCounts) > maxNesting+1 {
			return &unit.Problem{Line: token.Range.Start.Line, Cause: errTooDeep.Error()}
		}
		if total > maxOperators {
			return &unit.Problem{Line: token.Range.Start.Line, Cause: tooManyOperatorsMessage}
		}
	}
	return nil
}

// isNestedTooDeep reports whether text, in JSON or flow-style YAML, exceeds maxNesting.
func isNestedTooDeep(text string) bool {
	depth, inString := 0, false
	for i := 0; i < len(text) && depth <= maxNesting; i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth = max(depth-1, 0)
		}
	}
	return depth > maxNesting
}

func isNumberTooLarge(value cty.Value) bool {
	const maxExponent = 3322 // The binary exponent of 10^1000.
	if value.Type() != cty.Number || value.IsNull() || !value.IsKnown() {
		return false
	}
	exponent := value.AsBigFloat().MantExp(nil)
	return exponent > maxExponent || exponent < -maxExponent
}

// IsTooLarge reports whether value exceeds the size limit.
func IsTooLarge(value cty.Value) bool { return countNodes(value) > maxValueNodes }

// countNodes returns the size of value. It stops above maxValueNodes, so it is fast even if value has shared subtrees.
func countNodes(value cty.Value) int {
	remaining := maxValueNodes
	var measure func(value cty.Value, depth int)
	measure = func(value cty.Value, depth int) {
		value, _ = value.Unmark()
		remaining--
		switch {
		case depth > 10*maxNesting:
			remaining = -1
		case !value.IsKnown() || value.IsNull():
		case value.Type() == cty.String:
			remaining -= len(value.AsString()) / bytesPerNode
		case value.CanIterateElements():
			for it := value.ElementIterator(); remaining >= 0 && it.Next(); {
				_, element := it.Element()
				measure(element, depth+1)
			}
		}
	}
	measure(value, 0)
	return maxValueNodes - remaining
}
