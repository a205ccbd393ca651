package module

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

const maxCallDepth = 64

func (in *instance) visitModuleCall(block *hclsyntax.Block) {
	var usedVariables []string
	if source := block.Body.Attributes["source"]; source != nil {
		for _, text := range in.scope.ResolveStrings(source.Expr, in.evalExpression(source.Expr)).Values {
			if dir, ok := in.resolveModuleDir(text, source.Range()); ok {
				usedVariables = append(usedVariables, in.visitLocalModule(block, dir)...)
			}
		}
	}
	for _, argument := range expr.ListAttributes(block.Body) {
		if argument.Name != "source" && !slices.Contains(usedVariables, argument.Name) {
			in.visitSite(readSite{argument.Expr, classifyAttribute(block, argument), collectLoops(block, nil)})
		}
	}
}

func (in *instance) resolveModuleDir(text string, rng hcl.Range) (string, bool) {
	text = strings.ReplaceAll(text, `\`, "/")
	firstSegment, _, _ := strings.Cut(text, "/")
	if firstSegment != "." && firstSegment != ".." && firstSegment != "" && !strings.HasPrefix(firstSegment, treefs.Wildcard) {
		return "", false
	}
	target := in.scope.ResolvePath(in.dir, text)
	if in.sourceDir != in.dir && !target.IsOutside && treefs.IsWithin(target.Path, in.dir) {
		sourcePath := path.Join(in.sourceDir, expr.MakeRelative(in.dir, target.Path))
		if in.scope.Stat(treefs.Existence, sourcePath).Status == treefs.Directory {
			target.Path = sourcePath
		}
	}
	node := in.scope.View.Stat(target.Path)
	switch {
	case node.Status == treefs.Outside:
		in.scope.AddProblem(rng, in.scope.NewEscapeError(text))
	case target.Pattern != "":
		RecordUnresolved(in.scope, target, rng)
	case len(in.callers) >= maxCallDepth || target.Path == in.dir || slices.Contains(in.callers, target.Path):
		if in.hasCycle = true; len(in.callers) >= maxCallDepth {
			in.scope.RecordUnreadable(in.scope.File)
		}
		in.scope.AddProblem(rng, expr.Errorf("the module %s calls itself, or modules are nested more than 64 deep", target.Path))
	case len(node.Links) > 0 && node.Status == treefs.Directory:
		// OpenTofu and Terraform resolve the link before they resolve the module's own calls.
		in.scope.RecordPath(treefs.Existence, target.Path)
		return node.Path, true
	default:
		return target.Path, true
	}
	return "", false
}

// visitLocalModule analyzes the module in dir, and returns the names of the arguments that its paths depend on.
func (in *instance) visitLocalModule(block *hclsyntax.Block, dir string) (usedVariables []string) {
	dirs, callers := moduleDirs{dir, in.workdir, dir}, append(slices.Clip(in.callers), in.dir)
	if !in.scope.ConsumeSteps(1) {
		return nil
	}
	// Evaluate the arguments only if a path depends on them, so that the caller stays cacheable.
	info, isCached := in.reader.staticModules.Get(dirs)
	if !isCached {
		info = in.reader.readModule(in.scope.Run, dirs, lookupUnknownVariable, callers)
	}
	if info != nil && len(info.PathVariables) == 0 {
		in.mergeCallee(dir, info)
		return nil
	}
	hasInstance := false
	in.iterateLoops(collectLoops(block, nil), func() {
		hasInstance = true
		info := in.reader.readModule(in.scope.Run, dirs, func(name string) (cty.Value, bool) {
			if argument := block.Body.Attributes[name]; argument != nil {
				return in.evalExpression(argument.Expr), true
			}
			return cty.NilVal, false
		}, callers)
		in.mergeCallee(dir, info)
		usedVariables = append(usedVariables, info.PathVariables...)
	})
	if !hasInstance {
		// OpenTofu and Terraform load a module's code even if it has no instances.
		moduleInfo := *in.reader.readModule(in.scope.Run, dirs, lookupUnknownVariable, callers)
		moduleInfo.Trace.Reads = slices.DeleteFunc(slices.Clone(moduleInfo.Trace.Reads), func(r treefs.TracedRead) bool {
			return r.Kind != treefs.Workdir
		})
		moduleInfo.RemoteStates = nil
		in.mergeCallee(dir, &moduleInfo)
	}
	return usedVariables
}

func (in *instance) mergeCallee(dir string, calleeInfo *Info) {
	in.info.Trace.Merge(&calleeInfo.Trace, in.sourceDir)
	in.info.Trace.Problems = append(in.info.Trace.Problems, calleeInfo.Trace.Problems...)
	in.info.RemoteStates = append(in.info.RemoteStates, calleeInfo.RemoteStates...)
	in.info.ModuleDirs = append(append(in.info.ModuleDirs, dir), calleeInfo.ModuleDirs...)
	in.info.RemoteStateOutputs = sortUnique(append(in.info.RemoteStateOutputs, calleeInfo.RemoteStateOutputs...))
}
