package tfplan_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/outputs/outputstest"
	"terrace/internal/tfplan"
)

func TestParse_RealPlan(t *testing.T) {
	t.Parallel()
	outputstest.RunWithEachTool(t, func(t *testing.T, tool string) {
		t.Helper()
		const commonCode = `
			variable "v" {}
			variable "password" { sensitive = true }
			resource "terraform_data" "updated" { input = { v = var.v, password = var.password } }
			resource "terraform_data" "replaced" { triggers_replace = var.v }
			output "big" { value = 12345678901234567890123 }
			output "id" { value = { of = terraform_data.replaced.id, v = var.v } }
			output "null" { value = null }
			output "v" { value = var.v }
		`
		root := outputstest.New(t, tool, commonCode+`
			resource "terraform_data" "destroyed" { input = terraform_data.updated.output }
			resource "terraform_data" "forgotten" {}
			resource "terraform_data" "old" {}
			output "deleted" { value = 1 }
		`)
		root.Apply(outputstest.Inputs{"v": `"one"`, "password": `"hunter-old"`})
		root.WriteFile("main.tf", commonCode+`
			resource "terraform_data" "added" {}
			resource "terraform_data" "imported" {}
			resource "terraform_data" "new" {}
			import {
			  to = terraform_data.imported
			  id = "existing"
			}
			moved {
			  from = terraform_data.old
			  to   = terraform_data.new
			}
			removed {
			  from = terraform_data.forgotten
			  lifecycle { destroy = false }
			}
		`)
		inputs := outputstest.Inputs{"v": `"two"`, "password": `"hunter-new"`}
		plan := root.Plan(inputs)

		summary := plan.Summarize(tfplan.SummaryOptions{Key: hashKey})
		assert.Equal(t, tfplan.Counts{Add: 1, Change: 1, Replace: 1, Destroy: 1, Import: 1, Move: 1, Forget: 1, Outputs: 3}, summary.Counts)
		assert.NotContains(t, encodeJSON(t, summary), "hunter", "terraform_data copies its input to an unmarked output")
		require.Len(t, summary.Resources, 7)
		assert.Equal(t, "it is not in the configuration", summary.Resources[1].Reason)
		assert.Equal(t, `"existing"`, summary.Resources[3].ImportID.Text)
		assert.Equal(t, "terraform_data.old", summary.Resources[4].MovedFrom)
		assert.Equal(t, []string{"triggers_replace"}, summary.Resources[5].ForcedBy)
		assert.True(t, summary.Resources[5].Attributes[1].ForcesReplacement)
		assert.Equal(t, []string{
			"input.password: (sensitive) -> (sensitive)", `input.v: "one" -> "two"`, "output: (sensitive) -> (known after apply)",
		}, formatAttributes(summary.Resources[6].Attributes))
		var decodedSummary tfplan.Summary
		require.NoError(t, json.Unmarshal([]byte(encodeJSON(t, summary)), &decodedSummary))
		assert.Equal(t, summary, decodedSummary)

		assert.Equal(t, []string{"password"}, plan.ListSensitiveVariables())
		assert.Equal(t, []string{"deleted", "id", "v"}, plan.ListChangedOutputs())
		secondPlan := root.Plan(inputs)
		assert.Equal(t, plan.ComputeDigest(hashKey, nil), secondPlan.ComputeDigest(hashKey, nil))
		assert.Equal(t, plan.HashPlannedOutputs(hashKey), secondPlan.HashPlannedOutputs(hashKey))
		assert.NotEqual(t, plan.ComputeDigest(hashKey, nil), plan.ComputeDigest(tfplan.HashKey("another"), nil))
		rotatedPlan := root.Plan(outputstest.Inputs{"v": `"two"`, "password": `"hunter-other"`})
		assert.NotEqual(t, plan.ComputeDigest(hashKey, nil), rotatedPlan.ComputeDigest(hashKey, nil))
		assert.Equal(t, "terraform_data.updated input.password", formatDifferencePaths(tfplan.Compare(plan, rotatedPlan, tfplan.CompareOptions{})))

		root.Apply(inputs, "-target=terraform_data.replaced", "-target=terraform_data.old", "-target=terraform_data.new")
		remainingPlan := root.Plan(inputs)
		assert.True(t, remainingPlan.HasChanges())
		assert.Empty(t, tfplan.Compare(plan, remainingPlan, tfplan.CompareOptions{}).Differences, "remaining changes after a partial apply")

		root.Apply(inputs)
		plannedHashes, appliedHashes := plan.HashPlannedOutputs(hashKey), root.ReadOutputs().HashValues(hashKey)
		assert.NotEqual(t, plannedHashes["id"], appliedHashes["id"])
		plannedHashes["id"] = appliedHashes["id"]
		assert.Equal(t, plannedHashes, appliedHashes)
		assert.False(t, root.Plan(inputs).HasChanges())
	})
}

func TestPlaceholder_NonSyntheticMatchesOnlyTracedInputs(t *testing.T) {
	t.Parallel()
	outputstest.RunWithEachTool(t, func(t *testing.T, tool string) {
		t.Helper()
		root := outputstest.New(t, tool, `
			variable "fed" {}
			variable "port" {}
			variable "unrelated" {}
			module "child" {
			  source = "./child"
			  url    = "db:${var.port}"
			}
			resource "terraform_data" "fed" { input = var.fed }
			resource "terraform_data" "constant" { input = true }
			resource "terraform_data" "unrelated" { input = var.unrelated }
		`)
		root.WriteFile("child/main.tf", `
			variable "url" {}
			resource "terraform_data" "url" { input = var.url }
		`)
		root.RunTool("get")
		placeholders := []tfplan.Placeholder{newPlaceholder("true", "fed"), newPlaceholder("5432", "port")}
		options := tfplan.CompareOptions{Substitutions: []tfplan.Substitution{
			{Placeholder: placeholders[0], Actual: json.RawMessage("false")}, {Placeholder: placeholders[1], Actual: json.RawMessage("6543")},
		}}
		preview := root.Plan(outputstest.Inputs{"fed": "true", "port": "5432", "unrelated": "true"})

		var inputs []string
		for _, resource := range preview.Summarize(tfplan.SummaryOptions{Placeholders: placeholders}).Resources {
			inputs = append(inputs, resource.Attributes[1].After.Text)
		}
		assert.Equal(t, []string{`"db:(pending network.id)"`, "true", "(pending network.id)", "true"}, inputs)

		actual := root.Plan(outputstest.Inputs{"fed": "false", "port": "6543", "unrelated": "false"})
		assert.Equal(t, "terraform_data.unrelated input", formatDifferencePaths(tfplan.Compare(preview, actual, options)))

		root.WriteFile("outputs.tf", "locals { port = var.port }\noutput \"port\" { value = local.port }")
		preview = root.Plan(outputstest.Inputs{"fed": "true", "port": "5432", "unrelated": "true"})
		output := preview.Summarize(tfplan.SummaryOptions{Placeholders: placeholders}).Outputs[0]
		assert.Equal(t, "5432 # may be a placeholder (pending network.id)", output.Attributes[0].After.Text)
	})
}

func TestCompare_AcceptsResortedSets(t *testing.T) {
	t.Parallel()
	outputstest.RunWithEachTool(t, func(t *testing.T, tool string) {
		t.Helper()
		root := outputstest.New(t, tool, `
			variable "id" {}
			resource "terraform_data" "rules" {
			  input = {
			    names = toset(["k", var.id])
			    rules = toset([for pair in setproduct([80, 443], ["k", var.id]) : { port = pair[0], source = pair[1] }])
			  }
			}
		`)
		preview, actual := root.Plan(outputstest.Inputs{"id": `"mock-id"`}), root.Plan(outputstest.Inputs{"id": `"a-real"`})
		assert.Empty(t, tfplan.Compare(preview, actual, tfplan.CompareOptions{Substitutions: buildSubstitutions(`"mock-id"`, `"a-real"`)}).Differences)
	})
}
