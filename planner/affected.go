package planner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"terrace/internal/git"
	"terrace/internal/gitid"
	"terrace/internal/unit"
	"terrace/planner/internal/cache"
	"terrace/planner/internal/treefs"
)

// FindAffected returns the units that query affects. Errors in the repository's content are reported as problems of the
// result or its units, not as the error.
func (p *Planner) FindAffected(ctx context.Context, repo git.Repo, query Query) (Result, error) {
	query.Base = cmp.Or(query.Base, query.Head)
	return p.FindAffectedLazy(ctx, repo, query, func() (gitid.Commit, error) { return query.Head, nil })
}

// FindAffectedLazy is like [Planner.FindAffected], but gets the head from createHead, which runs concurrently with the
// evaluation of the base.
func (p *Planner) FindAffectedLazy(
	ctx context.Context, repo git.Repo, query Query, createHead func() (gitid.Commit, error),
) (_ Result, err error) {
	var base, head *revision
	defer func() { err = errors.Join(err, base.close(), head.close()) }()
	c := comparison{query: query, units: map[unit.ID]*unit.Affected{}}
	// Evaluate both trees concurrently. The first to reach a unit parses it, and the other reuses the cached result.
	err = runConcurrently(ctx, func() (err error) {
		if base, err = p.openRevision(ctx, repo, query.Base); err == nil {
			c.base, err = p.evaluateRevision(ctx, base)
		}
		return err
	}, func() error {
		commit, err := createHead()
		if err != nil {
			return err
		}
		if head, err = p.openRevision(ctx, repo, commit); err == nil {
			c.head, err = p.evaluateRevision(ctx, head)
		}
		return err
	})
	if err != nil {
		return Result{}, err
	}
	err = runConcurrently(ctx,
		func() error { return c.base.resolveUnits(head.repoConfig, query.ExtraEdges) },
		func() error { return c.head.resolveUnits(base.repoConfig, query.ExtraEdges) })
	if err != nil {
		return Result{}, err
	}
	return c.buildResult(ctx)
}

// comparison computes the result of one query.
type comparison struct {
	query      Query
	base, head *Inventory
	units      map[unit.ID]*unit.Affected
	// changedFilesByRead caches the results of listChangedFiles.
	changedFilesByRead cache.Map[treefs.Read, []string]
}

func (c *comparison) buildResult(ctx context.Context) (Result, error) {
	if err := c.findDirectUnits(ctx); err != nil {
		return Result{}, err
	}
	c.findPossibleStateOwners()
	c.findDependents()
	c.findRemovedUnits()
	c.findNewlyBrokenUnits()
	c.findFormerDependents()
	c.addMoveWarnings()
	if err := c.addBaseSpecs(ctx); err != nil {
		return Result{}, err
	}
	result := Result{
		Units:         c.sortUnits(),
		UpstreamSpecs: c.collectUpstreamSpecs(),
		Problems:      c.head.problems,
		UnitIDs:       c.head.ListUnitIDs(),
		ChangedFiles:  treefs.ListChangedFiles(c.base.view.Tree(), c.head.view.Tree()),
	}
	result.PossibleDependents = c.head.listPossibleDependents()
	result.Warnings = slices.DeleteFunc(c.head.ListWarnings(), func(w unit.Problem) bool {
		return !slices.Contains(result.ChangedFiles, w.File)
	})
	for _, included := range sortUnique(slices.Clone(c.query.Include)) {
		if c.units[included] == nil && c.head.byID[included] == nil && !c.head.stacks.mayHideUnit(included.DefaultDir()) {
			result.MissingUnits = append(result.MissingUnits, included)
		}
	}
	return result, nil
}

func (c *comparison) addUnit(inv *Inventory, n *node, change unit.Change, reasons ...string) *unit.Affected {
	affected := inv.describeNode(n, change)
	affected.Reasons = reasons
	c.units[n.id] = &affected
	return &affected
}

func (c *comparison) findDirectUnits(ctx context.Context) error {
	included := map[unit.ID]bool{}
	for _, id := range c.query.Include {
		included[id] = true
	}
	reasons := make([][]string, len(c.head.nodes))
	err := runParallel(ctx, len(reasons), func(i int) {
		n := c.head.nodes[i]
		if n.role != rolePlanned && n.role != roleUnresolved {
			return
		}
		switch reasons[i] = c.findDirectReasons(n); {
		case len(reasons[i]) > 0:
		case included[n.id] && (n.HasUnknownConfig || n.IsRemote):
			reasons[i] = []string{string(n.id) + " was selected by a command, or may read a changed output through an unknown dependency"}
		case included[n.id]:
			reasons[i] = []string{string(n.id) + " was selected by a command, or this pull request started to apply it"}
		case c.query.All && n.role == rolePlanned:
			reasons[i] = []string{"all units were requested"}
		}
	})
	for i, n := range c.head.nodes {
		if len(reasons[i]) > 0 {
			c.addUnit(c.head, n, unit.Direct, reasons[i]...)
		}
	}
	return err
}

func (c *comparison) findDirectReasons(n *node) []string {
	baseNode := c.base.byID[n.id]
	switch {
	case baseNode == nil:
		return []string{string(n.id) + " is new"}
	case baseNode.role == roleExcluded:
		return []string{string(n.id) + " is no longer excluded"}
	case c.base.digestKnownReads(baseNode) == c.head.digestKnownReads(n):
		return nil
	case n.role == roleUnresolved && baseNode.role != rolePlanned &&
		len(c.listChangedFiles(treefs.Read{Kind: treefs.Workdir, Path: string(n.dir)})) == 0:
		return nil
	default:
		return c.buildReadChains(n)
	}
}

func (c *comparison) findDependents() {
	directUnits := slices.Sorted(maps.Keys(c.units))
	for dependent, upstream := range c.head.graph.Reverse().FindReachable(directUnits...) {
		if n := c.head.byID[dependent]; n.role == rolePlanned && c.units[dependent] == nil {
			c.addUnit(c.head, n, unit.Dependent, treefs.JoinChain(string(upstream), string(dependent)))
		}
	}
}

// findRemovedUnits adds the units of the base that are not units in the head. A unit counts as removed only if its
// definition was deleted.
func (c *comparison) findRemovedUnits() {
	for _, baseNode := range c.base.nodes {
		if baseNode.role != rolePlanned || baseNode.isPlaceholder && !c.dropsRemoteStack(baseNode) || c.head.findUnit(baseNode.id) != nil {
			continue
		}
		n := c.head.byID[baseNode.id]
		switch {
		case baseNode.origin != nil && c.head.stacks.mayHideUnit(baseNode.dir):
			affected := c.addUnit(c.base, baseNode, unit.Direct, treefs.JoinChain(baseNode.origin.File, string(baseNode.id)))
			affected.Problems = c.head.stacks.findHidingProblems(baseNode.dir)
		case baseNode.isPlaceholder:
			cause := "the nested stack was removed, and Terrace cannot list its remote source's units: destroy them manually, then skip it"
			affected := c.addUnit(c.base, baseNode, unit.Direct, treefs.JoinChain(baseNode.origin.File, string(baseNode.id)))
			affected.Problems = []unit.Problem{{File: baseNode.origin.File, Cause: cause}}
		case n != nil && (n.role == roleEmpty || n.NeedsValues):
			cause := string(n.id) + " no longer has anything to plan: restore it, or delete its Terragrunt file to remove the unit"
			c.addUnit(c.head, n, unit.Direct, c.buildReadChains(n)...).Problems = []unit.Problem{{Cause: cause}}
		case n != nil && (len(n.problems) > 0 || n.origin != nil) && !c.head.stacks.isInSourceDir(string(n.dir)):
			if affected := c.addUnit(c.head, n, unit.Direct, c.buildReadChains(n)...); len(affected.Problems) == 0 {
				affected.Problems = []unit.Problem{{File: n.origin.File, Cause: "most other units of the stack reference a missing file"}}
			}
		case n != nil:
			// The directory became an included parent or a catalog entry, so its definition still exists.
		case baseNode.isPlainRoot && slices.ContainsFunc(c.head.view.ListDir(string(baseNode.dir)), treefs.IsCode):
			cause := string(baseNode.id) + " no longer has a backend block: restore it, or delete the directory's code to remove the unit"
			c.addUnit(c.base, baseNode, unit.Direct, c.buildReadChains(baseNode)...).Problems = []unit.Problem{{Cause: cause}}
		default:
			c.addUnit(c.base, baseNode, unit.Removed, string(baseNode.id)+" is no longer defined")
		}
	}
}

func (c *comparison) dropsRemoteStack(baseNode *node) bool {
	return c.base.stacks.isGenerated(string(baseNode.dir)) && !c.head.stacks.isGenerated(string(baseNode.dir))
}

// findNewlyBrokenUnits adds the units that the change breaks indirectly, for example by removing a dependency.
func (c *comparison) findNewlyBrokenUnits() {
	for _, n := range c.head.nodes {
		baseNode := c.base.byID[n.id]
		if n.role != rolePlanned || baseNode == nil || c.units[n.id] != nil {
			continue
		}
		if len(n.problems) > len(baseNode.problems) {
			c.addUnit(c.head, n, unit.Direct, "the change breaks "+string(n.id))
		}
	}
}

// addBaseSpecs sets BaseSpec on each unit whose spec differs from that in the base.
func (c *comparison) addBaseSpecs(ctx context.Context) error {
	units := slices.Collect(maps.Values(c.units))
	return runParallel(ctx, len(units), func(i int) {
		if baseSpec, existed := c.base.GetSpec(units[i].ID); existed && !reflect.DeepEqual(&baseSpec, &units[i].Spec) {
			units[i].BaseSpec = &baseSpec
		}
	})
}

// findFormerDependents records the retained units that depend on a removed unit until they are applied.
func (c *comparison) findFormerDependents() {
	for _, baseNode := range c.base.nodes {
		if retainedUnit := c.units[baseNode.id]; retainedUnit == nil || retainedUnit.Change == unit.Removed {
			continue
		}
		for _, id := range c.base.graph[baseNode.id] {
			if upstream := c.units[id]; upstream != nil && upstream.Change == unit.Removed {
				upstream.FormerDependents = append(upstream.FormerDependents, baseNode.id)
			}
		}
	}
}

func (c *comparison) sortUnits() []unit.Affected {
	newFilter := func(isRemoved bool) func(unit.ID) bool {
		return func(id unit.ID) bool {
			affected := c.units[id]
			return affected != nil && (affected.Change == unit.Removed) == isRemoved
		}
	}
	graph := c.head.graph.Restrict(newFilter(false))
	if slices.ContainsFunc(c.base.nodes, func(n *node) bool { return newFilter(true)(n.id) }) {
		maps.Copy(graph, c.base.graph.Restrict(newFilter(true)))
	}
	layers := graph.ComputeLayers()
	units := make([]unit.Affected, 0, len(c.units))
	for id, affected := range c.units {
		affected.Upstreams, affected.Layer = graph[id], layers[id]
		units = append(units, *affected)
	}
	slices.SortFunc(units, func(a, b unit.Affected) int {
		return cmp.Or(cmp.Compare(a.Layer, b.Layer), cmp.Compare(a.ID, b.ID))
	})
	return units
}

func (c *comparison) collectUpstreamSpecs() map[unit.ID]unit.Spec {
	var retainedUnits, formerUnits []unit.ID
	for id, affected := range c.units {
		if affected.Change == unit.Removed || affected.BaseSpec != nil {
			formerUnits = append(formerUnits, id)
		}
		if affected.Change != unit.Removed {
			retainedUnits = append(retainedUnits, id)
		}
	}
	specs := map[unit.ID]unit.Spec{}
	for _, side := range []struct {
		inventory  *Inventory
		startUnits []unit.ID
	}{{c.base, formerUnits}, {c.head, retainedUnits}} {
		for id := range side.inventory.graph.FindReachable(side.startUnits...) {
			if c.units[id] == nil {
				specs[id] = side.inventory.byID[id].buildSpec()
			}
		}
	}
	return specs
}
