package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/outputs"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

func TestScheduleRuns_DisabledDependencyCausesNoReplanLoop(t *testing.T) {
	t.Parallel()
	newDirectUnit := func(unitID unit.ID, dependencies ...unit.Dependency) unit.Affected {
		return unit.Affected{ID: unitID, Dependencies: dependencies, Change: unit.Direct}
	}
	reader := newDirectUnit("reader", unit.Dependency{ID: "up", UsesAll: true}, unit.Dependency{ID: "zone", Disabled: true})
	reader.Upstreams = []unit.ID{"up"}
	records := rollout.Records{}
	records.RecordPlan(rollout.RunRequest{Unit: "zone"}, rollout.Plan{ID: 1, Status: rollout.PlanCreated, Empty: true})
	records.RecordPlan(rollout.RunRequest{Unit: "up"}, rollout.Plan{ID: 2, Status: rollout.PlanCreated, Empty: true})
	// Its apply failed partway, so its outputs are known only by reading the state.
	records.RecordApplyStart("up", rollout.Source{Base: "base"})
	scheduleRuns := func() []rollout.RunRequest {
		input := rollout.Rollout{Units: []unit.Affected{newDirectUnit("up"), reader, newDirectUnit("zone")}, Records: records}
		return input.Evaluate().ScheduleRuns(rollout.Limits{MaxRuns: 1}, func(unit.ID) bool { return false }).Start
	}

	outputsRecord := outputs.Record{Upstreams: map[unit.ID]outputs.UpstreamRecord{"up": {Hashes: tfplan.OutputHashes{"id": "real"}}}}
	records.RecordPlan(scheduleRuns()[0], rollout.Plan{ID: 3, Status: rollout.PlanCreated, Empty: true, OutputsRecord: outputsRecord})
	assert.Empty(t, scheduleRuns())
}

func TestRecordPlan_ReapplyInvalidatesDependents(t *testing.T) {
	t.Parallel()
	records := rollout.Records{}
	records.RecordPlan(rollout.RunRequest{Unit: "up"}, rollout.Plan{ID: 1, Status: rollout.PlanCreated, Digest: "same"})
	records.RecordPlan(rollout.RunRequest{Unit: "up", IsReplan: true}, rollout.Plan{ID: 2, Status: rollout.PlanCreated, Digest: "same"})
	assert.EqualValues(t, 1, records["up"].Changeset.BasePlanID)

	records.RecordApplyStart("up", rollout.Source{Base: "base"})
	records.RecordApplyResult(rollout.Run{ID: 3, Request: rollout.RunRequest{Unit: "up"}}, rollout.ApplyResult{Status: rollout.PlanApplied})
	records.RecordPlan(rollout.RunRequest{Unit: "up", IsReplan: true}, rollout.Plan{ID: 4, Status: rollout.PlanCreated, Digest: "same"})
	assert.EqualValues(t, 4, records["up"].Changeset.BasePlanID)
}
