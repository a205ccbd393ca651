package e2e

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
	"terrace/vcs"
)

// newFakeForgeEnv uses the fake GitLab, which is cheaper than Gitea, for tests that do not depend on the forge.
func newFakeForgeEnv(t *testing.T, options testenv.Options) *testenv.Env {
	t.Helper()
	options.Forge = testenv.StartGitLab(t, fakegitlab.Options{})
	return testenv.New(t, options)
}

// waitForLockRelease waits for the locks of a closed or merged pr to be released: Terrace reconciles before it replies
// to a command.
func waitForLockRelease(pr *testenv.PullRequest) { pr.RunCommand("terrace help") }

func TestRemoval_DestroysOnRequestDependentsFirst(t *testing.T) {
	t.Parallel()
	env := newFakeForgeEnv(t, testenv.Options{})
	env.ApplyDirectly(nil, network, database)
	writeCount := len(env.Backend.Writes())

	// The modules are deleted too, so the plans must use the base tree.
	pr := env.OpenPullRequestWith(forgetest.Change{Delete: []string{"live", "modules"}}, forgetest.PullRequestSpec{})
	assert.Contains(t, pr.WaitForPlanSuccess(), "2 to destroy")
	assert.Contains(t, pr.RunCommand("terrace apply --destroy-removed"), "Not applied")
	assert.Contains(t, pr.RunCommand("terrace skip -d "+database+" another team takes it over"), "Nothing was done")
	pr.Approve()
	assert.Contains(t, pr.RunCommand("terrace apply"), "which this pull request removes. Comment `terrace apply --destroy-removed`")
	assert.Contains(t, pr.RunCommand("terrace apply --destroy-removed -d "+network), "is applied after `"+database+"`")
	pr.WaitForApplyStatus(vcs.Pending)

	// A retained unit needs its upstream.
	pr.RunCommand("terrace skip -d " + database + " another team takes it over")
	status := pr.WaitForApplyStatus(vcs.Success)
	assert.Contains(t, status.Description, network)
	assert.Contains(t, status.Description, database)
	assert.Contains(t, pr.GetComment(), "another team takes it over")
	assert.Contains(t, pr.RunCommand("terrace apply --destroy-removed"), "Nothing is left")
	require.Empty(t, env.ListWrittenUnits(writeCount))

	pr.RunCommand("terrace plan -d " + database)
	pr.WaitForPlanSuccess()
	assert.Contains(t, pr.RunCommand("terrace apply --destroy-removed"), "2 destroyed")
	pr.WaitForApplyStatus(vcs.Success)
	assert.Equal(t, []string{database, network}, env.ListWrittenUnits(writeCount))
	assert.Empty(t, env.Backend.State(network).Resources())
	assert.Empty(t, env.Backend.State(database).Resources())
}

func TestRemoval_RetainsUpstreamOfSkippedUnit(t *testing.T) {
	t.Parallel()
	env := newFakeForgeEnv(t, testenv.Options{})
	env.ApplyDirectly(nil, network, database)
	writeCount := len(env.Backend.Writes())
	prefix, rest, _ := strings.Cut(env.Files[getConfigPath(database)], `dependency "network"`)
	_, inputs, _ := strings.Cut(rest, "\n}\n")
	independentConfig := prefix + strings.Replace(inputs, "dependency.network.outputs.id", `"another"`, 1)

	pr := env.OpenPullRequestWith(forgetest.Change{Delete: []string{network}, Files: forgetest.Files{getConfigPath(database): independentConfig}}, forgetest.PullRequestSpec{})
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.RunCommand("terrace skip -d " + database + " not during the day")
	assert.Contains(t, pr.RunCommand("terrace apply --destroy-removed"), "Nothing is left")

	pr.RunCommand("terrace plan -d " + database)
	pr.WaitForPlanSuccess()
	pr.RunCommand("terrace apply")
	assert.Equal(t, []string{database}, env.ListWrittenUnits(writeCount))
	pr.WaitForApplyStatus(vcs.Pending)
	pr.RunCommand("terrace apply --destroy-removed")
	assert.Equal(t, []string{database, network}, env.ListWrittenUnits(writeCount))
}

func TestRemoval_RetainsProtectedAndExcludedUnits(t *testing.T) {
	t.Parallel()
	env := newFakeForgeEnv(t, testenv.Options{})
	env.ApplyDirectly(nil, network, database)
	writeCount := len(env.Backend.Writes())
	const excludeBlock = "\nexclude {\n  if = true\n  actions = [\"all\"]\n}\n"

	excludePR := env.OpenPullRequest(forgetest.Files{getConfigPath(database): env.Files[getConfigPath(database)] + excludeBlock})
	assert.NotContains(t, excludePR.WaitForPlanSuccess(), "destroy")
	excludePR.WaitForApplyStatus(vcs.Success)

	env.PushMain(forgetest.Files{getConfigPath(database): env.Files[getConfigPath(database)] + "\nprevent_destroy = true\n"})
	pr := env.OpenPullRequestWith(forgetest.Change{Delete: []string{"live"}}, forgetest.PullRequestSpec{})
	assert.Contains(t, pr.WaitForPlanSuccess(), "`prevent_destroy` blocks its destruction")
	pr.Approve()
	reply := pr.RunCommand("terrace apply --destroy-removed")
	assert.Contains(t, reply, "Not applied")
	assert.Contains(t, reply, "prevent_destroy")
	pr.WaitForApplyStatus(vcs.Pending)

	pr.RunCommand("terrace skip -d " + database + " it stays")
	pr.WaitForApplyStatus(vcs.Success)
	assert.Empty(t, env.ListWrittenUnits(writeCount))
}

// copyState is the equivalent of `state pull` and `state push`.
func copyState(t *testing.T, env *testenv.Env, sourceState, targetState string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, env.Backend.URL+"/"+targetState, bytes.NewReader(env.Backend.State(sourceState)))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
}

func TestRemoval_NeverDestroysMovedUnit(t *testing.T) {
	t.Parallel()
	const movedPath, movedMessage = "platform/dns", "moved to `platform/dns` with its state, so nothing is destroyed"
	env := newFakeForgeEnv(t, testenv.Options{Omit: []string{"live"}})
	addPR := env.OpenPullRequest(env.NewRootModule(dnsRoot, "old", "zone"))
	addPR.WaitForPlanSuccess()
	addPR.Approve()
	addPR.Apply()
	addPR.Merge()
	waitForLockRelease(addPR)
	newMoveChange := func(state string) forgetest.Change {
		return forgetest.Change{Force: true, Delete: []string{dnsRoot}, Files: env.NewRootModule(movedPath, state, "zone")}
	}

	pr := env.OpenPullRequestWith(newMoveChange("old"), forgetest.PullRequestSpec{})
	assert.Contains(t, pr.WaitForPlanSuccess(), movedMessage)
	pr.WaitForApplyStatus(vcs.Success)

	pr.PushChange(newMoveChange("new"))
	assert.Contains(t, pr.WaitForPlanSuccess(), "its resources would be created again")
	copyState(t, env, "old", "new")
	pr.RunCommand("terrace plan")
	comment := pr.WaitForPlanSuccess()
	assert.Contains(t, comment, movedMessage)
	assert.NotContains(t, comment, "created again")
	pr.WaitForApplyStatus(vcs.Success)
	pr.Close()
	waitForLockRelease(pr)

	// Here the copy is already on the base branch, and receives the state only after the destroy plan is approved.
	env.PushMain(env.NewRootModule("elsewhere/dns", "copy", "zone"))
	pr = env.OpenPullRequestWith(forgetest.Change{Delete: []string{dnsRoot}}, forgetest.PullRequestSpec{})
	assert.Contains(t, pr.WaitForPlanSuccess(), "1 to destroy")
	pr.Approve()
	copyState(t, env, "old", "copy")
	assert.Contains(t, pr.RunCommand("terrace apply --destroy-removed"), "Nothing was left to apply")
	pr.WaitForComment("moved to `elsewhere/dns` with its state")
	pr.WaitForApplyStatus(vcs.Success)

	// A copy that is now excluded still has the state.
	env.PushMain(forgetest.Files{"terrace.yaml": "ignore: [elsewhere]\n"})
	pr.Push(forgetest.Files{"README.md": "Words.\n"})
	assert.Contains(t, pr.WaitForPlanSuccess(), "moved to `elsewhere/dns` with its state")
	assert.Equal(t, []string{"terraform_data.it"}, env.Backend.State("old").Resources())
}

func TestRemoval_UnitAppliedThenDroppedInSamePullRequest(t *testing.T) {
	t.Parallel()
	env := newFakeForgeEnv(t, testenv.Options{Omit: []string{"live"}})
	root := env.NewRootModule(dnsRoot, dnsRoot, "zone")
	pr := env.OpenPullRequest(root)
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.Apply()

	pr.PushChange(forgetest.Change{Force: true, Files: forgetest.Files{"README.md": "Words.\n"}})
	assert.Contains(t, pr.WaitForPlanSuccess(), "1 to destroy")
	pr.WaitForApplyStatus(vcs.Pending)

	// The destroy plan was created from these same files, and must not be reused for them.
	pr.Push(root)
	assert.NotContains(t, pr.WaitForPlanSuccess(), "to destroy")
	pr.WaitForApplyStatus(vcs.Success)

	pr.PushChange(forgetest.Change{Delete: []string{dnsRoot}})
	pr.WaitForPlanSuccess()
	require.NoError(t, env.Forge.SubmitApproval(t.Context(), pr.PullRequest, forgetest.SecondReviewer))
	assert.Contains(t, pr.RunCommand("terrace apply --destroy-removed"), "1 destroyed")
	pr.WaitForApplyStatus(vcs.Success)
	assert.Empty(t, env.Backend.State(dnsRoot).Resources())
}

func TestSkip_IncludesDependentsAndIgnoresUnrelatedErrors(t *testing.T) {
	t.Parallel()
	env := newFakeForgeEnv(t, testenv.Options{
		Repo: testrepo.Options{Envs: 2}, Omit: []string{"live/env1"},
		Files: forgetest.Files{"live/env2/network/terragrunt.hcl": "inputs = {\n"},
	})
	files := mergeFiles(env.SelectFiles("live/env1"), env.NewRootModule(dnsRoot, dnsRoot, "zone"), forgetest.Files{"terrace.yaml": "# A comment.\nunits:\n  - path: infra/dns\n    reeds: [zones.txt]\n"})
	pr := env.OpenPullRequest(files)
	assert.Contains(t, pr.WaitForPlanStatus(vcs.Failure), "terrace.yaml:4")

	pr.Push(forgetest.Files{"terrace.yaml": "units:\n  - path: infra/dns\n    reads: [zones.txt]\n  - path: infra/dsn\n"})
	assert.NotContains(t, pr.WaitForPlanSuccess(), "env2")
	assert.Contains(t, pr.GetComment(), "`terrace.yaml:4`: the path `infra/dsn` under units matches no unit")
	pr.Approve()
	pr.RunCommand("terrace skip -d " + network + " the quota is not there yet")
	assert.Contains(t, pr.RunCommand("terrace apply"), "Applied 1 unit")
	assert.Equal(t, []string{dnsRoot}, env.ListWrittenUnits(0))
	status := pr.WaitForApplyStatus(vcs.Success)
	assert.Contains(t, status.Description, "Skipped "+network+", "+database)
	assert.Contains(t, pr.GetComment(), "the quota is not there yet")
}
