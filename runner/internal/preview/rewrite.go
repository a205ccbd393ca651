package preview

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/tfplan"
	"terrace/internal/tfplan/tfvalue"
)

const maskedValueName = "terrace_value"

// Rewrite returns the new content of each file that the preview changes, by its name in the file system.
func (m *Module) Rewrite() map[string][]byte {
	for _, file := range m.files {
		file.edits = nil
	}
	for _, d := range m.definitions {
		for _, a := range d.attributes {
			if m.isPending[d.symbol] && (d.block.Type != "variable" || a.isCondition()) {
				walkExpression(a.Expr, site{m, d, a}.rewriteExpression)
			}
		}
	}
	rewritten := map[string][]byte{}
	for name, file := range m.files {
		if edited, ok := file.applyEdits(); ok {
			rewritten[name] = edited
		}
	}
	return rewritten
}

// site is one attribute of a definition.
type site struct {
	module     *Module
	definition *definition
	attribute  attribute
}

func (s site) rewriteExpression(expr hclsyntax.Expression, ancestors []hclsyntax.Expression) (onExit func()) {
	m, file := s.module, s.definition.file
	if !m.dependsOn(m.isPending, s.definition, expr) {
		return nil
	}
	stringPattern := s.getMaskPattern(expr, ancestors)
	if stringPattern == "" {
		return s.rewriteOperation(expr, ancestors)
	}
	start, end := expr.Range().Start.Byte, expr.Range().End.Byte
	file.replace(start, start, "[for "+maskedValueName+" in [")
	onOperationExit := s.rewriteOperation(expr, ancestors)
	return func() {
		if onOperationExit != nil {
			onOperationExit()
		}
		file.replace(end, end, "] : "+m.formatMask(maskedValueName, stringPattern, maskDepth)+"][0]")
	}
}

// rewriteOperation rewrites expr if it may compute a wrong value from a placeholder.
func (s site) rewriteOperation(expr hclsyntax.Expression, ancestors []hclsyntax.Expression) (onExit func()) {
	m, file, use := s.module, s.definition.file, s.module.getUsage(s.definition, s.attribute, ancestors)
	switch expr := expr.(type) {
	case *hclsyntax.FunctionCallExpr:
		if expr.Name == "templatefile" && len(expr.Args) > 0 {
			s.rewriteTemplateFile(expr.Args[0])
		}
		if !s.attribute.isCondition() {
			m.rewriteCall(file, expr, getParent(ancestors), use)
		}
	case *hclsyntax.BinaryOpExpr:
		if use&selectsInstances == 0 {
			return rewriteArithmetic(file, expr)
		}
	case *hclsyntax.IndexExpr:
		if m.isRejected[s.attribute.Attribute] {
			return m.rewriteLookup(file, expr, use)
		}
	case *hclsyntax.ScopeTraversalExpr:
		s.rewriteInputReference(expr, ancestors)
		s.rewriteDataReference(expr, getParent(ancestors), use)
	}
	return nil
}

// getMaskPattern returns the pattern of the strings that must be unknown in the value of expr, or "" if there are none.
func (s site) getMaskPattern(expr hclsyntax.Expression, ancestors []hclsyntax.Expression) string {
	m, a := s.module, s.attribute
	if _, isReference := expr.(*hclsyntax.ScopeTraversalExpr); a.isCondition() && isReference {
		return m.pattern.String()
	}
	switch blockType := s.definition.block.Type; {
	case a.isCondition() || a.isMetaArgument() || !s.isMaskable(expr, ancestors):
		return ""
	case blockType == "resource" || s.definition.isDocumentSource():
		if s.isRejected() {
			return m.formatIdentifierPattern()
		}
		return ""
	case s.preservesDocuments():
		return m.formatIdentifierPattern()
	case blockType == "data" || blockType == "ephemeral" || blockType == "provider":
		return m.pattern.String()
	default:
		return ""
	}
}

func (s site) isRejected() bool {
	return s.module.isStrict || s.module.isRejected[s.attribute.Attribute]
}

// preservesDocuments reports whether a document that embeds a placeholder stays known in the attribute, so that the rest of
// it is shown and enforced.
func (s site) preservesDocuments() bool {
	d := s.definition
	return d.block.Type == "resource" || d.isDocumentSource() || d.block.Type == "data" && !s.isRejected()
}

// isMaskable reports whether expr is one of the smallest expressions that together form the attribute's value.
func (s site) isMaskable(expr hclsyntax.Expression, ancestors []hclsyntax.Expression) bool {
	// Nothing can follow a heredoc's terminator on its line, so its interpolations are masked instead, and only where
	// hiding a document is acceptable.
	isHeredoc := func(e hclsyntax.Expression) bool {
		return bytes.HasPrefix(e.Range().SliceBytes(s.definition.file.content), []byte("<<"))
	}
	isContainer := func(e hclsyntax.Expression) bool {
		return isConstructor(e) || isHeredoc(e) && !s.preservesDocuments()
	}
	_, isKey := expr.(*hclsyntax.ObjectConsKeyExpr)
	_, isText := expr.(*hclsyntax.LiteralValueExpr)
	return !isKey && !isText && !isConstructor(expr) && !isHeredoc(expr) &&
		!slices.ContainsFunc(ancestors, func(e hclsyntax.Expression) bool { return !isContainer(e) })
}

// rewriteInputReference replaces the opaque parts of a root module's variable where reference reads it.
func (s site) rewriteInputReference(reference *hclsyntax.ScopeTraversalExpr, ancestors []hclsyntax.Expression) {
	m, names := s.module, listNames(reference.Traversal)
	if s.definition.scopeDir != m.options.Dir || names[0] != "var" || len(names) < 2 {
		return
	}
	in, use := m.inputs[names[1]], m.getUsage(s.definition, s.attribute, ancestors)
	if m.isStrict && in.isUntyped {
		in.opaquePaths = []tfvalue.Path{nil}
	}
	if len(in.opaquePaths) == 0 || use&selectsInstances != 0 {
		return
	}
	isWhole := len(reference.Traversal) == 2
	// tfplan identifies a placeholder that is not a string only if an argument takes it directly from its variable.
	isTraceable := s.definition.block.Type == "resource" && len(s.attribute.blockTypes) == 0 && !in.isConverted && !s.isRejected() &&
		!s.attribute.isMetaArgument() && len(s.attribute.Expr.Variables()) == 1
	if isWhole && isTraceable && len(ancestors) == 0 {
		return
	}
	parent := getParent(ancestors)
	isCopied := parent == nil || isConstructor(parent) || isEmbedding(parent)
	source, isElement := reference.Range(), !isWhole && in.isOpaque() && !in.hasElement(reference.Traversal[2])
	if use != 0 && isCopied && isElement && source.Start.Line == source.End.Line {
		seed := quoteString(string(source.SliceBytes(s.definition.file.content)))
		s.definition.file.replace(source.Start.Byte, source.End.Byte, formatDerived(tfplan.DerivedPrefix, seed))
		return
	}
	text := formatWithReplacement("var."+names[1], in.value, in.opaquePaths, func(part string, value tfvalue.Value) string {
		derived := formatDerived(tfplan.DerivedPrefix, quoteString(part))
		switch {
		case use == 0:
			return "[" + part + "][length(uuid())]"
		case value.IsScalar() && isCopied && !isTraceable:
			return derived
		case value.Kind == tfvalue.List && (!isWhole || isIndexed(reference, parent)) && in.isOpaque() && in.isConverted:
			return formatDerivedList(strconv.Itoa(maxSplitParts), quoteString(part))
		case value.Kind == tfvalue.List && isCallTo(parent, "join"):
			return "[" + derived + "]"
		default:
			return part
		}
	})
	variableRange := reference.Traversal[:2].SourceRange()
	s.definition.file.replace(variableRange.Start.Byte, variableRange.End.Byte, text)
}

// rewriteTemplateFile rewrites the function calls in the template at pathExpr, if that path is static.
func (s site) rewriteTemplateFile(pathExpr hclsyntax.Expression) {
	m, root := s.module, "/"+s.module.options.Dir
	if !isStaticPath(pathExpr) {
		return
	}
	value, diagnostics := pathExpr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{
		"path": cty.ObjectVal(map[string]cty.Value{"module": cty.StringVal("/" + s.definition.scopeDir), "root": cty.StringVal(root)}),
	}})
	if diagnostics.HasErrors() || !value.IsKnown() || value.IsNull() || value.Type() != cty.String {
		return
	}
	name := value.AsString()
	if !path.IsAbs(name) {
		name = path.Join(root, name)
	}
	file := &sourceFile{name: strings.TrimPrefix(path.Clean(name), "/"), isTemplate: true}
	var ok bool
	if file.content, ok = readFile(m.fsys, file.name); !ok {
		return
	}
	template, ok := file.parseTemplate()
	if !ok {
		return
	}
	walkExpression(template, func(expr hclsyntax.Expression, ancestors []hclsyntax.Expression) func() {
		if call, ok := expr.(*hclsyntax.FunctionCallExpr); ok {
			m.rewriteCall(file, call, getParent(ancestors), isEmbedded)
		}
		return nil
	})
	m.files[file.name] = file
}

// isStaticPath reports whether expr consists only of literals and references, so that it is cheap to evaluate.
func isStaticPath(expr hclsyntax.Expression) bool {
	template, ok := expr.(*hclsyntax.TemplateExpr)
	return ok && !slices.ContainsFunc(template.Parts, func(part hclsyntax.Expression) bool {
		_, isLiteral := part.(*hclsyntax.LiteralValueExpr)
		_, isReference := part.(*hclsyntax.ScopeTraversalExpr)
		return !isLiteral && !isReference
	})
}
