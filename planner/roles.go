package planner

import (
	"path"
	"slices"
	"strings"
	"sync"

	"terrace/internal/config/repoconfig"
	"terrace/internal/unit"
	"terrace/planner/internal/treefs"
)

// role classifies an evaluated directory.
type role uint8

const (
	// rolePlanned is a unit that Terrace plans, even if it has problems.
	rolePlanned role = iota
	// roleExcluded is a unit that Terrace does not run. Transitive ordering through it is preserved.
	roleExcluded
	// roleUnresolved is a broken unit or a template that references a missing file. It is affected only by a change to
	// its own files, or one that makes it unresolved.
	roleUnresolved
	// roleEmpty is a directory with nothing to plan.
	roleEmpty
	// roleIncluded is a directory that exists only to be included, copied or called.
	roleIncluded
)

func (r role) isUnit() bool { return r <= roleUnresolved }

// dirUsage records how the directories of an inventory reference each other.
type dirUsage struct {
	// parents maps the directory of an included file to whether it is an ancestor of a unit that includes the file.
	parents       map[string]bool
	modules       map[string]bool
	upstreams     map[unit.ID]bool
	hasTerragrunt bool
	// exampleStacks holds the stacks that are examples, because most of their units reference missing files.
	exampleStacks map[*stackNode]bool
	// getSourceDirs returns the directories whose code a unit in another directory reads.
	getSourceDirs func() map[string]bool
}

func (inv *Inventory) computeUsage() dirUsage {
	u := dirUsage{
		parents: map[string]bool{}, modules: map[string]bool{}, upstreams: map[unit.ID]bool{},
		exampleStacks: inv.findExampleStacks(), getSourceDirs: sync.OnceValue(inv.findSourceDirs),
	}
	for _, n := range inv.nodes {
		u.hasTerragrunt = u.hasTerragrunt || !n.isPlainRoot
		for _, file := range n.ParentFiles {
			if dir := treefs.Dir(file); dir != string(n.dir) && strings.HasPrefix(path.Base(file), treefs.UnitFile) {
				u.parents[dir] = u.parents[dir] || treefs.IsWithin(string(n.dir), dir)
			}
		}
		for _, dir := range n.ModuleDirs {
			u.modules[dir] = u.modules[dir] || dir != string(n.dir)
		}
		if n.NeedsValues || inv.stacks.isInSourceDir(string(n.dir)) || n.Trace.HasMissingFile || inv.isUnlistedCatalogEntry(n) {
			continue
		}
		for _, edge := range n.Edges {
			u.upstreams[edge.ID] = u.upstreams[edge.ID] || !edge.Disabled && !edge.IsUncertain
		}
	}
	return u
}

// isUnlistedCatalogEntry reports whether n is in a catalog directory and is not listed in terrace.yaml.
func (inv *Inventory) isUnlistedCatalogEntry(n *node) bool {
	dir := string(n.dir)
	isInCatalog := inv.stacks.isInCatalogDir(dir, ".") ||
		n.HasUnsetValues && slices.ContainsFunc(strings.Split(treefs.Dir(dir), "/"), isCatalogName)
	return isInCatalog && !n.isPlainRoot && n.origin == nil && !isListedInConfig(inv.repoConfig, n.dir)
}

func (inv *Inventory) findExampleStacks() map[*stackNode]bool {
	missingFileCounts, exampleStacks := map[*stackNode]int{}, map[*stackNode]bool{}
	for _, n := range inv.stacks.units {
		if stack := n.origin.findRoot(); n.Trace.HasMissingFile && isTemplatePath(stack.dir) {
			missingFileCounts[stack]++
			exampleStacks[stack] = 2*missingFileCounts[stack] > stack.unitCount
		}
	}
	return exampleStacks
}

func (inv *Inventory) findSourceDirs() map[string]bool {
	sourceDirs := map[string]bool{}
	for _, n := range inv.nodes {
		for _, read := range n.Trace.Reads {
			if read.Kind != treefs.Workdir && read.Kind != treefs.CommandArg && !treefs.IsCode(read.Path) {
				continue
			}
			for _, file := range inv.listFiles(read) {
				if dir := treefs.Dir(file); dir != string(n.dir) && treefs.IsCode(file) {
					sourceDirs[dir] = true
				}
			}
		}
	}
	return sourceDirs
}

// assignRoles sets the role of each node. A directory is ignored only if both ownConfig and otherConfig ignore it.
func (inv *Inventory) assignRoles(ownConfig, otherConfig repoconfig.File) {
	usage := inv.computeUsage()
	for _, n := range inv.nodes {
		n.role = inv.determineRole(n, usage, ownConfig)
		isFiltered := !n.isPlainRoot && inv.exclusions.covers(n.dir)
		if n.role.isUnit() && (n.IsExcluded || n.isDisabled || isFiltered || ownConfig.Ignores(n.dir) && otherConfig.Ignores(n.dir)) {
			n.role = roleExcluded
		}
	}
	for _, n := range inv.nodes {
		for _, edge := range n.Edges {
			upstream := inv.findUnit(edge.ID)
			if upstream != nil && n.ExcludesDependencies && n.role.isUnit() && !edge.Disabled && !edge.IsUncertain {
				upstream.role = roleExcluded
			}
		}
	}
}

func (inv *Inventory) determineRole(n *node, usage dirUsage, config repoconfig.File) role {
	dir := string(n.dir)
	isAncestor, isParent := usage.parents[dir]
	isBroken := len(n.problems) > 0
	switch {
	case n.origin != nil:
		return determineGeneratedRole(n, usage)
	case n.HasCode && isListedInConfig(config, n.dir):
		return rolePlanned
	case (inv.stacks.isInSourceDir(dir) || n.NeedsValues) && !usage.upstreams[n.id]:
		return roleIncluded
	case n.isPlainRoot && (usage.modules[dir] || n.HasPartialBackend && usage.hasTerragrunt):
		// Modules written for Terragrunt have an empty backend block.
		return roleIncluded
	case n.isPlainRoot && !n.HasOwnCode && usage.getSourceDirs()[dir]:
		// The directory only provides a backend block for other units to link to or generate.
		return roleIncluded
	case usage.upstreams[n.id] && (n.HasCode || isBroken):
		return rolePlanned
	case inv.isUnlistedCatalogEntry(n):
		return roleIncluded
	case isParent && (isBroken || !n.HasOwnCode && (isAncestor || !n.HasCode || isTemplatePath(dir))):
		return roleIncluded
	case isBroken && (n.Trace.HasMissingFile && (isTemplatePath(dir) || usage.modules[dir]) || inv.isBoilerplate(dir)):
		return roleIncluded
	case n.Trace.HasMissingFile:
		return roleUnresolved
	case !n.HasCode && !isBroken:
		return roleEmpty
	default:
		return rolePlanned
	}
}

func determineGeneratedRole(n *node, usage dirUsage) role {
	switch {
	case usage.exampleStacks[n.origin.findRoot()]:
		return roleIncluded
	case n.HasCode || n.Trace.HasErrors || len(n.problems) > 0:
		return rolePlanned
	default:
		return roleEmpty
	}
}

// isTemplatePath reports whether a segment of dir has a name that is conventional for templates.
func isTemplatePath(dir string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(dir), "/"), func(name string) bool {
		return strings.HasPrefix(name, "_") && name != "_global" ||
			slices.ContainsFunc([]string{"template", "catalog", "example", "skeleton", "scaffold", "boilerplate"},
				func(keyword string) bool { return strings.Contains(name, keyword) })
	})
}

// isBoilerplate reports whether dir holds templates for `terragrunt scaffold` or a similar generator.
func (inv *Inventory) isBoilerplate(dir string) bool {
	if inv.view.Stat(treefs.Join(dir, "boilerplate.yml")).Status == treefs.File || strings.Contains(dir, "{{") {
		return true
	}
	text, _ := inv.view.ReadText(inv.view.Stat(inv.view.FindUnitConfig(dir)).Entry)
	return isTemplatePath(dir) && strings.Contains(text, "{{")
}
