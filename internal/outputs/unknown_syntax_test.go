package outputs_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/outputs"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

func TestEvaluate_UnknownSyntaxBlocksOnlyIfAMockIsPossible(t *testing.T) {
	t.Parallel()
	unknown := []unit.SyntaxElement{{Kind: unit.BlockSyntax, Name: "future", File: "root.hcl", Line: 3}}
	resolutions := []outputs.ResolvedOutputs{{Upstream: "up", Outputs: tfplan.Outputs{
		"id":   {Type: json.RawMessage(`"string"`), Value: json.RawMessage(`"real"`)},
		"tags": {Type: json.RawMessage(`["map","string"]`), Value: json.RawMessage(`{"team":"real"}`)},
	}}}
	for name, c := range map[string]struct {
		dependency unit.Dependency
		expected   []outputs.Blocker
	}{
		"no output is referenced": {unit.Dependency{ID: "up"}, nil},
		"only orders":             {unit.Dependency{ID: "up", OrderingOnly: true}, nil},
		"the output is present":   {unit.Dependency{ID: "up", Uses: map[string]unit.OutputUse{"id": {}}}, nil},
		"the output is missing": {
			unit.Dependency{ID: "up", Uses: map[string]unit.OutputUse{"id": {}, "zone": {}}},
			[]outputs.Blocker{{Upstream: "up", Keys: []string{"zone"}, UnknownSyntax: unknown[0]}},
		},
		"a mock could be merged into the output": {
			unit.Dependency{ID: "up", Uses: map[string]unit.OutputUse{"id": {}, "tags": {}}},
			[]outputs.Blocker{{Upstream: "up", Keys: []string{"tags"}, UnknownSyntax: unknown[0]}},
		},
		"only a run shows the edge": {
			unit.Dependency{ID: "up", UsesAll: true, MocksUnresolved: true, Observed: true},
			[]outputs.Blocker{{Upstream: "up", UnknownSyntax: unknown[0]}},
		},
	} {
		listBlockers := func(inUnit, inUpstream, inDependency []unit.SyntaxElement) []outputs.Blocker {
			c.dependency.UnknownSyntax = inDependency
			spec := unit.Spec{Dependencies: []unit.Dependency{c.dependency}, UnknownSyntax: inUnit}
			return outputs.Evaluate(spec, resolutions, map[unit.ID]unit.Spec{"up": {UnknownSyntax: inUpstream}}, &tfplan.Plan{}).Blockers
		}
		assert.Empty(t, listBlockers(nil, nil, nil), name)
		assert.Equal(t, c.expected, listBlockers(unknown, nil, nil), name)
		assert.Equal(t, c.expected, listBlockers(nil, unknown, nil), name)
		assert.Equal(t, c.expected, listBlockers(nil, nil, unknown), name)
	}
}
