package planner_test

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/unit"
	"terrace/planner"
)

func formatDependentConfig(upstream string) string {
	return remoteSource + "dependencies {\n  paths = [\"../" + upstream + "\"]\n}\n"
}

func newChainTree() fileTree {
	return fileTree{
		"a/terragrunt.hcl": remoteSource, "b/terragrunt.hcl": formatDependentConfig("a"), "c/terragrunt.hcl": formatDependentConfig("b"),
		"alone/terragrunt.hcl": remoteSource, "parked/terragrunt.hcl": remoteSource + "skip = true\n",
	}
}

func TestFindAffected_Include(t *testing.T) {
	t.Parallel()
	result := findAffected(t, newChainTree(), newChainTree(), planner.Query{Include: []unit.ID{"b", "parked", "nowhere"}})
	assert.Equal(t, []string{"0 direct b", "1 dependent c"}, summarizeResult(result))
	assert.Equal(t, []unit.ID{"b"}, result.Units[1].Upstreams)
	assert.Equal(t, []unit.ID{"nowhere"}, result.MissingUnits)
	assert.Equal(t, []unit.ID{"a"}, slices.Collect(maps.Keys(result.UpstreamSpecs)))
	assert.Equal(t, []unit.ID{"a", "alone", "b", "c"}, result.UnitIDs)
}

func TestFindAffected_AllAndExtraEdges(t *testing.T) {
	t.Parallel()
	result := findAffected(t, newChainTree(), newChainTree(), planner.Query{All: true, ExtraEdges: map[unit.ID][]unit.ID{"alone": {"c", "nowhere"}}})
	assert.Equal(t, []string{"0 direct a", "3 direct alone", "1 direct b", "2 direct c"}, summarizeResult(result))
	assert.True(t, result.Units[3].Dependencies[0].MayRead("anything"))
}

func TestFindAffected_ReportsFormerSpec(t *testing.T) {
	t.Parallel()
	result := findAffected(t, newChainTree(), newChainTree().override("b/terragrunt.hcl", remoteSource), planner.Query{})
	require.Equal(t, []string{"0 direct b", "1 dependent c"}, summarizeResult(result))
	assert.Equal(t, []unit.Dependency{{ID: "a", OrderingOnly: true}}, result.Units[0].BaseSpec.Dependencies)
	assert.Nil(t, result.Units[1].BaseSpec)
	assert.Contains(t, result.UpstreamSpecs, unit.ID("a"))
}

func TestFindAffected_OrdersRemovedUnits(t *testing.T) {
	t.Parallel()
	result := findAffected(t, newChainTree(), newChainTree().override("b/terragrunt.hcl", "", "c/terragrunt.hcl", ""), planner.Query{Include: []unit.ID{"c"}})
	assert.Equal(t, []string{"- removed b", "- removed c"}, summarizeResult(result))
	assert.Equal(t, []unit.ID{"b"}, result.Units[1].Upstreams)
	assert.Contains(t, result.UpstreamSpecs, unit.ID("a"))
	assert.Empty(t, result.MissingUnits)
	assert.Equal(t, []string{"b/terragrunt.hcl", "c/terragrunt.hcl"}, result.ChangedFiles)
}

func TestFindAffected_ReportsInvalidRepoConfig(t *testing.T) {
	t.Parallel()
	result := findAffected(t, newChainTree(), newChainTree().override("terrace.yaml", "ignore: [a]\nunitz: []\n"), planner.Query{})
	require.Len(t, result.Problems, 1)
	assert.Contains(t, result.Problems[0].String(), "terrace.yaml:2: ")
}

func TestFingerprint_ChangesWithReadFiles(t *testing.T) {
	t.Parallel()
	base := fileTree{
		"plain/terragrunt.hcl":  remoteSource + `inputs = { a = file("../data.txt"), b = fileexists("../maybe"), c = fileset("../set", "*.json") }`,
		"unseen/terragrunt.hcl": remoteSource + `inputs = { a = run_cmd("date") }`,
		"data.txt":              "1",
	}
	edits := map[string][]unit.ID{
		"README.md": nil, "stray.sh": {"unseen"}, "set/a.txt": {"unseen"}, "data.txt": {"plain"}, "set/a.json": {"plain"},
		"maybe": {"plain", "unseen"}, ".tool-versions": {"plain", "unseen"}, "unseen/x.tf": {"unseen"},
	}
	baseInventory := buildInventory(t, base, nil)
	for file, expected := range edits {
		headInventory := buildInventory(t, base.override(file, "# edited"), nil)
		var invalidatedUnits []unit.ID
		for _, dir := range headInventory.ListUnitIDs() {
			if describeUnit(t, baseInventory, dir).Fingerprint != describeUnit(t, headInventory, dir).Fingerprint {
				invalidatedUnits = append(invalidatedUnits, dir)
			}
		}
		assert.Equal(t, expected, invalidatedUnits, file)
	}
}

// A planner shared concurrently by all cases, in both directions, must return the same results as a new one.
func TestFindAffected_CacheDoesNotChangeResults(t *testing.T) {
	t.Parallel()
	sharedPlanner := planner.New(planner.Options{})
	var group sync.WaitGroup
	for _, name := range listCaseFiles(t) {
		_, base, head := loadCase(t, name)
		repo := newRepo(t)
		commits := commitTrees(t, repo, base, head)
		group.Go(func() {
			for _, query := range []planner.Query{{Base: commits[0], Head: commits[1]}, {Base: commits[1], Head: commits[0], All: true}} {
				expected, newErr := planner.New(planner.Options{}).FindAffected(t.Context(), repo, query)
				actual, sharedErr := sharedPlanner.FindAffected(t.Context(), repo, query)
				if assert.NoError(t, errors.Join(newErr, sharedErr)) {
					assert.Equal(t, expected, actual, name)
				}
			}
		})
	}
	group.Wait()
}

func TestFindAffected_RejectsUnknownCommit(t *testing.T) {
	t.Parallel()
	repo := newRepo(t)
	_, err := planner.New(planner.Options{}).FindAffected(t.Context(), repo, planner.Query{Base: commitTrees(t, repo, newChainTree())[0], Head: "feedface"})
	require.ErrorContains(t, err, "feedface")
}

func TestFindAffected_WarnsOfChangedUnreadSubmodule(t *testing.T) {
	t.Parallel()
	base := fileTree{
		"app/terragrunt.hcl": `terraform { source = "../modules//app" }`, "terrace.yaml": "ignore: [theme]\n",
		"modules": "submodule 1", "teams": "submodule 1", "theme": "submodule 1", "still": "submodule 1",
	}
	result := findAffected(t, base, base.override("modules", "submodule 2", "teams", "submodule 2", "theme", "submodule 2"), planner.Query{})
	assert.Equal(t, []string{"0 direct app"}, summarizeResult(result))
	require.Len(t, result.Warnings, 1)
	assert.Equal(t, "teams: Terrace does not plan units in a submodule, and no unit reads this one", result.Warnings[0].String())
}

func TestFindAffected_WarnsOfUnmatchedConfigEntry(t *testing.T) {
	t.Parallel()
	base := fileTree{"live/app/terragrunt.hcl": `terraform { source = "tfr:///a/b/c" }`}
	head := base.override("terrace.yaml", "units:\n- {path: live/*, name: all}\n- {path: live/ap, reads: [a.txt]}\n")
	warnings := findAffected(t, base, head, planner.Query{}).Warnings
	require.Len(t, warnings, 1)
	assert.Equal(t, "terrace.yaml:3: the path live/ap under units matches no unit", warnings[0].String())
	assert.Empty(t, findAffected(t, head, head.override("a.txt", "new"), planner.Query{}).Warnings)
}
