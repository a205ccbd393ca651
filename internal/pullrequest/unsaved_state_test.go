package pullrequest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	sim "terrace/internal/testutil/simulator"
	"terrace/internal/unit"
)

// newUnsavedStatePullRequest returns an approved pull request that changes "app", whose state another has not saved.
func newUnsavedStatePullRequest(t *testing.T, hasCopy bool) *sim.Simulator {
	t.Helper()
	s := sim.New(&sim.Unit{ID: "app"})
	s.PushEdit("app", 1)
	s.Reconcile()
	require.True(t, s.RunUntilIdle())
	addApproval(s)
	s.Reconcile()
	setUnsavedState(s, hasCopy)
	return s
}

func setUnsavedState(s *sim.Simulator, hasCopy bool) {
	s.UpdateState(func(state *pullrequest.State) {
		state.UnsavedStates = map[unit.ID]rollout.UnsavedState{"app": {Run: 1000, PullRequest: sim.OtherPullRequestNumber, HasCopy: hasCopy}}
	})
}

func TestUnsavedState_InvalidatesEarlierApproval(t *testing.T) {
	t.Parallel()
	s := newUnsavedStatePullRequest(t, true)
	assert.Contains(t, s.RunCommand("terrace apply"), "could not write its state")
	assert.Contains(t, s.RunCommand("terrace apply --emergency outage"), "could not write its state")

	s.UpdateState(func(state *pullrequest.State) { state.UnsavedStates = nil })
	require.True(t, s.RunUntilIdle())
	assert.Contains(t, s.RunCommand("terrace apply"), "approv")
	addApproval(s)
	assert.Empty(t, s.RunCommand("terrace apply"))
	require.True(t, s.RunUntilIdle())
	assert.Equal(t, []unit.ID{"app"}, listAppliedUnits(s))
}

func TestUnsavedState_PermitsOperations(t *testing.T) {
	t.Parallel()
	for body, expected := range map[string]struct{ withCopy, withoutCopy bool }{
		"terrace state restore -d app":     {withCopy: true},
		"terrace state discard -d app":     {withCopy: true, withoutCopy: true},
		"terrace force-unlock -d app lock": {withCopy: true, withoutCopy: true},
		"terrace import -d app a.b id":     {withoutCopy: true},
		"terrace plan -d app":              {},
	} {
		for hasCopy, isPermitted := range map[bool]bool{true: expected.withCopy, false: expected.withoutCopy} {
			s := newUnsavedStatePullRequest(t, hasCopy)
			s.RunCommand(body)
			assert.Equal(t, isPermitted, s.State.HasActiveRun(rollout.PlanRun), "%s, hasCopy = %t", body, hasCopy)
		}
	}
}

func TestUnsavedState_LateCopyCancelsDiscard(t *testing.T) {
	t.Parallel()
	s := newUnsavedStatePullRequest(t, false)
	s.RunCommand("terrace state discard -d app")
	require.True(t, s.RunUntilIdle())
	addApproval(s)
	setUnsavedState(s, true)
	assert.Contains(t, s.RunCommand("terrace apply"), "terrace state restore")
}
