package rollout_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/testutil/simulator"
	"terrace/internal/unit"
	"terrace/internal/view"
	"terrace/vcs"
)

// groupModel interleaves the actions of several pull requests on one graph. It checks that a successful apply status
// always describes the simulated infrastructure.
type groupModel struct {
	*simulator.Group

	initialUnits []*simulator.Unit
	// nextDirectVersion is a code version that no branch has used yet.
	nextDirectVersion int
}

func TestRollout_SeveralPullRequests(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m := &groupModel{initialUnits: drawUnits(t), nextDirectVersion: 5}
		for _, u := range m.initialUnits {
			u.IsNew = false
		}
		m.Group = simulator.NewGroup(m.initialUnits...)
		m.openPullRequest(t)
		m.openPullRequest(t)
		t.Repeat(map[string]func(*rapid.T){
			"": m.checkApplyStatuses, "open": m.openPullRequest, "push": m.pushEdit, "request apply": m.requestApply, "step": m.advanceRun,
			"apply": m.applyUntilIdle, "run until idle": m.runUntilIdle, "deliver": func(*rapid.T) { m.DeliverEvents() },
			"merge": m.mergeIfSuccessful, "close": m.closePullRequest, "apply directly": m.applyDirectly,
		})
	})
}

func (m *groupModel) drawPullRequest(t *rapid.T) *simulator.Simulator {
	if len(m.ListOpen()) == 0 {
		m.openPullRequest(t)
	}
	open := m.ListOpen()
	return open[rapid.IntRange(0, len(open)-1).Draw(t, "pull request")]
}

func (m *groupModel) drawInitialUnit(t *rapid.T) unit.ID {
	return m.initialUnits[rapid.IntRange(0, len(m.initialUnits)-1).Draw(t, "unit")].ID
}

// openPullRequest opens a pull request that either edits a unit or adds a dependent.
func (m *groupModel) openPullRequest(t *rapid.T) {
	const maxOpenCount = 3
	if len(m.ListOpen()) == maxOpenCount {
		return
	}
	var s *simulator.Simulator
	if unitID := m.drawInitialUnit(t); rapid.Bool().Draw(t, "adds a dependent") {
		dependency := simulator.NewDependency(unitID, rapid.SampledFrom([]string{"value", "id"}).Draw(t, "uses"))
		s = m.OpenPullRequest(&simulator.Unit{ID: unit.ID(fmt.Sprint("new", len(m.PullRequests))), Dependencies: []unit.Dependency{dependency}})
	} else {
		s = m.OpenPullRequest()
		s.PushEdit(unitID, rapid.IntRange(1, 4).Draw(t, "version"))
	}
	s.OnApplyStart = func(u *simulator.Unit, plan *simulator.Plan) {
		require.Same(t, s, m.FindLockHolder(u.ID), "%s is applied without its lock", u.ID)
		require.False(t, plan.HasPlaceholder(), "a preview of %s is applied", u.ID)
		require.Equal(t, u.Actual.String(), plan.PriorState.String(), "the state of %s has changed since the plan", u.ID)
	}
	s.Reconcile()
}

func (m *groupModel) pushEdit(t *rapid.T) {
	s := m.drawPullRequest(t)
	s.PushEdit(s.Units[rapid.IntRange(0, len(s.Units)-1).Draw(t, "unit")].ID, rapid.IntRange(0, 4).Draw(t, "version"))
}

func approveAndRequestApply(s *simulator.Simulator) {
	s.PublishComment()
	s.SubmitReview(simulator.Reviewer, vcs.Approved)
	s.RunCommand("terrace apply")
}

func (m *groupModel) requestApply(t *rapid.T) { approveAndRequestApply(m.drawPullRequest(t)) }

func (m *groupModel) applyUntilIdle(t *rapid.T) {
	s := m.drawPullRequest(t)
	require.True(t, s.RunUntilIdle(), "the plans do not terminate")
	approveAndRequestApply(s)
	require.True(t, s.RunUntilIdle(), "the applies do not terminate")
	if rapid.Bool().Draw(t, "delivered") {
		m.DeliverEvents()
	}
}

func (m *groupModel) runUntilIdle(t *rapid.T) {
	require.True(t, m.drawPullRequest(t).RunUntilIdle(), "the runs do not terminate")
}

func (m *groupModel) advanceRun(t *rapid.T) {
	s := m.drawPullRequest(t)
	if activeUnits := s.ListActiveUnits(); len(activeUnits) > 0 {
		results := rapid.SampledFrom([]simulator.RunResult{simulator.RunSucceeded, simulator.RunInterrupted})
		s.AdvanceRun(rapid.SampledFrom(activeUnits).Draw(t, "run"), results.Draw(t, "result"))
	}
}

func (m *groupModel) mergeIfSuccessful(t *rapid.T) {
	if s := m.drawPullRequest(t); hasSuccessfulApplyStatus(s) && len(s.State.Runs) == 0 {
		m.Merge(s)
	}
}

func (m *groupModel) closePullRequest(t *rapid.T) {
	s := m.drawPullRequest(t)
	s.Forge.PullRequest.State = vcs.Closed
	require.True(t, s.RunUntilIdle(), "the runs do not terminate")
}

// applyDirectly deploys a new version of an unlocked unit without Terrace, and pushes it to the base branch.
func (m *groupModel) applyDirectly(t *rapid.T) {
	if unitID := m.drawInitialUnit(t); m.FindLockHolder(unitID) == nil {
		m.ApplyDirectly(unitID, m.nextDirectVersion)
		m.nextDirectVersion++
	}
}

// hasSuccessfulApplyStatus reports whether the apply status of s is successful for the current tips of its branches.
func hasSuccessfulApplyStatus(s *simulator.Simulator) bool {
	if s.State.Analysis.Source != s.Source() {
		return false
	}
	_, applyStatus := render.BuildStatuses(view.Build(s.State, nil))
	return applyStatus.State == render.StatusSuccess
}

func (m *groupModel) checkApplyStatuses(t *rapid.T) {
	if m.HasPendingEvents() {
		return
	}
	for _, s := range m.ListOpen() {
		if !hasSuccessfulApplyStatus(s) {
			continue
		}
		for _, status := range s.State.Evaluate().Units {
			// The inputs of an unplanned dependent are the responsibility of the pull request that changed them.
			if u := s.GetUnit(status.ID); status.State != rollout.InputsUnchanged {
				require.True(t, s.IsConverged(u), "pull request %d reports %s as %s, but it runs %v", s.State.Number, u.ID, status.State, u.Actual)
			}
		}
	}
}
