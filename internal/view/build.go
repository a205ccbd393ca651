package view

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

// builder builds the view of one pull request.
type builder struct {
	state      *pullrequest.State
	runOutputs pullrequest.RunOutputs
}

// Build returns the view of state for users. A unit that is missing from runOutputs shows only its counts.
func Build(state *pullrequest.State, runOutputs pullrequest.RunOutputs) Rollout {
	return builder{state, runOutputs}.buildRollout(CompareNatural)
}

// BuildForJSON is like [Build], but leaves the units of a layer in byte order.
func BuildForJSON(state *pullrequest.State, runOutputs pullrequest.RunOutputs) Rollout {
	return builder{state, runOutputs}.buildRollout(nil)
}

func (b builder) buildRollout(compare func(a, b unit.ID) int) Rollout {
	state, pr := b.state, b.state.Snapshot.PullRequest
	r := Rollout{
		CommandPrefix: state.Server.CommandPrefix, ReferencePrefix: state.Repo.Forge.ReferencePrefix(), Mode: state.Mode,
		Head: string(pr.Head), BaseBranch: pr.BaseBranch, DefaultBranch: pr.Repo.DefaultBranch, URL: b.buildURL(FormatPagePath(state.ID)),
		Suspension: state.GetSuspension(), LockWait: buildLockWait(state.Workflow.Locks),
		Applying: state.Workflow.ApplyRequest != nil, Discovering: !state.HasCurrentAnalysis(),
		ApplyProgress: state.Published.ApplyProgress,
	}
	if syncError := state.Workflow.SyncError; syncError != "" {
		r.Discovering = false
		r.Problems = []unit.Problem{{Cause: "Terrace could not read this pull request, and is retrying: " + syncError}}
	}
	if state.Analysis == nil {
		return r
	}
	r.Problems = append(r.Problems, state.Analysis.Problems...)
	for _, warning := range state.Analysis.Warnings {
		r.Warnings = append(r.Warnings, warning.String())
	}
	evaluation := state.Evaluate()
	r.Units = make([]Unit, len(evaluation.Units))
	for i, status := range evaluation.Units {
		r.Units[i] = b.buildUnit(status)
	}
	markDeferredUnits(evaluation, r.Units)
	sortByStage(evaluation, r.Units)
	if compare != nil {
		sortPeers(evaluation, r.Units, compare)
	}
	r.LockedUnits, r.StillDrifted = SortNatural(state.Analysis.LockedUnits), SortNatural(state.ListUnverifiedDrift())
	r.Blockers = r.describeDecision(state.EvaluatePendingApply(evaluation))
	return r
}

func buildLockWait(locks pullrequest.LockStatus) LockWait {
	wait := LockWait{QueuePosition: locks.QueuePosition}
	unitsByHolder := map[int][]unit.ID{}
	for _, unitID := range slices.SortedFunc(maps.Keys(locks.Holders), CompareNatural) {
		unitsByHolder[locks.Holders[unitID]] = append(unitsByHolder[locks.Holders[unitID]], unitID)
	}
	for _, number := range slices.Sorted(maps.Keys(unitsByHolder)) {
		wait.Holders = append(wait.Holders, LockHolder{PullRequest: number, Units: unitsByHolder[number]})
	}
	if len(locks.Deadlocked) > 0 {
		wait.DeadlockedWith = locks.Deadlocked[0]
	}
	return wait
}

func (b builder) buildUnit(status *rollout.UnitStatus) Unit {
	options := status.Record.Options
	// Destroying a removed unit matches the code, so it is not a special option.
	options.Destroy = options.Destroy && status.Change != unit.Removed
	u := Unit{
		ID: status.ID, Change: status.Change, Reasons: status.Reasons, Upstreams: status.Upstreams,
		Stage: b.state.Analysis.Rules.FindStage(status.Dir()).Name, URL: b.buildURL(FormatUnitPagePath(b.state.ID, status.ID)),
		State: b.getDisplayState(status), Skip: status.Skip, MovedTo: status.MoveTarget, LockedBy: b.state.Workflow.Locks.Holders[status.ID],
		PlanOptions: PlanOptions{Flags: options.Flags, Destroy: options.Destroy, Partial: options.IsPartial()},
		Warnings:    status.Warnings,
	}
	if u.State == rollout.Failed {
		u.Problems = status.Problems
	}
	if u.State == rollout.Failed && status.StateConflict.Unit != "" {
		u.Problems = []unit.Problem{b.describeStateConflict(status)}
	}
	if options.Operation != "" {
		u.Operation = &pullrequest.Operation{Verb: string(options.Operation), Args: options.Args}
	}
	for _, upstream := range status.Predecessors() {
		if upstream.IsDestroy() && !status.IsDestroy() {
			u.Warnings = append(slices.Clone(u.Warnings),
				fmt.Sprintf("It depends on %s, which is to be destroyed. Destroy or skip it too.", formatUnitList([]unit.ID{upstream.ID})))
		}
	}
	if status.Plan != nil {
		b.addPlan(&u, status)
	}
	b.addUnsavedState(&u, status.UnsavedState)
	return u
}

func (b builder) addUnsavedState(u *Unit, unsaved rollout.UnsavedState) {
	applyOutput := b.runOutputs[unsaved.Run]
	u.UnsavedState, u.CreatedResources, u.StartedResources = unsaved, applyOutput.CreatedResources, applyOutput.StartedResources
	if unsaved.HasCopy {
		u.ErroredState = fmt.Sprintf("An operator can retrieve the encrypted copy with `terrace errored-state %d`.", unsaved.Run)
	}
}

// getDisplayState prevents a unit from appearing finished while it is being planned again.
func (b builder) getDisplayState(status *rollout.UnitStatus) rollout.UnitState {
	if !status.NeedsPlan() || status.Plan == nil || (b.state.Workflow.ApplyRequest != nil && !status.State.IsDone()) {
		return status.State
	}
	if _, isPlanning := b.state.Runs[status.ID]; isPlanning || !b.state.IsIdle() {
		return rollout.Planning
	}
	if status.State.IsDone() {
		return rollout.Cancelled
	}
	return status.State
}

func (b builder) addPlan(u *Unit, status *rollout.UnitStatus) {
	plan, changeset := status.Plan, status.Record.Changeset
	planOutput, isLoaded := b.runOutputs[plan.ID]
	if !isLoaded && plan.Status != rollout.PlanFailed {
		planOutput.Summary = &tfplan.Summary{Counts: plan.Counts}
	}
	if plan.Lineage != "" {
		u.Warnings = slices.DeleteFunc(slices.Clone(u.Warnings), func(warning string) bool { return warning == status.MoveWarning })
	}
	if len(planOutput.Warnings) > 0 {
		u.Warnings = slices.Concat(u.Warnings, planOutput.Warnings)
	}
	u.Commit, u.Replanned = string(plan.Head), plan.IsReplan
	u.ChangedSincePush = changeset.ChangedAt == b.state.Snapshot.PullRequest.Head
	u.PendingOutputs, u.Blocked, u.Mocks = plan.OutputsRecord.Pending, plan.OutputsRecord.Blockers, plan.OutputsRecord.Mocks
	// An empty plan has no values, and does not list the sensitive variables.
	u.Redacted, u.UnmarkedVariables = plan.OutputsRecord.Redacted && !plan.Empty, plan.OutputsRecord.UnmarkedVariables
	u.IgnoredAttributes, u.Hooks, u.Failure = planOutput.IgnoredAttributes, planOutput.Hooks, planOutput.Failure
	u.BootstrapTarget = status.GetBootstrapTarget()
	u.Policy = planOutput.Policy
	u.Policy.Waiver = changeset.Waiver
	switch {
	case len(plan.OutputsRecord.Blockers) > 0 && u.State == rollout.Blocked:
		// A plan based on mocks is not reviewable, and its error would obscure the cause.
		u.Failure = nil
	case u.Operation != nil:
		u.Operation.Text = planOutput.Text
	default:
		u.Summary, u.Text, u.FailedChecks = planOutput.Summary, planOutput.Text, planOutput.FailedChecks
	}
	if u.State == rollout.Stopped {
		u.Differences = describeDifferences(planOutput)
	}
	if len(plan.Inputs.UnappliedUpstreams) > 0 && u.State == rollout.Preview {
		u.Warnings = append(slices.Clone(u.Warnings),
			fmt.Sprintf("It may read %s by other means than outputs, so it is planned again at apply.",
				formatUnitList(plan.Inputs.UnappliedUpstreams)))
	}
	if applyOutput, hasApplyOutput := b.runOutputs[plan.ApplyRunID]; hasApplyOutput {
		u.Hooks, u.Failure = slices.Concat(u.Hooks, applyOutput.Hooks), applyOutput.Failure
		if plan.Status == rollout.PlanApplied {
			u.FailedChecks = applyOutput.FailedChecks
		}
	}
	if u.Failure == nil && plan.Cause != "" && u.State != rollout.Blocked && plan.Status != rollout.PlanStale {
		u.Failure = &pullrequest.Failure{Summary: plan.Cause}
	}
}

// markDeferredUnits marks the units that wait for an unsuccessful apply.
func markDeferredUnits(evaluation *rollout.Evaluation, units []Unit) {
	blockedUnits := map[*rollout.UnitStatus]bool{}
	for i, status := range evaluation.Units {
		isBlocked := slices.ContainsFunc(status.Predecessors(), func(predecessor *rollout.UnitStatus) bool { return blockedUnits[predecessor] })
		switch status.State {
		case rollout.ApplyFailed, rollout.Interrupted, rollout.Stopped:
			blockedUnits[status] = true
		case rollout.Planned, rollout.Preview:
			if blockedUnits[status] = isBlocked; isBlocked {
				units[i].State = rollout.Deferred
			}
		default:
			blockedUnits[status] = isBlocked
		}
	}
}

// sortByStage preserves dependency order, since no unit is in an earlier stage than its upstreams.
func sortByStage(evaluation *rollout.Evaluation, units []Unit) {
	getSortKey := func(u Unit) int {
		if status := evaluation.GetStatus(u.ID); !status.IsDestroy() {
			return status.Stage
		}
		return math.MaxInt
	}
	slices.SortStableFunc(units, func(a, b Unit) int { return cmp.Compare(getSortKey(a), getSortKey(b)) })
}

// sortPeers sorts each sequence of mutually independent units with the same stage and layer, which preserves the apply
// order.
func sortPeers(evaluation *rollout.Evaluation, units []Unit, compare func(a, b unit.ID) int) {
	for len(units) > 0 {
		first, peers := evaluation.GetStatus(units[0].ID), map[*rollout.UnitStatus]bool{}
		for _, u := range units {
			next := evaluation.GetStatus(u.ID)
			waitsForPeer := slices.ContainsFunc(next.Predecessors(), func(predecessor *rollout.UnitStatus) bool { return peers[predecessor] })
			if waitsForPeer || next.Stage != first.Stage || next.Layer != first.Layer || next.IsDestroy() != first.IsDestroy() {
				break
			}
			peers[next] = true
		}
		slices.SortFunc(units[:len(peers)], func(a, b Unit) int { return compare(a.ID, b.ID) })
		units = units[len(peers):]
	}
}
