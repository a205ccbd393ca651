package runner_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

// probeUpstreams plans the unit app, which depends on each key of upstreams, and returns the result of its mock probe.
func probeUpstreams(f *fixture, upstreams map[unit.ID]string) map[unit.ID]unit.DeclaredMocks {
	f.t.Helper()
	files, config := map[string]string{}, ""
	for unitID, blocks := range upstreams {
		name := string(unitID)
		files[name+"/terragrunt.hcl"], files[name+"/main.tf"] = includeRoot+blocks, ""
		config += formatDependency(name, "../"+name)
	}
	f.commitUnit(config, "", files)
	run := f.newRun("app")
	run.server.resolveOutputs = func(unit.ID) (tfplan.Outputs, error) {
		tags := tfplan.Output{Type: json.RawMessage(`["map","string"]`), Value: json.RawMessage(`{"team":"real"}`)}
		secret := tags
		secret.Sensitive = true
		return tfplan.Outputs{"id": newStringOutput("real", false), "tags": tags, "secret": secret}, nil
	}
	run.server.probeMocks = true
	return f.plan(run).DeclaredMocks
}

func TestMockProbe_UpstreamWithoutOutputsBlock(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		assert.Equal(f.t, map[unit.ID]unit.DeclaredMocks{}, probeUpstreams(f, map[unit.ID]string{"up": ""}))
	})
}

func TestMockProbe_ReportsValuesAndStrategy(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.setenv("TG_EXPERIMENT=outputs-block")
	actual := probeUpstreams(f, map[unit.ID]string{
		"values":   "outputs {\n output \"id\" { mock_value = \"mock-id\" }\n}\n",
		"strategy": "outputs {\n mock_strategy { merge_with_state = \"shallow\" }\n}\n",
		"one":      "outputs {\n output \"tags\" {\n mock_strategy { merge_with_state = \"deep_map_only\" }\n }\n}\n",
		"neither":  "outputs {\n output \"id\" {}\n}\n",
	})
	assert.Equal(t, map[unit.ID]unit.DeclaredMocks{
		"values":   {Values: map[string]json.RawMessage{"id": []byte(`"mock-id"`)}, Merge: unit.DeepMerge},
		"one":      {Values: map[string]json.RawMessage{}, Merge: unit.DeepMerge},
		"strategy": {Values: map[string]json.RawMessage{}, Merge: unit.DeepMerge},
	}, actual)
}
