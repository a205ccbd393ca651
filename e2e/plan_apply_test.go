package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
	"terrace/vcs"
)

func TestPlanAndApply_NewEnvironment(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{
		Repo: testrepo.Options{Apps: 2, Providers: []string{"random"}}, Omit: []string{"live"}, Env: []string{"TERRACE_SWEEP_INTERVAL=2s"},
	})

	pr := env.OpenPullRequest(env.SelectFiles("live"))
	comment := pr.WaitForPlanSuccess()
	assert.Contains(t, comment, `resource "terraform_data" "network"`)
	assert.Contains(t, comment, `"db-small.env1.internal"`)
	for _, unexpectedText := range []string{"\x1b[", "STDOUT", env.DataDir, ".terragrunt-cache", "Initializing"} {
		assert.NotContains(t, comment, unexpectedText)
	}
	_, apply := pr.GetStatuses()
	assert.Equal(t, vcs.Pending, apply.State)
	assert.Equal(t, 4, strings.Count(runCLI(t, env, "locks"), "live/env1/"))

	assert.Contains(t, pr.RunCommand("terrace apply"), "needs an approval")
	pr.Approve()
	rejection := pr.RunCommand("terrace apply -d " + database)
	assert.Contains(t, rejection, "Not applied")
	assert.Contains(t, rejection, network)
	require.Empty(t, env.Backend.Writes())

	assert.Contains(t, pr.RunCommand("Terrace  APPLY -d ./"+network+"/ \r\n"), "the stored plan")
	assert.Equal(t, []string{network}, env.ListWrittenUnits(0))
	assert.Contains(t, pr.Apply(), "Applied 3 units")
	assert.Equal(t, []string{network, database}, env.ListWrittenUnits(0)[:2])
	assert.Equal(t, env.GetOutput(network, "id"), env.GetOutput(database, "network_id"))
	assert.Equal(t, "db-small.env1.internal", env.GetOutput(app2, "database_host"))
	env.AssertStateNeverContained("mock")

	checkoutGlob := filepath.Join(env.DataDir, "checkouts", "in", "*")
	require.DirExists(t, filepath.Dir(checkoutGlob))
	pr.Merge()
	db := pgtest.Connect(t, env.DatabaseURL)
	env.WaitUntil("the merge to release locks, bundles and checkouts", func() (bool, string) {
		var bundleCount int
		require.NoError(t, db.QueryRow(t.Context(), `SELECT count(*) FROM blobs WHERE id NOT IN
			(SELECT blob_id FROM artifacts WHERE role = 'display')`).Scan(&bundleCount))
		checkouts, _ := filepath.Glob(checkoutGlob)
		locks := runCLI(t, env, "locks")
		return bundleCount == 0 && len(checkouts) == 0 && locks == "No unit is locked.\n", fmt.Sprint(bundleCount, checkouts, locks)
	})
}

// planArtifactUnit applies only if a file written during its plan exists, as with archive_file.
var planArtifactUnit = forgetest.Files{
	"live/zip/terragrunt.hcl": `
include "root" { path = find_in_parent_folders("state.hcl") }
terraform {
  extra_arguments "shared_plan" {
    commands  = ["plan"]
    arguments = ["-out=${get_repo_root()}/everyones.tfplan"]
  }
  after_hook "build" {
    commands = ["plan"]
    execute  = ["sh", "-c", "echo built-at-plan-time > package.zip"]
  }
}
`,
	"live/zip/main.tf": `
resource "terraform_data" "upload" {
  provisioner "local-exec" { command = "grep built-at-plan-time package.zip" }
}
`,
}

func newStateConfig(env *testenv.Env) forgetest.Files {
	return forgetest.Files{"state.hcl": fmt.Sprintf(`
remote_state {
  backend  = "http"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { address = "%s/${path_relative_to_include()}" }
}
`, env.Backend.URL)}
}

func TestStoredPlan_SurvivesKillAndDiskLoss(t *testing.T) {
	t.Parallel()
	testApplyAfterDiskLoss(t, nil)
}

func testApplyAfterDiskLoss(t *testing.T, variables []string) {
	t.Helper()
	env := testenv.New(t, testenv.Options{EmbeddedDatabase: true, Omit: []string{"live"}, Env: append([]string{"TERRACE_LEASE=10s"}, variables...)})
	env.PushMain(newStateConfig(env))
	pr := env.OpenPullRequest(planArtifactUnit)
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.WaitForComment("**Next:** Comment `terrace apply`")

	env.Server.Kill()
	entries, err := os.ReadDir(env.DataDir)
	require.NoError(t, err)
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "postgres" {
			require.NoError(t, os.RemoveAll(filepath.Join(env.DataDir, entry.Name())))
		}
	}
	env.Server = env.StartServer(env.Server.Options)

	assert.Contains(t, pr.Apply(), "the stored plan")
	assert.Equal(t, []string{"terraform_data.upload"}, env.Backend.State("live/zip").Resources())
}

func TestPlan_IncludesRevertAfterApply(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{})
	env.ApplyDirectly(nil, network, database)

	pr := env.OpenPullRequest(env.EditFile(getConfigPath(database), `"small"`, `"large"`))
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.Apply()
	require.Equal(t, "db-large.env1.internal", env.GetOutput(database, "host"))

	pr.Push(forgetest.Files{getConfigPath(database): env.Files[getConfigPath(database)]})
	assert.Contains(t, pr.WaitForPlanSuccess(), `"large" -> "small"`)
	assert.Contains(t, pr.RunCommand("terrace apply"), "Not applied")
	pr.Approve()
	pr.Apply()
	assert.Equal(t, "db-small.env1.internal", env.GetOutput(database, "host"))
}

func TestCommands_AlwaysReply(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{})

	pr := env.OpenPullRequest(forgetest.Files{"NOTES.md": "No unit reads this.\n"})
	assert.Empty(t, pr.WaitForPlanSuccess(), "a pull request that affects no unit gets no comment")
	pr.WaitForApplyStatus(vcs.Success)

	pr.PostComment(forgetest.Author, "> terrace plan\n\nDid you mean to do that?")
	assert.Contains(t, pr.RunCommand("`terrace help`"), "terrace apply")
	assert.Len(t, pr.ListReplies(), 1, "a quoted command is ignored")
	assert.Contains(t, pr.RunCommand("terrace aply"), "`terrace apply`")
	assert.Contains(t, pr.RunCommand("terrace apply"), "affects no unit")
	assert.Contains(t, pr.RunCommand("terrace cancel"), "Nothing is running")
	assert.Contains(t, pr.RunCommand("terrace plan -d live/env1/netwerk"), network)

	assert.Contains(t, pr.RunCommand(" TERRACE Plan  -d "+network+"/"), "Planning")
	assert.Contains(t, pr.WaitForPlanSuccess(), "terraform_data.network will be created")
	assert.Contains(t, runCLI(t, env, "locks"), network)

	assert.Contains(t, pr.RunCommand("terrace unlock"), "Unlocked")
	assert.Equal(t, "No unit is locked.\n", runCLI(t, env, "locks"))
	assert.Contains(t, pr.RunCommand("terrace apply"), "was unlocked")
	assert.Contains(t, pr.RunCommand("terrace plan"), "Planning again")
	pr.WaitForPlanSuccess()
	assert.Contains(t, runCLI(t, env, "locks"), network)
}

// newBlockingUnit returns a unit whose plan blocks until it is interrupted.
func newBlockingUnit(name string) forgetest.Files {
	return forgetest.Files{
		name + "/main.tf": `output "done" { value = true }`,
		name + "/terragrunt.hcl": `
include "root" { path = find_in_parent_folders("state.hcl") }
terraform {
  before_hook "wait" {
    commands = ["plan"]
    execute  = ["sh", "-c", "printf 'now-waiting\\a\\n'; exec sleep 600"]
  }
}
`,
	}
}

func TestPlan_StoppedByPushOrCancel(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Omit: []string{"live"}})
	env.PushMain(newStateConfig(env))
	waitForPlanStart := func(run string) {
		env.WaitUntil("run "+run+" to start", func() (bool, string) {
			log, _ := tryRunCLI(t, env, "runs", "--log", run)
			return strings.Contains(log, "now-waiting"), log
		})
	}

	pr := env.OpenPullRequest(newBlockingUnit("live/slow"))
	waitForPlanStart("1")
	assert.NotContains(t, runCLI(t, env, "runs", "--log", "1"), "\a", "control characters from a hook are removed")
	assert.Contains(t, pr.RunCommand("terrace cancel"), "Cancelled")
	assert.Contains(t, pr.WaitForPlanStatus(vcs.Failure), "cancelled")

	pr.RunCommand("terrace plan")
	waitForPlanStart("2")
	firstHead := pr.Head
	pr.Push(forgetest.Files{getConfigPath("live/slow"): `include "root" { path = find_in_parent_folders("state.hcl") }`})
	assert.Contains(t, pr.WaitForPlanSuccess(), "done = true")

	assert.Equal(t, 2, strings.Count(runCLI(t, env, "runs"), "cancelled"))
	statuses, err := env.Forge.GetStatuses(t.Context(), env.Repo, firstHead)
	require.NoError(t, err)
	assert.Equal(t, vcs.Failure, statuses["terrace/plan"].State, "the earlier head is not left pending")
}

func TestPlan_ReportsInvalidUnitsAndContinues(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Omit: []string{"live"}})
	env.PushMain(newStateConfig(env))
	const include, code = "include \"root\" { path = find_in_parent_folders(\"state.hcl\") }\n", `output "fine" { value = "yes" }`

	pr := env.OpenPullRequest(forgetest.Files{
		"good/terragrunt.hcl": include, "good/main.tf": code,
		"syntax/terragrunt.hcl": include + "\ninputs = { a = }\n", "syntax/main.tf": code,
		"ping/terragrunt.hcl": include + `dependency "pong" { config_path = "../pong" }`, "ping/main.tf": code,
		"pong/terragrunt.hcl": include + `dependency "ping" { config_path = "../ping" }`, "pong/main.tf": code,
		"orphan/terragrunt.hcl": include + `dependency "gone" { config_path = "../gone" }`, "orphan/main.tf": code,
		"failing/terragrunt.hcl": include, "failing/main.tf": "\n\n\noutput \"x\" { value = var.undeclared }\n",
	})
	comment := pr.WaitForPlanStatus(vcs.Failure)
	for _, expected := range []string{
		`fine = "yes"`, "syntax/terragrunt.hcl:3", "ping/terragrunt.hcl:2", "cycle", "orphan/terragrunt.hcl:2", "gone",
		"failing/main.tf:4", "undeclared input variable",
	} {
		assert.Contains(t, comment, expected)
	}
	assert.NotContains(t, comment, env.DataDir)

	env.PushMain(forgetest.Files{"good/main.tf": `output "fine" { value = "no" }`})
	pr.WaitForComment("Merge conflict", "good/main.tf")
	assert.Contains(t, pr.RunCommand("terrace apply"), "Merge conflict")
	pr.WaitForPlanStatus(vcs.Failure)
	assert.Equal(t, "No unit is locked.\n", runCLI(t, env, "locks"))
}
