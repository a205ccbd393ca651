package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testtools"
	"terrace/vcs"
)

// archiveModule stores the hash of an archive, which contains the absolute paths in Terragrunt's manifests.
const archiveModule = `data "archive_file" "package" {
  type        = "zip"
  source_dir  = "${path.module}/src"
  output_path = "${path.module}/build/package.zip"
}
resource "terraform_data" "function" { triggers_replace = data.archive_file.package.output_base64sha256 }
`

const stateInclude = "include \"root\" { path = find_in_parent_folders(\"state.hcl\") }\n"

// assertCommentEditPlansNothing opens a pull request that appends a comment to each Terragrunt and module file in files, which
// are applied and merged, and asserts that no unit has changes.
func assertCommentEditPlansNothing(t *testing.T, env *testenv.Env, files forgetest.Files) {
	t.Helper()
	edits := forgetest.Files{}
	for name, content := range files {
		if strings.HasSuffix(name, "/terragrunt.hcl") || strings.HasSuffix(name, ".tf") {
			edits[name] = content + "\n# A comment.\n"
		}
	}
	pr := env.OpenPullRequest(edits)
	comment := pr.WaitForPlanSuccess()
	t.Log(comment)
	require.Contains(t, comment, "No changes")
	require.NotRegexp(t, `\d+ to (add|change|replace|destroy)`, comment)
	pr.WaitForApplyStatus(vcs.Success)
}

func TestUnitPath_CommentEditPlansNothing(t *testing.T) {
	t.Parallel()
	cliConfig, err := testtools.WriteCLIConfigForMirror(t.TempDir(), testtools.FindAWSProviderMirror(t))
	require.NoError(t, err)
	env := newEmptyRepoEnv(t, testenv.Options{Rules: noApprovalRules, Env: []string{"TF_CLI_CONFIG_FILE=" + cliConfig}})
	files := forgetest.Files{
		"live/inline/terragrunt.hcl": stateInclude, "live/inline/main.tf": archiveModule, "live/inline/src/main.py": "print(1)\n",
		"live/trigger/terragrunt.hcl": stateInclude + "inputs = { dir = get_terragrunt_dir() }\n",
		"live/trigger/main.tf": `variable "dir" {}
resource "terraform_data" "script" { triggers_replace = [var.dir, abspath(path.module)] }
output "id" { value = terraform_data.script.id }
`,
		// This unit is first planned as a preview, and again before its apply.
		"live/sourced/terragrunt.hcl": stateInclude + formatDependency("trigger") +
			"terraform { source = \"../../modules/function\" }\ninputs = { id = dependency.trigger.outputs.id }\n",
		"modules/function/main.tf":     archiveModule + "variable \"id\" {}\nresource \"terraform_data\" \"id\" { input = var.id }\n",
		"modules/function/src/main.py": "print(2)\n",
	}
	pr := env.OpenPullRequest(mergeFiles(files, newStateConfig(env)))
	pr.WaitForPlanSuccess()
	assert.Contains(t, pr.Apply(), "Applied 3 units")
	pr.Merge()

	assertCommentEditPlansNothing(t, env, files)
}
