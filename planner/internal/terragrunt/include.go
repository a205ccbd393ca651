package terragrunt

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

const (
	noMerge   = "no_merge"
	deepMerge = "deep"
)

// include is an include block.
type include struct {
	label, strategy string
	isExposed       bool
	// name is the path through which the file is reached, and file is its path in the tree. Both are empty, and config is
	// nil, if the file cannot be read.
	name, file string
	config     *config
}

func (f *frame) loadIncludes() {
	var includes []*include
	for _, syntax := range f.syntax.Body.Blocks {
		if syntax.Type == "include" {
			includes = append(includes, f.loadInclude(syntax))
		}
	}
	// Assign last, because functions in an include block cannot see other includes.
	f.includes = includes

	exposedValues := map[string]cty.Value{}
	for _, inc := range includes {
		if inc.isExposed && inc.config == nil {
			exposedValues[inc.label] = cty.DynamicVal
		} else if inc.isExposed {
			exposedValues[inc.label] = inc.config.toValue()
		}
	}
	if unlabelledValue, ok := exposedValues[""]; ok && len(includes) == 1 {
		f.scope.Context.Variables["include"] = unlabelledValue
	} else if len(exposedValues) > 0 {
		f.scope.Context.Variables["include"] = cty.ObjectVal(exposedValues)
	}
}

func (f *frame) loadInclude(syntax *hclsyntax.Block) *include {
	inc := &include{label: expr.GetLabel(syntax), isExposed: expr.IsBool(f.scope.EvalAttribute(syntax.Body, "expose"), true)}
	inc.strategy, _ = expr.AsString(f.scope.EvalAttribute(syntax.Body, "merge_strategy"))
	problemCount := len(f.trace.Problems)
	texts := f.scope.ResolveAttributeStrings(syntax.Body, "path")
	if len(texts.Values) == 0 {
		f.scope.AddProblem(syntax.TypeRange, expr.Errorf("the include block has no path"))
	}
	if len(f.trace.Problems) > problemCount {
		return inc
	}
	node, err := f.scope.Open(f.dir, texts)
	if err != nil {
		f.scope.AddProblem(texts.Range, err)
		return inc
	}
	if node.Status != treefs.File {
		f.hasUnreadFile = true
		f.scope.AddWarning(texts.Range, "Terrace cannot read this included file, so it may miss dependencies in it")
		f.visitCandidates(texts, func(name string, node treefs.Node) { f.loadCandidateInclude(name, node, *inc) })
		return inc
	}
	inc.name, inc.file = f.ResolvePath(f.dir, texts.Values[0]).Path, node.Path
	parent := f.openFrame(inc.name, node.Entry, treefs.JoinChain(node.Path, f.scope.ReadChain), inc)
	for _, nestedBlock := range parent.syntax.Body.Blocks {
		if nestedBlock.Type == "include" {
			parent.scope.AddProblem(nestedBlock.TypeRange, expr.Errorf("an included file cannot include another: includes go one level deep"))
		}
	}
	inc.config = parent.evaluate()
	return inc
}

// loadCandidateInclude merges the reads and edges of a file that an unresolved include path may refer to.
func (f *frame) loadCandidateInclude(name string, node treefs.Node, inc include) {
	inc.name = name
	candidateLoader := &loader{run: f.run, dir: f.dir}
	candidate := candidateLoader.openFrame(name, node.Entry, node.Path, &inc)
	config := candidate.evaluate()
	candidateLoader.analyzeCode(&Unit{}, config, candidate.scope)
	candidateLoader.edges = append(candidateLoader.edges, candidateLoader.listOpaqueEdges(config, true)...)
	f.hasUntracedSecret = f.hasUntracedSecret || candidateLoader.hasSecrets
	f.mergeCandidate(&candidateLoader.evalMetadata)
}

// mergeUnder merges c over the included file. references holds those of the including file.
func (in *include) mergeUnder(c *config, references []reference, f *frame) *config {
	if in.config == nil {
		// The unreadable file may reference any output of any dependency.
		c.references = append(slices.Clip(c.references), newDependencyReference(nil))
		return c
	}
	// With `expose`, the outputs that the included file references can be used anywhere.
	exposesOutputs := in.isExposed && slices.ContainsFunc(references, func(r reference) bool {
		if r.RootName() != "include" {
			return false
		}
		if in.label == "" {
			return expr.GetStepName(r.Traversal, 1) != "locals"
		}
		label := expr.GetStepName(r.Traversal, 1)
		return label == "" || label == in.label && expr.GetStepName(r.Traversal, 2) != "locals"
	})
	if in.strategy == noMerge {
		if exposesOutputs {
			f.edges = append(f.edges, f.listOpaqueEdges(in.config, false)...)
		}
		return c
	}
	result := c.mergeOver(in.config, in.strategy == deepMerge)
	if exposesOutputs {
		result.references = append(result.references, listExposedUses(in, references)...)
	}
	return result
}

// listExposedUses returns the dependency references that the including file may make through the exposed include in.
func listExposedUses(in *include, references []reference) []reference {
	var uses []reference
	for _, r := range in.config.references {
		uses = append(uses, reference{Traversal: r.Traversal})
	}
	for _, r := range references {
		rest := r.Traversal[1:]
		if in.label != "" {
			rest = rest[min(len(rest), 1):]
		}
		if part := expr.GetStepName(rest, 0); r.RootName() == "include" && (part == "" || part == "dependency") {
			uses = append(uses, newDependencyReference(rest[min(len(rest), 1):]))
		}
	}
	return uses
}
