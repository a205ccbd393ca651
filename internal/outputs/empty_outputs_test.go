package outputs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/outputs"
	"terrace/internal/unit"
)

func TestEvaluate_AppliedUpstreamWithoutOutputs(t *testing.T) {
	t.Parallel()
	uses, mocks := map[string]unit.OutputUse{"id": {}}, parseMocks(`{"id":"mock"}`)
	for name, c := range map[string]struct {
		dependency       unit.Dependency
		expectedBlockers []outputs.Blocker
		expectedMocks    []outputs.AllowedMock
	}{
		"mock allowed for apply": {
			dependency:    unit.Dependency{Uses: uses, Mocks: mocks, MocksAllowedForApply: true},
			expectedMocks: []outputs.AllowedMock{{Upstream: "up", Keys: []string{"id"}, Reason: outputs.AllowedForApply}},
		},
		"mock for plan only": {
			dependency:       unit.Dependency{Uses: uses, Mocks: mocks},
			expectedBlockers: []outputs.Blocker{{Upstream: "up", Keys: []string{"id"}}},
		},
		"unresolved mocks without merging": {
			dependency: unit.Dependency{UsesAll: true, MocksUnresolved: true}, expectedBlockers: []outputs.Blocker{{Upstream: "up"}},
		},
	} {
		c.dependency.ID = "up"
		actual := evaluateUpstream(unit.Spec{Dependencies: []unit.Dependency{c.dependency}}, outputs.Upstream{ID: "up", IsApplied: true})
		assert.Equal(t, c.expectedBlockers, actual.Blockers, name)
		assert.Equal(t, c.expectedMocks, actual.Mocks, name)
	}
}
