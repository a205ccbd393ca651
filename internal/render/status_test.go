package render_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/view"
)

func TestBuildStatuses_AllStatePairsAndSuspensions(t *testing.T) {
	t.Parallel()
	for _, suspension := range allSuspensions {
		for _, a := range allStates {
			for _, b := range allStates {
				checkStatuses(t, suspension, a, b)
			}
		}
	}
}

func checkStatuses(t *testing.T, suspension pullrequest.SuspensionKind, a, b rollout.UnitState) {
	t.Helper()
	r := newRolloutInStates(a, b)
	r.Suspension.Kind = suspension
	plan, apply := render.BuildStatuses(r)
	hasState := func(states ...rollout.UnitState) bool {
		return slices.Contains(states, a) || slices.Contains(states, b)
	}
	isHalted := slices.Contains([]pullrequest.SuspensionKind{pullrequest.SuspensionUnlocked, pullrequest.SuspensionCancelled, pullrequest.SuspensionClosed, pullrequest.SuspensionMerged}, suspension)
	msgAndArgs := []any{"%s and %s under %q", a, b, suspension}

	expected := render.StatusSuccess
	switch {
	case suspension == pullrequest.SuspensionFork, hasState(rollout.Queued, rollout.Planning) && !isHalted:
		expected = render.StatusPending
	case hasState(rollout.Queued, rollout.Planning, rollout.Failed, rollout.Blocked, rollout.Cancelled):
		expected = render.StatusFailure
	}
	require.Equal(t, expected, plan.State, msgAndArgs...)
	require.Equal(t, a.IsDone() && b.IsDone() && suspension != pullrequest.SuspensionFork, apply.State == render.StatusSuccess, msgAndArgs...)
	if hasState(rollout.ApplyFailed, rollout.Interrupted) && !hasState(rollout.Applying) {
		require.Equal(t, render.StatusFailure, apply.State, msgAndArgs...)
	}
	for _, status := range []render.Status{plan, apply} {
		require.NotEmpty(t, status.Description, msgAndArgs...)
		require.LessOrEqual(t, len(status.Description), 140, msgAndArgs...)
	}
}

func TestBuildStatuses_ApplyPendingWhileWorkMayRemain(t *testing.T) {
	t.Parallel()
	for name, mutate := range map[string]func(*view.Rollout){
		"targeted apply": func(r *view.Rollout) {
			r.Units[0].PlanOptions = view.PlanOptions{Flags: []string{"-target=a.b"}, Partial: true}
		},
		"empty partial plan":         func(r *view.Rollout) { r.Units[1].PlanOptions.Partial = true },
		"operation":                  func(r *view.Rollout) { r.Units[1].Operation = &pullrequest.Operation{Verb: "import"} },
		"apply in progress":          func(r *view.Rollout) { r.Applying = true },
		"units not yet known":        func(r *view.Rollout) { r.Units, r.Discovering = nil, true },
		"unlocked and emptied":       func(r *view.Rollout) { r.Units, r.Suspension.Kind = nil, pullrequest.SuspensionUnlocked },
		"state from a newer release": func(r *view.Rollout) { r.Units[0].State = "unknown" },
	} {
		r := newRolloutInStates(rollout.Applied, rollout.NoChanges)
		mutate(&r)
		_, apply := render.BuildStatuses(r)
		assert.Equal(t, render.StatusPending, apply.State, name)
	}
}
