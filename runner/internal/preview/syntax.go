package preview

import (
	"cmp"
	"io"
	"io/fs"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// The repository controls the files, and the HCL parser has no recursion limit.
const (
	maxFileBytes       = 512 << 10
	maxRecursiveTokens = 20_000
)

// sourceFile is a parsed file and the edits to it. No edit adds or removes a line.
type sourceFile struct {
	name    string
	content []byte
	edits   []edit
	// isTemplate means that templatefile reads the file.
	isTemplate bool
}

// edit replaces the bytes from start to end with text.
type edit struct {
	start, end int
	text       string
}

func readFile(fsys fs.FS, name string) ([]byte, bool) {
	if info, err := fs.Stat(fsys, name); err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	return content, err == nil && len(content) <= maxFileBytes
}

func isSafeToParse(tokens hclsyntax.Tokens) bool {
	recursiveTypes := []hclsyntax.TokenType{
		hclsyntax.TokenOParen, hclsyntax.TokenOBrack, hclsyntax.TokenOBrace, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl,
		hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenStar,
	}
	count := 0
	for _, token := range tokens {
		if slices.Contains(recursiveTypes, token.Type) {
			count++
		}
	}
	return count <= maxRecursiveTokens
}

func (f *sourceFile) parseBody() (*hclsyntax.Body, bool) {
	if tokens, _ := hclsyntax.LexConfig(f.content, f.name, hcl.InitialPos); !isSafeToParse(tokens) {
		return nil, false
	}
	file, diagnostics := hclsyntax.ParseConfig(f.content, f.name, hcl.InitialPos)
	body, isBody := file.Body.(*hclsyntax.Body)
	return body, isBody && !diagnostics.HasErrors()
}

func (f *sourceFile) parseTemplate() (hclsyntax.Expression, bool) {
	if tokens, _ := hclsyntax.LexTemplate(f.content, f.name, hcl.InitialPos); !isSafeToParse(tokens) {
		return nil, false
	}
	template, diagnostics := hclsyntax.ParseTemplate(f.content, f.name, hcl.InitialPos)
	return template, !diagnostics.HasErrors()
}

func (f *sourceFile) replace(start, end int, text string) {
	f.edits = append(f.edits, edit{start, end, text})
}

// applyEdits returns the edited content, and false if there are no edits or they break the syntax, as they do after a
// heredoc's terminator. Edits at the same offset keep the order in which they were added.
func (f *sourceFile) applyEdits() ([]byte, bool) {
	if len(f.edits) == 0 {
		return nil, false
	}
	slices.SortStableFunc(f.edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var result []byte
	offset := 0
	for _, e := range f.edits {
		result = append(append(result, f.content[offset:max(offset, e.start)]...), e.text...)
		offset = max(offset, e.end)
	}
	result = append(result, f.content[offset:]...)
	var diagnostics hcl.Diagnostics
	if f.isTemplate {
		_, diagnostics = hclsyntax.ParseTemplate(result, f.name, hcl.InitialPos)
	} else {
		_, diagnostics = hclsyntax.ParseConfig(result, f.name, hcl.InitialPos)
	}
	return result, !diagnostics.HasErrors()
}

// visitor calls visit for each expression, with its ancestors from the outermost to the parent. It calls the function
// that visit returns, if any, after the expression's children.
type visitor struct {
	visit     func(expr hclsyntax.Expression, ancestors []hclsyntax.Expression) (onExit func())
	ancestors []hclsyntax.Expression
	onExits   []func()
}

func walkExpression(root hclsyntax.Expression, visit func(hclsyntax.Expression, []hclsyntax.Expression) func()) {
	_ = hclsyntax.Walk(root, &visitor{visit: visit})
}

func (v *visitor) Enter(node hclsyntax.Node) hcl.Diagnostics {
	if expr, ok := node.(hclsyntax.Expression); ok {
		v.onExits = append(v.onExits, v.visit(expr, v.ancestors))
		v.ancestors = append(v.ancestors, expr)
	}
	return nil
}

func (v *visitor) Exit(node hclsyntax.Node) hcl.Diagnostics {
	if _, ok := node.(hclsyntax.Expression); !ok {
		return nil
	}
	last := len(v.ancestors) - 1
	if onExit := v.onExits[last]; onExit != nil {
		onExit()
	}
	v.ancestors, v.onExits = v.ancestors[:last], v.onExits[:last]
	return nil
}

// getParent returns the last of ancestors, or nil.
func getParent(ancestors []hclsyntax.Expression) hclsyntax.Expression {
	if len(ancestors) == 0 {
		return nil
	}
	return ancestors[len(ancestors)-1]
}

func isCallTo(expr hclsyntax.Expression, names ...string) bool {
	call, ok := expr.(*hclsyntax.FunctionCallExpr)
	return ok && slices.Contains(names, call.Name)
}

// isEmbedding reports whether expr builds a string around its operands. One unknown operand would hide all of it.
func isEmbedding(expr hclsyntax.Expression) bool {
	_, isTemplate := expr.(*hclsyntax.TemplateExpr)
	return isTemplate || isCallTo(expr, "format", "formatlist", "jsonencode", "yamlencode", "templatefile", "templatestring")
}

func isConstructor(expr hclsyntax.Expression) bool {
	switch expr.(type) {
	case *hclsyntax.TupleConsExpr, *hclsyntax.ObjectConsExpr:
		return true
	default:
		return false
	}
}

// isIndexed reports whether parent selects one element of child.
func isIndexed(child, parent hclsyntax.Expression) bool {
	switch parent := parent.(type) {
	case *hclsyntax.RelativeTraversalExpr:
		_, isIndex := parent.Traversal[0].(hcl.TraverseIndex)
		return isIndex
	case *hclsyntax.IndexExpr:
		return parent.Collection == child
	default:
		return isCallTo(parent, "element", "reverse")
	}
}

// listNames returns the root and the attribute names of traversal, without its indexes.
func listNames(traversal hcl.Traversal) []string {
	names := []string{traversal.RootName()}
	for _, step := range traversal {
		if attribute, ok := step.(hcl.TraverseAttr); ok {
			names = append(names, attribute.Name)
		}
	}
	return names
}
