package preview

import (
	"bytes"
	"io/fs"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terrace/internal/tfplan"
)

// outputStepCount is the length of the traversal dependency.NAME.outputs.NAME.
const outputStepCount = 4

// RewriteTerragrunt returns the new content of each Terragrunt file in names that computes a value from a dependency's
// outputs. Terragrunt cannot pass on an unknown value, so each such value becomes a derived placeholder.
func RewriteTerragrunt(fsys fs.FS, names []string, placeholders []tfplan.Placeholder) map[string][]byte {
	g, rewritten := newGenerator(placeholders), map[string][]byte{}
	for _, name := range names {
		content, ok := readFile(fsys, name)
		if !ok || !bytes.Contains(content, []byte("dependency")) {
			continue
		}
		file := &sourceFile{name: name, content: content}
		body, ok := file.parseBody()
		if !ok {
			continue
		}
		for _, attribute := range listAttributes(body, nil) {
			if slices.ContainsFunc(attribute.Expr.Variables(), isOutputReference) {
				g.rewriteTerragruntExpression(file, attribute.Expr)
			}
		}
		if edited, ok := file.applyEdits(); ok {
			rewritten[name] = edited
		}
	}
	return rewritten
}

func isOutputReference(traversal hcl.Traversal) bool {
	names := listNames(traversal)
	return slices.Contains(names, "dependency") && (len(names) < 3 || slices.Contains(names, "outputs"))
}

func (g generator) rewriteTerragruntExpression(file *sourceFile, root hclsyntax.Expression) {
	walkExpression(root, func(expr hclsyntax.Expression, ancestors []hclsyntax.Expression) func() {
		switch expr := expr.(type) {
		case *hclsyntax.FunctionCallExpr:
			if len(expr.Variables()) > 0 {
				g.rewriteCall(file, expr, getParent(ancestors), inTerragrunt)
			}
		case *hclsyntax.ScopeTraversalExpr:
			if expr.Traversal.RootName() == "dependency" && len(expr.Traversal) >= outputStepCount {
				g.rewriteOutputReference(file, expr, getParent(ancestors))
			}
		}
		return nil
	})
}

// rewriteOutputReference lets the code treat an output as a collection although its placeholder is a string, as it is if
// the output has neither a mock nor a previous value.
func (g generator) rewriteOutputReference(file *sourceFile, reference *hclsyntax.ScopeTraversalExpr, parent hclsyntax.Expression) {
	original := string(reference.Range().SliceBytes(file.content))
	replacement := formatDerived(tfplan.DerivedPrefix, quoteString(original))
	if isUsedAsList(reference, parent) {
		replacement = "[" + formatDerived(tfplan.DerivedListPrefix, quoteString(original)) + "]"
	} else if len(reference.Traversal) == outputStepCount {
		return
	}
	output := string(reference.Traversal[:outputStepCount].SourceRange().SliceBytes(file.content))
	if source := reference.Range(); source.Start.Line == source.End.Line {
		file.replace(source.Start.Byte, source.End.Byte, formatSelection(g.formatIsPlaceholder(output), replacement, original))
	}
}

func isUsedAsList(child, parent hclsyntax.Expression) bool {
	if loop, ok := parent.(*hclsyntax.ForExpr); ok {
		return loop.CollExpr == child
	}
	if call, ok := parent.(*hclsyntax.FunctionCallExpr); ok && call.Name == "join" {
		return call.Args[0] != child
	}
	return isCallTo(parent, "compact", "concat", "distinct", "element", "one", "sort", "tolist", "toset")
}
