package treefs

import (
	"cmp"
	"slices"

	"terrace/internal/unit"
)

// ChainSeparator separates the files in a chain of reads.
const ChainSeparator = " → "

// TracedRead is a read with its provenance.
type TracedRead struct {
	Read

	// Chain lists the files that led to the read, nearest first.
	Chain string
	// UnresolvedAt is the file:line of the path expression, if its value was not known.
	UnresolvedAt string
}

// NewAnyFileRead returns the read of unreadableFile, which the planner cannot analyze.
func NewAnyFileRead(unreadableFile string) TracedRead {
	return TracedRead{Kind: AnyFile, Path: ".", UnresolvedAt: unreadableFile}
}

// Trace records the reads, problems and warnings of an evaluation.
type Trace struct {
	Reads    []TracedRead
	Problems []unit.Problem
	Warnings []unit.Problem
	// HasUntrackedReads is true if a run can read files that are not in Reads.
	HasUntrackedReads bool
	// RunsCommands is true if the evaluation runs a command, which may write files.
	RunsCommands bool
	// HasErrors is true if a value is unknown because of an error.
	HasErrors bool
	// HasMissingFile is true if a problem is a failed lookup, as is typical of a template.
	HasMissingFile bool
	// IsUnitSpecific is true if the result depends on the unit being evaluated, so units cannot share it.
	IsUnitSpecific bool
}

// JoinChain joins two chains, either of which may be empty.
func JoinChain(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + ChainSeparator + second
}

// Merge adds the reads and warnings of other, which was reached through chain. It omits the problems, because the
// caller may catch them.
func (t *Trace) Merge(other *Trace, chain string) {
	for _, read := range other.Reads {
		read.Chain = JoinChain(read.Chain, chain)
		t.Reads = append(t.Reads, read)
	}
	t.Warnings = append(t.Warnings, other.Warnings...)
	t.HasUntrackedReads = t.HasUntrackedReads || other.HasUntrackedReads
	t.IsUnitSpecific = t.IsUnitSpecific || other.IsUnitSpecific
	t.RunsCommands = t.RunsCommands || other.RunsCommands
	t.HasErrors = t.HasErrors || other.HasErrors
}

// Compact sorts the reads and removes duplicates from the trace. Each read keeps its shortest chain.
func (t *Trace) Compact() {
	slices.SortFunc(t.Reads, func(a, b TracedRead) int {
		if a.Path != b.Path {
			return cmp.Compare(a.Path, b.Path)
		}
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Pattern, b.Pattern),
			cmp.Compare(len(a.Chain), len(b.Chain)), cmp.Compare(a.Chain, b.Chain), cmp.Compare(a.UnresolvedAt, b.UnresolvedAt))
	})
	t.Reads = slices.CompactFunc(t.Reads, func(a, b TracedRead) bool { return a.Read == b.Read })
	t.Problems, t.Warnings = deduplicateProblems(t.Problems), deduplicateProblems(t.Warnings)
}

// deduplicateProblems preserves the order, because the first problem often causes the others.
func deduplicateProblems(problems []unit.Problem) []unit.Problem {
	const maxProblems = 20
	var uniqueProblems []unit.Problem
	for _, problem := range problems {
		if len(uniqueProblems) < maxProblems && !slices.Contains(uniqueProblems, problem) {
			uniqueProblems = append(uniqueProblems, problem)
		}
	}
	return uniqueProblems
}
