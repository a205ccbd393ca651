package outputs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/outputs"
	"terrace/internal/unit"
)

func TestFindUndeclaredUpstream_OnlyBlocksUnknownToPlanner(t *testing.T) {
	t.Parallel()
	staticSpec := unit.Spec{Dependencies: []unit.Dependency{{Name: "up", ID: "up", Uses: map[string]unit.OutputUse{"out": {}}}}}
	for name, c := range map[string]struct {
		block    unit.Dependency
		expected unit.ID
	}{
		"declared block":                     {unit.Dependency{Name: "up", ID: "up", UsesAll: true}, ""},
		"second block for the same upstream": {unit.Dependency{Name: "again", ID: "up", UsesAll: true}, "up"},
		"in a file it reads":                 {unit.Dependency{ID: "up", UsesAll: true}, "up"},
		"declared block with another path":   {unit.Dependency{Name: "up", ID: "far", UsesAll: true}, "far"},
	} {
		actual, _ := outputs.FindUndeclaredUpstream(staticSpec, outputs.AddDiscoveredDependencies(staticSpec, []unit.Dependency{c.block}))
		assert.Equal(t, c.expected, actual, name)
	}
}
