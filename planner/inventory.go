package planner

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"terrace/internal/config/repoconfig"
	"terrace/internal/git"
	"terrace/internal/unit"
	"terrace/planner/internal/treefs"
)

// Inventory holds the units of one commit. It is safe for concurrent use. Callers must not modify the values that it
// returns.
type Inventory struct {
	view       *treefs.View
	stacks     *stackSet
	problems   []unit.Problem
	repoConfig repoconfig.File
	exclusions exclusions
	warnings   []unit.Problem
	// convertedFiles holds the files whose content in a checkout depends on .gitattributes.
	convertedFiles map[string]conversion
	// nodes holds every evaluated directory, sorted by ID. Not all are units.
	nodes  []*node
	byID   map[unit.ID]*node
	graph  unit.Graph
	states stateIndex

	getUnreferencedDigest func() treefs.Digest
}

// node is an evaluated directory, with the properties that depend on the rest of the inventory.
type node struct {
	*evaluation

	id          unit.ID
	dir         unit.Dir
	isPlainRoot bool
	origin      *stackNode
	// isDisabled is true if the unit's stack disables it.
	isDisabled bool
	// isPlaceholder is true if the node represents the units of a stack that cannot be listed.
	isPlaceholder bool
	role          role

	dependencies []unit.Dependency
	lfsPaths     []string
	// configuredReads holds the reads that are not part of the evaluation, such as those that terrace.yaml adds.
	configuredReads    []treefs.TracedRead
	problems, warnings []unit.Problem
}

// setNodes assigns each node its ID and indexes the nodes.
func (inv *Inventory) setNodes(nodes []*node) {
	inv.nodes, inv.byID = nodes, make(map[unit.ID]*node, len(nodes))
	inv.getUnreferencedDigest = sync.OnceValue(inv.digestUnreferencedFiles)
	for _, n := range nodes {
		n.id = n.dir.DefaultID()
		inv.byID[n.id] = n
		n.problems, n.warnings = slices.Concat(n.problems, n.Trace.Problems), slices.Clip(n.Trace.Warnings)
		if n.origin != nil {
			n.problems = slices.Concat(n.origin.findRoot().problems, n.problems)
			n.warnings = append(n.warnings, n.origin.Trace.Warnings...)
			n.configuredReads = n.origin.listUnreadableReads()
		}
	}
	slices.SortFunc(inv.nodes, func(a, b *node) int { return cmp.Compare(a.id, b.id) })
}

// findUnit returns the node with id if it is a unit, planned or not, and otherwise nil.
func (inv *Inventory) findUnit(id unit.ID) *node {
	if n := inv.byID[id]; n != nil && n.role.isUnit() {
		return n
	}
	return nil
}

// GetSpec returns the spec of the unit with id, even if it is excluded, ignored or broken.
func (inv *Inventory) GetSpec(id unit.ID) (unit.Spec, bool) {
	if n := inv.findUnit(id); n != nil {
		return n.buildSpec(), true
	}
	return unit.Spec{}, false
}

func (n *node) buildSpec() unit.Spec {
	spec := n.Spec
	spec.Dependencies, spec.LFSPaths = n.dependencies, n.lfsPaths
	if n.origin != nil {
		spec.Stack = unit.Dir(n.origin.findRoot().dir)
	}
	return spec
}

// ListUnitIDs returns the sorted IDs of the planned units.
func (inv *Inventory) ListUnitIDs() []unit.ID {
	return inv.filterIDs(func(n *node) bool { return n.role == rolePlanned })
}

// FindUnitsByState returns the units whose Spec.BackendHash equals backendHash, including excluded and ignored units.
func (inv *Inventory) FindUnitsByState(backendHash string) []unit.ID {
	return inv.filterIDs(func(n *node) bool { return backendHash != "" && n.role.isUnit() && n.Spec.BackendHash == backendHash })
}

func (inv *Inventory) filterIDs(predicate func(*node) bool) []unit.ID {
	var ids []unit.ID
	for _, n := range inv.nodes {
		if predicate(n) {
			ids = append(ids, n.id)
		}
	}
	return ids
}

// ListProblems returns the repository-level problems, and those of the directories omitted because of a missing file.
func (inv *Inventory) ListProblems() []unit.Problem {
	problems := slices.Clone(inv.problems)
	for _, n := range inv.nodes {
		if n.role == roleUnresolved && len(n.problems) > 0 {
			problem := n.problems[0]
			problem.Cause = fmt.Sprintf("%s is not listed: %s", n.id, problem.Cause)
			problems = append(problems, problem)
		}
	}
	return problems
}

// ListWarnings returns the repository-level warnings about configuration that Terrace does not follow.
func (inv *Inventory) ListWarnings() []unit.Problem {
	return slices.Concat(inv.warnings, inv.findUnmatchedEntries(), inv.findUnreadSubmodules())
}

// findUnmatchedEntries returns a warning for each terrace.yaml entry that matches no unit, because a misspelled path
// drops its reads and edges.
func (inv *Inventory) findUnmatchedEntries() []unit.Problem {
	var warnings []unit.Problem
	for _, entry := range inv.repoConfig.Units {
		if !slices.ContainsFunc(inv.nodes, func(n *node) bool { return n.role.isUnit() && entry.Path.Matches(n.dir) }) {
			cause := fmt.Sprintf("the path %s under units matches no unit", entry.Path)
			warnings = append(warnings, unit.Problem{File: repoconfig.FileName, Line: entry.Line(), Cause: cause})
		}
	}
	return warnings
}

// DescribeUnit returns the unit with id as a member of a rollout, without reasons or upstreams.
func (inv *Inventory) DescribeUnit(id unit.ID, change unit.Change) (unit.Affected, bool) {
	if n := inv.findUnit(id); n != nil {
		return inv.describeNode(n, change), true
	}
	return unit.Affected{}, false
}

func (inv *Inventory) describeNode(n *node, change unit.Change) unit.Affected {
	affected := unit.Affected{
		Spec: n.buildSpec(), Change: change, Fingerprint: inv.computeFingerprint(n), Problems: slices.Clip(n.problems),
	}
	if change == unit.Removed {
		// The same files yield a destroy plan here, which must not share a fingerprint with a normal plan.
		affected.Fingerprint += "-removed"
	}
	for _, warning := range n.warnings {
		affected.Warnings = append(affected.Warnings, warning.String())
	}
	return affected
}

// ListReadFiles returns the sorted files of the tree that the unit with id is known to read.
func (inv *Inventory) ListReadFiles(id unit.ID) []string {
	var names []string
	if n := inv.findUnit(id); n != nil {
		for _, read := range n.listReadsWithStacks() {
			names = append(names, inv.listFiles(read)...)
		}
	}
	return sortUnique(names)
}

func (inv *Inventory) listFiles(read treefs.TracedRead) []string {
	var names []string
	if read.UnresolvedAt != "" {
		return nil
	}
	for _, match := range inv.view.FindMatches(read.Read) {
		if treeEntry, _ := inv.view.Tree().Lookup(match.Path); match.ID != "" && treeEntry.ID == match.ID {
			names = append(names, match.Path)
		}
	}
	return names
}

func (n *node) listReads() []treefs.TracedRead {
	return append(slices.Clip(n.Trace.Reads), n.configuredReads...)
}

func (n *node) listReadsWithStacks() []treefs.TracedRead {
	reads := n.listReads()
	for stack := n.origin; stack != nil; stack = stack.parent {
		reads = slices.Concat(reads, stack.Trace.Reads)
	}
	return reads
}

// digestKnownReads returns the digest of everything that n is known to read.
func (inv *Inventory) digestKnownReads(n *node) treefs.Digest {
	if len(n.configuredReads) == 0 {
		return n.digest
	}
	return digestReads(inv.view, string(n.digest[:]), n.configuredReads)
}

func (inv *Inventory) computeFingerprint(n *node) unit.Fingerprint {
	digest := inv.digestUpstreamMocks(n, inv.digestKnownReads(n))
	hasUntrackedReads := n.Trace.HasUntrackedReads
	for stack := n.origin; stack != nil; stack = stack.parent {
		hasUntrackedReads = hasUntrackedReads || stack.Trace.HasUntrackedReads
	}
	if hasUntrackedReads {
		unreferencedDigest := inv.getUnreferencedDigest()
		digest = sha256.Sum256(append(digest[:], unreferencedDigest[:]...))
	}
	return unit.Fingerprint(hex.EncodeToString(digest[:]))
}

// digestUnreferencedFiles returns the digest of the non-Markdown files that no unit is known to read.
func (inv *Inventory) digestUnreferencedFiles() treefs.Digest {
	seen, referencedFiles := map[treefs.Read]bool{}, map[string]bool{}
	markReferenced := func(reads []treefs.TracedRead) {
		for _, read := range reads {
			if !seen[read.Read] {
				seen[read.Read] = true
				for _, name := range inv.listFiles(read) {
					referencedFiles[name] = true
				}
			}
		}
	}
	for _, n := range inv.nodes {
		if n.role.isUnit() {
			markReferenced(n.listReads())
		}
	}
	for _, stack := range inv.stacks.allStacks {
		markReferenced(stack.Trace.Reads)
	}
	sum := sha256.New()
	for _, entry := range inv.view.Tree().Entries() {
		if entry.Mode != git.ModeDir && !referencedFiles[entry.Path] && !treefs.IsMarkdown(entry.Path) {
			fmt.Fprintf(sum, "%s %s %s\x00", entry.Mode, entry.ID, entry.Path)
		}
	}
	return treefs.Digest(sum.Sum(nil))
}
