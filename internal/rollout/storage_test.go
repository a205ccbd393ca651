package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/rollout"
	"terrace/internal/unit"
)

func TestHasOutdatedStorage_ComparesWithLastApply(t *testing.T) {
	t.Parallel()
	unchanged := unit.Affected{ID: "app", StorageHash: "old"}
	changed := unit.Affected{ID: "app", StorageHash: "new", BaseSpec: &unchanged.Spec}
	records := rollout.Records{}
	assert.False(t, records["app"].HasOutdatedStorage(unchanged))
	assert.True(t, records["app"].HasOutdatedStorage(changed))

	request := rollout.RunRequest{Unit: "app"}
	records.RecordPlan(request, rollout.Plan{ID: 1, Status: rollout.PlanCreated, StorageHash: &changed.StorageHash})
	records.RecordApplyResult(rollout.Run{ID: 2, Request: request}, rollout.ApplyResult{Status: rollout.PlanApplied})
	assert.False(t, records["app"].HasOutdatedStorage(changed))
	assert.True(t, records["app"].HasOutdatedStorage(unchanged), "the pull request has reverted the settings")
}
