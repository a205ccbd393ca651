package terragrunt

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/unit"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/module"
	"terrace/planner/internal/treefs"
)

const (
	maxReadDepth  = 32
	maxCandidates = 100
)

// readResult is the result of read_terragrunt_config for one file.
type readResult struct {
	evalMetadata

	value         cty.Value
	declaredMocks unit.DeclaredMocks
	unknownSyntax []unit.SyntaxElement
}

func (f *frame) readConfig(args []expr.Arg) (cty.Value, error) {
	texts, pathErr := f.scope.ResolveArgStrings(args)
	fallback, fallbackErr := expr.EvalArgs(args[min(len(args), 1):], 0)
	if pathErr != nil {
		return cty.NilVal, pathErr
	} else if fallbackErr != nil {
		return cty.NilVal, fallbackErr
	}
	for i, text := range texts.Values {
		f.isUnitSpecific = f.isUnitSpecific || !path.IsAbs(text)
		if target := f.ResolvePath(f.dir, text); target.Pattern == "" && f.View.Stat(target.Path).Status == treefs.Directory {
			f.scope.RecordPath(treefs.Existence, treefs.Join(target.Path, treefs.JSONUnitFile))
			texts.Values[i] = f.MakeAbsolute(f.View.FindUnitConfig(target.Path))
		}
	}
	node, err := f.scope.Open(f.dir, texts)
	if evalErr, ok := errors.AsType[*expr.EvalError](err); ok && evalErr.IsNotFound && len(fallback) > 0 {
		// A command may create the file before Terragrunt reads it.
		f.hasUnreadFile = f.hasUnreadFile || slices.Contains(f.syntax.Calls, "run_cmd")
		return fallback[0], nil
	} else if err != nil {
		return cty.NilVal, err
	}
	if node.Status != treefs.File {
		f.hasUnreadFile = true
		f.visitCandidates(texts, func(name string, node treefs.Node) {
			if result, err := f.readCached(name, node); err == nil {
				f.mergeCandidate(&result.evalMetadata)
			}
		})
		return cty.DynamicVal, nil
	}
	return f.readResolvedConfig(f.ResolvePath(f.dir, texts.Values[0]).Path, node)
}

// checkReadLoops records each loop that reads configuration files from an unknown collection.
func (f *frame) checkReadLoops() {
	for _, loop := range f.syntax.readLoops {
		if f.scope.IsUnknown(loop.CollExpr) {
			f.recordUnknownConfig(loop.CollExpr.Range())
		}
	}
}

func (f *frame) recordUnknownConfig(rng hcl.Range) {
	f.hasUnknownConfig = true
	f.scope.AddWarning(rng, "the file's path is not known before a run, so the unit may apply mocks that Terrace cannot list")
}

func (f *frame) readResolvedConfig(name string, node treefs.Node) (cty.Value, error) {
	result, err := f.readCached(name, node)
	if err != nil {
		return cty.NilVal, err
	}
	f.mergeMetadata(&result.evalMetadata, f.scope.ReadChain)
	if problems := result.trace.Problems; len(problems) > 0 {
		return cty.NilVal, &expr.EvalError{Problem: problems[0], IsNotFound: result.trace.HasMissingFile}
	}
	return result.value, nil
}

// readCached evaluates the file name once for all units, unless the result is unit-specific.
func (l *loader) readCached(name string, node treefs.Node) (*readResult, error) {
	if cycleStart := slices.Index(l.readStack, name); cycleStart >= 0 {
		l.trace.IsUnitSpecific = true
		cycle := strings.Join(append(slices.Clone(l.readStack[cycleStart:]), name), treefs.ChainSeparator)
		return nil, expr.Errorf("files read each other in a cycle: %s", cycle)
	} else if len(l.readStack) > maxReadDepth {
		l.trace.IsUnitSpecific = true
		return nil, expr.Errorf("%s", expr.ErrReadsTooDeep)
	}
	if result, ok := l.readCache.Get(name); ok {
		return result, nil
	} else if result, ok := l.unitReadCache[name]; ok {
		return result, nil
	}
	l.readStack = append(l.readStack, name)
	result := l.evaluateRead(name, node)
	l.readStack = l.readStack[:len(l.readStack)-1]
	if result.trace.IsUnitSpecific || l.LimitErr() != nil {
		l.unitReadCache[name] = result
	} else {
		l.readCache.Put(name, result)
	}
	return result, nil
}

func (r *run) evaluateRead(name string, node treefs.Node) *readResult {
	if path.Base(name) == treefs.ValuesFile {
		if component := r.componentsByDir[treefs.Dir(name)]; component != nil {
			return &readResult{evalMetadata: component.metadata, value: component.values}
		}
		return &readResult{value: module.ReadVarFile(r.View, node.Entry)}
	}
	l := &loader{run: r, dir: treefs.Dir(name)}
	c, f := l.loadConfig(name, node.Entry, node.Path)
	l.edges = append(l.edges, l.listOpaqueEdges(c, false)...)
	value := c.toValue()
	if !r.ConsumeSteps(len(l.trace.Reads)) || slices.Contains(f.syntax.Calls, "read_terragrunt_config") && expr.IsTooLarge(value) {
		value = cty.DynamicVal
		f.scope.AddProblem(f.syntax.Body.Range(), expr.ErrTooLarge)
	}
	l.trace.Compact()
	return &readResult{l.evalMetadata, value, c.getDeclaredMocks(), c.unknownSyntax}
}

// visitCandidates calls visit for each .hcl file that texts may refer to. If there are too many, or the path is entirely
// unknown, the unit may read any file.
func (f *frame) visitCandidates(texts expr.StringSet, visit func(name string, node treefs.Node)) {
	var names []string
	for _, text := range texts.Values {
		switch target := f.ResolvePath(f.dir, text); {
		case target.Pattern == "":
			names = append(names, target.Path)
		case !target.IsOutside && (target.Path != "." || target.Pattern != treefs.Wildcard):
			matches, _ := f.scope.ListMatchingFiles(treefs.Read{Kind: treefs.Unresolved, Path: target.Path, Pattern: target.Pattern})
			names = append(names, matches...)
		case !target.IsOutside && !f.trace.HasErrors:
			f.scope.RecordUnreadable(f.scope.File)
			f.recordUnknownConfig(texts.Range)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".hcl") })
	if len(names) > maxCandidates {
		f.scope.RecordUnreadable(f.scope.File)
	}
	for _, name := range names[:min(len(names), maxCandidates)] {
		if node := f.View.Stat(name); node.Status == treefs.File {
			visit(name, node)
		}
	}
}

// mergeCandidate merges the metadata of a file that may not be the one loaded at run time, so it ignores that file's
// errors.
func (f *frame) mergeCandidate(candidate *evalMetadata) {
	metadata := *candidate
	metadata.trace = treefs.Trace{Reads: candidate.trace.Reads, HasUntrackedReads: true, IsUnitSpecific: candidate.trace.IsUnitSpecific}
	metadata.edges = slices.Clone(candidate.edges)
	for i := range metadata.edges {
		metadata.edges[i].IsUncertain = true
	}
	f.mergeMetadata(&metadata, f.scope.ReadChain)
}
