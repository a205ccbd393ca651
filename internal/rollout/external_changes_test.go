package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/simulator"
	"terrace/internal/unit"
)

func TestRollout_UpstreamOfStoredPlanChanges(t *testing.T) {
	t.Parallel()
	changeUpstream := map[string]func(*testing.T, *simulator.Group){
		"another pull request": func(t *testing.T, group *simulator.Group) {
			t.Helper()
			other := group.OpenPullRequest()
			other.PushEdit("vpc", 1)
			require.True(t, other.RunUntilIdle())
			approveAndRequestApply(other)
			require.True(t, other.RunUntilIdle())
			require.True(t, group.HasPendingEvents())
			group.DeliverEvents()
		},
		"the base branch": func(_ *testing.T, group *simulator.Group) { group.ApplyDirectly("vpc", 1) },
	}
	for name, change := range changeUpstream {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group := simulator.NewGroup(&simulator.Unit{ID: "vpc"})
			s := group.OpenPullRequest(
				&simulator.Unit{ID: "ordered", Dependencies: []unit.Dependency{simulator.NewDependency("vpc")}},
				&simulator.Unit{ID: "reader", Dependencies: []unit.Dependency{simulator.NewDependency("vpc", "value")}},
			)
			s.Reconcile()
			require.True(t, s.RunUntilIdle())
			orderedPlanID, readerPlanID := s.State.Records["ordered"].Plan.ID, s.State.Records["reader"].Plan.ID

			change(t, group)
			s.Reconcile()
			require.True(t, s.RunUntilIdle())

			require.NotEqual(t, orderedPlanID, s.State.Records["ordered"].Plan.ID, "no apply verifies an ordering-only upstream")
			require.Equal(t, readerPlanID, s.State.Records["reader"].Plan.ID, "its apply verifies the outputs")
		})
	}
}
