package simulator

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terrace/internal/outputs"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

// placeholderMarker occurs in every value that is known only after apply.
const placeholderMarker = "?"

// Plan is a simulated plan.
type Plan struct {
	rollout.Plan

	PriorState  DeployedState
	Code        string
	InputValues []string
}

// HasPlaceholder reports whether an input of the plan is a placeholder.
func (p *Plan) HasPlaceholder() bool {
	return strings.Contains(strings.Join(p.InputValues, ""), placeholderMarker)
}

// Covers reports whether p shows all the changes of laterPlan.
func (p *Plan) Covers(laterPlan *Plan) bool {
	if p == nil {
		return false
	}
	return laterPlan.Empty || (!p.Empty && p.Code == laterPlan.Code && p.PriorState.String() == laterPlan.PriorState.String() &&
		slices.EqualFunc(p.InputValues, laterPlan.InputValues, func(reviewed, current string) bool {
			return reviewed == current || strings.Contains(reviewed, placeholderMarker)
		}))
}

func (d DeployedState) String() string { return fmt.Sprint(d.Code, " ", d.Inputs, " ", d.DriftCount) }

// IsConverged reports whether u is deployed with its code and its upstreams' actual outputs, ignoring drift.
func (s *Simulator) IsConverged(u *Unit) bool {
	plan := s.buildPlan(u, nil)
	return u.Actual.Code == plan.Code && u.Actual.Inputs == strings.Join(plan.InputValues, ",")
}

func (s *Simulator) buildPlan(u *Unit, upstreamPlans map[unit.ID]rollout.RunID) *Plan {
	plan := &Plan{PriorState: *u.Actual, Code: u.formatCode()}
	plan.Status, plan.Head, plan.PlannedOutputs = rollout.PlanCreated, s.State.Snapshot.PullRequest.Head, tfplan.OutputHashes{}
	if u.CodeVersion != Removed {
		s.resolveInputs(plan, u, upstreamPlans)
		plan.PlannedOutputs["value"] = tfplan.ValueHash(fmt.Sprintf("%d%s", u.getVersion()/2, plan.InputValues))
		plan.PlannedOutputs["id"] = u.Actual.Outputs["id"]
		if u.Actual.Code == "" || (u.Actual.Code >= "3") != (plan.Code >= "3") {
			plan.PlannedOutputs["id"] = tfplan.ValueHash(placeholderMarker + u.ID)
		}
	}
	for _, output := range []string{"id", "value"} {
		if plan.PlannedOutputs[output] != u.Actual.Outputs[output] {
			plan.ChangedOutputs = append(plan.ChangedOutputs, output)
		}
	}
	newState := DeployedState{Code: plan.Code, Inputs: strings.Join(plan.InputValues, ",")}
	plan.Empty, plan.Digest = newState.String() == u.Actual.String(), "empty"
	if !plan.Empty {
		plan.Digest, plan.Counts = tfplan.Digest(fmt.Sprint(u.Actual, " to ", newState)), tfplan.Counts{Change: 1}
	}
	return plan
}

func (s *Simulator) resolveInputs(plan *Plan, u *Unit, upstreamPlans map[unit.ID]rollout.RunID) {
	plan.OutputsRecord.Upstreams = map[unit.ID]outputs.UpstreamRecord{}
	for _, dependency := range u.Dependencies {
		if dependency.OrderingOnly {
			continue
		}
		upstreamRecord := outputs.UpstreamRecord{Hashes: s.GetUnit(dependency.ID).Actual.Outputs}
		if id, hasPlan := upstreamPlans[dependency.ID]; hasPlan {
			upstreamRecord = outputs.UpstreamRecord{Hashes: s.Plans[id].PlannedOutputs, PlannedChanges: s.Plans[id].ChangedOutputs}
		}
		plan.OutputsRecord.Upstreams[dependency.ID] = upstreamRecord
		if len(upstreamRecord.Hashes) == 0 {
			plan.OutputsRecord.Blockers = append(plan.OutputsRecord.Blockers, outputs.Blocker{Upstream: dependency.ID})
		}
		for _, output := range slices.Sorted(maps.Keys(dependency.Uses)) {
			value := string(upstreamRecord.Hashes[output])
			plan.InputValues = append(plan.InputValues, value)
			if strings.Contains(value, placeholderMarker) {
				plan.OutputsRecord.Pending = append(plan.OutputsRecord.Pending, string(dependency.ID)+"."+output)
			}
		}
	}
}

func (s *Simulator) deployPlan(u *Unit, plan *Plan) {
	*u.Actual = DeployedState{Code: plan.Code, Inputs: strings.Join(plan.InputValues, ","), Outputs: maps.Clone(plan.PlannedOutputs)}
	if strings.Contains(string(u.Actual.Outputs["id"]), placeholderMarker) {
		u.Actual.Outputs["id"] = tfplan.ValueHash(fmt.Sprint("id", s.State.Number, "-", s.nextSerial()))
	}
}

// RunResult is the simulated result of a run.
type RunResult int

// Run results.
const (
	RunSucceeded RunResult = iota
	// RunFailed changes nothing.
	RunFailed
	// RunInterrupted is also a failure, but an apply has already made all its changes.
	RunInterrupted
)

// ListActiveUnits returns the units with a queued or running run.
func (s *Simulator) ListActiveUnits() []unit.ID { return slices.Sorted(maps.Keys(s.State.Runs)) }

// AdvanceRun starts the run of the unit unitID if it is queued, and otherwise ends it with result.
func (s *Simulator) AdvanceRun(unitID unit.ID, result RunResult) {
	run := s.State.Runs[unitID]
	switch {
	case run.ApplyStarted:
		s.endApply(run, result)
	case run.Running:
		s.endPlan(run, result)
	case run.Request.Kind == rollout.ApplyRun:
		s.beginApply(run)
	default:
		s.beginPlan(run)
	}
}

// RunUntilIdle completes every run successfully and publishes the result. It returns false if the runs do not
// terminate.
func (s *Simulator) RunUntilIdle() bool {
	const maxStepsPerUnit = 100
	s.Reconcile()
	for range maxStepsPerUnit * len(s.Units) {
		if len(s.State.Runs) == 0 {
			s.PublishComment()
			return true
		}
		s.AdvanceRun(s.ListActiveUnits()[0], RunSucceeded)
	}
	return false
}

func (s *Simulator) beginPlan(run rollout.Run) {
	// The simulated run reads the newest code, whereas a real one reads that of the last reconcile.
	s.Reconcile()
	if s.State.Runs[run.Request.Unit].ID != run.ID {
		return
	}
	run.Running = true
	s.State.Runs[run.Request.Unit] = run
	plan := s.buildPlan(s.GetUnit(run.Request.Unit), run.Request.UpstreamPlans)
	if latestPlanID := s.State.Records[run.Request.Unit].Changeset.LatestPlanID; latestPlanID != 0 && (run.Request.IsReplan || len(s.State.ListStartedUnits()) > 0) {
		plan.WithinReviewed = s.Plans[latestPlanID].Covers(plan)
		plan.DiffersFromReviewed = !plan.WithinReviewed
	}
	plan.ID, plan.Inputs = run.ID, run.Request.Inputs
	s.Plans[run.ID] = plan
}

func (s *Simulator) endPlan(run rollout.Run, result RunResult) {
	s.UpdateState(func(state *pullrequest.State) {
		switch plan := s.Plans[run.ID].Plan; {
		case run.Cancelled, result == RunInterrupted:
			state.DiscardRun(run)
		case result == RunFailed:
			state.RecordPlan(run, rollout.Plan{Status: rollout.PlanFailed, Head: plan.Head, OutputsRecord: plan.OutputsRecord})
		default:
			state.RecordPlan(run, plan)
		}
	})
}

func (s *Simulator) beginApply(run rollout.Run) {
	unitID, plan := run.Request.Unit, s.Plans[run.Request.PlanID]
	for upstream, upstreamRecord := range plan.OutputsRecord.Upstreams {
		if !maps.Equal(upstreamRecord.Hashes, s.GetUnit(upstream).Actual.Outputs) {
			s.UpdateState(func(state *pullrequest.State) {
				state.RecordApplyResult(run, rollout.ApplyResult{Status: rollout.PlanStale})
			})
			return
		}
	}
	run.Running = true
	s.State.Runs[unitID] = run
	s.Reconcile()
	s.UpdateState(func(state *pullrequest.State) {
		if err := state.BeginApply(unitID); err != nil {
			state.DiscardRun(run)
			return
		}
		s.OnApplyStart(s.GetUnit(unitID), plan)
	})
}

func (s *Simulator) endApply(run rollout.Run, result RunResult) {
	u := s.GetUnit(run.Request.Unit)
	if result != RunFailed {
		s.deployPlan(u, s.Plans[run.Request.PlanID])
	}
	applyResult := map[RunResult]rollout.ApplyResult{
		RunSucceeded: {Status: rollout.PlanApplied, Outputs: u.Actual.Outputs}, RunFailed: {Status: rollout.PlanApplyFailed}, RunInterrupted: {Status: rollout.PlanInterrupted},
	}[result]
	s.UpdateState(func(state *pullrequest.State) { state.RecordApplyResult(run, applyResult) })
}
