package unit

import (
	"maps"
	"slices"
)

// Graph maps each unit to those that it depends on.
type Graph map[ID][]ID

// Reverse returns the graph that maps each unit to its sorted dependents.
func (g Graph) Reverse() Graph {
	reversed := make(Graph, len(g))
	for _, from := range slices.Sorted(maps.Keys(g)) {
		for _, to := range g[from] {
			reversed[to] = append(reversed[to], from)
		}
	}
	return reversed
}

// FindReachable maps each unit that is reachable from starts by at least one edge to its predecessor on a shortest
// path.
func (g Graph) FindReachable(starts ...ID) map[ID]ID {
	predecessors := map[ID]ID{}
	for queue := slices.Clone(starts); len(queue) > 0; queue = queue[1:] {
		for _, next := range g[queue[0]] {
			if _, seen := predecessors[next]; !seen {
				predecessors[next] = queue[0]
				queue = append(queue, next)
			}
		}
	}
	return predecessors
}

// FindCycles maps each unit on a cycle to the ID of its strongly connected component.
func (g Graph) FindCycles() map[ID]int {
	// Tarjan's algorithm, using the stack index as a node's index.
	const finishedIndex = int(^uint(0) >> 1)
	cycles, stackIndexes := map[ID]int{}, make(map[ID]int, len(g))
	var stack []ID
	var visit func(node ID) int
	visit = func(node ID) int {
		if stackIndex, seen := stackIndexes[node]; seen {
			return stackIndex
		}
		stackIndex := len(stack)
		stackIndexes[node], stack = stackIndex, append(stack, node)
		lowLink := finishedIndex
		for _, next := range g[node] {
			lowLink = min(lowLink, visit(next))
		}
		if lowLink < stackIndex {
			return lowLink
		}
		cycleID := len(cycles)
		for _, member := range stack[stackIndex:] {
			if stackIndexes[member] = finishedIndex; lowLink == stackIndex {
				cycles[member] = cycleID
			}
		}
		stack = stack[:stackIndex]
		return finishedIndex
	}
	for _, start := range slices.Sorted(maps.Keys(g)) {
		visit(start)
	}
	return cycles
}

// Restrict returns the graph of the units that satisfy isMember, in which each depends on its nearest upstream members,
// including through non-members. Edges inside a cycle are omitted, so the result is acyclic.
func (g Graph) Restrict(isMember func(ID) bool) Graph {
	cycles := g.FindCycles()
	nearestMembers := map[ID][]ID{}
	var visit func(node ID) []ID
	visit = func(node ID) []ID {
		upstreams, seen := nearestMembers[node]
		if seen {
			return upstreams
		}
		cycleID, inCycle := cycles[node]
		for _, next := range g[node] {
			if nextCycleID, ok := cycles[next]; inCycle && ok && nextCycleID == cycleID {
				continue
			}
			if isMember(next) {
				upstreams = append(upstreams, next)
			} else {
				upstreams = append(upstreams, visit(next)...)
			}
		}
		slices.Sort(upstreams)
		nearestMembers[node] = slices.Compact(upstreams)
		return nearestMembers[node]
	}
	subgraph := Graph{}
	for node := range g {
		if isMember(node) {
			subgraph[node] = visit(node)
		}
	}
	return subgraph
}

// ComputeLayers maps each unit to 0, or to one more than the highest layer of its dependencies. g must be acyclic.
func (g Graph) ComputeLayers() map[ID]int {
	layers := make(map[ID]int, len(g))
	var visit func(node ID) int
	visit = func(node ID) int {
		layer, seen := layers[node]
		if !seen {
			for _, next := range g[node] {
				layer = max(layer, visit(next)+1)
			}
			layers[node] = layer
		}
		return layer
	}
	for node := range g {
		visit(node)
	}
	return layers
}
