package simulator

import (
	"context"
	"slices"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// backend implements [pullrequest.Backend] in memory.
type backend struct{ *Simulator }

func (s *Simulator) newScheduler() pullrequest.Scheduler {
	return pullrequest.Scheduler{State: s.State, Backend: backend{s}, MaxRuns: maxConcurrentRuns}
}

func (s backend) StartRuns(_ context.Context, requests []rollout.RunRequest) error {
	for _, request := range requests {
		s.State.Runs[request.Unit] = rollout.Run{ID: rollout.RunID(s.nextSerial()), Request: request}
	}
	return nil
}

func (s backend) CancelRun(_ context.Context, unitID unit.ID) error {
	run := s.State.Runs[unitID]
	run.Cancelled = true
	s.State.Runs[unitID] = run
	if !run.Running {
		delete(s.State.Runs, unitID)
	}
	return nil
}

// ReconcileLocks grants all requested locks, or else keeps only those of the units that the pull request has started to
// apply.
func (s backend) ReconcileLocks(_ context.Context, claim rollout.LockClaim) error {
	locks := pullrequest.LockStatus{Held: rollout.Locks{}, Holders: map[unit.ID]int{}}
	for _, unitID := range claim.Units {
		if holder := s.findOtherHolder(unitID); holder != 0 {
			locks.Holders[unitID], locks.Waiting, locks.QueuePosition = holder, true, 1
		}
	}
	for _, unitID := range claim.Units {
		token := s.State.Workflow.Locks.Held[unitID]
		isRetained := slices.Contains(claim.Pinned, unitID) || slices.Contains(claim.Applying, unitID)
		switch {
		case token == 0 && !locks.Waiting:
			locks.Held[unitID] = rollout.LockToken(s.nextSerial())
		case token != 0 && locks.Holders[unitID] == 0 && (isRetained || !locks.Waiting):
			locks.Held[unitID] = token
		}
	}
	s.State.Workflow.Locks = locks
	return nil
}
