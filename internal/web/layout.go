package web

import (
	"cmp"
	"math"
	"math/big"
	"path"
	"slices"

	"terrace/internal/rollout"
)

// Graph dimensions, in pixels.
const (
	boxWidth, boxHeight         = 232, 52
	boxPadding, boxHeaderHeight = 12, 32
	cellSize, cellPitch         = 13, 16
	columnGap, rowGap           = 56, 12
	captionHeight               = 28
	// maxBoxesPerColumn is the limit above which units are grouped more coarsely.
	maxBoxesPerColumn = 12
	// boxesPerRow applies when there is only one step.
	boxesPerRow = 4
)

// graph has a column for each step of an apply.
type graph struct {
	columns       [][]*box
	width, height int
}

// box is one unit, or several of one step that are drawn as cells.
type box struct {
	id int
	// units are indexes into the rollout's units.
	units []int
	// upstreams excludes transitive edges.
	upstreams   []*box
	cellsPerRow int
	x, y, w, h  int
}

// computeLayout lays out statuses, which must be in apply order. It uses one box per unit if they fit, or else one per
// directory and step, or else one per step.
func computeLayout(statuses []*rollout.UnitStatus) graph {
	steps := assignSteps(statuses)
	var g graph
	for _, groupKey := range []func(*rollout.UnitStatus) string{
		func(s *rollout.UnitStatus) string { return string(s.ID) },
		func(s *rollout.UnitStatus) string { return path.Dir(string(s.ID)) },
		func(*rollout.UnitStatus) string { return "" },
	} {
		g.columns = groupIntoBoxes(statuses, steps, groupKey)
		if len(g.columns) == 1 && len(g.columns[0]) <= maxBoxesPerColumn*boxesPerRow {
			g.positionRows()
			return g
		}
		if !slices.ContainsFunc(g.columns, func(column []*box) bool { return len(column) > maxBoxesPerColumn }) {
			break
		}
	}
	g.addEdges(statuses)
	g.positionColumns()
	return g
}

// assignSteps returns the step in which each unit is applied: after its upstreams, after earlier stages, and with
// destroys last.
func assignSteps(statuses []*rollout.UnitStatus) map[*rollout.UnitStatus]int {
	getPhase := func(s *rollout.UnitStatus) int {
		if s.IsDestroy() {
			return math.MaxInt
		}
		return s.Stage
	}
	steps := make(map[*rollout.UnitStatus]int, len(statuses))
	var phaseStart, stepCount int
	for i, status := range statuses {
		if i > 0 && getPhase(status) != getPhase(statuses[i-1]) {
			phaseStart = stepCount
		}
		step := phaseStart
		for _, upstream := range status.Predecessors() {
			// An upstream that is to be destroyed comes later, and blocks the unit until then.
			if upstreamStep, found := steps[upstream]; found {
				step = max(step, upstreamStep+1)
			}
		}
		steps[status], stepCount = step, max(stepCount, step+1)
	}
	return steps
}

func groupIntoBoxes(statuses []*rollout.UnitStatus, steps map[*rollout.UnitStatus]int, groupKey func(*rollout.UnitStatus) string) [][]*box {
	type key struct {
		step int
		name string
	}
	var columns [][]*box
	boxes := map[key]*box{}
	for i, status := range statuses {
		boxKey := key{steps[status], groupKey(status)}
		for len(columns) <= boxKey.step {
			columns = append(columns, nil)
		}
		if boxes[boxKey] == nil {
			boxes[boxKey] = &box{id: len(boxes)}
			columns[boxKey.step] = append(columns[boxKey.step], boxes[boxKey])
		}
		boxes[boxKey].units = append(boxes[boxKey].units, i)
	}
	return columns
}

func (g *graph) addEdges(statuses []*rollout.UnitStatus) {
	boxByUnit := make(map[*rollout.UnitStatus]*box, len(statuses))
	ancestors := map[*box]*big.Int{} // One bit for each upstream box.
	for _, b := range slices.Concat(g.columns...) {
		var directMask, transitiveMask big.Int
		for _, i := range b.units {
			boxByUnit[statuses[i]] = b
			for _, upstream := range statuses[i].Predecessors() {
				if from := boxByUnit[upstream]; ancestors[from] != nil && directMask.Bit(from.id) == 0 {
					directMask.SetBit(&directMask, from.id, 1)
					transitiveMask.Or(&transitiveMask, ancestors[from])
					b.upstreams = append(b.upstreams, from)
				}
			}
		}
		b.upstreams = slices.DeleteFunc(b.upstreams, func(from *box) bool { return transitiveMask.Bit(from.id) == 1 })
		ancestors[b] = directMask.Or(&directMask, &transitiveMask)
	}
}

// positionColumns aligns each box vertically with its upstreams, as closely as the boxes above it allow.
func (g *graph) positionColumns() {
	x := 1
	for _, column := range g.columns {
		slices.SortStableFunc(column, func(a, b *box) int { return cmp.Compare(a.computeUpstreamY(), b.computeUpstreamY()) })
		y, width := captionHeight, 0
		for _, b := range column {
			b.computeSize()
			b.x, b.y = x, max(y, b.computeUpstreamY())
			y, width = b.y+b.h+rowGap, max(width, b.w)
		}
		for _, b := range column {
			b.w = width
		}
		g.width, g.height = x+width+1, max(g.height, y-rowGap+1)
		x += width + columnGap
	}
}

// positionRows arranges the boxes of a single-step graph in rows.
func (g *graph) positionRows() {
	y := captionHeight
	for row := range slices.Chunk(g.columns[0], boxesPerRow) {
		x := 1
		for _, b := range row {
			b.computeSize()
			b.x, b.y = x, y
			g.width, g.height = max(g.width, x+b.w+1), max(g.height, y+b.h+1)
			x += b.w + rowGap
		}
		y = g.height - 1 + rowGap
	}
}

func (b *box) computeUpstreamY() int {
	var sum int
	for _, upstream := range b.upstreams {
		sum += upstream.y
	}
	return sum / max(len(b.upstreams), 1)
}

func (b *box) computeSize() {
	b.w, b.h = boxWidth, boxHeight
	if len(b.units) == 1 {
		return
	}
	const minCells, maxCells = (boxWidth - 2*boxPadding) / cellPitch, 64
	b.cellsPerRow = min(max(int(math.Sqrt(1.2*float64(len(b.units)))), minCells), maxCells)
	rowCount := (len(b.units) + b.cellsPerRow - 1) / b.cellsPerRow
	b.w = max(b.w, b.cellsPerRow*cellPitch+2*boxPadding)
	b.h = max(b.h, boxHeaderHeight+rowCount*cellPitch+boxPadding/2)
}
