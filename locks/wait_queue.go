package locks

import (
	"maps"
	"slices"

	"terrace/internal/unit"
)

// waitStatus describes what a pull request waits for. It is zero if the pull request is not waiting.
type waitStatus struct {
	waiting bool
	// heldCount is the number of locks that it holds while waiting.
	heldCount  int
	holders    map[unit.ID]int
	ahead      []int
	deadlocked []int
}

func (s waitStatus) isNext() bool { return s.waiting && len(s.holders)+len(s.ahead) == 0 }

func (s waitStatus) equal(other waitStatus) bool {
	return s.waiting == other.waiting && s.heldCount == other.heldCount && maps.Equal(s.holders, other.holders) &&
		slices.Equal(s.ahead, other.ahead) && slices.Equal(s.deadlocked, other.deadlocked)
}

func (s waitStatus) toStatus(c *claim) Status {
	if !s.waiting {
		return Status{Held: c.heldTokens, Complete: true}
	}
	return Status{Held: c.heldTokens, Holders: s.holders, Ahead: s.ahead, QueuePosition: len(s.ahead) + 1, Deadlocked: s.deadlocked}
}

// graph is an adjacency list over queue indexes.
type graph [][]int

func (g graph) addEdge(from, to int) {
	if n := len(g[from]); n == 0 || g[from][n-1] != to {
		g[from] = append(g[from], to)
	}
}

// findReachable marks the indexes that a path of at least one edge reaches, starting at the index from.
func (g graph) findReachable(from int) []bool {
	reached := make([]bool, len(g))
	for worklist := []int{from}; len(worklist) > 0; worklist = worklist[1:] {
		for _, to := range g[worklist[0]] {
			if !reached[to] {
				reached[to], worklist = true, append(worklist, to)
			}
		}
	}
	return reached
}

// waitGraph is the wait-for graph of a repository. It omits pull requests that are not waiting, since they cannot be on
// a cycle.
type waitGraph struct {
	queue    claimTable
	statuses []waitStatus
	// awaitedBy has an edge from a pull request to each one that waits for its locks or queues behind it.
	awaitedBy graph
	// blocks has only the edges that nothing but a merge, close or unlock removes.
	blocks graph
}

// computeWaitStatuses returns the status of each waiting pull request, by ID.
func (t claimTable) computeWaitStatuses() map[int64]waitStatus {
	queue := t.buildWaitQueue()
	w := waitGraph{queue, make([]waitStatus, len(queue)), make(graph, len(queue)), make(graph, len(queue))}
	w.findHolders(t.indexHolders())
	w.findAhead()
	w.findDeadlocks()

	statuses := make(map[int64]waitStatus, len(queue))
	for i, c := range queue {
		statuses[c.id] = w.statuses[i]
	}
	return statuses
}

func (w waitGraph) findHolders(holders map[unit.ID]*claim) {
	queueIndexes := make(map[*claim]int, len(w.queue))
	for i, c := range w.queue {
		queueIndexes[c] = i
	}
	for i, c := range w.queue {
		w.statuses[i] = waitStatus{waiting: true, heldCount: len(c.heldTokens), holders: map[unit.ID]int{}}
		for unitID := range c.requested {
			holder := holders[unitID]
			if holder == nil || holder == c || c.canPreempt(holder) && !holder.applying[unitID] {
				continue
			}
			w.statuses[i].holders[unitID] = holder.number
			if queueIndex, waiting := queueIndexes[holder]; waiting {
				w.awaitedBy.addEdge(queueIndex, i)
				if !c.canPreempt(holder) {
					w.blocks.addEdge(queueIndex, i)
				}
			}
		}
	}
}

// findAhead queues each pull request behind the earlier ones that wait for one of the same units, unless that would
// create a cycle.
func (w waitGraph) findAhead() {
	waitersByUnit := map[unit.ID][]int{}
	for i, c := range w.queue {
		conflicts := make([]bool, i)
		for unitID := range c.requested {
			if c.holdsLock(unitID) {
				continue
			}
			for _, earlierIndex := range waitersByUnit[unitID] {
				conflicts[earlierIndex] = true
			}
			waitersByUnit[unitID] = append(waitersByUnit[unitID], i)
		}
		isWaiter := w.awaitedBy.findReachable(i)
		for earlierIndex, hasConflict := range conflicts {
			if hasConflict && !isWaiter[earlierIndex] {
				w.statuses[i].ahead = append(w.statuses[i].ahead, w.queue[earlierIndex].number)
				w.awaitedBy.addEdge(earlierIndex, i)
			}
		}
	}
}

func (w waitGraph) findDeadlocks() {
	blocked := make([][]bool, len(w.queue))
	for i := range w.queue {
		blocked[i] = w.blocks.findReachable(i)
	}
	for i := range w.queue {
		for j, other := range w.queue {
			if i != j && blocked[i][j] && blocked[j][i] {
				w.statuses[i].deadlocked = append(w.statuses[i].deadlocked, other.number)
			}
		}
		slices.Sort(w.statuses[i].deadlocked)
	}
}
