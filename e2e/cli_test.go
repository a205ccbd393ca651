package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/api"
	"terrace/internal/rollout"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
)

func execTerrace(t *testing.T, dir string, env []string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testtools.BuildTerrace(t), args...)
	inheritedEnv := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TERRACE_") })
	cmd.Dir, cmd.Env = dir, slices.Concat(inheritedEnv, env)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// tryRunCLI runs terrace with args in the server's environment.
func tryRunCLI(t *testing.T, env *testenv.Env, args ...string) (string, error) {
	t.Helper()
	return execTerrace(t, "/", env.Server.Env, args...)
}

func runCLI(t *testing.T, env *testenv.Env, args ...string) string {
	t.Helper()
	output, err := tryRunCLI(t, env, args...)
	require.NoError(t, err, output)
	return output
}

func TestCLI_InvalidConfigFailsWithHint(t *testing.T) {
	t.Parallel()
	validEnv := []string{
		"TERRACE_DATA_DIR=" + t.TempDir(), "TERRACE_LISTEN=127.0.0.1:0", "TERRACE_REPO_ALLOWLIST=*/acme/*",
		"TERRACE_GITEA_URL=http://127.0.0.1:1", "TERRACE_GITEA_TOKEN=a-token-for-nothing", "TERRACE_GITEA_WEBHOOK_SECRET=a-secret-for-nothing",
	}
	gitOnlyDir := t.TempDir()
	require.NoError(t, os.Symlink(testtools.FindProgram(t, "git"), filepath.Join(gitOnlyDir, "git")))

	for override, expected := range map[string]string{
		"TERRACE_GITEA_WEBHOOK_SECRET=": "TERRACE_GITEA_WEBHOOK_SECRET",
		"TERRACE_REPO_ALLOWLIST=":       "TERRACE_REPO_ALLOWLIST",
		"PATH=" + t.TempDir():           "install git",
		"PATH=" + gitOnlyDir:            "must be on PATH",
	} {
		for _, subcommand := range []string{"server", "doctor"} {
			output, err := execTerrace(t, "/", append(slices.Clone(validEnv), override), subcommand)
			require.Error(t, err, "%s with %s", subcommand, override)
			assert.Contains(t, output, expected)
		}
	}
}

func TestCLI_OperatorCommands(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Omit: []string{database}})
	pr := env.OpenPullRequest(env.EditFile(getConfigPath(network), "/16", "/12"))
	pr.WaitForPlanSuccess()

	assert.NotContains(t, runCLI(t, env, "doctor"), "FAIL")
	doctorOutput, err := execTerrace(t, "/", append(slices.Clone(env.Server.Env), "TERRACE_GITEA_TOKEN=revoked-long-ago",
		"TERRACE_ENCRYPTION_KEY=not-the-key-that-wrote-this-database"), "doctor")
	require.Error(t, err)
	assert.Regexp(t, `FAIL +database .*encryption key`, doctorOutput)
	assert.Regexp(t, `FAIL +forges +gitea`, doctorOutput)

	assert.Regexp(t, network+` +plan +succeeded +`+pr.Head.Short(), runCLI(t, env, "runs"))
	assert.Contains(t, runCLI(t, env, "runs", "--log", "1"), "terraform_data.network")
	assert.Contains(t, runCLI(t, env, "locks", env.Repo.Name, "--json"), `"holder": 1`)

	const newKey = "the-key-that-replaces-the-original-one"
	rotateOutput, err := execTerrace(t, "/", append(slices.Clone(env.Server.Env), "TERRACE_ENCRYPTION_KEY="+newKey+","+testenv.EncryptionKey), "rotate-key")
	require.NoError(t, err, rotateOutput)
	require.NoError(t, env.Server.Stop(t.Context()))
	options := env.Server.Options
	options.Env = append(slices.Clone(options.Env), "TERRACE_ENCRYPTION_KEY="+newKey)
	env.Server = env.StartServer(options)
	assert.Contains(t, runCLI(t, env, "runs", "--log", "1"), "terraform_data.network")
	pr.Approve()
	assert.Contains(t, pr.Apply(), "the stored plan")

	unlockOutput, err := tryRunCLI(t, env, "unlock", env.Repo.Name, "7")
	require.Error(t, err)
	assert.Contains(t, unlockOutput, "no open pull request 7")
	runCLI(t, env, "unlock", strings.ToUpper(env.Repo.Name), "#1")
	assert.Equal(t, "No unit is locked.\n", runCLI(t, env, "locks"))
	assert.Contains(t, pr.WaitForReply(1), "Unlocked by `operator")
}

func TestCLI_PlanWithoutServer(t *testing.T) {
	t.Parallel()
	backend := testrepo.NewBackend()
	t.Cleanup(backend.Close)
	dir := filepath.Join(t.TempDir(), ".hidden", "my repo")
	runGit := func(args ...string) string {
		output, err := forgetest.NewGitRepo(dir).Run(t.Context(), append([]string{"-c", "user.name=T", "-c", "user.email=t@localhost"}, args...)...)
		require.NoError(t, err)
		return output
	}
	require.NoError(t, testrepo.WriteFiles(dir, testrepo.GenerateFiles(testrepo.Options{State: backend.URL, Apps: 1})))
	runGit("init", "--initial-branch=main")
	runGit("add", "--all", "--", ":!live")
	runGit("commit", "--message=Add the modules")
	statusBefore := runGit("status", "--porcelain", "--ignored", "--untracked-files=all")
	home := t.TempDir()
	runPlan := func(args ...string) (string, error) {
		return execTerrace(t, filepath.Join(dir, "modules"), []string{"HOME=" + home, "XDG_CACHE_HOME="}, append([]string{"plan"}, args...)...)
	}

	text, err := runPlan()
	require.NoError(t, err, text)
	assert.Contains(t, text, `"db-small.env1.internal"`)
	assert.Contains(t, text, "Local plan. It cannot be approved or applied.")
	assert.NotContains(t, text, "\x1b[")

	jsonOutput, err := runPlan("--json")
	require.NoError(t, err, jsonOutput)
	var rolloutView api.Rollout
	require.NoError(t, json.Unmarshal([]byte(jsonOutput), &rolloutView))
	require.Len(t, rolloutView.Units, 3)
	assert.Equal(t, rollout.Preview, rolloutView.Units[1].State)
	assert.Equal(t, []string{"network.id"}, rolloutView.Units[1].PendingOutputs)
	assert.Equal(t, statusBefore, runGit("status", "--porcelain", "--ignored", "--untracked-files=all"))
	assert.Empty(t, backend.Writes())

	runGit("add", "--all")
	runGit("commit", "--message=Add the units")
	markdown, err := runPlan("--markdown", "-d", "./"+app1+"/")
	require.Error(t, err, "a blocked unit fails the command")
	assert.Contains(t, markdown, "blocked")
	assert.Contains(t, markdown, database)
}
