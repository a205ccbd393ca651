package module

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

// RecordUnresolved records that a module may be in any directory that matches target.
func RecordUnresolved(scope *expr.Scope, target expr.ResolvedPath, rng hcl.Range) {
	for _, suffix := range []string{"", ".tf", ".tofu", ".tf.json"} {
		scope.RecordUnresolvedPath(target.MatchSuffix(suffix), rng)
	}
}

// RecordUnresolvedRoot is like [RecordUnresolved] for a root module. It also records the reads of each matching module.
func (r *Reader) RecordUnresolvedRoot(scope *expr.Scope, target expr.ResolvedPath, rng hcl.Range) {
	RecordUnresolved(scope, target, rng)
	reads, ok := r.candidateReads.Get(target)
	if !ok {
		reads = r.readCandidates(scope.EvalContext, target)
		r.candidateReads.Put(target, reads)
	}
	for _, read := range reads {
		read.UnresolvedAt = scope.FormatLocation(rng)
		scope.Trace.Reads = append(scope.Trace.Reads, read)
	}
}

// readCandidates returns the reads of the modules that match target. It uses separate runs, because many units share
// the result.
func (r *Reader) readCandidates(evalCtx *expr.EvalContext, target expr.ResolvedPath) []treefs.TracedRead {
	if target.Path == "." && target.Pattern == treefs.Wildcard { // The unresolved read already covers every module.
		return nil
	}
	var dirs []string
	for _, suffix := range []string{".tf", ".tofu", ".tf.json"} {
		codePattern := target.MatchSuffix(suffix)
		read := treefs.Read{Kind: treefs.Unresolved, Path: codePattern.Path, Pattern: codePattern.Pattern}
		for _, match := range evalCtx.View.FindMatches(read) {
			dirs = append(dirs, treefs.Dir(match.Name))
		}
	}
	var trace treefs.Trace
	for _, dir := range sortUnique(dirs) {
		trace.Merge(&r.ReadRoot(&expr.Run{EvalContext: evalCtx, Workdir: dir}, dir, dir, lookupUnknownVariable).Trace, "")
	}
	trace.Compact()
	return trace.Reads
}

func lookupUnknownVariable(string) (cty.Value, bool) { return cty.DynamicVal, true }
