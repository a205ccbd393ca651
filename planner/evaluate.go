package planner

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"terrace/internal/config/repoconfig"
	"terrace/internal/git"
	"terrace/internal/unit"
	"terrace/planner/internal/module"
	"terrace/planner/internal/terragrunt"
	"terrace/planner/internal/treefs"
)

// evaluation is an evaluated directory. It is valid in any view in which its reads have the same digest.
type evaluation struct {
	*terragrunt.Unit

	digest treefs.Digest
}

// evaluationKey holds the inputs of an evaluation other than its reads.
type evaluationKey struct {
	dir         string
	isPlainRoot bool
	isGenerated bool
	// settings encodes the terrace.yaml settings of a root module without Terragrunt.
	settings string
}

// evaluateRevision builds the inventory of r. It is incomplete until resolveUnits is called.
func (p *Planner) evaluateRevision(ctx context.Context, r *revision) (*Inventory, error) {
	discovered := discoverFiles(r.view.Tree())
	evaluator, stacks, err := generateStacks(ctx, terragrunt.NewEvaluator(r.view, p.options.Root, p.options.Env), discovered.stacks)
	if err != nil {
		return nil, err
	}
	inv := &Inventory{view: evaluator.GetView(), stacks: stacks, problems: r.problems, repoConfig: r.repoConfig}
	inv.exclusions, inv.warnings = readExclusions(inv.view, discovered.exclusionFiles)
	inv.convertedFiles = findConvertedFiles(inv.view, discovered.attributeFiles)
	nodes := stacks.listNodes()
	for _, dir := range discovered.units {
		if !stacks.isGenerated(dir) {
			nodes = append(nodes, &node{dir: unit.Dir(dir)})
		}
	}
	if err := p.evaluateNodes(ctx, evaluator, nodes, r.repoConfig); err != nil {
		return nil, err
	}
	roots, err := findPlainRoots(ctx, inv.view, discovered.codeFiles, nodes, r.repoConfig)
	if err != nil {
		return nil, err
	}
	if err := p.evaluateNodes(ctx, evaluator, roots, r.repoConfig); err != nil {
		return nil, err
	}
	inv.setNodes(append(nodes, roots...))
	return inv, inv.view.Err()
}

// resolveUnits classifies the directories and builds the dependency graph. otherConfig is the terrace.yaml of the tree
// to compare with.
func (inv *Inventory) resolveUnits(otherConfig repoconfig.File, extraEdges unit.Graph) error {
	inv.assignRoles(inv.repoConfig, otherConfig)
	inv.states = inv.indexStates()
	inv.buildGraph(inv.repoConfig, otherConfig, extraEdges)
	inv.reportSharedStates()
	inv.applyAttributes()
	return inv.view.Err()
}

// discoveryResult holds the paths of a tree, classified by file name.
type discoveryResult struct {
	units, stacks  []string
	exclusionFiles []git.Entry
	attributeFiles []git.Entry
	codeFiles      []git.Entry
}

func discoverFiles(tree *git.Tree) discoveryResult {
	var discovered discoveryResult
	for _, entry := range tree.Entries() {
		if entry.Mode == git.ModeDir || entry.Mode == git.ModeSubmodule || isInGeneratedDir(entry.Path) {
			continue
		}
		switch name := path.Base(entry.Path); {
		case name == treefs.UnitFile || name == treefs.JSONUnitFile:
			discovered.units = append(discovered.units, treefs.Dir(entry.Path))
		case name == treefs.StackFile:
			discovered.stacks = append(discovered.stacks, treefs.Dir(entry.Path))
		case name == excludesFile || name == filtersFile:
			discovered.exclusionFiles = append(discovered.exclusionFiles, entry)
		case name == attributesFile:
			discovered.attributeFiles = append(discovered.attributeFiles, entry)
		case treefs.IsCode(name):
			discovered.codeFiles = append(discovered.codeFiles, entry)
		}
	}
	discovered.units = sortUnique(discovered.units)
	return discovered
}

// isInGeneratedDir reports whether name is in a directory that Terragrunt, OpenTofu or Terraform writes.
func isInGeneratedDir(name string) bool {
	if !strings.Contains(name, ".terra") {
		return false
	}
	return slices.ContainsFunc(strings.Split(treefs.Dir(name), "/"), func(dir string) bool {
		return dir == ".terragrunt-cache" || dir == ".terraform" || dir == treefs.StackDir
	})
}

// findPlainRoots returns the root modules without Terragrunt: the directories that declare a backend or are listed in
// terrace.yaml, and that no unit uses.
func findPlainRoots(ctx context.Context, view *treefs.View, codeFiles []git.Entry, units []*node, config repoconfig.File) ([]*node, error) {
	usedDirs := map[string]bool{}
	for _, n := range units {
		usedDirs[string(n.dir)] = true
		for _, dir := range n.ModuleDirs {
			usedDirs[dir] = true
		}
	}
	codeFiles = slices.DeleteFunc(codeFiles, func(entry git.Entry) bool { return usedDirs[treefs.Dir(entry.Path)] })
	declaresBackend := make([]bool, len(codeFiles))
	err := runParallel(ctx, len(codeFiles), func(i int) {
		file := view.Stat(codeFiles[i].Path)
		declaresBackend[i] = file.Status == treefs.File && module.DeclaresBackend(view, file.Entry)
	})
	var roots []*node
	for i, entry := range codeFiles {
		if dir := treefs.Dir(entry.Path); !usedDirs[dir] && (declaresBackend[i] || isListedInConfig(config, unit.Dir(dir))) {
			usedDirs[dir] = true
			roots = append(roots, &node{dir: unit.Dir(dir), isPlainRoot: true})
		}
	}
	return roots, err
}

func isListedInConfig(config repoconfig.File, dir unit.Dir) bool {
	return slices.ContainsFunc(config.Units, func(entry repoconfig.Unit) bool { return entry.Path == unit.EscapeGlob(dir) })
}

func (p *Planner) evaluateNodes(ctx context.Context, evaluator *terragrunt.Evaluator, nodes []*node, config repoconfig.File) error {
	return runParallel(ctx, len(nodes), func(i int) {
		if nodes[i].evaluation == nil {
			nodes[i].evaluation = p.evaluateNode(evaluator, nodes[i], config)
		}
	})
}

func (p *Planner) evaluateNode(evaluator *terragrunt.Evaluator, n *node, config repoconfig.File) *evaluation {
	// Cache several versions, because a unit differs between a base branch and its pull requests.
	const maxCachedVersions = 4
	view := evaluator.GetView()
	key := evaluationKey{dir: string(n.dir), isPlainRoot: n.isPlainRoot, isGenerated: n.origin != nil}
	var settings repoconfig.Settings
	if n.isPlainRoot {
		settings = config.GetSettings(n.dir)
		key.settings = fmt.Sprintf("%q %q", settings.Workspace, settings.VarFiles)
	}
	defer p.evaluationLocks.Lock(key.dir).Unlock()
	cachedVersions, _ := p.unitCache.Get(key)
	for _, version := range cachedVersions {
		if digestReads(view, key.settings, version.Trace.Reads) == version.digest {
			return version
		}
	}
	result := &evaluation{}
	if n.isPlainRoot {
		result.Unit = evaluator.EvaluatePlainRoot(key.dir, settings.Workspace, settings.VarFiles)
	} else {
		result.Unit = evaluator.EvaluateUnit(key.dir)
	}
	if len(cachedVersions) > 0 && slices.Equal(cachedVersions[0].Trace.Reads, result.Trace.Reads) {
		result.Trace.Reads = cachedVersions[0].Trace.Reads // Share the slice, which is most of a cached unit's memory.
	}
	result.digest = digestReads(view, key.settings, result.Trace.Reads)
	if view.Err() == nil {
		versions := append([]*evaluation{result}, cachedVersions[:min(len(cachedVersions), maxCachedVersions-1)]...)
		weight := 0
		for _, version := range versions {
			weight += len(version.Trace.Reads)
		}
		p.unitCache.Put(key, versions, weight)
	}
	return result
}

// digestReads hashes seed, reads, and the files that each read matches in view.
func digestReads(view *treefs.View, seed string, reads []treefs.TracedRead) treefs.Digest {
	text := append(make([]byte, 0, 4096), seed...)
	for _, read := range reads {
		readDigest := view.ComputeDigest(read.Read)
		text = append(append(text, byte(read.Kind)), read.Path...)
		text = append(append(append(text, 0), read.Pattern...), readDigest[:]...)
	}
	return sha256.Sum256(text)
}

func sortUnique[T ~string](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
