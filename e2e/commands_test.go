package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
	"terrace/vcs"
)

func TestPlanCommand_TargetReplaceAndDestroyFlags(t *testing.T) {
	t.Parallel()
	const code = `variable "size" { default = "small" }
resource "terraform_data" "a" { input = var.size }
resource "terraform_data" "b" {}
`
	env := newEmptyRepoEnv(t, testenv.Options{Rules: noApprovalRules})
	pr := env.OpenPullRequest(newRootModules(env, code, "dns"))
	pr.WaitForPlanSuccess()
	assert.Contains(t, pr.RunCommand("terrace apply --emergency in a hurry"), "Emergency applies are off")
	assert.Contains(t, pr.RunCommand("terrace plan -- -state=other.tfstate"), "is not allowed")

	pr.RunCommand("terrace plan -d dns -- -target=terraform_data.a -var 'size=very large' -refresh=false")
	assert.Contains(t, pr.WaitForPlanSuccess(), "partial plan")
	assert.Contains(t, pr.RunCommand("terrace apply"), "partial")
	assert.Equal(t, []string{"terraform_data.a"}, env.Backend.State("dns").Resources())
	assert.Contains(t, string(env.Backend.State("dns")), "very large")
	assert.Contains(t, pr.WaitForApplyStatus(vcs.Pending).Description, "full plan")
	assert.Contains(t, listAuditEntries(env), "apply began|dns|author||-target=terraform_data.a -var=size -refresh=false")

	pr.RunCommand("terrace plan -- -replace=terraform_data.a")
	assert.Contains(t, pr.WaitForPlanSuccess(), "custom plan")
	pr.Apply()
	assert.NotContains(t, string(env.Backend.State("dns")), "very large")

	// The flags affect only that apply: the next push must not replace the resource again.
	pr.Push(newRootModules(env, code+"# A remark.\n", "dns"))
	assert.NotContains(t, pr.WaitForPlanSuccess(), "custom plan")
	pr.WaitForApplyStatus(vcs.Success)

	assert.Contains(t, pr.RunCommand("terrace plan --destroy"), "Name what to destroy")
	pr.RunCommand("terrace plan --destroy -d dns")
	assert.Contains(t, pr.WaitForPlanSuccess(), "destroy plan")
	assert.Contains(t, pr.RunCommand("terrace apply"), "remove its directory")
	assert.Empty(t, env.Backend.State("dns").Resources())
	pr.WaitForApplyStatus(vcs.Pending)

	pr.PushChange(forgetest.Change{Delete: []string{"dns"}})
	pr.WaitForPlanSuccess()
	pr.WaitForApplyStatus(vcs.Success)
}

func TestStateCommands_RequireApproval(t *testing.T) {
	t.Parallel()
	env := newEmptyRepoEnv(t, testenv.Options{})
	pr := env.OpenPullRequest(newRootModules(env, `resource "terraform_data" "old" {}`, "dns"))
	pr.WaitForPlanSuccess()
	pr.Approve()
	applyStateCommand := func(command, expectedText string) {
		t.Helper()
		pr.RunCommand(command)
		require.Contains(t, pr.WaitForPlanSuccess(), expectedText)
		writeCount := len(env.Backend.Writes())
		require.Contains(t, pr.RunCommand("terrace apply"), "approved before these changes were published")
		require.Len(t, env.Backend.Writes(), writeCount)
		pr.Approve()
		require.Regexp(t, "Applied 1 unit(?s:.*)` \\| the previewed operation", pr.RunCommand("terrace apply"))
		pr.WaitForPlanSuccess()
	}

	applyStateCommand("terrace import -d dns terraform_data.old the-real-id", "will be imported")
	assert.Contains(t, string(env.Backend.State("dns")), "the-real-id")
	pr.WaitForApplyStatus(vcs.Success)
	assert.Contains(t, listAuditEntries(env), "apply began|dns|author|reviewer|import terraform_data.old the-real-id")

	applyStateCommand("terrace state mv -d dns terraform_data.old terraform_data.new", "Would move")
	assert.Equal(t, []string{"terraform_data.new"}, env.Backend.State("dns").Resources())

	pr.RunCommand("terrace state rm -d dns terraform_data.old")
	assert.Contains(t, pr.WaitForPlanStatus(vcs.Failure), "nothing at the address")
	assert.Contains(t, pr.RunCommand("terrace apply"), "Not applied")

	applyStateCommand("terrace state rm -d dns terraform_data.new", "Would remove")
	assert.Empty(t, env.Backend.State("dns").Resources())
	pr.WaitForApplyStatus(vcs.Pending)
}

func TestForceUnlock_ReleasesLockAfterApproval(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{})
	env.ApplyDirectly(nil, network)
	lockRequest, err := http.NewRequestWithContext(t.Context(), "LOCK", env.Backend.URL+"/"+network,
		strings.NewReader(`{"ID": "lock-17", "Operation": "OperationTypeApply", "Who": "a-lost-laptop"}`))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(lockRequest)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	pr := env.OpenPullRequest(forgetest.Files{"README.md": "This touches no unit.\n"})
	pr.WaitForPlanSuccess()

	pr.RunCommand("terrace force-unlock -d " + network + " lock-18")
	assert.Contains(t, pr.WaitForPlanStatus(vcs.Failure), "different ID")
	pr.RunCommand("terrace force-unlock -d " + network + " lock-17")
	assert.Contains(t, pr.WaitForPlanSuccess(), "a-lost-laptop")
	assert.Contains(t, pr.RunCommand("terrace apply"), "needs an approval")
	require.True(t, env.Backend.IsLocked(network))

	pr.Approve()
	pr.Apply()
	assert.False(t, env.Backend.IsLocked(network))
}

func TestAtlantisCommands_UseMigratedWorkspace(t *testing.T) {
	t.Parallel()
	stateDir := t.TempDir()
	cloneDir := t.TempDir()
	require.NoError(t, testrepo.WriteFiles(cloneDir, forgetest.Files{
		"atlantis.yaml": "version: 3\nprojects:\n  - {name: dns-prod, dir: dns, workspace: prod}\n", "dns/env/prod.tfvars": "",
	}))
	output, err := exec.CommandContext(t.Context(), testtools.BuildTerrace(t), "migrate", "atlantis", "--dir", cloneDir).CombinedOutput()
	require.NoError(t, err, string(output))
	settings, err := os.ReadFile(cloneDir + "/terrace.yaml")
	require.NoError(t, err)

	env := newEmptyRepoEnv(t, testenv.Options{
		Rules: noApprovalRules,
		Env:   []string{"TERRACE_COMMAND_WORD=atlantis", "TERRACE_SANDBOX_WRITABLE=" + stateDir},
		Files: forgetest.Files{
			"terrace.yaml": string(settings), "dns/env/prod.tfvars": `zone = "old.example"`,
			"dns/main.tf": `terraform {
  backend "local" {
    path          = "` + stateDir + `/default.tfstate"
    workspace_dir = "` + stateDir + `"
  }
}
variable "zone" {}
output "where" { value = "${var.zone} in ${terraform.workspace}" }
`,
		},
	})
	pr := env.OpenPullRequest(forgetest.Files{"dns/env/prod.tfvars": `zone = "new.example"`})
	comment := pr.WaitForPlanSuccess()
	assert.Contains(t, comment, "new.example in prod")
	assert.Contains(t, comment, "atlantis apply")

	assert.Contains(t, pr.RunCommand("atlantis plan -p dns-prdo"), "dns-prod")
	assert.Contains(t, pr.RunCommand("atlantis plan -d dns -w prod"), "terrace.yaml")
	assert.Contains(t, pr.RunCommand("atlantis plan -p dns-prod"), "Planning")
	pr.WaitForPlanSuccess()
	assert.Contains(t, pr.RunCommand("atlantis apply -p dns-prod"), "Applied 1 unit")
	assert.FileExists(t, stateDir+"/prod/terraform.tfstate")
	assert.NoFileExists(t, stateDir+"/default.tfstate")
}

func TestPlanOnlyMode_NeverLocksOrApplies(t *testing.T) {
	t.Parallel()
	env := newEmptyRepoEnv(t, testenv.Options{Rules: noApprovalRules, Files: forgetest.Files{"terrace.yaml": "plan_only: true\n"}})
	relaxedFiles := newRootModules(env, newResourceCode("first"), "dns")
	relaxedFiles["terrace.yaml"] = "plan_only: false\n"
	firstPR := env.OpenPullRequest(relaxedFiles)
	assert.Contains(t, firstPR.WaitForPlanSuccess(), "Plan-only mode")
	secondPR := env.OpenPullRequest(newRootModules(env, newResourceCode("second"), "dns"))
	assert.NotContains(t, secondPR.WaitForPlanSuccess(), "Waiting for locks")
	assert.Contains(t, firstPR.RunCommand("terrace apply"), "plan_only")
	require.Empty(t, env.Backend.Writes())

	secondPR.Close()
	env.PushMain(forgetest.Files{"terrace.yaml": "plan_only: false\n"})
	firstPR.WaitForComment("Comment `terrace apply`")
	firstPR.WaitForPlanSuccess()
	firstPR.Apply()
	assert.Equal(t, "first", env.GetOutput("dns", "value"))
}
