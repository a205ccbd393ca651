package outputs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/outputs"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

func TestEvaluate_UnrequestedEdgeBlocksUnlessInactive(t *testing.T) {
	t.Parallel()
	newEdge := func(name string, unitID unit.ID, guessed bool) unit.Dependency {
		return unit.Dependency{Name: name, ID: unitID, Speculative: guessed, Uses: map[string]unit.OutputUse{"id": {}}}
	}
	for name, c := range map[string]struct {
		requestedEdge, otherEdge unit.Dependency
		blocked                  bool
	}{
		"declared":                  {newEdge("a", "up", false), newEdge("b", "other", false), true},
		"another guess of a block":  {newEdge("a", "up", true), newEdge("a", "other", true), false},
		"no guess of a block":       {newEdge("a", "up", true), newEdge("b", "other", true), true},
		"seen by an earlier commit": {newEdge("a", "up", false), unit.Dependency{ID: "other", UsesAll: true, Observed: true}, false},
	} {
		spec := unit.Spec{Dependencies: []unit.Dependency{c.requestedEdge, c.otherEdge}}
		resolutions := []outputs.ResolvedOutputs{outputs.Resolve(spec, outputs.Upstream{ID: "up", ActualOutputs: parseOutputs(`{"id":1}`)}, hashKey)}
		assert.Equal(t, c.blocked, len(outputs.Evaluate(spec, resolutions, nil, &tfplan.Plan{}).Blockers) > 0, name)
	}
}

func TestRedactForPriorExposure_UntilVariableIsSensitive(t *testing.T) {
	t.Parallel()
	plan := parsePlan(t, `"configuration":{"root_module":{"variables":{"marked":{"sensitive":true},"plain":{}}}}`)
	for name, c := range map[string]struct {
		priorExposure outputs.Exposure
		redacted      bool
	}{
		"none":          {outputs.Exposure{}, false},
		"marked by now": {outputs.Exposure{Inputs: []string{"marked"}}, false},
		"still plain":   {outputs.Exposure{Inputs: []string{"marked", "plain"}}, true},
		"gone":          {outputs.Exposure{Inputs: []string{"gone"}}, true},
		"elsewhere":     {outputs.Exposure{Inputs: []string{"marked"}, OutsideInputs: true}, true},
	} {
		var record outputs.Record
		record.RedactForPriorExposure(c.priorExposure, plan)
		assert.Equal(t, outputs.Record{Redacted: c.redacted, SecretOutputs: c.redacted}, record, name)
	}
}

func TestEvaluate_EmptyPlanUsesModuleDeclarations(t *testing.T) {
	t.Parallel()
	spec := newSpec("up", "password", "optional")
	resolutions := []outputs.ResolvedOutputs{outputs.Resolve(spec, outputs.Upstream{ID: "up", ActualOutputs: parseOutputs(`{"password":"hunter2"}`)}, hashKey)}
	record := outputs.Evaluate(spec, resolutions, nil, &tfplan.Plan{})
	assert.Empty(t, record.Blockers, "the unit planned without the output")
	assert.True(t, record.Redacted, "a remote module's variable is not known to be sensitive")

	spec.Module = &unit.Module{NonSensitiveVariables: []string{"optional"}}
	assert.False(t, outputs.Evaluate(spec, resolutions, nil, &tfplan.Plan{}).Redacted)
}
