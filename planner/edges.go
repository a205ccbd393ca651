package planner

import (
	"fmt"
	"slices"
	"strings"

	"terrace/internal/config/repoconfig"
	"terrace/internal/unit"
	"terrace/planner/internal/terragrunt"
	"terrace/planner/internal/treefs"
)

// buildGraph resolves edges and reports cycles. It uses the reads and edges of the terrace.yaml of both trees, so that
// a change cannot hide itself by deleting one.
func (inv *Inventory) buildGraph(ownConfig, otherConfig repoconfig.File, extraEdges unit.Graph) {
	inv.graph = make(unit.Graph, len(inv.nodes))
	var uncertainNodes []*node
	for _, n := range inv.nodes {
		if !n.role.isUnit() {
			continue
		}
		inv.graph[n.id] = nil
		for _, edge := range n.Edges {
			if !edge.IsUncertain || edge.Disabled {
				inv.addDeclaredEdge(n, edge)
			} else if len(uncertainNodes) == 0 || uncertainNodes[len(uncertainNodes)-1] != n {
				uncertainNodes = append(uncertainNodes, n)
			}
		}
		inv.applyRepoSettings(n, ownConfig.GetSettings(n.dir), otherConfig.GetSettings(n.dir))
		for _, upstream := range extraEdges[n.id] {
			if inv.findUnit(upstream) != nil && !n.usesAllOutputs(upstream) {
				inv.addDependency(n, unit.Dependency{ID: upstream, UsesAll: true, MocksUnresolved: true, Observed: true})
			}
		}
	}
	inv.addUncertainEdges(uncertainNodes)
	inv.addRemoteStateEdges()
	inv.reportCycles()
}

func (n *node) usesAllOutputs(upstream unit.ID) bool {
	return slices.ContainsFunc(n.dependencies, func(d unit.Dependency) bool {
		return d.ID == upstream && d.RequestsOutputs() && d.UsesAll
	})
}

func (inv *Inventory) addDependency(n *node, dependency unit.Dependency) {
	n.dependencies = append(n.dependencies, inv.inheritMocks(n, dependency))
	if !dependency.Disabled && !slices.Contains(inv.graph[n.id], dependency.ID) {
		inv.graph[n.id] = append(inv.graph[n.id], dependency.ID)
	}
}

func (inv *Inventory) addDeclaredEdge(n *node, edge terragrunt.Edge) {
	if inv.findUnit(edge.ID) != nil {
		inv.addDependency(n, edge.Dependency)
		return
	}
	name := string(edge.ID)
	if edge.FromEnv {
		name, edge.ID = "a path from an environment variable", ""
	}
	problem := unit.Problem{File: edge.File, Line: edge.Line}
	switch members := inv.listStackMembers(edge); {
	case edge.Disabled:
		inv.addDependency(n, edge.Dependency)
	case len(members) > 0:
		for _, member := range members {
			// Without mock_outputs on the edge, the mocks that a member declares are all that it has.
			resolved := len(edge.Mocks) == 0 && !edge.MocksUnresolved && !inv.findUnit(member).Spec.DeclaredMocks.IsZero()
			inv.addDependency(n, unit.Dependency{
				Name: edge.Name, ID: member, OrderingOnly: edge.OrderingOnly, UsesAll: !edge.OrderingOnly,
				MocksUnresolved: !edge.OrderingOnly && !resolved,
				MockMerge:       edge.MockMerge, MockMergeDisabled: edge.MockMergeDisabled, UnknownSyntax: edge.UnknownSyntax,
			})
		}
	case edge.ID != "" && inv.view.Stat(edge.GetTargetDir()).Status == treefs.Submodule:
		problem.Cause = fmt.Sprintf("the dependency %s is in a submodule, whose units Terrace does not plan", name)
		n.warnings = append(n.warnings, problem)
	case edge.OrderingOnly && inv.byID[edge.ID] != nil:
		// Terragrunt accepts an ordering-only dependency on a directory that has nothing to run.
	default:
		problem.Cause = fmt.Sprintf("%s depends on %s, which is not a unit", n.id, name)
		n.problems = append(n.problems, problem)
	}
}

// listStackMembers returns the units of the stack that edge refers to.
func (inv *Inventory) listStackMembers(edge terragrunt.Edge) []unit.ID {
	var members []unit.ID
	for _, n := range inv.stacks.units {
		for stack := n.origin; stack != nil; stack = stack.parent {
			if stack.dir == edge.GetTargetDir() && n.role.isUnit() {
				members = append(members, n.id)
			}
		}
	}
	return members
}

func (inv *Inventory) applyRepoSettings(n *node, ownConfig, otherConfig repoconfig.Settings) {
	for _, pattern := range sortUnique(slices.Concat(ownConfig.Reads, otherConfig.Reads)) {
		// A pattern that matches a directory also matches its contents.
		n.configuredReads = append(n.configuredReads,
			treefs.TracedRead{Read: treefs.NewGlobRead(pattern), Chain: repoconfig.FileName},
			treefs.TracedRead{Read: treefs.NewGlobRead(pattern + "/**"), Chain: repoconfig.FileName})
	}
	for _, upstream := range sortUnique(slices.Concat(ownConfig.DependsOn, otherConfig.DependsOn)) {
		if inv.findUnit(upstream.DefaultID()) != nil {
			inv.addDependency(n, unit.Dependency{ID: upstream.DefaultID(), OrderingOnly: true})
		} else if slices.Contains(ownConfig.DependsOn, upstream) {
			cause := fmt.Sprintf("%s depends on %s, which is not a unit", n.id, upstream)
			n.problems = append(n.problems, unit.Problem{File: repoconfig.FileName, Cause: cause})
		}
	}
}

// addUncertainEdges adds each edge that may be active, unless it would create a cycle.
func (inv *Inventory) addUncertainEdges(uncertainNodes []*node) {
	if len(uncertainNodes) == 0 {
		return
	}
	dependents := inv.graph.Reverse()
	for _, n := range uncertainNodes {
		downstream := dependents.FindReachable(n.id)
		for _, edge := range n.Edges {
			if !edge.IsUncertain || edge.Disabled {
				continue
			}
			for _, upstream := range inv.listCandidates(edge) {
				if _, createsCycle := downstream[upstream]; !createsCycle && upstream != n.id {
					dependency := edge.Dependency
					dependency.ID, dependency.Speculative = upstream, edge.Pattern != ""
					inv.addDependency(n, dependency)
					dependents[upstream] = append(dependents[upstream], n.id)
				}
			}
			if edge.Pattern != "" {
				cause := "the dependency's path is not known before a run, so the unit depends on every unit that it may match"
				n.warnings = append(n.warnings, unit.Problem{File: edge.File, Line: edge.Line, Cause: cause})
			}
		}
	}
}

func (inv *Inventory) listCandidates(edge terragrunt.Edge) []unit.ID {
	if edge.Pattern == "" {
		if inv.findUnit(edge.ID) == nil {
			return nil
		}
		return []unit.ID{edge.ID}
	}
	pattern := treefs.Join(edge.GetTargetDir(), edge.Pattern)
	return inv.filterIDs(func(n *node) bool {
		return n.role <= roleExcluded && !n.isPlainRoot &&
			(treefs.MatchesPattern(pattern, string(n.dir)) || treefs.MatchesPattern(pattern, "/"+string(n.dir)))
	})
}

func (inv *Inventory) reportCycles() {
	cycles := inv.graph.FindCycles()
	for member, cycleID := range cycles {
		n := inv.byID[member]
		cycle := inv.traceCycle(member, func(candidate unit.ID) bool {
			memberCycleID, ok := cycles[candidate]
			return ok && memberCycleID == cycleID
		})
		problem := unit.Problem{File: repoconfig.FileName, Cause: "the dependencies form a cycle: " + strings.Join(cycle, treefs.ChainSeparator)}
		if index := slices.IndexFunc(n.Edges, func(edge terragrunt.Edge) bool { return string(edge.ID) == cycle[1] }); index >= 0 {
			problem.File, problem.Line = n.Edges[index].File, n.Edges[index].Line
		} else if !slices.ContainsFunc(n.dependencies, func(d unit.Dependency) bool { return d.OrderingOnly && string(d.ID) == cycle[1] }) {
			problem.File = ""
		}
		n.problems = append(n.problems, problem)
	}
}

// traceCycle follows a cycle from start until a unit repeats or the path reaches maxLength.
func (inv *Inventory) traceCycle(start unit.ID, inCycle func(unit.ID) bool) []string {
	const maxLength = 12
	cycle := []string{string(start)}
	for current := start; len(cycle) < maxLength; {
		upstreams := inv.graph[current]
		if current = upstreams[slices.IndexFunc(upstreams, inCycle)]; slices.Contains(upstreams, start) {
			current = start
		}
		if cycle = append(cycle, string(current)); slices.Index(cycle, string(current)) < len(cycle)-1 {
			return cycle
		}
	}
	return append(cycle, "…")
}
