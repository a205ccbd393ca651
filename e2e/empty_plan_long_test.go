//go:build long

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

func TestEmptyPlan_ChecksEncryptionAndBackend(t *testing.T) {
	t.Parallel()
	unitPath := getUnitPath("app")
	env := testenv.New(t, testenv.Options{
		Files: renderUnits(inlineUnit{name: "app", inputs: `in = "plaintext"`, module: passthroughModule}), Rules: noApprovalRules,
	})
	env.ApplyDirectly(nil, unitPath)

	pr := env.OpenPullRequest(forgetest.Files{unitPath + "/check.tf": `
check "length" {
  assert {
    condition     = length(var.in) < 3
    error_message = "The input is too long."
  }
}`})
	comment := pr.WaitForPlanSuccess()
	t.Log(comment)
	assert.Contains(t, comment, "**failed check** `check.length`: The input is too long.")
	pr.WaitForApplyStatus(vcs.Success)

	pr.Push(forgetest.Files{unitPath + "/encryption.tf": `
terraform {
  encryption {
    key_provider "pbkdf2" "key" { passphrase = "the passphrase of the state" }
    method "aes_gcm" "new" { keys = key_provider.pbkdf2.key }
    method "unencrypted" "old" {}
    state {
      method = method.aes_gcm.new
      fallback { method = method.unencrypted.old }
    }
  }
}`})
	comment = pr.WaitForPlanSuccess()
	t.Log(comment)
	assert.Contains(t, comment, "1 state to rewrite")
	pr.WaitForApplyStatus(vcs.Pending)
	assert.Contains(t, pr.Apply(), "1 state rewritten")
	assert.NotContains(t, string(env.Backend.State(unitPath)), "plaintext")

	rootConfig := strings.ReplaceAll(env.Files["root.hcl"], env.Backend.URL, env.Backend.URL+"/moved")
	pr.Push(forgetest.Files{
		unitPath + "/root.hcl":  rootConfig,
		getConfigPath(unitPath): "include \"root\" { path = \"root.hcl\" }\ninputs = { in = \"plaintext\" }\n",
		unitPath + "/tags.yaml": "team: platform\n",
	})
	comment = pr.WaitForPlanStatus(vcs.Failure)
	t.Log(comment)
	assert.Contains(t, comment, "The new backend settings locate an empty state")
}

func TestUpstream_AllOutputsAreNull(t *testing.T) {
	t.Parallel()
	upstream := inlineUnit{name: "up", inputs: "enabled = false", module: `
variable "enabled" { type = bool }
resource "terraform_data" "this" { count = var.enabled ? 1 : 0 }
output "id" { value = one(terraform_data.this[*].id) }`}
	dependent := inlineUnit{
		name: "down", inputs: "in = dependency.up.outputs.id", module: passthroughModule,
		blocks: formatDependency("up", `mock_outputs = { id = "none" }`,
			`mock_outputs_allowed_terraform_commands = ["init", "plan", "apply"]`),
	}
	env := testenv.New(t, testenv.Options{Files: renderUnits(upstream), Rules: noApprovalRules})

	// The upstream has no state, so only its empty plan proves that it needs no apply.
	pr := env.OpenPullRequest(renderUnits(dependent))
	assert.Contains(t, pr.WaitForPlanStatus(vcs.Failure), "never applied")
	pr.RunCommand("terrace plan -d " + getUnitPath("up"))
	pr.WaitForComment("applies mocks")
	pr.Close()

	env.ApplyDirectly(nil, getUnitPath("up"))
	pr = env.OpenPullRequest(renderUnits(dependent))
	assert.Contains(t, pr.WaitForPlanSuccess(), "applies mocks")
	pr.Apply()
	assert.Equal(t, "none", env.GetOutput(getUnitPath("down"), "out"))
}
