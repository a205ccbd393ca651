package worker

import (
	"sync"
	"time"

	"terrace/internal/execution"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/unit"
)

// busyPathDelay is the minimum time before a run whose path is busy is tried again.
const busyPathDelay = 500 * time.Millisecond

// pathKey identifies the path at which every pull request checks out a unit.
type pathKey struct {
	repository string
	unit       unit.ID
}

type pathHolder struct {
	kind    rollout.RunKind
	preempt func()
}

// pathReservations gives each unit's path on this replica to one run at a time. The zero value is ready for use, and
// safe for concurrent use.
type pathReservations struct {
	mutex   sync.Mutex
	holders map[pathKey]pathHolder
}

// tryReserve reserves the path of run's unit without waiting. release may be called more than once.
//
// Applies take precedence: a plan is refused while an apply of its unit is queued, and an apply that a plan blocks calls
// that plan's preempt function. isLocked reports whether a process outlived a killed server and still uses the path.
func (p *pathReservations) tryReserve(run store.QueuedRun, isLocked func(repository string, unitID unit.ID) bool, preempt func(),
) (release func(), isReserved bool) {
	if run.Kind == rollout.PlanRun && run.IsApplyQueued {
		return nil, false
	}
	key := pathKey{execution.FormatRepositoryID(run.Forge, run.ForgeID), run.Unit}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	holder, isHeld := p.holders[key]
	if isHeld && run.Kind == rollout.ApplyRun && holder.kind == rollout.PlanRun {
		holder.preempt()
	}
	if isHeld || isLocked(key.repository, key.unit) {
		return nil, false
	}
	if p.holders == nil {
		p.holders = map[pathKey]pathHolder{}
	}
	p.holders[key] = pathHolder{run.Kind, preempt}
	return sync.OnceFunc(func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		delete(p.holders, key)
	}), true
}
