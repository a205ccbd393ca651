package e2e

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/render"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testtools"
	"terrace/vcs"
)

var releaseBinary = flag.String("release-binary", "", "a terrace binary built from commit 11309bc, which rewrites "+storedRolloutDump)

const (
	storedRolloutDump = "testdata/stored-rollout.sql"
	// While this file exists, the before_apply hook blocks.
	applyBarrierFile = fixedMountDir + "/barrier"
)

// upgradeFixture is the forge's side of storedRolloutDump. Its IDs and commits are the same in each test run.
type upgradeFixture struct {
	*faultEnv

	forge *fakegitlab.Server
	// applying has an accepted apply, a preview and a skipped unit.
	applying *testenv.PullRequest
	// queued waits for a lock that applying holds.
	queued *testenv.PullRequest
	// approved has an approved plan with a dependent, and no apply command yet.
	approved *testenv.PullRequest
}

func TestUpgrade_ResumesRolloutsOfFirstRelease(t *testing.T) {
	t.Parallel()
	if *releaseBinary != "" {
		t.Run("write the dump", writeStoredRolloutDump)
	}
	// The forge must have the pull requests before a server resumes their runs.
	fixture := newUpgradeFixture(t, pgtest.NewDatabase(t), testenv.BuildPrivateDiskCommand(t, fixedMountDir))
	require.NoError(t, fixture.Server.Stop(t.Context()))
	fixture.forge.DropDeliveries(true)
	fixture.openPullRequests()
	fixture.applying.Approve()
	fixture.approved.Approve()
	fixture.DatabaseURL = restoreDump(t, storedRolloutDump)
	fixture.db = pgtest.Connect(t, fixture.DatabaseURL)
	for _, pr := range []*testenv.PullRequest{fixture.applying, fixture.queued, fixture.approved} {
		_, err := fixture.db.Exec(t.Context(), `UPDATE publications
			SET publication = jsonb_set(publication::jsonb, '{comment}', to_jsonb($1::bigint), false)
			FROM pulls WHERE pulls.id = pull_id AND number = $2`, pr.PostComment(forgetest.Bot, render.CommentMarker), pr.Number)
		require.NoError(t, err)
	}
	// The IDs of the recorded commands would collide with those of this forge's new comments.
	_, err := fixture.db.Exec(t.Context(), "UPDATE commands SET comment_id = -comment_id")
	require.NoError(t, err)
	fixture.forge.DropDeliveries(false)
	fixture.RestartServer("TERRACE_DATABASE_URL=" + fixture.DatabaseURL)

	assert.Contains(t, fixture.applying.WaitForReply(0), "Applied 2 units")
	fixture.applying.WaitForApplyStatus(vcs.Success)
	fixture.applying.WaitForComment("no quota yet", "hook of first/origin")
	assert.Equal(t, []string{"plan succeeded", "apply succeeded"}, listUnitRuns(fixture.Env, fixture.applying, "first/origin"))
	assert.Equal(t, []string{"plan succeeded"}, listUnitRuns(fixture.Env, fixture.applying, "first/skipped"))

	assert.Contains(t, fixture.approved.Apply(), "Applied 2 units")
	assert.Equal(t, []string{"plan succeeded", "apply succeeded"}, listUnitRuns(fixture.Env, fixture.approved, "second/origin"))
	for _, dir := range []string{"first", "second"} {
		assert.Equal(t, fixture.readOutput(dir+"/origin"), fixture.readOutput(dir+"/dependent"))
	}

	const lockHolder = "SELECT number FROM locks JOIN pulls ON pulls.id = pull_id WHERE unit = 'first/skipped'"
	fixture.applying.Close()
	fixture.WaitUntil("the queued pull request to acquire the lock", func() (bool, string) {
		return slices.Equal(fixture.queryColumn(lockHolder), []string{"2"}), fixture.queued.GetComment()
	})
}

func newUpgradeFixture(t *testing.T, databaseURL string, command []string, variables ...string) *upgradeFixture {
	t.Helper()
	// The IDs of approvals on old GitLab versions contain no timestamp.
	forge := testenv.StartGitLab(t, fakegitlab.Options{LegacyAPI: true})
	env := testenv.New(t, testenv.Options{
		Forge: forge, DatabaseURL: databaseURL, Omit: []string{"live", "modules"}, Command: command,
		Env: append(variables, "TERRACE_DATA_DIR="+fixedMountDir+"/terrace", "TERRACE_SANDBOX_WRITABLE="+fixedMountDir+"/state"),
		Files: forgetest.Files{
			"tags.yaml": "{}\n",
			"root.hcl": `remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "` + fixedMountDir + `/state/${path_relative_to_include()}.tfstate" }
}
`,
			"terrace.yaml": `hooks:
  - {name: Report, when: after_plan, command: 'echo "hook of $TERRACE_UNIT"', show_output: true}
  - {name: Barrier, when: before_apply, command: 'while [ -e ` + applyBarrierFile + ` ]; do sleep 0.1; done'}
`,
		},
	})
	return &upgradeFixture{faultEnv: &faultEnv{Env: env, db: pgtest.Connect(t, databaseURL)}, forge: forge}
}

// openPullRequests opens the three pull requests, and calls each of afterOpen after each one.
func (f *upgradeFixture) openPullRequests(afterOpen ...func(*testenv.PullRequest)) {
	const include = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n"
	newUnit := func(dir string) forgetest.Files {
		return forgetest.Files{
			getConfigPath(dir): include,
			dir + "/main.tf":   "resource \"terraform_data\" \"this\" {}\noutput \"out\" { value = terraform_data.this.id }\n",
		}
	}
	newChain := func(dir string) forgetest.Files {
		return mergeFiles(newUnit(dir+"/origin"), forgetest.Files{
			getConfigPath(dir + "/dependent"): include + formatDependency("origin") + "inputs = { in = dependency.origin.outputs.out }\n",
			dir + "/dependent/main.tf":        passthroughModule,
		})
	}
	openPullRequest := func(branch string, files forgetest.Files) *testenv.PullRequest {
		pr := f.OpenPullRequestWith(forgetest.Change{Message: branch, Files: files}, forgetest.PullRequestSpec{Branch: branch})
		for _, callback := range afterOpen {
			callback(pr)
		}
		return pr
	}
	f.applying = openPullRequest("applying", mergeFiles(newChain("first"), newUnit("first/skipped")))
	f.queued = openPullRequest("queued", mergeFiles(newUnit("first/origin"), newUnit("first/skipped")))
	f.approved = openPullRequest("approved", newChain("second"))
}

// readOutput returns the output `out` in the state of the unit in dir.
func (f *upgradeFixture) readOutput(dir string) string {
	f.TB.Helper()
	state, err := os.ReadFile(testenv.ResolveServerPath(f.Server, fixedMountDir, "state", dir+".tfstate"))
	require.NoError(f.TB, err)
	match := regexp.MustCompile(`"out":\s*{\s*"value":\s*"([0-9a-f-]{36})"`).FindSubmatch(state)
	require.NotNil(f.TB, match, "%s", state)
	return string(match[1])
}

// restoreDump loads a dump into a new database, and returns its URL. It resets the age of each plan, because
// a plan that is a day old is planned again.
func restoreDump(t *testing.T, dumpFile string) string {
	t.Helper()
	url := pgtest.NewEmptyDatabase(t)
	const resetTimestamps = `UPDATE public.repos SET swept_at = now();
		UPDATE public.pulls SET active_at = now();
		UPDATE public.records SET record = jsonb_set(record::jsonb, '{plan,madeAt}', to_jsonb(now()), false)`
	output, err := exec.CommandContext(t.Context(), "psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", dumpFile, "-c", resetTimestamps, url).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return url
}

// writeStoredRolloutDump runs releaseBinary with the Terragrunt version of its release, and dumps its database.
func writeStoredRolloutDump(t *testing.T) {
	url := pgtest.NewEmptyDatabase(t)
	command := testenv.BuildPrivateDiskCommand(t, fixedMountDir)
	command[len(command)-1] = *releaseBinary
	fixture := newUpgradeFixture(t, url, command, "PATH="+testtools.JoinToolsDir("env", "bin")+":"+os.Getenv("PATH"))
	fixture.openPullRequests(func(pr *testenv.PullRequest) { pr.WaitForPlanSuccess() })
	fixture.approved.Approve()
	fixture.approved.WaitForComment("Comment `terrace apply`")
	fixture.applying.Approve()
	fixture.applying.RunCommand("terrace skip -d first/skipped no quota yet")
	require.NoError(t, os.WriteFile(testenv.ResolveServerPath(fixture.Server, applyBarrierFile), nil, 0o600))
	fixture.applying.PostComment(forgetest.Author, "terrace apply")
	fixture.WaitUntil("the apply to reach its hook", func() (bool, string) {
		return len(fixture.queryColumn("SELECT id FROM runs WHERE kind = 'apply' AND state = 'running'")) == 1, fixture.applying.GetComment()
	})
	fixture.waitUntilIdle()
	require.NoError(t, fixture.Server.Stop(t.Context()))

	dump, err := exec.CommandContext(t.Context(), "pg_dump", "--no-owner", "--no-privileges", url).Output()
	require.NoError(t, err)
	// This removes comments, blank lines and psql's random session key.
	dump = regexp.MustCompile(`(?m)^(--.*|\\(un)?restrict .*|)\n`).ReplaceAll(dump, nil)
	require.NoError(t, os.WriteFile(storedRolloutDump, dump, 0o644))
}
