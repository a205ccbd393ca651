package planner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/unit"
	"terrace/planner"
)

func TestFindAffected_ListsPossibleDependents(t *testing.T) {
	t.Parallel()
	formatReader := func(expression string) string { return remoteSource + "locals {\n  config = " + expression + "\n}\n" }
	tree := fileTree{
		"links.hcl":                  "locals {}\n",
		"known/terragrunt.hcl":       formatReader(`[for file in ["../links.hcl"] : read_terragrunt_config(file)]`),
		"pattern/terragrunt.hcl":     formatReader(`read_terragrunt_config("../${run_cmd("pick")}/links.hcl")`),
		"unknown/terragrunt.hcl":     formatReader(`read_terragrunt_config(run_cmd("pick"))`),
		"loop/terragrunt.hcl":        formatReader(`[for file in split(",", run_cmd("pick")) : read_terragrunt_config(file)]`),
		"optional/terragrunt.hcl":    formatReader(`read_terragrunt_config("missing.hcl", {})`),
		"generated/terragrunt.hcl":   formatReader(`[run_cmd("generate"), read_terragrunt_config("generated.hcl", {})]`),
		"stack/terragrunt.stack.hcl": "unit \"app\" {\n  source = \"git::https://example.test/catalog.git//app\"\n  path = \"app\"\n}\n",
	}
	result := findAffected(t, tree, tree, planner.Query{Include: []unit.ID{"generated", "optional"}})
	expected := []unit.PossibleDependent{{ID: "loop"}, {ID: "stack/.terragrunt-stack/app", Stack: "stack"}, {ID: "unknown"}}
	assert.Equal(t, expected, result.PossibleDependents)
	assert.True(t, result.Units[0].IsIncomplete(), "the run must report the blocks of the generated file")
	assert.False(t, result.Units[1].IsIncomplete())
}
