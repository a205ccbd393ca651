package unit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/unit"
)

func newRandomGraph(seed uint64) unit.Graph {
	const size = 8
	random, graph := rand.New(rand.NewPCG(seed, 0)), unit.Graph{}
	for from := range size {
		var upstreams []unit.ID
		for range random.IntN(3) {
			upstreams = append(upstreams, unit.ID(fmt.Sprint(random.IntN(size))))
		}
		graph[unit.ID(fmt.Sprint(from))] = upstreams
	}
	return graph
}

func isReachable(graph unit.Graph, from, to unit.ID) bool {
	_, ok := graph.FindReachable(from)[to]
	return ok
}

func TestFindCycles_MatchesMutualReachability(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		graph := newRandomGraph(seed)
		cycles := graph.FindCycles()
		for a := range graph {
			for b := range graph {
				aCycleID, aInCycle := cycles[a]
				bCycleID, bInCycle := cycles[b]
				require.Equal(t, isReachable(graph, a, b) && isReachable(graph, b, a), aInCycle && bInCycle && aCycleID == bCycleID, "%s and %s in %v", a, b, graph)
			}
		}
		require.Empty(t, graph.Restrict(func(p unit.ID) bool { return p < "5" }).FindCycles())
	}
}

func TestRestrict_KeepsTransitiveOrder(t *testing.T) {
	t.Parallel()
	graph := unit.Graph{"net": nil, "idle": {"net"}, "db": {"idle"}, "app": {"db", "idle", "dns"}, "dns": nil}
	subgraph := graph.Restrict(func(p unit.ID) bool { return slices.Contains([]unit.ID{"net", "db", "app"}, p) })
	assert.Equal(t, unit.Graph{"net": nil, "db": {"net"}, "app": {"db", "net"}}, subgraph)
	assert.Equal(t, map[unit.ID]int{"net": 0, "db": 1, "app": 2}, subgraph.ComputeLayers())
}
