package planner

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"terrace/internal/config/repoconfig"
	"terrace/internal/unit"
	"terrace/planner/internal/treefs"
)

const maxReasons = 10

// buildReadChains returns, for each changed file, the chain of reads from that file to n.
func (c *comparison) buildReadChains(n *node) []string {
	byFile := map[string]string{}
	c.collectChains(byFile, n.listReads(), string(n.id), n.origin)
	if baseNode := c.base.byID[n.id]; len(byFile) == 0 && baseNode != nil {
		c.collectChains(byFile, baseNode.configuredReads, string(n.id), nil)
	}
	if len(byFile) == 0 && n.origin != nil {
		return []string{treefs.JoinChain(n.origin.File, string(n.id))}
	} else if len(byFile) == 0 {
		return []string{treefs.JoinChain(repoconfig.FileName, string(n.id))}
	}
	chains := slices.Sorted(maps.Values(byFile))
	if len(chains) > maxReasons {
		chains = append(chains[:maxReasons-1], fmt.Sprintf("and %d more files", len(chains)-maxReasons+1))
	}
	return chains
}

func (c *comparison) collectChains(byFile map[string]string, reads []treefs.TracedRead, unitID string, stack *stackNode) {
	for _, read := range reads {
		for _, file := range c.listChangedFiles(read.Read) {
			// A generated values file changes because a file that its stack reads changed.
			if stack != nil && path.Base(file) == treefs.ValuesFile && c.head.stacks.isGenerated(treefs.Dir(file)) {
				c.collectChains(byFile, stack.Trace.Reads, unitID, stack.parent)
				continue
			}
			chain := treefs.JoinChain(treefs.JoinChain(file, strings.TrimSuffix(read.Chain, treefs.ChainSeparator+unitID)), unitID)
			if read.Chain == unitID || read.Chain == file {
				chain = treefs.JoinChain(file, unitID)
			}
			if read.Kind == treefs.AnyFile {
				chain += " (it may be read: Terrace cannot fully analyze " + read.UnresolvedAt + ")"
			} else if read.UnresolvedAt != "" {
				chain += " (it may be read: the path at " + read.UnresolvedAt + " is not known before a run)"
			}
			if previousChain, ok := byFile[file]; !ok || len(chain) < len(previousChain) {
				byFile[file] = chain
			}
		}
	}
}

// listChangedFiles returns the files that read matches and that differ between the trees.
func (c *comparison) listChangedFiles(read treefs.Read) []string {
	if c.base.view.ComputeDigest(read) == c.head.view.ComputeDigest(read) {
		return nil
	}
	changedFiles, ok := c.changedFilesByRead.Get(read)
	if ok {
		return changedFiles
	}
	matchCounts := map[treefs.Match]int{}
	for _, match := range c.base.view.FindMatches(read) {
		matchCounts[match]--
	}
	for _, match := range c.head.view.FindMatches(read) {
		matchCounts[match]++
	}
	for match, difference := range matchCounts {
		if difference != 0 {
			changedFiles = append(changedFiles, match.Path)
		}
	}
	c.changedFilesByRead.Put(read, changedFiles)
	return changedFiles
}

// addMoveWarnings adds a warning to each new unit that resembles a removed unit but may not have the same state
// location.
func (c *comparison) addMoveWarnings() {
	removedByKey := map[string]*node{}
	for _, baseNode := range c.base.nodes {
		if affected := c.units[baseNode.id]; affected != nil && affected.Change == unit.Removed {
			for _, key := range c.base.buildSimilarityKeys(baseNode) {
				removedByKey[key] = cmp.Or(removedByKey[key], baseNode)
			}
		}
	}
	for _, n := range c.head.nodes {
		affected := c.units[n.id]
		if len(removedByKey) == 0 || affected == nil || c.base.byID[n.id] != nil {
			continue
		}
		var baseNode *node
		for _, key := range c.head.buildSimilarityKeys(n) {
			baseNode = cmp.Or(baseNode, removedByKey[key])
		}
		switch {
		case baseNode == nil || baseNode.Spec.BackendHash != "" && baseNode.Spec.BackendHash == n.Spec.BackendHash:
			continue
		case baseNode.Spec.BackendHash == "" || n.Spec.BackendHash == "":
			affected.MoveWarning = fmt.Sprintf(
				"%s looks like %s moved. If its state's location moved with it, its resources would be created again.", n.id, baseNode.id)
		default:
			affected.MoveWarning = fmt.Sprintf(
				"%s looks like %s moved, and its state's location moved with it, so its resources would be created again. "+
					"Move the state first, or keep the old location in the backend's settings.", n.id, baseNode.id)
		}
		affected.Warnings = append(affected.Warnings, affected.MoveWarning)
	}
}

// buildSimilarityKeys returns the properties that a move preserves: the content of the unit's files, and its name with
// its module.
func (inv *Inventory) buildSimilarityKeys(n *node) []string {
	matches := slices.Concat(
		inv.view.FindMatches(treefs.Read{Kind: treefs.Workdir, Path: string(n.dir)}),
		inv.view.FindMatches(treefs.Read{Path: treefs.Join(string(n.dir), treefs.ValuesFile)}),
	)
	var content strings.Builder
	for _, match := range matches {
		content.WriteString(string(match.ID))
	}
	return []string{content.String(), path.Base(string(n.dir)) + treefs.Wildcard + n.Source}
}
