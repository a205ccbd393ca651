package view

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/outputs/outputstest"
	"terrace/internal/pullrequest"
	"terrace/internal/tfplan"
)

// describeStoredOutput returns the sentences for the differences in a stored run output.
func describeStoredOutput(t *testing.T, stored []byte) []string {
	t.Helper()
	var output pullrequest.RunOutput
	require.NoError(t, json.Unmarshal(stored, &output))
	return describeDifferences(output)
}

func TestDescribeDifferences_RealPlans(t *testing.T) {
	t.Parallel()
	root := outputstest.New(t, "tofu", `
		variable "id" {}
		variable "v" {}
		variable "password" { sensitive = true }
		resource "terraform_data" "extra" { count = var.v == "one" ? 0 : 1 }
		resource "terraform_data" "list" { input = var.v == "one" ? [var.id] : [var.id, var.v] }
		resource "terraform_data" "long" { input = "${join("", [for i in range(500) : "a"])}-${var.v}" }
		resource "terraform_data" "policy" {
		  input = jsonencode({ Statement = [for i in range(9) : { Resource = var.id, Sid = i == 8 ? var.v : "unchanged" }] })
		}
		resource "terraform_data" "secret" { input = "user:${var.password}" }
		output "v" { value = var.v }
	`)
	reviewed := root.Plan(outputstest.Inputs{"id": `"mock-id"`, "v": `"one"`, "password": `"hunter-old"`})
	actual := root.Plan(outputstest.Inputs{"id": `"vpc-7"`, "v": "\"`@two\"", "password": `"hunter-new"`})
	options := tfplan.CompareOptions{Substitutions: []tfplan.Substitution{{
		Placeholder: tfplan.Placeholder{Name: "network.id", Value: json.RawMessage(`"mock-id"`)}, Actual: json.RawMessage(`"vpc-7"`),
	}}}
	describe := func(actual *tfplan.Plan, options tfplan.CompareOptions) []string {
		stored, err := json.Marshal(pullrequest.RunOutput{Differences: tfplan.Compare(reviewed, actual, options).Differences})
		require.NoError(t, err)
		require.NotRegexp(t, "hunter|mock", string(stored))
		return describeStoredOutput(t, stored)
	}

	const differs, mismatch = ": has a different planned value than in the reviewed plan. ",
		": does not match the reviewed value with its placeholders replaced by the actual outputs. "
	excerpt := "`…" + strings.Repeat("a", 59)
	assert.Equal(t, []string{
		"`terraform_data.extra[0]`: is created, which the reviewed plan did not show",
		"`terraform_data.list`, `input`" + mismatch + "Reviewed: `[(pending network.id)]`. Now: `[\"vpc-7\", \"\\u0060@two\"]`",
		"`terraform_data.long`, `input`" + differs + "Reviewed: " + excerpt + "-one\"`. Now: " + excerpt + "-\\u0060@two\"`",
		"`terraform_data.policy`, `input.Statement[8]`" + mismatch +
			"Reviewed: `{\"Resource\" = (pending network.id), \"Sid\" = \"one\"}`. Now: `{\"Resource\" = \"vpc-7\", \"Sid\" = \"\\u0060@two\"}`",
		"`terraform_data.secret`, `input`" + differs + "The values are sensitive",
		"`output.v`" + differs + "Reviewed: `\"one\"`. Now: `\"\\u0060@two\"`",
	}, describe(actual, options))

	redactedOptions := options
	redactedOptions.RedactAll = true
	redactedSentences := describe(actual, redactedOptions)
	assert.Contains(t, redactedSentences, "`output.v`"+differs+"The values are redacted")
	assert.NotRegexp(t, "one|two|vpc|Statement", strings.Join(redactedSentences, "\n"))

	secretOptions := options
	secretOptions.Secrets = []string{"`@two"}
	assert.NotRegexp(t, "one|two", strings.Join(describe(actual, secretOptions), "\n"), "the previous value of a secret is secret too")

	preview := root.Plan(outputstest.Inputs{"id": `"vpc-7"`, "v": `"mock-zone"`, "password": `"hunter-old"`})
	options.Placeholders = []tfplan.Placeholder{{Name: "dns.zone", Value: json.RawMessage(`"mock-zone"`)}}
	assert.Contains(t, describe(preview, options), "`output.v`"+differs+"Reviewed: `\"one\"`. Now: `(pending dns.zone)`")
}

func TestDescribeDifferences_StoredByAnotherRelease(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []string{"`t.a`: is created"}, describeStoredOutput(t, []byte("{\"differences\": [\"`t.a`: is created\"]}")))
	assert.Equal(t, []string{"`t.a`: differs from the reviewed plan"},
		describeStoredOutput(t, []byte(`{"typedDifferences": [{"address": "t.a", "kind": "future"}]}`)))
}
