package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

const (
	stackFile = "live/env1/terragrunt.stack.hcl"

	stackNetwork = `unit "network" {
  source = "${get_repo_root()}/catalog/network"
  path   = "network"
}
`
	stackDatabase = `unit "database" {
  source = "${get_repo_root()}/catalog/database"
  path   = "database"
  values = { size = %q }
}
`
)

func TestStack_UnitLifecycle(t *testing.T) {
	t.Parallel()
	const generatedNetwork, generatedDatabase = "live/env1/.terragrunt-stack/network", "live/env1/.terragrunt-stack/database"
	env := newFakeForgeEnv(t, testenv.Options{Omit: []string{network, database}})
	newStack := func(size string) forgetest.Files {
		return forgetest.Files{stackFile: stackNetwork + fmt.Sprintf(stackDatabase, size)}
	}
	catalog := forgetest.Files{
		"catalog/network/terragrunt.hcl":  env.Files[getConfigPath(network)],
		"catalog/database/terragrunt.hcl": strings.Replace(env.Files[getConfigPath(database)], `"small"`, "values.size", 1),
	}

	addPR := env.OpenPullRequest(mergeFiles(catalog, newStack("small")))
	comment := addPR.WaitForPlanSuccess()
	assert.Contains(t, comment, "Plan for 2 units")
	assert.Contains(t, comment, "preview")
	addPR.Approve()
	addPR.Apply()
	assert.Equal(t, []string{generatedNetwork, generatedDatabase}, env.ListWrittenUnits(0))
	assert.Equal(t, env.GetOutput(generatedNetwork, "id"), env.GetOutput(generatedDatabase, "network_id"))
	env.AssertStateNeverContained("mock")
	addPR.Merge()
	waitForLockRelease(addPR)

	resizePR := env.OpenPullRequest(newStack("large"))
	comment = resizePR.WaitForPlanSuccess()
	assert.Contains(t, comment, "db-large.env1.internal")
	assert.NotContains(t, comment, generatedNetwork)

	removePR := env.OpenPullRequest(forgetest.Files{stackFile: stackNetwork})
	assert.Contains(t, removePR.WaitForPlanSuccess(), fmt.Sprintf("!%d holds `%s`", resizePR.Number, generatedDatabase))
	resizePR.Close()
	removePR.WaitForComment("`terrace apply --destroy-removed`, or")
	removePR.WaitForPlanSuccess()
	removePR.Approve()
	assert.Contains(t, removePR.RunCommand("terrace apply --destroy-removed"), "1 destroyed")
	removePR.WaitForApplyStatus(vcs.Success)
	assert.Empty(t, env.Backend.State(generatedDatabase).Resources())
	assert.NotEmpty(t, env.Backend.State(generatedNetwork).Resources())
}

func TestStack_NestedWithPrivateRemoteUnit(t *testing.T) {
	t.Parallel()
	const generatedDir = "live/env1/.terragrunt-stack/core/.terragrunt-stack/"
	env := testenv.New(t, testenv.Options{Forge: testenv.StartGitHub(t, fakegithub.Options{App: true}), Omit: []string{network, database}})
	remoteRepo, err := env.Forge.CreateRepo(t.Context(), forgetest.RepoSpec{Files: forgetest.Files{
		"database/terragrunt.hcl": strings.NewReplacer(`"small"`, "values.size", `"../network"`, "values.network").Replace(env.Files[getConfigPath(database)]),
	}})
	require.NoError(t, err)

	pr := env.OpenPullRequest(forgetest.Files{
		"catalog/network/terragrunt.hcl": env.Files[getConfigPath(network)],
		"catalog/core/terragrunt.stack.hcl": stackNetwork + fmt.Sprintf(`unit "database" {
  source = "git::%s/%s.git//database?ref=main"
  path   = "database"
  values = { size = values.size, network = "../network" }
}
`, env.Forge.URL(), remoteRepo.Name),
		stackFile: `stack "core" {
  source = "${get_repo_root()}/catalog/core"
  path   = "core"
  values = { size = "large" }
}
`,
	})
	assert.Contains(t, pr.WaitForPlanSuccess(), "db-large.env1.internal")
	pr.Approve()
	pr.Apply()
	assert.Equal(t, []string{generatedDir + "network", generatedDir + "database"}, env.ListWrittenUnits(0))
	assert.Equal(t, env.GetOutput(generatedDir+"network", "id"), env.GetOutput(generatedDir+"database", "network_id"))
	env.AssertStateNeverContained("mock")
}
