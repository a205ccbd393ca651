package terragrunt

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/git"
	"terrace/planner/internal/expr"
)

// newUnresolvedHasher returns a function that hashes everything that the unknown values of a stack's block may depend
// on.
func (f *frame) newUnresolvedHasher(name string, entry git.Entry) func(block) []byte {
	text, _ := f.View.ReadText(entry)
	readsHash := sha256.New()
	for _, read := range f.trace.Reads {
		if read.Path != name {
			fmt.Fprintf(readsHash, "%q %x\n", read.Read, f.View.ComputeDigest(read.Read))
		}
	}
	return func(b block) []byte {
		h := syntaxHasher{scope: f.scope, text: text, sum: sha256.New(), visitedLocals: map[string]bool{}}
		if b.scope != f.scope { // The block is in a file that the stack reads.
			return readsHash.Sum([]byte(text))
		} else if h.hashNode(b.syntax); h.mayReadFiles {
			return readsHash.Sum(h.sum.Sum(nil))
		}
		return h.sum.Sum(nil)
	}
}

// syntaxHasher hashes a syntax node: its text, the known values that it references, and recursively the unknown locals.
type syntaxHasher struct {
	scope         *expr.Scope
	text          string
	sum           hash.Hash
	visitedLocals map[string]bool
	// mayReadFiles is true if an unknown value may come from another file.
	mayReadFiles bool
}

func (h *syntaxHasher) hashNode(node hclsyntax.Node) {
	rng := node.Range()
	fmt.Fprintf(h.sum, "%q", h.text[min(rng.Start.Byte, len(h.text)):min(max(rng.Start.Byte, rng.End.Byte), len(h.text))])
	expr.Visit(node, func(node hclsyntax.Node) {
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			h.mayReadFiles = h.mayReadFiles || !expr.IsPure(node.Name)
		case *hclsyntax.ScopeTraversalExpr:
			h.hashVariable(node.Traversal)
		}
	})
}

func (h *syntaxHasher) hashVariable(variable hcl.Traversal) {
	root, step := variable.RootName(), expr.GetStepName(variable, 1)
	if _, isDefined := h.scope.Context.Variables[root]; !isDefined || root == "dependency" {
		return // A loop variable is defined by syntax that is already hashed.
	}
	if value, diags := variable.TraverseAbs(h.scope.Context); !diags.HasErrors() && value.IsWhollyKnown() {
		writeValue(h.sum, value)
		return
	}
	switch local := h.scope.Locals[step]; {
	case root != "local" || local == nil:
		h.mayReadFiles = true
		if root != "values" {
			fmt.Fprint(h.sum, h.text)
		}
	case !h.visitedLocals[step]:
		h.visitedLocals[step] = true
		h.hashNode(local)
	}
}

func writeValue(out io.Writer, value cty.Value) {
	unmarkedValue, _ := value.UnmarkDeep()
	fmt.Fprintf(out, "%#v\n", unmarkedValue)
}
