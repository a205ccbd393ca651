package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/rollout"
)

func TestRecordPlan_ReplanKeepsWaiverForSamePolicies(t *testing.T) {
	t.Parallel()
	records := rollout.Records{}
	recordPlan := func(id rollout.RunID, violatedPolicies ...string) string {
		records.RecordPlan(rollout.RunRequest{Unit: "dns", IsReplan: id > 1}, rollout.Plan{ID: id, Status: rollout.PlanCreated, Digest: "same", ViolatedPolicies: violatedPolicies})
		return records["dns"].Changeset.Waiver.Actor
	}
	recordPlan(1, "cost")
	records.Update("dns", func(record *rollout.UnitRecord) { record.Changeset.Waiver.Actor = "dana" })
	assert.Equal(t, "dana", recordPlan(2, "cost"))
	assert.Empty(t, recordPlan(3, "cost", "security"))
}
