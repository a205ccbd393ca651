//go:build long

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

func TestEmergencyApply_DoesNotTakeLockDuringApply(t *testing.T) {
	t.Parallel()
	env := newEmptyRepoEnv(t, testenv.Options{Rules: newRulesFile("approvals: 0\nemergency_team: " + newGiteaTeam(t, forgetest.Author))})
	routinePR := env.OpenPullRequest(newRootModules(env, newResourceCode("routine"), "dns"))
	routinePR.WaitForPlanSuccess()
	fixPR := env.OpenPullRequest(newRootModules(env, newResourceCode("fixed"), "dns"))
	fixPR.WaitForPlanSuccess()
	writeStarted, release := env.Backend.BlockWrites("dns")
	routinePR.PostComment(forgetest.Author, "terrace apply")
	<-writeStarted

	const emergencyCommand = "terrace apply --emergency the site is down"
	fixPR.RunCommand(emergencyCommand)
	assert.Contains(t, fixPR.WaitForReply(1), "does not take the lock of a unit that is being applied")
	release()
	assert.Contains(t, routinePR.WaitForReply(0), "Applied")

	fixPR.RunCommand(emergencyCommand)
	assert.Contains(t, fixPR.WaitForReply(3), "changed after the command was given")
	require.Equal(t, "routine", env.GetOutput("dns", "value"))
	fixPR.WaitForPlanSuccess()
	fixPR.RunCommand(emergencyCommand)
	assert.Contains(t, fixPR.WaitForReply(5), "Applied 1 unit")
	assert.Equal(t, "fixed", env.GetOutput("dns", "value"))
}

func TestStages_WaitForFullPlanAfterPartialApply(t *testing.T) {
	t.Parallel()
	env := newEmptyRepoEnv(t, testenv.Options{
		Rules: noApprovalRules, Files: forgetest.Files{"terrace.yaml": "stages: [{name: last, units: [b]}]\n"},
	})
	pr := env.OpenPullRequest(newRootModules(env, newResourceCode("new"), "a", "b"))
	pr.WaitForPlanSuccess()
	pr.RunCommand("terrace plan -d a -- -refresh=false")
	pr.WaitForPlanSuccess()
	assert.Regexp(t, "Applied 1 unit(?s:.*)wait for a full plan", pr.RunCommand("terrace apply"))
	assert.Regexp(t, "Not applied(?s:.*)wait for a full plan", pr.RunCommand("terrace apply"))
	assert.Equal(t, []string{"a"}, env.ListWrittenUnits(0))
}

func TestAutomerge_SkipsChangedHeadWithApplyLimit(t *testing.T) {
	t.Parallel()
	env := newEmptyRepoEnv(t, testenv.Options{Rules: newRulesFile("approvals: 0\nautomerge: true\nmax_applies: 1")})
	pr := env.OpenPullRequest(newRootModules(env, newResourceCode("new"), "a", "b"))
	pr.WaitForPlanSuccess()
	writeStarted, release := env.Backend.BlockWrites("a")
	pr.PostComment(forgetest.Author, "terrace apply")
	<-writeStarted
	pr.Push(forgetest.Files{"README.md": "Pushed in mid-apply.\n"})
	pr.WaitForComment(pr.Head.Short())
	release()
	assert.Contains(t, pr.WaitForReply(0), "The pull request changed")
	assert.Equal(t, []string{"a"}, env.ListWrittenUnits(0), "max_applies kept b from starting before the push")
	pr.WaitForPlanSuccess()
	require.Equal(t, vcs.Open, getPullRequestState(env, pr))

	require.NoError(t, env.Forge.ProtectBranch(t.Context(), env.Repo, forgetest.Protection{Approvals: 1}))
	pr.Apply()
	assert.Contains(t, pr.WaitForReply(2), "could not merge")
	assert.Equal(t, vcs.Open, getPullRequestState(env, pr))
}

func TestCredentials_UpstreamDoesNotFallBackToOperator(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Env: operatorCredentialsEnv, Rules: newRulesFile("credentials: [{units: [live/*/network], plan: {}, apply: {}}]")})
	env.ApplyDirectly(nil, network)
	requestLog := recordBackendRequests(env)

	env.OpenPullRequest(env.EditFile(getConfigPath(database), "small", "large")).WaitForPlanSuccess()
	assert.ElementsMatch(t, []string{"GET " + network + " by ", "GET " + database + " by operator"}, requestLog.drain())
}

func TestStages_DestroyRemovedUnitsInOrder(t *testing.T) {
	t.Parallel()
	env := newEmptyRepoEnv(t, testenv.Options{Rules: newRulesFile(`
approvals: 0
stages: [{name: staging, units: [staging]}, {name: production, units: [prod], manual: true}]`)})
	pr := env.OpenPullRequest(newRootModules(env, newResourceCode("new"), "staging", "prod"))
	pr.WaitForPlanSuccess()
	pr.RunCommand("terrace apply")
	pr.Apply()

	pr.PushChange(forgetest.Change{Delete: []string{"staging", "prod"}})
	pr.WaitForPlanSuccess()
	assert.Contains(t, pr.RunCommand("terrace apply --destroy-removed -d prod"), "An earlier stage must be applied before `prod`")
	assert.Contains(t, pr.RunCommand("terrace apply --destroy-removed"), "`production` is manual, and needs its own apply command")
	assert.Empty(t, env.Backend.State("staging").Resources())
	require.NotEmpty(t, env.Backend.State("prod").Resources())
	pr.RunCommand("terrace apply --destroy-removed")
	assert.Empty(t, env.Backend.State("prod").Resources())

	pr.Push(newRootModules(env, newResourceCode("new"), "staging"))
	assert.Contains(t, pr.WaitForPlanSuccess(), "1 to add", "a restored unit is created again")
}

func TestDrift_IgnoresConcurrentApply(t *testing.T) {
	t.Parallel()
	receiver, signalDir := newNotificationReceiver(t, 0), t.TempDir()
	startedFile, continueFile := filepath.Join(signalDir, "began"), filepath.Join(signalDir, "go-on")
	env := newEmptyRepoEnv(t, testenv.Options{
		Command: testenv.BuildPrivateDiskCommand(t, ""),
		Env:     []string{"TERRACE_SWEEP_INTERVAL=2s", "TERRACE_SANDBOX_WRITABLE=" + signalDir},
		Rules: newRulesFile("approvals: 0\ndrift_every: 2s\nnotifications: [" + receiver.formatWebhookRule(t) + "]\n" +
			"hooks: [{name: Hold, when: before_plan, command: 'while test -e hold -a ! -e " + continueFile + "; do touch " + startedFile + "; sleep 0.2; done'}]"),
	})
	files := newRootModules(env, newResourceCode("old"), "dns")
	files["dns/hold"] = ""
	env.PushMain(files)
	env.WaitUntil("the drift check to start", func() (bool, string) {
		_, err := os.Stat(startedFile)
		return err == nil, env.Server.ReadLog()
	})
	// The drift check occupies the unit's path on the first replica.
	secondReplica := env.StartServer(env.NewReplicaOptions())

	pr := env.OpenPullRequestWith(forgetest.Change{Files: newRootModules(env, newResourceCode("new"), "dns"), Delete: []string{"dns/hold"}}, forgetest.PullRequestSpec{})
	pr.WaitForPlanSuccess()
	pr.Apply()
	pr.Merge()
	require.NoError(t, os.WriteFile(continueFile, nil, 0o600))
	env.WaitUntil("that check and the next to end", func() (bool, string) {
		log := env.Server.ReadLog() + secondReplica.ReadLog()
		return strings.Count(log, "pull=0 outcome=succeeded") >= 2, log
	})
	issues, err := env.Forge.ListIssues(t.Context(), env.Repo)
	require.NoError(t, err)
	assert.Empty(t, issues)
	assert.Empty(t, receiver.findContaining(`"kind":"drifted"`))
}
