// Package module determines what an OpenTofu or Terraform module reads: its directory, the local modules that it calls,
// and the paths that they reference.
package module

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"terrace/internal/unit"
	"terrace/planner/internal/cache"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

// Reader analyzes the modules of one view. The zero Reader is ready to use, and it is safe for concurrent use.
type Reader struct {
	// staticModules caches the modules whose reads depend on no variable, and holds nil for the others.
	staticModules cache.Map[moduleDirs, *Info]
	// candidateReads caches the reads of the root modules that match an unresolved source.
	candidateReads cache.Map[expr.ResolvedPath, []treefs.TracedRead]
}

// moduleDirs holds a module's directory at run time, the run's working directory, and the directory from which the
// module's files are copied.
type moduleDirs struct{ dir, workdir, sourceDir string }

// VariableLookup returns the value passed to a module for the variable name.
type VariableLookup func(name string) (value cty.Value, isSet bool)

// Info is the result of analyzing a module. Units may share it, so it must not be modified.
type Info struct {
	Trace treefs.Trace
	// ModuleDirs lists the local modules that it calls, transitively.
	ModuleDirs []string
	// HasCode is true if it has code files, and HasResources if they declare a resource, import, output or module call.
	HasCode, HasResources bool
	// IsIncomplete is true if one of its own files could not be parsed. HasResources is then true.
	IsIncomplete bool
	// PathVariables names the variables that a path depends on.
	PathVariables []string

	Variables, SensitiveVariables, SensitiveOutputs []string
	Backend                                         *Backend
	// RemoteStates are the states that it and the modules that it calls read with terraform_remote_state.
	RemoteStates []StateRef
	// RemoteStateOutputs is that of [unit.Module], including the local modules that it calls.
	RemoteStateOutputs []string
}

// ReadRoot analyzes the root module in dir, whose files are copied to workdir before a run.
func (r *Reader) ReadRoot(run *expr.Run, dir, workdir string, variables VariableLookup) *Info {
	return r.readModule(run, moduleDirs{workdir, workdir, dir}, variables, nil)
}

func (r *Reader) readModule(run *expr.Run, dirs moduleDirs, variables VariableLookup, callers []string) *Info {
	if info, _ := r.staticModules.Get(dirs); info != nil {
		return info
	}
	in := newInstance(r, run, dirs, variables, callers)
	in.scope.RecordPath(treefs.Workdir, dirs.sourceDir)
	for _, name := range run.View.ListDir(dirs.sourceDir) {
		if !treefs.IsCode(name) {
			continue
		}
		if node := run.View.Stat(treefs.Join(dirs.sourceDir, name)); node.Status == treefs.File {
			format, parse := selectParser(name)
			fileSummary, err := treefs.ParseCached(run.View, node.Entry, format, parse)
			if err != nil {
				fileSummary = &moduleSummary{problem: &unit.Problem{Cause: err.Error()}}
			}
			in.sources = append(in.sources, sourceFile{node.Path, fileSummary})
		}
	}
	info := in.analyze()
	if len(info.PathVariables) > 0 {
		r.staticModules.Put(dirs, nil)
	} else if run.LimitErr() == nil && !in.hasCycle {
		r.staticModules.Put(dirs, info)
	}
	return info
}

// MergeDeclarations merges the variables and outputs of infos, which together form one root module. It returns nil if
// one is incomplete.
func MergeDeclarations(infos ...*Info) *unit.Module {
	var declarations unit.Module
	var sensitiveVariables []string
	for _, info := range infos {
		if info.IsIncomplete {
			return nil
		}
		declarations.NonSensitiveVariables = append(declarations.NonSensitiveVariables, info.Variables...)
		declarations.SensitiveOutputs = append(declarations.SensitiveOutputs, info.SensitiveOutputs...)
		declarations.RemoteStateOutputs = sortUnique(append(declarations.RemoteStateOutputs, info.RemoteStateOutputs...))
		sensitiveVariables = append(sensitiveVariables, info.SensitiveVariables...)
	}
	declarations.NonSensitiveVariables = slices.DeleteFunc(sortUnique(declarations.NonSensitiveVariables), func(name string) bool {
		return slices.Contains(sensitiveVariables, name)
	})
	declarations.SensitiveOutputs = sortUnique(declarations.SensitiveOutputs)
	return &declarations
}

func sortUnique(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
