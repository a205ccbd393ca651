// Package expr parses and evaluates the expressions common to Terragrunt and OpenTofu. It executes nothing: whatever
// cannot be determined from the tree is an unknown value, which propagates.
package expr

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/unit"
)

// File is a parsed file. It has no name, because several paths may share its content.
type File struct {
	// Body holds the part that could be parsed. It is never nil.
	Body *hclsyntax.Body
	// Calls names the functions that the file calls.
	Calls []string
	// Problem is the first syntax error.
	Problem *unit.Problem
}

// Parse parses content in HCL's native syntax.
func Parse(content []byte) *File {
	if problem := checkSyntaxLimits(content, hclsyntax.LexConfig); problem != nil {
		return &File{Body: &hclsyntax.Body{}, Problem: problem}
	}
	parsed, diags := hclsyntax.ParseConfig(content, "", hcl.InitialPos)
	body, _ := parsed.Body.(*hclsyntax.Body)
	return newFile(body, diags)
}

// templateAttribute names the only attribute in the body of a parsed template.
const templateAttribute = "template"

func parseTemplate(content []byte) *File {
	if problem := checkSyntaxLimits(content, hclsyntax.LexTemplate); problem != nil {
		return &File{Body: &hclsyntax.Body{}, Problem: problem}
	}
	template, diags := hclsyntax.ParseTemplate(content, "", hcl.InitialPos)
	return newFile(&hclsyntax.Body{Attributes: hclsyntax.Attributes{templateAttribute: {Expr: template}}}, diags)
}

func newFile(body *hclsyntax.Body, diags hcl.Diagnostics) *File {
	file := &File{Body: body}
	if index := slices.IndexFunc(diags, func(d *hcl.Diagnostic) bool { return d.Severity == hcl.DiagError }); index >= 0 {
		problem := convertDiagnostic("", diags[index])
		file.Problem = &problem
	}
	var loops []*hclsyntax.ForExpr
	var operators []hclsyntax.Node
	Visit(body, func(node hclsyntax.Node) {
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			node.Name = strings.TrimPrefix(node.Name, "core::")
			file.Calls = append(file.Calls, node.Name)
		case *hclsyntax.ForExpr:
			loops = append(loops, node)
		case *hclsyntax.ConditionalExpr, *hclsyntax.BinaryOpExpr:
			operators = append(operators, node)
		case *hclsyntax.LiteralValueExpr:
			if isNumberTooLarge(node.Val) {
				file.Problem = &unit.Problem{Line: node.SrcRange.Start.Line, Cause: numberTooLargeMessage}
				node.Val = cty.DynamicVal
			}
		}
	})
	for _, loop := range loops {
		instrumentLoop(loop)
	}
	for _, operator := range operators {
		instrumentOperands(operator)
	}
	slices.Sort(file.Calls)
	file.Calls = slices.Compact(file.Calls)
	return file
}

// Visit calls visit for node and all its descendants.
func Visit(node hclsyntax.Node, visit func(hclsyntax.Node)) {
	_ = hclsyntax.VisitAll(node, func(node hclsyntax.Node) hcl.Diagnostics {
		visit(node)
		return nil
	})
}

// ListAttributes returns the attributes of body in source order.
func ListAttributes(body *hclsyntax.Body) []*hclsyntax.Attribute {
	attributes := make([]*hclsyntax.Attribute, 0, len(body.Attributes))
	for _, attribute := range body.Attributes {
		attributes = append(attributes, attribute)
	}
	slices.SortFunc(attributes, func(a, b *hclsyntax.Attribute) int {
		return cmp.Or(cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte), cmp.Compare(a.Name, b.Name))
	})
	return attributes
}

// GetLabel returns the first label of block, or "" if it has none.
func GetLabel(block *hclsyntax.Block) string {
	if len(block.Labels) == 0 {
		return ""
	}
	return block.Labels[0]
}

// GetStepName returns the name at index in traversal, as in a.name or a["name"], or "" if there is none.
func GetStepName(traversal hcl.Traversal, index int) string {
	if index >= len(traversal) {
		return ""
	}
	switch step := traversal[index].(type) {
	case hcl.TraverseRoot:
		return step.Name
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		name, _ := AsString(step.Key)
		return name
	default:
		return ""
	}
}

// HasCall reports whether e calls a function whose name satisfies matches.
func HasCall(e hclsyntax.Node, matches func(name string) bool) bool {
	found := false
	Visit(e, func(node hclsyntax.Node) {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && matches(call.Name) {
			found = true
		}
	})
	return found
}

func trimBOM(content []byte) []byte { return bytes.TrimPrefix(content, []byte("\uFEFF")) }
