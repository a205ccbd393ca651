package terragrunt

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

// siblingKey holds the inputs of a shareable expression: how its file is included, and the parent directory of the
// including unit.
type siblingKey struct {
	expr                   hclsyntax.Expression
	file, chain, parentDir string
}

// shareableFunctions return the same result for sibling units, as pure functions do. If the result of
// read_terragrunt_config differs, it marks the trace or the frame as unit-specific.
var shareableFunctions = []string{
	"can", "file", "fileexists", "find_in_parent_folders", "get_aws_account_id", "get_env", "get_parent_terragrunt_dir",
	"get_repo_root", "jsondecode", "read_terragrunt_config", "try", "yamldecode",
}

// findShareableExpressions returns the expressions of the file that do not depend on the including unit.
func (s *parsedFile) findShareableExpressions() map[hclsyntax.Expression]bool {
	shareableExprs := map[hclsyntax.Expression]bool{}
	isUnitDependent := func(variable hcl.Traversal) bool {
		return variable.RootName() != "dependency" &&
			(variable.RootName() != "local" || !shareableExprs[s.definitions[expr.GetStepName(variable, 1)]])
	}
	classifyExpr := func(e hclsyntax.Expression) {
		shareableExprs[e] = !slices.ContainsFunc(e.Variables(), isUnitDependent) &&
			!expr.HasCall(e, func(name string) bool { return !expr.IsPure(name) && !slices.Contains(shareableFunctions, name) })
	}
	for _, local := range s.locals {
		classifyExpr(local.Expr)
	}
	for _, settings := range s.settings {
		for _, setting := range settings {
			classifyExpr(setting.Expr)
		}
	}
	return shareableExprs
}

// evaluateShared returns the result of evaluate for e. A shareable expression in an included file is evaluated once for
// all sibling units.
func (f *frame) evaluateShared(e hclsyntax.Expression, evaluate func() cty.Value) cty.Value {
	if f.includedBy == nil || f.isUnitSpecific || f.hasSecrets || f.dir == "." || !f.syntax.getShareableExprs()[e] {
		return evaluate()
	}
	key := siblingKey{expr: e, file: f.includedBy.name, chain: f.scope.ReadChain, parentDir: treefs.Dir(f.dir)}
	result, ok := f.siblingCache.Get(key)
	if !ok {
		savedMetadata := f.evalMetadata
		f.evalMetadata = evalMetadata{}
		value := evaluate()
		result, f.evalMetadata = &readResult{evalMetadata: f.evalMetadata, value: value}, savedMetadata
		// Error reporting and secret marking depend on earlier metadata, so such a result is not shared.
		f.isUnitSpecific = f.isUnitSpecific || result.trace.IsUnitSpecific || result.trace.HasErrors || result.hasSecrets || f.LimitErr() != nil
		if f.isUnitSpecific {
			return evaluate()
		}
		f.siblingCache.Put(key, result)
	}
	f.mergeMetadata(&result.evalMetadata, "")
	return result.value
}
