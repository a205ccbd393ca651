package pullrequest

import (
	"context"

	"terrace/internal/notification"
	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// Backend executes the decisions of a [Scheduler], and records the results in the pull request's [State].
type Backend interface {
	// ReconcileLocks acquires and releases locks to match claim, and sets Workflow.Locks.
	ReconcileLocks(ctx context.Context, claim rollout.LockClaim) error
	// StartRuns enqueues a run for each request, and adds it to Runs.
	StartRuns(ctx context.Context, requests []rollout.RunRequest) error
	// CancelRun removes the unit's run from Runs if it is queued, and otherwise marks it as cancelled.
	CancelRun(ctx context.Context, unitID unit.ID) error
}

// Scheduler decides which locks a pull request holds and which runs it starts and cancels.
type Scheduler struct {
	State   *State
	Backend Backend
	// MaxRuns limits the number of queued and running runs.
	MaxRuns int
}

// Schedule reconciles the locks, cancels the obsolete runs and starts those that are due. It also finishes an apply
// request that cannot progress, and ends a closed pull request that has no runs. Call it after each change to State.
func (s Scheduler) Schedule(ctx context.Context) error {
	state := s.State
	if err := s.cancelRuns(ctx, state.Effects.UnitsToCancel); err != nil {
		return err
	}
	if !state.HasCurrentAnalysis() {
		// A pull request that was already closed when first seen needs no cleanup.
		state.Ended = state.Snapshot.PullRequest.State != "" && !state.IsOpen()
		return nil
	}
	state.syncUnsavedStates()
	for {
		if err := s.ReconcileLocks(ctx); err != nil {
			return err
		}
		if state.Workflow.Locks.Waiting && !state.IsEmergency() {
			state.abortApply(AbortedByLockWait, "")
		}
		evaluation := state.Evaluate()
		schedule := s.computeSchedule(evaluation)
		if schedule.ApplyRequestDone || (state.Workflow.ApplyRequest.isAborted() && !state.HasActiveRun(rollout.ApplyRun)) {
			s.finishApplyRequest(evaluation)
		}
		s.endIfClosed()
		if err := s.Backend.StartRuns(ctx, schedule.Start); err != nil {
			return err
		}
		if len(schedule.Cancel) == 0 {
			return nil
		}
		// Cancelling a queued run ends it immediately, which may allow another to start.
		if err := s.cancelRuns(ctx, schedule.Cancel); err != nil {
			return err
		}
	}
}

// ReconcileLocks acquires the locks that the pull request needs, and releases the others.
func (s Scheduler) ReconcileLocks(ctx context.Context) error {
	evaluation := s.State.Evaluate()
	s.State.Records.RecordReleasedLocks(evaluation)
	return s.Backend.ReconcileLocks(ctx, evaluation.GetLockClaim())
}

func (s Scheduler) computeSchedule(evaluation *rollout.Evaluation) rollout.Schedule {
	state := s.State
	isAllowed := func(unit.ID) bool { return false }
	if applyRequest := state.Workflow.ApplyRequest; applyRequest != nil && !state.Workflow.Locks.Waiting {
		isAllowed = state.evaluateRequirements(applyRequest.Request, filterWithChanges(evaluation.Units)).Allows
	}
	return evaluation.ScheduleRuns(rollout.Limits{MaxRuns: s.MaxRuns, MaxApplies: state.Analysis.Rules.MaxApplies}, isAllowed)
}

func (s Scheduler) cancelRuns(ctx context.Context, unitIDs []unit.ID) error {
	for _, unitID := range unitIDs {
		if _, isActive := s.State.Runs[unitID]; !isActive {
			continue
		}
		if err := s.Backend.CancelRun(ctx, unitID); err != nil {
			return err
		}
	}
	return nil
}

func (s Scheduler) endIfClosed() {
	state := s.State
	if state.IsOpen() || state.Ended || len(state.Runs) > 0 {
		return
	}
	state.Ended = true
	// A pull request that the forge cannot find accepts no comment.
	if state.Workflow.NotFoundSince.IsZero() {
		state.addNotice(Notice{Kind: NoticeEnded, Units: state.ListStartedUnits()})
	}
}

func (s Scheduler) finishApplyRequest(evaluation *rollout.Evaluation) {
	state, request := s.State, s.State.Workflow.ApplyRequest
	outcome := ApplyOutcome{
		AppliedUnits: request.AppliedUnits, Operations: request.Operations, Actor: request.Request.User.Login,
		EmergencyReason: request.EmergencyReason, AbortReason: Reason{Kind: request.AbortReason, Actor: request.AbortedBy},
	}
	failedUnits, remainingUnits := request.listUnappliedUnits(evaluation)
	if !request.isAborted() {
		state.Workflow.AppliedHead = state.Snapshot.PullRequest.Head
		if len(failedUnits) == 0 {
			outcome.AbortReason, failedUnits = s.explainRemainingUnits(evaluation, remainingUnits), remainingUnits
		}
	}
	state.Workflow.ApplyRequest = nil
	state.Effects.Outcomes = append(state.Effects.Outcomes, outcome)
	if len(request.AppliedUnits) > 0 {
		state.addEvent(notification.Applied, request, request.AppliedUnits, "")
	}
	if len(failedUnits) > 0 {
		state.addEvent(notification.Failed, request, listUnitIDs(failedUnits), "")
	}
}

// explainRemainingUnits returns why an apply request without failures left changes unapplied, or the zero value.
func (s Scheduler) explainRemainingUnits(evaluation *rollout.Evaluation, remainingUnits []*rollout.UnitStatus) Reason {
	state, request := s.State, s.State.Workflow.ApplyRequest
	if len(remainingUnits) == 0 {
		for _, status := range filterWithChanges(evaluation.Units) {
			stage := state.Analysis.Rules.FindStage(status.Dir())
			if len(request.SelectedUnits) == 0 && stage.Manual && stage.Order == request.LastStage+1 {
				return Reason{Kind: ManualStage, Stage: stage.Name}
			}
		}
		return Reason{}
	}
	if state.IsEmergency() && state.Workflow.Locks.Waiting {
		return Reason{Kind: LockApplying}
	}
	if reasons := state.listBlockers(request, remainingUnits); len(reasons) > 0 {
		return reasons[0]
	}
	if blockedCount, reason := countBlockedByPartialPlan(evaluation, remainingUnits); blockedCount > 0 {
		return reason
	}
	return Reason{}
}
