package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

// terragruntExperiments enables, on Terragrunt 1.2, the features that 1.3 has by default.
const terragruntExperiments = "TG_EXPERIMENT=outputs-block,variables-block,values-block,path-variable"

const zoneOutputsBlock = `outputs {
  mock_strategy { merge_with_state = "shallow" }
  output "zone" { mock_value = "mock-zone" }
}
`

func TestOutputsBlock_MockIsNeverApplied(t *testing.T) {
	t.Parallel()
	origin := inlineUnit{name: "origin", inputs: `in = "real"`, module: passthroughModule}
	// The planner cannot resolve the include of this upstream, so only a run shows its outputs block.
	unresolved := inlineUnit{name: "unresolved", inputs: `in = "real"`, module: passthroughModule}
	env := testenv.New(t, testenv.Options{Env: []string{terragruntExperiments}, Files: mergeFiles(renderUnits(origin, unresolved), forgetest.Files{
		getUnitPath("links/origin.hcl"): formatDependency("origin"), getUnitPath("links/outputs.hcl"): zoneOutputsBlock,
	})})
	env.ApplyDirectly(nil, getUnitPath("origin"), getUnitPath("unresolved"))

	origin.blocks = zoneOutputsBlock
	unresolved.blocks = "include \"outputs\" {\n  path = " + newRuntimeExpr("../links/outputs.hcl") + "\n}\n"
	dependents := []inlineUnit{newPassthroughUnit("direct", "origin", "zone"), newDynamicDependent("observed", "zone"), newPassthroughUnit("probed", "unresolved", "zone")}
	pr := env.OpenPullRequest(mergeFiles(renderUnits(origin, unresolved), renderUnits(dependents...)))
	comment := pr.WaitForPlanStatus(vcs.Failure)
	for _, dependent := range dependents {
		assertUnitState(t, comment, getUnitPath(dependent.name), "blocked")
	}
	assert.Contains(t, comment, "`zone` from `"+getUnitPath("origin")+"`, which has no such output")

	origin.module += "\noutput \"zone\" { value = \"real-zone\" }"
	unresolved.module = origin.module
	pr.Push(renderUnits(origin, unresolved))
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.Apply()
	for _, dependent := range dependents {
		assert.Equal(t, "real-zone", env.GetOutput(getUnitPath(dependent.name), "out"), dependent.name)
	}
	env.AssertStateNeverContained("mock")
}

func TestVariablesBlock_SecretIsNotPublished(t *testing.T) {
	t.Parallel()
	const variablesBlock = `variables {
  kind   = %q
  inputs = { in = yamldecode(sops_decrypt_file("${get_terragrunt_dir()}/../secrets.yaml")).greeting }
}`
	const sensitiveModule = `variable "in" { sensitive = true }
resource "terraform_data" "this" { input = ["public value", nonsensitive(var.in)] }
output "out" { value = nonsensitive(var.in) }`
	const nonSensitiveModule = `variable "in" {}
resource "terraform_data" "this" { input = base64encode(var.in) }
output "out" { value = var.in }`
	ageKey, err := filepath.Abs("testdata/sops/age-key.txt")
	require.NoError(t, err)
	encrypted, err := os.ReadFile("testdata/sops/secrets.yaml")
	require.NoError(t, err)
	units := []inlineUnit{{name: "plain", blocks: fmt.Sprintf(variablesBlock, "json"), module: nonSensitiveModule}}
	for _, kind := range []string{"env", "tfvar", "json"} {
		units = append(units, inlineUnit{name: kind, blocks: fmt.Sprintf(variablesBlock, kind), module: sensitiveModule})
	}
	env := testenv.New(t, testenv.Options{
		Env:   []string{terragruntExperiments, "SOPS_AGE_KEY_FILE=" + ageKey},
		Files: forgetest.Files{getUnitPath("secrets.yaml"): string(encrypted)},
	})

	pr := env.OpenPullRequest(renderUnits(units...))
	planComment := pr.WaitForPlanSuccess()
	assert.Contains(t, planComment, "public value")
	assert.Regexp(t, "plain.*values are redacted.*set `sensitive = true` on the variable `in`", planComment)
	pr.Approve()
	pr.Apply()
	for _, u := range units {
		assert.Equal(t, sopsGreeting, env.GetOutput(getUnitPath(u.name), "out"), u.name)
	}

	secrets := []string{sopsGreeting, base64.StdEncoding.EncodeToString([]byte(sopsGreeting))}
	assertSecretsNotPublished(t, env, append(pr.ListReplies(), planComment, pr.GetComment()), secrets)
}

func TestAutoinclude_DependencyIsAppliedInOrder(t *testing.T) {
	t.Parallel()
	const generatedDirectory = "live/env1/.terragrunt-stack/"
	const stack = `unit "origin" {
  source = "${get_repo_root()}/catalog/passthrough"
  path   = "origin"
  autoinclude {
    outputs {
      output "id" { mock_value = "mock-id" }
    }
  }
}
unit "reader" {
  source = "${get_repo_root()}/catalog/passthrough"
  path   = "reader"
  autoinclude {
    dependency "origin" { config_path = unit.origin.path }
    inputs = { in = dependency.origin.outputs.id }
  }
}
`
	template := renderUnits(inlineUnit{
		name: "passthrough", inputs: "in = values.name", blocks: "values {\n  value \"name\" { default = \"default-name\" }\n}",
	})
	env := testenv.New(t, testenv.Options{Env: []string{terragruntExperiments}, Omit: []string{network, database}})
	pr := env.OpenPullRequest(forgetest.Files{
		stackFile: stack, "catalog/passthrough/terragrunt.hcl": template[getConfigPath(getUnitPath("passthrough"))],
		"catalog/passthrough/main.tf": passthroughModule + "\noutput \"id\" { value = terraform_data.this.id }\n",
	})
	assert.Contains(t, pr.WaitForPlanSuccess(), "(pending origin.id)")
	pr.Approve()
	pr.Apply()
	assert.Equal(t, "default-name", env.GetOutput(generatedDirectory+"origin", "out"))
	assert.Equal(t, env.GetOutput(generatedDirectory+"origin", "id"), env.GetOutput(generatedDirectory+"reader", "out"))
	env.AssertStateNeverContained("mock")
}
