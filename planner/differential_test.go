//go:build long

package planner_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testrepo"
	"terrace/internal/unit"
	"terrace/planner"
)

// renderAndPlan returns the output of `terragrunt render` and `terragrunt plan` for each of units.
func renderAndPlan(t *testing.T, files fileTree, units []unit.ID) map[unit.ID]string {
	t.Helper()
	root, err := filepath.EvalSymlinks(newRepo(t).Dir)
	require.NoError(t, err)
	require.NoError(t, testrepo.WriteFiles(root, files))
	runTerragrunt(t, filepath.Join(root, "live", "stack"), "stack", "generate")
	outputByUnit := map[unit.ID]string{}
	for _, unitPath := range units {
		dir := filepath.Join(root, string(unitPath))
		outputByUnit[unitPath] = strings.ReplaceAll(runTerragrunt(t, dir, "render", "--json")+runTerragrunt(t, dir, "plan"), root, "")
	}
	return outputByUnit
}

// For an edit to each file, the directly affected units must be exactly those whose Terragrunt output changes.
func TestFindAffected_MatchesTerragrunt(t *testing.T) {
	t.Parallel()
	base := readTree(t, "testdata/repository.txtar")
	units := buildInventory(t, base, nil).ListUnitIDs()
	require.Len(t, units, 4)
	baseOutputs := renderAndPlan(t, base, units)
	for name, content := range base {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			head := base.override(name, strings.ReplaceAll(content, "v1", "v2"))
			var expected, actual []unit.ID
			for unitPath, headOutput := range renderAndPlan(t, head, units) {
				if headOutput != baseOutputs[unitPath] {
					expected = append(expected, unitPath)
				}
			}
			for _, u := range findAffected(t, base, head, planner.Query{}).Units {
				actual = append(actual, u.ID)
			}
			assert.ElementsMatch(t, expected, actual)
		})
	}
}
