package unit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/unit"
)

func TestIsIncomplete_OnlyIfDependenciesMayBeMissing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		affected unit.Affected
		expected bool
	}{
		"fully analyzed":      {unit.Affected{Dependencies: []unit.Dependency{{ID: "up", UsesAll: true}}}, false},
		"move warning only":   {unit.Affected{Warnings: []string{"moved"}, MoveWarning: "moved"}, false},
		"a file is unread":    {unit.Affected{HasUnreadFiles: true}, true},
		"observed dependency": {unit.Affected{Dependencies: []unit.Dependency{{ID: "up", Observed: true}}}, true},
		"a warning":           {unit.Affected{Warnings: []string{"Terrace does not know the function f"}}, true},
	} {
		assert.Equal(t, c.expected, c.affected.IsIncomplete(), name)
	}
}
