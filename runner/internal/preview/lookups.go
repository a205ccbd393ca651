package preview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terrace/internal/tfplan"
)

// rewriteDataReference replaces the result of a deferred data source with a derived placeholder where reference copies it
// into a larger string, which would otherwise be unknown as a whole.
func (s site) rewriteDataReference(reference *hclsyntax.ScopeTraversalExpr, parent hclsyntax.Expression, use usage) {
	const attributeNameIndex = 3
	m, names, source := s.module, listNames(reference.Traversal), reference.Range()
	_, isTemplate := parent.(*hclsyntax.TemplateExpr)
	// The schema is not available, and a plural name suggests a collection, for which a string is no substitute.
	isString := isTemplate || (parent == nil || isConstructor(parent)) && !strings.HasSuffix(names[len(names)-1], "s")
	if names[0] != "data" || len(names) <= attributeNameIndex || use != isEmbedded || !isString || source.Start.Line != source.End.Line {
		return
	}
	inputs := m.listPendingReferences(symbol{s.definition.scopeDir, strings.Join(names[:attributeNameIndex], ".")})
	if len(inputs) == 0 {
		return
	}
	original := string(source.SliceBytes(s.definition.file.content))
	s.definition.file.replace(source.Start.Byte, source.End.Byte, fmt.Sprintf("[%s, %s][%s ? 1 : 0]",
		original, formatDerived(tfplan.DerivedPrefix, quoteString(original)), m.formatContains("["+strings.Join(inputs, ", ")+"]")))
}

// listPendingReferences returns expressions for the variables and locals through which a placeholder may defer dataSource.
func (m *Module) listPendingReferences(dataSource symbol) []string {
	var references []string
	for _, d := range m.definitions {
		if d.symbol != dataSource || d.isDocumentSource() {
			continue
		}
		for _, a := range d.attributes {
			for _, traversal := range a.Expr.Variables() {
				source, root := traversal.SourceRange(), traversal.RootName()
				isPending := slices.ContainsFunc(m.resolveReference(d, traversal), func(target symbol) bool { return m.isPending[target] })
				if isPending && (root == "var" || root == "local") && a.Name != "count" && source.Start.Line == source.End.Line {
					references = append(references, fmt.Sprintf("try(%s, null)", source.SliceBytes(d.file.content)))
				}
			}
		}
	}
	return references
}
