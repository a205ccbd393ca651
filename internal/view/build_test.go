package view_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/internal/view"
)

func TestBuild_NaturalOrderForUsersByteOrderForJSON(t *testing.T) {
	t.Parallel()
	state := &pullrequest.State{Analysis: &pullrequest.Analysis{}, Records: rollout.Records{}, Mode: pullrequest.ModeLocal}
	addUnit := func(change unit.Change, layer int, unitID unit.ID, upstreams ...unit.ID) {
		affected := unit.Affected{ID: unitID, Change: change, Layer: layer, Upstreams: upstreams}
		state.Analysis.Units = append(state.Analysis.Units, affected)
	}
	addUnit(unit.Direct, 0, "net10")
	addUnit(unit.Direct, 0, "net2")
	addUnit(unit.Dependent, 1, "app1", "net10")
	addUnit(unit.Dependent, 1, "app10", "net2")
	addUnit(unit.Dependent, 1, "app2", "net2")
	// These are in the same layer, but old10 must be destroyed first.
	addUnit(unit.Direct, 0, "old2")
	state.Records["old2"] = rollout.UnitRecord{Options: rollout.PlanOptions{Destroy: true}}
	addUnit(unit.Removed, 0, "old10")
	state.Analysis.Units[6].Dependencies = []unit.Dependency{{ID: "old2"}}

	listUnitIDs := func(rolloutView view.Rollout) (unitIDs []unit.ID) {
		for _, u := range rolloutView.Units {
			unitIDs = append(unitIDs, u.ID)
		}
		return unitIDs
	}
	assert.Equal(t, []unit.ID{"net2", "net10", "app1", "app2", "app10", "old10", "old2"}, listUnitIDs(view.Build(state, nil)))
	assert.Equal(t, []unit.ID{"net10", "net2", "app1", "app10", "app2", "old10", "old2"}, listUnitIDs(view.BuildForJSON(state, nil)))
	assert.Regexp(t, "(?s)`app1`.*`app2`.*`app10`", render.FormatComment(view.Build(state, nil), 0))
}

func TestBuild_VersionWarningAppearsOnce(t *testing.T) {
	t.Parallel()
	const warning = "Terragrunt 9.0.0 is newer than any tested."
	state := &pullrequest.State{Analysis: &pullrequest.Analysis{}, Records: rollout.Records{}}
	runOutputs := pullrequest.RunOutputs{}
	for index, unitID := range []unit.ID{"app", "network"} {
		runID := rollout.RunID(index + 1)
		state.Analysis.Units = append(state.Analysis.Units, unit.Affected{ID: unitID, Change: unit.Direct})
		state.Records[unitID] = rollout.UnitRecord{Plan: &rollout.Plan{ID: runID, Status: rollout.PlanCreated}}
		runOutputs[runID] = pullrequest.RunOutput{Warnings: []string{warning}}
	}
	rolloutView := view.Build(state, runOutputs)
	for _, actual := range []string{render.FormatComment(rolloutView, 0), render.FormatTerminal(rolloutView)} {
		assert.Equal(t, 1, strings.Count(actual, "is newer than any tested"), actual)
	}
}
