package e2e

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

// newDenyPolicy returns a policy that denies, with message, each resource whose input satisfies condition. In
// condition, the input is named given.
func newDenyPolicy(condition, message string) string {
	return fmt.Sprintf(`package main
deny contains %q if {
	given := input.resource_changes[_].change.after.input
	%s
}
`, message, condition)
}

func TestPolicy_BlocksApplyUntilOwnerWaives(t *testing.T) {
	t.Parallel()
	serverPolicy := writeTempFile(t, "house.rego", newDenyPolicy(`given == "forbidden"`, "the house rules forbid it"))
	env := newEmptyRepoEnv(t, testenv.Options{
		Rules: newRulesFile("approvals: 0\npolicies: [{path: " + serverPolicy + "}]"),
		Files: forgetest.Files{
			"terrace.yaml":     "policies:\n  - path: policy\n    owners: {teams: [" + newGiteaTeam(t, forgetest.SecondReviewer) + "]}\n",
			"policy/open.rego": "package main\ndeny[msg] {\n  input.resource_changes[_].change.after.input == \"public\"\n  msg := \"nothing may be public\"\n}\n",
		},
	})
	files := newRootModules(env, newResourceCode("forbidden"), "dns")
	files["terrace.yaml"], files["policy/open.rego"] = "", "package main\n"
	pr := env.OpenPullRequest(files)
	comment := pr.WaitForPlanSuccess()
	assert.Contains(t, comment, "the house rules forbid it")
	assert.Contains(t, pr.RunCommandAs(forgetest.SecondReviewer, "terrace waive -d dns please"), "Only a policy's owners")

	pr.Push(newRootModules(env, newResourceCode("public"), "dns"))
	assert.Contains(t, pr.WaitForPlanSuccess(), "nothing may be public")
	assert.Contains(t, pr.RunCommand("terrace apply"), "A policy denies")
	assert.Contains(t, pr.RunCommand("terrace waive -d dns please"), "Only a policy's owners")
	assert.Contains(t, pr.RunCommandAs(forgetest.SecondReviewer, "terrace waive -d dns it is a web site"), "Waived")

	pr.RunCommand("terrace plan")
	pr.WaitForPlanSuccess()
	assert.Contains(t, pr.RunCommand("terrace apply"), "A policy denies")
	require.Empty(t, env.Backend.Writes())
	pr.RunCommandAs(forgetest.SecondReviewer, "terrace waive -d dns it is a web site")
	pr.Apply()
	assert.Equal(t, "public", env.GetOutput("dns", "value"))
	assert.Contains(t, listAuditEntries(env), "waived|dns|second-reviewer||it is a web site")
}

func TestPolicy_ErrorBlocksApplyUntilFixed(t *testing.T) {
	t.Parallel()
	env := newEmptyRepoEnv(t, testenv.Options{
		Rules: noApprovalRules,
		Files: forgetest.Files{"terrace.yaml": "policies: [{path: policy}]\n", "policy/main.rego": "package main\ndeny contains {{\n"},
	})
	pr := env.OpenPullRequest(newRootModules(env, newResourceCode("fine"), "dns"))
	comment := pr.WaitForPlanSuccess()
	assert.Contains(t, comment, "rego_parse_error")
	assert.Contains(t, pr.RunCommand("terrace apply"), "could not be run")
	require.Empty(t, env.Backend.Writes())

	env.PushMain(forgetest.Files{"policy/main.rego": "package main\nwarn contains \"mind the cost\" if true\n"})
	pr.WaitForComment("mind the cost")
	pr.WaitForPlanSuccess()
	pr.Apply()
}

func TestPolicy_EvaluatesReplanDuringRollout(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{
		Omit: []string{"live"}, Rules: noApprovalRules,
		Files: forgetest.Files{
			"terrace.yaml":     "policies: [{path: policy, owners: {users: [reviewer]}}]\n",
			"policy/main.rego": newDenyPolicy(`regex.match("^[0-9a-f-]{36}$", given.network)`, "not in that network"),
		},
	})
	pr := env.OpenPullRequest(env.SelectFiles("live"))
	assert.NotContains(t, pr.WaitForPlanSuccess(), "not in that network")

	reply := pr.RunCommand("terrace apply")
	assert.Contains(t, reply, "not in that network")
	assert.Equal(t, []string{network}, env.ListWrittenUnits(0))
	pr.WaitForApplyStatus(vcs.Pending)

	assert.Contains(t, pr.RunCommandAs(forgetest.Reviewer, "terrace waive -d "+database+" the network is new"), "Waived")
	pr.Apply()
}

func TestOwners_RequiredForUnitAffectedByOutput(t *testing.T) {
	t.Parallel()
	team := newGiteaTeam(t, forgetest.SecondReviewer)
	env := testenv.New(t, testenv.Options{Files: forgetest.Files{
		"terrace.yaml":      "owners: [{units: ['**'], codeowners: true}]\n",
		".gitea/CODEOWNERS": ".*/database/.* @" + team + "\n",
	}})
	env.ApplyDirectly(nil, network, database)
	files := env.EditFile(getConfigPath(network), "10.0.0.0/16", "10.1.0.0/16")
	files[".gitea/CODEOWNERS"] = ".* @reviewer\n"
	pr := env.OpenPullRequest(files)
	pr.WaitForPlanSuccess()
	pr.Approve()

	writeCount := len(env.Backend.Writes())
	reply := pr.RunCommand("terrace apply")
	assert.Contains(t, reply, database)
	assert.Contains(t, reply, team)
	require.Empty(t, env.ListWrittenUnits(writeCount))
	require.NoError(t, env.Forge.SubmitApproval(t.Context(), pr.PullRequest, forgetest.SecondReviewer))
	pr.Apply()
	assert.Equal(t, []string{network, database}, env.ListWrittenUnits(writeCount))
}

func TestOwners_RequiredForSharedModuleAndDestroy(t *testing.T) {
	t.Parallel()
	env := newEmptyRepoEnv(t, testenv.Options{Rules: newRulesFile(`
approvals: 0
owners:
  - {units: [prod], users: [Reviewer, second-reviewer], destroy_approvals: 2}`)})
	base := newRootModules(env, `module "shared" { source = "../../shared" }`, "prod/dns")
	base["shared/main.tf"] = "# Nothing yet.\n"
	env.PushMain(base)

	pr := env.OpenPullRequest(forgetest.Files{"shared/main.tf": newResourceCode("new")})
	pr.WaitForPlanSuccess()
	assert.Contains(t, pr.RunCommand("terrace apply"), "an approval from its owners")
	pr.Approve()
	pr.Apply()

	pr.Push(forgetest.Files{"shared/main.tf": "# Nothing any more.\n"})
	pr.WaitForPlanSuccess()
	pr.Approve()
	assert.Contains(t, pr.RunCommand("terrace apply"), "destroys resources, so it needs 2 approvals")
	require.NotEmpty(t, env.Backend.State("prod/dns").Resources())
	require.NoError(t, env.Forge.SubmitApproval(t.Context(), pr.PullRequest, forgetest.SecondReviewer))
	pr.Apply()
	assert.Empty(t, env.Backend.State("prod/dns").Resources())
}

func TestHooks_RunAroundAndCanFailRuns(t *testing.T) {
	t.Parallel()
	env := newEmptyRepoEnv(t, testenv.Options{
		Rules: newRulesFile(`
approvals: 0
hooks:
  - {name: Check, when: before_plan, command: "echo for the log $((6*7)); test ! -e no-plan"}
  - {name: Gate, when: before_apply, command: "test ! -e no-apply"}`),
		Files: forgetest.Files{"terrace.yaml": `hooks:
  - name: Check
    when: after_plan
    command: echo "$TERRACE_UNIT has $(grep -c resource_changes "$TERRACE_PLAN_JSON") plan"
    show_output: true
  - {name: Smoke, when: after_apply, command: 'test -s "$TERRACE_PLAN_JSON" && echo smoke test $((2*2))', show_output: true}
`},
	})
	files := newRootModules(env, newResourceCode("one"), "dns")
	maps.Copy(files, forgetest.Files{"dns/no-plan": "", "dns/no-apply": "", "terrace.yaml": ""})
	pr := env.OpenPullRequest(files)
	assert.Contains(t, pr.WaitForPlanStatus(vcs.Failure), "exited with code 1")

	pr.PushChange(forgetest.Change{Delete: []string{"dns/no-plan"}})
	comment := pr.WaitForPlanSuccess()
	assert.Contains(t, comment, "dns has 1 plan")
	assert.NotContains(t, comment, "for the log 42")
	assert.Contains(t, pr.RunCommand("terrace apply"), "Gate")
	pr.WaitForApplyStatus(vcs.Failure)
	require.Empty(t, env.Backend.Writes())

	pr.PushChange(forgetest.Change{Delete: []string{"dns/no-apply"}})
	pr.WaitForPlanSuccess()
	pr.Apply()
	assert.Contains(t, pr.GetComment(), "smoke test 4")
}
