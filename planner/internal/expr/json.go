package expr

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/unit"
)

// Schema distinguishes blocks from attributes, which have the same JSON syntax.
type Schema struct {
	LabelCount int
	// UnlabelledAttribute names an attribute whose presence indicates that the block has no label.
	UnlabelledAttribute string
	Blocks              map[string]Schema
}

// ParseJSON parses content in HCL's JSON syntax into the same syntax tree as [Parse].
func ParseJSON(content []byte, schema Schema) *File {
	content = trimBOM(content)
	if len(content) > maxSyntaxBytes {
		return &File{Body: &hclsyntax.Body{}, Problem: &unit.Problem{Cause: fileTooLargeMessage}}
	}
	if isNestedTooDeep(string(content)) {
		return &File{Body: &hclsyntax.Body{}, Problem: &unit.Problem{Cause: errTooDeep.Error()}}
	}
	root, diags := json.ParseExpression(content, "")
	if diags.HasErrors() {
		return newFile(&hclsyntax.Body{}, diags)
	}
	var c converter
	body := c.convertBody(root, schema)
	return newFile(body, c.diags)
}

type converter struct{ diags hcl.Diagnostics }

func listMembers(e hcl.Expression) []hcl.KeyValuePair {
	pairs, _ := hcl.ExprMap(e)
	return pairs
}

func getLiteralString(e hcl.Expression) string {
	value, _ := e.Value(nil)
	text, _ := AsString(value)
	return text
}

func (c *converter) convertBody(e hcl.Expression, schema Schema) *hclsyntax.Body {
	body := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
	for _, pair := range listMembers(e) {
		name := getLiteralString(pair.Key)
		if blockSchema, isBlock := schema.Blocks[name]; isBlock {
			body.Blocks = append(body.Blocks, c.convertBlocks(name, nil, pair.Value, blockSchema)...)
		} else if name != "//" {
			body.Attributes[name] = &hclsyntax.Attribute{Name: name, Expr: c.convertExpression(pair.Value), SrcRange: pair.Key.Range()}
		}
	}
	return body
}

func (c *converter) convertBlocks(kind string, labels []string, e hcl.Expression, schema Schema) hclsyntax.Blocks {
	var blocks hclsyntax.Blocks
	if items, diags := hcl.ExprList(e); !diags.HasErrors() {
		for _, item := range items {
			blocks = append(blocks, c.convertBlocks(kind, labels, item, schema)...)
		}
		return blocks
	}
	hasAllLabels := len(labels) >= schema.LabelCount
	for _, pair := range listMembers(e) {
		hasAllLabels = hasAllLabels || getLiteralString(pair.Key) == schema.UnlabelledAttribute
	}
	if hasAllLabels {
		return hclsyntax.Blocks{{Type: kind, Labels: labels, Body: c.convertBody(e, schema), TypeRange: e.Range()}}
	}
	for _, pair := range listMembers(e) {
		extendedLabels := slices.Concat(labels, []string{getLiteralString(pair.Key)})
		blocks = append(blocks, c.convertBlocks(kind, extendedLabels, pair.Value, schema)...)
	}
	return blocks
}

func (c *converter) convertExpression(e hcl.Expression) hclsyntax.Expression {
	if items, diags := hcl.ExprList(e); !diags.HasErrors() {
		tuple := &hclsyntax.TupleConsExpr{SrcRange: e.Range()}
		for _, item := range items {
			tuple.Exprs = append(tuple.Exprs, c.convertExpression(item))
		}
		return tuple
	}
	if pairs, diags := hcl.ExprMap(e); !diags.HasErrors() {
		object := &hclsyntax.ObjectConsExpr{SrcRange: e.Range()}
		for _, pair := range pairs {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{
				KeyExpr: c.convertExpression(pair.Key), ValueExpr: c.convertExpression(pair.Value),
			})
		}
		return object
	}
	value, _ := e.Value(nil)
	text, isString := AsString(value)
	if !isString || value.Type() != cty.String {
		return &hclsyntax.LiteralValueExpr{Val: value, SrcRange: e.Range()}
	}
	if problem := checkSyntaxLimits([]byte(text), hclsyntax.LexTemplate); problem != nil {
		c.diags = append(c.diags, &hcl.Diagnostic{Severity: hcl.DiagError, Summary: problem.Cause, Subject: e.Range().Ptr()})
		return &hclsyntax.LiteralValueExpr{Val: cty.DynamicVal, SrcRange: e.Range()}
	}
	template, diags := hclsyntax.ParseTemplate([]byte(text), "", e.Range().Start)
	c.diags = append(c.diags, diags...)
	return template
}
