package planner

import (
	"fmt"
	"slices"

	"terrace/internal/unit"
	"terrace/planner/internal/module"
)

// stateIndex finds the units that may use a state.
type stateIndex map[unit.StateLocation][]*node

// indexStates indexes the units by the location and the key of their state. It omits units that their stack disables,
// which may be alternatives to each other.
func (inv *Inventory) indexStates() stateIndex {
	index := stateIndex{}
	for _, n := range inv.nodes {
		if n.role > roleExcluded || n.isDisabled {
			continue
		}
		for _, hash := range sortUnique([]unit.StateLocation{n.State.Location, n.State.Key}) {
			if hash != "" {
				index[hash] = append(index[hash], n)
			}
		}
	}
	return index
}

// findUnits returns the units other than self whose state may be state. A unit may be listed twice.
func (index stateIndex) findUnits(state module.StateRef, self *node) []*node {
	return slices.DeleteFunc(slices.Concat(index[state.Location], index[state.Key]), func(n *node) bool {
		return n == self || !n.State.MayEqual(state)
	})
}

// reportSharedStates adds a problem to each unit that has the state of another.
func (inv *Inventory) reportSharedStates() {
	for _, n := range inv.nodes {
		owners := inv.states[n.State.Location]
		index := slices.IndexFunc(owners, func(other *node) bool { return other != n && other.State.Location == n.State.Location })
		if index >= 0 && n.role == rolePlanned {
			cause := fmt.Sprintf("%s and %s use the same state, so applying one would destroy the resources of the other: "+
				"give each its own state in the backend settings", min(n.id, owners[index].id), max(n.id, owners[index].id))
			n.problems = append(n.problems, unit.Problem{Cause: cause})
		}
	}
}

// addRemoteStateEdges orders each unit after those whose state it reads with terraform_remote_state, unless that would
// create a cycle.
func (inv *Inventory) addRemoteStateEdges() {
	for _, n := range inv.nodes {
		if !n.role.isUnit() {
			continue
		}
		for _, state := range n.RemoteStates {
			for _, upstream := range inv.states.findUnits(state, n) {
				_, createsCycle := inv.graph.FindReachable(upstream.id)[n.id]
				hasEdge := slices.ContainsFunc(n.dependencies, func(d unit.Dependency) bool { return d.ID == upstream.id && d.OrderingOnly })
				if !createsCycle && !hasEdge {
					inv.addDependency(n, unit.Dependency{ID: upstream.id, OrderingOnly: true})
				}
			}
		}
	}
}

// findPossibleStateOwners adds the units that may have the state that the change assigns to another unit. Their runs
// report the actual locations.
func (c *comparison) findPossibleStateOwners() {
	for _, n := range c.head.nodes {
		baseNode := c.base.findUnit(n.id)
		if n.role != rolePlanned || baseNode != nil && baseNode.role == rolePlanned && baseNode.State == n.State {
			continue
		}
		for _, other := range c.head.states.findUnits(n.State, n) {
			if other.role == rolePlanned && c.units[other.id] == nil {
				c.addUnit(c.head, other, unit.Direct, fmt.Sprintf("%s has the same state key as %s", other.id, n.id))
			}
		}
	}
}
