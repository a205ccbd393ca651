package worker

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/unit"
)

func isNeverLocked(string, unit.ID) bool { return false }

func TestTryReserve_WithHolder(t *testing.T) {
	t.Parallel()
	plan := store.QueuedRun{Unit: "app", Kind: rollout.PlanRun, ForgeID: 1}
	apply := store.QueuedRun{Unit: "app", Kind: rollout.ApplyRun, ForgeID: 1, IsApplyQueued: true}
	otherUnitApply, otherRepoApply := apply, apply
	otherUnitApply.Unit, otherRepoApply.ForgeID = "dns", 2
	for name, test := range map[string]struct {
		holder, run                      store.QueuedRun
		expectReserved, expectPreemption bool
	}{
		"a plan waits for a plan":     {holder: plan, run: plan},
		"a plan waits for an apply":   {holder: apply, run: plan},
		"an apply waits for an apply": {holder: apply, run: apply},
		"an apply preempts a plan":    {holder: plan, run: apply, expectPreemption: true},
		"another unit":                {holder: plan, run: otherUnitApply, expectReserved: true},
		"another repository":          {holder: plan, run: otherRepoApply, expectReserved: true},
	} {
		var paths pathReservations
		wasPreempted := false
		_, isReserved := paths.tryReserve(test.holder, isNeverLocked, func() { wasPreempted = true })
		require.True(t, isReserved, name)
		_, isReserved = paths.tryReserve(test.run, isNeverLocked, func() {})
		assert.Equal(t, test.expectReserved, isReserved, name)
		assert.Equal(t, test.expectPreemption, wasPreempted, name)
	}
}

func TestTryReserve_WithoutHolder(t *testing.T) {
	t.Parallel()
	var paths pathReservations
	plan := store.QueuedRun{Unit: "app", Kind: rollout.PlanRun}
	_, isReserved := paths.tryReserve(store.QueuedRun{Unit: "app", Kind: rollout.PlanRun, IsApplyQueued: true}, isNeverLocked, nil)
	assert.False(t, isReserved, "a queued apply takes precedence")
	_, isReserved = paths.tryReserve(plan, func(string, unit.ID) bool { return true }, nil)
	assert.False(t, isReserved, "a process of a killed server uses the path")

	release, isReserved := paths.tryReserve(plan, isNeverLocked, nil)
	require.True(t, isReserved)
	release()
	_, isReserved = paths.tryReserve(plan, isNeverLocked, nil)
	require.True(t, isReserved)
	release()
	_, isReserved = paths.tryReserve(plan, isNeverLocked, nil)
	assert.False(t, isReserved, "a repeated release does not affect the next holder")
}
