package planner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/unit"
	"terrace/planner"
)

func TestFindSimilarUnits_RemovedUnit(t *testing.T) {
	t.Parallel()
	formatSource := func(address string) string {
		return "terraform { source = \"git::https://example.com/" + address + "\" }\n"
	}
	base := fileTree{
		"old/db/terragrunt.hcl":   formatSource("db.git?ref=v1"),
		"newer/terragrunt.hcl":    formatSource("db.git?ref=v2"),
		"named/db/terragrunt.hcl": formatSource("postgres.git"),
		"other/terragrunt.hcl":    formatSource("dns.git"),
		"skipped/terragrunt.hcl":  formatSource("db.git?ref=v1") + "skip = true\n",
	}
	repo := newRepo(t)
	commits := commitTrees(t, repo, base, base.override("old/db/terragrunt.hcl", ""))
	evaluator := planner.New(planner.Options{})
	baseInventory, err := evaluator.BuildInventory(t.Context(), repo, commits[0])
	require.NoError(t, err)
	headInventory, err := evaluator.BuildInventory(t.Context(), repo, commits[1])
	require.NoError(t, err)

	assert.Equal(t, []unit.ID{"named/db", "newer"}, headInventory.FindSimilarUnits(baseInventory, "old/db"))
	assert.Equal(t, []unit.ID{"skipped"}, headInventory.ListExcludedUnits())

	retainedUnit, _ := baseInventory.DescribeUnit("old/db", unit.Direct)
	removedUnit, _ := baseInventory.DescribeUnit("old/db", unit.Removed)
	assert.NotEqual(t, retainedUnit.Fingerprint, removedUnit.Fingerprint, "a destroy plan must not share a fingerprint with a normal plan")
}
