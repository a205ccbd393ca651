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

func TestRecordBootstrap_ReplansMissingBackendFailuresOnce(t *testing.T) {
	t.Parallel()
	s := sim.New(&sim.Unit{ID: "broken"}, &sim.Unit{ID: "failed"}, &sim.Unit{ID: "running"})
	for _, unitID := range []unit.ID{"broken", "failed", "running"} {
		s.PushEdit(unitID, 2)
	}
	s.Reconcile()
	failPlan := func(unitID, missingBackend unit.ID) {
		s.UpdateState(func(state *pullrequest.State) {
			state.RecordPlan(state.Runs[unitID], rollout.Plan{Status: rollout.PlanFailed, MissingBackend: missingBackend})
		})
	}
	failPlan("broken", "")
	failPlan("failed", "failed")
	require.Equal(t, []unit.ID{"running"}, s.ListActiveUnits())

	s.UpdateState((*pullrequest.State).RecordBootstrap)
	failPlan("running", "running")
	require.Equal(t, []unit.ID{"failed", "running"}, s.ListActiveUnits())

	failPlan("failed", "failed")
	failPlan("running", "running")
	assert.Empty(t, s.ListActiveUnits())
}
