package rollout_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/testutil/simulator"
	"terrace/internal/testutil/testtools"
	"terrace/internal/unit"
	"terrace/vcs"
)

func TestMain(m *testing.M) {
	checkCount := "1000"
	if testtools.RaceEnabled {
		checkCount = "200" // The race detector slows the single-threaded simulator.
	}
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": checkCount, "rapid.steps": "60", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// userView is the diff and the plans that a user had seen.
type userView struct {
	diff  string
	plans map[unit.ID]*simulator.Plan
}

// model simulates random actions of users, runs and other pull requests. It checks invariants against the simulated
// infrastructure and what users saw, not against Terrace's records.
type model struct {
	*simulator.Simulator

	t *rapid.T
	// approvals is keyed by review ID, and applyRequests by comment ID.
	approvals     map[string]userView
	applyRequests map[rollout.ApplyRequestID]userView
	startedPlans  map[rollout.RunID]bool
}

func TestRollout_Model(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			Simulator: simulator.New(drawUnits(t)...), t: t,
			approvals: map[string]userView{}, applyRequests: map[rollout.ApplyRequestID]userView{}, startedPlans: map[rollout.RunID]bool{},
		}
		m.Rules.Approvals, m.Rules.MaxApplies = rapid.IntRange(0, 1).Draw(t, "approvals"), rapid.IntRange(0, 1).Draw(t, "max applies")
		m.OnApplyStart = m.checkApplyStart
		m.pushEdit(t)
		m.runUntilIdle(t)
		t.Repeat(map[string]func(*rapid.T){
			"": m.checkDone, "push": m.pushEdit, "push to the base": m.pushBaseEdit, "reconcile": func(*rapid.T) { m.Reconcile() },
			"publish": func(*rapid.T) { m.PublishComment() }, "review": m.submitReview, "command": m.runRandomCommand, "approve and apply": m.approveAndApply,
			"step": m.advanceRandomRun, "work": m.advanceRuns, "run until idle": m.runUntilIdle, "other lock": m.toggleOtherLock, "interrupt": m.injectInterruption,
		})
		m.applyAll(t)
	})
}

func drawUnits(t *rapid.T) []*simulator.Unit {
	outputSets := rapid.SampledFrom([][]string{{"value"}, {"id"}, {"id", "value"}, nil})
	units := make([]*simulator.Unit, rapid.IntRange(1, 5).Draw(t, "units"))
	for i := range units {
		u := &simulator.Unit{ID: unit.ID(fmt.Sprint("u", i)), IsNew: rapid.IntRange(0, 5).Draw(t, "new") == 5}
		for _, upstream := range units[:i] {
			if rapid.Bool().Draw(t, "depends") {
				u.Dependencies, u.IsNew = append(u.Dependencies, simulator.NewDependency(upstream.ID, outputSets.Draw(t, "uses")...)), u.IsNew || upstream.IsNew
			}
		}
		units[i] = u
	}
	return units
}

func (m *model) drawUnit(t *rapid.T) *simulator.Unit {
	return m.Units[rapid.IntRange(0, len(m.Units)-1).Draw(t, "unit")]
}

func (m *model) captureUserView() userView { return userView{m.FormatDiff(), m.PublishedPlans} }

// pushEdit edits, reverts or removes a unit. No remaining unit depends on a removed one.
func (m *model) pushEdit(t *rapid.T) {
	u, version := m.drawUnit(t), rapid.SampledFrom([]int{2, 3, 1, 0, 4, simulator.Removed}).Draw(t, "edit")
	for unitID := range m.BuildGraph().FindReachable(u.ID) {
		if upstream := m.GetUnit(unitID); version != simulator.Removed && upstream.CodeVersion == simulator.Removed {
			upstream.CodeVersion = 0
		}
	}
	if version == simulator.Removed {
		for unitID := range m.BuildGraph().Reverse().FindReachable(u.ID) {
			m.GetUnit(unitID).CodeVersion = version
		}
	}
	m.PushEdit(u.ID, version)
}

func (m *model) pushBaseEdit(t *rapid.T) {
	m.PushBaseEdit(m.drawUnit(t).ID)
	if rapid.Bool().Draw(t, "delivered") {
		m.Reconcile()
	}
}

func (m *model) submitReview(t *rapid.T) {
	user := rapid.SampledFrom([]vcs.User{simulator.Reviewer, simulator.Author, simulator.Reader}).Draw(t, "by")
	m.approvals[m.SubmitReview(user, rapid.SampledFrom([]vcs.ReviewState{vcs.Approved, "", vcs.ChangesRequested}).Draw(t, "verdict"))] = m.captureUserView()
}

func (m *model) runCommand(body string) {
	comment := m.NewComment(simulator.Author, "terrace "+body)
	m.applyRequests[rollout.ApplyRequestID(comment.ID)] = m.captureUserView()
	m.t.Log(body, ":", m.Reconcile(comment))
}

func (m *model) runRandomCommand(t *rapid.T) {
	unitFlag := " -d " + string(m.drawUnit(t).ID)
	m.runCommand(rapid.SampledFrom([]string{"apply", "apply" + unitFlag, "plan", "plan" + unitFlag, "skip" + unitFlag + " not now"}).Draw(t, "command"))
}

func (m *model) approveAndApply(*rapid.T) {
	m.PublishComment()
	m.approvals[m.SubmitReview(simulator.Reviewer, vcs.Approved)] = m.captureUserView()
	m.runCommand("apply --destroy-removed")
}

func (m *model) injectInterruption(t *rapid.T) {
	switch interruption := rapid.SampledFrom([]string{"a day", "cancel", "unlock", "outage", "close"}).Draw(t, "interruption"); interruption {
	case "a day":
		m.State.Now = m.State.Now.Add(25 * time.Hour)
	case "outage":
		m.UpdateState(func(state *pullrequest.State) { state.RecordSyncError("no answer") })
	case "close":
		m.Forge.PullRequest.State = vcs.Closed
		m.Reconcile()
		m.Forge.PullRequest.State = vcs.Open
	default:
		m.runCommand(interruption)
	}
}

func (m *model) advanceRandomRun(t *rapid.T) {
	if activeUnits := m.ListActiveUnits(); len(activeUnits) > 0 {
		results := rapid.SampledFrom([]simulator.RunResult{simulator.RunSucceeded, simulator.RunFailed, simulator.RunInterrupted})
		m.AdvanceRun(rapid.SampledFrom(activeUnits).Draw(t, "run"), results.Draw(t, "result"))
	}
}

func (m *model) advanceRuns(t *rapid.T) {
	for range rapid.IntRange(1, 6).Draw(t, "steps") {
		if activeUnits := m.ListActiveUnits(); len(activeUnits) > 0 {
			m.AdvanceRun(rapid.SampledFrom(activeUnits).Draw(t, "run"), simulator.RunSucceeded)
			m.PublishComment()
		}
	}
}

func (m *model) runUntilIdle(t *rapid.T) {
	require.True(t, m.RunUntilIdle(), "the runs do not terminate")
}

// toggleOtherLock makes another pull request acquire a lock and apply the unit, as an emergency may, or release all its
// locks.
func (m *model) toggleOtherLock(t *rapid.T) {
	isLockedByOther := slices.ContainsFunc(m.Units, func(u *simulator.Unit) bool { return u.LockedByOther })
	m.releaseOtherLocks()
	if u := m.drawUnit(t); !isLockedByOther && !m.State.Runs[u.ID].ApplyStarted {
		u.LockedByOther = true
		if m.State.Workflow.Locks.Held[u.ID] != 0 && u.Actual.Code != "" {
			u.Actual.DriftCount++
		}
	}
	m.Reconcile()
}

func (m *model) releaseOtherLocks() {
	for _, u := range m.Units {
		u.LockedByOther = false
	}
}

// applyAll checks liveness: after any history, repeated approvals and applies complete every unit.
func (m *model) applyAll(t *rapid.T) {
	m.releaseOtherLocks()
	m.Forge.Reviews = nil
	m.runUntilIdle(t)
	isFailed := func(s *rollout.UnitStatus) bool { return s.State == rollout.Failed && !s.ReplanFailed() }
	if m.State.IsPaused() || slices.ContainsFunc(m.State.Evaluate().Units, isFailed) {
		m.runCommand("plan")
	}
	for range len(m.Units) + 1 {
		m.runUntilIdle(t)
		m.approveAndApply(t)
		m.runUntilIdle(t)
		m.checkDone(t)
	}
	require.Nil(t, m.State.Workflow.ApplyRequest)
	for _, status := range m.State.Evaluate().Units {
		require.True(t, status.IsDone(), "%s is left %s", status.ID, status.State)
	}
}

func (m *model) checkApplyStart(u *simulator.Unit, plan *simulator.Plan) {
	t, applyRequest := m.t, m.State.Workflow.ApplyRequest
	t.Log("applying", u.ID, plan.Digest)
	require.False(t, m.startedPlans[plan.ID], "a plan is applied twice")
	m.startedPlans[plan.ID] = true
	require.False(t, plan.HasPlaceholder() || len(plan.Inputs.UnappliedUpstreams)+len(plan.OutputsRecord.Blockers) > 0, "a preview is applied")
	require.Equal(t, u.Actual.String(), plan.PriorState.String(), "the state has changed since the plan")
	require.False(t, u.LockedByOther, "another pull request holds the lock")
	require.NotZero(t, m.State.Workflow.Locks.Held[u.ID])
	require.Equal(t, vcs.Open, m.Forge.PullRequest.State)

	require.True(t, m.applyRequests[applyRequest.ID].plans[u.ID].Covers(plan), "the command's author had not seen this plan")
	approvals := 0
	for _, review := range m.Forge.Reviews {
		reviewerView := m.approvals[review.ID]
		require.False(t, review.State == vcs.ChangesRequested && review.Access == vcs.Write, "changes were requested")
		if review.User == simulator.Reviewer && reviewerView.diff == m.FormatDiff() && reviewerView.plans[u.ID].Covers(plan) {
			approvals++
		}
	}
	require.GreaterOrEqual(t, approvals, m.Rules.Approvals, "the reviewer had not seen this plan")

	for _, other := range m.Units {
		if m.isPredecessor(other, u) {
			require.False(t, m.State.Runs[other.ID].ApplyStarted, "%s has an apply in progress", other.ID)
			m.checkConverged(other)
		}
	}
}

func (m *model) isPredecessor(first, second *simulator.Unit) bool {
	if second.CodeVersion != simulator.Removed {
		_, isUpstream := m.BuildGraph().FindReachable(second.ID)[first.ID]
		return isUpstream
	}
	_, isDependent := m.BuildGraph().FindReachable(first.ID)[second.ID]
	return isDependent || first.CodeVersion != simulator.Removed
}

// checkDone verifies each unit that is reported as done against the actual outputs.
func (m *model) checkDone(*rapid.T) {
	if m.State.Analysis.Source != m.Source() || !m.State.IsOpen() {
		return
	}
	for _, status := range m.State.Evaluate().Units {
		if status.IsDone() {
			m.checkConverged(m.GetUnit(status.ID))
		}
	}
}

func (m *model) checkConverged(u *simulator.Unit) {
	status := m.State.Evaluate().GetStatus(u.ID)
	if status == nil {
		require.True(m.t, m.IsConverged(u), "%s is left out", u.ID)
		return
	}
	isSkipped := func(s *rollout.UnitStatus) bool { return s.State == rollout.Skipped }
	if isSkipped(status) || slices.ContainsFunc(status.ListAllPredecessors(), isSkipped) {
		return
	}
	require.True(m.t, m.IsConverged(u), "%s is %s, and runs %v", u.ID, status.State, u.Actual)
	require.False(m.t, status.Record.LockPinned && u.Actual.DriftCount > 0, "%s is %s, though another pull request has changed it", u.ID, status.State)
}
