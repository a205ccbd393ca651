package rollout

import (
	"math"
	"slices"
	"time"

	"terrace/internal/unit"
)

// maxPlanAge is the age after which a unit is planned again before it is applied.
const maxPlanAge = 24 * time.Hour

// Limits prevents one pull request from occupying every worker.
type Limits struct {
	MaxRuns int
	// MaxApplies is 0 if applies have no separate limit.
	MaxApplies int
}

// Schedule lists the runs to start and to cancel now.
type Schedule struct {
	Start []RunRequest
	// Cancel lists the units whose runs are obsolete.
	Cancel []unit.ID
	// ApplyRequestDone is true if the apply request cannot progress further.
	ApplyRequestDone bool
}

// ScheduleRuns returns the runs to start and to cancel within limits. isAllowed reports whether a unit meets the apply
// requirements. It may be nil if there is no apply request.
func (e *Evaluation) ScheduleRuns(limits Limits, isAllowed func(unit.ID) bool) Schedule {
	var applies, plans []RunRequest
	currentStage := e.FindCurrentStage()
	for _, s := range e.Units {
		if s.run != nil || e.rollout.Paused {
			continue
		}
		isSelected := e.IsSelectedForApply(s) && s.predecessorsDone && s.Stage <= currentStage && !e.hasFailedInRequest(s)
		switch {
		case s.needsPlan:
			plans = append(plans, e.newPlanRequest(s, s.isReplan, isSelected))
		case !isSelected:
		case e.shouldRetryReplan(s):
			plans = append(plans, e.newPlanRequest(s, true, true))
		case !s.HasChanges() || !e.isCoveredByRequest(s) || !isAllowed(s.ID):
		case e.mustReplan(s):
			plans = append(plans, e.newPlanRequest(s, true, true))
		case e.canApplySavedPlan(s):
			applies = append(applies, RunRequest{
				Kind: ApplyRun, Unit: s.ID, ApplyRequestID: e.rollout.ApplyRequest.ID, PlanID: s.Plan.ID, Options: s.Record.Options,
			})
		}
	}
	schedule := Schedule{
		Cancel:           e.listObsoleteRuns(),
		ApplyRequestDone: e.rollout.ApplyRequest != nil && len(e.rollout.Runs)+len(applies)+len(plans) == 0,
	}
	if limits.MaxApplies > 0 {
		// A plan created for the apply request may expire, so it waits for a free slot as an apply does.
		freeSlots := max(0, limits.MaxApplies-e.countApplyRequestRuns())
		applies = applies[:min(len(applies), freeSlots)]
		freeSlots -= len(applies)
		plans = slices.DeleteFunc(plans, func(request RunRequest) bool {
			if request.ApplyRequestID != 0 {
				freeSlots--
			}
			return request.ApplyRequestID != 0 && freeSlots < 0
		})
	}
	schedule.Start = slices.Concat(applies, plans)
	schedule.Start = schedule.Start[:min(len(schedule.Start), max(0, limits.MaxRuns-len(e.rollout.Runs)))]
	for i := range schedule.Start {
		e.addUpstreamPlans(&schedule.Start[i])
	}
	return schedule
}

// IsSelectedForApply reports whether the current apply request includes s.
func (e *Evaluation) IsSelectedForApply(s *UnitStatus) bool {
	applyRequest := e.rollout.ApplyRequest
	switch {
	case applyRequest == nil, s.Stage > applyRequest.LastStage, s.Change == unit.Removed && !applyRequest.DestroyRemoved:
		return false
	case s.IsBlockedByUnsavedState():
		return false
	case len(applyRequest.SelectedUnits) > 0:
		return slices.Contains(applyRequest.SelectedUnits, s.ID)
	default:
		return true
	}
}

// isCoveredByRequest reports whether the changes of s were published before the apply request was made.
func (e *Evaluation) isCoveredByRequest(s *UnitStatus) bool {
	return s.Record.Changeset.IsCoveredBy(e.rollout.ApplyRequest.CoveredRevision)
}

// CanStartApply reports whether the queued apply request is still valid.
func (e *Evaluation) CanStartApply(request RunRequest) bool {
	s := e.statusByID[request.Unit]
	if s == nil || e.rollout.ApplyRequest == nil || e.rollout.ApplyRequest.ID != request.ApplyRequestID ||
		!s.predecessorsDone || s.Record.Plan.ID != request.PlanID {
		return false
	}
	withoutRun := *s
	withoutRun.run, withoutRun.Plan = nil, nil
	e.evaluateUnit(&withoutRun)
	return withoutRun.HasChanges() && !withoutRun.needsPlan && e.canApplySavedPlan(&withoutRun) &&
		e.isCoveredByRequest(&withoutRun) && s.Stage <= e.FindCurrentStage()
}

// canApplySavedPlan reports whether the saved plan of s can be applied as it is.
func (e *Evaluation) canApplySavedPlan(s *UnitStatus) bool {
	token := e.rollout.Locks[s.ID]
	return s.Plan.Status == PlanCreated && !s.Plan.IsPreview() && token != 0 && token == s.Plan.Inputs.Lock
}

// hasFailedInRequest reports whether the current apply request has already failed on s.
func (e *Evaluation) hasFailedInRequest(s *UnitStatus) bool {
	plan := s.Plan
	if plan == nil || plan.AttemptedBy != e.rollout.ApplyRequest.ID {
		return false
	}
	return plan.Status != PlanStale || plan.CreatedFor == e.rollout.ApplyRequest.ID
}

func (e *Evaluation) shouldRetryReplan(s *UnitStatus) bool {
	return s.ReplanFailed() && s.Plan.CreatedFor != e.rollout.ApplyRequest.ID
}

// ReplanFailed reports whether planning the unit again before an apply failed.
func (s *UnitStatus) ReplanFailed() bool {
	return (s.State == Failed || s.State == Blocked) && s.Plan != nil && s.Plan.IsReplan
}

func (e *Evaluation) mustReplan(s *UnitStatus) bool {
	plan := s.Plan
	if plan.CreatedFor == e.rollout.ApplyRequest.ID {
		return false
	}
	return plan.Status != PlanCreated || plan.ProviderUsesDataSource || e.rollout.Now.Sub(plan.CreatedAt) > maxPlanAge
}

// FindCurrentStage returns the first stage with remaining work. Units to destroy go through the stages again, after all
// others.
func (e *Evaluation) FindCurrentStage() int {
	for _, isDestroy := range []bool{false, true} {
		stage := math.MaxInt
		for _, s := range e.Units {
			if !s.isDone && s.IsDestroy() == isDestroy {
				stage = min(stage, s.Stage)
			}
		}
		if stage < math.MaxInt {
			return stage
		}
	}
	return math.MaxInt
}

func (e *Evaluation) countApplyRequestRuns() (count int) {
	for _, run := range e.rollout.Runs {
		if run.Request.ApplyRequestID != 0 {
			count++
		}
	}
	return count
}

func (e *Evaluation) newPlanRequest(s *UnitStatus, isReplan, isSelected bool) RunRequest {
	request := RunRequest{
		Kind: PlanRun, Unit: s.ID, Options: s.Record.Options, IsReplan: isReplan,
		Inputs: PlanInputs{
			Fingerprint: s.Fingerprint, PlanGeneration: s.Record.PlanGeneration, Lock: e.rollout.Locks[s.ID],
			PredecessorsDone: s.predecessorsDone, BootstrapCount: e.rollout.BootstrapCount,
		},
	}
	if isSelected {
		request.ApplyRequestID = e.rollout.ApplyRequest.ID
	}
	return request
}

// addUpstreamPlans records in request the upstream plans that provide its inputs. Terragrunt may request the outputs of
// any transitive upstream, so all are included.
func (e *Evaluation) addUpstreamPlans(request *RunRequest) {
	s := e.statusByID[request.Unit]
	if request.Kind != PlanRun || !e.usesPlannedOutputs(s) {
		return
	}
	request.UpstreamPlans, request.Inputs.BasePlanIDs = map[unit.ID]RunID{}, map[unit.ID]RunID{}
	for _, upstream := range s.ListAllPredecessors() {
		if upstream.HasChanges() {
			request.UpstreamPlans[upstream.ID] = upstream.Plan.ID
		}
	}
	for _, dependency := range s.Dependencies {
		if basePlanID := e.getBasePlanID(dependency.ID); basePlanID != 0 {
			request.Inputs.BasePlanIDs[dependency.ID] = basePlanID
		}
		if _, hasChanges := request.UpstreamPlans[dependency.ID]; hasChanges && dependency.OrderingOnly {
			request.Inputs.UnappliedUpstreams = append(request.Inputs.UnappliedUpstreams, dependency.ID)
		}
	}
}

// ListAllPredecessors returns the transitive predecessors of the unit.
func (s *UnitStatus) ListAllPredecessors() []*UnitStatus {
	visited := map[*UnitStatus]bool{s: true}
	queue := []*UnitStatus{s}
	for i := 0; i < len(queue); i++ {
		for _, other := range queue[i].predecessors {
			if !visited[other] {
				visited[other] = true
				queue = append(queue, other)
			}
		}
	}
	return queue[1:]
}

// listObsoleteRuns returns the units whose runs to cancel. It never includes a started apply.
func (e *Evaluation) listObsoleteRuns() []unit.ID {
	var unitIDs []unit.ID
	for unitID, run := range e.rollout.Runs {
		s := e.statusByID[unitID]
		switch {
		case run.Cancelled || run.ApplyStarted:
			continue
		case s == nil || e.rollout.Paused:
		case run.Request.Kind == ApplyRun:
			if e.rollout.ApplyRequest != nil && e.rollout.ApplyRequest.ID == run.Request.ApplyRequestID {
				continue
			}
		case e.hasSameInputs(s, run.Request.Inputs) && s.State != Skipped:
			continue
		}
		unitIDs = append(unitIDs, unitID)
	}
	slices.Sort(unitIDs)
	return unitIDs
}
